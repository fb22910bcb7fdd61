// The user and session switchers. The API lists no users, so the browser keeps their ids.

import { ask } from "./dialog.js";
import { byId, fill, h } from "./dom.js";
import { emit } from "./events.js";

const [userPicker, sessionPicker] = ["user", "session"].map(byId);

userPicker.onchange = () => emit("user", userPicker.value);
sessionPicker.onchange = () => emit("session", sessionPicker.value);

byId("new-user").onclick = () =>
  ask({
    title: "Add a user",
    text: "Any id will do, new or one that your app uses. Each user has a memory of their own.",
    fields: [
      {
        name: "id",
        label: "User id",
        maxLength: 255,
        pattern: " *[!-~][ -~]*",
        title: "Printable ASCII characters",
      },
    ],
    button: "Switch",
    act:
      ({ id }) =>
      () =>
        emit("user", id.trim()),
  });

byId("new-session").onclick = () => {
  const taken = valuesOf(sessionPicker);
  let count = taken.length + 1;
  while (taken.includes(`session-${count}`)) count += 1;
  emit("session", `session-${count}`);
  byId("draft").focus();
};

const valuesOf = (picker) => [...picker.options].map((option) => option.value);

function offer(picker, values, chosen) {
  const all = values.includes(chosen) ? values : [chosen, ...values];
  fill(
    picker,
    all.map((value) => h("option", { value }, value)),
  );
  picker.value = chosen;
}

const knownUsers = () => JSON.parse(localStorage.getItem("users") ?? "[]");

export const lastUser = () => localStorage.getItem("user") ?? "ada";

export function pickUser(user) {
  offer(userPicker, knownUsers(), user);
  localStorage.setItem("users", JSON.stringify(valuesOf(userPicker)));
  localStorage.setItem("user", user);
}

export function pickSession(session, sessions = valuesOf(sessionPicker)) {
  offer(sessionPicker, sessions, session);
}
