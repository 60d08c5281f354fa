-- Times are milliseconds since 1970. Keys, bindings, scopes and sessions are keyed digests.

-- The chain. `about` is the id of the record that a review, a label or an erasure is about.
CREATE TABLE entries (
    seq INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    time INTEGER NOT NULL,
    kind TEXT NOT NULL,
    about TEXT,
    content TEXT,
    digest TEXT NOT NULL,
    hash TEXT NOT NULL
);
CREATE INDEX entries_about ON entries (about) WHERE about IS NOT NULL;

CREATE TABLE head (seq INTEGER NOT NULL, hash TEXT NOT NULL);
INSERT INTO head VALUES (0, '');

-- One for each stop that a person may answer. `state` is waiting, approved, denied or closed.
CREATE TABLE requests (
    id TEXT PRIMARY KEY,
    binding TEXT NOT NULL,
    is_block INTEGER NOT NULL,
    is_queued INTEGER NOT NULL,
    state TEXT NOT NULL,
    expires INTEGER NOT NULL,
    answer_lasts INTEGER NOT NULL,
    scope TEXT NOT NULL,
    session TEXT,
    rule TEXT
);
CREATE INDEX requests_binding ON requests (binding, state);
CREATE INDEX requests_expires ON requests (expires);

CREATE TABLE grants (
    id TEXT PRIMARY KEY,
    scope TEXT NOT NULL,
    session TEXT,
    rule TEXT NOT NULL,
    granter TEXT NOT NULL,
    expires INTEGER NOT NULL
);

CREATE TABLE charges (key TEXT NOT NULL, expires INTEGER NOT NULL, amount INTEGER NOT NULL);
CREATE INDEX charges_key ON charges (key, expires, amount);
CREATE INDEX charges_expires ON charges (expires);

CREATE TABLE outcomes (key TEXT PRIMARY KEY, outcome TEXT NOT NULL, expires INTEGER NOT NULL);
CREATE INDEX outcomes_expires ON outcomes (expires);
