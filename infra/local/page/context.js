// The Context panel: what the model was given for one reply, and why.

import { fill, h } from "./dom.js";
import { BUDGET_TOKENS } from "./turns.js";
import {
  counted,
  day,
  degradedNotice,
  milliseconds,
  number,
  said,
  sourceLinks,
  tag,
  textOf,
} from "./words.js";

/** `answer` is {question, reply}, or nothing for the empty state. */
export function showContext(user, answer) {
  const panel = user.ui.given;
  const context = answer?.reply.context;
  panel.scrollTop = 0;
  if (!context) return fill(panel, nothingYet(answer));
  const hits = (found) =>
    h(
      "ul.cards",
      found.map((one) => hit(user, one)),
    );
  const facts = [
    ...Object.entries(context.facts).map((entry) => fact(entry)),
    ...Object.entries(context.group_facts).flatMap(([name, theirs]) =>
      Object.entries(theirs).map((entry) => fact(entry, name)),
    ),
  ];
  fill(
    panel,
    h("p.asked", "For ", said("q", answer.question)),
    degradedNotice(answer.reply.degraded),
    group("Facts", "redis", "Given on every turn.", h("ul.chips", facts)),
    context.standing.length > 0 &&
      group("Standing", "postgres", "Given whatever the question.", hits(context.standing)),
    group(
      "Recalled",
      "postgres",
      context.recalled.length > 0
        ? "Best matches by meaning, keywords and date."
        : "Nothing from outside this session's window bears on the question.",
      hits(context.recalled),
    ),
    context.digests.length > 0 &&
      group(
        "Past sessions",
        "postgres",
        "The question looks back, so it gets what each was about.",
        h("ul.cards", context.digests.map(digest)),
      ),
    context.summary &&
      group(
        "Summary",
        "redis",
        "What has left the window.",
        h("ul.rows", said("li", context.summary)),
      ),
    group(
      "Window",
      "redis",
      "This session's latest messages, word for word.",
      h("ol.rows", context.messages.map(line)),
    ),
    h("div.gauges", tokens(context), timings(context.timings_ms)),
    asSent("In the system prompt", context.system_parts.stable),
    asSent("Before the question", context.system_parts.per_turn),
  );
}

const asSent = (place, text) =>
  text && h("details", h("summary", `${place}, as sent`), h("pre", text));

function nothingYet(answer) {
  const text = answer
    ? "This reply was stored already, so no context was built for it."
    : "Send a message to see what the model is given with it, and why.";
  return h("div.empty", h("h3", "No context yet"), h("p", text));
}

function group(title, tier, why, list) {
  return h(
    "section.group",
    h("h3", title, h("span.count", list.children.length)),
    h(`span.tier.${tier}`, TIERS[tier]),
    h("p.why", why),
    list,
  );
}

function bar(tone, start, share) {
  const filled = h(`span.${tone}`);
  Object.assign(filled.style, { marginLeft: `${start * 100}%`, width: `${share * 100}%` });
  return h("span.bar", filled);
}

function tokens(context) {
  return h(
    "div.tokens",
    h("b", number(context.tokens)),
    h("span", `of ${counted(BUDGET_TOKENS, "token")}`),
    bar("ink", 0, context.tokens / BUDGET_TOKENS),
  );
}

const TIERS = { redis: "Redis", embedding: "Embedding", postgres: "Postgres" };

/** A waterfall: Redis is read while the query is embedded and then searched for. */
function timings({ redis = 0, embedding = 0, postgres = 0 }) {
  const total = Math.max(redis, embedding + postgres) || 1;
  const spans = { redis: [0, redis], embedding: [0, embedding], postgres: [embedding, postgres] };
  const rows = Object.entries(spans).flatMap(([tier, [start, ms]]) => [
    h("span", TIERS[tier]),
    bar(tier, start / total, ms / total),
    h("b", milliseconds(ms)),
  ]);
  return h("div.timings", rows);
}

const groupTag = (name) => name && tag(`group ${name}`, "agent");

const fact = ([key, value], groupName) =>
  h("li", groupTag(groupName), h("span.key", key), said("span", value));

const line = (message) =>
  h(
    "li",
    h("span.key", message.name ?? message.role),
    h("span.brief", { dir: "auto", title: textOf(message) }, textOf(message)),
  );

const digest = ({ session_id, title, text, started_at }) =>
  h("li", said("p", text), h("div.meta", said("b", title ?? session_id), day(started_at)));

const STANDING = {
  instruction: "An instruction",
  pinned: "Pinned",
  ongoing: "True now, or coming up",
};

function reason({ why, score, outdated }) {
  if (why) return h("b.reason", STANDING[why]);
  if (score === 0) return h("b.reason", "Not yet read by the worker");
  const title = "A higher score is a better match. It compares only the lines of one context.";
  return h("b.reason", { title }, `Match ${score.toFixed(2)}`, outdated && ", marked outdated");
}

function hit(user, found) {
  return h(
    found.outdated ? "li.outdated" : "li",
    said("p", found.text),
    h(
      "div.meta",
      reason(found),
      found.kind === "message" && tag(`${found.name ?? found.role} said`),
      day(found.said_at),
      // A group's messages are not in this user's sessions.
      groupTag(found.group) ?? sourceLinks(user, found.sources.map(user.sessions.titled)),
    ),
  );
}
