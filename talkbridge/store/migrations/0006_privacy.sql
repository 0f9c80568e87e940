-- An alert remembers its request to the agent, so that one which failed is made again.

ALTER TABLE alerts ADD COLUMN "values" TEXT NOT NULL DEFAULT '{}';  -- what Grafana measured
ALTER TABLE alerts ADD COLUMN lapses_after REAL;                    -- seconds without a repeat
ALTER TABLE alerts ADD COLUMN task INTEGER;                         -- the request that the agent has it in
ALTER TABLE alerts ADD COLUMN failures INTEGER NOT NULL DEFAULT 0;  -- of those requests, in a row
ALTER TABLE alerts ADD COLUMN retry_at REAL NOT NULL DEFAULT 0;
CREATE INDEX alerts_by_task ON alerts (task) WHERE task IS NOT NULL;
CREATE INDEX alerts_lapsing ON alerts (lapses_after) WHERE lapses_after IS NOT NULL;

UPDATE alerts SET task = latest.task
FROM (
    SELECT json_extract(listed.value, '$.id') AS alert, max(tasks.id) AS task
    FROM tasks, json_each(context, '$.alerts') AS listed
    WHERE parent_post IS NOT NULL AND tasks.root IS NULL GROUP BY alert
) AS latest
WHERE id = latest.alert AND status = 'firing' AND NOT for_agent;

-- What Nextcloud last said of an account. It holds while Nextcloud is down, also through a restart.
CREATE TABLE accounts (
    user     TEXT PRIMARY KEY COLLATE NOCASE,   -- as Nextcloud spells it
    standing TEXT NOT NULL,
    chat     TEXT                               -- the token of its direct chat with the bot
) WITHOUT ROWID;

-- Digests of the webhook secrets that a deleted account held.
CREATE TABLE revoked_secrets (digest BLOB PRIMARY KEY) WITHOUT ROWID;

DROP INDEX tasks_by_api_chat;
CREATE INDEX tasks_by_api_chat ON tasks (user COLLATE NOCASE, chat, agent) WHERE channel = 'api';
CREATE INDEX tasks_by_user ON tasks (user COLLATE NOCASE) WHERE user IS NOT NULL;

-- Why a post was dropped or abandoned, or why its room was told that it has to wait.
ALTER TABLE posts ADD COLUMN reason TEXT;

-- The audit trail keeps only the bridge's own words: no evidence, no output, and no reason for a deny.
-- An ending stays where its proposal shows it to be the bridge's, or where it is one of the bridge's sentences.
UPDATE audit SET detail = ''
WHERE event IN ('proposed', 'done', 'failed', 'denied')
   OR event IN ('unknown', 'stale')
      AND NOT EXISTS (SELECT 1 FROM proposals WHERE number = proposal AND result = detail AND NOT agents_words)
      AND detail NOT IN (
          'a fresh check says that it is no longer right.',
          'it could not start within ten minutes of its approval.',
          'it timed out, and won''t be run again.',
          'it was interrupted when the bridge stopped, and won''t be run again.'
      );

-- Every asker is in the trail, not only the first.
INSERT INTO audit (at, event, proposal, agent, user, channel, room, action, detail)
SELECT min(tasks.created_at), 'joined', number, proposals.agent, user, channel, proposals.room,
       summary || ' for ' || target, ''
FROM proposals JOIN task_proposals ON proposal = number JOIN tasks ON tasks.id = task
WHERE user IS NOT asker
GROUP BY number, user;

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
