-- The messages and files of its room that a task's answer draws on.
CREATE TABLE task_sources (
    task       INTEGER NOT NULL REFERENCES tasks ON DELETE CASCADE,
    room       TEXT NOT NULL,
    message_id INTEGER NOT NULL,
    is_file    INTEGER NOT NULL,
    words      TEXT -- those that it repeats. NULL if that cannot be told, as of a photo
);
CREATE INDEX task_sources_by_task ON task_sources (task);
CREATE INDEX task_sources_by_message ON task_sources (message_id);
