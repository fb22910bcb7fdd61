// What a newcomer can do without typing: the empty session, and the sample's things to try.

import { fill, h, syncList } from "./dom.js";
import { offerSample } from "./sample.js";

const TO_TELL = [
  "Hi, I'm Ada. I'm vegetarian and I live in Lisbon.",
  "I adopted a cat called Miso yesterday.",
];
const TO_ASK = ["Suggest a dinner place for me tonight.", "I moved to Porto last week."];
const RECENT = 8;

export function showWelcome(user, place) {
  const recent = user.sessions.recent.slice(0, RECENT);
  // Redrawing would take the focus from a button that has it.
  const drawnFor = JSON.stringify(recent);
  if (place.drawnFor === drawnFor) return;
  place.drawnFor = drawnFor;
  const suggest = (title, texts) => [
    h("h3", title),
    texts.map((text) => h("button.suggestion", { onclick: () => user.chat.send(text) }, text)),
  ];
  const onclick = () => offerSample(user.switchTo);
  const sample = h("button.primary", { onclick }, "Load a sample history");
  fill(
    place,
    h("h2", "See what it remembers"),
    h("p", "Each session starts blank. The memory carries over."),
    recent.length === 0
      ? [sample, suggest("Or tell it something", TO_TELL)]
      : [
          !user.saved.get("tour") && suggest("Ask, or change your mind", TO_ASK),
          h("h3", "Earlier sessions"),
          h("ul.choices", recent.map(user.sessions.row)),
          !user.saved.get("tour") && h("button", { onclick }, "Load a sample history"),
        ],
  );
}

/** Offers the next step of the tour that a sample user starts with. */
export function showTour(user, list) {
  const [next, ...later] = user.saved.get("tour") ?? [];
  syncList(list, next ? [{ id: "next", ...next }] : [], ({ note, text }) => {
    const onclick = ({ detail }) => {
      if (detail > 1 || !user.chat.send(text)) return;
      user.saved.set("tour", later);
      user.chat.draw();
    };
    return h("li", h("button", { onclick }, h("small", note), h("span", text)));
  });
}
