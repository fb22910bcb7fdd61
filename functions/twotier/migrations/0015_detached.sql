-- A large delete first puts its rows out of reach, by leaving them under a `user_id` that no user
-- has. Batches then erase them. A deleted session is given such a number, and a forgotten user
-- leaves their old one behind. So nothing may refer to `users` by a foreign key.
ALTER TABLE twotier.sessions DROP CONSTRAINT sessions_user_id_fkey;
ALTER TABLE twotier.claims DROP CONSTRAINT claims_user_id_fkey;
ALTER TABLE twotier.tombstones DROP CONSTRAINT tombstones_user_id_fkey;
ALTER TABLE twotier.segments DROP CONSTRAINT segments_user_id_fkey;
ALTER TABLE twotier.checks DROP CONSTRAINT checks_user_id_fkey;

CREATE TABLE twotier.detached (
    id       bigint PRIMARY KEY DEFAULT nextval('twotier.users_id_seq'),  -- that number
    user_key text NOT NULL,
    user_id  bigint NOT NULL,                       -- the search index still has them under this
    version  bigint NOT NULL                        -- of the delete
);
CREATE INDEX detached_by_key ON twotier.detached (user_key);
CREATE INDEX detached_by_user ON twotier.detached (user_id);

CREATE VIEW twotier.detached_sessions AS
SELECT d.user_id, d.version, s.id AS session_id, s.name
FROM twotier.detached d JOIN twotier.sessions s ON s.user_id = d.id;

-- What a search must pass over. Moving these would take about as long as erasing them.
CREATE FUNCTION twotier.detached_passages(owner bigint) RETURNS bigint[]
LANGUAGE plpgsql STABLE AS $$
BEGIN
    IF NOT EXISTS (SELECT FROM twotier.detached WHERE user_id = owner) THEN
        RETURN '{}';
    END IF;
    RETURN ARRAY(
        SELECT id FROM twotier.passages WHERE user_id = owner AND claim_id IS NULL AND (
            session_id IN (SELECT session_id FROM twotier.detached_sessions WHERE user_id = owner)
        ) IS TRUE
    );
END $$;

-- The search of the release before this one, so that it too passes over them.
CREATE OR REPLACE FUNCTION twotier.open_query(request jsonb, embedding halfvec)
RETURNS twotier.query LANGUAGE plpgsql STABLE AS $$
DECLARE
    q twotier.query := jsonb_populate_record(NULL::twotier.query, request);
BEGIN
    q.user_id := (SELECT id FROM twotier.users WHERE key = q.user_key);
    q.passages := (SELECT passages FROM twotier.collections WHERE user_id = q.user_id);
    q.space_id := (SELECT id FROM twotier.spaces WHERE user_id = q.user_id AND model = q.model);
    q.terms := twotier.terms(q.words);
    q.embedding := l2_normalize(embedding);
    q.withheld := ARRAY(SELECT id FROM twotier.passages WHERE user_id = q.user_id AND replaced)
        || twotier.detached_passages(q.user_id);
    RETURN q;
END $$;

-- That release's forget, which keeps the user's id, knows nothing of detached rows.
CREATE FUNCTION twotier.forget_detached() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    ids bigint[] := ARRAY(SELECT id FROM twotier.detached WHERE user_key = NEW.key);
BEGIN
    DELETE FROM twotier.sessions WHERE user_id = ANY (ids);
    DELETE FROM twotier.claims WHERE user_id = ANY (ids);
    DELETE FROM twotier.tombstones WHERE user_id = ANY (ids);
    DELETE FROM twotier.detached WHERE id = ANY (ids);
    RETURN NULL;
END $$;
CREATE TRIGGER forget_detached AFTER UPDATE OF forgotten_version ON twotier.users FOR EACH ROW
    WHEN (NEW.id = OLD.id AND NEW.forgotten_version = NEW.version)
    EXECUTE FUNCTION twotier.forget_detached();

-- A forget that the worker makes up for spares what came after its request. These two date the
-- writes that have no `seq` to tell by.
ALTER TABLE twotier.users ADD imported_version bigint NOT NULL DEFAULT 0;
ALTER TABLE twotier.sessions ADD state_version bigint NOT NULL DEFAULT 0;

CREATE OR REPLACE FUNCTION twotier.forget_checks() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM twotier.checks WHERE user_id = OLD.id
        AND (NEW.id <> OLD.id OR NEW.forgotten_version = NEW.version OR seq < NEW.forgotten_version);
    RETURN NULL;
END $$;
