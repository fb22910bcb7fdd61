import type {
  LanguageModelV4Content,
  LanguageModelV4StreamPart,
  LanguageModelV4Text,
} from "@ai-sdk/provider";

interface Step {
  save(content: LanguageModelV4Content[]): Promise<void>;
  guard(part: LanguageModelV4StreamPart): LanguageModelV4StreamPart;
}

/**
 * Passes a model's stream on, and holds back its end until `save` has settled: a serverless
 * function may be frozen the moment its response closes.
 */
export function savedOnEnd(
  stream: ReadableStream<LanguageModelV4StreamPart>,
  { save, guard }: Step,
  signal?: AbortSignal,
): ReadableStream<LanguageModelV4StreamPart> {
  const reader = stream.getReader();
  const reply = new Reply();
  let saving: Promise<void> | undefined;
  const end = (content: LanguageModelV4Content[]) => {
    signal?.removeEventListener("abort", stopped);
    return (saving ??= save(content));
  };
  // The user has seen these words, so they are kept. Calls that will never run are not.
  const stopped = () => end(reply.content.filter(({ type }) => type === "text"));
  signal?.addEventListener("abort", stopped);

  return new ReadableStream({
    async pull(controller) {
      const { done, value } = await reader.read().catch(async (error: unknown) => {
        await end([]);
        throw error;
      });
      // The SDK may answer an error by running the step again, so a broken reply is not kept.
      if (value?.type === "error") await end([]);
      if (done || value.type === "finish") await end(reply.content);
      if (done) return controller.close();
      reply.add(value);
      controller.enqueue(guard(value));
    },
    async cancel(reason) {
      await Promise.all([stopped(), reader.cancel(reason)]);
    },
  });
}

class Reply {
  readonly content: LanguageModelV4Content[] = [];
  readonly #openTexts = new Map<string, LanguageModelV4Text>();

  add(part: LanguageModelV4StreamPart): void {
    if (part.type === "text-delta") {
      const block = this.#openTexts.get(part.id) ?? { type: "text", text: "" };
      if (!this.#openTexts.has(part.id)) this.content.push(block);
      this.#openTexts.set(part.id, block);
      block.text += part.delta;
    } else if (part.type === "text-end") {
      this.#openTexts.delete(part.id);
    } else if (part.type === "tool-call" || part.type === "tool-result" || part.type === "file") {
      this.content.push(part);
    }
  }
}
