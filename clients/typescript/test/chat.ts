// A chat app on the real AI SDK, with a scripted model.
import type {
  LanguageModelV4,
  LanguageModelV4Content,
  LanguageModelV4Prompt,
  LanguageModelV4StreamPart,
} from "@ai-sdk/provider";
import {
  generateText,
  simulateReadableStream,
  stepCountIs,
  streamText,
  wrapLanguageModel,
  type ModelMessage,
  type ToolCallPart,
  type ToolSet,
} from "ai";
import { MockLanguageModelV4 } from "ai/test";
import { memoryMiddleware, type MemoryOptions } from "twotier/ai";
import { User } from "./harness.js";

export type Step = string | { tool: string; input: object };

const usage = {
  inputTokens: { total: 1, noCache: 1, cacheRead: 0, cacheWrite: 0 },
  outputTokens: { total: 1, text: 1, reasoning: 0 },
};

function answer(step: Step) {
  const part: Extract<LanguageModelV4Content, { type: "text" | "tool-call" }> =
    typeof step === "string"
      ? { type: "text", text: step }
      : {
          type: "tool-call",
          toolCallId: crypto.randomUUID(),
          toolName: step.tool,
          input: JSON.stringify(step.input),
        };
  const unified = part.type === "text" ? "stop" : "tool-calls";
  return { part, usage, finishReason: { unified, raw: undefined } } as const;
}

export function chunksOf(step: Step): LanguageModelV4StreamPart[] {
  const { part, ...end } = answer(step);
  if (part.type !== "text") return [part, { type: "finish", ...end }];
  const deltas = part.text
    .split(/(?= )/)
    .map((delta) => ({ type: "text-delta", id: "t", delta }) as const);
  return [
    { type: "text-start", id: "t" },
    ...deltas,
    { type: "text-end", id: "t" },
    { type: "finish", ...end },
  ];
}

export function scripted(next: (prompt: LanguageModelV4Prompt) => Step): MockLanguageModelV4 {
  return new MockLanguageModelV4({
    supportedUrls: { "image/*": [/^https:/] },
    async doGenerate({ prompt }) {
      const { part, ...end } = answer(next(prompt));
      return { content: [part], warnings: [], ...end };
    },
    doStream: async ({ prompt }) => ({
      stream: simulateReadableStream({ chunks: chunksOf(next(prompt)) }),
    }),
  });
}

/** Texts alternate between the user and the assistant, and end with the user. */
export function history(...texts: string[]): ModelMessage[] {
  return texts.map((content, at) => ({
    role: (texts.length - at) % 2 ? "user" : "assistant",
    content,
  }));
}

/** What a browser sends for the last call among `added`. */
export function resultFor(added: ModelMessage[], value: string): ModelMessage {
  const { toolCallId, toolName } = added.at(-1)!.content.at(-1) as ToolCallPart;
  const output = { type: "text", value } as const;
  return { role: "tool", content: [{ type: "tool-result", toolCallId, toolName, output }] };
}

/** The ids that `useChat` would give, one for each question. */
export function named(...ids: (number | string)[]) {
  return { ids: ids.map(String) };
}

export class Chat extends User {
  readonly prompts: LanguageModelV4Prompt[] = [];
  readonly warnings: string[] = [];
  streaming = true;
  tools: ToolSet = {};
  maxSteps = 5;
  /** In place of a scripted one. */
  model: LanguageModelV4 | undefined;

  constructor() {
    super({ maxRetries: 0 });
  }

  wrap(model: LanguageModelV4, options: Partial<MemoryOptions> = {}) {
    const onWarning = ({ message }: Error) => this.warnings.push(message);
    const all = { sessionId: "chat", timeoutMs: 30_000, onWarning, ...options };
    return wrapLanguageModel({ model, middleware: memoryMiddleware(this.client, all) });
  }

  /** One request to the app. `ids` are the app's own, for its user messages. */
  async send(
    messages: ModelMessage[],
    script: Step | Step[],
    { ids, ...options }: Partial<MemoryOptions> & { ids?: string[] } = {},
  ) {
    const steps = [script].flat();
    const model = this.model ?? scripted((prompt) => (this.prompts.push(prompt), steps.shift()!));
    const call = {
      model: this.wrap(model, { messages: ids?.map((id) => ({ id, role: "user" })), ...options }),
      instructions: "Be brief.",
      messages,
      tools: this.tools,
      stopWhen: stepCountIs(this.maxSteps),
    };
    const result = this.streaming ? streamText(call) : await generateText(call);
    return { text: await result.text, added: await result.responseMessages };
  }

  /** Plays whole turns, resending the history each time. */
  async play(...texts: string[]): Promise<void> {
    for (let end = 1; end < texts.length; end += 2)
      await this.send(history(...texts.slice(0, end)), texts[end]!);
  }

  /** Likewise, with the ids 1, 2 and so on. */
  async playNamed(...texts: string[]): Promise<void> {
    const ids: number[] = [];
    for (let end = 1; end < texts.length; end += 2) {
      ids.push(ids.length + 1);
      await this.send(history(...texts.slice(0, end)), texts[end]!, named(...ids));
    }
  }

  /** The last prompt's system messages. */
  get system(): string[] {
    return this.prompts
      .at(-1)!
      .flatMap(({ role, content }) => (role === "system" ? [content] : []));
  }

  /** The last prompt's other messages. */
  get seen(): string[] {
    return this.prompts
      .at(-1)!
      .flatMap(({ content }) =>
        typeof content === "string"
          ? []
          : [content.map((part) => (part.type === "text" ? part.text : part.type)).join("+")],
      );
  }
}
