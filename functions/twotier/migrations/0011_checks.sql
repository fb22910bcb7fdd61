-- What the worker has yet to ask the extractor after a delete, a request to forget, or an edit.
CREATE TABLE twotier.checks (
    id           bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    user_id      bigint NOT NULL REFERENCES twotier.users,
    kind         text NOT NULL CHECK (kind IN ('repeats', 'rewording', 'old_value', 'old_wording')),
    seq          bigint NOT NULL,                   -- of the write or the message that caused it
    queued_at    timestamptz NOT NULL DEFAULT now(),
    text         text,                              -- what was removed, until the search is over
    erases       boolean NOT NULL DEFAULT false,    -- the facts and memories found are not just hidden
    -- A memory's new or old wording, or a fact's old value. Deleting it takes the check along.
    claim_id     bigint REFERENCES twotier.claims ON DELETE CASCADE,
    wording_id   bigint REFERENCES twotier.claims ON DELETE SET NULL,  -- the old wording
    -- The request to forget, if that was the cause:
    session_name text,
    message_name text,
    said_at      timestamptz,
    speaker      text,
    in_group     boolean NOT NULL DEFAULT false,    -- its session has several named speakers
    -- How far the worker has got:
    judged       text[] NOT NULL DEFAULT '{}',      -- the hits that the extractor has seen
    repeats      integer NOT NULL DEFAULT 0,        -- how many stated it
    skipped      smallint NOT NULL DEFAULT 0,       -- how many made it fail
    attempts     smallint NOT NULL DEFAULT 0,
    failed       boolean NOT NULL DEFAULT false,
    CHECK (NOT failed OR text IS NULL)
);
CREATE INDEX checks_of_user ON twotier.checks (user_id);
CREATE INDEX checks_of_claim ON twotier.checks (claim_id) WHERE claim_id IS NOT NULL;
CREATE INDEX checks_of_wording ON twotier.checks (wording_id) WHERE wording_id IS NOT NULL;

-- A trigger, so that a forget by a release that knows nothing of checks leaves none either.
CREATE FUNCTION twotier.forget_checks() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM twotier.checks WHERE user_id = NEW.id;
    RETURN NULL;
END $$;

CREATE TRIGGER forget_checks AFTER UPDATE OF forgotten_version ON twotier.users FOR EACH ROW
    WHEN (NEW.forgotten_version > OLD.forgotten_version)
    EXECUTE FUNCTION twotier.forget_checks();

-- Why the last attempt at a message failed, or why nothing was learned from it.
ALTER TABLE twotier.messages ADD failure text;
