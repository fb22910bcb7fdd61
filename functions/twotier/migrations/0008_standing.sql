-- Memories that every context is given.
ALTER TABLE twotier.claims
    ADD is_instruction boolean NOT NULL DEFAULT false,  -- a lasting wish about how to be answered
    ADD pinned boolean NOT NULL DEFAULT false;
CREATE INDEX claims_standing ON twotier.claims (user_id)
    WHERE kind = 'memory' AND replaced_by IS NULL
        AND (is_instruction OR pinned OR ends_at IS NOT NULL);
