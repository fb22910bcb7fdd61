// Six weeks of made-up chats, recorded through the API as an app would record them.

import { Api, path } from "./api.js";
import { ask } from "./dialog.js";
import { Saved } from "./saved.js";

const GROUP = "sample-club";
const GROUP_FACTS = { club_run: "Saturdays" };

// The user and the assistant take turns.
const SESSIONS = [
  {
    title: "Getting started",
    daysAgo: 42,
    lines: [
      "Hi, I'm Maya. I'm a nurse and I live in Leeds.",
      "Nice to meet you, Maya.",
      "Always use metric units.",
      "Metric it is.",
    ],
  },
  {
    title: "Dinner after a night shift",
    daysAgo: 35,
    lines: [
      "I'm vegetarian and I'm allergic to peanuts. What can I cook after a night shift?",
      "Try a chickpea and spinach curry. It takes 20 minutes.",
      "I love Thai food.",
      "Then make a green curry with tofu, and check the paste for peanuts.",
    ],
  },
  {
    title: "Half marathon plan",
    daysAgo: 27,
    lines: [
      "I'm training for a half marathon in the spring. How should I start?",
      "Run three times a week, and add 1 km to your long run each weekend.",
      "My left knee hurts on hills.",
      "Keep to flat routes for now, and shorten your stride.",
    ],
  },
  {
    title: "Strength work",
    agent: "coach",
    daysAgo: 23,
    lines: ["I own a 12 kg kettlebell.", "Start with three sets of ten squats, twice a week."],
  },
  {
    title: "A new dog",
    daysAgo: 19,
    lines: [
      "I adopted a greyhound called Biscuit yesterday.",
      "Congratulations! Two short walks a day will do.",
      "I'm interviewing for a job at a private clinic.",
      "Good luck. Shall we practise some questions?",
    ],
  },
  {
    title: "Some changes",
    daysAgo: 10,
    lines: [
      "I moved to York last week.",
      "Welcome to York. The riverside paths are good for running.",
      "I'm vegan now.",
      "Then use coconut milk in place of yoghurt.",
    ],
  },
  {
    title: "Second thoughts",
    daysAgo: 4,
    lines: ["Forget what I said about the private clinic.", "I won't bring it up again."],
  },
  {
    title: "A short trip",
    daysAgo: 1,
    lines: ["I'm in Lisbon for the next two weeks.", "Enjoy it."],
  },
];

// Each step says what to look at, and then offers the next message.
const TOUR = [
  {
    note: "Maya has chatted for six weeks. See what a new session recalls:",
    text: "Plan a running route for this weekend.",
  },
  {
    note: "Context has her training from weeks ago. Ask about a thing that changed:",
    text: "Where do I live now?",
  },
  {
    note: "Context has York, and Leeds is outdated. Now correct something:",
    text: "I work as a midwife now.",
  },
  {
    note: "Watch her occupation change in Memory. Now have it forget:",
    text: "Forget what I said about Lisbon.",
  },
  {
    note: "Memory marks the trip as forgotten. Check that it stays out of Context:",
    text: "Am I travelling at the moment?",
  },
];

export function offerSample(switchTo) {
  // A new user each time, because the stores may hold real ones.
  const user = `maya-${crypto.randomUUID().slice(0, 4)}`;
  ask({
    title: "Load a sample history",
    text: "This adds a new user, Maya, with six weeks of chats. She moves house, changes her diet and asks for something to be forgotten. If you have set a model key, that model reads them.",
    button: "Load",
    busy: "Loading…",
    act: () => record(user),
    done() {
      const saved = new Saved(user);
      saved.set("scope", { groups: [GROUP] });
      saved.set("outdated", true);
      saved.set("tour", TOUR);
      switchTo(user);
    },
  });
}

/** Safe to repeat after a failure, since each message has an id. */
async function record(user) {
  const [api, group] = [new Api({ user }), new Api({ group: GROUP })];
  for (const [key, value] of Object.entries(GROUP_FACTS))
    await group.call("PUT", path`/v1/facts/${key}`, { value });
  for (const { title, agent, daysAgo, lines } of SESSIONS) {
    const session = path`/v1/sessions/${`sample-${daysAgo}`}`;
    const messages = lines.map((content, position) => ({
      id: `m${position}`,
      role: position % 2 ? "assistant" : "user",
      content,
      created_at: new Date(Date.now() - daysAgo * 86_400_000 + position * 1000),
    }));
    await api.call("POST", `${session}/messages`, { messages, agent });
    await api.call("PATCH", session, { title });
  }
}
