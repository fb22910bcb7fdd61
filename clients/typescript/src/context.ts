// Puts a context's memory into a prompt, so that a provider's cache can hold the history.
import type { Schemas } from "./client.js";

type Memory = Pick<Schemas["Context"], "system"> & { system_parts?: Schemas["SystemParts"] };

interface Message {
  role: string;
  content?: unknown;
}

/**
 * The system prompt and the messages to send to your model. Stable memory follows `system`, and
 * this turn's opens the user's last message. Keep and record your own messages, not these.
 */
export function addContext<M extends Message>(
  context: Memory,
  system: string,
  messages: readonly M[],
): { system: string; messages: M[] } {
  const { stable, per_turn } = systemParts(context);
  const homeless = messages.some(isQuestion) ? "" : per_turn;
  return {
    system: [system, stable, homeless].filter(Boolean).join("\n\n"),
    messages: openingQuestionWith(per_turn, messages),
  };
}

/** An older server gives one block. */
export function systemParts(context: Memory): Schemas["SystemParts"] {
  return context.system_parts ?? { stable: context.system, per_turn: "" };
}

export function openingQuestionWith<M extends Message>(text: string, messages: readonly M[]): M[] {
  const question = text ? messages.findLastIndex(isQuestion) : -1;
  return messages.map((message, at) => {
    if (at !== question) return message;
    const { content } = message;
    return Array.isArray(content)
      ? { ...message, content: [{ type: "text", text }, ...content] }
      : { ...message, content: `${text}\n\n${content}` };
  });
}

/** Anthropic's format has tool results under the user's role, and nothing may precede them. */
function isQuestion({ role, content }: Message): boolean {
  return role === "user" && !(Array.isArray(content) && content[0]?.type === "tool_result");
}
