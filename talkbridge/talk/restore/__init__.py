"""Finds out from a room whether the store is an older copy, and keeps the bridge from repeating itself.

A post of the bot's that the store does not know was made by a later state of the bridge, now forgotten.
`evidence.py` finds such rows and `plan.py` says what follows from them. Both are pure. `detector.py` gives
them their snapshots of the store, and applies the plan.
"""
