-- Whether the summary is abridged, so that approvers get the action's fields as a file.
ALTER TABLE proposals ADD COLUMN abridged INTEGER NOT NULL DEFAULT 0;
