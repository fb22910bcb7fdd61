// The dialogs that say where something came from: a fact's or memory's past, and what a message taught.

import { path } from "./api.js";
import { show } from "./dialog.js";
import { h } from "./dom.js";
import { unlessGone } from "./problems.js";
import { said, statement, textOf, withTitles } from "./words.js";

const MOST_TAUGHT = 20;

const cards = (user, title, items) =>
  items.length > 0 && [
    h("h3", title),
    h(
      "ul.cards",
      items.map((item) => statement(user, withTitles(user, item), Infinity)),
    ),
  ];

const past = (user, items) => cards(user, "Before", items) || h("p", "It has replaced nothing.");

export function showFact(user, key) {
  show({
    title: `The fact ${key}`,
    async load() {
      const fact = await user.api.get(path`/v1/facts/${key}`);
      const earlier = fact.history.map((old) => ({
        ...old,
        text: old.value ?? "(unset)",
        outdated: true,
      }));
      return [
        fact.value
          ? cards(user, "Now", [{ ...fact, text: fact.value }])
          : h("p", "It has no value now."),
        past(user, earlier),
      ];
    },
  });
}

export function showMemory(user, id) {
  show({
    title: "This memory's history",
    async load() {
      const memory = await user.api.get(path`/v1/memories/${id}`);
      return [cards(user, "This memory", [memory]), past(user, memory.replaced)];
    },
  });
}

export function showTaught(user, message) {
  const { facts, memories, reason } = message.extraction;
  const read = async (targets) => {
    const reading = targets
      .slice(0, MOST_TAUGHT)
      .map((target) => user.api.get(target).catch(unlessGone));
    return (await Promise.all(reading)).filter(Boolean);
  };
  const isSource = ({ session_id, message_id }) =>
    session_id === message.session && message_id === message.id;
  // The value that this message gave the fact, which may since have been replaced.
  const asTaught = (fact) => {
    const value = [fact, ...fact.history].find(({ sources }) => sources.some(isSource)) ?? fact;
    return { ...value, text: `${fact.key}: ${value.value ?? "(unset)"}`, outdated: value !== fact };
  };
  show({
    title: "What this message taught",
    async load() {
      const [itsFacts, itsMemories] = await Promise.all([
        read(facts.map((key) => path`/v1/facts/${key}`)),
        read(memories.map((id) => path`/v1/memories/${id}`)),
      ]);
      return [
        h("p.asked", said("q", textOf(message))),
        reason && h("p", reason),
        cards(user, "Facts", itsFacts.map(asTaught)),
        cards(user, "Memories", itsMemories),
        Math.max(facts.length, memories.length) > MOST_TAUGHT &&
          h("p", `Only the first ${MOST_TAUGHT} of each are shown.`),
      ];
    },
  });
}
