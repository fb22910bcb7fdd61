-- What a session was about, as the worker wrote it down.
ALTER TABLE twotier.sessions
    ADD title text,
    ADD digest text,
    -- The digest covers messages up to here. It is null until the worker reads a message of this
    -- session, and 0 while the digest is due to be written from the start.
    ADD digest_seq bigint,
    ADD digest_attempts smallint NOT NULL DEFAULT 0;
CREATE INDEX sessions_digest_behind ON twotier.sessions (user_id) WHERE digest_seq < last_seq;
