-- What another session's context may be shown of a passage. Both are null in a passage that was
-- indexed before they existed, which has yet to be checked for either.
ALTER TABLE twotier.passages
    ADD is_tool boolean,                            -- it is a tool's call or result
    ADD redacted text;                              -- its text without its secrets, if it has any

-- Some embedding models find any two texts similar. Relevance is counted from what a model makes
-- of a few sentences that have nothing to do with each other, or with any user.
CREATE TABLE twotier.baselines (
    model      text PRIMARY KEY,
    mean       vector STORAGE MAIN NOT NULL,        -- of their vectors
    similarity float8 NOT NULL                      -- between two of them, on average
);
