"""Which alerts a proposal is for, and its withdrawal once they no longer need it."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import TypeVar

from talkbridge.alerts import wording
from talkbridge.core.proposals import Proposals
from talkbridge.store import Store
from talkbridge.store.alerts import Alert, Fix, StoredAlert

A = TypeVar("A", bound=Alert)


def narrowed(alerts: Sequence[A], arguments: object) -> list[A]:
    """The alerts that an action with these arguments may be for.

    If one has `unit=nginx` and an argument is "nginx", those with any other `unit` are ruled out.
    """
    given = set(filter(None, _scalars(arguments)))
    named = {label for alert in alerts for label, value in alert.labels.items() if value in given}

    def fits(value: str) -> bool:  # "web1" may well mean "web1:9100"
        return any(re.search(rf"(?<!\w){re.escape(each)}(?!\w)", value) for each in given if each in value)

    fitting = [each for each in alerts if all(fits(each.labels[name]) for name in named & each.labels.keys())]
    return fitting or list(alerts)


def _scalars(value: object) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _scalars(item)
    else:
        yield str(value)


class Fixes:
    """The proposals that the agent has made for alerts. Each is called a fix."""

    def __init__(self, store: Store, proposals: Proposals) -> None:
        self._alerts = store.alerts
        self._posts = store.posts
        self._proposals = proposals

    def alerts_of(self, fix: Fix) -> list[StoredAlert]:
        """The alerts that the fix may be for."""
        return narrowed(self._alerts.among(fix.alerts), [fix.target, json.loads(fix.fields)])

    def withdraw_needless(self) -> None:
        """Withdraw each proposal that every task may have made for an alert that is over."""
        by_number: defaultdict[int, list[Fix]] = defaultdict(list)
        for fix in self._alerts.unbegun_fixes():
            by_number[fix.number].append(fix)
        for number, fixes in by_number.items():
            causes = [self.alerts_of(fix) for fix in fixes]
            if not all(any(alert.is_over for alert in alerts) for alerts in causes):
                continue
            for fix, alerts in zip(fixes, causes, strict=True):
                for alert in alerts:
                    if alert.task == fix.request:  # it is still firing, and this may have been its fix
                        self._alerts.ask_again(alert)
            self._proposals.withdraw(number, wording.withdrawal([each for some in causes for each in some]))
            self._drop_if_unseen(number)

    def _drop_if_unseen(self, number: int) -> None:
        """A proposal that was still waiting for its turn need not be shown, only to be withdrawn."""
        copies = self._posts.copies(number)
        untried = all(copy.state == "waiting" and not copy.failures for copy in copies)
        if copies and untried and copies[0].paced and self._posts.delay_of(copies[0]):
            for post in self._posts.waiting_in(copies[0].room):
                if number in post.proposals:
                    self._posts.leave_out(post, number)
