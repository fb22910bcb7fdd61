// What scripts/test.mjs hands into the edge runtime, and what most tests need.
import { Twotier, type TwotierError } from "twotier";

declare const harness: {
  describe(name: string, body: () => void): void;
  it(name: string, body: () => unknown): void;
  equal(actual: unknown, expected: unknown): void;
  match(text: string, pattern: RegExp): void;
  doesNotMatch(text: string, pattern: RegExp): void;
  read(path: string): string;
  operations: string[];
};

export const { describe, it, equal, match, doesNotMatch, read, operations } = harness;
export const url = process.env.TWOTIER_URL!;
export const apiKey = process.env.TWOTIER_API_KEY!;

/** Stands between the client and the stack. `pass` sends the request on. */
export type Fault = (
  request: string,
  pass: () => Promise<Response>,
  signal: AbortSignal,
) => Promise<Response>;

export const refuse: Fault = () => Promise.reject(new TypeError("fetch failed"));
export const hang: Fault = (_request, _pass, signal) =>
  new Promise((_, reject) => signal.addEventListener("abort", () => reject(signal.reason)));

/** A new user, with a client whose requests can be watched and broken, and a direct one. */
export class User {
  readonly id = crypto.randomUUID();
  readonly direct = new Twotier({ url, apiKey, userId: this.id });
  readonly requests: string[] = [];
  readonly client: Twotier;
  fault: Fault | undefined;

  constructor(options: { timeoutMs?: number; maxRetries?: number } = {}) {
    const watched: typeof fetch = (address, init) => {
      const request = `${init?.method} ${new URL(String(address)).pathname}`;
      const pass = () => fetch(address, init);
      this.requests.push(request);
      return this.fault ? this.fault(request, pass, init!.signal!) : pass();
    };
    this.client = new Twotier({ url, apiKey, userId: this.id, fetch: watched, ...options });
  }

  stored(sessionId = "chat") {
    return all(this.direct.listMessages(sessionId));
  }

  /** A text as it is, and any other message as the types of its parts. */
  async transcript(sessionId = "chat"): Promise<string[]> {
    return (await this.stored(sessionId)).map(({ content }) =>
      typeof content === "string" ? content : content.map(({ type }) => type).join("+"),
    );
  }

  async processed(): Promise<void> {
    while ((await this.direct.me()).pending > 0) await pause(100);
  }
}

export async function all<T>(items: AsyncIterable<T>): Promise<T[]> {
  const found = [];
  for await (const item of items) found.push(item);
  return found;
}

export async function failure(action: () => unknown): Promise<TwotierError> {
  try {
    await action();
  } catch (error) {
    return error as TwotierError;
  }
  throw new Error("It did not fail.");
}

export function pause(ms: number): Promise<void> {
  return new Promise((resolve) => setTimeout(resolve, ms));
}
