// What happens before the model is called. In an ordinary turn it takes one round trip.
import type { Schemas, Twotier } from "../client.js";
import { systemParts } from "../context.js";
import { readId } from "./ids.js";
import { MAX_MESSAGE_CHARS, partsOf, type Part } from "./parts.js";
import { isAnswered, place, type Placement } from "./placement.js";
import { missingHistory, type Additions } from "./prompt.js";
import { deleteReplaced } from "./replacing.js";
import { questionOf, readStored, type Sent } from "./turns.js";

export interface Opening extends Additions {
  placement: Placement;
  /** The tag of the chat's first question: empty if it has none, and undefined if unknown. */
  firstTag: string | undefined;
  degraded: Schemas["Context"]["degraded"];
}

type Request = Schemas["ContextRequest"] & { session_id: string };

/** Finds the turn's place, deletes what it replaces, and gets its context. */
export async function open(
  client: Twotier,
  request: Request,
  sent: Sent,
  signal: AbortSignal,
): Promise<Opening> {
  const { current, earlier } = sent;
  const fetchContext = (question: Part[]) =>
    client.context({ ...request, query: queryOf(question) }, { signal });

  let context = await fetchContext(current.question);
  let placement = place(sent, await readStored(context.messages));
  let firstTag = context.messages.length
    ? context.messages.flatMap(({ id }) => readId(id)?.firstTag ?? []).at(-1)
    : ((placement.missed[0] ?? current).tag ?? "");
  const mayEditFirst =
    current.tag &&
    !earlier.length &&
    !placement.resumed &&
    (firstTag ?? current.tag) === current.tag;

  if (context.degraded.includes("recall")) {
    // Without Postgres nothing can be deleted, or known to be. The server still takes new messages.
    placement.missed = placement.missed.filter((turn) => !isAnswered(turn));
    firstTag = undefined;
  } else if (!placement.ordinary || (mayEditFirst && context.messages.length)) {
    // A filter must not hide the messages that a delete has to spare.
    const whole = { filter: {}, pageSize: 200, signal };
    const transcript = [];
    for await (const message of client.listMessages(request.session_id, whole))
      transcript.push(message);
    placement = place(sent, await readStored(transcript));
    firstTag = placement.stored[0]?.tag ?? "";
    if (placement.replaces) {
      await deleteReplaced(client, request.session_id, transcript, sent, placement, signal);
      context = await fetchContext(current.question);
    }
  }
  if (!current.question.length && placement.resumed)
    context = await fetchContext(questionOf(placement.resumed).flatMap(partsOf));

  const history = missingHistory(sent, placement, await readStored(context.messages));
  return { memory: systemParts(context), history, placement, firstTag, degraded: context.degraded };
}

function queryOf(question: readonly Part[]): string {
  const words = question.flatMap((part) => (part.type === "text" ? [part.text] : []));
  return words.join("\n").slice(0, MAX_MESSAGE_CHARS);
}
