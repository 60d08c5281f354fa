-- The sum of each key's charges, so that a busy limit need not add them up again.
CREATE TABLE totals (key TEXT PRIMARY KEY, amount INTEGER NOT NULL);
INSERT INTO totals SELECT key, sum(amount) FROM charges GROUP BY key;

-- A server's tokens. `digest` is the SHA-256 of one, and `role` is agent or approver.
CREATE TABLE tokens (
    id TEXT PRIMARY KEY,
    digest TEXT NOT NULL UNIQUE,
    name TEXT NOT NULL,
    role TEXT NOT NULL,
    policy TEXT,
    created INTEGER NOT NULL,
    revoked INTEGER
);

-- For each idempotency key, a keyed digest of its request and the record that answered it.
CREATE TABLE replies (
    key TEXT PRIMARY KEY,
    request TEXT NOT NULL,
    id TEXT NOT NULL,
    is_queued INTEGER NOT NULL,
    expires INTEGER NOT NULL
);
CREATE INDEX replies_expires ON replies (expires);

CREATE INDEX entries_time ON entries (time, seq);
