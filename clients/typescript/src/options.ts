import type { Scope } from "./scope.js";

/**
 * The server key acts for any user, so it stays on your server. With `groupId` it acts on that
 * group's memory, and `userId` is the author. With neither, it can list users. A token names its
 * own user.
 */
type Credentials =
  | { apiKey: string; userId?: string; groupId?: string; token?: never }
  | { token: Token; apiKey?: never; userId?: never; groupId?: never };

type Token = string | (() => string | Promise<string>);

interface Settings extends Scope {
  url: string;
  /** For each wait for the server, in a stream too. Default: 30,000. */
  timeoutMs?: number;
  /** Default: 2. */
  maxRetries?: number;
  fetch?: typeof fetch;
}

export type TwotierOptions = Credentials & Settings;

export interface CallOptions {
  signal?: AbortSignal;
}

export interface ListOptions extends CallOptions {
  /** How many items to fetch in one request. */
  pageSize?: number;
}

export interface ScopedListOptions extends ListOptions {
  agent?: Scope["agent"];
  filter?: Scope["filter"];
}

export interface RecordOptions extends CallOptions {
  agent?: Scope["agent"];
  /** Added to the session's. */
  metadata?: Scope["metadata"];
  keep?: Scope["keep"];
  replace?: boolean;
  /** A message's id. Unless the session then has it, nothing is stored and the call gets a 409. */
  requires?: string;
}

/** Catches what types cannot, such as an environment variable that is not set. */
export function checkOptions(options: TwotierOptions): void {
  const { url, apiKey, userId, groupId, token } = options;
  if (!/^https?:\/\/[^/]/.test(url)) {
    throw new TypeError("twotier: `url` must be the server's address, with http:// or https://.");
  }
  if (token ? apiKey || userId || groupId !== undefined : !apiKey) {
    throw new TypeError(
      "twotier: give either `apiKey`, with `userId` or `groupId`, or a user's `token` alone.",
    );
  }
  // An id that is given but undefined is a mistake, which must not reach someone else's memory.
  for (const name of ["userId", "groupId"] as const) {
    const id = options[name];
    const isId = typeof id === "string" && /^(?! )[^\p{Cc}\p{Cs}]{1,255}(?<! )$/u.test(id);
    if (apiKey && name in options && !isId) {
      throw new TypeError(
        `twotier: \`${name}\` must be 1 to 255 printable characters, with no space at either end.`,
      );
    }
  }
}
