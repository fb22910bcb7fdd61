import { batches } from "./batches.js";
import { chatEvents, type ChatEvent } from "./events.js";
import type { CallOptions, ListOptions, TwotierOptions } from "./options.js";
import type { components } from "./schema.js";
import { Transport, type Call } from "./transport.js";

/** Every request and reply by its name in the OpenAPI document, as in `Schemas["Hit"]`. */
export type Schemas = components["schemas"];

/** One user's memory. Making a client costs nothing, so make one for each request. */
export class Twotier {
  readonly #http: Transport;
  #streamUrl: string | undefined;

  constructor(options: TwotierOptions) {
    this.#http = new Transport(options);
  }

  /** What a model needs for a turn. Writes nothing. */
  context(
    body: Schemas["ContextRequest"] = {},
    options?: CallOptions,
  ): Promise<Schemas["Context"]> {
    return this.#http.json("POST /v1/context", { ...options, body });
  }

  recall(body: Schemas["RecallRequest"], options?: CallOptions): Promise<Schemas["Recalled"]> {
    return this.#http.json("POST /v1/recall", { ...options, body });
  }

  /**
   * Stores messages. Those without an id get one, so that a retry doubles nothing.
   * With `replace` they are deliberate edits: each replaces the stored message of its id.
   */
  record(
    sessionId: string,
    messages: readonly Schemas["NewMessage"][],
    {
      keep,
      replace,
      signal,
    }: CallOptions & Pick<Schemas["RecordRequest"], "keep"> & { replace?: boolean } = {},
  ): Promise<Schemas["Stored"]> {
    const named = messages.map((message) => ({
      ...message,
      id: message.id ?? crypto.randomUUID(),
    }));
    return inBatches(named, (messages) => {
      const call = { ids: [sessionId], body: { messages, keep, replace }, signal };
      return this.#http.json("POST /v1/sessions/{session_id}/messages", call);
    });
  }

  /** Has the server's own model answer. */
  chat(request: Schemas["ChatRequest"], options?: CallOptions): Promise<Schemas["ChatReply"]> {
    return this.#http.json("POST /v1/chat", { ...options, body: repeatable(request) });
  }

  async *chatStream(
    request: Schemas["ChatRequest"],
    options?: CallOptions,
  ): AsyncGenerator<ChatEvent, void> {
    this.#streamUrl ??= (await this.health(options)).stream_url;
    yield* chatEvents(
      this.#http.stream(this.#streamUrl, { ...options, body: repeatable(request) }),
    );
  }

  /** Newest first. */
  async *listSessions(options?: ListOptions): AsyncGenerator<Schemas["Session"], void> {
    const read = (call: Call<never>) => this.#http.json("GET /v1/sessions", call);
    for await (const page of pages(read, options)) yield* page.sessions;
  }

  /** Oldest first, each with what was learned from it. */
  async *listMessages(
    sessionId: string,
    options?: ListOptions,
  ): AsyncGenerator<Schemas["ListedMessage"], void> {
    const read = (call: Call<never>) =>
      this.#http.json("GET /v1/sessions/{session_id}/messages", { ...call, ids: [sessionId] });
    for await (const page of pages(read, options)) yield* page.messages;
  }

  /** Also removes what was learned only from it. */
  deleteSession(sessionId: string, options?: CallOptions): Promise<Schemas["Deleted"]> {
    return this.#http.json("DELETE /v1/sessions/{session_id}", { ...options, ids: [sessionId] });
  }

  /** Also removes what was learned only from it. `andLater` is for edit and regenerate. */
  deleteMessage(
    sessionId: string,
    messageId: string,
    { andLater, signal }: CallOptions & { andLater?: boolean } = {},
  ): Promise<Schemas["Deleted"]> {
    const call = { ids: [sessionId, messageId], query: { and_later: andLater }, signal };
    return this.#http.json("DELETE /v1/sessions/{session_id}/messages/{message_id}", call);
  }

  previewDeleteSession(
    sessionId: string,
    options?: CallOptions,
  ): Promise<Schemas["DeletePreview"]> {
    const call = { ...options, ids: [sessionId] };
    return this.#http.json("GET /v1/sessions/{session_id}/delete-preview", call);
  }

