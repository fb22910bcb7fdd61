import { AbstractChat, DefaultChatTransport, type ChatState, type UIMessage } from "ai";
import { POST } from "../examples/next/app/api/chat/route.js";
import { byHand, inTeam, ownCall, withTools } from "../examples/tour.js";
import { history, scripted, type Step } from "./chat.js";
import { all, describe, doesNotMatch, equal, it, match, read, User } from "./harness.js";

/** The class behind `useChat`, talking to the example's route. */
class Browser extends AbstractChat<UIMessage> {
  constructor(user: User, id: string) {
    const state: ChatState<UIMessage> = {
      status: "ready",
      error: undefined,
      messages: [],
      pushMessage: (message) => void state.messages.push(message),
      popMessage: () => void state.messages.pop(),
      replaceMessage: (at, message) => void (state.messages[at] = message),
      snapshot: (value) => structuredClone(value),
    } as ChatState<UIMessage>;
    const transport = new DefaultChatTransport({
      headers: { "X-Test-User": user.id },
      fetch: (_, init) => POST(new Request("http://localhost/api/chat", init)),
    });
    super({
      id,
      state,
      transport,
      onError: (error) => {
        throw error;
      },
    });
  }
}

describe("the Next.js example, driven as useChat drives it", () => {
  it("runs without Node", () => {
    equal(["EdgeRuntime" in globalThis, "Buffer" in globalThis], [true, false]);
  });

  it("remembers the user in a new chat", async () => {
    const ada = new User();
    await new Browser(ada, "first").sendMessage({
      text: "Hi, I'm Ada. I'm vegetarian and I live in Lisbon.",
    });
    await ada.processed();
    const later = new Browser(ada, "second");
    await later.sendMessage({ text: "Suggest a dinner place for me tonight." });
    for (const word of [/Ada/, /vegetarian/, /Lisbon/])
      match(JSON.stringify(later.lastMessage), word);
  });

  it("follows a regeneration, and an edit of the first message", async () => {
    const user = new User();
    const browser = new Browser(user, "chat");
    const questions = async () => (await user.transcript()).filter((_, at) => at % 2 === 0);
    await browser.sendMessage({ text: "I live in Oslo." });
    await browser.regenerate();
    await browser.sendMessage({ text: "Thanks" });
    await browser.regenerate();
    equal(await questions(), ["I live in Oslo.", "Thanks"]);
    await user.processed();

    await browser.sendMessage({ text: "I live in Bergen.", messageId: browser.messages[0]!.id });
    equal(await questions(), ["I live in Bergen."]);
    doesNotMatch(
      JSON.stringify([browser.messages, await user.direct.context({ query: "Where do I live?" })]),
      /Oslo/,
    );
  });
});

describe("the documentation", () => {
  it("shows only code that is in the examples", () => {
    const examples = read("examples/next/app/api/chat/route.ts") + read("examples/tour.ts");
    const blocks = [...read("../../docs/typescript.md").matchAll(/```ts\n(.*?)```/gs)];
    const lines = blocks.flatMap(([, code]) => code!.split("\n").map((line) => line.trim()));
    equal(blocks.length, 5);
    equal(
      lines.filter((line) => !line.startsWith("//") && !examples.includes(line)),
      [],
    );
  });

  it("has a tour that runs", async () => {
    const { client } = new User();
    const steps: Step[] = [{ tool: "remember", input: { text: "Likes dal." } }, "Saved"];
    equal(
      await withTools(
        client,
        scripted(() => steps.shift()!),
        history("Note it"),
      ),
      "Saved",
    );
    await ownCall(client, async ({ messages }) => messages[0]!.content, [], "Is dal good?");
    const [asked, echoed] = await all(client.listMessages("chat-1"));
    equal(asked!.content, "Is dal good?");
    match(String(echoed!.content), /Likes dal.*Is dal good\?$/s);
    await inTeam(client, "team");
    const shown: string[] = [];
    await byHand(client, (text) => shown.push(text));
    equal([shown[0], shown.length > 1], ["Likes dal.", true]);
  });
});
