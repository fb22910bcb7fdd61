// Which panel is in front, when the window is too narrow for all three.

import { byId } from "./dom.js";

const buttons = [...byId("views").children];
const chatIsAlwaysShown = matchMedia("(min-width: 760px)");
let wanted = "chat";

export const currentView = () => wanted;

export function showView(view = wanted) {
  wanted = view;
  const front = view === "chat" && chatIsAlwaysShown.matches ? "context" : view;
  document.body.dataset.view = front;
  for (const button of buttons) button.ariaPressed = button.dataset.view === front;
}

export function showChat() {
  if (!chatIsAlwaysShown.matches) showView("chat");
}

for (const button of buttons) button.onclick = () => showView(button.dataset.view);
chatIsAlwaysShown.onchange = () => showView();
showView();
