-- What the adapter calls.

-- The one statement behind a recall or a context.
CREATE FUNCTION search.search(request jsonb, embedding halfvec) RETURNS json
LANGUAGE plpgsql STABLE
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_bitmapscan = off
SET jit = off SET max_parallel_workers_per_gather = 0 SET work_mem = '32MB' AS $$
DECLARE
    q search.query := search.open_query(request, embedding);
    session twotier.sessions;
BEGIN
    IF NOT q.for_context THEN
        RETURN json_build_object('hits', search.hits(search.scoped(q)));
    END IF;
    SELECT * INTO session FROM twotier.sessions WHERE user_id = q.user_id AND name = q.session_name;
    -- A session's first messages decide its agent. With "*", its context may still draw on all.
    IF session.last_seq > 0 AND q.agent <> '*' AND q.agent IS DISTINCT FROM session.agent THEN
        RETURN json_build_object('is_other_agent', true);
    END IF;
    q.agent := coalesce(q.agent, session.agent);
    RETURN search.context(search.scoped(q), session);
END $$;

-- The current memories closest to some stored messages: each message's best, then its second...
CREATE FUNCTION search.nearest_memories(request jsonb, messages bigint[])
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
        -- Every message's first passage comes before any message's second.
        SELECT p.* FROM unnest(messages) m, LATERAL (
            SELECT id, terms FROM twotier.passages WHERE message_id = m
                AND user_id + 0 = q.user_id OFFSET 0
        ) p ORDER BY p.id % 1024, p.id DESC LIMIT cardinality(messages) + 16
    LOOP
        q.terms := passage.terms;
        q.embedding := (
            SELECT embedding FROM twotier.vectors
            WHERE passage_id = passage.id AND space_id + 0 = ANY (q.spaces) AND l2_norm(embedding) > 0
        );
        SELECT ranked || array_agg(claim_id), places || array_agg(ordinality) INTO ranked, places
        FROM search.rank(q) WITH ORDINALITY;
    END LOOP;
    RETURN ARRAY(
        SELECT claim FROM unnest(ranked, places) r (claim, place)
        GROUP BY claim ORDER BY min(place), claim DESC LIMIT q.top_k
    );
END $$;
