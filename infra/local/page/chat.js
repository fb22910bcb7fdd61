// One open session: its transcript, read from the end, and its draft.

import { oneAtATime, path } from "./api.js";
import { submitOnEnter } from "./dialog.js";
import { fill, mount, rowOf, syncList } from "./dom.js";
import { messageRow, rowsOf } from "./messages.js";
import { chooseScope, describeScope } from "./scope.js";
import { unansweredIn } from "./turns.js";
import { showTour, showWelcome } from "./welcome.js";

const PAGE = 50;

export class Chat {
  #user;
  #ui;
  #stored; // {messages, unanswered}, once loaded
  #unread; // How many of the oldest messages are left out.
  #scrollTop; // Where to open, if not at the end.

  constructor(user, { session, unread, scrollTop }) {
    this.session = session;
    [this.#user, this.#unread, this.#scrollTop] = [user, unread, scrollTop];
    const ui = (this.#ui = mount("session-template", user.ui.sessionSlot));
    this.#setDraft(user.saved.get(`draft ${session}`) ?? "");
    ui.draft.oninput = () => user.saved.set(`draft ${session}`, ui.draft.value);
    ui.draft.onkeydown = submitOnEnter;
    ui.composer.onsubmit = (event) => {
      event.preventDefault();
      if (this.send(ui.draft.value)) this.#setDraft("");
    };
    // Stop takes the place of Send, so it gets the second half of a double click.
    ui.stop.onclick = ({ detail }) => {
      if (detail < 2) user.turns.stop(session);
    };
    ui.scope.onclick = () => chooseScope(user, session);
    ui.earlier.onclick = () => user.watcher.watch(this.#showEarlier());
  }

  /** What a new Chat needs to open as this one is now. */
  place() {
    return { session: this.session, unread: this.#unread, scrollTop: this.#ui.scroller.scrollTop };
  }

  /** Not on a touch screen, where it would bring up the keyboard. */
  focus() {
    const target = matchMedia("(hover: none) and (pointer: coarse)").matches ? "send" : "draft";
    this.#ui[target].focus();
  }

  /** False if it cannot send now. */
  send(text) {
    const { turns } = this.#user;
    if (!text.trim() || turns.isWriting(this.session)) return false;
    this.focus();
    turns.ask(this.session, text);
    return true;
  }

  /** Moves a message that was not sent back into the draft. */
  takeBack(id, text) {
    this.#setDraft([text, this.#ui.draft.value].filter(Boolean).join("\n"));
    this.#user.turns.drop(id);
    this.draw();
    this.#ui.draft.focus();
  }

  load = oneAtATime(async () => {
    const { api, sessions, turns } = this.#user;
    const afterListing = turns.beforeListing(this.session);
    const total = (await sessions.loadOne(this.session))?.messages ?? 0;
    this.#unread = Math.max(0, Math.min(this.#unread ?? Infinity, total - PAGE));
    const { items } = await api.list(path`/v1/sessions/${this.session}/messages`, "messages", {
      order: "desc",
      most: this.#unread ? total - this.#unread : Infinity,
    });
    const isFirst = !this.#stored;
    this.#stored = { messages: items.reverse(), unanswered: await unansweredIn(items) };
    afterListing(items, this.#stored.unanswered);
    this.draw({ toEnd: isFirst });
    if (isFirst && this.#scrollTop !== undefined) this.#ui.scroller.scrollTop = this.#scrollTop;
  });

  async reveal(messageId) {
    const found = () => rowOf(this.#ui.messages, messageId);
    await this.load();
    for (let step = 200; !found() && this.#unread > 0; step *= 2) {
      this.#unread -= step;
      await this.load();
    }
    found()?.scrollIntoView({ block: "center" });
    found()?.focus();
  }

  /** Keeps the newest text in view, unless the reader has scrolled up. */
  draw({ toEnd = false } = {}) {
    const [user, ui] = [this.#user, this.#ui];
    if (user.chat !== this) return;
    const { scrollHeight, scrollTop, clientHeight } = ui.scroller;
    const rows = rowsOf(user, this.session, this.#stored);
    syncList(ui.messages, rows, (row) => messageRow(user, row));
    ui.earlier.hidden = !(this.#unread > 0);
    ui.welcome.hidden = !this.#stored || rows.length > 0;
    if (!ui.welcome.hidden) showWelcome(user, ui.welcome);
    showTour(user, ui.tour);
    this.#drawControls();
    const wasAtEnd = scrollHeight - scrollTop - clientHeight < 40;
    if (rows.length > 0 && (toEnd || wasAtEnd)) ui.scroller.scrollTop = ui.scroller.scrollHeight;
  }

  #drawControls() {
    const [user, ui] = [this.#user, this.#ui];
    const isWriting = user.turns.isWriting(this.session);
    const hadFocus = document.activeElement === (isWriting ? ui.send : ui.stop);
    [ui.send.hidden, ui.stop.hidden] = [isWriting, !isWriting];
    if (hadFocus) (isWriting ? ui.stop : ui.send).focus();
    ui.scope.textContent = describeScope(user, this.session);
    fill(
      user.ui.title,
      user.sessions.get(this.session) ? user.sessions.titleOf(this.session) : "New session",
    );
    user.ui.deleteSession.disabled = !user.sessions.get(this.session);
  }

  async #showEarlier() {
    const { scroller, messages } = this.#ui;
    const first = messages.firstElementChild;
    const top = first.getBoundingClientRect().top;
    this.#unread -= PAGE;
    await this.load();
    const same = rowOf(messages, first.dataset.id);
    if (same) scroller.scrollTop += same.getBoundingClientRect().top - top;
    same?.previousElementSibling?.focus({ preventScroll: true });
  }

  #setDraft(text) {
    this.#ui.draft.value = text;
    this.#user.saved.set(`draft ${this.session}`, text);
  }
}