  previewDeleteMessage(
    sessionId: string,
    messageId: string,
    { andLater, signal }: CallOptions & { andLater?: boolean } = {},
  ): Promise<Schemas["DeletePreview"]> {
    const call = { ids: [sessionId, messageId], query: { and_later: andLater }, signal };
    return this.#http.json(
      "GET /v1/sessions/{session_id}/messages/{message_id}/delete-preview",
      call,
    );
  }

  setState(
    sessionId: string,
    state: Record<string, unknown>,
    options?: CallOptions,
  ): Promise<Schemas["State"]> {
    const call = { ...options, ids: [sessionId], body: { state } };
    return this.#http.json("PUT /v1/sessions/{session_id}/state", call);
  }

  getFacts(options?: CallOptions): Promise<Schemas["Facts"]> {
    return this.#http.json("GET /v1/facts", options);
  }

  /** With its sources and its earlier values. */
  getFact(key: string, options?: CallOptions): Promise<Schemas["FactHistory"]> {
    return this.#http.json("GET /v1/facts/{key}", { ...options, ids: [key] });
  }

  /** A string is never split. For a list, give its items. */
  setFact(key: string, value: string | string[], options?: CallOptions): Promise<Schemas["Fact"]> {
    return this.#http.json("PUT /v1/facts/{key}", { ...options, ids: [key], body: { value } });
  }

  /** `erase` also removes its earlier values, from history and exports. */
  deleteFact(
    key: string,
    { erase, signal }: CallOptions & { erase?: boolean } = {},
  ): Promise<Schemas["Fact"]> {
    return this.#http.json("DELETE /v1/facts/{key}", { ids: [key], query: { erase }, signal });
  }

  previewDeleteFact(
    key: string,
    { erase, signal }: CallOptions & { erase?: boolean } = {},
  ): Promise<Schemas["DeletePreview"]> {
    const call = { ids: [key], query: { erase }, signal };
    return this.#http.json("GET /v1/facts/{key}/delete-preview", call);
  }

  /** A duplicate gets the id of the memory that exists. */
  addMemories(
    memories: readonly Schemas["NewMemory"][],
    options?: CallOptions,
  ): Promise<Schemas["Stored"]> {
    return inBatches(memories, (memories) =>
      this.#http.json("POST /v1/memories", { ...options, body: { memories } }),
    );
  }

  /** Last saved first. `history` adds those that no longer hold. `q` is words to look for. */
  async *listMemories(
    options: ListOptions & { history?: boolean; q?: string } = {},
  ): AsyncGenerator<Schemas["Memory"], void> {
    const read = (call: Call<never>) => this.#http.json("GET /v1/memories", call);
    for await (const page of pages(read, options, { history: options.history, q: options.q }))
      yield* page.memories;
  }

  getMemory(id: string, options?: CallOptions): Promise<Schemas["MemoryHistory"]> {
    return this.#http.json("GET /v1/memories/{memory_id}", { ...options, ids: [id] });
  }

  /** A string is the new text. What is left out stays as it is. */
  editMemory(
    id: string,
    change: string | Schemas["EditRequest"],
    options?: CallOptions,
  ): Promise<Schemas["EditedMemory"]> {
    const body = typeof change === "string" ? { text: change } : change;
    const call = { ...options, ids: [id], body, once: true };
    return this.#http.json("PATCH /v1/memories/{memory_id}", call);
  }

  deleteMemory(id: string, options?: CallOptions): Promise<Schemas["Deleted"]> {
    return this.#http.json("DELETE /v1/memories/{memory_id}", {
      ...options,
      ids: [id],
      once: true,
    });
  }

  previewDeleteMemory(id: string, options?: CallOptions): Promise<Schemas["DeletePreview"]> {
    const call = { ...options, ids: [id] };
    return this.#http.json("GET /v1/memories/{memory_id}/delete-preview", call);
  }

  /** Counts what is stored, and what the worker has yet to finish. */
  me(options?: CallOptions): Promise<Required<Schemas["Status"]>> {
    return this.#http.json("GET /v1/me", options) as Promise<Required<Schemas["Status"]>>;
  }

  /** Removes the user from every store. */
  forget(options?: CallOptions): Promise<Schemas["Counts"]> {
    return this.#http.json("DELETE /v1/me", options);
  }

  /** All of the user's data, in pages that `import` takes as they are. */
  export(options?: ListOptions): AsyncGenerator<Schemas["ExportPage"], void> {
    return pages((call) => this.#http.json("GET /v1/export", call), options);
  }

  import(page: Schemas["ExportPage"], options?: CallOptions): Promise<Schemas["Imported"]> {
    return this.#http.json("POST /v1/import", { ...options, body: page });
  }

  health(options?: CallOptions): Promise<Schemas["Health"]> {
    return this.#http.json("GET /health", options);
  }
}

function repeatable(request: Schemas["ChatRequest"]): Schemas["ChatRequest"] {
  return { ...request, message_id: request.message_id ?? crypto.randomUUID() };
}

async function* pages<Page extends { next_cursor?: string | null }>(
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

async function inBatches<T>(
  items: readonly T[],
  store: (batch: T[]) => Promise<Schemas["Stored"]>,
): Promise<Schemas["Stored"]> {
  const replies: Schemas["Stored"][] = [];
  for (const batch of batches(items)) replies.push(await store(batch));
  const degraded = new Set(replies.flatMap((reply) => reply.degraded));
  return { ids: replies.flatMap((reply) => reply.ids), degraded: [...degraded] };
}
