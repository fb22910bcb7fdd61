// Owns all that the page holds of one user: their elements, requests, timers and open session.
// Switching user makes a new one, so nothing has to be cleared.

import { Api } from "./api.js";
import { Chat } from "./chat.js";
import { showContext } from "./context.js";
import { deleteSession } from "./deletes.js";
import { byId, fill, h, icon, mount, noteFocus } from "./dom.js";
import { MemoryPanel } from "./memory.js";
import { Saved } from "./saved.js";
import { newSessionId, Sessions } from "./sessions.js";
import { Turns } from "./turns.js";
import { currentView, showChat, showView } from "./views.js";
import { Watcher } from "./watcher.js";

export class User {
  #life = new AbortController();
  #inspected;

  /** `switchTo(id)` replaces this user with another, or with a fresh copy. */
  constructor(id, switchTo) {
    const { signal } = this.#life;
    Object.assign(this, { id, switchTo, signal });
    this.ui = mount("user-template", byId("user-slot"));
    this.api = new Api({ user: id, signal });
    this.saved = new Saved(id);
    this.sessions = new Sessions(this);
    this.turns = new Turns(this);
    this.memory = new MemoryPanel(this);
    this.#showSession({ session: this.saved.get("session") ?? newSessionId() });
    this.inspect();
    this.watcher = new Watcher(this);

    this.ui.sessions.onclick = () => this.sessions.choose();
    this.ui.newSession.onclick = () => this.openSession(newSessionId());
    this.ui.deleteSession.onclick = () => deleteSession(this, this.chat.session);
    this.ui.chat.onkeydown = ({ key }) => {
      if (key === "Escape") this.turns.stop(this.chat.session);
    };
    if (document.activeElement === document.body) this.chat.focus();
  }

  close() {
    this.#life.abort();
  }

  /** Reads all that is shown again. Sessions come first, because the rest shows their titles. */
  async load() {
    await this.sessions.load();
    await Promise.all([this.chat.load(), this.memory.load()]);
  }

  openSession(session) {
    this.#showSession({ session });
    this.inspect(this.turns.lastAnswerIn(session));
    this.chat.focus();
    this.watcher.watch(this.chat.load());
  }

  /** Goes to a message. The context stays, and a button leads back. */
  showSource({ session_id, message_id }) {
    const { back } = this.ui;
    if (back.hidden) this.#offerWayBack();
    if (session_id !== this.chat.session) this.#showSession({ session: session_id });
    back.hidden = false;
    showChat();
    this.watcher.watch(this.chat.reveal(message_id));
  }

  /** Shows what the model was given for an answer, or that there is nothing to show. */
  inspect(answer) {
    this.#inspected = answer;
    showContext(this, answer);
    this.chat.draw();
  }

  isInspected(replyId) {
    return this.#inspected?.reply.reply_id === replyId;
  }

  #showSession(place) {
    this.saved.set("session", place.session);
    this.ui.back.hidden = true;
    this.chat = new Chat(this, place);
    this.chat.draw();
  }

  #offerWayBack() {
    const { back } = this.ui;
    const [place, view, restoreFocus] = [this.chat.place(), currentView(), noteFocus()];
    fill(back, icon("back"), h("span.brief", "Back to where you were"));
    back.onclick = () => {
      back.blur();
      this.#showSession(place);
      showView(view);
      restoreFocus();
      this.watcher.watch(this.chat.load());
    };
  }
}
