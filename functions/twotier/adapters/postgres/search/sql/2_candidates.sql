-- From a query to a few dozen candidates.

-- For each term that fewer than `common` passages in scope hold: those, what it is worth, and how
-- much of the query it covers. A term that only one passage holds is worth a half.
CREATE FUNCTION search.rare_keywords(common integer, q search.query)
RETURNS TABLE (ids bigint[], worth float8, coverage float8) LANGUAGE sql STABLE AS $$
    WITH wanted AS (
        SELECT unnest(q.terms) COLLATE "C" AS term, 1::float8 AS share, false AS is_hint,
            1 AS covers
        UNION ALL SELECT unnest(q.hints), q.vagueness, true, 1
        UNION ALL SELECT unnest(q.needs), 0.5, true, 0
    ), found AS MATERIALIZED (
        SELECT share, is_hint, covers, ARRAY(
            SELECT passage_id FROM twotier.postings p
            WHERE user_id = ANY (q.owners) AND p.term = w.term AND search.sees(q, passage_id)
            LIMIT common
        ) || CASE WHEN twotier.is_unspaced(w.term) THEN ARRAY(
            SELECT id FROM unnest(q.owners) owner, unnest(twotier.unspaced_holders(
                owner, w.term, CASE WHEN q.listed IS NULL THEN common END)) id
            WHERE search.sees(q, id) LIMIT common
        ) END AS same, ARRAY(
            -- Words that start alike stand in for a stemmer, in languages that have none here.
            SELECT passage_id FROM twotier.postings p
            WHERE length(w.term) >= 4 AND w.term !~ '[0-9]' AND user_id = ANY (q.owners)
                AND p.term >= left(w.term, 5) AND p.term < w.term AND search.sees(q, passage_id)
            UNION ALL
            SELECT passage_id FROM twotier.postings p
            WHERE length(w.term) >= 4 AND w.term !~ '[0-9]' AND user_id = ANY (q.owners)
                AND p.term > w.term AND p.term < left(w.term, 5) || chr(0x10ffff)
                AND search.sees(q, passage_id)
            LIMIT common
        ) AS alike
        FROM wanted w
    ), weighed AS (
        SELECT m.ids, m.is_same, is_hint, covers, ln((q.passages + 1) / 1.5::float8) AS rarest,
            m.share * ln((q.passages + 1) / (least(m.holders, q.passages) + 0.5::float8)) AS rarity
        FROM found f, LATERAL (VALUES
            (same, true, share, cardinality(same)),
            (alike, false, q.prefix * share, cardinality(same) + cardinality(alike))
        ) m (ids, is_same, share, holders)
        WHERE cardinality(m.ids) > 0 AND m.holders < common
    )
    -- The root keeps a long query's keywords from drowning its meaning.
    SELECT ids,
        rarity / greatest(2 * rarest, sqrt(rarest * sum(rarity) FILTER (WHERE is_same) OVER ())),
        -- A word that the user has never used is as rare as can be.
        covers * rarity / nullif(
            coalesce(sum(rarity) FILTER (WHERE is_same AND NOT is_hint) OVER (), 0)
            + rarest * (SELECT count(*) FROM found WHERE NOT is_hint AND cardinality(same) = 0)
            + rarest * 2 * q.vagueness * (q.hints IS NOT NULL)::int, 0)
    FROM weighed
$$;

-- A term that many passages hold says little and costs much, so it counts only as a last resort.
CREATE FUNCTION search.keywords(q search.query)
RETURNS TABLE (ids bigint[], worth float8, coverage float8)
LANGUAGE plpgsql STABLE ROWS 10 AS $$
DECLARE
    common integer;
BEGIN
    FOREACH common IN ARRAY ARRAY[greatest(q.passages / 10, 250), 20000] LOOP
        RETURN QUERY SELECT * FROM search.rare_keywords(common, q);
        EXIT WHEN FOUND;
    END LOOP;
END $$;

