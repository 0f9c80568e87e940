-- Why a post was dropped or abandoned, or why its room was told that it has to wait.
ALTER TABLE posts ADD COLUMN reason TEXT;
