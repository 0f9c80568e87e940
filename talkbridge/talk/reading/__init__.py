"""Step 2: reads a room, and turns its rows into tasks and decisions."""
