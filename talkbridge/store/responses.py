"""The response that each Idempotency-Key was given, so that a repeated request does nothing twice."""

from dataclasses import astuple, dataclass

from talkbridge.common.clock import DAY
from talkbridge.store.age_clock import AgeClock
from talkbridge.store.database import Database

REPEATED_FOR = DAY


@dataclass(frozen=True, slots=True)
class StoredResponse:
    """An API response, kept to be sent again."""

    request: bytes
    """A digest of the request that it answers."""
    status: int
    body: bytes


class ResponseTable:
    """The responses of the past `REPEATED_FOR`, by API key and Idempotency-Key."""

    def __init__(self, database: Database, age_clock: AgeClock) -> None:
        self._db = database
        self._age_clock = age_clock

    def get(self, key: int, idempotency_key: str) -> StoredResponse | None:
        sql = "SELECT request, status, body FROM responses WHERE key = ? AND idempotency_key = ? AND at >= ?"
        row = self._db.row(sql, key, idempotency_key, self._age_clock.cutoff(REPEATED_FOR))
        return StoredResponse(**row) if row else None

    def put(self, key: int, idempotency_key: str, response: StoredResponse) -> None:
        values = (key, idempotency_key, *astuple(response), self._db.now())
        self._db.run("REPLACE INTO responses VALUES (?, ?, ?, ?, ?, ?)", *values)
