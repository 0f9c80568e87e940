-- What monitors have sent. An alert keeps its one row however often it fires, so a flap takes no more room.

CREATE TABLE alerts (
    id          TEXT PRIMARY KEY,               -- from the webhook's name and the sender's fingerprint
    webhook     TEXT NOT NULL,
    room        TEXT NOT NULL,
    status      TEXT NOT NULL,
    name        TEXT NOT NULL,
    labels      TEXT NOT NULL,
    annotations TEXT NOT NULL,
    started     REAL,                           -- by the sender's clock
    url         TEXT NOT NULL,
    payload     TEXT,                           -- a JSON webhook's body, until the agent has it
    firings     INTEGER NOT NULL,               -- since the room was last told; a note counts as one
    resolvings  INTEGER NOT NULL,
    for_agent   INTEGER NOT NULL,               -- the agent has yet to be asked about it
    report      INTEGER,                        -- the post that last told of its firing
    heard_at    REAL NOT NULL
);
CREATE INDEX alerts_untold ON alerts (room) WHERE firings OR resolvings;
CREATE INDEX alerts_for_agent ON alerts (room) WHERE for_agent;
CREATE INDEX alerts_by_age ON alerts (heard_at);

ALTER TABLE posts ADD COLUMN paced INTEGER NOT NULL DEFAULT 0;  -- it follows from an alert alone
CREATE INDEX posts_paced ON posts (room, ended_at) WHERE paced;
