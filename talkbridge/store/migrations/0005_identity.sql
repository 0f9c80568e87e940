-- Tells this state, and every copy of it, from one that was started afresh.
INSERT INTO facts VALUES ('identity', '"' || lower(hex(randomblob(16))) || '"');
