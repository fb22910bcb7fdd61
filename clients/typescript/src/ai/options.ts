import type { Schemas } from "../client.js";
import type { Scope } from "../scope.js";

/** What it says of scopes is laid over the client's. */
export interface MemoryOptions extends Scope {
  sessionId: string;
  /**
   * The request's messages, such as `useChat` sends them. Only their ids are read: an edit
   * keeps its message's id, and nothing else tells it from a new message in a stale tab.
   */
  messages?: readonly { id?: string; role: string }[];
  /** The budget for memory and the window. Default: 4,000. */
  maxTokens?: number;
  /** The most items to recall; 0 skips the search. Default: relevance and the budget decide. */
  topK?: number;
  /** What to recall from. Default: both memories and messages. */
  kinds?: Schemas["Hit"]["kind"][];
  /** The user's IANA time zone, for "yesterday" and today's date. Default: UTC. */
  timezone?: string;
  /** The longest that the first token is held up for. Default: 3,000. */
  timeoutMs?: number;
  /** Called when a turn goes without memory, or is not saved. Default: `console.warn`. */
  onWarning?: (warning: Error) => void;
  /**
   * Keeps a serverless function alive, as Next.js's `after` does. Needed only to save a stopped
   * turn: on an abort the AI SDK closes the response without waiting.
   */
  waitUntil?: (saving: Promise<unknown>) => void;
}
