ALTER TABLE twotier.sessions
    -- Set by hand, and shown in place of `title`, which the worker and deletes go on changing.
    ADD own_title text,
    -- When its earliest turn was received. Null before any, and 0 if that is not known.
    ADD first_seq bigint DEFAULT 0,
    -- When its earliest incognito turn was received. If a turn has waited in the queue, even a
    -- session that is not `incognito` may hold one.
    ADD incognito_seq bigint;
CREATE INDEX sessions_incognito ON twotier.sessions (user_id) WHERE incognito_seq IS NOT NULL;

-- Such a message is also `muted` and `skipped`, which keeps it from every search and every prompt.
ALTER TABLE twotier.messages ADD incognito boolean NOT NULL DEFAULT false;
