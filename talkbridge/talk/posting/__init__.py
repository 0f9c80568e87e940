"""Step 4: turns what happened into posts, and sends each one once."""
