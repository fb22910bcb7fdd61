import { APICallError, generateText, streamText } from "ai";
import { MockLanguageModelV4 } from "ai/test";
import { Chat, chunksOf, history, named, scripted } from "./chat.js";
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
      equal([chat.system.length, await chat.transcript()], [1, ["Dinner?", "Try the dal."]]);
      match(chat.system[0]!, /^Be brief\.\n\n.*vegan/s);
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

  it("makes three requests in an ordinary turn, however the app sends it", async () => {
    for (const [whole, withIds] of [
      [true, true],
      [true, false],
      [false, true],
    ]) {
      const chat = new Chat();
      const texts: string[] = [];
      // The budget leaves room for about one turn, so the first soon leaves the window.
      for (const ids of [[1], [1, 2], [1, 2, 3]]) {
        texts.push("yes", "word ".repeat(60));
        const options = { maxTokens: 150, ...(withIds && named(...ids.slice(whole ? 0 : -1))) };
        await chat.send(history(...texts.slice(whole ? 0 : -2, -1)), texts.at(-1)!, options);
        equal(chat.requests.splice(0).length, 3);
      }
      equal(await chat.transcript(), texts);
    }
  });

  it("dates messages in the user's zone, and saves them even if the zone is unknown", async () => {
    const chat = new Chat();
    for (const timezone of ["Pacific/Marquesas", "Asia/Kolkata", "UTC", "Mars/Olympus"])
      await chat.send(history("I ran yesterday."), "ok", { timezone });
    const times = (await chat.stored()).map(({ created_at }) => created_at);
    const offsets = times.map((time) => /(Z|[+-]\d\d:\d\d)$/.exec(time)![0]);
    equal(offsets, ["-09:30", "-09:30", "+05:30", "+05:30", "Z", "Z", "Z", "Z"]);
    equal(
      times.filter((time) => Date.now() - Date.parse(time) > 600_000),
      [],
    );
    match(chat.warnings.join(), /timezone/);
  });

  it("saves to an older server, which cannot check for the question", async () => {
    const chat = new Chat();
    let writes = 0;
    chat.fault = async (request, pass) =>
      request.endsWith("/messages") && ++writes % 2
        ? Response.json({ detail: "requires: is not a known field." }, { status: 422 })
        : pass();
    await chat.send(history("Hi"), "Hello");
    equal([await chat.transcript(), chat.warnings], [["Hi", "Hello"], []]);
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
