import { inBatches, withId, withoutFiles } from "./batches.js";
import { chatEvents, type ChatEvent } from "./events.js";
import type {
  CallOptions,
  ListOptions,
  RecordOptions,
  ScopedListOptions,
  TwotierOptions,
} from "./options.js";
import { pages } from "./pages.js";
import type { components, Routes } from "./schema.js";
import { forList, forSearch, forWrite, merged, type Scope } from "./scope.js";
import { Transport, type Call } from "./transport.js";

/** Every request and reply by its name in the OpenAPI document, as in `Schemas["Hit"]`. */
export type Schemas = components["schemas"];

type VendorFormat = Schemas["VendorContext"]["format"];

/** One user's or group's memory. Making a client costs nothing, so make one for each request. */
export class Twotier {
  /** The defaults of every call that takes them. */
  readonly scope: Readonly<Scope>;
  readonly #options: TwotierOptions;
  readonly #http: Transport;
  #streamUrl: string | undefined;

  constructor(options: TwotierOptions) {
    this.#http = new Transport(options);
    this.#options = { ...options };
    this.scope = merged(options);
  }

  /** Set if this is a group's memory. */
  get groupId(): string | undefined {
    return this.#options.groupId;
  }

  /** The same memory, with other defaults. Metadata is added, and the rest replaced. */
  scoped(scope: Scope): Twotier {
    return new Twotier({ ...this.#options, ...merged(this.scope, scope) });
  }

  /** A group's memory, in which this client's user is the author. Needs the server key. */
  group(groupId: string): Twotier {
    if (this.#options.token)
      throw new TypeError("twotier: `group` needs `apiKey`. A token reads with `groups`.");
    return new Twotier({ ...this.#options, groupId } as TwotierOptions);
  }

  /** What a model needs for a turn. Writes nothing. With `format`, `messages` are that vendor's. */
  context<Message = Record<string, unknown>>(
    body: Schemas["ContextRequest"] & { format: VendorFormat },
    options?: CallOptions,
  ): Promise<Omit<Schemas["Context"], "messages"> & { messages: Message[] }>;
  context(body?: Schemas["ContextRequest"], options?: CallOptions): Promise<Schemas["Context"]>;
  context(body: Schemas["ContextRequest"] = {}, options?: CallOptions): Promise<unknown> {
    return this.#http.json("POST /v1/context", { ...options, body: this.#search(body) });
  }

  recall(body: Schemas["RecallRequest"], options?: CallOptions): Promise<Schemas["Recalled"]> {
    return this.#http.json("POST /v1/recall", { ...options, body: this.#search(body) });
  }

  /**
   * Stores messages. Those without an id get one, so that a retry doubles nothing.
   * With `replace` they are deliberate edits: each replaces the stored message of its id.
   * With `format` they are as that vendor's SDK gives them.
   */
  record(
    sessionId: string,
    messages: readonly object[],
    options: RecordOptions & { format: VendorFormat },
  ): Promise<Schemas["Stored"]>;
  record(
    sessionId: string,
    messages: readonly Schemas["NewMessage"][],
    options?: RecordOptions & { format?: "twotier" },
  ): Promise<Schemas["Stored"]>;
  record(
    sessionId: string,
    messages: readonly { id?: unknown }[],
    options: RecordOptions & { format?: VendorFormat | "twotier" } = {},
  ): Promise<Schemas["Stored"]> {
    const { replace, requires, format, signal } = options;
    const fields = { replace, requires, format, ...forWrite(merged(this.scope, options)) };
    const sent = format && format !== "twotier" ? messages.map(withoutFiles) : messages;
    return inBatches(sent.map(withId), (messages) => {
      const body = { messages, ...fields } as Schemas["RecordRequest"];
      const call = { ids: [sessionId], body, signal };
      return this.#http.json("POST /v1/sessions/{session_id}/messages", call);
    });
  }

  /** Has the server's own model answer. */
  chat(request: Schemas["ChatRequest"], options?: CallOptions): Promise<Schemas["ChatReply"]> {
    return this.#http.json("POST /v1/chat", { ...options, body: this.#question(request) });
  }

  async *chatStream(
    request: Schemas["ChatRequest"],
    options?: CallOptions,
  ): AsyncGenerator<ChatEvent, void> {
    this.#streamUrl ??= (await this.health(options)).stream_url;
    yield* chatEvents(
      this.#http.stream(this.#streamUrl, { ...options, body: this.#question(request) }),
    );
  }

  /** Newest first. */
  async *listSessions(options?: ScopedListOptions): AsyncGenerator<Schemas["Session"], void> {
    const read = (call: Call<never>) => this.#http.json("GET /v1/sessions", call);
    for await (const page of pages(read, options, this.#list(options))) yield* page.sessions;
  }

  getSession(sessionId: string, options?: CallOptions): Promise<Schemas["Session"]> {
    return this.#http.json("GET /v1/sessions/{session_id}", { ...options, ids: [sessionId] });
  }

  /** `metadata` replaces the session's. A null `title` has the worker write one again. */
  updateSession(
    sessionId: string,
    change: Routes["PATCH /v1/sessions/{session_id}"]["body"],
    options?: CallOptions,
  ): Promise<Schemas["Session"]> {
    const call = { ...options, ids: [sessionId], body: change };
    return this.#http.json("PATCH /v1/sessions/{session_id}", call);
  }

  /** Oldest first unless `order` is "desc", each with what was learned from it. */
  async *listMessages(
    sessionId: string,
    options: ListOptions & Pick<Scope, "filter"> & { order?: "asc" | "desc" } = {},
  ): AsyncGenerator<Schemas["ListedMessage"], void> {
    const read = (call: Call<never>) =>
      this.#http.json("GET /v1/sessions/{session_id}/messages", { ...call, ids: [sessionId] });
    const query = { order: options.order, filter: this.#list(options).filter };
    for await (const page of pages(read, options, query)) yield* page.messages;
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
    options: CallOptions & Pick<Scope, "agent" | "metadata"> = {},
  ): Promise<Schemas["Stored"]> {
    const scope = merged(this.scope, options);
    const { agent } = forWrite(scope);
    const tagged = memories.map((one) => ({ ...one, metadata: merged(scope, one).metadata }));
    return inBatches(tagged, (memories) =>
      this.#http.json("POST /v1/memories", { body: { memories, agent }, signal: options.signal }),
    );
  }

  /** Last saved first. `history` adds those that no longer hold. `q` is words to look for. */
  async *listMemories(
    options: ScopedListOptions & { history?: boolean; q?: string } = {},
  ): AsyncGenerator<Schemas["Memory"], void> {
    const read = (call: Call<never>) => this.#http.json("GET /v1/memories", call);
    const query = { ...this.#list(options), history: options.history, q: options.q };
    for await (const page of pages(read, options, query)) yield* page.memories;
  }

  /** One that does not pass the filter is a 404. */
  getMemory(
    id: string,
    options: CallOptions & Pick<Scope, "filter"> = {},
  ): Promise<Schemas["MemoryHistory"]> {
    const call = {
      ids: [id],
      query: { filter: this.#list(options).filter },
      signal: options.signal,
    };
    return this.#http.json("GET /v1/memories/{memory_id}", call);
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

  /** Removes one agent's sessions and memories. */
  deleteAgent(agent: string, options?: CallOptions): Promise<Schemas["Deleted"]> {
    return this.#http.json("DELETE /v1/agents/{agent}", { ...options, ids: [agent] });
  }

  /** Removes the user from every store, whatever the scope. A group's client removes the group. */
  forget(options?: CallOptions): Promise<Schemas["Counts"]> {
    const { groupId } = this;
    return groupId
      ? this.#http.json("DELETE /v1/groups/{group_id}", { ...options, ids: [groupId] })
      : this.#http.json("DELETE /v1/me", options);
  }

  /** Moves a guest's memory to this user, and forgets the guest. After a 503, call it again. */
  merge(fromUserId: string, options?: CallOptions): Promise<Schemas["Merged"]> {
    const call = { ...options, body: { from_user_id: fromUserId } };
    return this.#http.json("POST /v1/merge", call);
  }

  /** Needs the server key, and a server that keeps user ids. */
  async *listUsers(options?: ListOptions): AsyncGenerator<Schemas["ListedUser"], void> {
    const read = (call: Call<never>) => this.#http.json("GET /v1/users", call);
    for await (const page of pages(read, options)) yield* page.users;
  }

  /** All of the user's data, in pages that `import` takes as they are. */
  export(options?: ScopedListOptions): AsyncGenerator<Schemas["ExportPage"], void> {
    return pages((call) => this.#http.json("GET /v1/export", call), options, this.#list(options));
  }

  import(page: Schemas["ExportPage"], options?: CallOptions): Promise<Schemas["Imported"]> {
    return this.#http.json("POST /v1/import", { ...options, body: page });
  }

  health(options?: CallOptions): Promise<Schemas["Health"]> {
    return this.#http.json("GET /health", options);
  }

  #search<Body extends Parameters<typeof merged>[1]>(body: Body): Body {
    return { ...body, ...forSearch(merged(this.scope, body)) };
  }

  #list(options: Scope | undefined) {
    return forList(merged(this.scope, options));
  }

  /** With an id, a chat is safe to repeat. */
  #question(request: Schemas["ChatRequest"]): Schemas["ChatRequest"] {
    const scope = merged(this.scope, request);
    const message_id = request.message_id ?? crypto.randomUUID();
    return { ...request, ...forWrite(scope), ...forSearch(scope), message_id };
  }
}
