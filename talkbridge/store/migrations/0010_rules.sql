-- An action may narrow who approves it.

ALTER TABLE proposals ADD COLUMN approvers TEXT;  -- a JSON list, or NULL for all of the agent's approvers
ALTER TABLE proposals ADD COLUMN approve_own INTEGER NOT NULL DEFAULT 1;

-- A proposal has its asker's reason, and may move to the approval room.

ALTER TABLE proposals ADD COLUMN reason TEXT NOT NULL DEFAULT '';
ALTER TABLE proposals ADD COLUMN escalated_at REAL;
ALTER TABLE proposals ADD COLUMN moved_from TEXT;
