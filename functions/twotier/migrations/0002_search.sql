CREATE EXTENSION IF NOT EXISTS vector;

CREATE TABLE twotier.passages (
    id         bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    user_id    bigint NOT NULL,
    message_id bigint REFERENCES twotier.messages ON DELETE CASCADE,
    claim_id   bigint REFERENCES twotier.claims ON DELETE CASCADE,
    start      integer NOT NULL,
    chars      smallint NOT NULL,
    terms      text[] NOT NULL
);
CREATE INDEX passages_of_user ON twotier.passages (user_id, id);
CREATE INDEX passages_of_message ON twotier.passages (message_id) WHERE message_id IS NOT NULL;
CREATE INDEX passages_of_claim ON twotier.passages (claim_id) WHERE claim_id IS NOT NULL;

CREATE TABLE twotier.vectors (
    passage_id bigint NOT NULL REFERENCES twotier.passages ON DELETE CASCADE,
    model      text NOT NULL,
    embedding  halfvec NOT NULL,
    PRIMARY KEY (passage_id, model)
);

CREATE FUNCTION twotier.terms(words text) RETURNS text[] LANGUAGE sql IMMUTABLE AS $$
    SELECT ARRAY(SELECT DISTINCT unnest(ts_lexize('english_stem', word))
                 FROM string_to_table(words, ' ') word)
$$;
