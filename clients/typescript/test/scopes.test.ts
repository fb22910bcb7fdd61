import { generateText } from "ai";
import { Twotier } from "twotier";
import { memoryTools } from "twotier/ai";
import { Chat, history, named, scripted } from "./chat.js";
import { all, apiKey, describe, doesNotMatch, equal, it, match, url, User } from "./harness.js";

const said = (content: string) => ({ role: "user", content }) as const;
const ids = (items: { id: string }[]) => items.map(({ id }) => id);

/** One memory about kites in each scope. */
async function kites({ direct }: User) {
  const add = async (client: Twotier, text: string) =>
    (await client.addMemories([{ text }])).ids[0]!;
  const team = crypto.randomUUID();
  const inScope = direct.scoped({ agent: "coach", metadata: { project: "a" } });
  return {
    team,
    own: await add(inScope, "Flies a red kite."),
    otherAgent: await add(inScope.scoped({ agent: "tutor" }), "Sold a blue kite."),
    otherProject: await add(inScope.scoped({ metadata: { project: "b" } }), "Lost a green kite."),
    shared: await add(
      direct.group(team).scoped({ metadata: { project: "a" } }),
      "The club's kite is gold.",
    ),
  };
}

describe("scopes in the client", () => {
  it("writes, lists and deletes by agent and metadata", async () => {
    const { client } = new User();
    const coach = client.scoped({ agent: "coach", metadata: { app: "x" }, keep: "transcript" });
    await coach.record("a", [said("1"), { ...said("2"), metadata: { n: 2 } }], {
      metadata: { p: 1 },
    });
    await coach.chat({ session_id: "b", message: "Hi", agent: "tutor" });
    const { agent, metadata } = await client.getSession("a");
    equal([agent, metadata], ["coach", { app: "x", p: 1 }]);
    equal(ids(await all(coach.listSessions())), ["a"]);
    equal(ids(await all(coach.listSessions({ agent: "*" }))), ["b", "a"]);
    equal(ids(await all(client.listSessions({ filter: { p: [1, 2] } }))), ["a"]);
    const texts = async (options: object) =>
      (await all(client.listMessages("a", options))).map(({ content }) => content);
    equal(await texts({ order: "desc", pageSize: 1 }), ["2", "1"]);
    equal(await texts({ filter: { n: 2 } }), ["2"]);
    doesNotMatch(JSON.stringify(await all(coach.export())), /tutor/);
    equal((await client.updateSession("b", { title: "Greeting" })).title, "Greeting");
    equal((await client.deleteAgent("coach")).sessions, 1);
  });

  it("takes ids of any script, and forgets a group without its member", async () => {
    const userId = `José 100% ${crypto.randomUUID()}`;
    const user = new Twotier({ url, apiKey, userId, keep: "transcript" });
    const group = user.group(`équipe?${crypto.randomUUID()}`);
    const wide = ["whatsapp:+15550100", "19:abc@thread.v2", "a?b", "50%25", "会話 #1"];
    for (const id of wide) await user.record(id, [{ ...said("Hi"), id }]);
    equal(ids(await all(user.listSessions())).reverse(), wide);
    equal((await user.deleteMessage("a?b", "a?b")).messages, 1);
    equal(ids(await all(new Twotier({ url, apiKey }).listUsers())).includes(userId), true);

    await group.record("chat", [said("One"), said("Two")]);
    equal((await group.forget()).messages, 2);
    await group.record("chat", [said("Three")]);
    equal((await user.me()).messages, 4);
    await user.forget();
    equal((await group.me()).messages, 0);
  });

  it("merges a guest into a user", async () => {
    const [guest, { client }] = [new User(), new User()];
    await guest.client.record("chat", [said("Hi")], { keep: "transcript" });
    const { messages, renamed } = await client.merge(guest.id);
    equal([messages, renamed, (await client.getSession("chat")).messages], [1, {}, 1]);
  });

  it("records and gives messages in a vendor's format", async () => {
    const { client } = new User();
    const call = { id: "c1", type: "function", function: { name: "sky", arguments: "{}" } };
    const messages = [
      said("Weather?"),
      { role: "assistant", content: null, tool_calls: [call] },
      { role: "tool", tool_call_id: "c1", content: "clear" },
    ];
    await client.record("chat", messages, { format: "openai", keep: "transcript" });
    equal((await client.context({ session_id: "chat", format: "openai" })).messages, messages);
  });
});

