// A user's sessions: their titles, and the dialog that finds one.

import { oneAtATime, path } from "./api.js";
import { show } from "./dialog.js";
import { fill, h } from "./dom.js";
import { unlessGone } from "./problems.js";
import { counted, day, said, tag } from "./words.js";

/** Random, so that it is never one that another program has used. */
export const newSessionId = () => `chat-${crypto.randomUUID().slice(0, 13)}`;

export class Sessions {
  #user;
  #known = new Map();
  /** The newest, as last listed. */
  recent = [];

  constructor(user) {
    this.#user = user;
  }

  get = (id) => this.#known.get(id);

  titleOf = (id) => this.get(id)?.title ?? id;

  /** A source with its session's title, for a link. */
  titled = (source) => ({ ...source, title: this.titleOf(source.session_id) });

  agents = () => [...new Set([...this.#known.values()].flatMap(({ agent }) => agent ?? []))];

  load = oneAtATime(async () => {
    this.recent = await this.#list(200);
  });

  /** Nothing if the session is not stored. */
  async loadOne(id) {
    const session = await this.#user.api.get(path`/v1/sessions/${id}`).catch(unlessGone);
    if (session) this.#known.set(id, session);
    else this.#known.delete(id);
    return session;
  }

  choose() {
    show({
      title: "Sessions",
      load: async () => {
        const stored = await this.#list(Infinity);
        const all = [...this.#unstored(), ...stored];
        const list = h("ul.choices");
        const search = h("input", { type: "search", dir: "auto", autofocus: true });
        search.placeholder = search.ariaLabel = "Search sessions";
        search.oninput = () => {
          const wanted = search.value.trim().toLowerCase();
          const found = all.filter(({ id, title }) =>
            `${title ?? ""} ${id}`.toLowerCase().includes(wanted),
          );
          fill(list, found.map(this.row));
        };
        search.oninput();
        return [
          search,
          list,
          h("p.none", all.length ? "No session has that in its title." : "None yet."),
        ];
      },
    });
  }

  row = ({ id, title, agent, messages, started_at }) => {
    const onclick = ({ target }) => {
      target.closest("dialog")?.close();
      this.#user.openSession(id);
    };
    const about = started_at ? [counted(messages, "message"), day(started_at)] : ["not sent"];
    return h(
      "li",
      h(
        "button",
        { onclick, ariaCurrent: id === this.#user.chat.session },
        said("span.brief", title ?? id),
        h(
          "span.meta",
          agent && tag(agent, "agent"),
          about.map((part) => h("span", part)),
        ),
      ),
    );
  };

  async #list(most) {
    const { items } = await this.#user.api.list("/v1/sessions", "sessions", { most });
    for (const session of items) this.#known.set(session.id, session);
    return items;
  }

  /** Those that so far hold only typed text, which would otherwise be out of reach. */
  #unstored() {
    const { saved, turns } = this.#user;
    const typed = [
      ...saved.entries("draft "),
      ...turns.all().map((turn) => [turn.session, turn.text]),
    ];
    return [...new Map(typed)]
      .filter(([id]) => !this.get(id))
      .map(([id, title]) => ({ id, title }));
  }
}
