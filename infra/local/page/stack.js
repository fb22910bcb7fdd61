// The running stack: this run's key, and what the stack is made of.

import { byId, fill, h } from "./dom.js";
import { checked } from "./problems.js";

let key;

export const currentKey = async () => key ?? connect();

/** Gets the key again. A new one means a new run, which may have other models. */
export async function connect() {
  const response = await checked(fetch("/playground/setup", { headers: { "X-Playground": "1" } }));
  const setup = await response.json();
  if (setup.key !== key) showParts(setup);
  return (key = setup.key);
}

function showParts({ offline, parts, modelKeys }) {
  const advice = `For real replies and extraction, put ${modelKeys.join(" or ")} in a file and run `;
  const rows = Object.entries(parts).map(([part, source]) =>
    h("li", h("span.key", part), h("span", source)),
  );
  fill(
    byId("about"),
    h("ul.rows", rows),
    offline && h("p", advice, h("code", "twotier dev --env-file FILE")),
  );
  fill(
    byId("mode"),
    offline
      ? ["Offline", h("span", ": fixed replies, extraction by rules")]
      : ["Model", h("span", `: ${parts.Model}`)],
  );
  byId("mode").classList.toggle("warn", offline);
  byId("mode").hidden = false;
}
