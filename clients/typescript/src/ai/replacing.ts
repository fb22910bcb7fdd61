// Deletes what an edit or a regeneration replaces. No other code in the middleware deletes.
import type { Schemas, Twotier } from "../client.js";
import { hash, readId } from "./ids.js";
import type { Placement } from "./placement.js";
import { answersOf, type Sent, type StoredTurn } from "./turns.js";

/** `transcript` is the whole session. What anyone else wrote in it stays. */
export async function deleteReplaced(
  client: Twotier,
  sessionId: string,
  transcript: readonly Schemas["Message"][],
  sent: Sent,
  { resumed, stored }: Placement,
  signal: AbortSignal,
): Promise<void> {
  const { tag } = sent.current;
  // In a group, the turns that follow may be other members'.
  const turns = client.groupId ? stored.filter((turn) => turn.tag === tag) : stored;
  const replaced = resumed ? answersOf(resumed) : await branchOf(tag, turns);
  const own = new Set(replaced.map(({ id }) => id).filter(readId));
  const ids = transcript.map(({ id }) => id);
  const tail = ids.findLastIndex((id) => !own.has(id)) + 1;
  if (ids[tail]) await client.deleteMessage(sessionId, ids[tail], { andLater: true, signal });
  // The edited question goes last, so that the next try still finds it if this one is cut off.
  for (const id of ids.slice(0, tail).reverse()) {
    if (own.has(id)) await client.deleteMessage(sessionId, id, { signal });
  }
}

/** The question of this tag and all that followed on from it, but not another tab's turns. */
async function branchOf(tag: string | undefined, stored: readonly StoredTurn[]) {
  const messages: Schemas["Message"][] = [];
  const byPlace = new Map<string | undefined, boolean>();
  let isOn = false;
  for (const turn of stored) {
    isOn = turn.tag === tag || (byPlace.get(readId(turn.id)?.place) ?? isOn);
    byPlace.set(await hash(turn.id), isOn);
    if (isOn) messages.push(...turn.messages);
  }
  return messages;
}
