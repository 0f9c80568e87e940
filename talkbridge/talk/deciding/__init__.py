"""Step 3, for a decision: checks what only Talk can tell about it."""
