import type { components } from "./schema.js";

type Stored = components["schemas"]["Stored"];

const MAX_ITEMS = 200;
// Under the 5 MB that the server takes.
const MAX_BYTES = 4_000_000;

/** Splits a list into as few requests as the server's limits allow, in order. */
function* batches<T>(items: readonly T[]): Generator<T[]> {
  let batch: T[] = [];
  let batchBytes = 0;
  for (const item of items) {
    const bytes = new TextEncoder().encode(JSON.stringify(item)).length;
    if (batch.length === MAX_ITEMS || (batch.length > 0 && batchBytes + bytes > MAX_BYTES)) {
      yield batch;
      [batch, batchBytes] = [[], 0];
    }
    batch.push(item);
    batchBytes += bytes;
  }
  if (batch.length > 0) yield batch;
}

export async function inBatches<T>(
  items: readonly T[],
  store: (batch: T[]) => Promise<Stored>,
): Promise<Stored> {
  const replies: Stored[] = [];
  for (const batch of batches(items)) replies.push(await store(batch));
  const degraded = new Set(replies.flatMap((reply) => reply.degraded));
  return { ids: replies.flatMap((reply) => reply.ids), degraded: [...degraded] };
}

const DATA_URL = /^(data:[\w.+/-]+;base64,[A-Za-z\d+/]{64})[A-Za-z\d+/=]*$/;

/** Of a file in a vendor's message the server keeps a placeholder. One photo can fill a request. */
export function withoutFiles(message: object): object {
  const json = JSON.stringify(message, function (name, value) {
    const isBytes = name === "bytes" && ArrayBuffer.isView(this[name]);
    if (isBytes || (name === "data" && this.type === "base64" && this.media_type)) return "";
    return typeof value === "string" ? value.replace(DATA_URL, "$1") : value;
  });
  return JSON.parse(json);
}

/** The OpenAI Agents SDK gives every item that has no id of its own the same fake one. */
export function withId(message: { id?: unknown }): object {
  const id = message.id === "__fake_id__" ? undefined : message.id;
  return { ...message, id: id ?? crypto.randomUUID() };
}
