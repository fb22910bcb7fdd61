-- A check is shown what one agent sees, or with no agent, only what has none.
ALTER TABLE twotier.checks ADD agent text;

-- A message's own, so that a filter still finds it after retention.
ALTER TABLE twotier.archived ADD metadata jsonb;

-- When each key of `metadata` was last set, for a turn or a forget that arrives late.
ALTER TABLE twotier.sessions ADD metadata_seqs jsonb;

-- An agent's delete detaches memories as well as sessions.
CREATE OR REPLACE FUNCTION twotier.detached_passages(owner bigint) RETURNS bigint[]
LANGUAGE plpgsql STABLE AS $$
BEGIN
    IF NOT EXISTS (SELECT FROM twotier.detached WHERE user_id = owner) THEN
        RETURN '{}';
    END IF;
    RETURN ARRAY(
        SELECT id FROM twotier.passages WHERE user_id = owner AND (
            session_id IN (SELECT session_id FROM twotier.detached_sessions WHERE user_id = owner)
            OR claim_id IN (
                SELECT c.id FROM twotier.detached d JOIN twotier.claims c ON c.user_id = d.id
                WHERE d.user_id = owner
            )
        ) IS TRUE
    );
END $$;
