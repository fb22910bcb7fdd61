-- Lets a write find the few claims and statements that it needs, however many a user has.
--
-- Until a table is analysed again, the planner takes a new user to have one row, and any index that
-- starts with `user_id` to be as good as another. So these indexes start with an expression, and a
-- query that uses the same one has no other index to choose.
CREATE FUNCTION twotier.of_user(user_id bigint, name text) RETURNS text LANGUAGE sql IMMUTABLE
RETURN user_id::text || ' ' || name;

-- The key of the fact that a memory restates. A trigger sets it, so that every release does.
ALTER TABLE twotier.claims ADD fact_key text;
UPDATE twotier.claims c SET fact_key = f.topic FROM twotier.claims f WHERE f.id = c.fact_id;

CREATE FUNCTION twotier.copy_fact_key() RETURNS trigger LANGUAGE plpgsql
SET enable_seqscan = off AS $$
BEGIN
    NEW.fact_key := (SELECT topic FROM twotier.claims WHERE id = NEW.fact_id);
    RETURN NEW;
END $$;
CREATE TRIGGER copy_fact_key BEFORE UPDATE OF fact_id ON twotier.claims FOR EACH ROW
    WHEN (NEW.fact_id IS DISTINCT FROM OLD.fact_id) EXECUTE FUNCTION twotier.copy_fact_key();

DROP INDEX twotier.claims_restating, twotier.claims_undecided;
CREATE INDEX claims_in_order
    ON twotier.claims (twotier.of_user(user_id, topic), kind, said_at, seq, id);
CREATE INDEX claims_restating ON twotier.claims (fact_id, said_at, seq) WHERE fact_id IS NOT NULL;
CREATE INDEX claims_restating_now ON twotier.claims (twotier.of_user(user_id, fact_key))
    WHERE fact_key IS NOT NULL AND replaced_by IS NULL;
CREATE INDEX claims_by_value ON twotier.claims (twotier.of_user(user_id, encode(digest, 'hex')))
    WHERE kind = 'fact';
CREATE INDEX claims_current_values ON twotier.claims ((user_id + 0), topic)
    WHERE kind = 'fact' AND replaced_by IS NULL;
CREATE INDEX claims_undecided ON twotier.claims ((user_id + 0))
    WHERE decided <> coalesce(replaced_by, -1) AND (kind = 'fact' OR fact_id IS NOT NULL);

CREATE INDEX statements_in_order ON twotier.statements (claim_id, said_at, seq);
