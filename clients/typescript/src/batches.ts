const MAX_ITEMS = 200;
// Under the 5 MB that the server takes.
const MAX_BYTES = 4_000_000;

/** Splits a list into as few requests as the server's limits allow, in order. */
export function* batches<T>(items: readonly T[]): Generator<T[]> {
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
