-- The tables that every format begins with.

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
