// Where the app's newest message belongs in the stored conversation. Only two things replace what
// is stored: an edit, which has the id of a stored question and other content, and a regeneration
// of the last reply. All else could be a stale tab, another branch or a trimmed history, and is
// appended.
import { partsOf, toolIds, type Part } from "./parts.js";
import { answersOf, questionOf, type Sent, type SentTurn, type StoredTurn } from "./turns.js";

export interface Placement {
  /** The current turn, if its question is stored already and stays. */
  resumed?: StoredTurn;
  replaces?: "reply" | "question";
  /** The stored turn that the current one follows. */
  after?: StoredTurn;
  /** Turns between those two that the server does not have. */
  missed: SentTurn[];
  /** The stored turns that can be the current one's history. */
  past: readonly StoredTurn[];
  /** All that were compared. */
  stored: readonly StoredTurn[];
  /** The last turns explain the prompt, so a window was enough to tell. */
  ordinary: boolean;
}

export function place(sent: Sent, stored: readonly StoredTurn[]): Placement {
  const { current, earlier, asking } = sent;
  const same = storedAs(sent, stored);
  const first = stored.findIndex((turn) => turn === same || (same?.tag && turn.tag === same.tag));
  const past = same ? stored.slice(0, first) : stored;
  const isLast = same === stored.at(-1);
  const isEdit =
    same &&
    asking &&
    (same.fingerprint !== current.fingerprint || (isLast && !sameUrls(sent, same)));
  if (same && !isEdit && (isLast || !asking)) {
    const replaces = asking && answersOf(same).length ? "reply" : undefined;
    return { resumed: same, replaces, missed: [], past, stored, ordinary: !replaces };
  }

  const [previous, last] = [earlier.at(-1), past.at(-1)];
  const follows =
    !previous ||
    (last && alike(previous, last) && (previous.answers.length > 0 || !answersOf(last).length));
  const at = follows ? earlier.length - 1 : lastStored(earlier, past);
  const shared = earlier[at];
  return {
    replaces: isEdit ? "question" : undefined,
    after: (shared && past.findLast((turn) => alike(shared, turn))) ?? last,
    // With nothing in common, the history may be a forgotten user's. Only what is being asked is new.
    missed: earlier.slice((shared ? at : earlier.findLastIndex(isAnswered)) + 1),
    past,
    stored,
    ordinary: !same && (follows || !last),
  };
}

export function isAnswered({ answers }: SentTurn): boolean {
  return answers.length > 0;
}

/** The stored turn whose question the app is sending again. */
function storedAs(sent: Sent, stored: readonly StoredTurn[]): StoredTurn | undefined {
  const { current, earlier, asking } = sent;
  const [previous, last] = [earlier.at(-1), stored.at(-1)];
  if (!current.question.length) {
    const calls = toolIds(current.answers);
    const made = ({ messages }: StoredTurn) =>
      toolIds(messages.flatMap(partsOf)).some((id) => calls.includes(id));
    return stored.findLast(made) ?? last;
  }
  const named = current.tag && stored.findLast(({ tag }) => tag === current.tag);
  if (named) return named;

  // Without ids on both sides, only the words can tell.
  const reads = ({ fingerprint, tag }: StoredTurn) =>
    fingerprint === current.fingerprint && !(tag && current.tag);
  if (!asking) return stored.findLast(reads);
  if (!last || !reads(last) || !sameUrls(sent, last)) return undefined;
  const repeats = previous?.fingerprint === current.fingerprint;
  const isAgain = answersOf(last).length
    ? previous && !repeats && previous.fingerprint === stored.at(-2)?.fingerprint
    : !repeats || isAnswered(previous);
  return isAgain ? last : undefined;
}

/** The index of the last turn that is stored as often as it was sent, or -1. */
function lastStored(sent: readonly SentTurn[], stored: readonly StoredTurn[]): number {
  return sent.findLastIndex((turn, at) => {
    const matches = stored.filter((other) => alike(turn, other));
    if (matches.some(({ tag }) => tag && tag === turn.tag)) return true;
    const said = sent.slice(0, at + 1).filter((other) => other.fingerprint === turn.fingerprint);
    return matches.length >= said.length;
  });
}

/** Some apps give history new ids when they load it, so ids count only for what awaits a reply. */
function alike(sent: SentTurn, stored: StoredTurn): boolean {
  const isOther = sent.tag && stored.tag && sent.tag !== stored.tag && !isAnswered(sent);
  return sent.fingerprint === stored.fingerprint && !isOther;
}

function sameUrls({ current }: Sent, stored: StoredTurn): boolean {
  const urls = (parts: Part[]) => parts.flatMap((part) => ("url" in part && part.url) || []).join();
  return urls(current.question) === urls(questionOf(stored).flatMap(partsOf));
}
