-- A group is a row of `users`, whose key starts with "g". Every column here is null, and takes no
-- room, for an app that uses no scopes.

ALTER TABLE twotier.users ADD name text;            -- a group's id, or a user's if those are kept

ALTER TABLE twotier.sessions
    ADD agent text,
    ADD metadata jsonb,
    ADD incognito boolean NOT NULL DEFAULT false;

-- In a group, `author` is the key of the member who wrote it.
ALTER TABLE twotier.messages ADD metadata jsonb, ADD author text;
ALTER TABLE twotier.archived ADD author text;

ALTER TABLE twotier.claims ADD agent text;          -- of a memory. Facts are shared

-- Those of its message, which retention may remove, or of a direct write. A session's metadata can
-- change, so it is looked up and never copied.
ALTER TABLE twotier.statements ADD metadata jsonb, ADD author text;
