// What the browser keeps for one user across reloads: their place, choices and unsent text.

export class Saved {
  #prefix;

  constructor(user) {
    this.#prefix = `${JSON.stringify(user)} `;
  }

  get(name) {
    return JSON.parse(localStorage.getItem(this.#prefix + name));
  }

  /** An empty value removes it. */
  set(name, value) {
    if (value) localStorage.setItem(this.#prefix + name, JSON.stringify(value));
    else localStorage.removeItem(this.#prefix + name);
  }

  /** The [rest of the name, value] of all whose names begin with `start`. */
  entries(start) {
    return Object.keys(localStorage)
      .filter((key) => key.startsWith(this.#prefix + start))
      .map((key) => key.slice(this.#prefix.length + start.length))
      .map((rest) => [rest, this.get(start + rest)]);
  }

  clear() {
    for (const [name] of this.entries("")) this.set(name, null);
  }
}
