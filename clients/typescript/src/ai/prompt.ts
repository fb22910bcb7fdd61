// Puts a context into the app's prompt.
import type { LanguageModelV4Prompt } from "@ai-sdk/provider";
import type { Schemas } from "../client.js";
import { openingQuestionWith } from "../context.js";
import { partsOf, toolIds } from "./parts.js";
import type { Placement } from "./placement.js";
import { restored, type History, type SupportedUrls } from "./restoring.js";
import { questionOf, type Sent, type StoredTurn } from "./turns.js";

export interface Additions {
  memory: Schemas["SystemParts"];
  history: History;
}

/** What changes with every question goes last, so that a provider can cache all before it. */
export function withAdditions(
  prompt: LanguageModelV4Prompt,
  { memory: { stable, per_turn }, history }: Additions,
  supportedUrls: SupportedUrls,
): LanguageModelV4Prompt {
  const start = prompt.findIndex(({ role }) => role !== "system");
  const system = prompt.slice(0, start).filter((message) => message.role === "system");
  if (stable) {
    // Some providers take only one system message.
    const own = system.pop();
    const content = [own?.content, stable].filter(Boolean).join("\n\n");
    system.push({ ...own, role: "system", content });
  }
  const conversation = [...restored(history, supportedUrls), ...prompt.slice(start)];
  return [...system, ...openingQuestionWith(per_turn, conversation)];
}

/**
 * The messages of the window that come before all that the app sent. Recall and the summary leave
 * the window out, so without these the model would know nothing of them.
 */
export function missingHistory(
  { earlier, current, lead }: Sent,
  { past, missed, resumed }: Placement,
  window: readonly StoredTurn[],
): History {
  const ids = new Set(
    [...past, ...(resumed && !current.question.length ? [resumed] : [])].map(idOf),
  );
  const before = window.filter(({ id }) => ids.has(id));
  const shared = earlier.slice(0, earlier.length - missed.length);
  const [first] = shared;
  let missing = before.findIndex(
    ({ tag, fingerprint }) => tag && tag === first?.tag && fingerprint === first.fingerprint,
  );
  if (missing < 0) {
    missing = before.length - shared.length;
    if (shared.some((turn, at) => turn.fingerprint !== before[missing + at]?.fingerprint))
      missing = 0;
  }
  const turns = before.slice(0, missing);
  const split = lead.length ? turns.pop() : undefined;
  const messages = turns.flatMap((turn) => turn.messages);
  const answered = toolIds(lead);
  if (split) {
    // The app's prompt starts inside this turn, with a reply or with the result of a stored call.
    const at = split.messages.findIndex((m) =>
      toolIds(partsOf(m)).some((id) => answered.includes(id)),
    );
    const end = at + Number(lead[0]?.type === "tool_result");
    messages.push(...(at < 0 ? questionOf(split) : split.messages.slice(0, end)));
  }
  return { messages, answered };
}

function idOf({ id }: StoredTurn): string {
  return id;
}
