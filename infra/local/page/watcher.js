// Keeps a user's page true to what is stored, and says so when it cannot.

import { fill } from "./dom.js";
import { connect } from "./stack.js";

const FIRST_PAUSE_MS = 250;
const LONGEST_PAUSE_MS = 2000;

export class Watcher {
  #user;
  #seen; // The status that the page was last loaded for.
  #isStale = true;
  #pauseMs = FIRST_PAUSE_MS;
  #wake;

  constructor(user) {
    this.#user = user;
    user.ui.reconnect.onclick = () => this.refresh();
    // Another program may have written to this user meanwhile.
    addEventListener("focus", () => this.refresh(), { signal: user.signal });
    this.#run();
  }

  /** Loads everything again, now. */
  refresh() {
    this.#isStale = true;
    this.#pauseMs = FIRST_PAUSE_MS;
    this.#wake?.();
  }

  /** Takes charge of a load that was started elsewhere: if it fails, it is reported and retried. */
  watch(loading) {
    return loading.catch((error) => this.#fail(error));
  }

  async #run() {
    while (!this.#user.signal.aborted) {
      await this.watch(this.#look());
      if (this.#isStale) continue;
      this.#pauseMs = Math.min(this.#pauseMs * 1.5, LONGEST_PAUSE_MS);
      await new Promise((wake) => setTimeout((this.#wake = wake), this.#pauseMs));
    }
  }

  async #look() {
    const user = this.#user;
    const isQuiet = this.#seen?.pending === 0 && this.#pauseMs === LONGEST_PAUSE_MS;
    // A page that is left open only checks that the stack is there, which touches no store.
    if (isQuiet) return document.hidden || connect();
    if (this.#isStale) this.#seen = null;
    this.#isStale = false;
    // The status comes first: once it says that nothing is pending, the rest is complete.
    const status = await user.api.get("/v1/me");
    if (JSON.stringify(status) === JSON.stringify(this.#seen)) return;
    await user.load();
    this.#seen = status;
    user.memory.showStatus(status);
    user.ui.outage.hidden = true;
  }

  #fail(error) {
    const { ui, memory, signal } = this.#user;
    if (signal.aborted) return;
    this.#seen = null;
    memory.showStatus(null);
    const text = `${error.message} This page keeps trying, and what you typed is safe.`;
    if (ui.outageText.textContent !== text) fill(ui.outageText, text);
    ui.outage.hidden = false;
  }
}
