// From twotier's messages back to the AI SDK's.
import type {
  LanguageModelV4FilePart,
  LanguageModelV4Message,
  LanguageModelV4TextPart,
  LanguageModelV4ToolCallPart,
  LanguageModelV4ToolResultPart,
} from "@ai-sdk/provider";
import type { Schemas } from "../client.js";
import { partsOf, type Part } from "./parts.js";

export interface History {
  messages: Schemas["Message"][];
  /** The calls of the last message whose results the app's prompt goes on with. */
  answered: string[];
}

/** The URLs that a model fetches itself, by media type. */
export type SupportedUrls = Record<string, RegExp[]>;

export function restored({ messages, answered }: History, urls: SupportedUrls) {
  const prompt = messages.flatMap((message, at): LanguageModelV4Message[] => {
    const parts = partsOf(message);
    if (message.role === "assistant") {
      const later = messages.slice(at + 1).flatMap(partsOf);
      return steps(parts, later, at === messages.length - 1 ? answered : []);
    }
    const content = parts.flatMap((part) => attachment(part, urls) ?? words(part) ?? []);
    return message.role === "user" && content.length ? [{ role: "user", content }] : [];
  });
  if (prompt[0] && prompt[0].role !== "user") {
    // Some providers refuse a conversation that the assistant opens.
    prompt.unshift({ role: "user", content: [text("[Earlier messages left out]")] });
  }
  return prompt;
}

/**
 * Each call is followed by its result, and one that has none is left out. A tool that the provider
 * ran has its result inside the reply. It comes back as an ordinary call, which any model takes.
 */
function steps(parts: Part[], later: Part[], answered: string[]): LanguageModelV4Message[] {
  const prompt: LanguageModelV4Message[] = [];
  let said: (LanguageModelV4TextPart | LanguageModelV4ToolCallPart)[] = [];
  let results: LanguageModelV4ToolResultPart[] = [];
  const endStep = () => {
    if (said.length) prompt.push({ role: "assistant", content: said });
    if (results.length) prompt.push({ role: "tool", content: results });
    [said, results] = [[], []];
  };
  for (const [at, part] of parts.entries()) {
    if (part.type === "tool_result") endStep();
    else if (part.type !== "tool_call") said.push(...[words(part) ?? []].flat());
    else {
      const names = { toolCallId: part.id, toolName: part.name };
      const result = [...parts.slice(at), ...later].find(
        (other): other is Schemas["ToolResult"] =>
          other.type === "tool_result" && other.id === part.id,
      );
      if (result || answered.includes(part.id))
        said.push({ type: "tool-call", ...names, input: part.input });
      if (!result) continue;
      const { output } = result;
      const value = typeof output === "string" ? output : JSON.stringify(output);
      results.push({ type: "tool-result", ...names, output: { type: "text", value } });
    }
  }
  endStep();
  return prompt;
}

/** A URL with a query may be signed and have expired, and fetching it would fail the whole turn. */
function attachment(part: Part, urls: SupportedUrls): LanguageModelV4FilePart | undefined {
  if (part.type !== "file" || !part.url || part.url.includes("?") || !URL.canParse(part.url))
    return undefined;
  const { url, media_type: mediaType, name } = part;
  const isFetched = Object.entries(urls).some(
    ([type, patterns]) =>
      `${mediaType}/`.startsWith(type.replace(/\*.*/, "")) &&
      patterns.some((pattern) => url.search(pattern) >= 0),
  );
  const data = { type: "url", url: new URL(url) } as const;
  return isFetched ? { type: "file", mediaType, filename: name ?? undefined, data } : undefined;
}

function words(part: Part): LanguageModelV4TextPart | undefined {
  if (part.type === "file")
    return text(`[file: ${[part.name ?? part.media_type, part.url].filter(Boolean).join(" ")}]`);
  return part.type === "text" ? text(part.text) : undefined;
}

function text(text: string): LanguageModelV4TextPart {
  return { type: "text", text };
}
