-- What an agent and a filter let a query see. It is listed once, before anything is chosen.

-- Whether rows of this agent are in scope.
CREATE FUNCTION search.sees_agent(q search.query, agent text) RETURNS boolean LANGUAGE sql IMMUTABLE
RETURN agent IS NULL OR (q.agent = agent OR q.agent = '*') IS TRUE;

-- Whether something passes a filter by its own metadata, laid over its session's.
CREATE FUNCTION search.passes(filter jsonpath, of_session jsonb, own jsonb) RETURNS boolean
LANGUAGE sql IMMUTABLE
RETURN (coalesce(of_session || own, of_session, own, '{}') @@ filter) IS TRUE;

-- Whether a session as a whole is in scope, and so its digest.
CREATE FUNCTION search.sees_session(q search.query, s twotier.sessions) RETURNS boolean
LANGUAGE sql IMMUTABLE RETURN NOT s.incognito AND search.sees_agent(q, s.agent)
    AND (q.filter IS NULL OR search.passes(q.filter, s.metadata, NULL));

-- The first passages of an owner's texts that belong to other agents.
CREATE FUNCTION search.of_other_agents(q search.query, owner bigint) RETURNS SETOF bigint
LANGUAGE sql STABLE AS $$
    SELECT p.id FROM twotier.sessions s, LATERAL (
        SELECT id FROM twotier.passages
        WHERE session_id = s.id AND id % 1024 = 0 AND claim_id IS NULL OFFSET 0
    ) p WHERE s.user_id + 0 = owner AND s.agent IS NOT NULL AND NOT search.sees_agent(q, s.agent)
    UNION ALL
    SELECT id FROM twotier.passages WHERE id % 1024 = 0 AND claim_id = ANY (ARRAY(
        SELECT id FROM twotier.claims
        WHERE user_id + 0 = owner AND agent IS NOT NULL AND NOT search.sees_agent(q, agent)
    ))
$$;

-- The first passages of an owner's texts that pass the filter, and are no other agent's. Most go by
-- their session. Only those that have one of the filter's keys themselves are judged one by one.
-- `standing_filter` lets a missing key pass, so it tells whether their own keys agree.
CREATE FUNCTION search.passing(q search.query, owner bigint) RETURNS SETOF bigint
LANGUAGE sql STABLE AS $$
    WITH passing AS MATERIALIZED (
        SELECT id, name, agent FROM twotier.sessions
        WHERE user_id + 0 = owner AND metadata IS NOT NULL AND metadata @@ q.filter
    )
    SELECT p.id FROM passing s, LATERAL (
        SELECT id, message_id FROM twotier.passages
        WHERE session_id = s.id AND id % 1024 = 0 AND claim_id IS NULL OFFSET 0
    ) p WHERE search.sees_agent(q, s.agent) AND message_id NOT IN (
        SELECT id FROM twotier.messages WHERE user_id + 0 = owner AND metadata IS NOT NULL
            AND metadata ?| q.filter_keys AND NOT metadata @@ q.standing_filter
    )
    UNION ALL
    SELECT id FROM twotier.passages WHERE id % 1024 = 0 AND message_id = ANY (ARRAY(
        SELECT m.id FROM twotier.messages m, LATERAL (
            SELECT agent, metadata FROM twotier.sessions WHERE id = m.session_id LIMIT 1
        ) s
        WHERE user_id + 0 = owner AND m.metadata IS NOT NULL AND m.metadata ?| q.filter_keys
            AND m.metadata @@ q.standing_filter AND session_id NOT IN (SELECT id FROM passing)
            AND search.sees_agent(q, s.agent) AND search.passes(q.filter, s.metadata, m.metadata)
    ))
    UNION ALL
    -- A memory passes if one of its statements does.
    SELECT id FROM twotier.passages WHERE id % 1024 = 0 AND claim_id = ANY (ARRAY(
        SELECT claim_id FROM (
            SELECT claim_id FROM passing s, LATERAL (
                SELECT claim_id FROM twotier.statements WHERE user_id = owner
                    AND session_name = s.name AND (metadata ?| q.filter_keys) IS NOT TRUE OFFSET 0
            ) t
            UNION ALL
            SELECT claim_id FROM twotier.statements t
            WHERE user_id + 0 = owner AND metadata IS NOT NULL AND metadata ?| q.filter_keys
                AND metadata @@ q.standing_filter
                AND (metadata ?& q.filter_keys OR search.passes(q.filter, (
                    SELECT metadata FROM twotier.sessions
                    WHERE user_id = owner AND name = t.session_name
                ), metadata))
        ) stated WHERE claim_id NOT IN (
            SELECT id FROM twotier.claims
            WHERE user_id + 0 = owner AND agent IS NOT NULL AND NOT search.sees_agent(q, agent)
        )
    ))
$$;

-- Lists what passes the filter or, without one, what is hidden: nothing, where no agent is used.
CREATE FUNCTION search.scoped(q search.query) RETURNS search.query LANGUAGE plpgsql STABLE AS $$
DECLARE
    owner bigint;
    listed bigint[] := '{}';
BEGIN
    q.hides_listed := q.filter IS NULL;
    FOREACH owner IN ARRAY q.owners LOOP
        IF q.filter IS NOT NULL THEN
            listed := listed || ARRAY(SELECT * FROM search.passing(q, owner));
        ELSIF q.agent IS DISTINCT FROM '*' THEN
            listed := listed || ARRAY(SELECT * FROM search.of_other_agents(q, owner));
        END IF;
    END LOOP;
    q.passages := CASE WHEN q.hides_listed THEN q.stored - cardinality(listed)
        ELSE cardinality(listed) END;
    IF listed <> '{}' OR NOT q.hides_listed THEN
        q.listed := ARRAY(SELECT unnest(listed) ORDER BY 1);
    END IF;
    RETURN q;
END $$;
