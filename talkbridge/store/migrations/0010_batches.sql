-- One message or reaction can approve several proposals.
CREATE TABLE waiting_approvals (
    room       TEXT NOT NULL,
    message_id INTEGER NOT NULL,
    number     INTEGER NOT NULL,
    user       TEXT NOT NULL,
    PRIMARY KEY (room, message_id, number)
) WITHOUT ROWID;
INSERT INTO waiting_approvals SELECT room, message_id, number, user FROM waiting_decisions;
DROP TABLE waiting_decisions;
ALTER TABLE waiting_approvals RENAME TO waiting_decisions;

CREATE INDEX approvals_by_row ON approvals (row_id);

ALTER TABLE proposals ADD COLUMN started_at REAL;  -- when its action began
