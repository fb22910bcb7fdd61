-- What a search reads to list its scope. All are empty for an app that uses no scopes. They start
-- with an expression for the reason that 0016 gives.
CREATE INDEX sessions_with_agent ON twotier.sessions ((user_id + 0)) INCLUDE (user_id, id, agent)
    WHERE agent IS NOT NULL;
CREATE INDEX claims_with_agent ON twotier.claims ((user_id + 0)) INCLUDE (user_id, id, agent)
    WHERE agent IS NOT NULL;
CREATE INDEX sessions_with_metadata ON twotier.sessions ((user_id + 0)) WHERE metadata IS NOT NULL;
CREATE INDEX messages_with_metadata ON twotier.messages ((user_id + 0)) WHERE metadata IS NOT NULL;
CREATE INDEX statements_with_metadata ON twotier.statements ((user_id + 0))
    WHERE metadata IS NOT NULL;
