import { Twotier, TwotierError } from "twotier";
import {
  all,
  apiKey,
  describe,
  equal,
  failure,
  hang,
  it,
  match,
  operations,
  url,
  User,
} from "./harness.js";

const said = (content: string) => ({ role: "user", content }) as const;

describe("the client", () => {
  it("has a method for every route", () => {
    equal(
      operations.filter((name) => !(name in Twotier.prototype) && name !== "mcp"),
      ["forgetGroup"], // it is `forget`, on a group's client
    );
  });

  it("records, recalls, deletes and forgets", async () => {
    const { client } = new User();
    const { ids } = await client.record("a:1", [said("My cat is Miso."), said("Bye")], {
      keep: "transcript",
    });
    await client.record("b", [said("Hello")]);
    equal((await client.recall({ query: "cat" })).results[0]?.text, "My cat is Miso.");
    await client.setState("a:1", { step: 2 });
    equal((await client.context({ session_id: "a:1" })).state, { step: 2 });
    equal(
      (await all(client.listSessions({ pageSize: 1 }))).map(({ id }) => id),
      ["b", "a:1"],
    );
    equal((await client.deleteMessage("a:1", ids[0]!, { andLater: true })).messages, 2);
    equal((await client.deleteSession("b")).sessions, 1);
    await client.setFact("diet", "vegan");
    await client.setFact("city", "Porto");
    await client.deleteFact("city");
    equal((await client.getFacts()).facts, { diet: "vegan" });
    await client.forget();
    equal((await client.me()).facts, 0);
  });

  it("edits a message, shows a fact's history, and previews deletes", async () => {
    const { client } = new User();
    for (const text of ["a", "b", "a"])
      await client.record("s", [{ ...said(text), id: "m" }], { keep: "transcript", replace: true });
    const listed = await all(client.listMessages("s"));
    equal(
      listed.map(({ content, extraction }) => [content, extraction.state]),
      [["a", "skipped"]],
    );
    equal((await client.previewDeleteSession("s")).sessions, 1);
    equal((await client.previewDeleteMessage("s", "m", { andLater: true })).messages, 1);

    await client.setFact("pets", "none");
    await client.setFact("pets", ["cat", "dog"]);
    const { items, history } = await client.getFact("pets");
    equal([items, history[0]?.value], [["cat", "dog"], "none"]);
    equal((await client.previewDeleteFact("pets", { erase: true })).deleted.facts[0]?.key, "pets");
    await client.deleteFact("pets", { erase: true });
    equal(await client.getFact("pets").catch((error: TwotierError) => error.status), 404);

    const { ids } = await client.addMemories([{ text: "Likes tea." }, { text: "Owns a kayak." }]);
    equal(
      (await all(client.listMemories({ q: "tea" }))).map(({ id }) => id),
      [ids[0]],
    );
    equal((await client.previewDeleteMemory(ids[0]!)).memories, 1);
  });

  it("types and pins a memory when it is added, or later", async () => {
    const { client } = new User();
    const { ids } = await client.addMemories([{ text: "Answer in metric.", type: "instruction" }]);
    const { text, type, pinned } = await client.editMemory(ids[0]!, { pinned: true });
    equal([text, type, pinned], ["Answer in metric.", "instruction", true]);
  });

  it("edits memories, and moves them to another user", async () => {
    const [{ client }, other] = [new User(), new User()];
    const { ids } = await client.addMemories([{ text: "Likes tea." }, { text: "Owns a kayak." }]);
    const { id } = await client.editMemory(ids[0]!, "Likes green tea.");
    equal((await client.getMemory(id)).text, "Likes green tea.");
    await client.deleteMemory(ids[1]!);
    for await (const page of client.export({ pageSize: 1 })) await other.client.import(page);
    equal(
      (await all(other.client.listMemories())).map(({ text }) => text),
      ["Likes green tea."],
    );
  });

  it("splits a long list into requests, and reads it back across pages", async () => {
    const user = new User();
    const texts = Array.from({ length: 201 }, (_, n) => `${n}`);
    const { ids } = await user.client.record(
      "chat",
      texts.map((content) => ({ role: "system", content })),
    );
    equal([ids.length, await user.transcript()], [201, texts]);
  });

  it("chats, whole and streamed", async () => {
    const user = new User();
    const { reply } = await user.client.chat({ session_id: "chat", message: "Hi" });
    const events = await all(user.client.chatStream({ session_id: "chat", message: "Hi" }));
    equal(events.map((event) => (event.type === "delta" ? event.text : "")).join(""), reply);
    equal(events.at(-1)?.type, "done");
    equal(await user.transcript(), ["Hi", reply, "Hi", reply]);
  });

  it("reads a stream that comes byte by byte, and throws if it fails or breaks off", async () => {
    const endings = [
      ['event: error\ndata: {"status":502,"detail":"The model failed."}\n\n', /The model failed/],
      ["event: del", /ended early/],
    ] as const;
    for (const [ending, message] of endings) {
      const user = new User();
      const bytes = new TextEncoder().encode(
        `: hi\n\nevent: delta\ndata: {"text":" 猫"}\n\n${ending}`,
      );
      const body = new ReadableStream({
        start: (to) => (bytes.forEach((byte) => to.enqueue(Uint8Array.of(byte))), to.close()),
      });
      user.fault = async (request, pass) =>
        request === "GET /health" ? pass() : new Response(body);
      const events = user.client.chatStream({ session_id: "chat", message: "Hi" });
      equal((await events.next()).value, { type: "delta", text: " 猫" });
      match((await failure(() => events.next())).message, message);
    }
  });

  it("records a turn whose inline photo is larger than a request", async () => {
    const { client } = new User();
    const data = "QUJD".repeat(1_500_000);
    const photos = {
      openai: { type: "image_url", image_url: { url: `data:image/png;base64,${data}` } },
      anthropic: { type: "image", source: { type: "base64", media_type: "image/png", data } },
      bedrock: { image: { format: "png", source: { bytes: new Uint8Array(1_000_000) } } },
    };
    for (const format of ["openai", "anthropic", "bedrock"] as const) {
      await client.record(format, [{ role: "user", content: [photos[format]] }], { format });
      match(JSON.stringify((await client.listMessages(format).next()).value), /image\/png/);
    }
  });

  it("doubles nothing when a reply is lost after the write", async () => {
    const user = new User();
    user.fault = async (_, pass) => {
      const response = await pass();
      if (user.requests.length % 2) throw new TypeError("connection reset");
      return response;
    };
    await user.client.record("chat", [said("One")]);
    const { reply } = await user.client.chat({ session_id: "chat", message: "Two" });
    equal([user.requests.length, await user.transcript()], [4, ["One", "Two", reply]]);
  });

  it("throws the server's explanation, and does not retry bad input", async () => {
    const user = new User();
    const error = await failure(() => user.client.recall({ query: "x", top_k: 0 }));
    equal([error instanceof TwotierError, error.status, user.requests.length], [true, 422, 1]);
    match(error.message, /^top_k: /);
    match(error.requestId!, /\w/);
  });

  it("leaves a long Retry-After to the caller", async () => {
    const user = new User();
    user.fault = async () =>
      new Response("<html>", { status: 429, headers: { "Retry-After": "60" } });
    const error = await failure(() => user.client.me());
    equal([error.status, error.retryAfterSeconds, user.requests.length], [429, 60, 1]);
  });

  it("times out each try, and stops at once when aborted", async () => {
    const user = new User({ timeoutMs: 20, maxRetries: 1 });
    user.fault = hang;
    match((await failure(() => user.client.me())).message, /did not answer in 20 ms/);
    const stop = new AbortController();
    user.fault = (...request) =>
      Promise.race([hang(...request), Promise.reject(stop.abort(new Error("mine")))]);
    equal((await failure(() => user.client.me({ signal: stop.signal }))).message, "mine");
    equal(user.requests.length, 3);
  });

  it("sends a user's token alone, fetched anew for each request", async () => {
    const sent: (string | null)[] = [];
    const watched: typeof fetch = (address, init) => {
      const headers = new Headers(init?.headers);
      sent.push(headers.get("Authorization"), headers.get("X-User-Id"));
      return fetch(address, init);
    };
    const client = new Twotier({
      url: `${url}/`,
      token: async () => `jwt${sent.length}`,
      fetch: watched,
    });
    equal((await failure(() => client.me())).status, 401);
    await client.health();
    equal(sent, ["Bearer jwt0", null, "Bearer jwt2", null]);
  });

  it("refuses options and ids that would reach the wrong data", async () => {
    const unset = undefined as never;
    match((await failure(() => new Twotier({ url: unset, token: "t" }))).message, /`url`/);
    match(
      (await failure(() => new Twotier({ url, apiKey: unset, userId: "a" }))).message,
      /`apiKey`/,
    );
    for (const userId of [unset, "", "ada ", "a\nb"]) {
      match((await failure(() => new Twotier({ url, apiKey, userId }))).message, /`userId`/);
    }
    match((await failure(() => new User().client.group(unset))).message, /`groupId`/);
    match(
      (await failure(() => new User().client.deleteMessage("chat", ".."))).message,
      /message_id/,
    );
  });
});
