// A user's questions, from Send until they and their replies are seen to be stored.
// They belong to the user, so a reply carries on while another session is open.

import { fill } from "./dom.js";
import { scopeOf } from "./scope.js";

export const BUDGET_TOKENS = 4000;
const ID_PREFIX = "asked-";

/** The id that /v1/chat gives the reply to a question. */
async function replyIdOf(questionId) {
  const digest = await crypto.subtle.digest("SHA-256", new TextEncoder().encode(questionId));
  const bytes = [...new Uint8Array(digest)].slice(0, 16);
  return `reply-${bytes.map((byte) => byte.toString(16).padStart(2, "0")).join("")}`;
}

/** The ids of the questions that this page asked, and whose replies are not among `messages`. */
export async function unansweredIn(messages) {
  const ids = new Set(messages.map(({ id }) => id));
  const asked = [...ids].filter((id) => id.startsWith(ID_PREFIX));
  const replies = await Promise.all(asked.map(replyIdOf));
  return new Set(asked.filter((_, position) => !ids.has(replies[position])));
}

export class Turns {
  #user;
  /** By question id: {id, session, text, isStored, writing, reply, isDone, failure}. */
  #turns;
  /** By reply id: {session, question, reply}. Contexts are not stored, so only these have one. */
  answers = new Map();

  constructor(user) {
    this.#user = user;
    const unsent = user.saved.entries("unsent ").sort(([, a], [, b]) => a.at - b.at);
    this.#turns = new Map(unsent);
  }

  all = () => [...this.#turns.values()];

  in = (session) => this.all().filter((turn) => turn.session === session);

  isWriting = (session) => this.in(session).some((turn) => turn.writing);

  lastAnswerIn = (session) => [...this.answers.values()].findLast((a) => a.session === session);

  stop(session) {
    for (const turn of this.in(session)) turn.writing?.abort();
  }

  /** The browser keeps the text until the server has it. */
  ask(session, text) {
    const turn = { id: ID_PREFIX + crypto.randomUUID(), session, text, at: Date.now() };
    this.#user.saved.set(`unsent ${turn.id}`, turn);
    this.#write(turn);
  }

  /** It has the same message id, so the question is never stored twice. */
  askAgain(session, id, text) {
    if (this.isWriting(session)) return;
    this.#write(this.#turns.get(id) ?? { id, session, text, isStored: true });
  }

  drop(id) {
    this.#turns.get(id)?.writing?.abort();
    this.#turns.delete(id);
    this.#user.saved.set(`unsent ${id}`, null);
  }

  /**
   * Call it before a session is listed, and what it returns with the listing. That drops the
   * turns which the listing makes needless: they are answered in it, or were deleted.
   */
  beforeListing(session) {
    const ended = this.in(session).filter((turn) => turn.isStored && !turn.writing);
    const done = ended.filter((turn) => turn.isDone);
    return (messages, unanswered) => {
      for (const turn of this.in(session)) {
        const isListed = messages.some(({ id }) => id === turn.id);
        if (isListed) this.#markStored(turn);
        if (turn.writing) continue;
        const isOver = isListed ? !unanswered.has(turn.id) : ended.includes(turn);
        if (isOver || done.includes(turn)) this.drop(turn.id);
      }
    };
  }

  #markStored(turn) {
    turn.isStored = true;
    this.#user.saved.set(`unsent ${turn.id}`, null);
  }

  async #write(turn) {
    const user = this.#user;
    Object.assign(turn, { writing: new AbortController(), reply: "", failure: null });
    this.#turns.set(turn.id, turn);
    user.chat.draw({ toEnd: true });
    try {
      const reply = await user.api.chat(this.#request(turn), turn.writing.signal, (text) => {
        if (!turn.isStored) this.#markStored(turn);
        turn.reply += text;
        user.chat.draw();
      });
      this.#finish(turn, reply);
    } catch (error) {
      if (user.signal.aborted) return;
      if (error.name !== "AbortError") turn.failure = error.message;
      // Only the server knows how far the turn got.
      await user.watcher.watch(user.chat.load());
    }
    turn.writing = null;
    user.chat.draw();
    user.watcher.refresh();
  }

  #request({ id, session, text }) {
    return {
      session_id: session,
      message: text,
      message_id: id,
      timezone: Intl.DateTimeFormat().resolvedOptions().timeZone,
      context_tokens: BUDGET_TOKENS,
      include_context: true,
      ...scopeOf(this.#user, session),
    };
  }

  #finish(turn, reply) {
    const user = this.#user;
    const answer = { session: turn.session, question: turn.text, reply };
    this.#markStored(turn);
    Object.assign(turn, { isDone: true, reply: reply.reply });
    this.answers.set(reply.reply_id, answer);
    if (turn.session !== user.chat.session) return;
    user.inspect(answer);
    fill(user.ui.announcer, reply.reply);
  }
}
