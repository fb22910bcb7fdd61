-- What is built on recall: a context's one query, and the memories that the extractor is shown.

-- The passages that would only repeat a session's messages from `first_seq` on.
CREATE FUNCTION twotier.in_window(session twotier.sessions, first_seq bigint) RETURNS bigint[]
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN ARRAY(
        WITH shown AS MATERIALIZED (
            SELECT id, name FROM twotier.messages
            WHERE session_id = session.id AND seq >= first_seq ORDER BY seq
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
        ORDER BY seq DESC LIMIT 30
    ));
END $$;

CREATE FUNCTION twotier.survey(request jsonb, embedding halfvec, session_name text) RETURNS json
LANGUAGE plpgsql STABLE
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_bitmapscan = off
SET jit = off SET max_parallel_workers_per_gather = 0 SET work_mem = '32MB' AS $$
DECLARE
    q twotier.query := twotier.open_query(request, embedding);
    session twotier.sessions;
    first_sure bigint;
    unsure integer;
BEGIN
    SELECT * INTO session FROM twotier.sessions WHERE user_id = q.user_id AND name = session_name;
    IF FOUND THEN
        -- Only the window's newest bytes are sure to fit the budget. The rest can be recalled, with
        -- hits to spare in case the caller does show it.
        SELECT min(seq) FILTER (WHERE fits), count(*) FILTER (WHERE NOT fits)
        INTO first_sure, unsure FROM (
            SELECT seq,
                sum(octet_length(text) + 16) OVER (ORDER BY seq DESC) <= q.window_bytes AS fits
            FROM twotier.messages WHERE session_id = session.id AND seq >= session.window_seq
        ) window_messages;
        q.withheld := q.withheld || twotier.in_window(session, first_sure);
        q.top_k := q.top_k + least(unsure, 10);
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
        'speaker', 0, 'context', 0, 'substance', 0, 'asking', 0, 'repeat', 0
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
