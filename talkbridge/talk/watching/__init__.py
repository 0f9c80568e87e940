"""Step 1: decides when each room is read."""
