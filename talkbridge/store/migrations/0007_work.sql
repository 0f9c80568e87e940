-- A task has one origin, in place of a channel and a way of delivery.

ALTER TABLE tasks ADD COLUMN origin TEXT NOT NULL DEFAULT 'message';
UPDATE tasks SET origin = CASE
    WHEN channel != 'webhook' THEN channel
    WHEN delivery = 'fetched' THEN 'command'
    WHEN user IS NULL THEN 'alert'
    ELSE 'capture'
END WHERE channel != 'talk';
DROP INDEX tasks_by_api_chat;
CREATE INDEX tasks_by_api_chat ON tasks (user COLLATE NOCASE, chat, agent) WHERE origin = 'api';
ALTER TABLE tasks DROP COLUMN channel;
ALTER TABLE tasks DROP COLUMN delivery;
ALTER TABLE proposals RENAME COLUMN origin TO asked_in;

-- Tasks and proposals have an audience, in place of a flag.

ALTER TABLE tasks ADD COLUMN audience TEXT NOT NULL DEFAULT '{"kind":"room","user":null}';
UPDATE tasks SET audience = json_object('kind', iif(user IS NULL, 'any_one_user', 'user'), 'user', user)
WHERE private;
ALTER TABLE tasks DROP COLUMN private;

ALTER TABLE proposals ADD COLUMN audience TEXT NOT NULL DEFAULT '{"kind":"room","user":null}';
UPDATE proposals SET audience = json_object('kind', iif(asker IS NULL, 'any_one_user', 'user'), 'user', asker)
WHERE private;
ALTER TABLE proposals DROP COLUMN private;

-- No English is part of a proposal's terms. A message is stored as JSON in a BLOB, and other text as it is.

ALTER TABLE proposals RENAME COLUMN verification TO old_verification;
ALTER TABLE proposals ADD COLUMN verification TEXT;  -- NULL if the action is not checked
UPDATE proposals SET verification = CASE old_verification
    WHEN 'not checked' THEN NULL
    WHEN 'the action''s own check' THEN CAST('{"reason": "terms.own_check", "arguments": {}}' AS BLOB)
    ELSE old_verification
END;
ALTER TABLE proposals DROP COLUMN old_verification;
