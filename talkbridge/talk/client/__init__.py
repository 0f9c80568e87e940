"""Requests to Nextcloud, and the shapes of its answers."""
