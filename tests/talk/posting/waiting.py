"""Waits that move the clock, so that the bridge's back-off takes no real time."""

import time

_QUIET_FOR = 0.05


def hurry_until(team, condition, step=1):
    """Move the clock by `step` seconds at a time, until the condition holds for the store.

    It stands still while a call is under way, which would otherwise time out.
    """
    moved_at = time.monotonic()

    def holds(store):
        nonlocal moved_at
        if condition(store):
            return True
        calls = [call for call in team.stage.proxy.calls if "timeout=30" not in call.path and not call.fault]
        if all(call.status for call in calls) and time.monotonic() > moved_at + _QUIET_FOR:
            team.clock.advance(step)
            moved_at = time.monotonic()
        return False

    team.stage.wait_for_store(holds, timeout=60)


def hurry_until_sent(team, step=1):
    core = team.stage.bridge.bridge.core
    hurry_until(team, lambda store: core.is_idle and not store.posts.rooms_waiting(), step)


def lost(team):
    """The kind and the reason of each post that was given up."""
    return team.stage.wait_for_store(
        lambda store: [(each.kind, each.reason) for each in store.posts.losses()]
    )
