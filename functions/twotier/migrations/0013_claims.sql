ALTER TABLE twotier.claims
    -- A list's items, or those that a memory is about. Empty for a plain value, and null in a row
    -- written by a release that knew no items.
    ADD items text[],
    ADD carried text[] NOT NULL DEFAULT '{}',       -- the items that it only took over
    -- When it was hidden, and the message that asked to forget it, if one did:
    ADD hidden_at timestamptz,
    ADD hidden_seq bigint,
    ADD hidden_session text,
    ADD hidden_message text,
    -- `replaced_by` as it was decided by items, with -1 for null. Where the two differ, an earlier
    -- release has decided by commas since, and the user's next write decides again.
    ADD decided bigint NOT NULL DEFAULT -1;
ALTER TABLE twotier.claims ALTER decided SET DEFAULT -2;  -- for what such a release inserts
CREATE INDEX claims_undecided ON twotier.claims (user_id)
    WHERE decided <> coalesce(replaced_by, -1) AND (kind = 'fact' OR fact_id IS NOT NULL);

CREATE FUNCTION twotier.is_hidden(c twotier.claims) RETURNS boolean LANGUAGE sql IMMUTABLE
RETURN ((c.said_at, c.seq) <= (c.hidden_at, c.hidden_seq)) IS TRUE;

-- A hidden claim, and one that it replaced, have no successor to show: their `replaced_by` is 0.
-- This is a trigger so that it also holds for a release that knows nothing of hiding.
CREATE FUNCTION twotier.keep_hidden() RETURNS trigger LANGUAGE plpgsql
SET enable_seqscan = off AS $$
BEGIN
    IF twotier.is_hidden(NEW)
        OR (SELECT twotier.is_hidden(c) FROM twotier.claims c WHERE id = NEW.replaced_by) THEN
        NEW.replaced_by := 0;
    END IF;
    RETURN NEW;
END $$;
CREATE TRIGGER keep_hidden BEFORE UPDATE OF replaced_by ON twotier.claims
    FOR EACH ROW EXECUTE FUNCTION twotier.keep_hidden();

-- "1,500" was taken for a list that holds "500", which left both current.
WITH newest AS (
    SELECT DISTINCT ON (user_id, topic) * FROM twotier.claims WHERE kind = 'fact'
    ORDER BY user_id, topic, said_at DESC, seq DESC, id DESC
), outdated AS (
    SELECT f.id, n.id AS successor, n.said_at, n.seq
    FROM newest n JOIN twotier.claims f USING (user_id, kind, topic)
    WHERE n.text ~ '\d,\d' AND f.id <> n.id AND f.replaced_by IS NULL
        AND NOT regexp_split_to_array(lower(n.text), '(?<!\d), *|,(?!\d) *')
            @> regexp_split_to_array(lower(f.text), '(?<!\d), *|,(?!\d) *')
), with_memories AS (
    SELECT id, successor FROM outdated
    UNION ALL
    SELECT m.id, successor FROM outdated o JOIN twotier.claims m ON m.fact_id = o.id
    WHERE m.replaced_by IS NULL AND (m.said_at, m.seq) <= (o.said_at, o.seq)
)
UPDATE twotier.claims c SET replaced_by = successor FROM with_memories w WHERE c.id = w.id;
