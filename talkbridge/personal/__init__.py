"""Acts in a person's own Nextcloud, with the app password that they granted."""
