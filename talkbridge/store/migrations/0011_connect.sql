-- A proposal may be its asker's alone, and a private post may go to its reader's direct chat.

ALTER TABLE proposals ADD COLUMN asker_decides INTEGER NOT NULL DEFAULT 0;
ALTER TABLE proposals ADD COLUMN prepared TEXT NOT NULL DEFAULT '';

CREATE TABLE forwarded_posts (
    post INTEGER PRIMARY KEY REFERENCES posts ON DELETE CASCADE,
    room TEXT NOT NULL,  -- where it was to be posted
    reply_to INTEGER NOT NULL
);
