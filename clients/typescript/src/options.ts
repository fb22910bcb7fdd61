/** The server key acts for any user, so it stays on your server. A token names its own user. */
type Credentials =
  | { apiKey: string; userId: string; token?: never }
  | { token: string | (() => string | Promise<string>); apiKey?: never; userId?: never };

export type TwotierOptions = Credentials & {
  url: string;
  /** For each wait for the server, in a stream too. Default: 30,000. */
  timeoutMs?: number;
  /** Default: 2. */
  maxRetries?: number;
  fetch?: typeof fetch;
};

export interface CallOptions {
  signal?: AbortSignal;
}

export interface ListOptions extends CallOptions {
  /** How many items to fetch in one request. */
  pageSize?: number;
}

/** Catches what types cannot, such as an environment variable that is not set. */
export function checkOptions({ url, apiKey, userId, token }: TwotierOptions): void {
  if (!/^https?:\/\/[^/]/.test(url)) {
    throw new TypeError("twotier: `url` must be the server's address, with http:// or https://.");
  }
  if (token ? apiKey || userId : !apiKey) {
    throw new TypeError("twotier: give either `apiKey` with `userId`, or a user's `token` alone.");
  }
  // fetch trims a header's spaces, which would make two users one.
  if (apiKey && (typeof userId !== "string" || !/^(?! )[ -~]{1,255}(?<! )$/.test(userId))) {
    throw new TypeError(
      "twotier: `userId` must be 1 to 255 printable ASCII characters, with no space at either end.",
    );
  }
}
