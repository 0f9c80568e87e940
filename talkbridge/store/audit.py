"""The audit trail: who proposed, decided or was refused, and what came of it."""

from dataclasses import dataclass

from talkbridge.common.text import shorten, storable
from talkbridge.language import Text, english
from talkbridge.store.database import Database
from talkbridge.store.proposals import StoredProposal

_LONGEST_DETAIL = 2000


@dataclass(frozen=True, slots=True)
class AuditEntry:
    """One event in the audit trail."""

    id: int
    at: float
    event: str
    """"proposed", "refused", or the state that the proposal entered."""
    proposal: int | None
    agent: str | None
    user: str | None
    channel: str | None
    room: str | None
    action: str | None
    detail: str


class AuditTrail:
    """Writes and reads the audit trail, which is in English."""

    def __init__(self, database: Database) -> None:
        self._db = database

    def record(
        self,
        event: str,
        about: StoredProposal | int | None,
        *,
        user: str | None = None,
        channel: str | None = None,
        room: str | None = None,
        detail: Text = "",
    ) -> None:
        """Add an entry. It copies the proposal's title, because it outlives the proposal.

        For the same reason, `detail` is never what a person wrote or an agent gave.
        """
        proposal = about if isinstance(about, StoredProposal) else None
        self._db.insert(
            "audit",
            at=self._db.now(),
            event=event,
            proposal=proposal.number if proposal else about,
            agent=proposal and proposal.agent,
            user=user,
            channel=channel,
            room=room or (proposal and proposal.room),
            action=proposal and english(proposal.public_title),
            detail=shorten(storable(english(detail)), _LONGEST_DETAIL),
        )

    def count_refusals(self, user: str, *, since: float) -> int:
        """How often the user was refused since then. All guests count as one, since their ids change."""
        kind, slash, _ = user.partition("/")
        first, last = (f"{kind}/", f"{kind}0") if slash else (user, user)
        sql = "SELECT count(*) FROM audit WHERE event = 'refused' AND user BETWEEN ? AND ? AND at >= ?"
        return int(self._db.value(sql, first, last, since))

    def entries(self, *, since: float = 0, limit: int = -1, **equal: str | int | None) -> list[AuditEntry]:
        """The newest `limit` entries whose columns have these values, oldest first. None matches any."""
        filters = {column: value for column, value in equal.items() if value is not None}
        where = "".join(f" AND {column} = ? COLLATE NOCASE" for column in filters)
        sql = f"SELECT * FROM audit WHERE at >= ?{where} ORDER BY id DESC LIMIT ?"
        return [AuditEntry(**row) for row in reversed(self._db.rows(sql, since, *filters.values(), limit))]
