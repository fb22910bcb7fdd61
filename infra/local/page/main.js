// Starts the page, and switches between users. The browser keeps the ids that were added.

import { ask } from "./dialog.js";
import { byId, fill, h } from "./dom.js";
import { offerSample } from "./sample.js";
import { User } from "./user.js";

const FIRST_USER = "ada";
const picker = byId("user");
let user;

const knownUsers = () => JSON.parse(localStorage.getItem("users") ?? "[]");

function switchTo(id) {
  const ids = [...new Set([...knownUsers(), id])];
  localStorage.setItem("users", JSON.stringify(ids));
  localStorage.setItem("user", id);
  fill(
    picker,
    ids.map((value) => h("option", { value, selected: value === id }, value)),
  );
  user?.close();
  user = new User(id, switchTo);
}

picker.onchange = () => switchTo(picker.value);
byId("sample").onclick = () => offerSample(switchTo);
byId("new-user").onclick = () =>
  ask({
    title: "Add a user",
    text: "Any id will do, new or one that your app uses. Each user has a memory of their own.",
    fields: [{ name: "id", label: "User id", maxLength: 255, pattern: ".*\\S.*" }],
    button: "Switch",
    done: ({ id }) => switchTo(id.trim()),
  });

switchTo(localStorage.getItem("user") ?? FIRST_USER);
