"""Tells news from a repeat. When in doubt it is news, because a missed alert is worse than a second one."""

from talkbridge.store.alerts import Alert


def is_news(alert: Alert, known: Alert | None, now: float) -> bool:
    """Whether the alert says anything new, compared with the `known` one that has its id."""
    if not known:
        return True
    if alert.started is None or known.started is None:
        return alert.status != known.status
    if alert.status == known.status:
        return alert.started > known.started  # the change between the two never reached us
    # The end of an earlier firing, arriving late, must not resolve the present one.
    is_earlier = alert.started < known.started and (alert.ended or 0) <= known.started <= now
    return alert.status == "firing" or not is_earlier
