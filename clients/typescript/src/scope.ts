import type { components } from "./schema.js";

type Value = string | number | boolean;

/** What calls write to, and what they search. */
export interface Scope {
  /** Searches see this agent's memory and what has no agent. `"*"` searches every agent's. */
  agent?: string;
  /** Up to five groups to search too. */
  groups?: string[];
  /** Every key must match the metadata. A list means any of its values. */
  filter?: Record<string, Value | Value[]>;
  /** For the sessions and memories that are written. */
  metadata?: Record<string, Value>;
  /** `"window"` is incognito. With `"transcript"`, messages are searched but teach nothing. */
  keep?: components["schemas"]["RecordRequest"]["keep"];
}

type Given = { [Name in keyof Scope]?: Scope[Name] | null };

/** What is given replaces its default, except for metadata, which is added. */
export function merged(defaults: Scope, given: Given = {}): Scope {
  const metadata = defaults.metadata || given.metadata;
  return {
    agent: given.agent ?? defaults.agent,
    groups: given.groups ?? defaults.groups,
    filter: given.filter ?? defaults.filter,
    metadata: metadata ? { ...defaults.metadata, ...given.metadata } : undefined,
    keep: given.keep ?? defaults.keep,
  };
}

export function forSearch({ agent, groups, filter }: Scope) {
  return { agent, groups, filter };
}

export function forWrite({ agent, metadata, keep }: Scope) {
  return { agent: agent === "*" ? undefined : agent, metadata, keep };
}

/** A list shows every agent's unless one is named. */
export function forList(scope: Scope) {
  const { filter = {} } = scope;
  return {
    agent: forWrite(scope).agent,
    filter: Object.keys(filter).length ? JSON.stringify(filter) : undefined,
  };
}
