"""Kills the daemon, fails its calls, rolls back its store and jumps its clock. Then checks its promises."""
