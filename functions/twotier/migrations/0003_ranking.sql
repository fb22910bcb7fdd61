-- Recall, as docs/recall.md explains it. Callers use twotier.search and twotier.survey, whose
-- settings hold for the functions that they call: plans are made once a connection, and are the
-- same whatever the statistics say. Joins are spelt as LATERAL lookups for the same reason.

CREATE TYPE twotier.query AS (
    -- From the caller, as JSON. search.py and ranking.py describe them.
    user_key text, model text, words text, question integer, vagueness float8,
    days datemultirange, utc_offset smallint, kinds text[], since timestamptz, until timestamptz,
    top_k integer, min_similarity float8, only_relevant boolean,
    pool integer, meaning float8, date float8, speaker float8, context float8, reply float8,
    substance float8, asking float8, repeat float8,
    -- Filled in here.
    user_id bigint, passages integer, terms text[], hints text[], space_id bigint,
    embedding halfvec, mean_similarity float8, withheld bigint[]
);

CREATE FUNCTION twotier.open_query(request jsonb, embedding halfvec) RETURNS twotier.query
LANGUAGE plpgsql STABLE AS $$
DECLARE
    q twotier.query := jsonb_populate_record(NULL::twotier.query, request);
BEGIN
    q.user_id := (SELECT id FROM twotier.users WHERE key = q.user_key);
    q.passages := (SELECT passages FROM twotier.collections WHERE user_id = q.user_id);
    q.space_id := (SELECT id FROM twotier.spaces WHERE user_id = q.user_id AND model = q.model);
    q.terms := twotier.terms(q.words);
    q.embedding := l2_normalize(embedding);
    q.withheld := ARRAY(SELECT id FROM twotier.passages WHERE user_id = q.user_id AND replaced);
    RETURN q;
END $$;

-- For each term, the passages that hold it and what that is worth: half for one that is unique.
CREATE FUNCTION twotier.keywords(q twotier.query)
RETURNS TABLE (ids bigint[], worth float8, telling boolean) LANGUAGE plpgsql STABLE ROWS 10 AS $$
DECLARE
    -- A term that this many passages hold says little, and reading on would cost much.
    common integer := greatest(q.passages / 10, 500);
    rarest float8 := ln((q.passages + 1) / 1.5::float8);
