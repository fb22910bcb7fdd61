-- What a context needs besides hits.

-- The memories that are given whatever the query, each owner's of each kind up to its cap.
CREATE FUNCTION search.standing(q search.query) RETURNS json LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN to_json(ARRAY(
        SELECT json_build_object('why', why, 'hit', h)
        FROM unnest(q.owners) o (id), LATERAL (
            SELECT id, why, row_number() OVER (PARTITION BY why ORDER BY
                CASE why WHEN 'ongoing' THEN ends_at END, pinned DESC, said_at DESC, id DESC) AS nth
            FROM twotier.claims c, LATERAL (SELECT CASE
                WHEN is_instruction AND (ends_at <= now()) IS NOT TRUE THEN 'instruction'
                WHEN pinned THEN 'pinned'
                WHEN ends_at > now() THEN 'ongoing'
            END AS why) w
            WHERE user_id = o.id AND kind = 'memory' AND replaced_by IS NULL
                AND (is_instruction OR pinned OR ends_at IS NOT NULL) AND search.sees_agent(q, agent)
                AND (q.filter IS NULL OR (
                    SELECT true FROM twotier.statements t
                    WHERE claim_id = c.id AND search.passes(q.standing_filter, (
                        SELECT metadata FROM twotier.sessions
                        WHERE user_id = t.user_id AND name = t.session_name
                    ), t.metadata) LIMIT 1
                ))
        ) c, LATERAL (SELECT ROW(0, NULL, c.id, 0, 2000, 0, false)::search.ranked AS r OFFSET 0) r,
            LATERAL search.to_hit(q, r.r) h
        WHERE nth <= CASE why WHEN 'instruction' THEN 10 WHEN 'pinned' THEN 10 WHEN 'ongoing' THEN 5 END
        ORDER BY h.owner > 1, nth, why, h.owner
    ));
END $$;

-- The user's latest messages in other sessions that the worker has yet to read.
CREATE FUNCTION search.unread(q search.query) RETURNS search.hit[] LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN search.to_hits(q, ARRAY(
        SELECT ROW(p.id, m.id, NULL, p.start, p.chars, 0, false)::search.ranked
        FROM twotier.messages m, LATERAL (
            SELECT * FROM twotier.passages
            WHERE message_id = m.id AND NOT search.is_tool(is_tool, m.role, m.parts)
            ORDER BY id + 0 LIMIT 1
        ) p
        WHERE m.user_id = q.user_id AND extraction = 'pending' AND role = 'user'
            AND m.session_id IS DISTINCT FROM q.session_id AND 'message' = ANY (q.kinds)
            AND search.sees(q, p.id)
        ORDER BY seq DESC LIMIT 30
    ));
END $$;

-- What the user later chose among the things that the assistant's best hits name, so that advice
-- is not shown as if it still stood.
CREATE FUNCTION search.later_choices(q search.query, hits search.hit[]) RETURNS search.hit[]
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN search.to_hits(q, ARRAY(
        SELECT DISTINCT ON (p.id)
            ROW(p.id, p.message_id, p.claim_id, p.start, p.chars, advice.score, false)::search.ranked
        FROM (SELECT * FROM unnest(hits) WHERE role = 'assistant' LIMIT 2) advice, LATERAL (
            SELECT p.* FROM unnest(twotier.terms(lower(array_to_string(ARRAY(
                SELECT name[1] FROM regexp_matches(advice.text, '[a-z,] \**([A-Z]\w+)', 'g') name
            ), ' ')))) named, LATERAL (
                SELECT passage_id FROM twotier.postings
                WHERE user_id = q.owners[advice.owner] AND term = named
                    AND search.sees(q, passage_id)
                ORDER BY passage_id DESC LIMIT 10
            ) holder, LATERAL (SELECT * FROM twotier.passages WHERE id = passage_id LIMIT 1) p
            WHERE p.said_at >= advice.said_at AT TIME ZONE 'UTC' AND (p.terms && q.choice_terms
                    OR (p.session_id, p.turn - 1) = (
                        SELECT session_id, turn FROM twotier.passages WHERE id = advice.passage))
                AND p.asks < 1 AND p.id <> ALL (q.excluded) AND p.is_tool IS NOT TRUE
                AND CASE WHEN p.claim_id IS NULL THEN 'message' ELSE 'memory' END = ANY (q.kinds)
                AND (p.claim_id IS NOT NULL
                    OR (SELECT role FROM twotier.messages WHERE id = p.message_id) = 'user')
            ORDER BY p.said_at DESC, p.id DESC LIMIT 1
        ) p
    ));
END $$;

-- The other session in which the user last said more than a greeting.
CREATE FUNCTION search.last_session(q search.query) RETURNS bigint LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (
        SELECT session_id FROM twotier.passages p
        WHERE user_id = q.user_id AND claim_id IS NULL AND session_id IS DISTINCT FROM q.session_id
            AND id NOT IN (SELECT unnest(q.excluded)) AND search.sees(q, id)
            AND ((SELECT digest FROM twotier.sessions WHERE id = p.session_id) IS NOT NULL
                OR cardinality(terms) > 2
                    AND (SELECT role FROM twotier.messages WHERE id = p.message_id) = 'user')
        ORDER BY said_at DESC, id DESC LIMIT 1
    );
