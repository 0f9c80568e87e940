"""Withdraws a proposal once the alerts that it is for no longer need it."""

from collections import defaultdict

from talkbridge.alerts import wording
from talkbridge.core.proposals import Proposals
from talkbridge.store import Store
from talkbridge.store.alerts import Fix


class Fixes:
    """The proposals that the agent has made for alerts. Each is called a fix."""

    def __init__(self, store: Store, proposals: Proposals) -> None:
        self._alerts = store.alerts
        self._posts = store.posts
        self._copies = store.copies
        self._proposals = proposals

    def withdraw_needless(self) -> None:
        """Withdraw each proposal whose tasks may all have proposed it for an alert that is now over."""
        by_number: defaultdict[int, list[Fix]] = defaultdict(list)
        for fix in self._alerts.unbegun_fixes():
            by_number[fix.number].append(fix)
        for number, fixes in by_number.items():
            causes = [self._alerts.causes_of(fix) for fix in fixes]
            if not all(any(alert.is_over for alert in alerts) for alerts in causes):
                continue
            for fix, alerts in zip(fixes, causes, strict=True):
                for alert in alerts:
                    if alert.task == fix.request:  # it is still firing, and this may have been its fix
                        self._alerts.ask_again(alert)
            self._proposals.withdraw(number, wording.withdrawal([each for some in causes for each in some]))
            self._drop_if_unseen(number)

    def _drop_if_unseen(self, number: int) -> None:
        """Take a withdrawn proposal out of the posts that still wait, if its room has not seen it."""
        copies = self._copies.of(number)
        untried = all(copy.state == "waiting" and not copy.failures for copy in copies)
        if copies and untried and copies[0].paced and self._posts.delay_of(copies[0]):
            for post in self._posts.waiting_in(copies[0].room):
                if number in post.proposals:
                    self._posts.leave_out(post, number)
