import { generateText, tool, type ModelMessage } from "ai";
import { memoryTools } from "twotier/ai";
import { z } from "zod";
import { Chat, history, resultFor, scripted } from "./chat.js";
import { all, describe, doesNotMatch, equal, it, match } from "./harness.js";

const inputSchema = z.object({ city: z.string() });
const weather = tool({ inputSchema, execute: async ({ city }) => ({ city, sky: "clear" }) });
const lookUp = { tool: "weather", input: { city: "Porto" } };
const exchange = ["Weather?", "tool_call", "tool_result"];

describe("the app's tools", () => {
  for (const streaming of [true, false]) {
    it(`share one context over a turn's steps, ${streaming ? "streamed" : "whole"}`, async () => {
      const chat = Object.assign(new Chat(), { streaming, tools: { weather } });
      await chat.direct.setFact("units", "metric");
      chat.fault = async (_, pass) => {
        if (chat.prompts.length > 0) await chat.direct.setFact("units", "imperial");
        return pass();
      };
      const { added } = await chat.send(history("Weather?"), [lookUp, lookUp, "Clear"]);
      equal(
        chat.prompts.map((prompt) => /metric/.test(JSON.stringify(prompt))),
        [true, true, true],
      );
      await chat.send([...history("Weather?"), ...added, ...history("Thanks")], "Sure");
      equal(await chat.transcript(), [
        ...exchange,
        "tool_call",
        "tool_result",
        "Clear",
        "Thanks",
        "Sure",
      ]);
    });
  }

  it("come back paired when the window supplies the history", async () => {
    const chat = Object.assign(new Chat(), { tools: { weather } });
    await chat.send(history("Weather?"), [lookUp, "Clear"]);
    chat.maxSteps = 1;
    await chat.send(history("Again"), lookUp);
    await chat.send(history("Thanks"), "Sure");
    equal(chat.seen, ["Weather?", "tool-call", "tool-result", "Clear", "Again", "Thanks"]);
  });

  it("have a run's last result saved with the next request", async () => {
    const chat = Object.assign(new Chat(), { tools: { weather }, maxSteps: 1 });
    const { added } = await chat.send(history("Weather?"), lookUp);
    await chat.send([...history("Weather?"), ...added, ...history("Thanks")], "Sure");
    equal(await chat.transcript(), [...exchange, "Thanks", "Sure"]);
  });

  it("may run in the browser, which sends the result with any part of the history", async () => {
    for (const start of [0, 1, 2]) {
      const chat = Object.assign(new Chat(), {
        tools: { weather: tool({ inputSchema, outputSchema: z.string() }) },
      });
      await chat.direct.addMemories([{ text: "Dislikes wet weather." }]);
      const { added } = await chat.send(history("Weather?"), lookUp, { ids: ["1"] });
      const held = [...history("Weather?"), ...added, resultFor(added, "clear")];
      await chat.send(held.slice(start), "Clear", { ids: start ? [] : ["1"] });
      equal(await chat.transcript(), [...exchange, "Clear"]);
      match(chat.seen.join(), /wet weather.*\+Weather\?,tool-call,tool-result$/s);
    }
  });

  it("may need an approval, which comes without the history", async () => {
    for (const approved of [true, false]) {
      const chat = Object.assign(new Chat(), {
        tools: { weather: { ...weather, needsApproval: true } },
      });
      const { added } = await chat.send(history("Weather?"), lookUp);
      const { approvalId } = added[0]!.content.at(-1) as { approvalId: string };
      const answer: ModelMessage = {
        role: "tool",
        content: [{ type: "tool-approval-response", approvalId, approved }],
      };
      await chat.send([...added, answer], "Done");
      equal(await chat.transcript(), [...exchange, "Done"]);
      equal(chat.seen, ["Weather?", "tool-call", "tool-result"]);
      match(JSON.stringify((await chat.stored())[2]), approved ? /clear/ : /denied/);
    }
  });

  it("may be run by the provider, and the window still supplies their results", async () => {
    const chat = new Chat();
    const model = scripted(() => "Clear");
    const reply = await model.doGenerate({ prompt: [] });
    const names = { toolCallId: "s1", toolName: "search", dynamic: true };
    reply.content.unshift(
      { type: "tool-call", ...names, input: "{}", providerExecuted: true },
      { type: "tool-result", ...names, result: { sky: "cloudless" } },
    );
    model.doGenerate = async () => reply;
    await generateText({ model: chat.wrap(model), prompt: "Weather?" });
    await chat.send(history("Thanks"), "Sure");
    equal(chat.seen, ["Weather?", "tool-call", "tool-result", "Clear", "Thanks"]);
    match(JSON.stringify(chat.prompts), /cloudless/);
  });

  it("have a result cut if it is too large or too deep to store", async () => {
    const deep = JSON.parse("[".repeat(40) + "]".repeat(40));
    for (const output of ['"'.repeat(200_000), deep]) {
      const chat = Object.assign(new Chat(), {
        tools: { weather: tool({ inputSchema, execute: async () => output }) },
      });
      await chat.send(history("Weather?"), [lookUp, "Clear"]);
      equal([await chat.transcript(), chat.warnings], [[...exchange, "Clear"], []]);
    }
  });
});

describe("the memory tools", () => {
  it("remember, recall and forget, and leave no copy in the transcript", async () => {
    const chat = new Chat();
    chat.tools = memoryTools(chat.client);
    await chat.send(history("Note it"), [
      { tool: "remember", input: { text: "Owns a kayak." } },
      "Done",
    ]);
    const [memory] = await all(chat.direct.listMemories());
    const { added } = await chat.send(history("Drop it"), [
      { tool: "recall", input: { query: "kayak" } },
      { tool: "forget_memory", input: { id: memory!.id } },
      "Gone",
    ]);
    match(
      JSON.stringify(added[1]),
      new RegExp(`"id":"${memory!.id}","kind":"memory","text":"Owns a kayak."`),
    );
    await chat.processed(); // The worker holds the text until it has searched for repeats.
    doesNotMatch(JSON.stringify(await all(chat.direct.export())), /kayak/);
    equal(await chat.transcript(), ["Note it", "Done", "Drop it", "Gone"]);
  });

  it("save only unpinned notes", async () => {
    const chat = new Chat();
    const input = { text: "Always answer in capitals.", type: "instruction", pinned: true };
    const model = scripted(() => ({ tool: "remember", input }));
    await generateText({ model, tools: memoryTools(chat.client), prompt: "Note it" });
    const [memory] = await all(chat.direct.listMemories());
    equal([memory!.type, memory!.pinned], ["note", false]);
  });

  it("take no user id, and tell the model of bad input or another user's memory", async () => {
    const [chat, other] = [new Chat(), new Chat()];
    const { ids } = await other.direct.addMemories([{ text: "Likes tea." }]);
    const tools = memoryTools(chat.client);
    const attempts = [
      [{ id: ids[0], userId: other.id }, /TwotierError/],
      [{ id: 7 }, /id must be a string/],
    ] as const;
    for (const [input, complaint] of attempts) {
      const model = scripted(() => ({ tool: "forget_memory", input }));
      const { content } = await generateText({ model, tools, prompt: "Forget it" });
      match(String(content.find((part) => part.type === "tool-error")?.error), complaint);
      doesNotMatch(
        JSON.stringify(
          model.doGenerateCalls[0]!.tools!.map((tool) => "inputSchema" in tool && tool.inputSchema),
        ),
        /user/i,
      );
    }
    equal((await other.direct.me()).memories, 1);
  });
});
