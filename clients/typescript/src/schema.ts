// Generated from the server's OpenAPI document by `make schema`. Do not edit.
export interface Routes {
    "DELETE /v1/agents/{agent}": { body: never; reply: components["schemas"]["Deleted"] };
    "DELETE /v1/facts/{key}": { body: never; reply: components["schemas"]["Fact"] };
    "DELETE /v1/groups/{group_id}": { body: never; reply: components["schemas"]["Counts"] };
    "DELETE /v1/me": { body: never; reply: components["schemas"]["Counts"] };
    "DELETE /v1/memories/{memory_id}": { body: never; reply: components["schemas"]["Deleted"] };
    "DELETE /v1/sessions/{session_id}": { body: never; reply: components["schemas"]["Deleted"] };
    "DELETE /v1/sessions/{session_id}/messages/{message_id}": { body: never; reply: components["schemas"]["Deleted"] };
    "GET /health": { body: never; reply: components["schemas"]["Health"] };
    "GET /v1/export": { body: never; reply: components["schemas"]["ExportPage"] };
    "GET /v1/facts": { body: never; reply: components["schemas"]["Facts"] };
    "GET /v1/facts/{key}": { body: never; reply: components["schemas"]["FactHistory"] };
    "GET /v1/facts/{key}/delete-preview": { body: never; reply: components["schemas"]["DeletePreview"] };
    "GET /v1/me": { body: never; reply: components["schemas"]["Status"] };
    "GET /v1/memories": { body: never; reply: components["schemas"]["MemoryPage"] };
    "GET /v1/memories/{memory_id}": { body: never; reply: components["schemas"]["MemoryHistory"] };
    "GET /v1/memories/{memory_id}/delete-preview": { body: never; reply: components["schemas"]["DeletePreview"] };
    "GET /v1/sessions": { body: never; reply: components["schemas"]["SessionPage"] };
    "GET /v1/sessions/{session_id}": { body: never; reply: components["schemas"]["Session"] };
    "GET /v1/sessions/{session_id}/delete-preview": { body: never; reply: components["schemas"]["DeletePreview"] };
    "GET /v1/sessions/{session_id}/messages": { body: never; reply: components["schemas"]["MessagePage"] };
    "GET /v1/sessions/{session_id}/messages/{message_id}/delete-preview": { body: never; reply: components["schemas"]["DeletePreview"] };
    "GET /v1/users": { body: never; reply: components["schemas"]["UserPage"] };
    "PATCH /v1/memories/{memory_id}": { body: components["schemas"]["EditRequest"]; reply: components["schemas"]["EditedMemory"] };
    "PATCH /v1/sessions/{session_id}": { body: components["schemas"]["SessionEdit"]; reply: components["schemas"]["Session"] };
    "POST /v1/chat": { body: components["schemas"]["ChatRequest"]; reply: components["schemas"]["ChatReply"] };
    "POST /v1/chat/stream": { body: components["schemas"]["ChatRequest"]; reply: never };
    "POST /v1/context": { body: components["schemas"]["ContextRequest"]; reply: components["schemas"]["Context"] };
    "POST /v1/import": { body: components["schemas"]["ExportPage"]; reply: components["schemas"]["Imported"] };
    "POST /v1/memories": { body: components["schemas"]["RememberRequest"]; reply: components["schemas"]["Stored"] };
    "POST /v1/merge": { body: components["schemas"]["MergeBody"]; reply: components["schemas"]["Merged"] };
    "POST /v1/recall": { body: components["schemas"]["RecallRequest"]; reply: components["schemas"]["Recalled"] };
    "POST /v1/sessions/{session_id}/messages": { body: components["schemas"]["RecordRequest"]; reply: components["schemas"]["Stored"] };
    "PUT /v1/facts/{key}": { body: components["schemas"]["FactRequest"]; reply: components["schemas"]["Fact"] };
    "PUT /v1/sessions/{session_id}/state": { body: components["schemas"]["StateRequest"]; reply: components["schemas"]["State"] };
}
export type paths = Record<string, never>;
export type webhooks = Record<string, never>;
export interface components {
    schemas: {
        /**
         * Affected
         * @description Each list holds at most 50.
         */
        Affected: {
            /** Facts */
            facts: components["schemas"]["PreviewedFact"][];
            /** Memories */
            memories: components["schemas"]["PreviewedMemory"][];
            /** Messages */
            messages: components["schemas"]["PreviewedMessage"][];
        };
        /** ChatReply */
        ChatReply: {
            /** @description What the model was given, if asked for. */
            context: components["schemas"]["Context"] | null;
            /** Degraded */
            degraded: ("window" | "facts" | "embedding" | "recall" | "store" | "queue" | "archive" | "index")[];
            /** Message Id */
            message_id: string;
            /**
             * Model
             * @description The chat model, or `offline` if none is set.
             */
            model: string;
            /** Recalled */
            recalled: components["schemas"]["Hit"][];
            /** Reply */
            reply: string;
            /** Reply Id */
            reply_id: string;
            usage: components["schemas"]["Usage"];
        };
        /** ChatRequest */
        ChatRequest: {
            /**
             * Agent
             * @description Also search this agent's memory, or with "*" every agent's.
             */
            agent?: string | null;
            /**
             * Context Tokens
             * @description The budget for memory and the window.
             * @default 4000
             */
            context_tokens?: number;
            /**
             * Filter
             * @description Only what has this metadata.
             */
            filter?: {
                [key: string]: string | number | boolean | (string | number | boolean)[];
            } | null;
            /**
             * Groups
             * @description Also search these groups.
             */
            groups?: string[] | null;
            /**
             * Include Context
             * @description Return what the model saw.
             * @default false
             */
            include_context?: boolean;
            /**
             * Keep
             * @default all
             * @enum {string}
             */
            keep?: "all" | "transcript" | "window";
            /** Kinds */
            kinds?: ("memory" | "message")[] | null;
            /** Message */
            message: string;
            /**
             * Message Id
             * @description Makes the request safe to repeat.
             */
            message_id?: string | null;
            /**
             * Metadata
             * @description Added to the session's.
             */
            metadata?: {
                [key: string]: string | number | boolean;
            } | null;
            /**
             * Name
             * @description The speaker, where several share a session.
             */
            name?: string | null;
            /** Session Id */
            session_id: string;
            /**
             * System
             * @description Server key only.
             */
            system?: string | null;
            /** Timezone */
            timezone?: string | null;
            /** Top K */
            top_k?: number | null;
        };
        /**
         * CheckRecord
         * @description What the worker had yet to do after a delete, a request to forget or an edit.
         */
        CheckRecord: {
            /**
             * Agent
             * @description It searches what this agent sees.
             */
            agent?: string | null;
            /**
             * Erases
             * @description What it finds is erased, not hidden.
             * @default false
             */
            erases?: boolean;
            /** @description The value that was replaced. */
            fact?: components["schemas"]["FactValueRecord"] | null;
            /**
             * Group
             * @description The group that they wrote it in. Only that group imports it.
             */
            group?: string | null;
            /**
             * In Group
             * @default false
             */
            in_group?: boolean;
            /**
             * Kind
             * @enum {string}
             */
            kind: "repeats" | "rewording" | "old_value" | "old_wording";
            /**
             * Memory Id
             * @description The memory's new or old wording.
             */
            memory_id?: string | null;
            /** Old Wording Id */
            old_wording_id?: string | null;
            /**
             * Personal
             * @description True: from their own memory, for no group. False: a group's instruction.
             */
            personal?: boolean | null;
            /** Said At */
            said_at?: string | null;
            /**
             * Seq
             * @description The order of arrival.
             */
            seq: number;
            /** @description The request to forget, if there was one. */
            source?: components["schemas"]["Source"] | null;
            /** Speaker */
            speaker?: string | null;
            /**
             * Text
             * @description What was removed.
             */
            text?: string | null;
            /**
             * @description discriminator enum property added by openapi-typescript
             * @enum {string}
             */
            type: "check";
        };
        /** Context */
        Context: {
            /** Degraded */
            degraded: ("window" | "facts" | "embedding" | "recall" | "store" | "queue" | "archive" | "index")[];
            /** Digests */
            digests: components["schemas"]["Digest"][];
            /** Facts */
            facts: {
                [key: string]: string;
            };
            /**
             * Group Facts
             * @description For each of `groups`, by its id.
             */
            group_facts: {
                [key: string]: {
                    [key: string]: string;
                };
            };
            /**
             * Messages
             * @description The window, oldest first.
             */
            messages: components["schemas"]["Message"][];
            /**
             * Recalled
             * @description Best first.
             */
            recalled: components["schemas"]["Hit"][];
            /** Standing */
            standing: components["schemas"]["StandingHit"][];
            /** State */
            state: {
                [key: string]: unknown;
            } | null;
            /** Summary */
            summary: string | null;
            /**
             * System
             * @description Facts, summary and recall, ready to paste into a prompt.
             */
            system: string;
            system_parts: components["schemas"]["SystemParts"];
            /**
             * Timings Ms
             * @description By tier: `redis`, `embedding`, `postgres`.
             */
            timings_ms: {
                [key: string]: number;
            };
            /**
             * Tokens
             * @description An upper estimate for `system` and `messages` together.
             */
            tokens: number;
        };
        /** ContextRequest */
        ContextRequest: {
            /**
             * Agent
             * @description Also search this agent's memory, or with "*" every agent's.
             */
            agent?: string | null;
            /**
             * Filter
             * @description Only what has this metadata.
             */
            filter?: {
                [key: string]: string | number | boolean | (string | number | boolean)[];
            } | null;
            /**
             * Format
             * @description Whose shape `messages` have.
             * @default twotier
             * @enum {string}
             */
            format?: "twotier" | "openai" | "openai-responses" | "anthropic" | "bedrock";
            /**
             * Groups
             * @description Also search these groups.
             */
            groups?: string[] | null;
            /** Kinds */
            kinds?: ("memory" | "message")[] | null;
            /**
             * Max Tokens
             * @default 2000
             */
            max_tokens?: number;
            /**
             * Query
             * @description The user's message.
             */
            query?: string | null;
            /** Session Id */
            session_id?: string | null;
            /** Timezone */
            timezone?: string | null;
            /** Top K */
            top_k?: number | null;
        };
        /** Counts */
        Counts: {
            /**
             * Facts
             * @default 0
             */
            facts: number;
            /**
             * Memories
             * @default 0
             */
            memories: number;
            /**
             * Messages
             * @default 0
             */
            messages: number;
            /**
             * Sessions
             * @default 0
             */
            sessions: number;
        };
        /**
         * Deleted
         * @description How much was deleted, with what had been learned only from it.
         */
        Deleted: {
            /** Degraded */
            degraded: ("window" | "facts" | "embedding" | "recall" | "store" | "queue" | "archive" | "index")[];
            /**
             * Facts
             * @default 0
             */
            facts: number;
            /**
             * Memories
             * @default 0
             */
            memories: number;
            /**
             * Messages
             * @default 0
             */
            messages: number;
            /**
             * Sessions
             * @default 0
             */
            sessions: number;
        };
        /**
         * DeletePreview
         * @description The counts that the delete would give now, and what it would touch.
         */
        DeletePreview: {
            /** @description What would be gone. */
            deleted: components["schemas"]["Affected"];
            /**
             * Facts
             * @default 0
             */
            facts: number;
            /**
             * Memories
             * @default 0
             */
            memories: number;
            /**
             * Messages
             * @default 0
             */
            messages: number;
            /** @description What would become current again. */
            restored: components["schemas"]["Affected"];
            /**
             * Sessions
             * @default 0
             */
            sessions: number;
            /**
             * Truncated
             * @description A list was cut to 50 entries.
             * @default false
             */
            truncated: boolean;
            /** @description What would stay stored, but be out of recall and of other sessions' contexts. The worker may find repeats later, which a preview cannot know. */
            withdrawn: components["schemas"]["Affected"];
        };
        /**
         * Digest
         * @description What a past session was about, what was decided, and what was left open.
         */
        Digest: {
            /** Session Id */
            session_id: string;
            /**
             * Started At
             * Format: date-time
             */
            started_at: string;
            /** Text */
            text: string;
            /** Title */
            title: string | null;
        };
        /** EditedMemory */
        EditedMemory: {
            /** Agent */
            agent: string | null;
            /** Degraded */
            degraded: ("window" | "facts" | "embedding" | "recall" | "store" | "queue" | "archive" | "index")[];
            /** Ends At */
            ends_at: string | null;
            /** Id */
            id: string;
            /**
             * Metadata
             * @description Its own and its sources'. The newest value wins.
             */
            metadata: {
                [key: string]: string | number | boolean;
            };
            /**
             * Outdated
             * @description It was replaced or withdrawn, or its end has passed.
             */
            outdated: boolean;
            /**
             * Pinned
             * @description It is given in every context.
             */
            pinned: boolean;
            /**
             * Replaced
             * @description What this memory took the place of, newest first.
             */
            replaced: components["schemas"]["Memory"][];
            /**
             * Said At
             * Format: date-time
             */
            said_at: string;
            /** Sources */
            sources: components["schemas"]["Source"][];
            /** Text */
            text: string;
            /**
             * Type
             * @description An `instruction` is a lasting wish about how to be answered.
             * @enum {string}
             */
            type: "note" | "instruction";
            /** @description The message that asked to forget it. Saying it again brings it back. */
            withdrawn_by: components["schemas"]["Source"] | null;
        };
        /**
         * EditRequest
         * @description A field that is left out stays as it is.
         */
        EditRequest: {
            /**
             * Metadata
             * @description Replaces its own. Its sources' stays.
             */
            metadata?: {
                [key: string]: string | number | boolean;
            } | null;
            /**
             * Pinned
             * @description It is given in every context.
             */
            pinned?: boolean | null;
            /** Text */
            text?: string | null;
            /**
             * Type
             * @description An `instruction` is a lasting wish about how to be answered.
             */
            type?: ("note" | "instruction") | null;
        };
        /** ExportPage */
        ExportPage: {
            /** Next Cursor */
            next_cursor?: string | null;
            /** Records */
            records: (components["schemas"]["SessionRecord"] | components["schemas"]["MessageRecord"] | components["schemas"]["FactRecord"] | components["schemas"]["MemoryRecord"] | components["schemas"]["CheckRecord"])[];
            /**
             * Version
             * @constant
             */
            version: 1;
        };
        /** Fact */
        Fact: {
            /** Degraded */
            degraded: ("window" | "facts" | "embedding" | "recall" | "store" | "queue" | "archive" | "index")[];
            /**
             * Items
             * @description Null unless it is a list.
             */
            items: string[] | null;
            /** Key */
            key: string;
            /** Value */
            value: string | null;
        };
        /** FactHistory */
        FactHistory: {
            /** Ends At */
            ends_at: string | null;
            /**
             * History
             * @description The newest 100 values that no longer hold, newest first.
             */
            history: components["schemas"]["PastValue"][];
            /**
             * Items
             * @description Null unless it is a list.
             */
            items: string[] | null;
            /** Key */
            key: string;
            /** Said At */
            said_at: string | null;
            /**
             * Sources
             * @description The newest 10. A `PUT` has none.
             */
            sources: components["schemas"]["Source"][];
            /**
             * Value
             * @description A list's items are joined by commas. Null if unset.
             */
            value: string | null;
        };
        /** FactRecord */
        FactRecord: {
            /**
             * Carried
             * @description Items taken over from the value before it.
             */
            carried?: string[] | null;
            /**
             * Group
             * @description The group that they wrote it in. Only that group imports it.
             */
            group?: string | null;
            /** @description What hid it. It is hidden unless it was stated after that. */
            hidden_by?: components["schemas"]["RequestRecord"] | null;
            /**
             * Items
             * @description Empty for a plain value. If null, a list if it was built up as one.
             */
            items?: string[] | null;
            /** Key */
            key: string;
            /**
             * Personal
             * @description True: from their own memory, for no group. False: a group's instruction.
             */
            personal?: boolean | null;
            /** Statements */
            statements: components["schemas"]["StatementRecord"][];
            /**
             * @description discriminator enum property added by openapi-typescript
             * @enum {string}
             */
            type: "fact";
            /** Value */
            value: string | null;
        };
        /** FactRequest */
        FactRequest: {
            /**
             * Value
             * @description A string, which is never split, or a list's items.
             */
            value: string | string[];
        };
        /** Facts */
        Facts: {
            /** Degraded */
            degraded: ("window" | "facts" | "embedding" | "recall" | "store" | "queue" | "archive" | "index")[];
            /** Facts */
            facts: {
                [key: string]: string;
            };
        };
        /** FactValueRecord */
        FactValueRecord: {
            /** Key */
            key: string;
            /** Value */
            value: string | null;
        };
        /** FilePart */
        FilePart: {
            /** Media Type */
            media_type: string;
            /** Name */
            name?: string | null;
            /**
             * @description discriminator enum property added by openapi-typescript
             * @enum {string}
             */
            type: "file";
            /** Url */
            url?: string | null;
        };
        /** Health */
        Health: {
            /** Status */
            status: string;
            /** Stream Url */
            stream_url: string;
        };
        /** Hit */
        Hit: {
            /**
             * Ends At
             * @description When what it says stops being true.
             */
            ends_at: string | null;
            /**
             * Group
             * @description Which of the request's `groups` it is from.
             */
            group: string | null;
            /** Id */
            id: string;
            /**
             * Kind
             * @enum {string}
             */
            kind: "memory" | "message";
            /**
             * Name
             * @description The speaker, if the message named one.
             */
            name: string | null;
            /**
             * Outdated
             * @description Something that it says was replaced, or has ended.
             */
            outdated: boolean;
            /** Role */
            role: ("user" | "assistant" | "tool" | "system") | null;
            /**
             * Said At
             * Format: date-time
             */
            said_at: string;
            /** Score */
            score: number;
            /**
             * Source Count
             * @description How many sources it has. `sources` holds the newest.
             * @default 1
             */
            source_count: number;
            /** Sources */
            sources: components["schemas"]["Source"][];
            /**
             * Text
             * @description Of a long message, the part that matched.
             */
            text: string;
        };
        /** Imported */
        Imported: {
            /** Degraded */
            degraded: ("window" | "facts" | "embedding" | "recall" | "store" | "queue" | "archive" | "index")[];
            /** Imported */
            imported: number;
            /**
             * Skipped
             * @description Records that are here already, were deleted, or are marked for another owner.
             */
            skipped: number;
        };
        /** ListedMessage */
        ListedMessage: {
            /** Content */
            content: string | (components["schemas"]["TextPart"] | components["schemas"]["ToolCall"] | components["schemas"]["ToolResult"] | components["schemas"]["FilePart"])[];
            /**
             * Created At
             * Format: date-time
             */
            created_at: string;
            extraction: components["schemas"]["MessageExtraction"];
            /** Id */
            id: string;
            /**
             * Metadata
             * @description Its own. A filter also sees its session's.
             */
            metadata: {
                [key: string]: string | number | boolean;
            };
            /** Name */
            name: string | null;
            /**
             * Role
             * @enum {string}
             */
            role: "user" | "assistant" | "tool" | "system";
        };
        /** ListedUser */
        ListedUser: {
            /**
             * Active At
             * Format: date-time
             * @description When they last wrote, in their own memory or in a group.
             */
            active_at: string;
            /** Id */
            id: string;
        };
        /** Memory */
        Memory: {
            /** Agent */
            agent: string | null;
            /** Ends At */
            ends_at: string | null;
            /** Id */
            id: string;
            /**
             * Metadata
             * @description Its own and its sources'. The newest value wins.
             */
            metadata: {
                [key: string]: string | number | boolean;
            };
            /**
             * Outdated
             * @description It was replaced or withdrawn, or its end has passed.
             */
            outdated: boolean;
            /**
             * Pinned
             * @description It is given in every context.
             */
            pinned: boolean;
            /**
             * Said At
             * Format: date-time
             */
            said_at: string;
            /** Sources */
            sources: components["schemas"]["Source"][];
            /** Text */
            text: string;
            /**
             * Type
             * @description An `instruction` is a lasting wish about how to be answered.
             * @enum {string}
             */
            type: "note" | "instruction";
            /** @description The message that asked to forget it. Saying it again brings it back. */
            withdrawn_by: components["schemas"]["Source"] | null;
        };
        /** MemoryHistory */
        MemoryHistory: {
            /** Agent */
            agent: string | null;
            /** Ends At */
            ends_at: string | null;
            /** Id */
            id: string;
            /**
             * Metadata
             * @description Its own and its sources'. The newest value wins.
             */
            metadata: {
                [key: string]: string | number | boolean;
            };
            /**
             * Outdated
             * @description It was replaced or withdrawn, or its end has passed.
             */
            outdated: boolean;
            /**
             * Pinned
             * @description It is given in every context.
             */
            pinned: boolean;
            /**
             * Replaced
             * @description What this memory took the place of, newest first.
             */
            replaced: components["schemas"]["Memory"][];
            /**
             * Said At
             * Format: date-time
             */
            said_at: string;
            /** Sources */
            sources: components["schemas"]["Source"][];
            /** Text */
            text: string;
            /**
             * Type
             * @description An `instruction` is a lasting wish about how to be answered.
             * @enum {string}
             */
            type: "note" | "instruction";
            /** @description The message that asked to forget it. Saying it again brings it back. */
            withdrawn_by: components["schemas"]["Source"] | null;
        };
        /** MemoryPage */
        MemoryPage: {
            /** Memories */
            memories: components["schemas"]["Memory"][];
            /** Next Cursor */
            next_cursor: string | null;
        };
        /** MemoryRecord */
        MemoryRecord: {
            /** Agent */
            agent?: string | null;
            /**
             * Group
             * @description The group that they wrote it in. Only that group imports it.
             */
            group?: string | null;
            /** @description What hid it. It is hidden unless it was stated after that. */
            hidden_by?: components["schemas"]["RequestRecord"] | null;
            /** Id */
            id: string;
            /**
             * Items
             * @description Those of that fact that it is about.
             */
            items?: string[] | null;
            /**
             * Memory Type
             * @default note
             * @enum {string}
             */
            memory_type?: "note" | "instruction";
            /**
             * Personal
             * @description True: from their own memory, for no group. False: a group's instruction.
             */
            personal?: boolean | null;
            /**
             * Pinned
             * @default false
             */
            pinned?: boolean;
            restates?: components["schemas"]["FactValueRecord"] | null;
            /** Statements */
            statements: components["schemas"]["StatementRecord"][];
            /** Text */
            text: string;
            /**
             * Topic
             * @description Memories on one topic replace each other.
             */
            topic: string;
            /**
             * @description discriminator enum property added by openapi-typescript
             * @enum {string}
             */
            type: "memory";
            /**
             * Wording Of
             * @description The memory that said this before an edit.
             */
            wording_of?: string | null;
        };
        /** MergeBody */
        MergeBody: {
            /**
             * From User Id
             * @description The guest, who is forgotten afterwards.
             */
            from_user_id: string;
        };
        /**
         * Merged
         * @description What the guest had. A repeat gives the same.
         */
        Merged: {
            /** Degraded */
            degraded: ("window" | "facts" | "embedding" | "recall" | "store" | "queue" | "archive" | "index")[];
            /**
             * Facts
             * @default 0
             */
            facts: number;
            /**
             * Memories
             * @default 0
             */
            memories: number;
            /**
             * Messages
             * @default 0
             */
            messages: number;
            /**
             * Renamed
             * @description The new id of each session whose id was taken, by its old one.
             */
            renamed: {
                [key: string]: string;
            };
            /**
             * Sessions
             * @default 0
             */
            sessions: number;
        };
        /**
         * Message
         * @description A stored message.
         */
        Message: {
            /** Content */
            content: string | (components["schemas"]["TextPart"] | components["schemas"]["ToolCall"] | components["schemas"]["ToolResult"] | components["schemas"]["FilePart"])[];
            /**
             * Created At
             * Format: date-time
             */
            created_at: string;
            /** Id */
            id: string;
            /** Name */
            name: string | null;
            /**
             * Role
             * @enum {string}
             */
            role: "user" | "assistant" | "tool" | "system";
        };
        /**
         * MessageExtraction
         * @description What was learned from a message, or why nothing was.
         */
        MessageExtraction: {
            /**
             * Facts
             * @description The keys of the facts that it set.
             */
            facts: string[];
            /**
             * Memories
             * @description The ids of the memories that it is a source of.
             */
            memories: string[];
            /**
             * Reason
             * @description Why nothing was learned, or why the last try failed.
             */
            reason: string | null;
            /**
             * State
             * @enum {string}
             */
            state: "pending" | "done" | "failed" | "skipped";
            /**
             * Withdrawn
             * @description It is out of recall and of other sessions' contexts.
             */
            withdrawn: boolean;
        };
        /** MessagePage */
        MessagePage: {
            /** Messages */
            messages: components["schemas"]["ListedMessage"][];
            /** Next Cursor */
            next_cursor: string | null;
        };
        /** MessageRecord */
        MessageRecord: {
            /**
             * Author
             * @description In a group, a hash of the id of the member who wrote it.
             */
            author?: string | null;
            /** Content */
            content: string | (components["schemas"]["TextPart"] | components["schemas"]["ToolCall"] | components["schemas"]["ToolResult"] | components["schemas"]["FilePart"])[];
            /**
             * Created At
             * Format: date-time
             */
            created_at: string;
            /**
             * Extraction
             * @default done
             * @enum {string}
             */
            extraction?: "pending" | "done" | "failed" | "skipped";
            /**
             * Group
             * @description The group that they wrote it in. Only that group imports it.
             */
            group?: string | null;
            /** Id */
            id: string;
            /**
             * Metadata
             * @description Its own, without its session's.
             */
            metadata?: {
                [key: string]: string | number | boolean;
            } | null;
            /**
             * Muted
             * @description A memory learned from it was deleted.
             * @default false
             */
            muted?: boolean;
            /**
             * Name
             * @description The speaker. Searchable.
             */
            name?: string | null;
            /**
             * Personal
             * @description True: from their own memory, for no group. False: a group's instruction.
             */
            personal?: boolean | null;
            /**
             * Role
             * @enum {string}
             */
            role: "user" | "assistant" | "tool" | "system";
            /**
             * Seq
             * @description The order of arrival.
             */
            seq: number;
            /** Session Id */
            session_id: string;
            /**
             * @description discriminator enum property added by openapi-typescript
             * @enum {string}
             */
            type: "message";
        };
        /**
         * NewMemory
         * @description If the user has this memory already, it keeps its flags and gains the ones given.
         */
        NewMemory: {
            /**
             * Ends At
             * @description When it stops being true.
             */
            ends_at?: string | null;
            /**
             * Metadata
             * @description For filters. No model is shown it.
             */
            metadata?: {
                [key: string]: string | number | boolean;
            } | null;
            /**
             * Pinned
             * @description It is given in every context.
             * @default false
             */
            pinned?: boolean;
            /**
             * Said At
             * @description Defaults to its newest source's time, or now.
             */
            said_at?: string | null;
            /** Sources */
            sources?: components["schemas"]["Source"][];
            /** Text */
            text: string;
            /**
             * Type
             * @description An `instruction` is a lasting wish about how to be answered.
             * @default note
             * @enum {string}
             */
            type?: "note" | "instruction";
        };
        /**
         * NewMessage
         * @description A message as the app sends it. Only messages with an id are deduplicated.
         */
        NewMessage: {
            /** Content */
            content: string | (components["schemas"]["TextPart"] | components["schemas"]["ToolCall"] | components["schemas"]["ToolResult"] | components["schemas"]["FilePart"])[];
            /**
             * Created At
             * @description Defaults to, and is capped at, now.
             */
            created_at?: string | null;
            /** Id */
            id?: string | null;
            /**
             * Metadata
             * @description For filters. No model is shown it.
             */
            metadata?: {
                [key: string]: string | number | boolean;
            } | null;
            /**
             * Name
             * @description The speaker. Searchable.
             */
            name?: string | null;
            /**
             * Role
             * @enum {string}
             */
            role: "user" | "assistant" | "tool" | "system";
        };
        /** PastValue */
        PastValue: {
            /** Ends At */
            ends_at: string | null;
            /**
             * Items
             * @description Null unless it is a list.
             */
            items: string[] | null;
            /** Said At */
            said_at: string | null;
            /**
             * Sources
             * @description The newest 10. A `PUT` has none.
             */
            sources: components["schemas"]["Source"][];
            /**
             * Value
             * @description A list's items are joined by commas. Null if unset.
             */
            value: string | null;
            /** @description The message that asked to forget it. Saying it again brings it back. */
            withdrawn_by: components["schemas"]["Source"] | null;
        };
        /** PreviewedFact */
        PreviewedFact: {
            /** Key */
            key: string;
            /** Value */
            value: string;
        };
        /** PreviewedMemory */
        PreviewedMemory: {
            /** Id */
            id: string;
            /**
             * Text
             * @description Its first 300 characters.
             */
            text: string;
        };
        /** PreviewedMessage */
        PreviewedMessage: {
            /** Message Id */
            message_id: string;
            /** Session Id */
            session_id: string;
            /**
             * Text
             * @description Its first 300 characters. Null for a message in the archive.
             */
            text: string | null;
        };
        /** Problem */
        Problem: {
            /** Detail */
            detail: string;
            /** Status */
            status: number;
            /** Title */
            title: string;
            /**
             * Type
             * @default about:blank
             */
            type: string;
        };
        /** Recalled */
        Recalled: {
            /** Degraded */
            degraded: ("window" | "facts" | "embedding" | "recall" | "store" | "queue" | "archive" | "index")[];
            /** Results */
            results: components["schemas"]["Hit"][];
        };
        /** RecallRequest */
        RecallRequest: {
            /**
             * Agent
             * @description Also search this agent's memory, or with "*" every agent's.
             */
            agent?: string | null;
            /**
             * Filter
             * @description Only what has this metadata.
             */
            filter?: {
                [key: string]: string | number | boolean | (string | number | boolean)[];
            } | null;
            /**
             * Groups
             * @description Also search these groups.
             */
            groups?: string[] | null;
            /** Kinds */
            kinds?: ("memory" | "message")[] | null;
            /** Query */
            query: string;
            /** Since */
            since?: string | null;
            /** Timezone */
            timezone?: string | null;
            /**
             * Top K
             * @default 10
             */
            top_k?: number;
            /** Until */
            until?: string | null;
        };
        /** RecordRequest */
        RecordRequest: {
            /**
             * Agent
             * @description The session's, fixed by its first write.
             */
            agent?: string | null;
            /**
             * Format
             * @description Whose shape `messages` have.
             * @default twotier
             * @enum {string}
             */
            format?: "twotier";
            /**
             * Keep
             * @description `transcript`: searchable, but nothing is extracted. `window`: incognito, which a session's first write decides.
             * @default all
             * @enum {string}
             */
            keep?: "all" | "transcript" | "window";
            /** Messages */
            messages: components["schemas"]["NewMessage"][];
            /**
             * Metadata
             * @description Added to the session's metadata.
             */
            metadata?: {
                [key: string]: string | number | boolean;
            } | null;
            /**
             * Replace
             * @description These are deliberate edits. Each replaces the stored message of its id, and is stored even if that text was deleted before.
             * @default false
             */
            replace?: boolean;
            /**
             * Requires
             * @description A message's id. Unless the session then has it, this is a 409 and stores nothing. It keeps a reply out if its question was deleted meanwhile.
             */
            requires?: string | null;
        };
        /** RememberRequest */
        RememberRequest: {
            /**
             * Agent
             * @description Defaults to that of each one's sources.
             */
            agent?: string | null;
            /** Memories */
            memories: components["schemas"]["NewMemory"][];
        };
        /**
         * RequestRecord
         * @description A message that asked to forget something. With no source, a delete or an edit.
         */
        RequestRecord: {
            /**
             * Said At
             * Format: date-time
             */
            said_at: string;
            /**
             * Seq
             * @description The order of arrival.
             */
            seq: number;
            source?: components["schemas"]["Source"] | null;
        };
        /** Session */
        Session: {
            /**
             * Active At
             * Format: date-time
             */
            active_at: string;
            /** Agent */
            agent: string | null;
            /**
             * Digest
             * @description What it was about, decided and left open.
             */
            digest: string | null;
            /** Id */
            id: string;
            /**
             * Incognito
             * @description It is not listed, and goes when its window expires.
             */
            incognito: boolean;
            /** Messages */
            messages: number;
            /** Metadata */
            metadata: {
                [key: string]: string | number | boolean;
            };
            /**
             * Started At
             * Format: date-time
             */
            started_at: string;
            /** Title */
            title: string | null;
        };
        /**
         * SessionEdit
         * @description A field that is left out stays as it is.
         */
        SessionEdit: {
            /**
             * Metadata
             * @description Replaces the session's. Null clears it.
             */
            metadata?: {
                [key: string]: string | number | boolean;
            } | null;
            /**
             * Title
             * @description It stays. Null gives it back to the worker.
             */
            title?: string | null;
        };
        /** SessionPage */
        SessionPage: {
            /** Next Cursor */
            next_cursor: string | null;
            /** Sessions */
            sessions: components["schemas"]["Session"][];
        };
        /** SessionRecord */
        SessionRecord: {
            /**
             * Active At
             * Format: date-time
             */
            active_at: string;
            /** Agent */
            agent?: string | null;
            /** Digest */
            digest?: string | null;
            /** Digest Seq */
            digest_seq?: number | null;
            /**
             * Group
             * @description The group that they wrote it in. Only that group imports it.
             */
            group?: string | null;
            /** Id */
            id: string;
            /** Metadata */
            metadata?: {
                [key: string]: string | number | boolean;
            } | null;
            /**
             * Personal
             * @description True: from their own memory, for no group. False: a group's instruction.
             */
            personal?: boolean | null;
            /**
             * Started At
             * Format: date-time
             */
            started_at: string;
            /** State */
            state?: {
                [key: string]: unknown;
            } | null;
            /** Summary */
            summary?: string | null;
            /**
             * Summary Seq
             * @description The order of arrival.
             * @default 0
             */
            summary_seq?: number;
            /** Title */
            title?: string | null;
            /**
             * Title Is Set
             * @description By hand, so it stays.
             * @default false
             */
            title_is_set?: boolean;
            /**
             * @description discriminator enum property added by openapi-typescript
             * @enum {string}
             */
            type: "session";
        };
        /**
         * Source
         * @description The message that something was learned from.
         */
        Source: {
            /** Message Id */
            message_id: string;
            /** Session Id */
            session_id: string;
        };
        /**
         * StandingHit
         * @description A memory that is given whatever the query.
         */
        StandingHit: {
            /**
             * Ends At
             * @description When what it says stops being true.
             */
            ends_at: string | null;
            /**
             * Group
             * @description Which of the request's `groups` it is from.
             */
            group: string | null;
            /** Id */
            id: string;
            /**
             * Kind
             * @enum {string}
             */
            kind: "memory" | "message";
            /**
             * Name
             * @description The speaker, if the message named one.
             */
            name: string | null;
            /**
             * Outdated
             * @description Something that it says was replaced, or has ended.
             */
            outdated: boolean;
            /** Role */
            role: ("user" | "assistant" | "tool" | "system") | null;
            /**
             * Said At
             * Format: date-time
             */
            said_at: string;
            /** Score */
            score: number;
            /**
             * Source Count
             * @description How many sources it has. `sources` holds the newest.
             * @default 1
             */
            source_count: number;
            /** Sources */
            sources: components["schemas"]["Source"][];
            /**
             * Text
             * @description Of a long message, the part that matched.
             */
            text: string;
            /**
             * Why
             * @enum {string}
             */
            why: "instruction" | "pinned" | "ongoing";
        };
        /** State */
        State: {
            /** Degraded */
            degraded: ("window" | "facts" | "embedding" | "recall" | "store" | "queue" | "archive" | "index")[];
            /** State */
            state: {
                [key: string]: unknown;
            };
        };
        /**
         * StatementRecord
         * @description One occasion on which a fact or memory was stated. The newest decides what is current.
         */
        StatementRecord: {
            /**
             * Author
             * @description In a group, a hash of the id of the member who wrote it.
             */
            author?: string | null;
            /** Ends At */
            ends_at?: string | null;
            /** Metadata */
            metadata?: {
                [key: string]: string | number | boolean;
            } | null;
            /**
             * Said At
             * Format: date-time
             */
            said_at: string;
            /**
             * Seq
             * @description The order of arrival.
             */
            seq: number;
            source?: components["schemas"]["Source"] | null;
        };
        /** StateRequest */
        StateRequest: {
            /** State */
            state: {
                [key: string]: unknown;
            };
        };
        /** Status */
        Status: {
            /**
             * Facts
             * @default 0
             */
            facts: number;
            /**
             * Failed
             * @description Messages and checks that the worker gave up on.
             * @default 0
             */
            failed: number;
            /**
             * Memories
             * @default 0
             */
            memories: number;
            /**
             * Messages
             * @default 0
             */
            messages: number;
            /**
             * Pending
             * @description Messages, memories and checks that await the worker.
             * @default 0
             */
            pending: number;
            /**
             * Sessions
             * @default 0
             */
            sessions: number;
        };
        /** Stored */
        Stored: {
            /** Degraded */
            degraded: ("window" | "facts" | "embedding" | "recall" | "store" | "queue" | "archive" | "index")[];
            /**
             * Ids
             * @description One for each input, in order.
             */
            ids: string[];
        };
        /**
         * SystemParts
         * @description What `system` holds, as two blocks that each stand alone. Either may be empty.
         */
        SystemParts: {
            /**
             * Per Turn
             * @description Put it first in the last user message, and do not record it.
             */
            per_turn: string;
            /**
             * Stable
             * @description The same for any query. It belongs in the system prompt.
             */
            stable: string;
        };
        /** TextPart */
        TextPart: {
            /** Text */
            text: string;
            /**
             * @description discriminator enum property added by openapi-typescript
             * @enum {string}
             */
            type: "text";
        };
        /** ToolCall */
        ToolCall: {
            /** Id */
            id: string;
            /** Input */
            input: unknown;
            /** Name */
            name: string;
            /**
             * @description discriminator enum property added by openapi-typescript
             * @enum {string}
             */
            type: "tool_call";
        };
        /** ToolResult */
        ToolResult: {
            /** Id */
            id: string;
            /** Output */
            output: unknown;
            /**
             * @description discriminator enum property added by openapi-typescript
             * @enum {string}
             */
            type: "tool_result";
        };
        /** Usage */
        Usage: {
            /**
             * Input Tokens
             * @default 0
             */
            input_tokens: number;
            /**
             * Output Tokens
             * @default 0
             */
            output_tokens: number;
        };
        /** UserPage */
        UserPage: {
            /** Next Cursor */
            next_cursor: string | null;
            /** Users */
            users: components["schemas"]["ListedUser"][];
        };
        /**
         * VendorContext
         * @description A context that was asked for with a vendor's `format`.
         */
        VendorContext: {
            /** Degraded */
            degraded: ("window" | "facts" | "embedding" | "recall" | "store" | "queue" | "archive" | "index")[];
            /** Digests */
            digests: components["schemas"]["Digest"][];
            /** Facts */
            facts: {
                [key: string]: string;
            };
            /**
             * Format
             * @enum {string}
             */
            format: "openai" | "openai-responses" | "anthropic" | "bedrock";
            /**
             * Group Facts
             * @description For each of `groups`, by its id.
             */
            group_facts: {
                [key: string]: {
                    [key: string]: string;
                };
            };
            /**
             * Messages
             * @description The window, oldest first, ready to send to that vendor.
             */
            messages: {
                [key: string]: unknown;
            }[];
            /**
             * Recalled
             * @description Best first.
             */
            recalled: components["schemas"]["Hit"][];
            /** Standing */
            standing: components["schemas"]["StandingHit"][];
            /** State */
            state: {
                [key: string]: unknown;
            } | null;
            /** Summary */
            summary: string | null;
            /**
             * System
             * @description Facts, summary and recall, ready to paste into a prompt.
             */
            system: string;
            system_parts: components["schemas"]["SystemParts"];
            /**
             * Timings Ms
             * @description By tier: `redis`, `embedding`, `postgres`.
             */
            timings_ms: {
                [key: string]: number;
            };
            /**
             * Tokens
             * @description An upper estimate for `system` and `messages` together.
             */
            tokens: number;
        };
        /** VendorRecordRequest */
        VendorRecordRequest: {
            /**
             * Agent
             * @description The session's, fixed by its first write.
             */
            agent?: string | null;
            /** @enum {string} */
            format: "openai" | "openai-responses" | "anthropic" | "bedrock";
            /**
             * Keep
             * @description `transcript`: searchable, but nothing is extracted. `window`: incognito, which a session's first write decides.
             * @default all
             * @enum {string}
             */
            keep?: "all" | "transcript" | "window";
            /** Messages */
            messages: {
                [key: string]: unknown;
            }[];
            /**
             * Metadata
             * @description Added to the session's metadata.
             */
            metadata?: {
                [key: string]: string | number | boolean;
            } | null;
            /**
             * Replace
             * @description These are deliberate edits. Each replaces the stored message of its id, and is stored even if that text was deleted before.
             * @default false
             */
            replace?: boolean;
            /**
             * Requires
             * @description A message's id. Unless the session then has it, this is a 409 and stores nothing. It keeps a reply out if its question was deleted meanwhile.
             */
            requires?: string | null;
        };
    };
    responses: never;
    parameters: never;
    requestBodies: never;
    headers: never;
    pathItems: never;
}
export type $defs = Record<string, never>;
export type operations = Record<string, never>;
