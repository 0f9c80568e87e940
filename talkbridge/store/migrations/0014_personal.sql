-- Whether a task has been shown its asker's own files, calendar or notes, or something that drew on them.
ALTER TABLE tasks ADD COLUMN personal INTEGER NOT NULL DEFAULT 0;
CREATE INDEX tasks_personal ON tasks (user) WHERE personal;

-- Whether its model has been shown the notes about its asker.
ALTER TABLE tasks ADD COLUMN knows_notes INTEGER NOT NULL DEFAULT 0;
