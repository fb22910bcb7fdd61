// Puts a context's memory into a prompt, so that a provider's cache can hold the history.
import type { Schemas } from "./client.js";

type Memory = Pick<Schemas["Context"], "system"> & { system_parts?: Schemas["SystemParts"] };

interface Message {
  /** OpenAI's Responses have items without one, such as calls. */
  role?: string;
  type?: string;
  content?: unknown;
}

/** A part of a message, in any vendor's format or the AI SDK's. */
interface Block {
  type?: string;
  reasoningContent?: unknown;
  toolResult?: unknown;
  providerOptions?: Record<string, { signature?: string; redactedData?: string } | undefined>;
}

/**
 * The system prompt and the messages to send to your model. Stable memory follows `system`, and
 * this turn's opens the user's last message. Claude's thinking in earlier turns is left out.
 * Keep and record your own messages, not these.
 */
export function addContext<M extends Message>(
  context: Memory,
  system: string,
  messages: readonly M[],
): { system: string; messages: M[] } {
  const { stable, per_turn } = systemParts(context);
  const homeless = messages.some(isQuestion) ? "" : per_turn;
  const current = withoutThinking(messages, messages.findLastIndex(isQuestion));
  return {
    system: [system, stable, homeless].filter(Boolean).join("\n\n"),
    messages: openingQuestionWith(per_turn, current),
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
      ? { ...message, content: [textLike(content[0], text), ...content] }
      : { ...message, content: `${text}\n\n${content}` };
  });
}

/**
 * Claude refuses its own thinking if anything before it has changed, and memory changes with every
 * turn. So it is taken out of the messages before `end`. Other models need their reasoning back.
 */
export function withoutThinking<M extends Message>(
  messages: readonly M[],
  end: number,
  modelId = "",
): M[] {
  const isThinking = ({ type, reasoningContent, providerOptions = {} }: Block) =>
    reasoningContent ||
    type === "thinking" ||
    type === "redacted_thinking" ||
    (type === "reasoning" &&
      (/claude/i.test(modelId) ||
        Object.values(providerOptions).some((its) => its?.signature ?? its?.redactedData)));
  return messages.flatMap((message, at) => {
    if (at >= end || !Array.isArray(message.content)) return [message];
    const content = message.content.filter((block) => !isThinking(block));
    if (content.length === message.content.length) return [message];
    return content.length ? [{ ...message, content }] : [];
  });
}

/** Bedrock's parts have no type, and those of OpenAI's Responses have types of their own. */
function textLike(other: Block | undefined, text: string) {
  if (other && !other.type) return { text };
  return {
    type: other?.type?.startsWith("input_") && other.type !== "input_audio" ? "input_text" : "text",
    text,
  };
}

/** Anthropic and Bedrock have tool results under the user's role, and nothing may precede them. */
function isQuestion({ role, content }: Message): boolean {
  const first: Block | undefined = Array.isArray(content) ? content[0] : undefined;
  return role === "user" && first?.type !== "tool_result" && !first?.toolResult;
}
