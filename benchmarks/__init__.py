"""Measurements of the daemon as a real process. Run each with `python -m benchmarks.NAME`."""
