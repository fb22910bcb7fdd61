// The Memory panel: what is known about the user now.

import { oneAtATime } from "./api.js";
import { deleteFact, deleteMemory, forget } from "./deletes.js";
import { showFact, showMemory } from "./details.js";
import { fill, h, iconButton, noteFocus, syncList } from "./dom.js";
import { addFact, addMemory, editFact, editMemory } from "./edits.js";
import { counted, degradedNotice, said, statement, withTitles } from "./words.js";

const PAGE = 50;
const TYPING_MS = 200;

export class MemoryPanel {
  #user;
  #most = PAGE;
  #degraded = [];
  #drawnFor; // The filters that the list was last drawn for.

  constructor(user) {
    this.#user = user;
    const { ui, saved } = user;
    let typing;
    const showFirst = (most) => {
      this.#most = most;
      user.watcher.watch(this.#loadMemories());
    };
    ui.addFact.onclick = () => addFact(user);
    ui.addMemory.onclick = () => addMemory(user);
    ui.forget.onclick = () => forget(user);
    ui.more.onclick = () => showFirst(this.#most + PAGE);
    ui.withOutdated.checked = Boolean(saved.get("outdated"));
    ui.withOutdated.onchange = () => {
      saved.set("outdated", ui.withOutdated.checked);
      showFirst(PAGE);
    };
    ui.search.oninput = () => {
      clearTimeout(typing);
      typing = setTimeout(showFirst, TYPING_MS, PAGE);
    };
    ui.memory.onanimationend = ({ target }) => target.classList.remove("fresh");
  }

  async load() {
    await Promise.all([this.#loadFacts(), this.#loadMemories()]);
    this.#user.ui.known.hidden = false;
  }

  /** `status` is the reply of /v1/me, or null while the stack cannot give it. */
  showStatus(status) {
    const { ui } = this.#user;
    ui.worker.className = status ? (status.pending ? "busy" : "idle") : "down";
    if (!status) return fill(ui.worker, "Not up to date");
    fill(ui.worker, status.pending ? `${status.pending} to read` : "Up to date");
    fill(ui.factCount, status.facts);
    fill(ui.memoryCount, status.memories);
    fill(
      ui.totals,
      `${counted(status.messages, "message")} in ${counted(status.sessions, "session")}`,
    );
    const gaveUp = `The worker gave up on ${counted(status.failed, "message")}. See handlers.log in the data folder.`;
    fill(
      ui.memoryNotices,
      degradedNotice(this.#degraded),
      status.failed > 0 && h("p.notice.bad", gaveUp),
    );
  }

  async #loadFacts() {
    const user = this.#user;
    const { facts, degraded } = await user.api.get("/v1/facts");
    this.#degraded = degraded;
    const rows = Object.entries(facts).map(([id, value]) => ({ id, value }));
    this.#highlight(syncList(user.ui.facts, rows, (row) => factRow(user, row)));
  }

  #loadMemories = oneAtATime(async () => {
    const user = this.#user;
    const { ui } = user;
    const q = ui.search.value.trim();
    const filters = { most: this.#most, history: ui.withOutdated.checked, ...(q && { q }) };
    const { items, more } = await user.api.list("/v1/memories", "memories", filters);
    const restoreFocus = noteFocus();
    const rows = items.map((memory) => withTitles(user, memory));
    const drawn = syncList(ui.memories, rows, (row) => memoryCard(user, row));
    if (this.#drawnFor === JSON.stringify(filters)) this.#highlight(drawn);
    this.#drawnFor = JSON.stringify(filters);
    if (!more) ui.more.blur();
    ui.more.hidden = !more;
    restoreFocus();
    ui.noMemories.textContent = q
      ? "No memory has all of those words."
      : "None yet. The worker reads each message after the reply, and keeps what matters.";
  });

  #highlight(rows) {
    if (!this.#user.ui.known.hidden) for (const row of rows) row.classList.add("fresh");
  }
}

function factRow(user, { id: key, value }) {
  const actions = [
    iconButton("edit", "Edit fact", key, () => editFact(user, key, value)),
    iconButton("delete", "Delete fact", key, () => deleteFact(user, key)),
    iconButton("history", "Source and history", key, () => showFact(user, key)),
  ];
  return h("li", h("span.key", key), said("span", value), h("div.actions", actions));
}

function memoryCard(user, memory) {
  const { id, text } = memory;
  const actions = [
    !memory.outdated && iconButton("edit", "Edit memory", text, () => editMemory(user, memory)),
    iconButton("delete", "Delete memory", text, () => deleteMemory(user, id)),
    iconButton("history", "Source and history", text, () => showMemory(user, id)),
  ];
  const card = statement(user, memory);
  card.append(h("div.actions", actions));
  return card;
}
