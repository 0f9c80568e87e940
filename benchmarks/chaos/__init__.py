"""Kills the daemon and fails its calls, then checks that nothing was lost, doubled or unapproved."""
