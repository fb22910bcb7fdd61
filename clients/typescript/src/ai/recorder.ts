import type { Schemas, Twotier } from "../client.js";
import { followerId, questionId, readId } from "./ids.js";
import { packed, partsOf, type Part } from "./parts.js";
import type { Placement } from "./placement.js";
import type { Sent, SentTurn, StoredTurn } from "./turns.js";

type Message = Schemas["NewMessage"] & { id: string };

/** Writes one turn. Its methods must not overlap. */
export class Recorder {
  readonly #client: Twotier;
  readonly #sessionId: string;
  /** Undefined until the question is stored, and again once it is found deleted. */
  #question: string | undefined;
  /** The id of the message that holds each unanswered call. */
  readonly #waiting = new Map<string, string>();

  constructor(client: Twotier, sessionId: string) {
    this.#client = client;
    this.#sessionId = sessionId;
  }

  /** Stores the question and whatever should precede it. Calls `onSent` once the server has it. */
  async ask(
    sent: Sent,
    placement: Placement,
    signal: AbortSignal,
    onSent: () => void,
  ): Promise<void> {
    const { resumed, after, missed = [], abandoned } = placement;
    if (resumed) {
      this.#question = resumed.id;
      return abandoned ? undefined : this.#finish(resumed, sent.current, signal);
    }
    const previous = sent.earlier.at(-1 - missed.length);
    if (after && after.fingerprint === previous?.fingerprint)
      await this.#finish(after, previous, signal);
    const latest = after && (await this.#catchUp(after.id, missed, signal));
    // An id that follows from the message's place makes a doubled request store it once, and keeps
    // a later catch-up from bringing it back once deleted. If it is in use by a deleted message,
    // the user has said the same thing anew.
    let id = await questionId(sent.current, latest);
    await this.#write(await messagesOf("user", id, sent.current.question), signal);
    onSent();
    if (latest && !(await this.#holds(id, signal))) {
      id = await questionId(sent.current);
      await this.#write(await messagesOf("user", id, sent.current.question), signal);
    }
    this.#question = id;
  }

  /** Stores the results, among `parts`, of calls that are waiting for one. */
  async results(
    parts: readonly Part[],
    signal: AbortSignal,
    question = this.#question,
  ): Promise<void> {
    const messages: Message[] = [];
    // From the end, for models that number their calls anew in each step.
    for (const part of parts.toReversed()) {
      const caller = part.type === "tool_result" && this.#waiting.get(part.id);
      if (!caller || !question) continue;
      this.#waiting.delete(part.id);
      messages.unshift({
        id: await followerId(question, caller + part.id),
        role: "tool",
        content: [part],
      });
    }
    await this.#follow(question, messages, signal);
  }

  async reply(parts: readonly Part[], signal: AbortSignal): Promise<void> {
    if (!this.#question) return;
    const messages = await messagesOf("assistant", this.#question, parts);
    await this.#follow(this.#question, messages, signal);
    this.#noteCalls(messages);
  }

  /** A run's last tool results reach the middleware only with the app's next request. */
  async #finish(stored: StoredTurn, sent: SentTurn, signal: AbortSignal): Promise<void> {
    this.#noteCalls(stored.messages);
    await this.results(sent.answers, signal, stored.id);
    this.#waiting.clear();
  }

  /** Stores the words of turns that were missed. Returns the id of the last question. */
  async #catchUp(
    latest: string,
    missed: readonly SentTurn[],
    signal: AbortSignal,
  ): Promise<string> {
    for (const turn of missed.filter(({ question }) => question.length > 0)) {
      const id = await questionId(turn, latest);
      await this.#write(await messagesOf("user", id, turn.question), signal);
      // Not missed but deleted, and so, presumably, was the rest.
      if (!(await this.#holds(id, signal, { ifUnknown: false }))) break;
      const words = turn.answers.filter(({ type }) => type === "text");
      await this.#write(await messagesOf("assistant", id, words), signal);
      latest = id;
    }
    return latest;
  }

  /** Nothing is added to a turn that was deleted, or forgotten, while the model was writing. */
  async #follow(
    question: string | undefined,
    messages: Message[],
    signal: AbortSignal,
  ): Promise<void> {
    if (!question || messages.length === 0) return;
    if (await this.#holds(question, signal)) await this.#write(messages, signal);
    else this.#question = undefined;
  }

  async #holds(question: string, signal: AbortSignal, { ifUnknown = true } = {}): Promise<boolean> {
    const request = { session_id: this.#sessionId, max_tokens: 200_000, top_k: 1 };
    const { messages, degraded } = await this.#client.context(request, { signal });
    const found = messages.some(({ id }) => (readId(id)?.question ?? id) === question);
    return degraded.includes("recall") ? ifUnknown : found;
  }

  #noteCalls(messages: readonly Message[]): void {
    for (const message of messages) {
      for (const part of partsOf(message)) {
        if (part.type === "tool_call") this.#waiting.set(part.id, message.id);
        if (part.type === "tool_result") this.#waiting.delete(part.id);
      }
    }
  }

  async #write(messages: Message[], signal: AbortSignal): Promise<void> {
    await this.#client.record(this.#sessionId, messages, { signal });
  }
}

function messagesOf(
  role: "user" | "assistant",
  question: string,
  parts: readonly Part[],
): Promise<Message[]> {
  return Promise.all(
    packed(parts).map(async (content, at) => {
      const id =
        role === "assistant"
          ? await followerId(question)
          : at
            ? await followerId(question, `${at}`)
            : question;
      const [only] = content;
      return {
        id,
        role,
        content: content.length === 1 && only?.type === "text" ? only.text : content,
      };
    }),
  );
}
