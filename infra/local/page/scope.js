// The agent and groups that a user's questions are asked with.

import { ask } from "./dialog.js";
import { newSessionId } from "./sessions.js";

const ALL_AGENTS = "*";

/** A stored session keeps the agent that it began with. The chosen one is for new sessions. */
export function scopeOf({ saved, sessions }, session) {
  const { agent = null, groups = [] } = saved.get("scope") ?? {};
  const stored = sessions.get(session);
  return { agent: stored && agent !== ALL_AGENTS ? stored.agent : agent, groups };
}

export function describeScope(user, session) {
  const { agent, groups } = scopeOf(user, session);
  const reading = agent === ALL_AGENTS ? "All agents" : `Agent: ${agent ?? "none"}`;
  return `${reading} · Groups: ${groups.join(", ") || "none"}`;
}

export function chooseScope(user, session) {
  const now = scopeOf(user, session);
  const chosen = ({ agent, groups }) => ({
    agent: agent.trim() || null,
    groups: groups
      .split(",")
      .map((group) => group.trim())
      .filter(Boolean),
  });
  ask({
    title: "Agent and groups",
    fields: [
      {
        name: "agent",
        label: "Agent",
        hint: "An agent recalls its own sessions, and those that have no agent. * recalls every agent's. A session keeps its agent, so another one starts a new session.",
        value: now.agent ?? "",
        suggestions: [...user.sessions.agents(), ALL_AGENTS],
        required: false,
      },
      {
        name: "groups",
        label: "Groups",
        hint: "Up to five, with commas between them. Their facts and memories are read too. Nothing is written to them.",
        value: now.groups.join(", "),
        required: false,
      },
    ],
    button: "Use",
    // A context changes nothing, and is refused for the same names as a chat would be.
    act: (values) => user.api.call("POST", "/v1/context", { ...chosen(values), top_k: 0 }),
    done(values) {
      user.saved.set("scope", chosen(values));
      if (scopeOf(user, session).agent === chosen(values).agent) user.chat.draw();
      else user.openSession(newSessionId());
    },
  });
}
