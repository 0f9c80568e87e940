"""Lists the keys and phones whose revocation a restore may have undone.

If the whole state folder was restored, so was the record of revocations. Only the admin can know.
"""

from dataclasses import dataclass

from talkbridge.common.clock import DAY
from talkbridge.store import Store

SHOWN_FOR = 7 * DAY

_FACT = "restore"


@dataclass(frozen=True, slots=True)
class Restore:
    """A detected restore, with the keys and phones for the admin to review."""

    found_at: float
    keys: list[str]
    """The names of the keys that were in the restored copy, and still work."""
    devices: list[str]
    """The ids of such phones."""


def note_restore(store: Store) -> Restore:
    """Record that the store has just been found to be an older copy."""
    keys, devices = _live_keys(store), _live_devices(store)
    now = store.database.now()
    store.set_fact(_FACT, {"at": now, "keys": list(keys), "devices": devices})
    return Restore(now, list(keys.values()), devices)


def recent_restore(store: Store) -> Restore | None:
    """The restore detected within `SHOWN_FOR`, if any, without what has been revoked since."""
    noted = store.fact(_FACT)
    if not noted or noted["at"] < store.age_clock.cutoff(SHOWN_FOR):
        return None
    keys = [name for prefix, name in _live_keys(store).items() if prefix in noted["keys"]]
    return Restore(
        noted["at"], keys, [device for device in _live_devices(store) if device in noted["devices"]]
    )


def _live_keys(store: Store) -> dict[str, str]:
    """The unrevoked keys' names, by prefix, because a new key may take a revoked one's name."""
    return {key.prefix: key.name for key in store.keys.live()}


def _live_devices(store: Store) -> list[str]:
    return [device.id for device in store.devices.all() if device.status != "revoked"]
