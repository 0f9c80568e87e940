"""A JSON file beside the database, with the facts that restoring an older database must not undo."""

import json
from dataclasses import asdict, dataclass, field

from talkbridge.store.database import Database, StoreError
from talkbridge.store.folder import SIDECAR, usable
from talkbridge.store.temp_files import replacing


@dataclass(frozen=True, slots=True)
class Sidecar:
    """The highest numbers used, what has been revoked, and the users who have had an active phone."""

    last_proposal: int = 0
    revoked_keys: list[str] = field(default_factory=list)
    """The keys' prefixes, because a restored database gives the same ids to other keys."""
    revoked_devices: list[str] = field(default_factory=list)
    claims: list[str] = field(default_factory=list)
    last_task: int = 0


def read_sidecar(database: Database) -> Sidecar:
    """The file's content, or an empty `Sidecar` if there is no file. Raises `StoreError`."""
    path = database.path.with_name(SIDECAR)
    with usable(path.parent):
        try:
            return Sidecar(**json.loads(path.read_bytes()))
        except FileNotFoundError:
            return Sidecar()
        except (ValueError, TypeError):
            raise StoreError(
                f"{path} is damaged: delete it, then check `talkbridge keys list` and `devices list`"
            ) from None


def save_sidecar(database: Database, *, reactivated: str | None = None, unclaimed: str = "") -> None:
    """Merge what the database now shows into the file.

    Nothing is ever removed, except the revocation of a `reactivated` phone and the claim of an `unclaimed`
    user.
    """

    def joined(known: list[str], sql: str) -> list[str]:
        return sorted({*known, *(value for (value,) in database.rows(sql))})

    with database.transaction():  # its lock keeps the bridge and a command from writing at once
        saved = read_sidecar(database)
        still_revoked = [device for device in saved.revoked_devices if device != reactivated]
        still_claimed = [user for user in saved.claims if user.lower() != unclaimed.lower()]
        sidecar = Sidecar(
            max(saved.last_proposal, database.last_id("proposals")),
            joined(saved.revoked_keys, "SELECT prefix FROM keys WHERE revoked_at IS NOT NULL"),
            joined(still_revoked, "SELECT id FROM devices WHERE status = 'revoked'"),
            joined(still_claimed, "SELECT user FROM claims"),
            max(saved.last_task, database.last_id("tasks")),
        )
        if sidecar != saved:
            with usable(database.path.parent), replacing(database.path.with_name(SIDECAR)) as draft:
                draft.write_text(json.dumps(asdict(sidecar)))
