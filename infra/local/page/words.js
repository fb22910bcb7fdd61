// How values are put into words, and the small parts that several panels show.

import { h, icon } from "./dom.js";
import { emit } from "./events.js";

export const number = (value) => value.toLocaleString("en");

export const counted = (count, one, many = `${one}s`) =>
  `${number(count)} ${count === 1 ? one : many}`;

export const milliseconds = (value) =>
  `${value < 10 ? value.toFixed(1) : number(Math.round(value))} ms`;

export function day(time) {
  const date = new Date(time);
  const text = date.toLocaleDateString(undefined, { dateStyle: "medium" });
  return h("time", { dateTime: time, title: date.toLocaleString() }, text);
}

export function textOf({ content }) {
  if (typeof content === "string") return content;
  const describe = {
    text: (part) => part.text,
    tool_call: (part) => `${part.name}(${JSON.stringify(part.input)})`,
    tool_result: (part) => JSON.stringify(part.output),
    file: (part) => `[file: ${part.name ?? part.media_type}]`,
  };
  return content.map((part) => describe[part.type](part)).join("\n");
}

export const said = (selector, text) => h(selector, { dir: "auto" }, text);

export const tag = (text, tone = "plain") => h(`span.tag.${tone}`, text);

export function sourceLinks(sources) {
  if (!sources.length) return [h("span", "saved directly")];
  return sources.map((source) => {
    const title = `Show the message in ${source.session_id}`;
    const onclick = () => emit("source", source);
    return h(
      "button.link",
      { title, ariaLabel: title, onclick },
      icon("source"),
      h("span", source.session_id),
    );
  });
}

const WITHOUT = {
  window: "The window did not come from Redis, or could not be written there.",
  facts: "The facts did not come from Redis, or could not be written there.",
  embedding: "The embedding model did not answer, so recall used keywords alone.",
  recall: "Postgres did not answer, so nothing was recalled.",
  store: "Postgres did not take the turn. It waits in the queue.",
  queue: "The queue did not take the job, so extraction comes later.",
};

export function degradedNotice(degraded) {
  const lines = degraded.map((part) => h("p", h("b", `Degraded: ${part}. `), WITHOUT[part]));
  return lines.length > 0 && h("div.notice.warn", lines);
}
