"""How often the bridge reports alerts to one room. What comes sooner is gathered for the next report."""

from collections.abc import Sequence

from talkbridge.common.clock import MINUTE

# Seconds since the last report, by how many the past minute has had. They grow, so that a storm does not
# spend the whole minute's reports in its first moment.
_GAPS = (0, 0, 5, 15)

MOST_REPORTS = len(_GAPS)  # in any minute


def may_report(earlier: Sequence[float], now: float) -> bool:
    """Whether a report may follow those at the times `earlier`. A time in the future does not count."""
    ages = [now - at for at in earlier if 0 <= now - at <= MINUTE]
    return len(ages) < MOST_REPORTS and min(ages, default=0) >= _GAPS[len(ages)]
