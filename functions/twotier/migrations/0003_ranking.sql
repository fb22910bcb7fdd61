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
    embedding halfvec, mean_similarity float8,
    withheld bigint[],  -- never hits
    barred bigint[],    -- those, and the ones that can only make up the number
    allowed bigint[]    -- null if the query has no filter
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

-- For each term that fewer than `common` passages hold: those, and what it is worth. A term that
-- only one passage holds is worth a half.
CREATE FUNCTION twotier.rarer_than(common integer, q twotier.query)
RETURNS TABLE (ids bigint[], worth float8) LANGUAGE sql STABLE AS $$
    WITH wanted AS (
        SELECT unnest(q.terms) COLLATE "C" AS term, 1::float8 AS share
        UNION ALL SELECT unnest(q.hints), q.vagueness
    ), found AS MATERIALIZED (
        SELECT share, ARRAY(
            SELECT passage_id FROM twotier.postings p
            WHERE user_id = q.user_id AND p.term = w.term LIMIT common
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

-- A term that many passages hold says little and costs much, so it counts only as a last resort.
CREATE FUNCTION twotier.keywords(q twotier.query) RETURNS TABLE (ids bigint[], worth float8)
LANGUAGE plpgsql STABLE ROWS 10 AS $$
DECLARE
    common integer;
BEGIN
    FOREACH common IN ARRAY ARRAY[greatest(q.passages / 10, 250), 20000] LOOP
        RETURN QUERY SELECT * FROM twotier.rarer_than(common, q);
        EXIT WHEN FOUND;
    END LOOP;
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
                AND said_at >= (lower(span) - 2)::timestamptz
                AND said_at < (upper(span) + 9)::timestamptz
            OFFSET 0
        ) p WHERE day >= lower(span) AND day < upper(span) + 7
        UNION ALL
        SELECT p.id, 1 FROM twotier.passages p
        WHERE user_id = q.user_id AND NOT isempty(mentions) AND mentions && q.days
    ) d GROUP BY d.id;
END $$;

