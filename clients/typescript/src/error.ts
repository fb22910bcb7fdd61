/** A refused or unanswered request. The message carries the server's explanation. */
export class TwotierError extends Error {
  override readonly name = "TwotierError";
  /** The HTTP status. Undefined if no complete answer came. */
  readonly status: number | undefined;
  /** Set when waiting can help. */
  readonly retryAfterSeconds: number | undefined;
  /** Finds the request in the server's log. */
  readonly requestId: string | undefined;

  constructor(
    message: string,
    details: {
      status?: number;
      retryAfterSeconds?: number;
      requestId?: string;
      cause?: unknown;
    } = {},
  ) {
    super(message, { cause: details.cause });
    this.status = details.status;
    this.retryAfterSeconds = details.retryAfterSeconds;
    this.requestId = details.requestId;
  }
}
