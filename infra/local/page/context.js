// The Context panel: what the model was given for one reply, and why.

import { byId, fill, h } from "./dom.js";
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

export const BUDGET_TOKENS = 4000;

/** `turn` is {question, reply}, or nothing for the empty state. */
export function showContext(turn) {
  const panel = byId("given");
  const context = turn?.reply.context;
  panel.scrollTop = 0;
  if (!context) return fill(panel, nothingYet(turn));
  fill(
    panel,
    h("p.asked", "For ", said("q", turn.question)),
    degradedNotice(turn.reply.degraded),
    h("div.gauges", tokens(context), timings(context.timings_ms)),
    group(
      "Facts",
      "redis",
      "Given whole, on every turn.",
      "ul.chips",
      Object.entries(context.facts).map(fact),
    ),
    context.standing.length > 0 &&
      group(
        "Standing",
        "postgres",
        "Given whatever the question.",
        "ul.cards",
        context.standing.map(hit),
      ),
    group(
      "Recalled",
      "postgres",
      "Best matches by meaning, keywords and date.",
      "ul.cards",
      context.recalled.map(hit),
    ),
    context.digests.length > 0 &&
      group(
        "Past sessions",
        "postgres",
        "What each was about, decided and left open.",
        "ul.cards",
        context.digests.map(digest),
      ),
    context.summary &&
      group("Summary", "redis", "What has left the window.", "ul.rows", [
        said("li", context.summary),
      ]),
    group(
      "Window",
      "redis",
      "This session's latest messages, word for word.",
      "ol.rows",
      context.messages.map(line),
    ),
    asSent("In the system prompt", context.system_parts.stable),
    asSent("Before the question", context.system_parts.per_turn),
  );
}

const asSent = (place, text) =>
  text && h("details", h("summary", `${place}, as sent`), h("pre", text));

function nothingYet(turn) {
  const text = turn
    ? "This reply was stored already, so no context was built for it."
    : "Send a message to see the facts, recalled items and window that go with it, and what each cost.";
  return h("div.empty", h("h3", "No context yet"), h("p", text));
}

function group(title, tier, why, list, items) {
  return h(
    "section.group",
    h("h3", title, h("span.count", items.length)),
    h(`span.tier.${tier}`, TIERS[tier]),
    h("p.why", why),
    items.length > 0 && h(list, items),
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

const fact = ([key, value]) => h("li", h("span.key", key), said("span", value));

const line = (message) =>
  h(
    "li",
    h("span.key", message.name ?? message.role),
    h("span.brief", { dir: "auto", title: textOf(message) }, textOf(message)),
  );

const digest = ({ session_id, title, text, started_at }) =>
  h("li", said("p", text), h("div.meta", said("b", title ?? session_id), day(started_at)));

function reason({ why, score }) {
  if (why) return h("span.score", why);
  return score === 0
    ? h("span.score", { title: "Given unscored, because the worker has yet to read it" }, "unread")
    : h("span.score", { title: "Score: higher is a better match" }, score.toFixed(2));
}

function hit(found) {
  return h(
    found.outdated ? "li.outdated" : "li",
    said("p", found.text),
    reason(found),
    h(
      "div.meta",
      tag(
        found.kind === "memory" ? "memory" : `${found.role} said`,
        found.kind === "memory" ? "accent" : "plain",
      ),
      found.outdated && tag("outdated", "warn"),
      day(found.said_at),
      sourceLinks(found.sources),
    ),
  );
}
