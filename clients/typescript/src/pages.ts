import type { ListOptions } from "./options.js";
import type { Call } from "./transport.js";

export async function* pages<Page extends { next_cursor?: string | null }>(
  read: (call: Call<never>) => Promise<Page>,
  { pageSize, signal }: ListOptions = {},
  filters: Call["query"] = {},
): AsyncGenerator<Page, void> {
  let cursor: string | undefined;
  do {
    const page = await read({ query: { ...filters, limit: pageSize, cursor }, signal });
    yield page;
    cursor = page.next_cursor ?? undefined;
  } while (cursor);
}
