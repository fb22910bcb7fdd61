-- From candidates to scores.

CREATE TYPE search.ranked AS (
    message_id bigint, claim_id bigint, start integer, chars smallint, score float8
);

-- Scores the candidates, and gives the best passage of each text.
CREATE FUNCTION search.rank(q search.query) RETURNS SETOF search.ranked
LANGUAGE plpgsql STABLE ROWS 20 AS $$
#variable_conflict use_column
BEGIN
    q := search.complete_query(q);
    RETURN QUERY
    WITH found AS MATERIALIZED (
        SELECT c.id, message_id, claim_id, start, chars, session_id, turn, asks, terms,
            search.relevance(
                search.scaled_similarity(similarity, q.mean_similarity, keywords),
                keywords, date_match, q.meaning, q.date
            ) AS relevance,
            1 + q.substance * (ln(1 + least(terms, 20)::float8) - 2 + has_date::int)
                + q.speaker * is_named::int - q.asking * asks AS prior,
            (keywords + date_match > 0 OR similarity >= q.min_similarity) IS TRUE AS is_relevant,
            (question = q.question) IS TRUE AS is_echo
        FROM search.candidates(q) c, LATERAL (
            SELECT message_id, claim_id, start, chars, session_id, turn, asks, question,
                cardinality(terms) AS terms, mentions IS NOT NULL AS has_date,
                speaker && q.terms AS is_named
            FROM twotier.passages WHERE id = c.id LIMIT 1
        ) p
    ), fair AS MATERIALIZED (
        -- The query itself, asked before, never beats its answer. Long passages match by chance.
        SELECT *, CASE WHEN is_echo
            THEN least(relevance, (SELECT q.echo * max(relevance) FROM found WHERE NOT is_echo))
            ELSE relevance / (1 + q.length * greatest(terms - q.long_terms, 0))
        END AS own FROM found
    ), seeds AS MATERIALIZED (
        SELECT session_id, turn, own, asks, asks > 0 AND is_relevant AS wants_reply
        FROM fair ORDER BY relevance DESC, id DESC LIMIT 6
    ), lifted AS (
        -- What surrounds a good match is likely to be about the same thing, its reply most of all.
        SELECT f.*, prior * (own + q.context * greatest(lift - own, 0)) AS score
        FROM fair f, LATERAL (
            SELECT max(s.own * (1 - q.distance * abs(f.turn - s.turn))
                    * (1 - q.asking * s.asks * (f.turn <> s.turn + 1)::int)) AS lift,
                bool_or(wants_reply AND f.turn = s.turn + 1) AS is_reply
            FROM seeds s WHERE s.session_id = f.session_id AND abs(f.turn - s.turn) <= 2
        ) around
        WHERE NOT q.for_context OR is_relevant OR is_reply
    ), scored AS (
        -- Of a message and the memories made from it, one keeps the score: a memory, if close.
        SELECT DISTINCT ON (id / 1024) id, message_id, claim_id, start, chars,
            CASE row_number() OVER place
                WHEN 1 THEN max(score) OVER place ELSE score - q.repeat * abs(score)
            END AS score
        FROM lifted
        WINDOW place AS (
            PARTITION BY coalesce(session_id, -id / 1024), turn
            ORDER BY CASE WHEN claim_id IS NULL THEN score ELSE score + q.memory END DESC, id DESC
            ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING
        )
        ORDER BY id / 1024, lifted.score DESC, id DESC
    )
    -- Some to spare, since those that prove to be outdated will lose ground.
    SELECT message_id, claim_id, start, chars, score FROM scored
    ORDER BY score DESC, id DESC LIMIT q.top_k + 3;
END $$;
