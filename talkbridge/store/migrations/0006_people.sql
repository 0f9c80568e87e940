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
