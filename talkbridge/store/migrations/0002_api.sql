-- The agent API: its keys, the phones registered under them, and the responses that it may have to repeat.

CREATE TABLE keys (
    id         INTEGER PRIMARY KEY AUTOINCREMENT,
    name       TEXT NOT NULL,
    prefix     TEXT NOT NULL UNIQUE,
    digest     BLOB NOT NULL,                   -- SHA-256 of the whole key, which is stored nowhere
    user       TEXT NOT NULL,
    scopes     TEXT NOT NULL,
    agents     TEXT NOT NULL,                   -- an empty list is every agent that the user may ask
    created_at REAL NOT NULL,
    revoked_at REAL
);
CREATE UNIQUE INDEX keys_by_name ON keys (name) WHERE revoked_at IS NULL;

CREATE TABLE devices (
    id          TEXT PRIMARY KEY,
    key         INTEGER NOT NULL REFERENCES keys ON DELETE CASCADE,
    device_key  BLOB NOT NULL,                  -- a P-256 point, uncompressed
    face_id_key BLOB,
    status      TEXT NOT NULL,
    changed_at  REAL NOT NULL
);
CREATE INDEX devices_by_key ON devices (key);

-- How often a proposal's nonce has been replaced.
CREATE TABLE nonces (
    proposal INTEGER PRIMARY KEY REFERENCES proposals ON DELETE CASCADE,
    turn     INTEGER NOT NULL
);

CREATE TABLE responses (
    key             INTEGER NOT NULL REFERENCES keys ON DELETE CASCADE,
    idempotency_key TEXT NOT NULL,
    request         BLOB NOT NULL,              -- a digest of the method, path and body
    status          INTEGER NOT NULL,
    body            BLOB NOT NULL,
    at              REAL NOT NULL,
    PRIMARY KEY (key, idempotency_key)
);
CREATE INDEX responses_by_age ON responses (at);

CREATE INDEX tasks_by_api_chat ON tasks (user, chat, agent) WHERE channel = 'api';
