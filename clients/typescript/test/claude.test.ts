// The real Anthropic provider, against a stand-in that refuses thinking whose prefix has changed.
import { createAnthropic } from "@ai-sdk/anthropic";
import { generateText, tool, type ModelMessage } from "ai";
import { addContext } from "twotier";
import { z } from "zod";
import { Chat, history, resultFor } from "./chat.js";
import { describe, equal, failure, it, match, refuse } from "./harness.js";

const claude = createAnthropic({ baseURL: process.env.CLAUDE_URL, apiKey: "none" })(
  "claude-haiku-5-5",
);
const inputSchema = z.object({});

describe("Claude with thinking on", () => {
  it("is refused without the middleware once the system prompt changes, unless by addContext", async () => {
    const first = await generateText({ model: claude, instructions: "One", prompt: "Hi" });
    const messages = [...history("Hi"), ...first.responseMessages, ...history("Again")];
    const ask = (instructions: string, messages: ModelMessage[]) =>
      generateText({ model: claude, instructions, messages });
    equal((await ask("One", messages)).text, "1 thoughts");
    match((await failure(() => ask("Two", messages))).message, /different conversation/);
    equal((await ask("Two", addContext({ system: "" }, "", messages).messages)).text, "0 thoughts");
  });

  for (const streaming of [true, false]) {
    it(`keeps a tool loop's thinking, and no earlier turn's, ${streaming ? "streamed" : "whole"}`, async () => {
      const chat = Object.assign(new Chat(), { streaming, model: claude });
      let changes = 0;
      const execute = async () => (await chat.direct.setFact("mood", `${changes++}`)).key;
      chat.tools = { change: tool({ inputSchema, execute }) };
      const held: ModelMessage[] = [];
      for (const fault of [undefined, undefined, refuse]) {
        chat.fault = fault;
        held.push(...history("Go on"));
        const { text, added } = await chat.send(held, []);
        held.push(...added);
        equal(text, "2 thoughts");
      }
    });
  }

  it("goes on after a browser's tool, though memory has changed meanwhile", async () => {
    const chat = Object.assign(new Chat(), { model: claude });
    chat.tools = { locate: tool({ inputSchema, outputSchema: z.string() }) };
    const held = history("Where am I?");
    for (const whole of [true, false]) {
      const { added } = await chat.send(whole ? held : held.slice(1), []);
      held.push(...added, resultFor(added, "Porto"));
      await chat.direct.setFact("mood", `${whole}`);
    }
    equal([(await chat.send(held, [])).text, chat.warnings], ["0 thoughts", []]);
  });
});
