-- An action may narrow who approves it.

ALTER TABLE proposals ADD COLUMN approvers TEXT;  -- a JSON list, or NULL for all of the agent's approvers
ALTER TABLE proposals ADD COLUMN approve_own INTEGER NOT NULL DEFAULT 1;

-- A proposal has its asker's reason, and may move to the approval room.

ALTER TABLE proposals ADD COLUMN reason TEXT NOT NULL DEFAULT '';
ALTER TABLE proposals ADD COLUMN escalated_at REAL;
ALTER TABLE proposals ADD COLUMN moved_from TEXT;

-- Each post that passes a person's message on, with that message. The words are only in the post.

CREATE TABLE relays (
    post       INTEGER PRIMARY KEY REFERENCES posts (id) ON DELETE CASCADE,
    room       TEXT NOT NULL,
    message_id INTEGER NOT NULL,
    user       TEXT NOT NULL,
    expires_at REAL                             -- when the post is to be taken back
);
CREATE INDEX relays_by_message ON relays (message_id);
CREATE INDEX relays_by_expiry ON relays (expires_at) WHERE expires_at IS NOT NULL;