-- No row if the passage has no vector. `+ 0` keeps the planner to the primary key.
CREATE FUNCTION twotier.similarity(passage bigint, q twotier.query)
RETURNS TABLE (similarity float8) LANGUAGE sql STABLE AS $$
    SELECT -(embedding <#> q.embedding) FROM twotier.vectors
    WHERE passage_id = passage AND space_id + 0 = q.space_id LIMIT 1
$$;

-- Counted from the user's mean, similarity has much the same scale under every embedding model.
-- A passage with no vector is taken to be as close in meaning as it is in words.
CREATE FUNCTION twotier.likeness(similarity float8, mean float8, keywords float8) RETURNS float8
LANGUAGE sql IMMUTABLE RETURN coalesce(2 * (similarity - mean) / (1 - mean), keywords);

CREATE FUNCTION twotier.relevance(
    likeness float8, keywords float8, closeness float8, meaning float8, date float8
) RETURNS float8 LANGUAGE sql IMMUTABLE
RETURN (keywords + meaning * (likeness - keywords)) * (1 + date * closeness) + date * closeness / 2;

-- The passages that the query's kinds and times allow.
CREATE FUNCTION twotier.in_range(q twotier.query) RETURNS TABLE (id bigint, said_at timestamptz)
LANGUAGE sql STABLE AS $$
    SELECT id, said_at FROM twotier.passages
    WHERE user_id = q.user_id AND said_at BETWEEN q.since AND q.until
        AND CASE WHEN claim_id IS NULL THEN 'message' ELSE 'memory' END = ANY (q.kinds)
$$;

CREATE FUNCTION twotier.latest(q twotier.query) RETURNS SETOF bigint
LANGUAGE plpgsql STABLE ROWS 10 AS $$
BEGIN
    RETURN QUERY
    SELECT id FROM twotier.in_range(q) WHERE id % 1024 = 0 AND id NOT IN (SELECT unnest(q.withheld))
    ORDER BY said_at DESC, id DESC LIMIT q.top_k;
END $$;

-- Passages, nearest first, each with its angle to the query as their differing signs estimate it.
CREATE TYPE twotier.near AS (ids bigint[], angles float8[]);

CREATE FUNCTION twotier.nearest(q twotier.query, wanted integer) RETURNS twotier.near
LANGUAGE plpgsql STABLE AS $$
DECLARE
    query_signs varbit := binary_quantize(q.embedding);
    barred bigint[] := nullif(q.barred, '{}');
    cutoffs float8[] := '{Infinity}';
    cutoff float8;
    near twotier.near;
BEGIN
    -- A row that is turned away inside the scan costs far less than one that is sorted. So a sample
    -- suggests a cutoff, and only if too few pass it is the scan repeated without.
    IF q.passages > 2 * wanted THEN
        cutoffs := ARRAY(
            SELECT signs <~> query_signs FROM twotier.vectors
            WHERE space_id = q.space_id AND passage_id % 31 = 0
            ORDER BY 1 OFFSET wanted / 31 + 2 LIMIT 1
        ) || cutoffs;
    END IF;
    FOREACH cutoff IN ARRAY cutoffs LOOP
        SELECT array_agg(passage_id), array_agg(pi() * gap / length(query_signs)) INTO near FROM (
            SELECT passage_id, signs <~> query_signs AS gap FROM twotier.vectors
            WHERE space_id = q.space_id AND signs <~> query_signs <= cutoff
                AND (barred IS NULL OR passage_id NOT IN (SELECT unnest(barred)))
            ORDER BY gap LIMIT wanted
        ) sorted;
        EXIT WHEN cardinality(near.ids) >= wanted / 3;
    END LOOP;
    RETURN near;
END $$;

CREATE FUNCTION twotier.nearest_of(these bigint[], q twotier.query, wanted integer)
RETURNS twotier.near LANGUAGE plpgsql STABLE AS $$
DECLARE
    query_signs varbit := binary_quantize(q.embedding);
    near twotier.near;
BEGIN
    SELECT array_agg(passage_id), array_agg(pi() * gap / length(query_signs)) INTO near FROM (
        SELECT passage_id, signs <~> query_signs AS gap FROM twotier.vectors
        WHERE space_id = q.space_id AND passage_id = ANY (these) AND query_signs IS NOT NULL
        ORDER BY gap LIMIT wanted
    ) sorted;
    RETURN near;
END $$;

-- All that the indexes alone can tell: a row for each reason to think that a passage matches.
CREATE FUNCTION twotier.clues(q twotier.query)
RETURNS TABLE (id bigint, nearness float8, keywords float8, closeness float8)
LANGUAGE plpgsql STABLE ROWS 1000 AS $$
DECLARE
    near twotier.near;
    near_dated twotier.near;
    dated bigint[];
    closenesses float8[];
    par float8;
BEGIN
    IF q.allowed IS NOT NULL THEN
        near := twotier.nearest_of(q.allowed, q, 3 * q.pool);
    ELSIF q.embedding IS NOT NULL THEN
        near := twotier.nearest(q, 3 * q.pool);
    END IF;
    IF NOT isempty(q.days) THEN
        SELECT array_agg(d.id), array_agg(d.closeness) INTO dated, closenesses
        FROM twotier.dated(q) d;
        near_dated := twotier.nearest_of(dated, q, NULL);
    END IF;
    -- A passage that is not among the nearest is taken to be a little behind the last of them.
    par := cos(near.angles[cardinality(near.angles)]) - 0.06;
    RETURN QUERY
    SELECT unnest(near.ids || near_dated.ids),
        (cos(unnest(near.angles || near_dated.angles)) - par) / (1 - q.mean_similarity),
        0::float8, 0::float8
    UNION ALL SELECT unnest(ids), NULL, worth, 0 FROM twotier.keywords(q)
    UNION ALL SELECT unnest(dated), NULL, 0, unnest(closenesses);
END $$;

-- A few dozen passages with their exact similarity: the best by the clues, and their neighbours.
CREATE FUNCTION twotier.candidates(q twotier.query)
RETURNS TABLE (id bigint, similarity float8, keywords float8, closeness float8)
LANGUAGE plpgsql STABLE ROWS 60 AS $$
#variable_conflict use_column
DECLARE
    -- These are read for every row, and a variable is quicker to read than a field.
    barred bigint[] := nullif(q.barred, '{}');
    allowed bigint[] := q.allowed;
    meaning float8 := q.meaning;
    date float8 := q.date;
BEGIN
    RETURN QUERY
    WITH summed AS MATERIALIZED (
        SELECT id, sum(keywords) AS keywords, sum(closeness) AS closeness, twotier.relevance(
            2 * coalesce(max(nearness), 0), sum(keywords), sum(closeness), meaning, date) AS rough
        FROM twotier.clues(q)
        WHERE (barred IS NULL OR id NOT IN (SELECT unnest(barred)))
            AND (allowed IS NULL OR id IN (SELECT unnest(allowed)))
        GROUP BY id
    ), pool AS (
        SELECT id, keywords, closeness, rough FROM summed WHERE id % 1024 = 0
        UNION ALL
        -- A long text adds two more passages at most, so that it cannot fill the pool.
        SELECT id, keywords, closeness, rough FROM (
            SELECT *, row_number() OVER (PARTITION BY id / 1024 ORDER BY rough DESC) AS nth
            FROM summed WHERE id % 1024 > 0
        ) later WHERE nth <= 2
        ORDER BY rough DESC, id DESC LIMIT q.pool
    ), best AS MATERIALIZED (
        SELECT id, similarity, keywords, closeness
        FROM pool LEFT JOIN LATERAL twotier.similarity(id, q) ON true
        ORDER BY twotier.relevance(
            twotier.likeness(similarity, q.mean_similarity, keywords),
            keywords, closeness, meaning, date
        ) DESC, id DESC LIMIT q.pool / 2
    ), others AS MATERIALIZED (
        SELECT n.id FROM (SELECT id FROM best LIMIT 6) seed,
            LATERAL (SELECT session_id, turn FROM twotier.passages WHERE id = seed.id LIMIT 1) p,
            LATERAL (
                SELECT id FROM twotier.passages WHERE session_id = p.session_id
                    AND turn BETWEEN p.turn - 2 AND p.turn + 2 AND id % 1024 = 0 LIMIT 30
            ) n
        WHERE (barred IS NULL OR n.id NOT IN (SELECT unnest(barred)))
            AND (allowed IS NULL OR n.id IN (SELECT unnest(allowed)))
        UNION ALL
        -- When too little matches, the latest make up the number.
        SELECT * FROM twotier.latest(q) WHERE (SELECT count(DISTINCT id / 1024) FROM best) < q.top_k
        EXCEPT SELECT id FROM best
    )
    SELECT * FROM best
    UNION ALL
    SELECT id, (SELECT * FROM twotier.similarity(id, q)), sum(keywords), sum(closeness) FROM (
        SELECT id, 0::float8 AS keywords, 0::float8 AS closeness FROM others
        UNION ALL
        SELECT id, keywords, closeness FROM summed WHERE (id IN (SELECT id FROM others)) IS TRUE
    ) other GROUP BY id;
END $$;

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

-- Scores the candidates, and gives the best passage of each text.
CREATE FUNCTION twotier.rank(q twotier.query)
RETURNS TABLE (message_id bigint, claim_id bigint, start integer, chars smallint, score float8)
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
        SELECT f.*,
            prior * (own + q.context * greatest(lift - own, 0) + q.reply * coalesce(asked, 0))
                AS score
        FROM fair f, LATERAL (
            SELECT max(s.own * (1 - 0.02::float8 * abs(f.turn - s.turn))
                    * (1 - q.asking * s.asks * (f.turn <> s.turn + 1)::int)) AS lift,
                max(s.own) FILTER (WHERE wants_reply AND f.turn = s.turn + 1) AS asked
            FROM seeds s WHERE s.session_id = f.session_id AND abs(f.turn - s.turn) <= 2
        ) around
        WHERE NOT q.only_relevant OR is_relevant OR asked IS NOT NULL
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
            SELECT bool_and(
                session_name = session.name AND message_name IN (SELECT name FROM shown))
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
        'facts_version',
            coalesce((SELECT facts_version FROM twotier.users WHERE id = q.user_id), 0),
        'window_version', coalesce(session.version, 0)
    );
END $$;

-- The current memories closest to some stored messages: each message's best, then its second...
CREATE FUNCTION twotier.nearest_memories(
    owner bigint, messages bigint[], model text, wanted integer
) RETURNS bigint[] LANGUAGE plpgsql STABLE
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_bitmapscan = off
SET jit = off SET max_parallel_workers_per_gather = 0 SET work_mem = '32MB' AS $$
DECLARE
    q twotier.query := twotier.open_query(jsonb_build_object(
        'user_key', (SELECT key FROM twotier.users WHERE id = owner), 'model', model,
        'kinds', '{memory}', 'since', '-infinity', 'until', 'infinity', 'days', '{}',
        'top_k', wanted, 'pool', 3 * wanted + 20, 'only_relevant', false, 'meaning', 0.6, 'date', 0,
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