-- The passages said on the query's days, speaking of them, or in the session that it names
-- (1), and those said in the week after its days.
CREATE FUNCTION search.dated(q search.query) RETURNS TABLE (id bigint, date_match float8)
LANGUAGE plpgsql STABLE ROWS 100 AS $$
BEGIN
    RETURN QUERY
    SELECT d.id, max(d.date_match)::float8 FROM (
        SELECT p.id, CASE WHEN day <@ span THEN 1 ELSE q.week_after END AS date_match
        FROM unnest(q.days) span, unnest(q.owners) owner, LATERAL (
            -- A message that came with no offset of its own is dated in the asker's zone.
            SELECT passages.id, (said_at AT TIME ZONE 'UTC' + make_interval(
                mins => coalesce(nullif(utc_offset, 0), q.utc_offset)))::date AS day
            FROM twotier.passages WHERE user_id = owner
                AND said_at >= (lower(span) - 2)::timestamptz
                AND said_at < (upper(span) + 9)::timestamptz
            OFFSET 0
        ) p WHERE day >= lower(span) AND day < upper(span) + 7
        UNION ALL
        SELECT p.id, 1 FROM unnest(q.owners) owner, LATERAL (
            SELECT passages.id FROM twotier.passages
            WHERE user_id = owner AND NOT isempty(mentions) AND mentions && q.days OFFSET 0
        ) p
        UNION ALL
        SELECT p.id, 1 FROM twotier.passages p
        WHERE session_id = q.named_session AND p.id % 1024 = 0
    ) d WHERE search.sees(q, d.id) GROUP BY d.id;
END $$;

