-- The search index. A passage is a memory, a message, or a part of a long one. All that is here
-- goes when its message or claim is deleted, and every write to it holds the user's lock.
--
-- Functions turn off sequential scans because they keep their plans, and a plan that was made
-- while a table was small would outlive its sense.

CREATE EXTENSION IF NOT EXISTS vector;

-- The passages of one text are numbered from a multiple of 1024, so that an id alone tells which
-- text it belongs to (id / 1024) and whether it is the first (id % 1024 = 0).
CREATE SEQUENCE twotier.passage_ids START 1024 INCREMENT 1024;

CREATE TABLE twotier.passages (
    id         bigint PRIMARY KEY,
    user_id    bigint NOT NULL,
    message_id bigint REFERENCES twotier.messages ON DELETE CASCADE,
    claim_id   bigint REFERENCES twotier.claims ON DELETE CASCADE,
    said_at    timestamptz NOT NULL,
    session_id bigint,                              -- with turn, its place in a conversation;
    turn       integer,                             -- a memory's is that of its newest source
    start      integer NOT NULL,                    -- where in the text it lies
    chars      smallint NOT NULL,
    utc_offset smallint NOT NULL,
    asks       real NOT NULL,                       -- the share of it that is questions
    question   integer,                             -- a hash of its words, if it only asks
    replaced   boolean NOT NULL,
    mentions   datemultirange,                      -- the days that it speaks of
    speaker    text[] NOT NULL,                     -- as terms; a memory's is its source's
    terms      text[] NOT NULL                      -- a message's include its speaker
);
CREATE INDEX passages_of_user ON twotier.passages (user_id, id);
CREATE INDEX passages_of_message ON twotier.passages (message_id) WHERE message_id IS NOT NULL;
CREATE INDEX passages_of_claim ON twotier.passages (claim_id) WHERE claim_id IS NOT NULL;
CREATE INDEX passages_by_time ON twotier.passages (user_id, said_at, id)
    INCLUDE (utc_offset, claim_id);
CREATE INDEX passages_by_place ON twotier.passages (session_id, turn) INCLUDE (id)
    WHERE id % 1024 = 0;
CREATE INDEX passages_mentioning ON twotier.passages (user_id) INCLUDE (id, mentions)
    WHERE NOT isempty(mentions);
CREATE INDEX passages_asking ON twotier.passages (user_id, question, id) WHERE question IS NOT NULL;
CREATE INDEX passages_replaced ON twotier.passages (user_id, id) WHERE replaced;

CREATE TABLE twotier.postings (
    user_id    bigint NOT NULL,
    passage_id bigint NOT NULL,
    term       text COLLATE "C" NOT NULL,
    PRIMARY KEY (user_id, term, passage_id)
);

CREATE TABLE twotier.collections (
    user_id  bigint PRIMARY KEY,
    passages integer NOT NULL
);

-- One user's vectors from one model. A search stays inside one space.
CREATE TABLE twotier.spaces (
    id      bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    user_id bigint NOT NULL,
    model   text NOT NULL,
    vectors integer NOT NULL,
    total   vector STORAGE MAIN NOT NULL,           -- their sum, which gives a mean similarity
    UNIQUE (user_id, model)
);

CREATE TABLE twotier.vectors (
    passage_id bigint NOT NULL REFERENCES twotier.passages ON DELETE CASCADE,
    space_id   bigint NOT NULL,
    embedding  halfvec STORAGE PLAIN NOT NULL,      -- of length 1
    -- A bit a dimension, for the first, rough pass.
    signs      varbit STORAGE PLAIN GENERATED ALWAYS AS (binary_quantize(embedding)) STORED,
    PRIMARY KEY (passage_id, space_id)
);
CREATE INDEX vectors_signs ON twotier.vectors (space_id, passage_id) INCLUDE (signs);
CREATE INDEX vectors_sample ON twotier.vectors (space_id) INCLUDE (signs) WHERE passage_id % 31 = 0;

-- Searches read these three from their indexes alone, but only where vacuum has been. By default
-- it would wait until a fifth of the table was new.
ALTER TABLE twotier.passages SET (
    autovacuum_vacuum_insert_scale_factor = 0.002, autovacuum_vacuum_scale_factor = 0.01
);
ALTER TABLE twotier.postings SET (
    autovacuum_vacuum_insert_scale_factor = 0.002, autovacuum_vacuum_scale_factor = 0.01
);
ALTER TABLE twotier.vectors SET (
    autovacuum_vacuum_insert_scale_factor = 0.002, autovacuum_vacuum_scale_factor = 0.01
);

-- The distinct stems of words that are separated by spaces. The script picks the stemmer.
CREATE FUNCTION twotier.terms(words text) RETURNS text[] LANGUAGE plpgsql IMMUTABLE AS $$
BEGIN
    RETURN ARRAY(
        SELECT DISTINCT unnest(CASE
            WHEN ascii(word) < 128 THEN ts_lexize('english_stem', word)
            WHEN ascii(word) BETWEEN 0x370 AND 0x3ff THEN ts_lexize('greek_stem', word)
            WHEN ascii(word) BETWEEN 0x400 AND 0x4ff THEN ts_lexize('russian_stem', word)
            WHEN ascii(word) BETWEEN 0x620 AND 0x64a THEN ts_lexize('arabic_stem', word)
            WHEN ascii(word) BETWEEN 0x900 AND 0x97f THEN ts_lexize('hindi_stem', word)
            ELSE ARRAY[word]
        END) COLLATE "C"
        FROM string_to_table(words, ' ') word
    );
