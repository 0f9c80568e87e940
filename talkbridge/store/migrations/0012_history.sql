-- How much of a task its chat's history still shows.
ALTER TABLE tasks ADD COLUMN in_history TEXT NOT NULL DEFAULT 'whole';

CREATE TABLE tool_rounds (
    id    INTEGER PRIMARY KEY,
    task  INTEGER NOT NULL REFERENCES tasks ON DELETE CASCADE,
    round TEXT NOT NULL
);
CREATE INDEX tool_rounds_by_task ON tool_rounds (task);
