// What happens before the model is called. In an ordinary turn it takes one round trip.
import type { Schemas, Twotier } from "../client.js";
import { systemParts } from "../context.js";
import { MAX_MESSAGE_CHARS } from "./parts.js";
import { placeAnywhere, placeAtEnd, replacing, type Placement } from "./placement.js";
import { missingHistory, type Additions } from "./prompt.js";
import { readStored, type Sent, type StoredTurn } from "./turns.js";

export interface Opening extends Additions {
  placement: Placement;
  degraded: Schemas["Context"]["degraded"];
}

type Request = Schemas["ContextRequest"] & { session_id: string };

/** Finds the turn's place, removes any branch that it abandons, and gets its context. */
export async function open(
  client: Twotier,
  request: Request,
  sent: Sent,
  signal: AbortSignal,
): Promise<Opening> {
  const sessionId = request.session_id;
  const words = sent.current.question.flatMap((part) => (part.type === "text" ? [part.text] : []));
  const query = words.join("\n").slice(0, MAX_MESSAGE_CHARS);
  const fetchContext = () => client.context({ ...request, query }, { signal });

  // With no history to go by, an edit of the first message shows only in that message's id.
  const mayRestart = sent.asking && sent.current.tag && sent.earlier.length === 0;
  let [context, start] = await Promise.all([
    fetchContext(),
    // A failure costs only this check, and the context's own reply names the cause.
    mayRestart ? transcript(client, sessionId, signal, 4).catch(() => []) : [],
  ]);
  let window = await readStored(context.messages);
  let placement = placeAtEnd(sent, window);
  if (start[0]?.tag && start[0].tag === sent.current.tag)
    placement = replacing(start[0], sent, start);
  // Without Postgres there is no transcript to read, but the server still takes new messages.
  if (context.degraded.includes("recall")) placement ??= { after: window.at(-1) };
  placement ??= placeAnywhere(sent, await transcript(client, sessionId, signal));

  if (placement.abandoned) {
    await client.deleteMessage(sessionId, placement.abandoned, { andLater: true, signal });
    context = await fetchContext();
    window = await readStored(context.messages);
  }
  const history = missingHistory(
    sent,
    window.filter(({ id }) => id !== placement.resumed?.id),
  );
  return { memory: systemParts(context), history, placement, degraded: context.degraded };
}

async function transcript(
  client: Twotier,
  sessionId: string,
  signal: AbortSignal,
  limit = Infinity,
): Promise<StoredTurn[]> {
  const messages = [];
  for await (const message of client.listMessages(sessionId, {
    pageSize: Math.min(limit, 200),
    signal,
  })) {
    if (messages.push(message) === limit) break;
  }
  return readStored(messages);
}
