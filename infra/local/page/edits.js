// The dialogs that add or change a fact or a memory.

import { path } from "./api.js";
import { ask } from "./dialog.js";
import { unlessGone } from "./problems.js";
import { scopeOf } from "./scope.js";

const save = (user, dialog) =>
  ask({ button: "Save", busy: "Saving…", done: () => user.watcher.refresh(), ...dialog });

const storedFact = ({ api }, key) => api.get(path`/v1/facts/${key}`).catch(unlessGone);

export function addFact(user) {
  save(user, {
    title: "Add a fact",
    text: "Facts are given to the model on every turn.",
    fields: [
      {
        name: "key",
        label: "Key",
        placeholder: "diet",
        pattern: "[\\w:\\-][\\w.:\\-]*",
        title: "Letters, digits and _ - . :",
      },
      { name: "value", label: "Value" },
    ],
    // The server is asked, because it takes `Diet` and `diet` for one key.
    async warn({ key, value }) {
      const old = await storedFact(user, key);
      if (!old?.value || old.value === value) return null;
      return `${old.key} is already “${old.value}”. Replacing it moves that to its history.`;
    },
    despite: "Replace",
    act: ({ key, value }) => user.api.call("PUT", path`/v1/facts/${key}`, { value }),
  });
}

export function editFact(user, key, value) {
  save(user, {
    title: `Edit ${key}`,
    text: "The old value stays in its history. If it is a list, put commas between the items.",
    fields: [{ name: "value", label: "Value", value, long: true }],
    async act(given) {
      const isList = given.value !== value && (await storedFact(user, key))?.items;
      const items = given.value
        .split(",")
        .map((item) => item.trim())
        .filter(Boolean);
      await user.api.call("PUT", path`/v1/facts/${key}`, { value: isList ? items : given.value });
    },
  });
}

const memoryFields = ({ text = "", type, pinned = false } = {}) => [
  { name: "text", label: "Text", long: true, value: text },
  { name: "pinned", label: "Pinned: give it on every turn", type: "checkbox", checked: pinned },
  {
    name: "instruction",
    label: "An instruction: it says how to answer",
    type: "checkbox",
    checked: type === "instruction",
  },
];

const flagsOf = ({ pinned, instruction }) => ({
  pinned: Boolean(pinned),
  type: instruction ? "instruction" : "note",
});

export function addMemory(user) {
  const inUse = scopeOf(user, user.chat.session).agent;
  const agent = inUse === "*" ? null : inUse;
  save(user, {
    title: agent ? `Add a memory for the agent ${agent}` : "Add a memory",
    text: "One sentence that makes sense on its own.",
    fields: memoryFields(),
    act(given) {
      const memories = [{ text: given.text, ...flagsOf(given) }];
      return user.api.call("POST", "/v1/memories", { memories, agent });
    },
  });
}

export function editMemory(user, memory) {
  save(user, {
    title: "Edit this memory",
    text: "The old wording stays in its history.",
    fields: memoryFields(memory),
    act(given) {
      const wording = given.text !== memory.text && { text: given.text };
      return user.api.call("PATCH", path`/v1/memories/${memory.id}`, {
        ...wording,
        ...flagsOf(given),
      });
    },
  });
}
