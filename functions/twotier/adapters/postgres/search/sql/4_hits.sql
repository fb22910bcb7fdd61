-- From scores to hits, with their text.

CREATE TYPE search.hit AS (
    id text, kind text, role text, name text, text text, score float8,
    said_at timestamp, utc_offset smallint, outdated boolean, sources json
);

CREATE FUNCTION search.to_hits(q search.query, best search.ranked[]) RETURNS search.hit[]
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN ARRAY(
        SELECT ROW(
            h.name, h.kind, h.role, h.speaker, h.text,
            round((r.score - q.outdated * abs(r.score) * h.outdated::int)::numeric, 4),
            h.said_at AT TIME ZONE 'UTC', h.utc_offset, h.outdated, h.sources
        )::search.hit
        FROM unnest(best) WITH ORDINALITY r, LATERAL (
            SELECT m.name, 'message' AS kind, m.role, m.speaker,
                substr(m.text, r.start + 1, r.chars) AS text, m.said_at, m.utc_offset, EXISTS (
                    SELECT FROM twotier.statements t, LATERAL (
                        SELECT * FROM twotier.claims WHERE id = t.claim_id LIMIT 1
                    ) c
                    WHERE t.user_id = q.user_id AND t.session_name = s.name
                        AND t.message_name = m.name AND c.text IS NOT NULL
                        AND (c.replaced_by IS NOT NULL OR c.ends_at <= now())
                ) AS outdated,
                json_build_array(json_build_object('session_id', s.name, 'message_id', m.name))
                    AS sources
            FROM twotier.messages m,
                LATERAL (SELECT name FROM twotier.sessions WHERE id = m.session_id LIMIT 1) s
            WHERE m.id = r.message_id
            UNION ALL
            SELECT c.name, 'memory', NULL, NULL,
                CASE WHEN length(c.text) <= 2000 THEN c.text
                    ELSE substr(c.text, r.start + 1, r.chars) END,
                c.said_at, c.utc_offset, (c.ends_at <= now()) IS TRUE, to_json(ARRAY(
                    SELECT json_build_object('session_id', session_name, 'message_id', message_name)
                    FROM twotier.statements WHERE claim_id = c.id AND message_name <> ''
                    ORDER BY said_at, seq, session_name, message_name
                ))
            FROM twotier.claims c WHERE c.id = r.claim_id
            OFFSET 0
        ) h
        ORDER BY r.score - q.outdated * abs(r.score) * h.outdated::int DESC, r.ordinality
        LIMIT q.top_k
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
        SELECT p.* FROM twotier.statements t, LATERAL (
            SELECT id FROM twotier.sessions WHERE user_id = q.user_id AND name = t.session_name
            LIMIT 1
        ) s, LATERAL (
            SELECT id FROM twotier.messages WHERE session_id = s.id AND name = t.message_name
            LIMIT 1
        ) m, LATERAL (SELECT * FROM twotier.passages WHERE message_id = m.id OFFSET 0) p
        WHERE t.claim_id = claim AND 'message' = ANY (q.kinds)
    ) p
    WHERE id % 1024 = 0 AND said_at BETWEEN q.since AND q.until AND id <> ALL (q.excluded)
    ORDER BY claim_id IS NULL, said_at DESC LIMIT 1
$$;

-- "I moved to Bergen" is the answer wherever "I live in Oslo" matches, so it inherits that score.
CREATE FUNCTION search.with_successors(q search.query, best search.ranked[])
RETURNS search.ranked[] LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN ARRAY(
        SELECT DISTINCT ON (message_id, claim_id)
            ROW(message_id, claim_id, start, chars, score)::search.ranked
        FROM (
            SELECT * FROM unnest(best)
            UNION ALL
            SELECT p.message_id, p.claim_id, p.start, p.chars, r.score
            FROM unnest(best) r,
                LATERAL (SELECT * FROM twotier.messages WHERE id = r.message_id LIMIT 1) m,
                LATERAL (SELECT name FROM twotier.sessions WHERE id = m.session_id LIMIT 1) s,
                LATERAL (
                    SELECT (SELECT replaced_by FROM twotier.claims WHERE id = claim_id) AS successor
                    FROM twotier.statements
                    WHERE user_id = q.user_id AND session_name = s.name AND message_name = m.name
                    OFFSET 0
                ) t, LATERAL search.passage_stating(t.successor, q) p
            WHERE t.successor IS NOT NULL
        ) found ORDER BY message_id, claim_id, score DESC
    );
END $$;

CREATE FUNCTION search.hits(q search.query) RETURNS json LANGUAGE plpgsql STABLE AS $$
DECLARE
    best search.ranked[] := ARRAY(SELECT r FROM search.rank(q) r WHERE q.passages > 0);
    hits search.hit[] := search.to_hits(q, best);
BEGIN
    FOR n IN 1..cardinality(hits) LOOP
        IF hits[n].outdated THEN
            RETURN to_json(search.to_hits(q, search.with_successors(q, best)));
        END IF;
    END LOOP;
    RETURN to_json(hits);
END $$;

CREATE FUNCTION search.unextracted(owner bigint, except_session bigint) RETURNS json
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN to_json(ARRAY(
        SELECT ROW(
            m.name, 'message', role, speaker, substr(text, 1, 600), 0, said_at AT TIME ZONE 'UTC',
            utc_offset, false, json_build_array(json_build_object(
                'session_id', (SELECT name FROM twotier.sessions WHERE id = m.session_id),
                'message_id', m.name
            ))
        )::search.hit
        FROM twotier.messages m
        WHERE user_id = owner AND extraction IN ('pending', 'failed') AND role = 'user'
            AND session_id IS DISTINCT FROM except_session
        ORDER BY seq DESC LIMIT 30
    ));
END $$;
