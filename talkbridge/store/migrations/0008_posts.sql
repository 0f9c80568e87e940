-- A post's operation and content become one JSON value, as store/operations.py describes them.
ALTER TABLE posts ADD COLUMN operation TEXT NOT NULL DEFAULT '';
ALTER TABLE posts ADD COLUMN replaces INTEGER;  -- the post whose place in the queue it has taken
ALTER TABLE posts RENAME COLUMN buried TO rows_after;

UPDATE posts SET text = '' WHERE state != 'waiting' AND kind NOT IN ('reaction', 'unreaction');

-- The content, for now. A notice about a proposal was a result, whose card is already queued if it has one.
UPDATE posts SET operation = CASE
    WHEN kind IN ('proposal', 'outcome') THEN json_object('type', kind, 'number', proposal)
    WHEN kind = 'referral' THEN json_object(
        'type', kind, 'number', proposal, 'text', substr(text, 1, max(length(text) - 2, 0)))
    WHEN kind IN ('result', 'notice') AND proposal IS NOT NULL THEN json_object(
        'type', 'result',
        'number', proposal,
        'is_late', json(iif(instr(text, 'It has ended after all.'), 'true', 'false')),
        'is_named', json(iif(
            kind = 'result' AND (text LIKE '%: ' OR text LIKE '%: It has ended after all. '), 'true', 'false')),
        'is_cut', json(iif(kind = 'notice', 'true', 'false')))
    WHEN kind = 'notice' THEN json_object('type', kind, 'text', text, 'ok', json(iif(ok, 'true', 'false')))
    WHEN kind = 'alert' THEN json_object(
        'type', kind, 'text', text, 'spoken', text, 'ok', json(iif(ok, 'true', 'false')))
    WHEN kind = 'edit' THEN json_object('type', 'progress', 'text', text)
    ELSE json_object('type', kind, 'text', text)
END;
UPDATE posts SET kind = 'result' WHERE kind = 'notice' AND proposal IS NOT NULL;

UPDATE posts SET operation = CASE
    WHEN kind IN ('reaction', 'unreaction') THEN json_object(
        'type', 'react', 'message_id', reply_to, 'emoji', text,
        'remove', json(iif(kind = 'unreaction', 'true', 'false')))
    WHEN kind = 'retraction' THEN json_object('type', 'delete', 'message_id', reply_to)
    WHEN kind IN ('edit', 'outcome') AND parent IS NOT NULL THEN json_object(
        'type', 'edit', 'content', json(operation), 'post', parent)
    ELSE json_object(
        'type', iif(kind = 'file', 'share', 'send'),
        'content', json(operation), 'reply_to', reply_to, 'parent', parent)
END;

ALTER TABLE posts ADD COLUMN audience TEXT NOT NULL DEFAULT '{"kind":"room","user":null}';
UPDATE posts SET audience = CASE
    WHEN private_to = '' THEN json_object('kind', 'any_one_user', 'user', NULL)
    WHEN private_to = '/' OR private_to LIKE 'deleted_users/%' THEN json_object('kind', 'nobody', 'user', NULL)
    ELSE json_object('kind', 'user', 'user', private_to)
END WHERE private_to IS NOT NULL;

ALTER TABLE posts DROP COLUMN private_to;
ALTER TABLE posts DROP COLUMN text;
ALTER TABLE posts DROP COLUMN ok;
ALTER TABLE posts DROP COLUMN reply_to;
ALTER TABLE posts DROP COLUMN parent;