END $$;

-- The user's digests that the query may call for: of the sessions with hits, and of the latest ones.
CREATE FUNCTION search.digests(q search.query, hits search.hit[], last_session bigint) RETURNS json
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN to_json(ARRAY(
        SELECT json_build_object(
            'session_id', name, 'title', coalesce(own_title, title), 'text', digest,
            'started_at', started_at, 'messages', message_count,
            'is_last', (s.id = last_session) IS TRUE)
        FROM (
            SELECT (SELECT session_id FROM twotier.passages WHERE id = passage)
            FROM unnest(hits) WHERE owner = 1
            UNION SELECT last_session
            UNION (
                SELECT id FROM twotier.sessions s
                WHERE q.wants_overview AND user_id = q.user_id AND digest IS NOT NULL
                    AND search.sees_session(q, s)
                ORDER BY started_at DESC LIMIT 30
            )
        ) wanted (id), LATERAL (
            SELECT * FROM twotier.sessions s WHERE id = wanted.id AND search.sees_session(q, s) LIMIT 1
        ) s
        WHERE digest IS NOT NULL AND s.id IS DISTINCT FROM q.session_id
        ORDER BY started_at DESC, s.id DESC
    ));
END $$;

-- The pairs of one owner's short hits that are close enough in meaning to be copies of one another.
CREATE FUNCTION search.close_pairs(q search.query, hits search.hit[]) RETURNS json
LANGUAGE plpgsql STABLE AS $$
DECLARE
    close float8 := q.unrelated + (1 - q.unrelated) * q.near_copy;
BEGIN
    RETURN to_json(ARRAY(
        WITH short AS MATERIALIZED (
            SELECT passage, owner, embedding FROM unnest(hits) h, LATERAL (
                SELECT embedding FROM twotier.vectors
                WHERE passage_id = passage AND space_id + 0 = ANY (q.spaces) LIMIT 1
            ) v WHERE length(h.text) <= 160 AND h.role IS DISTINCT FROM 'assistant'
        )
        SELECT json_build_array(a.passage, b.passage) FROM short a, short b
        WHERE CASE WHEN a.passage < b.passage AND a.owner = b.owner
            THEN -(a.embedding <#> b.embedding) >= close END
    ));
END $$;

-- Leaves the session's window out of the search, as far as it is sure to be shown.
CREATE FUNCTION search.beside_window(q search.query, session twotier.sessions) RETURNS search.query
LANGUAGE plpgsql STABLE AS $$
DECLARE
    -- From here on, messages are the question itself and what came after it.
    asked bigint := (
        SELECT seq FROM twotier.messages WHERE session_id = session.id AND name = q.before);
    first_sure bigint;
    unsure integer;
BEGIN
    -- Only the newest bytes are sure to fit the budget, from a user's turn on. The rest can be
    -- recalled, with hits to spare in case the caller does show it.
    SELECT min(seq) FILTER (WHERE fits AND opens), count(*) FILTER (WHERE NOT fits)
    INTO first_sure, unsure FROM (
        SELECT seq, role = 'user' AND NOT search.is_tool(NULL, role, parts) AS opens,
            sum(size_bytes) OVER (ORDER BY seq DESC) <= q.window_bytes AS fits
        FROM twotier.messages
        WHERE session_id = session.id AND seq >= session.window_seq AND (seq >= asked) IS NOT TRUE
    ) window_messages;
    q.excluded := q.excluded || search.in_window(session, least(first_sure, asked));
    q.top_k := q.top_k + least(unsure, 10);
    RETURN q;
END $$;

CREATE FUNCTION search.context(q search.query, session twotier.sessions) RETURNS json
LANGUAGE plpgsql STABLE AS $$
DECLARE
    last_session bigint;
    hits search.hit[] := '{}';
BEGIN
    q.session_id := session.id;
    q.window_seq := session.window_seq;
    IF q.wants_last_session THEN
        last_session := search.last_session(q);
        -- Without a digest, its messages speak for it.
        q.named_session := (
            SELECT id FROM twotier.sessions s
            WHERE id = last_session AND (digest IS NULL OR NOT search.sees_session(q, s))
        );
    END IF;
    IF q.top_k > 0 THEN
        IF session.id IS NOT NULL THEN
            q := search.beside_window(q, session);
        END IF;
        IF q.vagueness > 0 AND session.message_count > (q.before IS NOT NULL)::int THEN
            q := search.borrow_from_session(q, session.id);
        ELSIF q.borrows_from_last THEN
            last_session := search.last_session(q);
            q := search.borrow_from_session(q, last_session);
        END IF;
        hits := search.hits(q);
        hits := ARRAY(
            SELECT h FROM unnest(hits || search.later_choices(q, hits)) h ORDER BY score DESC);
    END IF;
    q.top_k := 30;
    RETURN json_build_object(
        'hits', hits,
        'close_pairs', CASE WHEN cardinality(hits) > 3 THEN search.close_pairs(q, hits) END,
        'digests', search.digests(q, hits, last_session),
        'unread', search.unread(q),
        'standing', search.standing(q),
        'facts_versions', (
            SELECT json_object_agg(key, facts_version) FROM twotier.users WHERE id = ANY (q.owners)),
        'window_version', session.version
    );
END $$;
