-- The worker stepped over messages that the model could not take into the summary or the digest.
ALTER TABLE twotier.sessions
    ADD summary_failed boolean NOT NULL DEFAULT false,
    ADD digest_failed boolean NOT NULL DEFAULT false;
CREATE INDEX sessions_failed ON twotier.sessions (user_id) WHERE summary_failed OR digest_failed;

-- True of a blank that stands in for a passage that the embedder refused. A null takes no room.
ALTER TABLE twotier.vectors ADD refused boolean;
CREATE INDEX vectors_refused ON twotier.vectors (space_id) WHERE refused;

-- The release before this one also counted an outage against the messages that met it.
UPDATE twotier.messages SET attempts = 0 WHERE extraction = 'pending' AND attempts > 0;
