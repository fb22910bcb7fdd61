// Calls the same routes that an app would, for one user or group.

import { checked, Problem, unreachable } from "./problems.js";
import { connect, currentKey } from "./stack.js";

/** A template tag: path`/v1/facts/${key}` escapes the key. */
export const path = (parts, ...values) => String.raw(parts, ...values.map(encodeURIComponent));

/** Makes each call of `load` wait for the one before, so an old answer never replaces a newer. */
export function oneAtATime(load) {
  let last = Promise.resolve();
  return () => (last = last.then(load, load));
}

export class Api {
  #owner;
  #signal;

  /** Its requests end when `signal` aborts. */
  constructor({ user, group, signal }) {
    this.#owner = {
      [`X-${group ? "Group" : "User"}-Id-Encoded`]: encodeURIComponent(group ?? user),
    };
    this.#signal = signal;
  }

  async call(method, target, body) {
    return (await this.#send(method, target, body)).json().catch(unreachable);
  }

  get(target) {
    return this.call("GET", target);
  }

  /** Follows `next_cursor` until it has `most` items. */
  async list(target, field, { most = Infinity, ...filters } = {}) {
    const items = [];
    let cursor;
    do {
      const limit = Math.min(most - items.length, 200);
      const query = new URLSearchParams({ limit, ...filters, ...(cursor && { cursor }) });
      const page = await this.get(`${target}?${query}`);
      items.push(...page[field]);
      cursor = page.next_cursor;
    } while (cursor && items.length < most);
    return { items, more: Boolean(cursor) };
  }

  /** Gives each delta's text to `onText`, and resolves to the whole reply. */
  async chat(question, stop, onText) {
    const signal = AbortSignal.any([stop, this.#signal]);
    const response = await this.#send("POST", "/v1/chat/stream", question, signal);
    for await (const [name, data] of eventsOf(response)) {
      if (name === "done") return data;
      if (name === "error") throw new Problem(data);
      onText(data.text);
    }
    throw new Problem({ detail: "The connection closed before the reply was complete." });
  }

  async #send(method, target, body, signal = this.#signal) {
    const attempt = (key) => {
      const headers = { Authorization: `Bearer ${key}`, ...this.#owner };
      if (body) headers["Content-Type"] = "application/json";
      return checked(fetch(target, { method, headers, signal, body: JSON.stringify(body) }));
    };
    try {
      return await attempt(await currentKey());
    } catch (error) {
      if (error.status !== 401) throw error;
      return attempt(await connect()); // The stack was restarted, and has a new key.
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
