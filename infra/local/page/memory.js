// The Memory panel: what is known about the user now. It polls only while the worker has work.

import { path, unlessGone } from "./api.js";
import { byId, fill, h, iconButton, syncList } from "./dom.js";
import { addMemory, deleteFact, deleteMemory, editFact, editMemory, forget } from "./edits.js";
import { emit } from "./events.js";
import { counted, day, degradedNotice, said, sourceLinks, tag } from "./words.js";

const PAGE = 20;
let api, most, timer, latest, isFirst;

byId("add-fact").onclick = () => editFact(api);
byId("add-memory").onclick = () => addMemory(api);
byId("forget").onclick = () => forget(api);
byId("with-outdated").onchange = () => refreshMemory();
byId("memory").onanimationend = (event) => event.target.classList.remove("fresh");
byId("more").onclick = () => {
  most += PAGE;
  refreshMemory();
};

export function showMemoryOf(usersApi) {
  [api, most, isFirst] = [usersApi, PAGE, true];
  for (const id of ["facts", "memories", "memory-notices", "totals"]) fill(byId(id));
  return refreshMemory();
}

export function refreshMemory() {
  clearTimeout(timer);
  return watch((latest = Symbol()), 200);
}

async function watch(round, pauseMs, before) {
  try {
    // The status comes first: once it says that nothing is pending, the rest is complete.
    const status = await api.call("GET", "/v1/me");
    const summary = JSON.stringify(status);
    const known = summary === before ? null : await load(api);
    if (round !== latest) return;
    if (known) draw(status, known);
    if (status.pending)
      timer = setTimeout(watch, pauseMs, round, Math.min(pauseMs * 1.3, 5000), summary);
  } catch (error) {
    if (round === latest) emit("outage", error);
  }
}

async function load(from) {
  const history = byId("with-outdated").checked;
  const [{ facts, degraded }, { items, more }] = await Promise.all([
    from.call("GET", "/v1/facts"),
    from.list("/v1/memories", "memories", { most, history }),
  ]);
  const withHistory = (memory) =>
    from.call("GET", path`/v1/memories/${memory.id}`).catch(unlessGone);
  const memories = (await Promise.all(items.map(withHistory))).filter(Boolean);
  return { facts, degraded, memories, more };
}

function draw(status, { facts, degraded, memories, more }) {
  const added = [
    ...syncList(byId("facts"), Object.entries(facts), factRow),
    ...syncList(byId("memories"), memories, memoryCard),
  ];
  if (!isFirst) for (const node of added) node.classList.add("fresh");
  isFirst = false;
  byId("more").hidden = !more;
  fill(byId("fact-count"), status.facts);
  fill(byId("memory-count"), status.memories);
  fill(
    byId("totals"),
    `${counted(status.messages, "message")} in ${counted(status.sessions, "session")}`,
  );
  fill(byId("worker"), status.pending ? `${status.pending} pending` : "Up to date");
  byId("worker").classList.toggle("busy", status.pending > 0);
  const gaveUp = `The worker gave up on ${counted(status.failed, "message")}. See handlers.log in the data folder.`;
  fill(
    byId("memory-notices"),
    degradedNotice(degraded),
    status.failed > 0 && h("p.notice.bad", gaveUp),
  );
}

function factRow([key, value]) {
  const actions = [
    iconButton("edit", "Edit fact", key, () => editFact(api, key, value)),
    iconButton("delete", "Delete fact", key, () => deleteFact(api, key)),
  ];
  return h("li", h("span.key", key), said("span", value), h("div.actions", actions));
}

function memoryCard(memory) {
  const actions = [
    !memory.outdated &&
      iconButton("edit", "Edit memory", memory.text, () => editMemory(api, memory)),
    iconButton("delete", "Delete memory", memory.text, () => deleteMemory(api, memory)),
  ];
  const earlier = (old) =>
    h(
      "li",
      said("del", old.text),
      h("div.meta", tag("replaced"), day(old.said_at), sourceLinks(old.sources)),
    );
  return h(
    memory.outdated ? "li.outdated" : "li",
    said("p", memory.text),
    h(
      "div.meta",
      memory.outdated && tag("outdated", "warn"),
      day(memory.said_at),
      memory.ends_at && h("span", "until ", day(memory.ends_at)),
      sourceLinks(memory.sources),
    ),
    h("div.actions", actions),
    memory.replaced.length > 0 &&
      h("ol.history", { ariaLabel: "History" }, memory.replaced.map(earlier)),
  );
}
