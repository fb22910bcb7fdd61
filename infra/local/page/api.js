// Calls the same routes that an app would, for one user.

let key;

export class Problem extends Error {
  constructor({ detail, status }) {
    super(detail);
    this.status = status;
  }
}

const UNREACHABLE = { detail: "The local stack is not answering. Is twotier dev still running?" };
const unreachable = (error) => {
  throw error instanceof TypeError ? new Problem(UNREACHABLE) : error;
};

async function checked(fetching) {
  const response = await fetching.catch(unreachable);
  if (!response.ok) throw new Problem(await response.json());
  return response;
}

/** Gets this run's key, which stays in this module, and returns what the stack is made of. */
export async function connect() {
  const response = await checked(fetch("/playground/setup", { headers: { "X-Playground": "1" } }));
  const { key: given, ...about } = await response.json();
  key = given;
  return about;
}

/** A template tag: path`/v1/facts/${key}` escapes the key. */
export const path = (parts, ...values) => String.raw(parts, ...values.map(encodeURIComponent));

/** For `catch`, where something that is not there (any more) is no failure. */
export function unlessGone(error) {
  if (error.status !== 404) throw error;
}

export class Api {
  constructor(user) {
    this.user = user;
  }

  async call(method, target, body) {
    return (await this.#send(method, target, body)).json();
  }

  /** Follows `next_cursor` until it has `most` items. */
  async list(target, field, { most = Infinity, ...filters } = {}) {
    const items = [];
    let cursor;
    do {
      const limit = Math.min(most - items.length, 200);
      const query = new URLSearchParams({ limit, ...filters, ...(cursor && { cursor }) });
      const page = await this.call("GET", `${target}?${query}`);
      items.push(...page[field]);
      cursor = page.next_cursor;
    } while (cursor && items.length < most);
    return { items, more: Boolean(cursor) };
  }

  /** Gives each delta's text to `onText`, and resolves to the whole reply. */
  async chat(question, signal, onText) {
    const response = await this.#send("POST", "/v1/chat/stream", question, signal);
    for await (const [name, data] of eventsOf(response)) {
      if (name === "done") return data;
      if (name === "error") throw new Problem(data);
      onText(data.text);
    }
    throw new Problem({ detail: "The connection closed before the reply was complete." });
  }

  async #send(method, target, body, signal) {
    const attempt = () => {
      const headers = { Authorization: `Bearer ${key}`, "X-User-Id": this.user };
      if (body) headers["Content-Type"] = "application/json";
      return checked(fetch(target, { method, headers, signal, body: JSON.stringify(body) }));
    };
    try {
      return await attempt();
    } catch (error) {
      if (error.status !== 401) throw error;
      await connect(); // The stack was restarted, and has a new key.
      return attempt();
    }
  }
}

// Not a library's parser: the page has no build step, and loads nothing from elsewhere.
async function* eventsOf(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  for (let read; !(read = await reader.read().catch(unreachable)).done;) {
    const events = (unfinished + read.value).split("\n\n");
    unfinished = events.pop();
    for (const event of events) {
      const [, name, data] = event.match(/^event: (\w+)\ndata: (.*)$/s);
      yield [name, JSON.parse(data)];
    }
  }
}
