"""A chaos run for proposals that move to the approval room, while the daemon is killed and rolled back.

People say yes and no just before, during and after each move, in either room. It is a run apart, because
the bridge moves nothing for a minute after a jump of the date, and the main run has few such minutes.
"""
