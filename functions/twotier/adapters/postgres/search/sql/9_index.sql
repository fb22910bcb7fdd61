-- Keeps a memory's passages in step with it. The trigger runs the functions installed last.

-- What a memory's passages copy from its claim and from its newest source that is stored.
-- Only the last 200 are looked at, since a memory may have been stated thousands of times.
CREATE FUNCTION search.memory_columns(claim bigint)
RETURNS TABLE (
    said_at timestamptz, utc_offset smallint, replaced boolean,
    session_id bigint, turn integer, speaker text[]
) LANGUAGE plpgsql STABLE ROWS 1 SET enable_seqscan = off SET jit = off AS $$
BEGIN
    RETURN QUERY
    SELECT c.said_at, c.utc_offset, c.replaced_by IS NOT NULL,
        source.session_id, source.turn, coalesce(source.speaker, '{}')
    FROM twotier.claims c LEFT JOIN LATERAL (
        SELECT p.session_id, p.turn, p.speaker FROM (
            SELECT * FROM twotier.statements s WHERE claim_id = c.id
            ORDER BY s.said_at DESC, s.seq DESC LIMIT 200
        ) t, LATERAL (
            SELECT id FROM twotier.messages WHERE name = t.message_name AND messages.session_id = (
                SELECT id FROM twotier.sessions WHERE user_id = t.user_id AND name = t.session_name
            ) LIMIT 1
        ) m, LATERAL (SELECT * FROM twotier.passages WHERE message_id = m.id LIMIT 1) p
        ORDER BY t.said_at DESC, t.seq DESC, p.turn DESC LIMIT 1
    ) source ON true
    WHERE c.id = claim;
END $$;

CREATE FUNCTION search.follow_claim() RETURNS trigger LANGUAGE plpgsql
SET enable_seqscan = off SET jit = off AS $$
BEGIN
    UPDATE twotier.passages p
    SET (said_at, utc_offset, replaced, session_id, turn, speaker) = ROW(s.*)
    FROM search.memory_columns(NEW.id) s
    WHERE p.claim_id = NEW.id AND ROW(s.*)
        IS DISTINCT FROM (p.said_at, p.utc_offset, p.replaced, p.session_id, p.turn, p.speaker);
    RETURN NULL;
END $$;
CREATE OR REPLACE TRIGGER follow_claim AFTER UPDATE OF said_at, replaced_by ON twotier.claims
    FOR EACH ROW WHEN (NEW.kind = 'memory') EXECUTE FUNCTION search.follow_claim();
