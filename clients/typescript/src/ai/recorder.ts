import type { Schemas, Twotier } from "../client.js";
import { TwotierError } from "../error.js";
import { followerId, questionId, readId, replyId } from "./ids.js";
import type { MemoryOptions } from "./options.js";
import { packed, partsOf, type Part } from "./parts.js";
import { isAnswered, type Placement } from "./placement.js";
import { nowIn } from "./time.js";
import type { Sent, SentTurn, StoredTurn } from "./turns.js";

type Message = Schemas["NewMessage"] & { id: string };

interface Question {
  id: string;
  /** What the ids of its answers start with: its own, unless someone else stored it. */
  stem: string;
}

/** Writes one turn. Its methods must not overlap. */
export class Recorder {
  readonly #client: Twotier;
  readonly #options: MemoryOptions;
  /** Undefined until the question is stored, and again once it is found deleted. */
  #question: Question | undefined;
  #firstTag: string | undefined;
  /** A write is waiting in the server's queue, where a later one cannot see it. */
  #isQueued = false;
  /** The id of the message that holds each unanswered call. */
  readonly #waiting = new Map<string, string>();

  constructor(client: Twotier, options: MemoryOptions) {
    this.#client = client;
    this.#options = options;
  }

  /** Stores the question and whatever should precede it. */
  async ask(sent: Sent, placement: Placement, firstTag: string | undefined, signal: AbortSignal) {
    const { current, earlier } = sent;
    const { resumed, replaces, after, missed, past, stored } = placement;
    this.#firstTag = firstTag;
    if (resumed) {
      this.#question = await questionIn(resumed);
      return replaces ? undefined : this.#finish(resumed, current.answers, signal);
    }
    if (!current.question.length) return;
    const previous = earlier.at(-1 - missed.length);
    if (after && (!previous || previous.fingerprint === after.fingerprint))
      await this.#finish(after, previous?.answers ?? sent.lead, signal);
    const latest = await this.#catchUp(current, placement, signal);
    // An id that follows from the message's place makes a doubled request store it once, and keeps
    // a later catch-up from bringing it back once deleted. If it is taken, even by a deleted
    // message, the user has said the same thing anew.
    const placed = await questionId(current, latest);
    const ids = (replaces ? past : stored).some(({ id }) => id === placed) ? [] : [placed];
    if (sent.asking) ids.push(await questionId(current));
    for (const id of ids) {
      const refusal = await this.#write(id, await asked(id, current), signal);
      if (!refusal) return void (this.#question = { id, stem: id });
      if (id !== placed) throw refusal;
    }
  }

  /** Stores the results, among `parts`, of calls that are waiting for one. */
  async results(parts: readonly Part[], signal: AbortSignal, question = this.#question) {
    const messages: Message[] = [];
    // From the end, for models that number their calls anew in each step.
    for (const part of parts.toReversed()) {
      const caller = part.type === "tool_result" && this.#waiting.get(part.id);
      if (!caller || !question) continue;
      this.#waiting.delete(part.id);
      const id = await followerId(question.stem, caller + part.id);
      messages.unshift({ id, role: "tool", content: [part] });
    }
    await this.#follow(question, messages, signal);
  }

  async reply(parts: readonly Part[], signal: AbortSignal): Promise<void> {
    if (!this.#question) return;
    const messages = await this.#replies(this.#question.stem, parts);
    await this.#follow(this.#question, messages, signal);
    this.#noteCalls(messages);
  }

  /** A run's last tool results reach the middleware only with the app's next request. */
  async #finish(stored: StoredTurn, answers: readonly Part[], signal: AbortSignal): Promise<void> {
    this.#noteCalls(stored.messages);
    await this.results(answers, signal, await questionIn(stored));
    this.#waiting.clear();
  }

  /** Stores the words of turns that were missed. Returns the id of the last question. */
  async #catchUp(current: SentTurn, { after, missed, stored }: Placement, signal: AbortSignal) {
    let [latest, id] = [after?.id, after?.id];
    let metDeleted = false;
    for (const turn of missed.filter(({ question }) => question.length > 0)) {
      id = await questionId(turn, id);
      // A turn that is not stored may be a deleted one. Only its exact id can show that it is not.
      const mayBeDeleted = metDeleted || (current.tag && !turn.tag);
      if (mayBeDeleted && isAnswered(turn)) continue;
      if (!stored.some((other) => other.id === id)) {
        const words = turn.answers.filter(({ type }) => type === "text");
        const messages = [...(await asked(id, turn)), ...(await this.#replies(id, words))];
        if (await this.#write(id, messages, signal)) {
          metDeleted = true;
          continue;
        }
      }
      latest = id;
    }
    return latest;
  }

  /** Nothing is added to a turn that was deleted, or forgotten, while the model was writing. */
  async #follow(question: Question | undefined, messages: Message[], signal: AbortSignal) {
    if (!question || messages.length === 0) return;
    if (await this.#write(question.id, messages, signal)) this.#question = undefined;
  }

  #noteCalls(messages: readonly Message[]): void {
    for (const message of messages) {
      for (const part of partsOf(message)) {
        if (part.type === "tool_call") this.#waiting.set(part.id, message.id);
        if (part.type === "tool_result") this.#waiting.delete(part.id);
      }
    }
  }

  #replies(stem: string, parts: readonly Part[]): Promise<Message[]> {
    return messagesOf("assistant", parts, () => replyId(stem, this.#firstTag));
  }

  /** Stores the messages only if `question` is then in the session. Returns a 409 if it gets one. */
  async #write(question: string, said: Message[], signal: AbortSignal) {
    const { sessionId, timezone } = this.#options;
    const created_at = nowIn(timezone);
    const messages = said.map((message) => ({ ...message, created_at }));
    const record = (requires?: string) =>
      this.#client.record(sessionId, messages, { requires, signal });
    try {
      const { degraded } = await record(this.#isQueued ? undefined : question).catch((error) => {
        // An older server does not know the field.
        if (error?.status === 422 && error.message.startsWith("requires:")) return record();
        throw error;
      });
      this.#isQueued ||= degraded.includes("store");
      return undefined;
    } catch (error) {
      if (error instanceof TwotierError && error.status === 409) return error;
      throw error;
    }
  }
}

async function questionIn(turn: StoredTurn): Promise<Question> {
  return { id: turn.id, stem: readId(turn.id) ? turn.id : await questionId(turn, turn.id) };
}

function asked(id: string, { question }: SentTurn): Promise<Message[]> {
  return messagesOf("user", question, async (at) => (at ? followerId(id, `${at}`) : id));
}

function messagesOf(
  role: "user" | "assistant",
  parts: readonly Part[],
  idAt: (at: number) => Promise<string>,
): Promise<Message[]> {
  return Promise.all(
    packed(parts).map(async (content, at) => {
      const [only] = content;
      const isText = content.length === 1 && only?.type === "text";
      return { id: await idAt(at), role, content: isText ? only.text : content };
    }),
  );
}
