// The rows of a transcript: what is stored, in its order, and then what is on its way.

import { deleteMessage } from "./deletes.js";
import { showTaught } from "./details.js";
import { h, icon, iconButton } from "./dom.js";
import { showView } from "./views.js";
import { counted, day, said, tag, textOf } from "./words.js";

/** Plain data, so that a row is redrawn only when it changes. */
export function rowsOf(user, session, { messages = [], unanswered = new Set() } = {}) {
  const turns = user.turns.in(session);
  const isAnswering = (turn) => Boolean(turn?.writing || turn?.isDone);
  const rows = messages.map((message, position) => {
    const turn = turns.find(({ id }) => id === message.id);
    const dayOf = (other) => other && new Date(other.created_at).toDateString();
    return {
      ...message,
      session,
      startsDay: dayOf(message) !== dayOf(messages[position - 1]),
      lacks: unanswered.has(message.id) && !isAnswering(turn) && "reply",
      failure: turn?.failure,
      hasAnswer: user.turns.answers.has(message.id),
      isInspected: user.isInspected(message.id),
    };
  });
  for (const turn of turns) {
    const { id, text, failure } = turn;
    const isListed = messages.some((message) => message.id === id);
    const lacks = !isAnswering(turn) && (turn.isStored ? "reply" : "sending");
    if (!isListed) rows.push({ id, session, role: "user", content: text, lacks, failure });
    if (isAnswering(turn) && (!isListed || unanswered.has(id)))
      rows.push({ id: `${id} reply`, role: "assistant", content: turn.reply, isLive: true });
  }
  return rows;
}

export function messageRow(user, row) {
  const text = textOf(row);
  const answer = user.turns.answers.get(row.id);
  const isObvious = !row.name && ["user", "assistant"].includes(row.role);
  const remove = () => deleteMessage(user, row.session, row.id);
  const node = h(
    `li.${row.role}`,
    row.startsDay && h("p.day", day(row.created_at)),
    h(isObvious ? "span.unseen" : "span.speaker", row.name ?? row.role),
    h(
      "div.line",
      said(row.isLive ? "p.bubble.writing" : "p.bubble", text),
      row.extraction && h("div.actions", iconButton("delete", "Delete message", text, remove)),
    ),
    h(
      "div.meta",
      row.extraction?.withdrawn && outOfRecall(),
      row.extraction && taught(user, row),
      answer && aboutReply(user, answer, row.isInspected),
    ),
    row.lacks && unfinished(user, row, text),
  );
  node.classList.toggle("offline", answer?.reply.model === "offline");
  return node;
}

const outOfRecall = () =>
  h("span.tag", { title: "It stays in this session, but is never recalled." }, "out of recall");

function taught(user, message) {
  const { state, facts, memories, reason, withdrawn } = message.extraction;
  const learned = [...facts, memories.length && counted(memories.length, "memory", "memories")];
  const what = learned.filter(Boolean).join(", ");
  if (!what && message.role !== "user") return null;
  if (!what && state === "pending") return h("span.reading", "Being read…");
  if (!what && withdrawn) return h("span", reason);
  const text = state === "failed" ? "Could not be read" : `Taught ${what || "nothing"}`;
  const onclick = () => showTaught(user, message);
  return h(
    what ? "button.link.taught" : "button.link.quiet",
    { onclick },
    what && icon("taught"),
    text,
  );
}

function aboutReply(user, answer, ariaPressed) {
  const { model, degraded, context, usage } = answer.reply;
  const onclick = () => {
    user.inspect(answer);
    showView("context");
    if (!user.ui.chat.offsetParent) user.ui.context.focus();
  };
  return [
    model === "offline"
      ? tag("offline reply", "warn")
      : tag(`${model} · ${counted(usage.output_tokens, "token")}`),
    degraded.length > 0 && tag(`degraded: ${degraded.join(", ")}`, "warn"),
    context && h("button.inspect", { onclick, ariaPressed }, whatWasGiven(context)),
  ];
}

function whatWasGiven({ facts, group_facts, standing, recalled }) {
  const keys = [facts, ...Object.values(group_facts)].flatMap(Object.keys);
  return `Given ${counted(keys.length, "fact")}, ${standing.length} standing, ${recalled.length} recalled`;
}

function unfinished(user, { id, session, lacks, failure }, text) {
  const isUnsent = lacks === "sending";
  const again = () => user.turns.askAgain(session, id, text);
  return h(
    failure ? "div.notice.bad" : "div.notice",
    { role: failure ? "alert" : "status" },
    h("p", isUnsent ? "Not sent. " : "No reply is stored. ", failure),
    h("button", { onclick: again }, isUnsent ? "Send again" : "Ask again"),
    isUnsent && h("button", { onclick: () => user.chat.takeBack(id, text) }, "Edit"),
  );
}
