"""The results."""

from collections.abc import Iterable
from dataclasses import dataclass

NO_OCC = "skipped: wake-ups on a real server need --occ"


@dataclass(frozen=True)
class Row:
    measure: str
    measured: str
    target: str
    met: bool | None
    """None if it was skipped, or has no target on this server."""


def markdown(rows: Iterable[Row]) -> str:
    verdicts = {True: "yes", False: "**no**", None: "-"}
    lines = [f"| {row.measure} | {row.measured} | {row.target} | {verdicts[row.met]} |" for row in rows]
    return "\n".join(["| Measure | Measured | Target | Met |", "|---|---|---|---|", *lines])
