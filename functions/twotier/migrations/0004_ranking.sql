-- Recall's second half: from candidates to hits.

-- Completes the query with what every later step needs.
CREATE FUNCTION twotier.focus(q twotier.query) RETURNS twotier.query LANGUAGE plpgsql STABLE AS $$
BEGIN
    q.mean_similarity := least(0.7, coalesce((
        SELECT -(total <#> q.embedding::vector) / vectors FROM twotier.spaces WHERE id = q.space_id
    ), 0));
    q.min_similarity := coalesce(q.min_similarity,
        greatest(0.15, CASE WHEN q.passages >= 10 THEN q.mean_similarity - 0.02 END));
    -- Of a question that was asked again and again, only the last time competes.
    q.barred := q.withheld || ARRAY(
        SELECT id FROM twotier.passages WHERE user_id = q.user_id AND question = q.question
        ORDER BY id DESC OFFSET 1
    );
    IF q.since > '-infinity' OR q.until < 'infinity' OR NOT q.kinds @> '{memory,message}' THEN
        q.allowed := ARRAY(
            SELECT id FROM twotier.in_range(q) WHERE id NOT IN (SELECT unnest(q.barred))
        );
    END IF;
    RETURN q;
END $$;

CREATE TYPE twotier.ranked AS (
    message_id bigint, claim_id bigint, start integer, chars smallint, score float8
);

-- Scores the candidates, and gives the best passage of each text.
CREATE FUNCTION twotier.rank(q twotier.query) RETURNS SETOF twotier.ranked
LANGUAGE plpgsql STABLE ROWS 20 AS $$
#variable_conflict use_column
BEGIN
    q := twotier.focus(q);
    RETURN QUERY
    WITH found AS MATERIALIZED (
        SELECT c.id, message_id, claim_id, start, chars, session_id, turn, asks, terms,
            twotier.relevance(
                twotier.likeness(similarity, q.mean_similarity, keywords),
                keywords, closeness, q.meaning, q.date
            ) AS relevance,
            1 + q.substance * (ln(1 + least(terms, 20)::float8) - 2 + has_date::int)
                + q.speaker * is_named::int - q.asking * asks AS prior,
            (keywords + closeness > 0 OR similarity >= q.min_similarity) IS TRUE AS is_relevant,
            (question = q.question) IS TRUE AS is_echo
        FROM twotier.candidates(q) c, LATERAL (
            SELECT message_id, claim_id, start, chars, session_id, turn, asks, question,
                cardinality(terms) AS terms, mentions IS NOT NULL AS has_date,
                speaker && q.terms AS is_named
            FROM twotier.passages WHERE id = c.id LIMIT 1
        ) p
    ), fair AS MATERIALIZED (
        -- The query itself, asked before, never beats its answer. Long passages match by chance.
        SELECT *, CASE WHEN is_echo
            THEN least(relevance, (SELECT 0.7 * max(relevance) FROM found WHERE NOT is_echo))
            ELSE relevance / (1 + greatest(terms - 30, 0) / 150::float8)
        END AS own FROM found
    ), seeds AS MATERIALIZED (
        SELECT session_id, turn, own, asks, asks > 0 AND is_relevant AS wants_reply
        FROM fair ORDER BY relevance DESC, id DESC LIMIT 6
    ), lifted AS (
        -- What surrounds a good match is likely to be about the same thing, its reply most of all.
        SELECT f.*, prior * (own + q.context * greatest(lift - own, 0)) AS score
        FROM fair f, LATERAL (
            SELECT max(s.own * (1 - 0.02::float8 * abs(f.turn - s.turn))
                    * (1 - q.asking * s.asks * (f.turn <> s.turn + 1)::int)) AS lift,
                bool_or(wants_reply AND f.turn = s.turn + 1) AS is_reply
            FROM seeds s WHERE s.session_id = f.session_id AND abs(f.turn - s.turn) <= 2
        ) around
        WHERE NOT q.only_relevant OR is_relevant OR is_reply
    ), scored AS (
        -- Of a message and the memories made from it, one keeps the score: a memory, if close.
        SELECT DISTINCT ON (id / 1024) id, message_id, claim_id, start, chars,
            CASE row_number() OVER place
                WHEN 1 THEN max(score) OVER place ELSE score - q.repeat * abs(score)
            END AS score
        FROM lifted
        WINDOW place AS (
            PARTITION BY coalesce(session_id, -id / 1024), turn
            ORDER BY CASE WHEN claim_id IS NULL THEN score ELSE score + 0.15 END DESC, id DESC
            ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING
        )
        ORDER BY id / 1024, lifted.score DESC, id DESC
    )
    -- Some to spare, since those that prove to be outdated will lose ground.
    SELECT message_id, claim_id, start, chars, score FROM scored
    ORDER BY score DESC, id DESC LIMIT q.top_k + 3;
END $$;

CREATE TYPE twotier.hit AS (
    id text, kind text, role text, name text, text text, score float8,
    said_at timestamp, utc_offset smallint, outdated boolean, sources json
);

CREATE FUNCTION twotier.shown(q twotier.query, best twotier.ranked[]) RETURNS twotier.hit[]
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN ARRAY(
        SELECT ROW(
            h.name, h.kind, h.role, h.speaker, h.text,
            round((r.score - 0.25 * abs(r.score) * h.outdated::int)::numeric, 4),
            h.said_at AT TIME ZONE 'UTC', h.utc_offset, h.outdated, h.sources
        )::twotier.hit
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
        ORDER BY r.score - 0.25 * abs(r.score) * h.outdated::int DESC, r.ordinality LIMIT q.top_k
    );
END $$;

-- A passage that says what a claim says: a memory if the query allows one, or else a message.
CREATE FUNCTION twotier.saying(claim bigint, q twotier.query) RETURNS SETOF twotier.passages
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
    WHERE id % 1024 = 0 AND said_at BETWEEN q.since AND q.until AND id <> ALL (q.withheld)
    ORDER BY claim_id IS NULL, said_at DESC LIMIT 1
$$;

-- "I moved to Bergen" is the answer wherever "I live in Oslo" matches, so it inherits that score.
CREATE FUNCTION twotier.with_successors(q twotier.query, best twotier.ranked[])
RETURNS twotier.ranked[] LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN ARRAY(
        SELECT DISTINCT ON (message_id, claim_id)
            ROW(message_id, claim_id, start, chars, score)::twotier.ranked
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
                ) t, LATERAL twotier.saying(t.successor, q) p
            WHERE t.successor IS NOT NULL
        ) found ORDER BY message_id, claim_id, score DESC
    );
END $$;

CREATE FUNCTION twotier.hits(q twotier.query) RETURNS json LANGUAGE plpgsql STABLE AS $$
DECLARE
    best twotier.ranked[] := ARRAY(SELECT r FROM twotier.rank(q) r WHERE q.passages > 0);
    hits twotier.hit[] := twotier.shown(q, best);
BEGIN
    FOR n IN 1..cardinality(hits) LOOP
        IF hits[n].outdated THEN
            RETURN to_json(twotier.shown(q, twotier.with_successors(q, best)));
        END IF;
    END LOOP;
    RETURN to_json(hits);
END $$;

CREATE FUNCTION twotier.search(request jsonb, embedding halfvec) RETURNS json
LANGUAGE plpgsql STABLE
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_bitmapscan = off
SET jit = off SET max_parallel_workers_per_gather = 0 SET work_mem = '32MB' AS $$
BEGIN
    RETURN twotier.hits(twotier.open_query(request, embedding));
END $$;
