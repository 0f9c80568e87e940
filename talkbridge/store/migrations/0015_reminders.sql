-- Each person's reminders and notes.

CREATE TABLE reminders (
    token TEXT PRIMARY KEY,  -- the start of each of its posts' references
    user TEXT NOT NULL COLLATE NOCASE,
    user_name TEXT NOT NULL,
    number INTEGER NOT NULL,  -- the 3 of r3
    agent TEXT NOT NULL,
    room TEXT NOT NULL,  -- where it is said
    asked_in TEXT,
    message_id INTEGER,
    thread INTEGER,
    task INTEGER NOT NULL,  -- the one that set it, which may have been pruned since
    attempt INTEGER NOT NULL,
    is_private INTEGER NOT NULL,
    personal INTEGER NOT NULL,  -- as its task was
    text TEXT NOT NULL,
    ask INTEGER NOT NULL,
    cron TEXT NOT NULL,
    timezone TEXT NOT NULL,
    due REAL NOT NULL,
    counted_from REAL NOT NULL,  -- the date at which `due` was worked out
    recent TEXT NOT NULL DEFAULT '[]',
    firings INTEGER NOT NULL DEFAULT 0,
    fired_until REAL NOT NULL DEFAULT 0,  -- as a room shows it, after a restore
    last_task INTEGER
);
CREATE INDEX reminders_by_due ON reminders (due);
CREATE INDEX reminders_by_user ON reminders (user, number);
CREATE INDEX reminders_by_request ON reminders (message_id);
CREATE INDEX reminders_by_count ON reminders (counted_from) WHERE cron != '';

CREATE TABLE reminder_numbers (user TEXT PRIMARY KEY COLLATE NOCASE, last INTEGER NOT NULL) WITHOUT ROWID;

CREATE TABLE notes (
    user TEXT NOT NULL COLLATE NOCASE,
    agent TEXT NOT NULL,
    notes TEXT NOT NULL,  -- a JSON object
    PRIMARY KEY (user, agent)
);

-- The requests whose agent has read a file, each by its first task.
CREATE TABLE file_readers (task INTEGER PRIMARY KEY REFERENCES tasks ON DELETE CASCADE);
