// Where memory goes in a prompt, and what that leaves for a provider's cache.
import { tool, type ModelMessage } from "ai";
import { addContext } from "twotier";
import { z } from "zod";
import { Chat, history } from "./chat.js";
import { describe, doesNotMatch, equal, it, match } from "./harness.js";

async function musician() {
  const chat = new Chat();
  await chat.direct.setFact("diet", "vegan");
  await chat.direct.addMemories([{ text: "Plays the oboe." }, { text: "Grows tomatoes." }]);
  await chat.processed();
  return chat;
}

describe("the middleware's prompt", () => {
  it("stays the same, byte for byte, up to the previous user message", async () => {
    const chat = await musician();
    const held: ModelMessage[] = [];
    // More turns than the window holds, so that the summary comes into play.
    for (let turn = 0; turn < 13; turn++) {
      held.push(...history(`What about the ${turn % 2 ? "oboe" : "tomatoes"}, part ${turn}?`));
      held.push(...(await chat.send(held, `Answer ${turn}`)).added);
      match(chat.seen.at(-1)!, turn % 2 ? /Plays the oboe/ : /Grows tomatoes/);
    }
    for (const [turn, prompt] of chat.prompts.slice(1).entries()) {
      const before = chat.prompts[turn]!.slice(0, -1);
      equal(JSON.stringify(prompt.slice(0, before.length)), JSON.stringify(before));
    }
    match(chat.system[0]!, /vegan/);
  });

  it("keeps recall on the turn's question through tool steps, and never stores it", async () => {
    const chat = await musician();
    chat.tools = { tune: tool({ inputSchema: z.object({}), execute: async () => "A" }) };
    const tune = { tool: "tune", input: {} };
    await chat.send(history("Is my oboe in tune?"), [tune, tune, "Yes"]);

    const [first, , last] = chat.prompts;
    equal(last!.slice(0, first!.length), first);
    match(chat.seen[0]!, /Plays the oboe.*\+Is my oboe in tune\?$/s);
    doesNotMatch(JSON.stringify([chat.system, chat.seen.slice(1)]), /Plays the oboe/);
    doesNotMatch(JSON.stringify(await chat.stored()), /Plays the oboe|vegan/);
  });

  it("has all of memory in a system message if an older server gives no parts", async () => {
    const chat = await musician();
    chat.fault = async (_, pass) =>
      Response.json({ ...(await (await pass()).json()), system_parts: undefined });
    await chat.send(history("Is my oboe in tune?"), "Yes");
    match(chat.system[0]!, /vegan.*Plays the oboe/s);
    equal(chat.seen, ["Is my oboe in tune?"]);
  });

  it("recalls only what the options allow", async () => {
    for (const options of [{ topK: 0 }, { kinds: ["message" as const] }]) {
      const chat = await musician();
      await chat.send(history("Is my oboe in tune?"), "Yes", options);
      equal([chat.seen, chat.warnings], [["Is my oboe in tune?"], []]);
    }
  });
});

describe("addContext", () => {
  const context = { system: "both", system_parts: { stable: "facts", per_turn: "recall" } };
  const user = (content: unknown) => ({ role: "user", content });

  it("opens the last question with this turn's part, and leaves the app's own alone", () => {
    const messages = [user("One"), user("Two")];
    equal(addContext(context, "Be brief.", messages), {
      system: "Be brief.\n\nfacts",
      messages: [user("One"), user("recall\n\nTwo")],
    });
    equal(messages, [user("One"), user("Two")]);
  });

  it("does not take a tool's result for the question", () => {
    const [photo, result] = [{ type: "image" }, user([{ type: "tool_result" }])];
    equal(addContext(context, "", [user([photo]), result]).messages, [
      user([{ type: "text", text: "recall" }, photo]),
      result,
    ]);
  });

  it("writes each vendor's kind of text part, and leaves out Claude's earlier thinking", () => {
    const [thought, text] = [{ reasoningContent: {} }, { text: "Hi" }];
    const assistant = (...content: object[]) => ({ role: "assistant", content });
    const loop = [assistant(thought, { toolUse: {} }), user([{ toolResult: {} }])];
    const earlier = assistant(thought, { type: "thinking" }, text);
    equal(addContext(context, "", [earlier, user([text]), ...loop]).messages, [
      assistant(text),
      user([{ text: "recall" }, text]),
      ...loop,
    ]);
    const [reasoned, photo] = [assistant({ type: "reasoning" }), { type: "input_image" }];
    equal(addContext(context, "", [reasoned, user([photo])]).messages, [
      reasoned,
      user([{ type: "input_text", text: "recall" }, photo]),
    ]);
  });

  it("loses nothing if there is no question, or an older server gave no parts", () => {
    equal(addContext(context, "", []).system, "facts\n\nrecall");
    equal(addContext({ system: "both" }, "", [user("Hi")]), {
      system: "both",
      messages: [user("Hi")],
    });
  });
});