BEGIN
    RETURN QUERY
    WITH wanted AS (
        SELECT unnest(q.terms) COLLATE "C" AS term, 1::float8 AS share
        UNION ALL SELECT unnest(q.hints), q.vagueness
    ), found AS MATERIALIZED (
        SELECT term, share, ARRAY(
            SELECT passage_id FROM twotier.postings p WHERE user_id = q.user_id AND p.term = w.term
            ORDER BY passage_id DESC LIMIT common
        ) AS same, ARRAY(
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
        SELECT m.ids, m.is_same, m.holders >= common AS is_common,
            m.share * ln((q.passages + 1) / (least(m.holders, q.passages) + 0.5::float8)) AS idf
        FROM found f, LATERAL (VALUES
            (same, true, share, cardinality(same)),
            (alike, false, 0.6 * share, cardinality(same) + cardinality(alike))
        ) m (ids, is_same, share, holders)
        WHERE cardinality(m.ids) > 0
    ), scaled AS (
        -- The root keeps a long query's keywords from drowning its meaning.
        SELECT *, bool_and(is_common) OVER () AS all_common,
            greatest(2 * rarest, sqrt(rarest * sum(idf) FILTER (WHERE is_same) OVER ())) AS scale
        FROM weighed
    )
    SELECT s.ids, idf / scale, is_same OR q.embedding IS NULL
    FROM scaled s WHERE all_common OR NOT is_common;
END $$;

-- The passages said on the query's days or speaking of them (1), or said in the week after (0.5).
CREATE FUNCTION twotier.dated(q twotier.query) RETURNS TABLE (id bigint, closeness float8)
LANGUAGE plpgsql STABLE ROWS 100 AS $$
BEGIN
    RETURN QUERY
    SELECT d.id, max(d.closeness)::float8 FROM (
        SELECT p.id, CASE WHEN day <@ span THEN 1 ELSE 0.5 END AS closeness
        FROM unnest(q.days) span, LATERAL (
            -- A message that came with no offset of its own is dated in the asker's zone.
            SELECT passages.id, (said_at AT TIME ZONE 'UTC' + make_interval(
                mins => coalesce(nullif(utc_offset, 0), q.utc_offset)))::date AS day
            FROM twotier.passages WHERE user_id = q.user_id
                AND said_at BETWEEN (lower(span) - 2)::timestamptz AND (upper(span) + 9)::timestamptz
            OFFSET 0
        ) p WHERE day >= lower(span) AND day < upper(span) + 7
        UNION ALL
        SELECT p.id, 1 FROM twotier.passages p
        WHERE user_id = q.user_id AND NOT isempty(mentions) AND mentions && q.days
    ) d GROUP BY d.id;
END $$;

-- Similarity counts from the user's mean, which puts every embedding model on much the same scale.
-- A passage with no vector is taken to be as close in meaning as it is in words.
CREATE FUNCTION twotier.relevance(
    similarity float8, mean float8, keywords float8, closeness float8, meaning float8, date float8
) RETURNS float8 LANGUAGE sql IMMUTABLE
RETURN (meaning * coalesce(2 * (similarity - mean) / (1 - mean), keywords)
    + (1 - meaning) * keywords) * (1 + date * closeness) + date * closeness / 2;

-- Narrows the user's passages to a few dozen. It reads indexes alone until it has a pool.
CREATE FUNCTION twotier.candidates(q twotier.query)
RETURNS TABLE (id bigint, similarity float8, keywords float8, telling boolean, closeness float8)
LANGUAGE plpgsql STABLE ROWS 100 AS $$
#variable_conflict use_column
DECLARE
    query_signs varbit := binary_quantize(q.embedding);
    dimensions float8 := length(query_signs);
    has_days boolean := NOT isempty(q.days);
    is_narrowed boolean := q.since > '-infinity' OR q.until < 'infinity'
        OR NOT q.kinds @> '{memory,message}';
    -- Of a question that was asked again and again, only the last time competes.
    barred bigint[] := q.withheld || ARRAY(
        SELECT id FROM twotier.passages WHERE user_id = q.user_id AND question = q.question
        ORDER BY id DESC OFFSET 1
    );
    is_open boolean := NOT is_narrowed AND cardinality(barred) = 0;
BEGIN
    RETURN QUERY
    WITH in_range AS NOT MATERIALIZED (
        SELECT id, said_at FROM twotier.passages
        WHERE user_id = q.user_id AND said_at BETWEEN q.since AND q.until
            AND CASE WHEN claim_id IS NULL THEN 'message' ELSE 'memory' END = ANY (q.kinds)
    ), dated AS MATERIALIZED (
        SELECT * FROM twotier.dated(q) WHERE has_days
    ), near AS (
        SELECT id, distance FROM (
            SELECT passage_id AS id, v.signs <~> query_signs AS distance FROM twotier.vectors v
            WHERE space_id = q.space_id AND q.embedding IS NOT NULL
        ) v
        WHERE is_open OR id NOT IN (SELECT unnest(barred))
            AND (NOT is_narrowed OR id IN (SELECT id FROM in_range))
        ORDER BY CASE WHEN has_days AND id IN (SELECT id FROM dated)
            THEN distance - dimensions / 16 ELSE distance END
        LIMIT 4 * q.pool
    ), clues AS MATERIALIZED (
        SELECT id, sum(nearness) AS nearness, sum(worth) AS keywords, bool_or(telling) AS telling,
            sum(closeness) AS closeness
        FROM (
            -- Differing signs estimate an angle. Only the lead over the rest counts.
            SELECT id, 0.1 + 2 * (cos(pi() * distance / dimensions)
                    - cos(pi() * max(distance) OVER () / dimensions)) / (1 - q.mean_similarity)
                    AS nearness,
                0::float8 AS worth, false AS telling, 0::float8 AS closeness
            FROM near
            UNION ALL SELECT unnest(ids), 0, worth, telling, 0 FROM twotier.keywords(q)
            UNION ALL SELECT id, 0, 0, true, closeness FROM dated
        ) clue
        WHERE is_open OR id NOT IN (SELECT unnest(barred))
            AND (NOT is_narrowed OR id IN (SELECT id FROM in_range))
        GROUP BY id
    ), pool AS (
        -- A long text enters with three passages at most, so that it cannot fill the pool.
        SELECT * FROM (
            SELECT *, row_number() OVER (PARTITION BY id / 1024 ORDER BY rough DESC) AS nth FROM (
                SELECT *, twotier.relevance(nearness / 2, 0, keywords, closeness, q.meaning, q.date)
                    AS rough
                FROM clues ORDER BY rough DESC, id DESC LIMIT 3 * q.pool
            ) best
        ) ranked WHERE nth <= 3 ORDER BY rough DESC, id DESC LIMIT q.pool
    ), measured AS MATERIALIZED (
        SELECT id, similarity, keywords, telling, closeness, twotier.relevance(
            similarity, q.mean_similarity, keywords, closeness, q.meaning, q.date) AS relevance
        FROM pool LEFT JOIN LATERAL (
            SELECT -(embedding <#> q.embedding) AS similarity FROM twotier.vectors
            WHERE passage_id = pool.id AND space_id + 0 = q.space_id LIMIT 1
        ) v ON true
    ), others AS MATERIALIZED (
        SELECT n.id FROM (SELECT id FROM measured ORDER BY relevance DESC, id DESC LIMIT 8) seed,
            LATERAL (SELECT session_id, turn FROM twotier.passages WHERE id = seed.id LIMIT 1) p,
            LATERAL (
                SELECT id FROM twotier.passages WHERE session_id = p.session_id
                    AND turn BETWEEN p.turn - 3 AND p.turn + 3 AND id % 1024 = 0 LIMIT 50
            ) n
        WHERE is_open OR n.id NOT IN (SELECT unnest(barred))
            AND (NOT is_narrowed OR n.id IN (SELECT id FROM in_range))
        UNION (
            -- When too little matches, the latest make up the number.
            SELECT id FROM in_range
            WHERE (SELECT count(DISTINCT id / 1024) FROM measured) < q.top_k
                AND id % 1024 = 0 AND id NOT IN (SELECT unnest(q.withheld))
            ORDER BY said_at DESC, id DESC LIMIT q.top_k
        )
        EXCEPT SELECT id FROM measured
    )
    SELECT id, similarity, keywords, telling, closeness FROM measured
    UNION ALL
    SELECT id, (
        SELECT -(embedding <#> q.embedding) FROM twotier.vectors
        WHERE passage_id = other.id AND space_id + 0 = q.space_id
    ), sum(keywords), bool_or(telling), sum(closeness)
    FROM (
        SELECT id, 0 AS keywords, false AS telling, 0 AS closeness FROM others
        UNION ALL
        SELECT id, keywords, telling, closeness FROM clues
        WHERE (id IN (SELECT id FROM others)) IS TRUE
    ) other GROUP BY id;
END $$;

-- Scores the candidates, and gives the best passage of each text.
CREATE FUNCTION twotier.rank(q twotier.query)
RETURNS TABLE (message_id bigint, claim_id bigint, start integer, chars smallint, score float8)
LANGUAGE plpgsql STABLE ROWS 20 AS $$
#variable_conflict use_column
DECLARE
    floor float8 := 0.15;
BEGIN
    q.mean_similarity := least(0.7, coalesce((
        SELECT -(total <#> q.embedding::vector) / vectors FROM twotier.spaces WHERE id = q.space_id
    ), 0));
    IF q.passages >= 10 THEN
        floor := greatest(floor, q.mean_similarity - 0.02);
    END IF;
    RETURN QUERY
    WITH found AS MATERIALIZED (
        SELECT c.id, p.message_id, p.claim_id, p.start, p.chars, p.session_id, p.turn, p.asks,
            twotier.relevance(similarity, q.mean_similarity, keywords, closeness, q.meaning, q.date)
                AS relevance,
            (p.question = q.question) IS TRUE AS is_echo,
            1 + greatest(p.terms - 30, 0) / 150::float8 AS bulk,
            1 + q.substance * (ln(1 + least(p.terms, 20)::float8) - 2 + p.has_date::int)
                + q.speaker * p.is_named::int - q.asking * p.asks AS prior,
            c.telling OR coalesce(c.similarity >= q.min_similarity,
                c.similarity >= floor, false) AS is_relevant
        FROM twotier.candidates(q) c, LATERAL (
            SELECT message_id, claim_id, start, chars, session_id, turn, asks, question,
                cardinality(terms) AS terms, mentions IS NOT NULL AS has_date,
                speaker && q.terms AS is_named
            FROM twotier.passages WHERE id = c.id LIMIT 1
        ) p
    ), fair AS MATERIALIZED (
        -- Long passages match by chance. The query itself, asked before, never beats its answer.
        SELECT *, CASE WHEN is_echo
            THEN least(relevance, (SELECT 0.9 * max(relevance) FROM found WHERE NOT is_echo))
            ELSE relevance / bulk
        END AS own FROM found
    ), seeds AS MATERIALIZED (
        SELECT session_id, turn, own AS strength, asks > 0 AND is_relevant AS wants_reply
        FROM fair ORDER BY relevance DESC, id DESC LIMIT 8
    ), lifts AS (
        -- What surrounds a good match is likely to be about the same thing, its reply most of all.
        SELECT session_id, turn + step AS turn, strength * (1 - 0.015::float8 * step * step) AS lift,
            CASE WHEN wants_reply AND step = 1 THEN strength END AS asked
        FROM seeds, generate_series(-3, 3) step WHERE session_id IS NOT NULL
    ), placed AS (
        -- A message and the memories made from it stand or fall together.
        SELECT *, max(prior) OVER place AS best_prior, 0.85 * max(own) OVER place
                + 0.15 * coalesce(max(own) FILTER (WHERE claim_id IS NULL) OVER place, own) AS best,
            max(lift) OVER place AS best_lift, max(asked) OVER place AS best_asked,
            row_number() OVER place AS nth
        FROM (
            SELECT id, message_id, claim_id, start, chars, coalesce(session_id, -id / 1024) AS site,
                turn, own, prior, is_relevant,
                NULL::float8 AS lift, NULL::float8 AS asked
            FROM fair
            UNION ALL
            SELECT NULL, NULL, NULL, NULL, NULL, session_id, turn, NULL, NULL, NULL, lift, asked
            FROM lifts
        ) row
        WINDOW place AS (
            PARTITION BY site, turn
            ORDER BY own + 0.1 * (claim_id IS NOT NULL)::int DESC NULLS LAST, id DESC
            ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING
        )
    ), scored AS (
        SELECT DISTINCT ON (id / 1024) id, message_id, claim_id, start, chars, CASE nth
            WHEN 1 THEN best_prior * (best + q.context * greatest(best_lift - best, 0)
                + q.reply * coalesce(best_asked, 0))
            ELSE prior * (own - q.repeat * abs(own))
        END AS score
        FROM placed
        WHERE id IS NOT NULL AND (NOT q.only_relevant OR is_relevant OR best_asked IS NOT NULL)
        ORDER BY id / 1024, nth
    )
    -- Some to spare, since those that prove to be outdated will lose ground.
    SELECT message_id, claim_id, start, chars, score FROM scored
    ORDER BY score DESC, id DESC LIMIT q.top_k + 5;
END $$;

CREATE TYPE twotier.hit AS (
    id text, kind text, role text, name text, text text, score float8,
    said_at timestamp, utc_offset smallint, outdated boolean, sources json
);

CREATE FUNCTION twotier.hits(q twotier.query) RETURNS json LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN to_json(ARRAY(
        SELECT ROW(
            h.name, h.kind, h.role, h.speaker, h.text,
            round((r.score - 0.25 * abs(r.score) * h.outdated::int)::numeric, 4),
            h.said_at AT TIME ZONE 'UTC', h.utc_offset, h.outdated, h.sources
        )::twotier.hit
        FROM twotier.rank(q) WITH ORDINALITY r, LATERAL (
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
        WHERE q.passages > 0
        ORDER BY r.score - 0.25 * abs(r.score) * h.outdated::int DESC, r.ordinality LIMIT q.top_k
    ));
END $$;

CREATE FUNCTION twotier.search(request jsonb, embedding halfvec) RETURNS json
LANGUAGE plpgsql STABLE
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_bitmapscan = off
SET jit = off SET max_parallel_workers_per_gather = 0 SET work_mem = '32MB' AS $$
BEGIN
    RETURN twotier.hits(twotier.open_query(request, embedding));
END $$;

-- The passages that would only repeat a session's window.
CREATE FUNCTION twotier.in_window(session twotier.sessions) RETURNS bigint[]
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN ARRAY(
        WITH shown AS MATERIALIZED (
            SELECT id, name FROM twotier.messages
            WHERE session_id = session.id AND seq >= session.window_seq ORDER BY seq
        )
        SELECT unnest(ARRAY(SELECT id FROM twotier.passages WHERE message_id = m.id)) FROM shown m
        UNION ALL
        SELECT unnest(ARRAY(SELECT id FROM twotier.passages WHERE claim_id = t.claim_id))
        FROM (
            SELECT DISTINCT unnest(ARRAY(
                SELECT claim_id FROM twotier.statements WHERE user_id = session.user_id
                    AND session_name = session.name AND message_name = m.name
            )) AS claim_id FROM shown m
        ) t
        WHERE (SELECT ends_at <= now() FROM twotier.claims WHERE id = t.claim_id) IS NOT TRUE AND (
            SELECT bool_and(session_name = session.name AND message_name IN (SELECT name FROM shown))
            FROM twotier.statements WHERE claim_id = t.claim_id
        )
    );
END $$;

-- Lets the session's last four messages speak for a query, as far as it is vague.
CREATE FUNCTION twotier.fill_in(q twotier.query, session bigint) RETURNS twotier.query
LANGUAGE plpgsql STABLE AS $$
DECLARE
    latest twotier.passages[] := ARRAY(
        SELECT p FROM twotier.passages p
        WHERE session_id = session AND id % 1024 = 0 AND claim_id IS NULL ORDER BY turn DESC LIMIT 4
    );
    topic halfvec := (
        SELECT l2_normalize(sum((
            SELECT embedding FROM twotier.vectors
            WHERE passage_id = p.id AND space_id + 0 = q.space_id
        ))) FROM unnest(latest) p
    );
BEGIN
    q.hints := ARRAY(
        SELECT term FROM unnest(latest) p, unnest(p.terms) term
        WHERE term <> ALL (q.terms || p.speaker)
        GROUP BY term ORDER BY count(*) DESC, max(p.turn) DESC, length(term) DESC LIMIT 24
    );
    IF topic IS NOT NULL THEN
        q.embedding := coalesce(l2_normalize(
            topic * array_fill(q.vagueness, ARRAY[vector_dims(topic)])::halfvec
            + q.embedding * array_fill(1 - q.vagueness, ARRAY[vector_dims(topic)])::halfvec
        ), topic);
    END IF;
    RETURN q;
END $$;

CREATE FUNCTION twotier.unextracted(owner bigint, except_session bigint) RETURNS json
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN to_json(ARRAY(
        SELECT ROW(
            m.name, 'message', role, speaker, substr(text, 1, 600), 0, said_at AT TIME ZONE 'UTC',
            utc_offset, false, json_build_array(json_build_object(
                'session_id', (SELECT name FROM twotier.sessions WHERE id = m.session_id),
                'message_id', m.name
            ))
        )::twotier.hit
        FROM twotier.messages m
        WHERE user_id = owner AND extraction IN ('pending', 'failed') AND role = 'user'
            AND session_id IS DISTINCT FROM except_session
        ORDER BY seq DESC LIMIT 10
    ));
END $$;

CREATE FUNCTION twotier.survey(request jsonb, embedding halfvec, session_name text) RETURNS json
LANGUAGE plpgsql STABLE
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_bitmapscan = off
SET jit = off SET max_parallel_workers_per_gather = 0 SET work_mem = '32MB' AS $$
DECLARE
    q twotier.query := twotier.open_query(request, embedding);
    session twotier.sessions;
BEGIN
    SELECT * INTO session FROM twotier.sessions WHERE user_id = q.user_id AND name = session_name;
    IF FOUND THEN
        q.withheld := q.withheld || twotier.in_window(session);
        IF q.vagueness > 0 THEN
            q := twotier.fill_in(q, session.id);
        END IF;
    END IF;
    RETURN json_build_object(
        'hits', twotier.hits(q),
        'unextracted', twotier.unextracted(q.user_id, session.id),
        'facts_version', coalesce((SELECT facts_version FROM twotier.users WHERE id = q.user_id), 0),
        'window_version', coalesce(session.version, 0)
    );
END $$;

-- The current memories closest to some stored messages: each message's best, then its second...
CREATE FUNCTION twotier.nearest_memories(owner bigint, messages bigint[], model text, wanted integer)
RETURNS bigint[] LANGUAGE plpgsql STABLE
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_bitmapscan = off
SET jit = off SET max_parallel_workers_per_gather = 0 SET work_mem = '32MB' AS $$
DECLARE
    q twotier.query := twotier.open_query(jsonb_build_object(
        'user_key', (SELECT key FROM twotier.users WHERE id = owner), 'model', model,
        'kinds', '{memory}', 'since', '-infinity', 'until', 'infinity', 'days', '{}',
        'top_k', wanted, 'pool', wanted + 20, 'only_relevant', false, 'meaning', 0.6, 'date', 0,
        'speaker', 0, 'context', 0, 'reply', 0, 'substance', 0, 'asking', 0, 'repeat', 0
    ), NULL);
    passage record;
    ranked bigint[] := '{}';
    places bigint[] := '{}';
BEGIN
    FOR passage IN
        -- Every message's first passage comes before any message's second.
        SELECT p.* FROM unnest(messages) m, LATERAL (
            SELECT id, terms FROM twotier.passages WHERE message_id = m AND user_id + 0 = owner
            OFFSET 0
        ) p ORDER BY p.id % 1024, p.id DESC LIMIT cardinality(messages) + 16
    LOOP
        q.terms := passage.terms;
        q.embedding := (
            SELECT embedding FROM twotier.vectors
            WHERE passage_id = passage.id AND space_id + 0 = q.space_id
        );
        SELECT ranked || array_agg(claim_id), places || array_agg(ordinality) INTO ranked, places
        FROM twotier.rank(q) WITH ORDINALITY;
    END LOOP;
    RETURN ARRAY(
        SELECT claim FROM unnest(ranked, places) r (claim, place)
        GROUP BY claim ORDER BY min(place), claim DESC LIMIT wanted
    );
END $$;
