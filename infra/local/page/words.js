// How values are put into words, and the small parts that several panels show.

import { h, icon } from "./dom.js";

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

/** Gives each of an item's sources its session's title. */
export const withTitles = ({ sessions }, item) => ({
  ...item,
  sources: item.sources.map(sessions.titled),
  withdrawn_by: item.withdrawn_by && sessions.titled(item.withdrawn_by),
});

function sourceLink(user, source, text = source.title) {
  const title = `Show the message in ${source.title}`;
  const onclick = ({ target }) => {
    target.closest("dialog")?.close();
    user.showSource(source);
  };
  return h(
    "button.link",
    { title, ariaLabel: title, onclick },
    icon("source"),
    said("span.brief", text),
  );
}

export function sourceLinks(user, sources, most = 2) {
  if (!sources.length) return h("span", "saved directly");
  return [
    sources.slice(0, most).map((source) => sourceLink(user, source)),
    sources.length > most && h("span", `and ${sources.length - most} more`),
  ];
}

/** The card of a memory, or of one value of a fact, that has been through `withTitles`. */
export function statement(user, item, mostSources) {
  return h(
    item.outdated ? "li.outdated" : "li",
    said("p", item.text),
    h(
      "div.meta",
      item.outdated && tag(item.withdrawn_by ? "forgotten" : "outdated", "warn"),
      item.type === "instruction" && tag("instruction", "accent"),
      item.pinned && tag("pinned", "accent"),
      item.agent && tag(`agent ${item.agent}`, "agent"),
      day(item.said_at),
      item.ends_at && h("span", "ends ", day(item.ends_at)),
      sourceLinks(user, item.sources, mostSources),
      item.withdrawn_by && sourceLink(user, item.withdrawn_by, "the request to forget"),
    ),
  );
}

const WITHOUT = {
  window: "The window did not come from Redis, or could not be written there.",
  facts: "The facts did not come from Redis, or could not be written there.",
  embedding: "The embedding model did not answer, so recall used keywords alone.",
  recall: "Postgres did not answer, so nothing was recalled.",
  store: "Postgres did not take the turn. It waits in the queue.",
  queue: "The queue did not take the job, so extraction comes later.",
  archive: "The archive did not answer, so old messages may be missing.",
  index: "Long text is stored, but only its start can be found until the worker has indexed it.",
};

export function degradedNotice(degraded) {
  const lines = degraded.map((part) => h("p", h("b", `Degraded: ${part}. `), WITHOUT[part]));
  return lines.length > 0 && h("div.notice.warn", lines);
}
