// The other examples in docs/typescript.md.
import { stepCountIs, streamText, type LanguageModel, type ModelMessage } from "ai";
import { addContext, Twotier } from "twotier";
import { memoryMiddleware, memoryTools } from "twotier/ai";

export function withTools(memory: Twotier, model: LanguageModel, messages: ModelMessage[]) {
  const tools = memoryTools(memory);
  const result = streamText({ model, messages, tools, stopWhen: stepCountIs(5) });
  return result.text;
}

export async function inTeam(memory: Twotier, sessionId: string) {
  await memory.group("acme").addMemories([{ text: "Releases go out on Tuesdays." }]);

  const coach = memory.scoped({ agent: "coach", groups: ["acme"] });
  const middleware = memoryMiddleware(coach, { sessionId });
  const tools = memoryTools(coach, { sessionId });
  return { middleware, tools };
}

export function inBrowser(url: string, getAccessToken: () => Promise<string>) {
  const mine = new Twotier({ url, token: () => getAccessToken() }); // in a browser, with a JWT
  return mine;
}

type Message = { role: "user" | "assistant"; content: string };
type Model = (prompt: { system: string; messages: Message[] }) => Promise<string>;

export async function ownCall(memory: Twotier, yourModel: Model, history: Message[], text: string) {
  const context = await memory.context({ session_id: "chat-1", query: text });
  const question = { role: "user", content: text } as const;
  const reply = await yourModel(addContext(context, "Be brief.", [...history, question]));
  await memory.record("chat-1", [question, { role: "assistant", content: reply }]);
}

export async function byHand(memory: Twotier, show: (text: string) => void) {
  for await (const { text } of memory.listMemories()) show(text);
  for await (const event of memory.chatStream({ session_id: "chat-1", message: "Hi" })) {
    if (event.type === "delta") show(event.text);
  }
}