-- No row if the passage has no vector, and null for a blank. `+ 0` forces the primary key.
CREATE FUNCTION search.similarity(passage bigint, q search.query)
RETURNS TABLE (similarity float8) LANGUAGE sql STABLE AS $$
    SELECT nullif(-(embedding <#> q.embedding), 0) FROM twotier.vectors
    WHERE passage_id = passage AND space_id + 0 = ANY (q.spaces) LIMIT 1
$$;

-- Counted from the user's mean up to their best match, similarity has the same scale under every
-- embedding model. A passage with no vector is taken to be as close in meaning as it is in words.
CREATE FUNCTION search.scaled_similarity(similarity float8, mean float8, best float8, keywords float8)
RETURNS float8 LANGUAGE sql IMMUTABLE RETURN CASE WHEN similarity IS NULL THEN keywords
    ELSE least(1, 0.8 * (similarity - mean) / greatest(best - mean, 0.25 * (1 - mean))) END;

-- A match counts for less if it is long.
CREATE FUNCTION search.scaled_keywords(
    keywords float8, terms integer, length float8, usual_terms integer
) RETURNS float8 LANGUAGE sql IMMUTABLE
RETURN keywords / (1 + length * greatest(terms - usual_terms, 0) / usual_terms);

CREATE FUNCTION search.relevance(
    similarity float8, keywords float8, date_match float8, meaning float8, date float8
) RETURNS float8 LANGUAGE sql IMMUTABLE
RETURN (keywords + meaning * (similarity - keywords)) * (1 + date * date_match)
    + date * date_match / 2;

CREATE FUNCTION search.latest(q search.query) RETURNS SETOF bigint
LANGUAGE plpgsql STABLE ROWS 10 AS $$
BEGIN
    RETURN QUERY
    SELECT id FROM unnest(q.owners) owner, LATERAL (
        SELECT * FROM search.in_range(q, owner)
        WHERE id % 1024 = 0 AND id NOT IN (SELECT unnest(q.excluded))
        ORDER BY said_at DESC, id DESC LIMIT q.top_k
    ) p ORDER BY said_at DESC, id DESC LIMIT q.top_k;
END $$;

-- Passages, nearest first, each with its angle to the query as their differing signs estimate it.
CREATE TYPE search.near AS (ids bigint[], angles float8[]);

CREATE FUNCTION search.nearest(q search.query, wanted integer) RETURNS search.near
LANGUAGE plpgsql STABLE AS $$
DECLARE
    query_signs varbit := binary_quantize(q.embedding);
    skipped bigint[] := nullif(q.skipped, '{}');
    cutoffs float8[] := '{Infinity}';
    cutoff float8;
    near search.near;
BEGIN
    -- A row that is turned away inside the scan costs far less than one that is sorted. So a sample
    -- suggests a cutoff, and only if too few pass it is the scan repeated without.
    IF q.passages > 2 * wanted THEN
        cutoffs := ARRAY(
            SELECT signs <~> query_signs FROM twotier.vectors
            WHERE space_id = ANY (q.spaces) AND passage_id % 31 = 0
            ORDER BY 1 OFFSET wanted::bigint * q.stored / q.passages / 31 + 2 LIMIT 1
        ) || cutoffs;
    END IF;
    FOREACH cutoff IN ARRAY cutoffs LOOP
        SELECT array_agg(passage_id), array_agg(pi() * gap / length(query_signs)) INTO near FROM (
            SELECT v.* FROM unnest(q.spaces) space, LATERAL (
                SELECT passage_id, signs <~> query_signs AS gap FROM twotier.vectors
                WHERE space_id = space AND signs <~> query_signs <= cutoff
                    AND search.sees(q, passage_id)
                    AND (skipped IS NULL OR passage_id NOT IN (SELECT unnest(skipped)))
                OFFSET 0
            ) v ORDER BY gap LIMIT wanted
        ) sorted;
        EXIT WHEN cardinality(near.ids) >= wanted / 3;
    END LOOP;
    RETURN near;
END $$;

CREATE FUNCTION search.nearest_of(these bigint[], q search.query, wanted integer)
RETURNS search.near LANGUAGE plpgsql STABLE AS $$
DECLARE
    query_signs varbit := binary_quantize(q.embedding);
    near search.near;
BEGIN
    SELECT array_agg(passage_id), array_agg(pi() * gap / length(query_signs)) INTO near FROM (
        SELECT v.* FROM unnest(q.spaces) space, LATERAL (
            SELECT passage_id, signs <~> query_signs AS gap FROM twotier.vectors
            WHERE space_id = space AND passage_id = ANY (these) AND query_signs IS NOT NULL OFFSET 0
        ) v ORDER BY gap LIMIT wanted
    ) sorted;
    RETURN near;
END $$;

-- All that the indexes alone can tell: a row for each reason to think that a passage matches.
CREATE FUNCTION search.index_matches(q search.query)
RETURNS TABLE (id bigint, nearness float8, keywords float8, coverage float8, date_match float8)
LANGUAGE plpgsql STABLE ROWS 1000 AS $$
DECLARE
    near search.near;
    near_dated search.near;
    dated bigint[];
    date_matches float8[];
    par float8;
BEGIN
    IF q.allowed IS NOT NULL THEN
        near := search.nearest_of(q.allowed, q, 3 * q.pool);
    ELSIF q.embedding IS NOT NULL THEN
        near := search.nearest(q, 3 * q.pool);
    END IF;
    IF NOT isempty(q.days) OR q.named_session IS NOT NULL THEN
        SELECT array_agg(d.id), array_agg(d.date_match) INTO dated, date_matches
        FROM search.dated(q) d;
        near_dated := search.nearest_of(dated, q, NULL);
    END IF;
    -- A passage that is not among the nearest is taken to be a little behind the last of them.
    par := cos(near.angles[cardinality(near.angles)]) - 0.06 * (1 - q.unrelated);
    RETURN QUERY
    SELECT unnest(near.ids || near_dated.ids),
        (cos(unnest(near.angles || near_dated.angles)) - par) / (1 - q.mean_similarity),
        0::float8, 0::float8, 0::float8
    UNION ALL SELECT unnest(ids), NULL, worth, k.coverage, 0 FROM search.keywords(q) k
    UNION ALL SELECT unnest(dated), NULL, 0, 0, unnest(date_matches);
END $$;

-- A few dozen passages with their exact similarity: the best by the indexes, and their neighbours.
CREATE FUNCTION search.candidates(q search.query)
RETURNS TABLE (id bigint, similarity float8, keywords float8, coverage float8, date_match float8)
LANGUAGE plpgsql STABLE ROWS 60 AS $$
#variable_conflict use_column
DECLARE
    -- These are read for every row, and a variable is quicker to read than a field.
    skipped bigint[] := nullif(q.skipped, '{}');
    allowed bigint[] := q.allowed;
    meaning float8 := q.meaning;
    date float8 := q.date;
    -- The indexes do not know a passage's length, but any after a text's first is a full one.
    later_share float8 := 1 / (1 + 2 * q.length);
BEGIN
    RETURN QUERY
    WITH summed AS MATERIALIZED (
        SELECT id, sum(keywords) AS keywords, sum(coverage) AS coverage,
            sum(date_match) AS date_match, search.relevance(
                2 * coalesce(max(nearness), 0),
                sum(keywords) * CASE WHEN id % 1024 = 0 THEN 1 ELSE later_share END,
                sum(date_match), meaning, date
            ) AS rough
        FROM search.index_matches(q)
        WHERE (skipped IS NULL OR id NOT IN (SELECT unnest(skipped)))
            AND (allowed IS NULL OR id IN (SELECT unnest(allowed)))
        GROUP BY id
    ), pool AS (
        SELECT * FROM summed WHERE id % 1024 = 0
        UNION ALL
        -- A long text adds two more passages at most, so that it cannot fill the pool.
        SELECT id, keywords, coverage, date_match, rough FROM (
            SELECT *, row_number() OVER (PARTITION BY id / 1024 ORDER BY rough DESC) AS nth
            FROM summed WHERE id % 1024 > 0
        ) later WHERE nth <= 2
        ORDER BY rough DESC, id DESC LIMIT q.pool
    ), best AS MATERIALIZED (
        SELECT id, similarity, keywords, coverage, date_match
        FROM pool LEFT JOIN LATERAL search.similarity(id, q) ON true,
            LATERAL (SELECT cardinality(terms) AS terms FROM twotier.passages WHERE id = pool.id
                LIMIT 1) p
        ORDER BY search.relevance(
            search.scaled_similarity(
                similarity, q.mean_similarity, max(similarity) OVER (), keywords),
            search.scaled_keywords(keywords, terms, q.length, q.usual_terms),
            date_match, meaning, date
        ) DESC, id DESC LIMIT q.pool / 2
    ), others AS MATERIALIZED (
        SELECT n.id FROM (SELECT id FROM best LIMIT 6) seed,
            LATERAL (SELECT session_id, turn FROM twotier.passages WHERE id = seed.id LIMIT 1) p,
            LATERAL (
                SELECT id FROM twotier.passages WHERE session_id = p.session_id
                    AND turn BETWEEN p.turn - 2 AND p.turn + 2 AND id % 1024 = 0 LIMIT 30
            ) n
        WHERE (skipped IS NULL OR n.id NOT IN (SELECT unnest(skipped)))
            AND (allowed IS NULL OR n.id IN (SELECT unnest(allowed))) AND search.sees(q, n.id)
        UNION ALL
        -- When too little matches, the latest make up the number.
        SELECT * FROM search.latest(q)
        WHERE NOT q.for_context AND (SELECT count(DISTINCT id / 1024) FROM best) < q.top_k
        EXCEPT SELECT id FROM best
    )
    SELECT * FROM best
    UNION ALL
    SELECT id, (SELECT * FROM search.similarity(id, q)), sum(keywords), sum(coverage),
        sum(date_match)
    FROM (
        SELECT id, 0::float8 AS keywords, 0::float8 AS coverage, 0::float8 AS date_match FROM others
        UNION ALL
        SELECT id, keywords, coverage, date_match FROM summed
        WHERE (id IN (SELECT id FROM others)) IS TRUE
    ) other GROUP BY id;
END $$;
