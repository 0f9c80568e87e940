"""Reads a room, and turns its rows into tasks, commands and decisions.

`reader.py` decides when to read, `pages.py` reads from the cursor, and `inbox.py` takes each page in.
"""
