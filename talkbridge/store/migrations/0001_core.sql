-- Times are seconds since the epoch, by this machine's clock. A room is known by its token.

-- Single JSON values: each agent's memory, each schedule's last run, the daemon's health.
CREATE TABLE facts (
    name  TEXT PRIMARY KEY,
    value TEXT NOT NULL
);

CREATE TABLE rooms (
    token           TEXT PRIMARY KEY,
    cursor          INTEGER NOT NULL,
    linked_after    INTEGER NOT NULL,           -- messages up to this id came before the bridge
    newest_at       INTEGER NOT NULL,           -- of all that were read, by the server's clock
    swept_to        INTEGER NOT NULL,
    skipped         INTEGER NOT NULL DEFAULT 0, -- old requests that nobody has been told about yet
    last_skipped_id INTEGER
);

CREATE TABLE seen (
    room       TEXT NOT NULL,
    message_id INTEGER NOT NULL,
    at         REAL NOT NULL,
    set_aside  INTEGER NOT NULL DEFAULT 0,
    decision   INTEGER NOT NULL DEFAULT 0,      -- it has been taken as a `go` or a `deny`
    PRIMARY KEY (room, message_id)
) WITHOUT ROWID;
CREATE INDEX seen_by_age ON seen (at);
CREATE INDEX seen_set_aside ON seen (room) WHERE set_aside;

-- Each `go` that waits for the bridge to catch up with its room.
CREATE TABLE waiting_decisions (
    room       TEXT NOT NULL,
    message_id INTEGER NOT NULL,
    number     INTEGER NOT NULL,
    user       TEXT NOT NULL,
    PRIMARY KEY (room, message_id)
) WITHOUT ROWID;

CREATE TABLE tasks (
    id          INTEGER PRIMARY KEY AUTOINCREMENT,
    key         TEXT UNIQUE,                    -- what the channel calls it, so that it is taken once
    root        INTEGER,                        -- set on a resume: the task that began the work
    resumes     INTEGER,                        -- set on a resume: the task whose proposals ended
    agent       TEXT NOT NULL,
    channel     TEXT NOT NULL,
    delivery    TEXT NOT NULL,
    user        TEXT,
    room        TEXT,
    message_id  INTEGER,
    chat        TEXT,
    text        TEXT NOT NULL,
    quote       TEXT,
    context     TEXT NOT NULL,
    files       TEXT NOT NULL,
    state       TEXT NOT NULL DEFAULT 'waiting',
    attempts    INTEGER NOT NULL DEFAULT 0,
    step        TEXT,
    step_at     REAL,
    plan        TEXT,
    answer      TEXT,
    private     INTEGER NOT NULL DEFAULT 0,
    detail_url  TEXT,
    settled     INTEGER NOT NULL DEFAULT 0,     -- it has ended, and so have its proposals
    created_at  REAL NOT NULL,
    ended_at    REAL
);
CREATE INDEX tasks_unsettled ON tasks (state, user) WHERE NOT settled;
CREATE INDEX tasks_by_chat ON tasks (chat) WHERE chat IS NOT NULL;
CREATE INDEX tasks_by_root ON tasks (root) WHERE root IS NOT NULL;
CREATE INDEX tasks_by_age ON tasks (ended_at) WHERE settled;

-- Cards, confirmations and notices of a task whose caller fetches its output.
CREATE TABLE parts (
    id   INTEGER PRIMARY KEY,
    task INTEGER NOT NULL REFERENCES tasks ON DELETE CASCADE,
    kind TEXT NOT NULL,
    text TEXT NOT NULL,
    ok   INTEGER NOT NULL
);
CREATE INDEX parts_by_task ON parts (task);

CREATE TABLE proposals (
    number         INTEGER PRIMARY KEY AUTOINCREMENT,
    agent          TEXT NOT NULL,
    room           TEXT,
    action         TEXT NOT NULL,               -- the class's name
    fields         TEXT NOT NULL,
    summary        TEXT NOT NULL,
    target         TEXT NOT NULL,
    verification   TEXT NOT NULL,
    approval_class TEXT NOT NULL,
    confirm_phrase TEXT NOT NULL,
    evidence       TEXT NOT NULL,
    state          TEXT NOT NULL DEFAULT 'pending',
    created_at     REAL NOT NULL,
    expires_at     REAL NOT NULL,
    decided_by     TEXT,
    decided_at     REAL,
    decided_via    TEXT,
    decision_id    INTEGER,                     -- the `go` that the result answers
    result         TEXT,                        -- what `run` returned, or the reason
    verified       INTEGER NOT NULL DEFAULT 0,
    data           TEXT,                        -- JSON that `run` left for `resume` alone
    ended_at       REAL
);
CREATE INDEX proposals_by_state ON proposals (state, room);
CREATE INDEX proposals_by_age ON proposals (ended_at) WHERE ended_at IS NOT NULL;

-- Numbers ahead of ours that a room has already shown as a proposal or a `go`.
CREATE TABLE taken_numbers (number INTEGER PRIMARY KEY);

-- Equal proposals are merged, so one proposal can belong to several tasks.
CREATE TABLE task_proposals (
    id       INTEGER PRIMARY KEY,
    task     INTEGER NOT NULL REFERENCES tasks ON DELETE CASCADE,
    proposal INTEGER NOT NULL REFERENCES proposals,
    state    TEXT NOT NULL
);
CREATE INDEX task_proposals_by_task ON task_proposals (task);
CREATE INDEX task_proposals_by_proposal ON task_proposals (proposal);

-- Users who have had an active phone. A row is never removed.
CREATE TABLE claims (user TEXT PRIMARY KEY) WITHOUT ROWID;

CREATE TABLE posts (
    id          INTEGER PRIMARY KEY AUTOINCREMENT,
    reference   TEXT NOT NULL UNIQUE,
    room        TEXT NOT NULL,
    kind        TEXT NOT NULL,
    text        TEXT NOT NULL,
    ok          INTEGER NOT NULL,
    reply_to    INTEGER,
    private_to  TEXT,
    proposal    INTEGER REFERENCES proposals ON DELETE CASCADE,
    state       TEXT NOT NULL DEFAULT 'waiting',
    created_at  REAL NOT NULL,
    sent_after  INTEGER,                        -- set before the first try: where to look for it
    failures    INTEGER NOT NULL DEFAULT 0,
    message_id  INTEGER,
    buried      INTEGER NOT NULL DEFAULT 0,     -- for a proposal's copy: the rows that followed it
    vanishes_at REAL,                           -- for a proposal's copy: when Talk will expire it
    ended_at    REAL
);
CREATE INDEX posts_waiting ON posts (room) WHERE state = 'waiting';
CREATE INDEX posts_lost ON posts (state) WHERE state IN ('dropped', 'abandoned');
CREATE INDEX posts_by_proposal ON posts (proposal) WHERE proposal IS NOT NULL;
CREATE INDEX posts_by_age ON posts (ended_at) WHERE proposal IS NULL;

CREATE TABLE audit (
    id       INTEGER PRIMARY KEY AUTOINCREMENT,
    at       REAL NOT NULL,
    event    TEXT NOT NULL,
    proposal INTEGER,
    agent    TEXT,
    user     TEXT,
    channel  TEXT,
    room     TEXT,
    action   TEXT,
    detail   TEXT NOT NULL
);
CREATE INDEX audit_by_age ON audit (at);
