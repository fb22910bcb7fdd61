-- When a user whose id is kept last wrote.
ALTER TABLE twotier.users ADD active_at timestamptz;

-- The members whose messages retention has removed. The summary and the digest may still hold them.
ALTER TABLE twotier.sessions ADD expired_authors text[];

-- Forget and export find a member's words by these. They are empty for an app that has no groups.
CREATE INDEX messages_by_author ON twotier.messages (author, user_id) WHERE author IS NOT NULL;
CREATE INDEX statements_by_author ON twotier.statements (author, user_id) WHERE author IS NOT NULL;
CREATE INDEX archived_by_author ON twotier.archived (author, session_id) WHERE author IS NOT NULL;
CREATE INDEX sessions_by_expired_author ON twotier.sessions USING gin (expired_authors)
    WITH (fastupdate = off) WHERE expired_authors IS NOT NULL;

-- A group that a forgotten user's words have yet to leave. The row goes once every store is clean.
CREATE TABLE twotier.departures (
    author     text NOT NULL,
    group_key  text NOT NULL,
    before_seq bigint NOT NULL,                     -- what they wrote since then is a fresh start
    PRIMARY KEY (author, group_key)
);
