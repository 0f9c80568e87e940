"""Decides when each room is read. `watcher.py` joins the sources of news, and `intervals.py` times them."""
