-- Rooms that are served without being listed, approvals by several people, files, and what a task used.

CREATE TABLE matched_rooms (
    token     TEXT PRIMARY KEY,
    kind      TEXT NOT NULL,                    -- the `match` that it falls under
    last_read INTEGER NOT NULL                  -- the bot's read marker when the room was found
) WITHOUT ROWID;

ALTER TABLE tasks ADD COLUMN user_name TEXT NOT NULL DEFAULT '';
ALTER TABLE tasks ADD COLUMN thread INTEGER;
ALTER TABLE tasks ADD COLUMN parent_post INTEGER;  -- what its posts reply to, when no message asked for it
ALTER TABLE tasks ADD COLUMN question TEXT;        -- JSON, if its answer is an `Ask`
ALTER TABLE tasks ADD COLUMN silent INTEGER NOT NULL DEFAULT 0;
ALTER TABLE tasks ADD COLUMN forgotten INTEGER NOT NULL DEFAULT 0;  -- it is no longer its chat's history
ALTER TABLE tasks ADD COLUMN error TEXT;           -- for the admin alone
ALTER TABLE tasks ADD COLUMN started_at REAL;

CREATE TABLE usage (
    task          INTEGER NOT NULL REFERENCES tasks ON DELETE CASCADE,
    model         TEXT NOT NULL,
    input_tokens  INTEGER NOT NULL,
    output_tokens INTEGER NOT NULL,
    PRIMARY KEY (task, model)
) WITHOUT ROWID;

CREATE TABLE tool_uses (
    id    INTEGER PRIMARY KEY,
    task  INTEGER NOT NULL REFERENCES tasks ON DELETE CASCADE,
    tool  TEXT NOT NULL,
    error TEXT
);
CREATE INDEX tool_uses_by_task ON tool_uses (task);

ALTER TABLE proposals ADD COLUMN quorum INTEGER NOT NULL DEFAULT 1;
ALTER TABLE proposals ADD COLUMN outline TEXT NOT NULL DEFAULT '';
ALTER TABLE proposals ADD COLUMN asker TEXT;       -- whose request opened it
ALTER TABLE proposals ADD COLUMN origin TEXT;      -- the room of that request
ALTER TABLE proposals ADD COLUMN private INTEGER NOT NULL DEFAULT 0;
ALTER TABLE proposals ADD COLUMN agents_words INTEGER NOT NULL DEFAULT 1;  -- whether `result` holds any
ALTER TABLE proposals ADD COLUMN stopped_by TEXT;
ALTER TABLE proposals ADD COLUMN error TEXT;       -- for the admin alone
UPDATE proposals SET outline = summary || ' for ' || target, origin = room, asker = (
    SELECT user FROM task_proposals JOIN tasks ON tasks.id = task
    WHERE proposal = number ORDER BY task_proposals.id LIMIT 1
);

ALTER TABLE task_proposals ADD COLUMN alert TEXT;  -- the alert that the task proposed it for

CREATE TABLE approvals (
    id       INTEGER PRIMARY KEY,
    proposal INTEGER NOT NULL REFERENCES proposals ON DELETE CASCADE,
    user     TEXT NOT NULL,
    who      TEXT NOT NULL,                        -- what a room calls them
    row_id   INTEGER,                              -- the message or reaction that gave it
    UNIQUE (proposal, user)
);
INSERT INTO approvals (proposal, user, who)
SELECT number, decided_by, decided_by FROM proposals WHERE decided_by IS NOT NULL AND state != 'denied';

ALTER TABLE posts ADD COLUMN task INTEGER;
ALTER TABLE posts ADD COLUMN parent INTEGER;       -- the post that it replies to, or edits
CREATE INDEX posts_by_task ON posts (task) WHERE task IS NOT NULL;
CREATE INDEX posts_by_message ON posts (message_id) WHERE kind = 'proposal';

-- Kept only until the file is in the room.
CREATE TABLE post_files (
    post    INTEGER PRIMARY KEY REFERENCES posts ON DELETE CASCADE,
    name    TEXT NOT NULL,
    content BLOB NOT NULL
);

CREATE INDEX audit_refusals ON audit (user, at) WHERE event = 'refused';
