-- What a session was about, as the worker wrote it down.
ALTER TABLE twotier.sessions
    ADD title text,
    ADD digest text,
    -- The digest covers messages up to here. It is null until the worker reads a message of this
    -- session, and 0 while the digest is due to be written from the start.
    ADD digest_seq bigint,
    ADD digest_attempts smallint NOT NULL DEFAULT 0;
CREATE INDEX sessions_digest_behind ON twotier.sessions (user_id) WHERE digest_seq < last_seq;

-- A delete drops the title and digest of each session that it changed. This is a trigger so that it
-- also holds for a release that knows nothing of digests, during a deploy or after a rollback.
CREATE FUNCTION twotier.restart_digests() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    UPDATE twotier.sessions SET title = NULL, digest = NULL, digest_attempts = 0,
        digest_seq = CASE WHEN digest_seq IS NOT NULL THEN 0 END
    WHERE user_id = NEW.id AND version = NEW.version;
    RETURN NULL;
END $$;

-- Every delete ends by raising both of these versions. Retention, which keeps what its messages
-- taught, raises only the first.
CREATE TRIGGER restart_digests AFTER UPDATE OF erased_version ON twotier.users FOR EACH ROW
    WHEN (NEW.erased_version = NEW.version AND NEW.facts_version = NEW.version)
    EXECUTE FUNCTION twotier.restart_digests();
