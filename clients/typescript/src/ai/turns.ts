// A turn is a user's message, its "question", with all that answers it.
import type { LanguageModelV4Prompt } from "@ai-sdk/provider";
import type { Schemas } from "../client.js";
import { fingerprintOf, hash, readId, type Identity } from "./ids.js";
import { partsOf, textOf, toParts, type Part } from "./parts.js";

export interface SentTurn extends Identity {
  question: Part[];
  answers: Part[];
  /** The text of the answers. */
  reply: string;
}

export interface StoredTurn extends Identity {
  /** The question's id. */
  id: string;
  messages: Schemas["Message"][];
  /** Undefined if the window starts inside this turn. */
  reply: string | undefined;
}

/** A conversation as the app sent it. */
export interface Sent {
  earlier: SentTurn[];
  current: SentTurn;
  /** The prompt ends in the user's message, and not in a tool's result. */
  asking: boolean;
  /** The app trimmed its history in the middle of a turn, or opens with a greeting. */
  startsWithReply: boolean;
  /** Of the user messages that the app lists before the current one, oldest first. */
  earlierTags: string[];
}

/** Undefined if the user said nothing that could be stored. */
export async function readPrompt(
  prompt: LanguageModelV4Prompt,
  userMessageIds: readonly string[],
): Promise<Sent | undefined> {
  const spoken = prompt.filter((message) => message.role !== "system");
  const turns: SentTurn[] = [];
  for (const { role, content } of spoken) {
    const [parts, turn] = [toParts(content), turns.at(-1)];
    if (role === "user") {
      turns.push({
        fingerprint: await fingerprintOf(parts),
        question: parts,
        answers: [],
        reply: "",
      });
    } else if (turn) {
      turn.answers.push(...parts);
      turn.reply += textOf(parts);
    }
  }
  const current = turns.pop();
  if (!current?.question.length) return undefined;
  const tags = await Promise.all(userMessageIds.map(hash));
  return {
    earlier: turns,
    current: { ...current, tag: tags.pop() },
    asking: spoken.at(-1)?.role === "user",
    startsWithReply: spoken[0]?.role !== "user",
    earlierTags: tags,
  };
}

/** Messages that were recorded by other means count too, so an imported chat can be continued. */
export async function readStored(messages: readonly Schemas["Message"][]): Promise<StoredTurn[]> {
  const turns: StoredTurn[] = [];
  for (const message of messages.filter(({ role }) => role !== "system")) {
    const known = readId(message.id);
    const asks = message.role === "user";
    let turn = turns.at(-1);
    if (!turn || (known ? known.question !== turn.id && (asks || readId(turn.id)) : asks)) {
      turn = {
        id: known?.question ?? message.id,
        fingerprint: known?.fingerprint ?? (await fingerprintOf(message.content)),
        tag: known?.tag,
        messages: [],
        reply: asks ? "" : undefined,
      };
      turns.push(turn);
    }
    turn.messages.push(message);
    if (!asks && turn.reply !== undefined) turn.reply += textOf(partsOf(message));
  }
  return turns;
}

export function firstAnswer(turn: StoredTurn): Schemas["Message"] | undefined {
  return turn.messages.find(({ role }) => role !== "user");
}
