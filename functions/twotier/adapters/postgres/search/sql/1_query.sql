-- A query, and what is looked up once for all later steps. docs/recall.md explains the whole.
--
-- These files are edited in place. `twotier migrate` installs each `search.NAME` as
-- `twotier.NAME_HASH`, so a release that is still running keeps its own functions.
--
-- All of them run under the settings of `search`: plans are made once a connection, and are the
-- same whatever the statistics say. Joins are spelt as LATERAL lookups for the same reason.

CREATE TYPE search.query AS (
    -- From the caller, as JSON: see queries.py.
    user_key text, model text, words text, question integer, vagueness float8,
    days datemultirange, utc_offset smallint, kinds text[], since timestamptz, until timestamptz,
    top_k integer, min_similarity float8, for_context boolean, for_model boolean,
    with_tools boolean, session_name text, window_bytes integer, before text,
    wants_last_session boolean, wants_overview boolean, borrows_from_last boolean,
    need_words text, group_keys text[], agent text,
    filter jsonpath, standing_filter jsonpath, filter_keys text[],
    -- The weights, which come with them: see ranking.py.
    pool integer, meaning float8, question_terms integer, length float8, usual_terms integer,
    prefix float8, date float8, week_after float8, speaker float8, assistant float8, lasting float8,
    lasting_terms text[], asking float8, context float8, distance float8, repeat float8,
    memory float8, outdated float8, echo float8, floor float8, floor_of_best float8,
    floor_once_read float8, floor_keywords float8, near_copy float8, choice_terms text[],
    -- Filled in here.
    user_id bigint,
    owners bigint[], spaces bigint[],  -- the user's and the groups', searched as one collection
    stored integer, passages integer,  -- how many they have, and about how many are in scope
    listed bigint[], hides_listed boolean,  -- see `sees`
    terms text[], hints text[], needs text[],
    embedding halfvec, mean_similarity float8, session_id bigint, window_seq bigint,
    unrelated float8,  -- how similar the model finds texts that have nothing in common
    named_session bigint,  -- its messages match, as those of a named day do
    excluded bigint[],  -- never hits
    skipped bigint[],    -- those, and the ones that can only make up the number
    allowed bigint[]    -- null if the query takes all kinds and times
);

CREATE FUNCTION search.open_query(request jsonb, embedding halfvec) RETURNS search.query
LANGUAGE plpgsql STABLE AS $$
DECLARE
    q search.query := jsonb_populate_record(NULL::search.query, request);
    owner_key text;
    owner bigint;
BEGIN
    q.stored := 0;
    -- An owner who has written nothing keeps their place in `owners`, as a null.
    FOREACH owner_key IN ARRAY q.user_key || q.group_keys LOOP
        owner := (SELECT id FROM twotier.users WHERE key = owner_key);
        q.owners := q.owners || owner;
        q.stored := q.stored
            + coalesce((SELECT passages FROM twotier.collections WHERE user_id = owner), 0);
        q.spaces := q.spaces
            || ARRAY(SELECT id FROM twotier.spaces WHERE user_id = owner AND model = q.model);
        q.excluded := q.excluded || twotier.detached_passages(owner)
            || ARRAY(SELECT id FROM twotier.passages WHERE user_id = owner AND replaced);
    END LOOP;
    q.user_id := q.owners[1];
    q.terms := twotier.terms(q.words);
    q.needs := CASE WHEN q.need_words <> '' THEN twotier.terms(q.need_words) END;
    q.embedding := l2_normalize(embedding);
    q.unrelated := coalesce((SELECT similarity FROM twotier.baselines WHERE model = q.model), 0);
    RETURN q;
END $$;

-- Whether a passage is in the query's scope. `listed` holds, in order, the first passages of the
-- texts that are, or of those that are not. width_bucket is a binary search.
CREATE FUNCTION search.sees(q search.query, passage bigint) RETURNS boolean LANGUAGE sql IMMUTABLE
RETURN q.listed IS NULL
    OR ((q.listed[width_bucket(passage, q.listed)] > passage - 1024) IS TRUE) <> q.hides_listed;

