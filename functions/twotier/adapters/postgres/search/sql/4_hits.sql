-- From scores to hits, with their text.

CREATE TYPE search.hit AS (
    id text, kind text, role text, name text, text text, score float8,
    said_at timestamp, utc_offset smallint, outdated boolean, ends_at timestamptz,
    sources json, source_count bigint,
    -- For a context: see Found in models/recall.py.
    passage bigint, seq bigint, is_reply boolean, claims json,
    checked boolean,  -- for secrets, when it was indexed
    owner integer     -- its owner's place in the query's `owners`
);

-- The passage, widened to the ends of any fenced code that it cuts, if those are near.
CREATE FUNCTION search.with_whole_code(text text, start integer, chars integer) RETURNS text
LANGUAGE plpgsql IMMUTABLE AS $$
DECLARE
    back integer := 0;
    ahead integer := 0;
BEGIN
    IF cardinality(string_to_array(left(text, start), '```')) % 2 = 0 AND start > 0 THEN
        back := coalesce(nullif(strpos(reverse(right(left(text, start), 800)), '```'), 0) + 2, 0);
    END IF;
    IF cardinality(string_to_array(left(text, start + chars), '```')) % 2 = 0 THEN
        ahead := coalesce(nullif(strpos(substr(text, start + chars + 1, 800), '```'), 0) + 2, 0);
    END IF;
    RETURN substr(text, start + 1 - back, back + chars + ahead);
END $$;

CREATE FUNCTION search.to_hit(q search.query, r search.ranked) RETURNS SETOF search.hit
LANGUAGE sql STABLE AS $$
    SELECT m.name, 'message', m.role, m.speaker,
        coalesce(
            p.redacted,
            CASE WHEN q.for_context AND m.parts IS NULL AND strpos(m.text, '```') > 0
                AND NOT EXISTS (
                    SELECT FROM twotier.passages WHERE message_id = m.id AND redacted IS NOT NULL
                ) THEN search.with_whole_code(m.text, r.start, r.chars) END,
            substr(m.text, r.start + 1, r.chars)
        ),
        r.score, m.said_at AT TIME ZONE 'UTC', m.utc_offset, taught.outdated, taught.ended_at,
        json_build_array(json_build_object('session_id', s.name, 'message_id', m.name)), 1,
        r.id, m.seq, r.is_reply, taught.claims, p.is_tool IS NOT NULL,
        array_position(q.owners, m.user_id)
    FROM twotier.messages m LEFT JOIN LATERAL (
            SELECT redacted, is_tool FROM twotier.passages WHERE id = r.id AND q.for_model LIMIT 1
        ) p ON true,
        LATERAL (SELECT name FROM twotier.sessions WHERE id = m.session_id LIMIT 1) s,
        LATERAL (
            SELECT bool_or(outdated) IS TRUE AS outdated,
                CASE WHEN bool_and(replaced_by IS NULL)
                    THEN max(c.ends_at) FILTER (WHERE outdated) END AS ended_at,
                json_agg(json_build_object(
                    'id', CASE c.kind WHEN 'fact' THEN topic ELSE c.name END,
                    'text', left(c.text, 300), 'outdated', outdated
                )) FILTER (WHERE q.for_context) AS claims
            FROM twotier.statements t, LATERAL (
                SELECT *, (replaced_by IS NOT NULL OR ends_at <= now()) IS TRUE AS outdated
                FROM twotier.claims WHERE id = t.claim_id LIMIT 1
            ) c
            WHERE t.user_id = m.user_id AND t.session_name = s.name AND t.message_name = m.name
                AND c.text IS NOT NULL
        ) taught
    WHERE m.id = r.message_id
    UNION ALL
    SELECT c.name, 'memory', NULL, NULL,
        CASE WHEN length(c.text) <= 2000 THEN c.text ELSE substr(c.text, r.start + 1, r.chars) END,
        r.score, c.said_at AT TIME ZONE 'UTC', c.utc_offset, (c.ends_at <= now()) IS TRUE,
        c.ends_at, coalesce(newest.sources, '[]'), coalesce(newest.total, 0),
        r.id, c.seq, r.is_reply, (
            SELECT json_build_array(
                json_build_object('id', topic, 'text', left(text, 300), 'outdated', false))
            FROM twotier.claims
            WHERE id = c.fact_id AND q.for_context AND replaced_by IS NULL AND text IS NOT NULL
        ), false, array_position(q.owners, c.user_id)
    FROM twotier.claims c, LATERAL (
        SELECT max(total) AS total, json_agg(
            json_build_object('session_id', session_name, 'message_id', message_name)
            ORDER BY said_at, seq, session_name, message_name
        ) AS sources FROM (
            SELECT *, (
                SELECT count(*) FROM twotier.statements WHERE claim_id = c.id AND message_name <> ''
            ) AS total FROM twotier.statements
            WHERE claim_id = c.id AND message_name <> '' ORDER BY said_at DESC, seq DESC LIMIT 10
        ) t
    ) newest
    WHERE c.id = r.claim_id
$$;

