// The dialogs that delete. Each first shows what goes, what stays and what comes back.

import { path } from "./api.js";
import { ask } from "./dialog.js";
import { h } from "./dom.js";
import { unlessGone } from "./problems.js";
import { newSessionId } from "./sessions.js";
import { counted, said } from "./words.js";

const OUTCOMES = {
  deleted: "Goes",
  withdrawn: "Stays stored, but is no longer recalled",
  restored: "Comes back",
};

function totals({ sessions, messages, memories, facts }) {
  const parts = [
    sessions && counted(sessions, "session"),
    messages && counted(messages, "message"),
    memories && counted(memories, "memory", "memories"),
    facts && counted(facts, "fact"),
  ];
  return parts.filter(Boolean).join(", ") || "nothing";
}

function outcome(preview, name) {
  const { facts, memories, messages } = preview[name];
  const line = (kind, text) => h("li", h("span.key", kind), said("span", text));
  const lines = [
    ...facts.map(({ key, value }) => line("fact", `${key}: ${value}`)),
    ...memories.map(({ text }) => line("memory", text)),
    ...messages.map(({ text }) => line("message", text ?? "(in the archive)")),
  ];
  const title = name === "deleted" ? `${OUTCOMES.deleted}: ${totals(preview)}` : OUTCOMES[name];
  return (
    (lines.length > 0 || name === "deleted") &&
    h(`section.outcome.${name}`, h("h3", title), lines.length > 0 && h("ul.rows", lines))
  );
}

function describe(preview) {
  const outcomes = Object.keys(OUTCOMES).map((name) => outcome(preview, name));
  return [
    outcomes,
    preview.truncated && h("p", "Long lists show only their first 50."),
    h("p", "Everything else stays.", !outcomes.at(-1) && " Nothing comes back."),
  ];
}

const DELETING = { button: "Delete", busy: "Deleting…", danger: true };

/** The dialog's ticked boxes become the query, of the preview and the delete alike. */
function remove(user, target, { after, ...dialog }) {
  const query = (values) => new URLSearchParams(values);
  ask({
    ...DELETING,
    ...dialog,
    async preview(values) {
      const preview = await user.api
        .get(`${target}/delete-preview?${query(values)}`)
        .catch(unlessGone);
      return preview ? describe(preview) : h("p", "It is gone already.");
    },
    act: (values) => user.api.call("DELETE", `${target}?${query(values)}`).catch(unlessGone),
    done() {
      after?.();
      user.watcher.refresh();
    },
  });
}

/** The contexts that the page holds may quote the messages that were deleted. */
function dropContexts(user) {
  user.turns.answers.clear();
  user.inspect();
}

export function deleteFact(user, key) {
  remove(user, path`/v1/facts/${key}`, {
    title: `Delete the fact ${key}?`,
    text: "Its values stay in its history, unless you erase that too.",
    fields: [{ name: "erase", value: "true", type: "checkbox", label: "Erase its history too" }],
  });
}

export function deleteMemory(user, id) {
  remove(user, path`/v1/memories/${id}`, { title: "Delete this memory?" });
}

export function deleteMessage(user, session, id) {
  remove(user, path`/v1/sessions/${session}/messages/${id}`, {
    title: "Delete this message?",
    after() {
      user.turns.drop(id);
      dropContexts(user);
    },
  });
}

export function deleteSession(user, session) {
  remove(user, path`/v1/sessions/${session}`, {
    title: `Delete the session “${user.sessions.titleOf(session)}”?`,
    after() {
      for (const { id } of user.turns.in(session)) user.turns.drop(id);
      user.saved.set(`draft ${session}`, null);
      dropContexts(user);
      user.openSession(newSessionId());
    },
  });
}

export function forget(user) {
  ask({
    ...DELETING,
    title: `Forget ${user.id}?`,
    button: "Forget",
    busy: "Forgetting…",
    preview: async () => [
      h("section.outcome.deleted", h("h3", `Goes: ${totals(await user.api.get("/v1/me"))}`)),
      h("p", "So do their history, their drafts in this browser, and what they wrote in groups."),
      h("p", "Other users stay as they are. Nothing comes back, and this cannot be undone."),
    ],
    act: () => user.api.call("DELETE", "/v1/me"),
    done() {
      user.saved.clear();
      user.switchTo(user.id);
    },
  });
}
