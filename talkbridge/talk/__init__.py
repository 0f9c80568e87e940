"""The Talk channel: reads rooms, and posts in them, as an ordinary Nextcloud user."""