END $$;

-- What a memory's passages copy from its claim and from its newest source that is stored.
CREATE FUNCTION twotier.standing(claim bigint)
RETURNS TABLE (
    said_at timestamptz, utc_offset smallint, replaced boolean,
    session_id bigint, turn integer, speaker text[]
) LANGUAGE plpgsql STABLE ROWS 1 SET enable_seqscan = off SET jit = off AS $$
BEGIN
    RETURN QUERY
    SELECT c.said_at, c.utc_offset, c.replaced_by IS NOT NULL,
        source.session_id, source.turn, coalesce(source.speaker, '{}')
    FROM twotier.claims c LEFT JOIN LATERAL (
        SELECT p.session_id, p.turn, p.speaker FROM twotier.statements t, LATERAL (
            SELECT id FROM twotier.messages WHERE name = t.message_name AND messages.session_id = (
                SELECT id FROM twotier.sessions WHERE user_id = t.user_id AND name = t.session_name
            ) LIMIT 1
        ) m, LATERAL (SELECT * FROM twotier.passages WHERE message_id = m.id LIMIT 1) p
        WHERE t.claim_id = c.id ORDER BY t.said_at DESC, t.seq DESC, p.turn DESC LIMIT 1
    ) source ON true
    WHERE c.id = claim;
END $$;

CREATE FUNCTION twotier.follow_claim() RETURNS trigger LANGUAGE plpgsql
SET enable_seqscan = off SET jit = off AS $$
BEGIN
    UPDATE twotier.passages p
    SET (said_at, utc_offset, replaced, session_id, turn, speaker) = ROW(s.*)
    FROM twotier.standing(NEW.id) s
    WHERE p.claim_id = NEW.id AND ROW(s.*)
        IS DISTINCT FROM (p.said_at, p.utc_offset, p.replaced, p.session_id, p.turn, p.speaker);
    RETURN NULL;
END $$;
CREATE TRIGGER follow_claim AFTER UPDATE OF said_at, replaced_by ON twotier.claims
    FOR EACH ROW WHEN (NEW.kind = 'memory') EXECUTE FUNCTION twotier.follow_claim();

CREATE FUNCTION twotier.post_passages() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO twotier.postings SELECT user_id, id, unnest(terms) FROM added ORDER BY 3, 2;
    INSERT INTO twotier.collections AS c SELECT user_id, count(*) FROM added GROUP BY user_id
    ON CONFLICT (user_id) DO UPDATE SET passages = c.passages + excluded.passages;
    RETURN NULL;
END $$;
CREATE TRIGGER post_passages AFTER INSERT ON twotier.passages REFERENCING NEW TABLE AS added
    EXECUTE FUNCTION twotier.post_passages();

-- A foreign key would do the same, at the price of a second index on the largest table.
CREATE FUNCTION twotier.unpost_passages() RETURNS trigger LANGUAGE plpgsql
SET enable_seqscan = off SET jit = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    lost record;
BEGIN
    FOR lost IN
        SELECT user_id, count(*) AS passages, array_agg(id) AS ids FROM gone GROUP BY user_id
    LOOP
        -- For much of a user, one pass over their postings is quicker than a lookup for each.
        IF 8 * lost.passages > (
            SELECT passages FROM twotier.collections WHERE user_id = lost.user_id
        ) THEN
            DELETE FROM twotier.postings
            WHERE user_id = lost.user_id AND (passage_id IN (SELECT unnest(lost.ids))) IS TRUE;
        ELSE
            DELETE FROM twotier.postings WHERE ctid = ANY (ARRAY(
                SELECT (SELECT ctid FROM twotier.postings
                        WHERE user_id = g.user_id AND term = word AND passage_id = g.id)
                FROM gone g, unnest(g.terms) word WHERE g.user_id = lost.user_id
            ));
        END IF;
        DELETE FROM twotier.collections WHERE user_id = lost.user_id AND passages = lost.passages;
        UPDATE twotier.collections SET passages = passages - lost.passages
        WHERE user_id = lost.user_id;
    END LOOP;
    RETURN NULL;
END $$;
CREATE TRIGGER unpost_passages AFTER DELETE ON twotier.passages REFERENCING OLD TABLE AS gone
    EXECUTE FUNCTION twotier.unpost_passages();

CREATE FUNCTION twotier.shrink_spaces() RETURNS trigger LANGUAGE plpgsql
SET enable_seqscan = off SET jit = off AS $$
DECLARE
    lost record;
BEGIN
    FOR lost IN
        SELECT space_id, count(*) AS vectors, sum(embedding::vector) AS total
        FROM gone GROUP BY space_id
    LOOP
        DELETE FROM twotier.spaces WHERE id = lost.space_id AND vectors = lost.vectors;
        UPDATE twotier.spaces SET vectors = vectors - lost.vectors, total = total - lost.total
        WHERE id = lost.space_id;
    END LOOP;
    RETURN NULL;
END $$;
CREATE TRIGGER shrink_spaces AFTER DELETE ON twotier.vectors REFERENCING OLD TABLE AS gone
    EXECUTE FUNCTION twotier.shrink_spaces();
