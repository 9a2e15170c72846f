-- Format 2. The tables `model` and `adapters` come first, in base.sql.

ALTER TABLE adapters ADD COLUMN notes INTEGER;

CREATE TABLE lessons (
    serial INTEGER PRIMARY KEY,
    adapter INTEGER NOT NULL REFERENCES adapters,
    id INTEGER NOT NULL,
    status TEXT NOT NULL,
    -- A `Draft` as JSON, and what is looked up in it. Purging leaves only its kind.
    draft TEXT NOT NULL,
    kind TEXT NOT NULL,
    has_statement INTEGER NOT NULL,
    fingerprint TEXT NOT NULL,
    topic TEXT NOT NULL,
    text TEXT NOT NULL,
    created REAL NOT NULL,
    batch INTEGER NOT NULL,
    bulk INTEGER NOT NULL,
    version INTEGER,
    superseded_by INTEGER,
    -- The lesson whose rewriting added it.
    part_of INTEGER,
    error TEXT,
    purged INTEGER NOT NULL DEFAULT 0,
    study_failed INTEGER NOT NULL DEFAULT 0,
    -- What the served version has for it: any block, an exact one behind the gate, a studied one.
    served INTEGER NOT NULL DEFAULT 0,
    gated INTEGER NOT NULL DEFAULT 0,
    studied INTEGER NOT NULL DEFAULT 0,
    unstudied INTEGER AS (
        status = 'learned' AND kind != 'example' AND has_statement AND gated AND NOT studied AND NOT study_failed
    )
);
CREATE UNIQUE INDEX lessons_by_id ON lessons (adapter, id);
CREATE INDEX lessons_by_status ON lessons (adapter, status, id);
CREATE INDEX lessons_by_fingerprint ON lessons (adapter, fingerprint, id);
CREATE INDEX lessons_by_topic ON lessons (adapter, topic, id);
CREATE INDEX lessons_by_batch ON lessons (adapter, batch);
CREATE INDEX lessons_by_kind ON lessons (adapter, kind, id);
CREATE INDEX lessons_by_successor ON lessons (adapter, superseded_by) WHERE superseded_by IS NOT NULL;
CREATE INDEX lessons_by_whole ON lessons (adapter, part_of) WHERE part_of IS NOT NULL;
CREATE INDEX lessons_pending ON lessons (adapter, bulk, id) WHERE status = 'pending';
CREATE INDEX lessons_unstudied ON lessons (adapter, id) WHERE unstudied;
CREATE INDEX lessons_purged ON lessons (adapter, id) WHERE purged;

-- Trigrams find parts of words, and words in scripts that have no spaces.
CREATE VIRTUAL TABLE lesson_text USING fts5 (
    text, content = lessons, content_rowid = serial, tokenize = trigram, columnsize = 0
);
CREATE TRIGGER text_added AFTER INSERT ON lessons BEGIN
    INSERT INTO lesson_text (rowid, text) VALUES (new.serial, new.text);
END;
CREATE TRIGGER text_changed AFTER UPDATE OF text ON lessons BEGIN
    INSERT INTO lesson_text (lesson_text, rowid, text) VALUES ('delete', old.serial, old.text);
    INSERT INTO lesson_text (rowid, text) VALUES (new.serial, new.text);
END;
CREATE TRIGGER text_deleted AFTER DELETE ON lessons BEGIN
    INSERT INTO lesson_text (lesson_text, rowid, text) VALUES ('delete', old.serial, old.text);
END;

-- The base model and the config that versions were made under, as JSON.
CREATE TABLE settings (id INTEGER PRIMARY KEY, model TEXT NOT NULL, config TEXT NOT NULL);

CREATE TABLE versions (
    adapter INTEGER NOT NULL REFERENCES adapters,
    version INTEGER NOT NULL,
    -- A `Version` as JSON.
    record TEXT NOT NULL,
    settings INTEGER NOT NULL REFERENCES settings,
    PRIMARY KEY (adapter, version)
);

