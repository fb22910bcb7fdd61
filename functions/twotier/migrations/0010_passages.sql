-- What another session's context may be shown of a passage. Both are null in a passage that was
-- indexed before they existed, which has yet to be checked for either.
ALTER TABLE twotier.passages
    ADD is_tool boolean,                            -- it is a tool's call or result
    ADD redacted text;                              -- its text without its secrets, if it has any

-- A tool's passage is not embedded. It has a blank instead, a vector of zeros, which every release
-- counts as done.
ALTER TABLE twotier.spaces ADD blanks integer NOT NULL DEFAULT 0;  -- among its vectors

CREATE OR REPLACE FUNCTION twotier.shrink_spaces() RETURNS trigger LANGUAGE plpgsql
SET enable_seqscan = off SET jit = off AS $$
DECLARE
    lost record;
BEGIN
    FOR lost IN
        SELECT space_id, count(*) AS vectors, sum(embedding::vector) AS total,
            count(*) FILTER (WHERE l2_norm(embedding) = 0) AS blanks
        FROM gone GROUP BY space_id
    LOOP
        DELETE FROM twotier.spaces WHERE id = lost.space_id AND vectors = lost.vectors;
        UPDATE twotier.spaces
        SET vectors = vectors - lost.vectors, blanks = blanks - lost.blanks,
            total = total - lost.total
        WHERE id = lost.space_id;
    END LOOP;
    RETURN NULL;
END $$;

-- Some embedding models find any two texts similar. Relevance is counted from what a model makes
-- of a few sentences that have nothing to do with each other, or with any user.
CREATE TABLE twotier.baselines (
    model      text PRIMARY KEY,
    mean       vector STORAGE MAIN NOT NULL,        -- of their vectors
    similarity float8 NOT NULL                      -- between two of them, on average
);
