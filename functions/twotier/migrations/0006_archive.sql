-- The archive's table of contents. Postgres says what is archived and S3 follows: a segment is
-- listed here before its object is written, and until that object is known to be gone.

CREATE TABLE twotier.segments (
    id           bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    user_id      bigint NOT NULL REFERENCES twotier.users,
    name         text NOT NULL,                     -- of its object, under the user's prefix
    written      boolean NOT NULL DEFAULT false,
    deletes      integer NOT NULL DEFAULT 0,        -- that its object has yet to follow
    leased_until timestamptz                        -- a write to its object may be under way
);
CREATE INDEX segments_of_user ON twotier.segments (user_id);
CREATE INDEX segments_unsettled ON twotier.segments (user_id) WHERE deletes > 0 OR NOT written;

CREATE TABLE twotier.archived (
    segment_id bigint NOT NULL REFERENCES twotier.segments ON DELETE CASCADE,
    session_id bigint NOT NULL REFERENCES twotier.sessions ON DELETE CASCADE,
    seq        bigint NOT NULL,
    is_system  boolean NOT NULL,
    name       text NOT NULL,
    PRIMARY KEY (session_id, name, seq)
);
CREATE INDEX archived_in_segment ON twotier.archived (segment_id);

-- The session's version when all of its messages were last found to be archived.
ALTER TABLE twotier.sessions ADD archived_version bigint NOT NULL DEFAULT 0;

CREATE INDEX messages_by_age ON twotier.messages (said_at);
