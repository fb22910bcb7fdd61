// Puts a context into the app's prompt.
import type { LanguageModelV4Message, LanguageModelV4Prompt } from "@ai-sdk/provider";
import type { Schemas } from "../client.js";
import { openingQuestionWith } from "../context.js";
import { partsOf } from "./parts.js";
import type { Sent, StoredTurn } from "./turns.js";

export interface Additions {
  memory: Schemas["SystemParts"];
  history: LanguageModelV4Message[];
}

/** What changes with every question goes last, so that a provider can cache all before it. */
export function withAdditions(
  prompt: LanguageModelV4Prompt,
  { memory: { stable, per_turn }, history }: Additions,
): LanguageModelV4Prompt {
  const start = prompt.findIndex(({ role }) => role !== "system");
  const system: LanguageModelV4Prompt = stable ? [{ role: "system", content: stable }] : [];
  const conversation = openingQuestionWith(per_turn, prompt.slice(start));
  return [...prompt.slice(0, start), ...system, ...history, ...conversation];
}

/**
 * The turns of the window that come before all that the app sent. Recall and the summary leave
 * the window out, so without these the model would know nothing of them.
 */
export function missingHistory(
  sent: Sent,
  window: readonly StoredTurn[],
): LanguageModelV4Message[] {
  const missing = window.length - sent.earlier.length;
  const fits = sent.earlier.every(
    (turn, at) => turn.fingerprint === window[missing + at]?.fingerprint,
  );
  if (missing <= 0 || !fits) return [];
  const messages = window.slice(0, missing).flatMap((turn) => turn.messages);
  // The app's history may start with the reply to the last of these questions.
  const end = sent.startsWithReply
    ? messages.findLastIndex(({ role }) => role === "user") + 1
    : undefined;
  const history = restored(messages.slice(0, end));
  if (history[0] && history[0].role !== "user") {
    // Some providers refuse a conversation that the assistant opens.
    history.unshift({
      role: "user",
      content: [{ type: "text", text: "[Earlier messages left out]" }],
    });
  }
  return history;
}

/** Each call is followed by its result. One with no result from the app is left out. */
function restored(messages: readonly Schemas["Message"][]): LanguageModelV4Message[] {
  return messages.flatMap((message, at): LanguageModelV4Message[] => {
    const parts = partsOf(message);
    const texts = parts.flatMap((part) => {
      if (part.type === "file")
        return [{ type: "text" as const, text: `[file: ${part.name ?? part.media_type}]` }];
      return part.type === "text" ? [{ type: "text" as const, text: part.text }] : [];
    });
    if (message.role === "user") return texts.length ? [{ role: "user", content: texts }] : [];
    if (message.role !== "assistant") return [];
    const later = messages
      .slice(at + 1)
      .filter(({ role }) => role === "tool")
      .flatMap(partsOf);
    const pairs = parts.flatMap((call) => {
      if (call.type !== "tool_call") return [];
      const result = later.find((part) => part.type === "tool_result" && part.id === call.id);
      return result?.type === "tool_result" ? [pair(call, result)] : [];
    });
    const said = [...texts, ...pairs.map(({ call }) => call)];
    const exchange: LanguageModelV4Message[] = [
      { role: "assistant", content: said },
      { role: "tool", content: pairs.map(({ result }) => result) },
    ];
    return exchange.filter(({ content }) => content.length > 0);
  });
}

function pair({ id, name, input }: Schemas["ToolCall"], { output }: Schemas["ToolResult"]) {
  const names = { toolCallId: id, toolName: name };
  const value = typeof output === "string" ? output : JSON.stringify(output);
  return {
    call: { type: "tool-call", ...names, input },
    result: { type: "tool-result", ...names, output: { type: "text", value } },
  } as const;
}