describe("scopes in the middleware and its tools", () => {
  it("reads and writes in the scope, and a tool call cannot leave it", async () => {
    const chat = new Chat();
    const { team, own, ...outside } = await kites(chat);
    const scope = {
      agent: "coach",
      groups: [team],
      filter: { project: "a" },
      metadata: { project: "a" },
    };
    await chat.send(history("Which kite?"), "That one", scope);
    const seen = JSON.stringify(chat.prompts);
    equal(
      ["red", "gold", "blue", "green"].map((colour) => new RegExp(`\\b${colour}\\b`).test(seen)),
      [true, true, false, false],
    );

    // The agent and the metadata are the session's.
    const tools = memoryTools(chat.client, {
      sessionId: "chat",
      groups: [team],
      filter: scope.filter,
    });
    const call = async (tool: string, input: object) => {
      const wider = { ...input, agent: "*", filter: {}, groups: [], metadata: { project: "b" } };
      const model = scripted(() => ({ tool, input: wider }));
      const [, outcome] = (await generateText({ model, tools, prompt: "Go" })).content;
      return outcome?.type === "tool-error"
        ? String(outcome.error)
        : JSON.stringify((outcome as { output: unknown }).output);
    };
    const found = await call("recall", { query: "kite" });
    match(found, /^(?=.*red kite)(?=.*gold)/);
    doesNotMatch(found, new RegExp(`blue|green|${outside.shared}`));
    for (const id of Object.values(outside))
      match(await call("forget_memory", { id }), /no such memory/);
    match(await call("forget_memory", { id: own }), /forgotten/);
    const { id } = JSON.parse(await call("remember", { text: "Owns a kayak." }));
    const { agent, metadata } = await chat.direct.getMemory(id);
    equal([agent, metadata, (await chat.direct.me()).memories], ["coach", { project: "a" }, 3]);
  });

  it("leaves other members' turns when one edits in a group's chat", async () => {
    const [ada, bob, team] = [new Chat(), new Chat(), crypto.randomUUID()];
    for (const chat of [ada, bob]) Object.assign(chat, { client: chat.client.group(team) });
    await ada.send(history("Monday?"), "a1", named(1));
    await bob.send(history("Fine"), "a2", named(2));
    await ada.send(history("Tuesday?"), "a3", named(1));
    const stored = await all(bob.client.listMessages("chat"));
    equal(
      stored.map(({ content }) => content),
      ["Fine", "a2", "Tuesday?", "a3"],
    );
  });

  it("saves nothing in an incognito session, whoever was told that it is one", async () => {
    const chat = new Chat();
    const script = [{ tool: "remember", input: { text: "Owns a kayak." } }, "ok"];
    for (const [streaming, forMiddleware, forTools] of [
      [true, { keep: "window" }, {}],
      [false, { keep: "window" }, {}],
      [true, {}, { sessionId: "chat" }],
      [true, {}, { keep: "window" }],
    ] as const) {
      Object.assign(chat, { streaming, tools: memoryTools(chat.client, forTools) });
      match(
        JSON.stringify((await chat.send(history("I own a kayak."), script, forMiddleware)).added),
        /is incognito/,
      );
    }
    equal([chat.seen.slice(0, 2), chat.warnings], [["I own a kayak.", "ok"], []]);
    equal((await chat.direct.recall({ query: "kayak" })).results, []);
  });
});
