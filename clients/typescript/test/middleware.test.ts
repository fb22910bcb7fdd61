import { APICallError, generateText, streamText } from "ai";
import { MockLanguageModelV4 } from "ai/test";
import { Chat, chunksOf, history, scripted } from "./chat.js";
import {
  describe,
  doesNotMatch,
  equal,
  failure,
  hang,
  it,
  match,
  pause,
  refuse,
} from "./harness.js";

// The AI SDK calls this whenever it is given a signal, and the edge runtime lacks it.
AbortSignal.any ??= (signals) => {
  const merged = new AbortController();
  for (const signal of signals) signal.addEventListener("abort", () => merged.abort(signal.reason));
  return merged.signal;
};

/** Writes "Half", and then waits until it is aborted. */
const stalling = new MockLanguageModelV4({
  doStream: async ({ abortSignal }) => ({
    stream: new ReadableStream({
      start(controller) {
        for (const chunk of chunksOf("Half way").slice(0, 2)) controller.enqueue(chunk);
        abortSignal?.addEventListener("abort", () => controller.error(abortSignal.reason));
      },
    }),
  }),
});

describe("the middleware", () => {
  for (const streaming of [true, false]) {
    const call = streaming ? "streamText" : "generateText";

    it(`puts memory after the app's instructions, and saves before ${call} ends`, async () => {
      const chat = Object.assign(new Chat(), { streaming });
      await chat.direct.setFact("diet", "vegan");
      chat.fault = (_, pass) => pause(100).then(pass);
      await chat.send(history("Dinner?"), "Try the dal.");
      chat.fault = hang; // the function is frozen
      equal([chat.system[0], await chat.transcript()], ["Be brief.", ["Dinner?", "Try the dal."]]);
      match(chat.system[1]!, /vegan/);
    });

    it(`lets ${call} answer, with a warning, while the service is down or hangs`, async () => {
      for (const fault of [refuse, hang]) {
        const chat = Object.assign(new Chat(), { streaming, fault });
        equal((await chat.send(history("Hi"), "Hello", { timeoutMs: 20 })).text, "Hello");
        match(chat.warnings.join(), /answering without memory.*could not save/);
      }
    });
  }

  it("makes one request before the model's call, even after a reply that fills the window", async () => {
    const chat = new Chat();
    const long = "word ".repeat(300);
    await chat.play("q1", long);
    chat.requests.length = 0;
    let before: string[] = [];
    const model = chat.wrap(
      scripted(() => ((before = [...chat.requests]), "a2")),
      { maxTokens: 200 },
    );
    await generateText({ model, messages: history("q1", long, "q2") });
    equal(before, ["POST /v1/context"]);
    equal(await chat.transcript(), ["q1", long, "q2", "a2"]);
  });

  it("still saves a turn whose memory came too late", async () => {
    const chat = new Chat();
    chat.fault = async (_, pass) => {
      while (chat.prompts.length === 0) await pause(10);
      return pass();
    };
    await chat.send(history("Hi"), "Hello", { timeoutMs: 1_500 });
    equal(chat.warnings, ["twotier: answering without memory. No answer came in 1500 ms."]);
    equal(await chat.transcript(), ["Hi", "Hello"]);
  });

  it("has the question stored by the first token, and keeps a reply that was stopped", async () => {
    const chat = new Chat();
    const stop = new AbortController();
    const kept: Promise<unknown>[] = [];
    chat.fault = (_, pass) => pause(100).then(pass);
    const { textStream } = streamText({
      model: chat.wrap(stalling, { waitUntil: (saving) => kept.push(saving) }),
      prompt: "Go on",
      abortSignal: stop.signal,
    });
    for await (const _ of textStream) {
      equal(await chat.transcript(), ["Go on"]);
      stop.abort();
    }
    await Promise.all(kept);
    equal(await chat.transcript(), ["Go on", "Half"]);
  });

  it("stores a question once, however often the model fails and the app tries again", async () => {
    const chat = new Chat();
    const overloaded = { message: "busy", url: "", requestBodyValues: {}, statusCode: 529 };
    const error = new APICallError({ ...overloaded, responseHeaders: { "retry-after-ms": "1" } });
    const model = chat.wrap(
      scripted(() => {
        throw error;
      }),
    );
    match((await failure(() => generateText({ model, prompt: "Hi" }))).message, /3 attempts/);
    equal([await chat.transcript(), chat.requests.length], [["Hi"], 2]);
    await chat.send(history("Hi"), "Hello");
    equal([await chat.transcript(), chat.seen], [["Hi", "Hello"], ["Hi"]]);
  });

  it("drops a reply whose user was forgotten while it was being written", async () => {
    const chat = new Chat();
    const model = new MockLanguageModelV4({
      async doGenerate(call) {
        while ((await chat.stored()).length === 0) await pause(20);
        await chat.direct.forget();
        return scripted(() => "Miso is a fine name").doGenerate(call);
      },
    });
    await generateText({ model: chat.wrap(model), prompt: "My cat is Miso" });
    equal(await chat.transcript(), []);
  });

  it("serves turn after turn when a script keeps one wrapped model", async () => {
    const chat = new Chat();
    const model = chat.wrap(
      scripted(() => "ok"),
      { messages: [{ id: "1", role: "user" }] },
    );
    for (const prompt of ["yes", "yes", "no"]) await generateText({ model, prompt });
    equal(await chat.transcript(), ["yes", "ok", "yes", "ok", "no", "ok"]);
  });

  it("stores a file's name, never its bytes", async () => {
    const chat = new Chat();
    const file = {
      type: "file",
      mediaType: "image/png",
      filename: "cat.png",
      data: new URL("data:image/png;base64,QUJDRA=="),
    } as const;
    await chat.send([{ role: "user", content: [file] }], "A cat");
    const stored = JSON.stringify(await chat.stored());
    match(stored, /cat\.png/);
    doesNotMatch(stored, /QUJDRA/);
  });

  it("splits a message that is over the server's limit", async () => {
    const chat = new Chat();
    const long = `start${" ".repeat(100_000)}end`;
    await chat.play(long, "a1", "q2", "a2");
    const [first, second, ...rest] = await chat.transcript();
    equal([first! + second === long, rest, chat.warnings], [true, ["a1", "q2", "a2"], []]);
  });
});
