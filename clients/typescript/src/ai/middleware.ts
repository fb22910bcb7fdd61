import type {
  LanguageModelV4,
  LanguageModelV4CallOptions,
  LanguageModelV4Content,
  LanguageModelV4Middleware,
} from "@ai-sdk/provider";
import type { Twotier } from "../client.js";
import { withoutThinking } from "../context.js";
import type { MemoryOptions } from "./options.js";
import { toParts } from "./parts.js";
import { withAdditions } from "./prompt.js";
import { savedOnEnd } from "./stream.js";
import { isMemoryTool, savingNothing } from "./tools.js";
import { Turn } from "./turn.js";
import { readPrompt } from "./turns.js";

/** Fits the AI SDK's `LanguageModelMiddleware`, whichever copy of the SDK the app has. */
interface Middleware {
  readonly specificationVersion: "v4";
  wrapGenerate<Result>(call: { doGenerate(): PromiseLike<Result> }): Promise<Result>;
  wrapStream<Result>(call: { doStream(): PromiseLike<Result> }): Promise<Result>;
}

/** Gives a model memory, through the AI SDK's `wrapLanguageModel`. Make one for each request. */
export function memoryMiddleware(client: Twotier, options: MemoryOptions): Middleware {
  if (!options.sessionId)
    throw new TypeError("twotier: `sessionId` is required: give the chat's id.");
  const begin = stepStarter(client.scoped(options), options);
  const middleware: LanguageModelV4Middleware = {
    specificationVersion: "v4",
    async wrapGenerate({ params, model }) {
      const step = await begin(params, model);
      const result = await step.run((params) => model.doGenerate(params));
      const content = result.content.map(step.guard);
      await step.save(content);
      return { ...result, content };
    },
    async wrapStream({ params, model }) {
      const step = await begin(params, model);
      const result = await step.run((params) => model.doStream(params));
      return { ...result, stream: savedOnEnd(result.stream, step, params.abortSignal) };
    },
  };
  return middleware as Middleware;
}

/** Returns a function that readies one model call, and starts a turn if the call opens one. */
function stepStarter(client: Twotier, options: MemoryOptions) {
  const asked = options.messages?.filter(({ role }) => role === "user").map(({ id }) => id) ?? [];
  const ids = asked.every((id) => id) ? asked.map(String) : [];
  let latest: Turn | undefined;

  return async (params: LanguageModelV4CallOptions, model: LanguageModelV4) => {
    // The ids describe one request. On a later turn they would pass it off as an edit.
    const sent = await readPrompt(params.prompt, latest ? [] : ids);
    if (sent && latest?.covers(sent)) latest.saveResults(sent.current.answers);
    else if (sent) latest = new Turn(client, options, sent);
    const turn = sent && latest;
    const additions = await turn?.additions;
    // Only this turn's own steps were thought out under the memory that it has.
    const own = withoutThinking(params.prompt, turn?.firstLength ?? Infinity, model.modelId);
    const prompt = additions ? withAdditions(own, additions, await model.supportedUrls) : own;
    // A stored copy of what these tools read or wrote would outlive the memory's deletion.
    const unsaved = new Set(params.tools?.filter(isMemoryTool).map(({ name }) => name));

    return {
      // Even if the tools were made without this scope.
      guard: savingNothing(client.scope.keep === "window" ? params.tools : []),
      async run<Result>(call: (params: LanguageModelV4CallOptions) => PromiseLike<Result>) {
        try {
          return (await Promise.all([call({ ...params, prompt }), turn?.asked]))[0];
        } catch (error) {
          await turn?.saveReply([]);
          throw error;
        }
      },
      save: async (content: LanguageModelV4Content[]) =>
        turn?.saveReply(
          toParts(content.filter((part) => !("toolName" in part && unsaved.has(part.toolName)))),
        ),
    };
  };
}