-- A row of `entries` or `members` belongs to each version from `born` up to, but not including, `died`.
-- A lineage is a block and those that were trained on from it.
CREATE TABLE entries (
    adapter INTEGER NOT NULL REFERENCES adapters,
    lineage INTEGER NOT NULL,
    block TEXT NOT NULL,
    -- A `Role`, or 'origin'.
    role TEXT NOT NULL,
    job TEXT,
    shape TEXT NOT NULL,
    parameters INTEGER NOT NULL,
    stale INTEGER NOT NULL,
    always INTEGER NOT NULL,
    -- How many lessons shaped it, and the version that first had this block.
    trained INTEGER NOT NULL,
    made INTEGER NOT NULL,
    born INTEGER NOT NULL,
    died INTEGER
);
CREATE INDEX entries_by_lineage ON entries (adapter, lineage, died);
CREATE INDEX entries_by_block ON entries (adapter, block);
CREATE INDEX entries_born ON entries (adapter, born);
CREATE INDEX entries_died ON entries (adapter, died) WHERE died IS NOT NULL;
CREATE INDEX entries_stale ON entries (adapter, trained < 2, made) WHERE stale AND died IS NULL;
CREATE INDEX entries_ungated ON entries (adapter, died) WHERE always OR role IN ('habit', 'origin');

-- The lessons that shaped a lineage. Those that it still serves are `routed`.
CREATE TABLE members (
    adapter INTEGER NOT NULL REFERENCES adapters,
    lineage INTEGER NOT NULL,
    lesson INTEGER NOT NULL,
    routed INTEGER NOT NULL,
    cue INTEGER REFERENCES cues,
    born INTEGER NOT NULL,
    died INTEGER
);
CREATE INDEX members_by_lineage ON members (adapter, lineage, died, routed, lesson);
CREATE INDEX members_by_lesson ON members (adapter, lesson, died);
CREATE INDEX members_by_cue ON members (cue) WHERE cue IS NOT NULL;
CREATE INDEX members_born ON members (adapter, born);
CREATE INDEX members_died ON members (adapter, died) WHERE died IS NOT NULL;

-- A `Cue` as JSON, with a float16 row for each of its keys. Copies of an adapter share them.
CREATE TABLE cues (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    cue TEXT NOT NULL,
    encoder TEXT NOT NULL,
    width INTEGER NOT NULL,
    vectors BLOB NOT NULL
);
CREATE TRIGGER cue_unused AFTER DELETE ON members WHEN old.cue IS NOT NULL BEGIN
    DELETE FROM cues WHERE id = old.cue AND NOT EXISTS (SELECT 1 FROM members WHERE cue = old.cue);
END;

-- Running totals, since the answer to every write reports them. Deleting an adapter clears its own.
CREATE TABLE totals (
    adapter INTEGER NOT NULL,
    name TEXT NOT NULL,
    total INTEGER NOT NULL,
    PRIMARY KEY (adapter, name)
) WITHOUT ROWID;
CREATE TRIGGER lesson_added AFTER INSERT ON lessons BEGIN
    INSERT INTO totals VALUES
        (new.adapter, new.status, 1), (new.adapter, 'served', new.served), (new.adapter, 'unstudied', new.unstudied)
    ON CONFLICT DO UPDATE SET total = total + excluded.total;
END;
CREATE TRIGGER lesson_changed AFTER UPDATE ON lessons BEGIN
    INSERT INTO totals VALUES
        (new.adapter, old.status, -1),
        (new.adapter, new.status, 1),
        (new.adapter, 'served', new.served - old.served),
        (new.adapter, 'unstudied', new.unstudied - old.unstudied)
    ON CONFLICT DO UPDATE SET total = total + excluded.total;
END;
CREATE TRIGGER entry_added AFTER INSERT ON entries BEGIN
    INSERT INTO totals VALUES
        (new.adapter, 'parameters', new.parameters),
        (new.adapter, 'stale_blocks', new.stale),
        (new.adapter, 'shared_blocks', new.role = 'exact' AND new.trained > 1)
    ON CONFLICT DO UPDATE SET total = total + excluded.total;
END;
CREATE TRIGGER entry_ended AFTER UPDATE OF died ON entries BEGIN
    INSERT INTO totals VALUES
        (old.adapter, 'parameters', -old.parameters),
        (old.adapter, 'stale_blocks', -old.stale),
        (old.adapter, 'shared_blocks', -(old.role = 'exact' AND old.trained > 1))
    ON CONFLICT DO UPDATE SET total = total + excluded.total;
END;
