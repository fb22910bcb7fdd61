import { TwotierError } from "./error.js";
import { checkOptions, type CallOptions, type TwotierOptions } from "./options.js";
import type { components, Routes } from "./schema.js";

const FIRST_BACKOFF_MS = 200;
const LONGEST_RETRY_AFTER_SECONDS = 10;

export interface Call<Body = unknown> extends CallOptions {
  /** For the route's placeholders, in order. */
  ids?: string[];
  query?: Record<string, string | number | boolean | undefined>;
  body?: Body;
  /** A second try would get a 404 if the first had worked, so only a 429 is retried. */
  once?: boolean;
}

/** Authenticated requests, with timeouts and retries. */
export class Transport {
  readonly #options: TwotierOptions;

  constructor(options: TwotierOptions) {
    checkOptions(options);
    this.#options = { ...options, url: options.url.replace(/\/+$/, "") };
  }

  async json<R extends keyof Routes>(
    route: R,
    call: Call<Routes[R]["body"]> = {},
  ): Promise<Routes[R]["reply"]> {
    const [method, template] = route.split(" ") as [string, string];
    const url = this.#options.url + pathOf(template, call);
    return this.#retrying(call, async () => {
      let text = "";
      for await (const piece of this.#exchange(method, url, call)) text += piece;
      const reply = parsed(text);
      if (reply === undefined)
        throw new TwotierError(`The reply to ${route} is not JSON. Check \`url\`.`);
      return reply as Routes[R]["reply"];
    });
  }

  /** A POST's reply, as it arrives. Retried only until the first piece. */
  async *stream(url: string, call: Call): AsyncGenerator<string, void> {
    const [pieces, first] = await this.#retrying(call, async () => {
      const pieces = this.#exchange("POST", url, call);
      return [pieces, await pieces.next()] as const;
    });
    try {
      if (!first.done) yield first.value;
      yield* pieces;
    } finally {
      await pieces.return();
    }
  }

  async *#exchange(method: string, url: string, call: Call): AsyncGenerator<string, void> {
    const { fetch: send = fetch, timeoutMs = 30_000 } = this.#options;
    const connection = new AbortController();
    const abort = () => connection.abort();
    const patiently = async <T>(work: () => Promise<T>): Promise<T> => {
      const timer = setTimeout(abort, timeoutMs);
      try {
        call.signal?.throwIfAborted();
        return await work();
      } catch (cause) {
        call.signal?.throwIfAborted();
        const how = connection.signal.aborted
          ? `did not answer in ${timeoutMs} ms`
          : "could not be reached";
        throw new TwotierError(`twotier at ${new URL(url).origin} ${how}.`, { cause });
      } finally {
        clearTimeout(timer);
      }
    };
    const headers = await this.#headers();
    const body = JSON.stringify(call.body);
    call.signal?.addEventListener("abort", abort);
    try {
      const response = await patiently(() =>
        send(url, { method, headers, body, signal: connection.signal }),
      );
      if (!response.ok) throw refusal(response, await patiently(() => response.text()));
      const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
      while (reader) {
        const { done, value } = await patiently(() => reader.read());
        if (done) return;
        yield value;
      }
    } finally {
      call.signal?.removeEventListener("abort", abort);
      abort(); // hangs up if the reader left early
    }
  }

  async #headers(): Promise<Record<string, string>> {
    const { apiKey, userId, groupId, token } = this.#options;
    const bearer = typeof token === "function" ? await token() : token || apiKey;
    return {
      Authorization: `Bearer ${bearer}`,
      "Content-Type": "application/json",
      ...idHeader("X-User-Id", userId),
      ...idHeader("X-Group-Id", groupId),
    };
  }

  async #retrying<T>(call: Call, attempt: () => Promise<T>): Promise<T> {
    for (let retries = 0; ; retries++) {
      try {
        return await attempt();
      } catch (error) {
        const spent = retries >= (this.#options.maxRetries ?? 2);
        if (spent || !(error instanceof TwotierError) || !mayPass(error, call)) throw error;
        const backoffMs = FIRST_BACKOFF_MS * 2 ** retries * (0.5 + Math.random() / 2);
        await sleep((error.retryAfterSeconds ?? 0) * 1000 + backoffMs, call.signal);
      }
    }
  }
}

/** A plain header carries only ASCII. */
function idHeader(name: string, id: string | undefined): Record<string, string> {
  if (!id) return {};
  return /^[ -~]+$/.test(id) ? { [name]: id } : { [`${name}-Encoded`]: encodeURIComponent(id) };
}

/** API Gateway decodes a path twice and cuts it at a `?`, so such an id goes as base64url. */
function segment(id: string): string {
  if (!/[%?+]/.test(id)) return encodeURIComponent(id);
  const base64 = btoa(String.fromCharCode(...new TextEncoder().encode(id)));
  return `.b64.${base64.replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "")}`;
}

function pathOf(template: string, { ids = [], query = {} }: Call): string {
  let position = 0;
  const path = template.replace(/\{(\w+)\}/g, (_, name: string) => {
    const id = String(ids[position++] ?? "");
    // A URL resolves ".." away, and deleting such a message would address its whole session.
    if (!id || id.startsWith(".")) {
      throw new TypeError(`twotier: ${name} must not be empty or start with a dot.`);
    }
    return segment(id);
  });
  const pairs = Object.entries(query).filter(([, value]) => value !== undefined);
  const search = new URLSearchParams(pairs.map(([name, value]) => [name, String(value)]));
  return pairs.length ? `${path}?${search}` : path;
}

function mayPass({ status, retryAfterSeconds }: TwotierError, { once }: Call): boolean {
  if (once && status !== 429) return false;
  if (retryAfterSeconds !== undefined) return retryAfterSeconds <= LONGEST_RETRY_AFTER_SECONDS;
  // API Gateway answers a bare 500 when a function dies.
  return status === undefined || status === 429 || status >= 500;
}

function refusal({ status, headers }: Response, text: string): TwotierError {
  // API Gateway's own errors have a `message`, and a proxy's may not be JSON at all.
  const body = parsed(text) as Partial<components["schemas"]["Problem"] & Error> | undefined;
  return new TwotierError(body?.detail ?? body?.message ?? `The server answered ${status}.`, {
    status,
    retryAfterSeconds: Number(headers.get("Retry-After")) || undefined,
    requestId: headers.get("X-Request-Id") ?? undefined,
  });
}

/** Undefined if `text` is not JSON. */
export function parsed(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

function sleep(ms: number, signal?: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    const wake = () => {
      clearTimeout(timer);
      signal?.removeEventListener("abort", wake);
      resolve();
    };
    const timer = setTimeout(wake, ms);
    signal?.addEventListener("abort", wake);
  });
}
