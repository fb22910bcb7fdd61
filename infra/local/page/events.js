// How the panels tell each other what happened. main.js decides what follows.

const bus = new EventTarget();

export const emit = (name, detail) => bus.dispatchEvent(new CustomEvent(name, { detail }));

export const on = (name, listener) => bus.addEventListener(name, (event) => listener(event.detail));
