// Starts the page, and decides what follows from each event.

import { Api, connect } from "./api.js";
import { closeSession, dropContexts, reveal, showSession } from "./chat.js";
import { byId, fill, h } from "./dom.js";
import { deleteSession } from "./edits.js";
import { on } from "./events.js";
import { refreshMemory, showMemoryOf } from "./memory.js";
import { lastUser, pickSession, pickUser } from "./pickers.js";
import { showChat, showView } from "./views.js";

let api, session;

async function start() {
  showParts(await connect());
  await openUser(api?.user ?? lastUser(), session);
}

function showParts({ offline, parts, modelKeys }) {
  const advice =
    `For real replies and extraction, put ${modelKeys.join(" or ")} in a file and run `;
  const rows = Object.entries(parts).map(([part, source]) =>
    h("li", h("span.key", part), h("span", source)),
  );
  fill(
    byId("about"),
    h("ul.rows", rows),
    offline && h("p", advice, h("code", "twotier dev --env-file FILE")),
  );
  fill(
    byId("mode"),
    offline
      ? ["Offline", h("span", ": fixed replies, extraction by rules")]
      : `Model: ${parts.Model}`,
  );
  byId("mode").classList.toggle("warn", offline);
  byId("mode").hidden = false;
}

async function openUser(user, wanted) {
  const opened = (api = new Api(user));
  pickUser(user);
  dropContexts();
  showMemoryOf(api);
  closeSession();
  const { items } = await api.list("/v1/sessions", "sessions", { most: 200 });
  if (api !== opened) return;
  const ids = items.map(({ id }) => id);
  await openSession(wanted ?? ids[0] ?? "session-1", ids);
}

function openSession(id, ids) {
  pickSession((session = id), ids);
  return showSession(api, id);
}

async function showSource({ session_id, message_id }) {
  showChat();
  if (session_id !== session) await openSession(session_id);
  reveal(message_id);
}

function showOutage(error) {
  fill(byId("outage-text"), error.message);
  byId("outage").hidden = false;
}

const guarded = (action) => async (detail) => {
  byId("outage").hidden = true;
  try {
    await action(detail);
  } catch (error) {
    showOutage(error);
  }
};

/** A deleted or redrawn row takes the focus with it, which would strand a keyboard. */
const thenFocus = (id, action) => async () => {
  await action();
  if (document.activeElement === document.body) byId(id).focus();
};

on("outage", showOutage);
on("user", guarded(openUser));
on("session", guarded(openSession));
on("source", guarded(showSource));
on("turn", guarded(refreshMemory));
on("edited", guarded(thenFocus("memory-title", refreshMemory)));
on("erased", guarded(thenFocus("draft", () => openUser(api.user, session))));
on(
  "ended",
  guarded(() => openUser(api.user)),
);
on("inspect", () => {
  showView("context");
  if (!byId("chat").offsetParent) byId("context-title").focus();
});

byId("delete-session").onclick = () => deleteSession(api, session);
byId("reconnect").onclick = guarded(start);
// Another program may have written to this user meanwhile.
addEventListener("focus", () => api && refreshMemory());
guarded(start)();
