-- What a task needs so that its texts can follow their messages in Talk.

ALTER TABLE tasks ADD COLUMN erased TEXT;
ALTER TABLE tasks ADD COLUMN quoted_id INTEGER;
ALTER TABLE tasks ADD COLUMN expires_at REAL;       -- when Talk expires its message
ALTER TABLE tasks ADD COLUMN quote_expires_at REAL;
CREATE INDEX tasks_by_message ON tasks (room, message_id) WHERE room IS NOT NULL;
CREATE INDEX tasks_by_quote ON tasks (quoted_id) WHERE quoted_id IS NOT NULL;
CREATE INDEX tasks_expiring ON tasks (expires_at) WHERE expires_at IS NOT NULL;
CREATE INDEX tasks_with_expiring_quote ON tasks (quote_expires_at) WHERE quote_expires_at IS NOT NULL;
CREATE INDEX posts_in_talk ON posts (message_id) WHERE message_id IS NOT NULL;

-- A file is found through its message, since its path may come to name another.
UPDATE tasks SET files = (SELECT json_group_array(json_remove(value, '$.path')) FROM json_each(tasks.files))
WHERE files != '[]';

ALTER TABLE seen ADD COLUMN skipped TEXT;           -- why a message that was meant for the bot was not run
CREATE INDEX seen_skipped ON seen (skipped) WHERE skipped IS NOT NULL;

-- Each chat's latest `new`. The agent is shown nothing of the room from before it.
CREATE TABLE chat_starts (chat TEXT PRIMARY KEY, message_id INTEGER NOT NULL) WITHOUT ROWID;
