-- An action may narrow who approves it.

ALTER TABLE proposals ADD COLUMN approvers TEXT;  -- a JSON list, or NULL for all of the agent's approvers
ALTER TABLE proposals ADD COLUMN approve_own INTEGER NOT NULL DEFAULT 1;