CREATE FUNCTION search.to_hits(q search.query, best search.ranked[]) RETURNS search.hit[]
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN ARRAY(
        SELECT ROW(
            h.id, h.kind, h.role, h.name, h.text, round(lowered::numeric, 4), h.said_at,
            h.utc_offset, h.outdated, h.ends_at, h.sources, h.source_count, h.passage, h.seq,
            h.is_reply, h.claims, h.checked, h.owner
        )::search.hit
        FROM generate_subscripts(best, 1) n, LATERAL (SELECT best[n] AS r OFFSET 0) ranked,
            LATERAL (SELECT * FROM search.to_hit(q, r) OFFSET 0) h,
            LATERAL (SELECT h.score - q.outdated * abs(h.score) * h.outdated::int AS lowered) s
        ORDER BY lowered DESC, n LIMIT q.top_k
    );
END $$;

-- A passage that says what a claim says: a memory if the query allows one, or else a message.
CREATE FUNCTION search.passage_stating(claim bigint, q search.query) RETURNS SETOF twotier.passages
LANGUAGE sql STABLE AS $$
    SELECT p.* FROM (
        SELECT p.* FROM (
            SELECT claim AS id UNION ALL SELECT id FROM twotier.claims WHERE fact_id = claim
        ) c, LATERAL (SELECT * FROM twotier.passages WHERE claim_id = c.id OFFSET 0) p
        WHERE 'memory' = ANY (q.kinds)
        UNION ALL
        SELECT p.* FROM (
            SELECT * FROM twotier.statements
            WHERE claim_id = claim AND said_at <= q.until ORDER BY said_at DESC, seq DESC LIMIT 200
        ) t, LATERAL (
            SELECT id FROM twotier.sessions WHERE user_id = t.user_id AND name = t.session_name
            LIMIT 1
        ) s, LATERAL (
            SELECT id FROM twotier.messages WHERE session_id = s.id AND name = t.message_name
            LIMIT 1
        ) m, LATERAL (SELECT * FROM twotier.passages WHERE message_id = m.id OFFSET 0) p
        WHERE 'message' = ANY (q.kinds)
    ) p
    WHERE id % 1024 = 0 AND said_at BETWEEN q.since AND q.until AND id <> ALL (q.excluded)
        AND is_tool IS NOT TRUE AND NOT replaced AND search.sees(q, id)
    ORDER BY claim_id IS NULL, said_at DESC LIMIT 1
$$;

-- Old history is not decided again, so what replaced a claim may have been replaced in its turn.
CREATE FUNCTION search.successor(claim bigint) RETURNS bigint LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (
        SELECT CASE WHEN s.replaced_by IS NULL THEN s.id ELSE (
            SELECT CASE WHEN NOT twotier.is_hidden(n) THEN n.id END FROM twotier.claims n
            WHERE twotier.of_user(n.user_id, n.topic) = twotier.of_user(s.user_id, s.topic)
                AND n.kind = s.kind
            ORDER BY n.said_at DESC, n.seq DESC, n.id DESC LIMIT 1
        ) END
        FROM twotier.claims s WHERE s.id = (SELECT replaced_by FROM twotier.claims WHERE id = claim)
    );
END $$;

-- "I moved to Bergen" is the answer wherever "I live in Oslo" matches, so it inherits that score.
CREATE FUNCTION search.with_successors(q search.query, best search.ranked[])
RETURNS search.ranked[] LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN ARRAY(
        SELECT DISTINCT ON (message_id, claim_id)
            ROW(id, message_id, claim_id, start, chars, score, is_reply)::search.ranked
        FROM (
            SELECT * FROM unnest(best)
            UNION ALL
            SELECT p.id, p.message_id, p.claim_id, p.start, p.chars, r.score, false
            FROM unnest(best) r,
                LATERAL (SELECT * FROM twotier.messages WHERE id = r.message_id LIMIT 1) m,
                LATERAL (SELECT name FROM twotier.sessions WHERE id = m.session_id LIMIT 1) s,
                LATERAL (
                    SELECT search.successor(claim_id) AS successor
                    FROM twotier.statements
                    WHERE user_id = m.user_id AND session_name = s.name AND message_name = m.name
                    OFFSET 0
                ) t, LATERAL search.passage_stating(t.successor, q) p
            -- A context has all the facts anyway.
            WHERE t.successor IS NOT NULL AND NOT (q.for_context
                AND (SELECT kind FROM twotier.claims WHERE id = t.successor) = 'fact')
        ) found ORDER BY message_id, claim_id, score DESC
    );
END $$;

CREATE FUNCTION search.hits(q search.query) RETURNS search.hit[] LANGUAGE plpgsql STABLE AS $$
DECLARE
    best search.ranked[] := ARRAY(SELECT r FROM search.rank(q) r WHERE q.passages > 0);
    hits search.hit[] := search.to_hits(q, best);
BEGIN
    FOR n IN 1..cardinality(hits) LOOP
        IF hits[n].outdated THEN
            RETURN search.to_hits(q, search.with_successors(q, best));
        END IF;
    END LOOP;
    RETURN hits;
END $$;
