// A turn is a user's message, its "question", with all that answers it.
import type { LanguageModelV4Prompt } from "@ai-sdk/provider";
import type { Schemas } from "../client.js";
import { fingerprintOf, hash, readId, type Identity } from "./ids.js";
import { toParts, type Part } from "./parts.js";

export interface SentTurn extends Identity {
  question: Part[];
  answers: Part[];
}

export interface StoredTurn extends Identity {
  /** The question's id. */
  id: string;
  /** A window may start after the question. */
  messages: Schemas["Message"][];
}

/** A conversation as the app sent it. */
export interface Sent {
  /** What precedes the first question: a greeting, or the end of a turn that the app left out. */
  lead: Part[];
  earlier: SentTurn[];
  /** Its question is empty if the app sent only the assistant's message, with a tool's result. */
  current: SentTurn;
  /** The prompt ends in the user's message, and not in a tool's result. */
  asking: boolean;
  /** How many messages the prompt has. */
  length: number;
}

/** Undefined if there is no turn to store. */
export async function readPrompt(
  prompt: LanguageModelV4Prompt,
  userMessageIds: readonly string[],
): Promise<Sent | undefined> {
  const spoken = prompt.filter((message) => message.role !== "system");
  const lead: Part[] = [];
  const turns: SentTurn[] = [];
  for (const { role, content } of spoken) {
    const parts = toParts(content);
    if (role !== "user") (turns.at(-1)?.answers ?? lead).push(...parts);
    else turns.push({ fingerprint: await fingerprintOf(parts), question: parts, answers: [] });
  }
  // The app may have trimmed the prompt, so ids are matched from the end. If there are too few,
  // only the last is sure.
  const ids = userMessageIds.slice(userMessageIds.length < turns.length ? -1 : 0);
  for (const [back, turn] of turns.toReversed().entries()) {
    const id = ids.at(-1 - back);
    if (id) turn.tag = await hash(id);
  }
  const last = spoken.at(-1)?.role;
  const current = turns.pop();
  if (current ? !current.question.length : last !== "tool") return undefined;
  return {
    lead,
    earlier: turns,
    current: current ?? { fingerprint: "", question: [], answers: lead },
    asking: last === "user",
    length: prompt.length,
  };
}

/** Messages that were recorded by other means count too, so an imported chat can be continued. */
export async function readStored(messages: readonly Schemas["Message"][]): Promise<StoredTurn[]> {
  const turns: StoredTurn[] = [];
  for (const message of messages.filter(({ role }) => role !== "system")) {
    const known = readId(message.id);
    // Two tabs may write at once, so a reply need not come right after its question.
    let turn = known && turns.findLast(({ id }) => id === known.question);
    if (message.role !== "user") turn ??= turns.at(-1);
    if (!turn) {
      turn = {
        id: known?.question ?? message.id,
        fingerprint: known?.fingerprint ?? (await fingerprintOf(message.content)),
        tag: known?.tag,
        messages: [],
      };
      turns.push(turn);
    }
    turn.messages.push(message);
  }
  return turns;
}

export function answersOf(turn: StoredTurn): Schemas["Message"][] {
  return turn.messages.filter(({ role }) => role !== "user");
}

export function questionOf(turn: StoredTurn): Schemas["Message"][] {
  return turn.messages.filter(({ role }) => role === "user");
}
