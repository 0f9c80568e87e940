"""The keys and phones that a restore may have brought back to life.

If the whole state folder went back, so did the record of what was revoked. Only the admin can know.
"""

from dataclasses import dataclass

from talkbridge.common.clock import DAY
from talkbridge.store import Store

SHOWN_FOR = 7 * DAY

_FACT = "restore"


@dataclass(frozen=True, slots=True)
class Restore:
    found_at: float
    keys: list[str]
    """The names of those that were in the older copy, and still work."""
    devices: list[str]
    """The ids of such phones."""


def note_restore(store: Store) -> Restore:
    """Call it when the store is found to be an older copy."""
    keys, devices = _live_keys(store), _live_devices(store)
    now = store.database.now()
    store.set_fact(_FACT, {"at": now, "keys": list(keys), "devices": devices})
    return Restore(now, list(keys.values()), devices)


def recent_restore(store: Store) -> Restore | None:
    noted = store.fact(_FACT)
    if not noted or noted["at"] < store.age_clock.cutoff(SHOWN_FOR):
        return None
    keys = [name for prefix, name in _live_keys(store).items() if prefix in noted["keys"]]
    return Restore(
        noted["at"], keys, [device for device in _live_devices(store) if device in noted["devices"]]
    )


def _live_keys(store: Store) -> dict[str, str]:
    """Names by prefix, because a new key may take a revoked one's name."""
    return {key.prefix: key.name for key in store.keys.live()}


def _live_devices(store: Store) -> list[str]:
    return [device.id for device in store.devices.all() if device.status != "revoked"]
