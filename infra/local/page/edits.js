// Every direct change to what is stored. Each asks first, then says what it changed.

import { path, unlessGone } from "./api.js";
import { ask } from "./dialog.js";
import { emit } from "./events.js";

function change(event, send, dialog) {
  ask({
    ...dialog,
    async act(values) {
      await send(values);
      return () => emit(event);
    },
  });
}

const remove = (api, target, event, dialog) =>
  change(event, () => api.call("DELETE", target).catch(unlessGone), {
    button: "Delete",
    danger: true,
    ...dialog,
  });

const quoted = (text) => `“${text.length > 140 ? `${text.slice(0, 140)}…` : text}”`;

export function editFact(api, key, value = "") {
  const keyField = {
    name: "key",
    label: "Key",
    placeholder: "diet",
    pattern: "[\\w:\\-][\\w.:\\-]*",
    title: "Letters, digits and _ - . :",
  };
  const send = (given) =>
    api.call("PUT", path`/v1/facts/${key ?? given.key}`, { value: given.value });
  change("edited", send, {
    title: key ? `Edit ${key}` : "Add a fact",
    text: "Facts are given to the model on every turn.",
    fields: [
      ...(key ? [] : [keyField]),
      { name: "value", label: "Value", value, long: Boolean(key) },
    ],
    button: "Save",
  });
}

export function deleteFact(api, key) {
  remove(api, path`/v1/facts/${key}`, "edited", {
    title: `Delete the fact ${key}?`,
    text: "It is no longer given to the model.",
  });
}

export function addMemory(api) {
  change("edited", (memory) => api.call("POST", "/v1/memories", { memories: [memory] }), {
    title: "Add a memory",
    text: "One sentence that makes sense on its own.",
    fields: [{ name: "text", label: "Text", long: true }],
    button: "Save",
  });
}

export function editMemory(api, { id, text }) {
  change("edited", (wording) => api.call("PATCH", path`/v1/memories/${id}`, wording), {
    title: "Edit this memory",
    text: "The old wording stays in its history.",
    fields: [{ name: "text", label: "Text", long: true, value: text }],
    button: "Save",
  });
}

export function deleteMemory(api, { id, text }) {
  remove(api, path`/v1/memories/${id}`, "edited", {
    title: "Delete this memory?",
    text: `${quoted(text)} will not be learned again from the same messages.`,
  });
}

export function deleteMessage(api, session, id, text) {
  remove(api, path`/v1/sessions/${session}/messages/${id}`, "erased", {
    title: "Delete this message?",
    text: `${quoted(text)} goes, with what was learned only from it.`,
  });
}

export function deleteSession(api, session) {
  remove(api, path`/v1/sessions/${session}`, "ended", {
    title: `Delete ${session}?`,
    text: "Its messages go, with what was learned only from them.",
  });
}

export function forget(api) {
  remove(api, "/v1/me", "ended", {
    title: `Forget ${api.user}?`,
    text: "Every session, message, fact and memory of this user is removed from every store. This cannot be undone.",
    button: "Forget",
  });
}
