// A question's id is `ai:FINGERPRINT:TAG:PLACE`, and all that follows it in its turn is
// `QUESTION_ID.SUFFIX`. So any one message names its turn, even in a window that was cut to fit.
//   FINGERPRINT  a hash of what the user said
//   TAG          a hash of the app's own id for the message, or empty
//   PLACE        a hash of the previous question's id, or random
// A reply's SUFFIX may end in `_FIRST_TAG`, the tag of the chat's first question. An edit of that
// question comes with no history, and this shows it when the question has left the window.
// These ids are stored, so later versions must go on reading them.
import type { Schemas } from "../client.js";

export interface Identity {
  fingerprint: string;
  tag?: string;
}

export async function hash(text: string): Promise<string> {
  const bytes = await crypto.subtle.digest("SHA-256", new TextEncoder().encode(text));
  return new DataView(bytes).getBigUint64(0).toString(36);
}

/** A file counts by its name alone: a signed URL may change between requests. */
export function fingerprintOf(content: Schemas["Message"]["content"]): Promise<string> {
  if (typeof content === "string") return hash(content);
  const pieces = content.map((part) => ("text" in part ? part.text : "name" in part && part.name));
  return hash(pieces.filter(Boolean).join("\n"));
}

/** The same question after the same one gets the same id. With none before it, the id is fresh. */
export async function questionId({ fingerprint, tag }: Identity, after?: string): Promise<string> {
  return `ai:${fingerprint}:${tag ?? ""}:${await hash(after ?? crypto.randomUUID())}`;
}

/** Fresh, unless `seed` is given. */
export async function followerId(
  question: string,
  seed: string = crypto.randomUUID(),
): Promise<string> {
  return `${question}.${await hash(seed)}`;
}

export async function replyId(question: string, firstTag?: string): Promise<string> {
  return (await followerId(question)) + (firstTag === undefined ? "" : `_${firstTag}`);
}

type ReadId = Identity & { question: string; place: string; firstTag?: string };

/** Undefined for a message that the middleware did not write. */
export function readId(id: string): ReadId | undefined {
  const [, question, fingerprint, tag, place, firstTag] =
    /^(ai:(\w+):(\w*):(\w+))(?:\.[a-z\d]+(?:_(\w*))?)?$/.exec(id) ?? [];
  if (!question || !fingerprint || !place) return undefined;
  return { question, fingerprint, tag: tag || undefined, place, firstTag };
}
