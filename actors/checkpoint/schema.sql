CREATE TABLE model (name TEXT NOT NULL, fingerprint TEXT NOT NULL);

-- A deleted adapter keeps its row, so that its version numbers are not used again.
CREATE TABLE adapters (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    name TEXT NOT NULL UNIQUE,
    version INTEGER NOT NULL DEFAULT 0,
    last_version INTEGER NOT NULL DEFAULT 0,
    learn_from_turns INTEGER,
    deleted INTEGER NOT NULL DEFAULT 0
);

CREATE TABLE lessons (
    adapter INTEGER NOT NULL REFERENCES adapters,
    id INTEGER NOT NULL,
    status TEXT NOT NULL,
    -- A `Draft` as JSON. Purging leaves only its kind.
    draft TEXT NOT NULL,
    fingerprint TEXT NOT NULL,
    topic TEXT NOT NULL,
    created REAL NOT NULL,
    batch INTEGER NOT NULL,
    bulk INTEGER NOT NULL,
    version INTEGER,
    superseded_by INTEGER,
    error TEXT,
    purged INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (adapter, id)
);
CREATE INDEX lessons_by_status ON lessons (adapter, status, bulk, id);
CREATE INDEX lessons_by_fingerprint ON lessons (adapter, fingerprint, id);
CREATE INDEX lessons_by_topic ON lessons (adapter, topic, id);
CREATE INDEX lessons_by_batch ON lessons (adapter, batch);
CREATE INDEX lessons_purged ON lessons (adapter) WHERE purged;

CREATE TABLE versions (
    adapter INTEGER NOT NULL REFERENCES adapters,
    version INTEGER NOT NULL,
    -- A `Version` as JSON.
    record TEXT NOT NULL,
    -- The SHA-256 of its manifest's file.
    checksum TEXT NOT NULL,
    PRIMARY KEY (adapter, version)
);
