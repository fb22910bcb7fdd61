-- For the extractor: what some stored messages may refer to.

-- The earlier messages closest to these: each message's best, then its second...
CREATE FUNCTION search.nearest_messages(request jsonb, messages bigint[])
RETURNS bigint[] LANGUAGE plpgsql STABLE
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_bitmapscan = off
SET jit = off SET max_parallel_workers_per_gather = 0 SET work_mem = '32MB' AS $$
DECLARE
    q search.query := search.scoped(search.open_query(request, NULL));
    passage record;
    ranked bigint[] := '{}';
    places bigint[] := '{}';
BEGIN
    FOR passage IN
        SELECT p.* FROM unnest(messages) m, LATERAL (
            SELECT id, terms, said_at FROM twotier.passages WHERE message_id = m
                AND user_id + 0 = q.user_id OFFSET 0
        ) p WHERE p.id % 1024 = 0
    LOOP
        q.excluded := q.excluded || passage.id;
        q.until := passage.said_at;
        q.terms := passage.terms;
        q.embedding := (
            SELECT embedding FROM twotier.vectors
            WHERE passage_id = passage.id AND space_id + 0 = ANY (q.spaces) AND l2_norm(embedding) > 0
        );
        -- With no word in common, a score of 0 is the user's average similarity.
        SELECT ranked || array_agg(message_id), places || array_agg(ordinality) INTO ranked, places
        FROM search.rank(q) WITH ORDINALITY WHERE score > 0;
    END LOOP;
    RETURN ARRAY(
        SELECT message FROM unnest(ranked, places) r (message, place)
        GROUP BY message ORDER BY min(place), message DESC LIMIT q.top_k
    );
END $$;

-- The passages closest to a removed text, best first, one for each memory or message.
CREATE FUNCTION search.closest(request jsonb, embedding halfvec, excluded bigint[])
RETURNS bigint[] LANGUAGE plpgsql STABLE
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_bitmapscan = off
SET jit = off SET max_parallel_workers_per_gather = 0 SET work_mem = '32MB' AS $$
DECLARE
    q search.query := search.scoped(search.open_query(request, embedding));
BEGIN
    q.excluded := excluded;  -- the caller decides about replaced memories too
    RETURN ARRAY(SELECT id FROM search.rank(q) WHERE q.passages > 0 LIMIT q.top_k);
END $$;
