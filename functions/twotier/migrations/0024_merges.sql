-- A merge hands a guest's sessions and claims to a user in one transaction, and gives the guest a
-- new id. The search index follows in batches, and the tombstones stay under the old id for good.
-- If the guest has written more by then, another round follows, with a row of its own.
CREATE TABLE twotier.merges (
    id            bigint PRIMARY KEY,               -- the guest's old id
    first_id      bigint NOT NULL,                  -- of the first round
    guest_key     text NOT NULL,
    user_key      text NOT NULL,
    heir_key      text NOT NULL,                    -- the user, or whoever they were merged into
    suffix        text NOT NULL,                    -- for session ids that were taken
    version       bigint NOT NULL,
    ended_version bigint,                           -- null until the guest is forgotten
    counts        jsonb NOT NULL,
    -- How far `messages.user_id` has followed, and whether the index has too:
    next_session  bigint NOT NULL DEFAULT 0,
    next_seq      bigint NOT NULL DEFAULT 0,
    is_indexed    boolean NOT NULL DEFAULT false
);
CREATE INDEX merges_by_guest ON twotier.merges (guest_key);
CREATE INDEX merges_by_user ON twotier.merges (user_key);
CREATE INDEX merges_by_heir ON twotier.merges (heir_key);

ALTER TABLE twotier.users
    ADD has_merges boolean NOT NULL DEFAULT false,  -- spares all others a look at that table
    ADD merged_version bigint NOT NULL DEFAULT 0,   -- a guest's turns until then are the user's
    ADD merged_into text;                           -- while Redis may hold what a guest handed over

ALTER TABLE twotier.sessions ADD merge_id bigint, ADD former_name text;
CREATE INDEX sessions_by_merge ON twotier.sessions (merge_id, id) WHERE merge_id IS NOT NULL;

-- An object that still lies under a guest's prefix. It is the one to read until `is_copied`.
ALTER TABLE twotier.segments
    ADD former_key text,
    ADD former_name text,
    ADD is_copied boolean NOT NULL DEFAULT false;
CREATE INDEX segments_by_former_key ON twotier.segments (former_key) WHERE former_key IS NOT NULL;
