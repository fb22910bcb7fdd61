import type {
  LanguageModelV4CallOptions,
  LanguageModelV4Content,
  LanguageModelV4Middleware,
} from "@ai-sdk/provider";
import type { Twotier } from "../client.js";
import { toParts } from "./parts.js";
import { withAdditions } from "./prompt.js";
import { savedOnEnd } from "./stream.js";
import { isMemoryTool } from "./tools.js";
import { Turn, type MemoryOptions } from "./turn.js";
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
  const begin = stepStarter(client, options);
  const middleware: LanguageModelV4Middleware = {
    specificationVersion: "v4",
    async wrapGenerate({ params, model, doGenerate }) {
      const step = await begin(params);
      if (!step) return doGenerate();
      const result = await step.run((params) => model.doGenerate(params));
      await step.save(result.content);
      return result;
    },
    async wrapStream({ params, model, doStream }) {
      const step = await begin(params);
      if (!step) return doStream();
      const result = await step.run((params) => model.doStream(params));
      return { ...result, stream: savedOnEnd(result.stream, step.save, params.abortSignal) };
    },
  };
  return middleware as Middleware;
}

/** Returns a function that readies one model call, and starts a turn if the call opens one. */
function stepStarter(client: Twotier, options: MemoryOptions) {
  const asked = options.messages?.filter(({ role }) => role === "user").map(({ id }) => id) ?? [];
  const ids = asked.every((id) => id) ? asked.map(String) : [];
  let latest: Turn | undefined;

  return async (params: LanguageModelV4CallOptions) => {
    // The ids describe one request. On a later turn they would pass it off as an edit.
    const sent = await readPrompt(params.prompt, latest ? [] : ids);
    if (!sent) return undefined;
    if (latest?.covers(sent)) latest.saveResults(sent.current.answers);
    else latest = new Turn(client, options, sent);
    const turn = latest;
    const additions = await turn.additions;
    const prompt = additions ? withAdditions(params.prompt, additions) : params.prompt;
    // A stored copy of what these tools read or wrote would outlive the memory's deletion.
    const unsaved = new Set(params.tools?.filter(isMemoryTool).map(({ name }) => name));

    return {
      async run<Result>(call: (params: LanguageModelV4CallOptions) => PromiseLike<Result>) {
        try {
          return (await Promise.all([call({ ...params, prompt }), turn.asked]))[0];
        } catch (error) {
          await turn.saveReply([]);
          throw error;
        }
      },
      save: (content: LanguageModelV4Content[]) =>
        turn.saveReply(
          toParts(content.filter((part) => !("toolName" in part && unsaved.has(part.toolName)))),
        ),
    };
  };
}
