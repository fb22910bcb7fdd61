// Where the app's newest message belongs in the stored conversation. Deleting needs evidence:
// whatever could be explained by a trimmed history is appended.
import { firstAnswer, type Sent, type SentTurn, type StoredTurn } from "./turns.js";

// Enough to tell replies apart, and short enough to survive a cut or an abort.
const COMPARED_REPLY_CHARS = 200;

export interface Placement {
  /** The stored turn that the current one follows. */
  after?: StoredTurn;
  /** Turns between those two that the server does not have. */
  missed?: SentTurn[];
  /** The current turn, if its question is stored already. */
  resumed?: StoredTurn;
  /** The id of the first message of an abandoned branch. */
  abandoned?: string;
}

/** What the last stored turns settle. Undefined if it takes the whole transcript to tell. */
export function placeAtEnd(sent: Sent, stored: readonly StoredTurn[]): Placement | undefined {
  const { current, earlier } = sent;
  const last = stored.at(-1);
  if (!last) return {};
  if (isUnderWay(sent, last)) return { resumed: last };
  const own = sent.asking && current.tag && stored.findLast(({ tag }) => tag === current.tag);
  if (own) return replacing(own, sent, stored);
  const previous = earlier.at(-1);
  const follows =
    last.tag && sent.earlierTags.length ? last.tag === sent.earlierTags.at(-1) : undefined;
  return !previous || (follows ?? alike(previous, last)) ? { after: last } : undefined;
}

/** `stored` is the whole transcript. */
export function placeAnywhere(sent: Sent, stored: readonly StoredTurn[]): Placement {
  const atEnd = placeAtEnd(sent, stored);
  if (atEnd) return atEnd;
  const { earlier } = sent;
  // Either the app is ahead of the server, or it has gone back to an earlier point.
  const ahead = best(earlier.map((_, at) => overlap(earlier, at, stored, stored.length - 1)));
  const back = best(stored.map((_, at) => overlap(earlier, earlier.length - 1, stored, at)));
  const next = stored[back.at + 1];
  if (back.turns > ahead.turns && next && wentBack(sent, stored[back.at], next)) {
    return replacing(next, sent, stored);
  }
  const missed = ahead.turns > back.turns ? earlier.slice(ahead.at + 1) : [];
  return { after: stored.at(-1), missed };
}

/** The same question is a regeneration, and keeps its place. Another one is an edit. */
export function replacing(turn: StoredTurn, sent: Sent, stored: readonly StoredTurn[]): Placement {
  const at = stored.indexOf(turn);
  const { fingerprint, tag } = sent.current;
  if (turn.fingerprint === fingerprint && turn.tag === tag && turn.reply !== undefined) {
    return { resumed: turn, abandoned: (firstAnswer(turn) ?? stored[at + 1]?.messages[0])?.id };
  }
  return { after: stored[at - 1], abandoned: turn.messages[0]?.id };
}

/** A later tool step, or a new try at a question that got no answer. */
function isUnderWay({ current, earlier, asking }: Sent, last: StoredTurn): boolean {
  if (last.fingerprint !== current.fingerprint) return false;
  if (last.tag && current.tag && last.tag !== current.tag) return false;
  const previous = earlier.at(-1);
  const saidTwice = previous?.fingerprint === current.fingerprint && previous.answers.length === 0;
  return !asking || (!firstAnswer(last) && !saidTwice);
}

/** False for an app that keeps its first messages and drops those in the middle. */
function wentBack(sent: Sent, shared: StoredTurn | undefined, next: StoredTurn): boolean {
  const replyDropped = shared?.reply && !sent.earlier.at(-1)?.reply;
  const stillListed = next.tag && sent.earlierTags.includes(next.tag);
  return sent.asking && !replyDropped && !stillListed;
}

/** Either side may hold only the start of a reply, or none of it. */
function alike(sent?: SentTurn, stored?: StoredTurn): boolean {
  if (!sent || sent.fingerprint !== stored?.fingerprint) return false;
  const [ours, theirs] = [opening(sent.reply), opening(stored.reply ?? "")];
  return ours.startsWith(theirs) || theirs.startsWith(ours);
}

function opening(reply: string): string {
  return reply.replace(/\s+/g, "").slice(0, COMPARED_REPLY_CHARS);
}

/** How many turns agree, going back from these two. */
function overlap(
  sent: SentTurn[],
  sentAt: number,
  stored: readonly StoredTurn[],
  storedAt: number,
) {
  let turns = 0;
  while (alike(sent[sentAt - turns], stored[storedAt - turns])) turns++;
  return turns;
}

/** Among equals the latest, which deletes and adds least. */
function best(overlaps: number[]): { at: number; turns: number } {
  const turns = overlaps.reduce((most, turns) => Math.max(most, turns), 0);
  return { at: overlaps.lastIndexOf(turns), turns };
}