-- An owner's passages that the query's scope, kinds and times allow.
CREATE FUNCTION search.in_range(q search.query, owner bigint)
RETURNS TABLE (id bigint, said_at timestamptz) LANGUAGE sql STABLE AS $$
    SELECT id, said_at FROM twotier.passages
    WHERE user_id = owner AND said_at BETWEEN q.since AND q.until AND search.sees(q, id)
        AND CASE WHEN claim_id IS NULL THEN 'message' ELSE 'memory' END = ANY (q.kinds)
$$;

-- Completes the query with what every later step needs.
CREATE FUNCTION search.complete_query(q search.query) RETURNS search.query
LANGUAGE plpgsql STABLE AS $$
DECLARE
    owner bigint;
BEGIN
    -- The mean of a few passages that all match is no measure of what does not.
    q.mean_similarity := least(q.unrelated + 0.7 * (1 - q.unrelated), coalesce((
        SELECT sum(-(total <#> q.embedding::vector)) / nullif(sum(vectors - blanks), 0)
        FROM twotier.spaces WHERE id = ANY (q.spaces)
    ), 0));
    q.skipped := q.excluded;
    FOREACH owner IN ARRAY q.owners LOOP
        -- Of a question that was asked again and again, only the last time in scope competes.
        q.skipped := q.skipped || ARRAY(
            SELECT id FROM twotier.passages
            WHERE user_id = owner AND question = q.question AND search.sees(q, id)
            ORDER BY id DESC OFFSET 1
        );
        IF q.since > '-infinity' OR q.until < 'infinity' OR NOT q.kinds @> '{memory,message}' THEN
            q.allowed := q.allowed || ARRAY(
                SELECT id FROM search.in_range(q, owner) WHERE id NOT IN (SELECT unnest(q.skipped))
            );
        END IF;
    END LOOP;
    RETURN q;
END $$;

-- How similar the query is to text that has nothing to do with it. Until the worker has measured
-- the model, the user's own passages stand in for such text, if there are enough of them.
CREATE FUNCTION search.baseline(q search.query) RETURNS float8 LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN coalesce(
        (SELECT -(mean <#> q.embedding::vector) FROM twotier.baselines WHERE model = q.model),
        CASE WHEN q.stored >= 10 THEN q.mean_similarity ELSE 0 END
    );
END $$;

-- The passages that would only repeat a session's messages from `first_seq` on.
CREATE FUNCTION search.in_window(session twotier.sessions, first_seq bigint) RETURNS bigint[]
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

-- Lets a session's last four messages speak for a query, as far as it is vague.
CREATE FUNCTION search.borrow_from_session(q search.query, session bigint) RETURNS search.query
LANGUAGE plpgsql STABLE AS $$
DECLARE
    latest twotier.passages[] := ARRAY(
        SELECT p FROM twotier.passages p
        WHERE session_id = session AND id % 1024 = 0 AND claim_id IS NULL
            AND (session = q.session_id OR search.sees(q, id))
        ORDER BY turn DESC LIMIT 4
    );
    topic halfvec := (
        SELECT l2_normalize(sum((
            SELECT embedding FROM twotier.vectors
            WHERE passage_id = p.id AND space_id + 0 = ANY (q.spaces)
        ))) FROM unnest(latest) p
    );
BEGIN
    q.hints := nullif(ARRAY(
        SELECT term FROM unnest(latest) p, unnest(p.terms) term
        WHERE term <> ALL (q.terms || p.speaker)
        GROUP BY term ORDER BY count(*) DESC, max(p.turn) DESC, length(term) DESC LIMIT 24
    ), '{}');
    IF topic IS NOT NULL THEN
        -- Not in halves: pgvector fails a product that is too small for one, but a cast rounds it.
        q.embedding := coalesce(l2_normalize(
            topic::vector * array_fill(q.vagueness, ARRAY[vector_dims(topic)])::vector
            + q.embedding::vector * array_fill(1 - q.vagueness, ARRAY[vector_dims(topic)])::vector
        )::halfvec, topic);
    END IF;
    RETURN q;
END $$;
