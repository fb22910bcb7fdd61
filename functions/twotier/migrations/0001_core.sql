-- Versions and sequence numbers are microseconds since 1970, nudged upwards so that they never
-- repeat. Every write first locks its user's row, which puts one user's writes in a single order.

CREATE TABLE twotier.users (
    id                bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    key               text NOT NULL UNIQUE,         -- a hash of the user's id
    version           bigint NOT NULL,              -- of the last write
    facts_version     bigint NOT NULL DEFAULT 0,    -- of the last change to the facts
    erased_version    bigint NOT NULL DEFAULT 0,    -- of the last delete of any kind
    forgotten_version bigint NOT NULL DEFAULT 0,    -- of the last forget
    stale_version     bigint                        -- set while Redis may have missed a change
);
CREATE INDEX users_stale ON twotier.users (id) WHERE stale_version IS NOT NULL;

CREATE TABLE twotier.sessions (
    id               bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    user_id          bigint NOT NULL REFERENCES twotier.users,
    name             text NOT NULL,                 -- the id that the API shows
    version          bigint NOT NULL DEFAULT 0,     -- of the last change to the window
    message_count    integer NOT NULL DEFAULT 0,
    last_seq         bigint NOT NULL DEFAULT 0,
    window_seq       bigint NOT NULL DEFAULT 0,     -- the window is the messages from here on
    started_at       timestamptz NOT NULL,
    active_at        timestamptz NOT NULL,
    state            json,
    summary          text,
    summary_seq      bigint NOT NULL DEFAULT 0,     -- the summary covers messages up to here
    summary_due_seq  bigint NOT NULL DEFAULT 0,     -- and ought to cover them up to here
    summary_attempts smallint NOT NULL DEFAULT 0,
    UNIQUE (user_id, name)
);
CREATE INDEX sessions_summary_due ON twotier.sessions (user_id) WHERE summary_seq < summary_due_seq;

CREATE TABLE twotier.messages (
    id             bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    user_id        bigint NOT NULL,
    session_id     bigint NOT NULL REFERENCES twotier.sessions ON DELETE CASCADE,
    seq            bigint NOT NULL,                 -- the order of arrival
    said_at        timestamptz NOT NULL,
    replying_until timestamptz,                     -- a chat model is writing the reply
    size_bytes     integer NOT NULL,                -- as JSON, to bound a page
    utc_offset     smallint NOT NULL,               -- of said_at, in minutes
    attempts       smallint NOT NULL DEFAULT 0,     -- failed extractions
    muted          boolean NOT NULL DEFAULT false,  -- a memory learned from it was deleted
    extraction     text NOT NULL CHECK (extraction IN ('pending', 'done', 'failed', 'skipped')),
    name           text NOT NULL,                   -- the id that the API shows
    role           text NOT NULL CHECK (role IN ('user', 'assistant', 'tool', 'system')),
    speaker        text,
    digest         bytea NOT NULL,                  -- of role, speaker and content
    text           text NOT NULL,
    parts          json,                            -- null when the content is a plain string
    UNIQUE (session_id, name)
);
CREATE INDEX messages_in_order ON twotier.messages (session_id, seq);
CREATE INDEX messages_unfinished ON twotier.messages (user_id, seq)
    WHERE extraction IN ('pending', 'failed');

-- A claim is a memory, or one value of a fact. Claims on one topic compete: the one stated last is
-- current and the others are history. That is worked out from the statements, never from the order
-- of writes, so late arrivals and deletes need no special case.
CREATE TABLE twotier.claims (
    id          bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    user_id     bigint NOT NULL REFERENCES twotier.users,
    kind        text NOT NULL CHECK (kind IN ('fact', 'memory')),
    name        text NOT NULL,                      -- the id that the API shows
    topic       text NOT NULL,                      -- a fact's key; a memory's line of descent
    text        text,                               -- null for a fact that was unset
    digest      bytea NOT NULL,                     -- equal for duplicates
    fact_id     bigint REFERENCES twotier.claims ON DELETE SET NULL,  -- the fact that it restates
    wording_of  text,                               -- the memory that said this before an edit
    -- Copied from its newest statement:
    said_at     timestamptz NOT NULL,
    utc_offset  smallint NOT NULL,
    seq         bigint NOT NULL,
    ends_at     timestamptz,
    replaced_by bigint,                             -- null while it is current
    UNIQUE (user_id, kind, digest),
    UNIQUE (user_id, name)
);
CREATE INDEX claims_restating ON twotier.claims (fact_id) WHERE fact_id IS NOT NULL;

-- Each time that a claim was made. It names its message instead of referring to it, because
-- retention removes old messages and keeps what they taught. A direct write has empty names.
CREATE TABLE twotier.statements (
    claim_id     bigint NOT NULL REFERENCES twotier.claims ON DELETE CASCADE,
    user_id      bigint NOT NULL,
    said_at      timestamptz NOT NULL,
    seq          bigint NOT NULL,
    ends_at      timestamptz,
    utc_offset   smallint NOT NULL,
    session_name text NOT NULL,
    message_name text NOT NULL,
    PRIMARY KEY (claim_id, session_name, message_name)
);
CREATE INDEX statements_by_source ON twotier.statements (user_id, session_name, message_name);

-- What a delete leaves behind, so that a resend or a late job cannot undo it: hashes and a time.
CREATE TABLE twotier.tombstones (
    user_id bigint NOT NULL REFERENCES twotier.users,
    version bigint NOT NULL,
    subject bytea NOT NULL,
    content bytea NOT NULL,
    PRIMARY KEY (user_id, subject, content)
);
