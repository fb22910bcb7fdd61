-- A withdrawn message (`muted`) has no passages, so no search can find it. Triggers see to that, so
-- that it holds for every writer: an import, a late turn, and the release before this one.

ALTER TABLE twotier.archived ADD muted boolean NOT NULL DEFAULT false;  -- whatever its object says

-- `question` is the user's own turn. Some vendors send a tool's result in the user's role too.
CREATE FUNCTION twotier.part_in_turn(role text, parts json) RETURNS text LANGUAGE sql IMMUTABLE
RETURN CASE
    WHEN role = 'tool' OR parts::text ~ '"type": ?"tool_(call|result)"' THEN 'tool'
    WHEN role = 'user' THEN 'question'
    ELSE role
END;

-- The messages that follow `asked` up to the user's next turn, tool calls and results included.
-- One reply answers several questions in a row, so up to 20 of those are passed over.
CREATE FUNCTION twotier.replies(session bigint, asked bigint) RETURNS bigint[]
LANGUAGE plpgsql STABLE SET enable_seqscan = off SET jit = off AS $$
BEGIN
    asked := coalesce((
        SELECT min(seq) FILTER (WHERE part <> 'question') - 1 FROM (
            SELECT seq, twotier.part_in_turn(role, parts) AS part FROM twotier.messages
            WHERE session_id = session AND seq >= asked AND role <> 'system' ORDER BY seq LIMIT 21
        ) next HAVING bool_or(seq = asked AND part = 'question')
    ), asked);
    RETURN ARRAY(
        SELECT id FROM twotier.messages
        WHERE session_id = session AND role <> 'system' AND seq > asked AND seq < coalesce((
            SELECT seq FROM twotier.messages
            WHERE session_id = session AND seq > asked
                AND twotier.part_in_turn(role, parts) = 'question'
            ORDER BY seq LIMIT 1
        ), 9223372036854775807)
    );
END $$;

-- What was deleted before this migration. It had muted its sources, and one reply to each.
WITH withdrawn AS (
    UPDATE twotier.messages SET muted = true WHERE NOT muted AND id IN (
        SELECT unnest(twotier.replies(session_id, seq)) FROM twotier.messages
        WHERE muted AND twotier.part_in_turn(role, parts) IN ('question', 'tool')
    ) RETURNING user_id, session_id, seq
), owners AS (
    UPDATE twotier.users
    SET version = version + 1, erased_version = version + 1, stale_version = version + 1
    WHERE id IN (SELECT user_id FROM withdrawn) RETURNING id, version
)
UPDATE twotier.sessions s SET version = u.version,
    summary = CASE WHEN summary_seq < w.seq THEN summary END,
    summary_seq = CASE WHEN summary_seq < w.seq THEN summary_seq ELSE 0 END,
    title = NULL, digest = NULL, digest_seq = CASE WHEN digest_seq IS NOT NULL THEN 0 END
FROM (SELECT session_id, min(seq) AS seq FROM withdrawn GROUP BY session_id) w, owners u
WHERE s.id = w.session_id AND u.id = s.user_id;

DELETE FROM twotier.passages WHERE message_id IN (SELECT id FROM twotier.messages WHERE muted);

CREATE FUNCTION twotier.outdate_segment() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    UPDATE twotier.segments SET deletes = deletes + 1 WHERE id = NEW.segment_id;
    RETURN NULL;
END $$;
CREATE TRIGGER outdate_segment AFTER UPDATE OF muted ON twotier.archived FOR EACH ROW
    WHEN (NEW.muted AND NOT OLD.muted) EXECUTE FUNCTION twotier.outdate_segment();

UPDATE twotier.archived a SET muted = true FROM twotier.messages m
WHERE m.muted AND (a.session_id, a.name, a.seq) = (m.session_id, m.name, m.seq);

CREATE FUNCTION twotier.withdraw_message() RETURNS trigger LANGUAGE plpgsql
SET enable_seqscan = off SET jit = off AS $$
DECLARE
    replies bigint[];
BEGIN
    DELETE FROM twotier.passages WHERE message_id = NEW.id;
    UPDATE twotier.archived SET muted = true
    WHERE (session_id, name, seq) = (NEW.session_id, NEW.name, NEW.seq);
    IF pg_trigger_depth() = 1 AND twotier.part_in_turn(NEW.role, NEW.parts) = 'question' THEN
        replies := twotier.replies(NEW.session_id, NEW.seq);
        UPDATE twotier.messages SET muted = true WHERE id = ANY (replies) AND NOT muted;
    END IF;
    RETURN NULL;
END $$;
CREATE TRIGGER withdraw_message AFTER UPDATE OF muted ON twotier.messages FOR EACH ROW
    WHEN (NEW.muted AND NOT OLD.muted) EXECUTE FUNCTION twotier.withdraw_message();

-- A reply may be stored after what it answers was withdrawn.
CREATE FUNCTION twotier.withdraw_late_reply() RETURNS trigger LANGUAGE plpgsql
SET enable_seqscan = off SET jit = off AS $$
DECLARE
    earlier record;
    answered boolean := false;
    in_questions boolean := false;
BEGIN
    FOR earlier IN
        SELECT muted,
            CASE WHEN muted OR role = 'user' THEN twotier.part_in_turn(role, parts) END AS part
        FROM twotier.messages
        WHERE session_id = NEW.session_id AND seq < NEW.seq AND role <> 'system'
        ORDER BY seq DESC LIMIT 20
    LOOP
        EXIT WHEN earlier.part IS DISTINCT FROM 'question' AND (in_questions OR NOT earlier.muted);
        in_questions := earlier.part = 'question';
        CONTINUE WHEN NOT earlier.muted;
        answered := answered OR earlier.part = 'assistant';
        -- A tool's result speaks for a question that was deleted, until it has had its answer.
        NEW.muted := earlier.part = 'question' OR NOT answered;
        EXIT WHEN NEW.muted;
    END LOOP;
    IF NEW.muted THEN  -- an import may have brought a summary that holds it
        UPDATE twotier.sessions SET summary = NULL, summary_seq = 0
        WHERE id = NEW.session_id AND summary_seq >= NEW.seq;
    END IF;
    RETURN NEW;
END $$;
CREATE TRIGGER withdraw_late_reply BEFORE INSERT ON twotier.messages FOR EACH ROW
    WHEN (NOT NEW.muted AND twotier.part_in_turn(NEW.role, NEW.parts) IN ('assistant', 'tool'))
    EXECUTE FUNCTION twotier.withdraw_late_reply();

CREATE FUNCTION twotier.skip_withdrawn() RETURNS trigger LANGUAGE plpgsql
SET enable_seqscan = off SET jit = off AS $$
BEGIN
    IF (SELECT muted FROM twotier.messages WHERE id = NEW.message_id) THEN
        RETURN NULL;
    END IF;
    RETURN NEW;
END $$;
CREATE TRIGGER skip_withdrawn BEFORE INSERT ON twotier.passages FOR EACH ROW
    WHEN (NEW.message_id IS NOT NULL) EXECUTE FUNCTION twotier.skip_withdrawn();
