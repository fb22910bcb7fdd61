import type { Twotier } from "../client.js";
import { open } from "./opening.js";
import type { MemoryOptions } from "./options.js";
import type { Part } from "./parts.js";
import { place } from "./placement.js";
import type { Additions } from "./prompt.js";
import { Recorder } from "./recorder.js";
import type { Sent } from "./turns.js";

const DEFAULT_TIMEOUT_MS = 3_000;
const DEFAULT_MAX_TOKENS = 4_000;
// A save may outlast the wait for memory: a cold start costs the turn its context, not its record.
const SAVE_TIMEOUTS = 4;

/** One user turn, over all of its tool steps. None of its promises rejects. */
export class Turn {
  /** Undefined if memory did not come in time. */
  readonly additions: Promise<Additions | undefined>;
  /** Settles when the question is stored, or when that has held the reply up long enough. */
  readonly asked: Promise<unknown>;
  readonly #first: Sent;
  readonly #recorder: Recorder;
  readonly #timeoutMs: number;
  readonly #onWarning: (warning: Error) => void;
  readonly #waitUntil: MemoryOptions["waitUntil"];
  #writes: Promise<void> = Promise.resolve();
  #answered = false;

  constructor(client: Twotier, options: MemoryOptions, sent: Sent) {
    const { sessionId, maxTokens = DEFAULT_MAX_TOKENS, topK, kinds, timezone } = options;
    this.#first = sent;
    this.#waitUntil = options.waitUntil;
    this.#recorder = new Recorder(client, options);
    this.#timeoutMs = options.timeoutMs ?? DEFAULT_TIMEOUT_MS;
    this.#onWarning = options.onWarning ?? ((warning) => console.warn(warning.message));

    const [wait, opened, asked] = [
      timer(this.#timeoutMs),
      deferred<Additions | Error>(),
      deferred<void>(),
    ];
    const request = { session_id: sessionId, max_tokens: maxTokens, top_k: topK, kinds, timezone };
    void this.#enqueue("could not save the user's message", async (signal) => {
      let placement = place(sent, []);
      let firstTag: string | undefined;
      try {
        const opening = await open(client, request, sent, signal);
        ({ placement, firstTag } = opening);
        opened.resolve(opening);
        if (opening.degraded.length)
          this.#warn(`memory is partial, without ${opening.degraded.join(", ")}`);
      } catch (error) {
        opened.resolve(asError(error));
        asked.resolve();
      }
      await this.#recorder.ask(sent, placement, firstTag, signal);
    }).finally(() => {
      asked.resolve();
      wait.cancel();
    });
    this.asked = Promise.race([asked.promise, wait.over]);
    this.additions = Promise.race([opened.promise, wait.over]).then((outcome) => {
      if (!(outcome instanceof Error)) return outcome;
      this.#warn("answering without memory", outcome);
      return undefined;
    });
  }

  /** How many messages the prompt of its first step had. */
  get firstLength(): number {
    return this.#first.length;
  }

  /** Whether a model call is a later step of this turn, or the SDK's retry of its first. */
  covers(sent: Sent): boolean {
    if (sent.current.fingerprint !== this.#first.current.fingerprint) return false;
    return !sent.asking || (!this.#answered && sent.earlier.length === this.#first.earlier.length);
  }

  /** Runs beside the model's call. */
  saveResults(parts: readonly Part[]): void {
    void this.#enqueue("could not save a tool's result", (signal) =>
      this.#recorder.results(parts, signal),
    );
  }

  /** Settles once every write so far has ended. */
  saveReply(parts: readonly Part[]): Promise<void> {
    this.#answered ||= parts.length > 0;
    return this.#enqueue("could not save the reply", (signal) =>
      this.#recorder.reply(parts, signal),
    );
  }

  #enqueue(failure: string, write: (signal: AbortSignal) => Promise<void>): Promise<void> {
    this.#writes = this.#writes.then(async () => {
      const [limit, writing] = [timer(this.#timeoutMs * SAVE_TIMEOUTS), new AbortController()];
      void limit.over.then((reason) => writing.abort(reason));
      await write(writing.signal).catch((error) => this.#warn(failure, asError(error)));
      limit.cancel();
    });
    this.#waitUntil?.(this.#writes);
    return this.#writes;
  }

  #warn(what: string, cause?: Error): void {
    const warning = new Error(`twotier: ${what}.${cause ? ` ${cause.message}` : ""}`, { cause });
    try {
      this.#onWarning(warning);
    } catch (error) {
      console.error(warning.message, error); // a faulty logger must not cost the user the answer
    }
  }
}

function asError(thrown: unknown): Error {
  return thrown instanceof Error ? thrown : new Error(String(thrown));
}

function deferred<T>() {
  let resolve!: (value: T) => void;
  const promise = new Promise<T>((settle) => (resolve = settle));
  return { promise, resolve };
}

function timer(ms: number) {
  const { promise, resolve } = deferred<Error>();
  const handle = setTimeout(() => resolve(new Error(`No answer came in ${ms} ms.`)), ms);
  return { over: promise, cancel: () => clearTimeout(handle) };
}
