// From the AI SDK's content to twotier's messages.
import type {
  LanguageModelV4Content,
  LanguageModelV4Message,
  LanguageModelV4ToolResultOutput,
} from "@ai-sdk/provider";
import type { Schemas } from "../client.js";
import { parsed } from "../transport.js";

export type Part = Exclude<Schemas["Message"]["content"], string>[number];
type PromptPart = Exclude<LanguageModelV4Message["content"], string>[number];

export const MAX_MESSAGE_CHARS = 100_000;
// Small enough to fit in a message even if every character needs escaping.
const CUT_PAYLOAD_CHARS = 45_000;
const MAX_PAYLOAD_CHARS = 95_000;
const MAX_LABEL_CHARS = 256;
const MAX_URL_CHARS = 2_000;

/** Reasoning, sources and the bytes of files are left out. */
export function toParts(content: readonly (PromptPart | LanguageModelV4Content)[]): Part[] {
  return content.flatMap((part): Part[] => {
    switch (part.type) {
      case "text":
        return part.text.trim() ? [{ type: "text", text: part.text }] : [];
      case "file":
        return [fileReference(part)];
      case "tool-call": {
        const input = typeof part.input === "string" ? parsed(part.input) : part.input;
        return [
          {
            type: "tool_call",
            id: label(part.toolCallId),
            name: part.toolName,
            input: bounded(input ?? {}),
          },
        ];
      }
      case "tool-result": {
        if ("preliminary" in part && part.preliminary) return [];
        const output = "output" in part ? outputOf(part.output) : part.result;
        return [{ type: "tool_result", id: label(part.toolCallId), output: bounded(output) }];
      }
      default:
        return [];
    }
  });
}

/** Spreads parts over as many messages as the server's size limit calls for. */
export function packed(parts: readonly Part[]): Part[][] {
  const messages: Part[][] = [];
  let room = 0;
  for (const part of parts.flatMap(split)) {
    // The server counts a file's unset fields too.
    const chars = part.type === "text" ? part.text.length : JSON.stringify(part).length + 32;
    if (chars > room) {
      messages.push([]);
      room = MAX_MESSAGE_CHARS;
    }
    messages.at(-1)?.push(part);
    room -= chars;
  }
  return messages;
}

export function partsOf({ content }: Pick<Schemas["Message"], "content">): Part[] {
  return typeof content === "string" ? [{ type: "text", text: content }] : content;
}

/** The ids of the calls that are made or answered. */
export function toolIds(parts: readonly Part[]): string[] {
  return parts.flatMap((part) => ("id" in part ? [part.id] : []));
}

function split(part: Part): Part[] {
  if (part.type !== "text") return [part];
  const pieces = part.text.match(new RegExp(`.{1,${MAX_MESSAGE_CHARS}}`, "gsu")) ?? [];
  return pieces.filter((text) => text.trim()).map((text) => ({ type: "text", text }));
}

function fileReference(file: Extract<PromptPart | LanguageModelV4Content, { type: "file" }>): Part {
  const url = file.data.type === "url" ? String(file.data.url) : "";
  return {
    type: "file",
    media_type: label(file.mediaType),
    name: "filename" in file && file.filename ? label(file.filename) : undefined,
    url: /^https?:/.test(url) && url.length <= MAX_URL_CHARS ? url : undefined,
  };
}

function outputOf(output: LanguageModelV4ToolResultOutput): unknown {
  switch (output.type) {
    case "execution-denied":
      return { denied: output.reason ?? true };
    case "error-text":
    case "error-json":
      return { error: output.value };
    case "content":
      return toParts(output.value.filter((part) => part.type !== "custom"));
    default:
      return output.value;
  }
}

/** Always an object when cut, since providers want one for a call's input. */
function bounded(payload: unknown): unknown {
  const json = JSON.stringify(payload ?? null);
  const fits = json.length <= MAX_PAYLOAD_CHARS && !deeperThan(24, payload);
  return fits ? (payload ?? null) : { cut: json.slice(0, CUT_PAYLOAD_CHARS) };
}

function deeperThan(levels: number, value: unknown): boolean {
  if (typeof value !== "object" || value === null) return false;
  return levels === 0 || Object.values(value).some((inner) => deeperThan(levels - 1, inner));
}

function label(text: string): string {
  return text.slice(0, MAX_LABEL_CHARS) || "unknown";
}
