-- A large write indexes only the first passage of a long text, and the worker adds the others.
-- The mark is on that passage, so that whatever removes the text also removes the work.
ALTER TABLE twotier.passages ADD unfinished boolean NOT NULL DEFAULT false;
CREATE INDEX passages_unfinished ON twotier.passages (user_id, id) WHERE unfinished;

-- Text without spaces has a term or two for every letter, and a posting takes 95 bytes. So a
-- passage that has a salt keeps such terms in a GIN index instead, at a few bytes each. Passages
-- that an earlier release indexes have none, and a search looks in both places.
--
-- A GIN index keeps a key after its last row has gone. Keys are therefore hashed with the user's
-- salt, which goes with their last passage.
ALTER TABLE twotier.passages ADD salt bigint;
ALTER TABLE twotier.collections ADD salt bigint;

-- One or two letters of Thai or of a script that follows it in Unicode.
CREATE FUNCTION twotier.is_unspaced(term text) RETURNS boolean LANGUAGE sql IMMUTABLE
RETURN ascii(term) >= 0xe00 AND length(term) <= 2;

-- The high bits keep one user's keys on the same pages.
CREATE FUNCTION twotier.unspaced_key(owner bigint, salt bigint, term text) RETURNS bigint
LANGUAGE sql IMMUTABLE
RETURN (owner << 40) | (hashtextextended(term COLLATE "C", salt) & 0xffffffffff);

CREATE FUNCTION twotier.unspaced_keys(owner bigint, salt bigint, terms text[]) RETURNS bigint[]
LANGUAGE sql IMMUTABLE RETURN ARRAY(
    SELECT twotier.unspaced_key(owner, salt, term) FROM unnest(terms) term
    WHERE twotier.is_unspaced(term)
);

-- New keys wait in a list. It is short, since each lookup reads it and one write has to merge it.
CREATE INDEX passages_unspaced ON twotier.passages
    USING gin (twotier.unspaced_keys(user_id, salt, terms)) WITH (gin_pending_list_limit = 128)
    WHERE salt IS NOT NULL;
ALTER INDEX twotier.passages_unspaced ALTER 1 SET STATISTICS 0;

-- `+ 0` keeps the planner to that index.
CREATE FUNCTION twotier.unspaced_holders(owner bigint, term text, most integer) RETURNS bigint[]
LANGUAGE plpgsql STABLE SET enable_bitmapscan = on SET enable_seqscan = off SET jit = off AS $$
DECLARE
    wanted bigint := (
        SELECT twotier.unspaced_key(owner, salt, term) FROM twotier.collections
        WHERE user_id = owner
    );
BEGIN
    RETURN ARRAY(
        SELECT id FROM twotier.passages
        WHERE salt IS NOT NULL AND twotier.unspaced_keys(user_id, salt, terms) @> ARRAY[wanted]
            AND user_id + 0 = owner
        LIMIT most
    );
END $$;

CREATE OR REPLACE FUNCTION twotier.post_passages() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO twotier.postings SELECT user_id, id, term FROM added, unnest(terms) term
    WHERE salt IS NULL OR NOT twotier.is_unspaced(term) ORDER BY term COLLATE "C", id;
    INSERT INTO twotier.collections AS c
    SELECT user_id, count(*), max(salt) FROM added GROUP BY user_id
    ON CONFLICT (user_id) DO UPDATE
        SET passages = c.passages + excluded.passages, salt = coalesce(c.salt, excluded.salt);
    RETURN NULL;
END $$;

CREATE OR REPLACE FUNCTION twotier.unpost_passages() RETURNS trigger LANGUAGE plpgsql
SET enable_seqscan = off SET jit = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    lost record;
BEGIN
    FOR lost IN
        SELECT user_id, count(*) AS passages, array_agg(id) AS ids FROM gone GROUP BY user_id
    LOOP
        -- For much of a user, one pass over their postings is quicker than a lookup for each.
        IF 8 * lost.passages > (
            SELECT passages FROM twotier.collections WHERE user_id = lost.user_id
        ) THEN
            DELETE FROM twotier.postings
            WHERE user_id = lost.user_id AND (passage_id IN (SELECT unnest(lost.ids))) IS TRUE;
        ELSE
            DELETE FROM twotier.postings WHERE ctid = ANY (ARRAY(
                SELECT (SELECT ctid FROM twotier.postings
                        WHERE user_id = g.user_id AND term = word AND passage_id = g.id)
                FROM gone g, unnest(g.terms) word
                WHERE g.user_id = lost.user_id AND (g.salt IS NULL OR NOT twotier.is_unspaced(word))
            ));
        END IF;
        DELETE FROM twotier.collections WHERE user_id = lost.user_id AND passages = lost.passages;
        UPDATE twotier.collections SET passages = passages - lost.passages
        WHERE user_id = lost.user_id;
    END LOOP;
    RETURN NULL;
END $$;

-- The keyword search of the release before this one, so that it too looks in both places.
CREATE OR REPLACE FUNCTION twotier.rarer_than(common integer, q twotier.query)
RETURNS TABLE (ids bigint[], worth float8) LANGUAGE sql STABLE AS $$
    WITH wanted AS (
        SELECT unnest(q.terms) COLLATE "C" AS term, 1::float8 AS share
        UNION ALL SELECT unnest(q.hints), q.vagueness
    ), found AS MATERIALIZED (
        SELECT share, ARRAY(
            SELECT passage_id FROM twotier.postings p
            WHERE user_id = q.user_id AND p.term = w.term LIMIT common
        ) || CASE WHEN twotier.is_unspaced(w.term)
            THEN twotier.unspaced_holders(q.user_id, w.term, common)
        END AS same, ARRAY(
            -- Words that start alike stand in for a stemmer, in languages that have none here.
            SELECT passage_id FROM twotier.postings p
            WHERE length(w.term) >= 4 AND w.term !~ '[0-9]' AND user_id = q.user_id
                AND p.term >= left(w.term, 5) AND p.term < w.term
            UNION ALL
            SELECT passage_id FROM twotier.postings p
            WHERE length(w.term) >= 4 AND w.term !~ '[0-9]' AND user_id = q.user_id
                AND p.term > w.term AND p.term < left(w.term, 5) || chr(0x10ffff)
            LIMIT common
        ) AS alike
        FROM wanted w
    ), weighed AS (
        SELECT m.ids, m.is_same, ln((q.passages + 1) / 1.5::float8) AS rarest,
            m.share * ln((q.passages + 1) / (least(m.holders, q.passages) + 0.5::float8)) AS rarity
        FROM found f, LATERAL (VALUES
            (same, true, share, cardinality(same)),
            (alike, false, 0.6 * share, cardinality(same) + cardinality(alike))
        ) m (ids, is_same, share, holders)
        WHERE cardinality(m.ids) > 0 AND m.holders < common
    )
    -- The root keeps a long query's keywords from drowning its meaning.
    SELECT ids,
        rarity / greatest(2 * rarest, sqrt(rarest * sum(rarity) FILTER (WHERE is_same) OVER ()))
    FROM weighed
$$;
