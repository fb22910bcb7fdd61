// The Chat panel: a session's transcript, and the turn that is being written.

import { path, unlessGone } from "./api.js";
import { BUDGET_TOKENS, showContext } from "./context.js";
import { submitOnEnter } from "./dialog.js";
import { announce, byId, fill, h, iconButton } from "./dom.js";
import { deleteMessage } from "./edits.js";
import { emit } from "./events.js";
import { counted, said, tag, textOf } from "./words.js";

const [list, draft, scroller] = ["messages", "draft", "scroller"].map(byId);
// Contexts are not stored anywhere. These are the ones that this page has seen, by reply id.
const turns = new Map();
let open, writing;

draft.onkeydown = submitOnEnter;
byId("stop").onclick = () => writing?.abort();
byId("chat").onkeydown = (event) => {
  if (event.key === "Escape") writing?.abort();
};
byId("composer").onsubmit = (event) => {
  event.preventDefault();
  if (draft.value.trim() && send(draft.value)) draft.value = "";
};
for (const suggestion of byId("welcome").querySelectorAll("button")) {
  suggestion.onclick = () => send(suggestion.textContent);
}

export const dropContexts = () => turns.clear();

export function closeSession() {
  writing?.abort();
  open = null;
  fill(list);
  showContext();
}

export async function showSession(api, session) {
  closeSession();
  const opened = (open = { api, session });
  const listing = api.list(path`/v1/sessions/${session}/messages`, "messages");
  const items = (await listing.catch(unlessGone))?.items ?? [];
  if (open !== opened) return;
  // Anything in the list by now was sent while this loaded.
  list.prepend(...items.filter(({ id }) => !rowOf(id)).map(row));
  byId("welcome").hidden = list.children.length > 0;
  select(items.findLast(({ id }) => turns.has(id))?.id);
  scroller.scrollTop = scroller.scrollHeight;
}

export function reveal(messageId) {
  const found = rowOf(messageId);
  found?.scrollIntoView({ block: "center" });
  found?.focus();
}

const rowOf = (id) => [...list.children].find((node) => node.dataset.id === id);

function row(message) {
  const { api, session } = open;
  const text = textOf(message);
  const turn = turns.get(message.id);
  const remove = () => deleteMessage(api, session, message.id, text);
  const isObvious = !message.name && ["user", "assistant"].includes(message.role);
  const node = h(
    `li.${message.role}`,
    { tabIndex: -1 },
    h(isObvious ? "span.unseen" : "span.speaker", message.name ?? message.role),
    said("p.bubble", text),
    h(
      "div.meta",
      turn && aboutReply(turn.reply),
      h("div.actions", iconButton("delete", "Delete message", text, remove)),
    ),
  );
  node.dataset.id = message.id;
  node.classList.toggle("offline", turn?.reply.model === "offline");
  return node;
}

function aboutReply({ reply_id, model, degraded, context, usage }) {
  const onclick = () => {
    select(reply_id);
    emit("inspect");
  };
  return [
    model === "offline"
      ? tag("offline reply", "warn")
      : tag(`${model} · ${counted(usage.output_tokens, "token")}`),
    degraded.length > 0 && tag(`degraded: ${degraded.join(", ")}`, "warn"),
    context &&
      h(
        "button.inspect",
        { onclick },
        `Given ${counted(Object.keys(context.facts).length, "fact")}, ${context.recalled.length} recalled`,
      ),
  ].filter(Boolean);
}

function select(replyId) {
  for (const button of list.querySelectorAll(".inspect")) {
    button.ariaPressed = button.closest("li").dataset.id === replyId;
  }
  showContext(turns.get(replyId));
}

/** False while it cannot send, so that the draft is kept. */
function send(text) {
  if (writing || !open) return false;
  const asked = { id: crypto.randomUUID(), role: "user", content: text };
  const answer = h("li.assistant");
  byId("welcome").hidden = true;
  list.append(row(asked), answer);
  scroller.scrollTop = scroller.scrollHeight;
  write(asked, answer);
  return true;
}

/** Asking again uses the same message id, so the question is never stored twice. */
async function write(asked, answer) {
  const { api, session } = open;
  const bubble = said("p.bubble.writing", "");
  const question = {
    session_id: session,
    message: asked.content,
    message_id: asked.id,
    timezone: Intl.DateTimeFormat().resolvedOptions().timeZone,
    context_tokens: BUDGET_TOKENS,
    include_context: true,
  };
  following(() => fill(answer, bubble));
  setWriting(new AbortController());
  try {
    const reply = await api.chat(question, writing.signal, (text) =>
      following(() => bubble.append(text)),
    );
    turns.set(reply.reply_id, { question: asked.content, reply });
    following(() =>
      answer.replaceWith(row({ id: reply.reply_id, role: "assistant", content: reply.reply })),
    );
    select(reply.reply_id);
    announce(reply.reply);
  } catch (error) {
    following(() =>
      fill(
        answer,
        failure(error, () => writing || write(asked, answer)),
      ),
    );
  }
  setWriting(null);
  emit("turn");
}

function failure(error, onclick) {
  const stopped = error.name === "AbortError";
  const text = stopped ? "Stopped. Half a reply is never stored." : error.message;
  return h(
    stopped ? "div.notice" : "div.notice.bad",
    { role: "alert" },
    h("p", text),
    h("button", { onclick }, "Ask again"),
  );
}

function setWriting(controller) {
  const hadFocus = document.activeElement === byId("stop");
  writing = controller;
  byId("send").hidden = Boolean(writing);
  byId("stop").hidden = !writing;
  if (writing || hadFocus) draft.focus();
}

/** Keeps the newest text in view, unless the reader has scrolled up. */
function following(change) {
  const atEnd = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < 40;
  change();
  if (atEnd) scroller.scrollTop = scroller.scrollHeight;
}
