-- From candidates to scores.

CREATE TYPE search.ranked AS (
    id bigint, message_id bigint, claim_id bigint, start integer, chars smallint, score float8,
    is_reply boolean  -- it answers a question that is relevant
);

-- A passage that an earlier release indexed does not say, so its message is looked at.
CREATE FUNCTION search.is_tool(is_tool boolean, role text, parts json) RETURNS boolean
LANGUAGE sql IMMUTABLE RETURN coalesce(
    is_tool, role = 'tool' OR parts::text ~ '"type": ?"tool_(call|result)"', false);

-- A model that tells queries from documents finds some passages, such as long ones, closer to
-- every query. This is by how much, so that it does not pass for a match.
CREATE FUNCTION search.head_start(passage bigint, q search.query, any_query twotier.baselines)
RETURNS float8 LANGUAGE plpgsql STABLE AS $$
BEGIN
    q.embedding := any_query.mean;
    RETURN greatest((SELECT * FROM search.similarity(passage, q)) - any_query.similarity, 0);
END $$;

-- Scores the candidates, and gives the best passage of each text.
CREATE FUNCTION search.rank(q search.query) RETURNS SETOF search.ranked
LANGUAGE plpgsql STABLE ROWS 20 AS $$
#variable_conflict use_column
DECLARE
    baseline float8;
    any_query twotier.baselines;
BEGIN
    q := search.complete_query(q);
    IF q.for_context THEN
        baseline := search.baseline(q);
        SELECT * INTO any_query FROM twotier.baselines WHERE model = q.model || ' (queries)';
    END IF;
    RETURN QUERY
    WITH found AS MATERIALIZED (
        SELECT c.*, p.*, is_read, (role = 'assistant') IS TRUE AS is_assistant,
            (1 + q.speaker * is_named::int - q.asking * asks
                * least(1, q.question_terms / (terms + 0.1::float8))) * CASE
                WHEN role = 'assistant' THEN 1 - q.assistant
                ELSE 1 + q.lasting * is_lasting::int
            END AS prior,
            search.scaled_keywords(keywords, terms, length, q.usual_terms) AS word_match,
            CASE WHEN any_query.model IS NULL THEN baseline ELSE least(
                baseline + search.head_start(c.id, q, any_query), (1 + baseline) / 2
            ) END AS by_chance,
            -- The query itself, asked before or already stored, is no measure of its answers.
            NOT is_echo AND (p.session_id = q.session_id AND seq >= q.window_seq) IS NOT TRUE
                AS sets_scale
        FROM search.candidates(q) c, LATERAL (
            SELECT message_id, claim_id, start, chars, session_id, turn, asks, is_tool,
                cardinality(terms) AS terms, (question = q.question) IS TRUE AS is_echo,
                speaker && q.terms AS is_named, terms && q.lasting_terms AS is_lasting,
                terms && q.needs AS is_need,
                -- To hold all of the query's words is no chance, however long the passage.
                q.length * greatest(1 - c.coverage * c.coverage, 0) AS length
            FROM twotier.passages WHERE id = c.id LIMIT 1
        ) p LEFT JOIN LATERAL (
            SELECT role, seq, extraction = 'done' AS is_read,
                search.is_tool(p.is_tool, role, parts) AS is_tool
            FROM twotier.messages WHERE id = p.message_id LIMIT 1
        ) m ON true
        WHERE NOT q.for_model OR q.with_tools OR m.is_tool IS NOT TRUE
            OR p.session_id = q.session_id
    ), measured AS MATERIALIZED (
        SELECT *, search.relevance(
                search.scaled_similarity(similarity, q.mean_similarity,
                    max(similarity) FILTER (WHERE sets_scale) OVER (), keywords),
                word_match, date_match, q.meaning, q.date
            ) AS relevance,
            -- Relevance only orders the passages. Strength says whether one matches at all.
            ((similarity - by_chance) / (1 - by_chance) + q.floor_keywords * least(coverage, 1))
                * prior / (1 + length * least(greatest(terms::float8 / q.usual_terms - 1, 0), 1))
                AS strength
        FROM found
    ), judged AS MATERIALIZED (
        -- The query itself, asked before, never beats its answer.
        SELECT *, CASE WHEN is_echo
                THEN least(relevance, q.echo * max(relevance) FILTER (WHERE NOT is_echo) OVER ())
                ELSE relevance
            END AS own,
            (date_match > 0 OR is_need AND NOT is_assistant AND asks < 1 OR CASE
                WHEN similarity IS NULL THEN keywords > 0
                WHEN q.min_similarity IS NOT NULL THEN keywords > 0 OR similarity >= q.min_similarity
                ELSE strength >= q.floor
                    + CASE WHEN is_read THEN q.floor_once_read ELSE q.floor_of_best END
                    * coalesce(max(strength) FILTER (WHERE sets_scale) OVER (), 0)
            END) IS TRUE AS is_relevant
        FROM measured
    ), seeds AS MATERIALIZED (
        SELECT session_id, turn, own, asks, is_assistant, is_relevant
        FROM judged ORDER BY relevance DESC, id DESC LIMIT 6
    ), lifted AS (
        -- What surrounds a good match is likely to be about the same thing, its reply most of all.
        SELECT f.*, prior * (own + q.context * greatest(lift - own, 0)) AS score, is_reply
        FROM judged f, LATERAL (
            SELECT max(s.own * (1 - q.distance * abs(f.turn - s.turn))
                    * (1 - q.asking * s.asks * (f.turn <> s.turn + 1)::int)) AS lift,
                -- "Galway!" answers a question, and "The second, please" a proposal.
                bool_or(s.is_relevant AND f.turn = s.turn + 1 AND f.id % 1024 = 0 AND f.asks < 1
                    AND (s.asks >= 0.5 OR f.is_assistant AND q.assistant = 0 OR CASE
                        WHEN terms <= 5 THEN s.asks > 0 OR s.is_assistant
                        ELSE strength >= q.floor AND (s.asks > 0 OR s.is_assistant OR f.is_assistant)
                    END)) IS TRUE AS is_reply
            FROM seeds s WHERE s.session_id = f.session_id AND abs(f.turn - s.turn) <= 2
        ) around
        WHERE NOT q.for_context OR is_relevant OR is_reply
    ), scored AS (
        -- Of a message and the memories made from it, one keeps the score: a memory, if close.
        SELECT DISTINCT ON (id / 1024)
            id, message_id, claim_id, start, chars, is_reply, is_assistant,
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
    SELECT id, message_id, claim_id, start, chars, score, is_reply FROM (
        SELECT *, row_number() OVER (PARTITION BY is_assistant ORDER BY score DESC, id DESC) AS nth
        FROM scored
    ) s
    -- A context has room for only a few of the assistant's.
    WHERE NOT (q.for_context AND is_assistant) OR nth <= q.top_k / 3
    ORDER BY score DESC, id DESC LIMIT q.top_k + 3;
END $$;
