"""Cleans up after a deleted account, so that the next holder of its user id inherits nothing."""

import structlog

from talkbridge.access import Access
from talkbridge.config.values import is_same_user
from talkbridge.core.proposals import Proposals
from talkbridge.core.tasks import Tasks
from talkbridge.language import Message
from talkbridge.store import Store
from talkbridge.store.forgetting import forget

log = structlog.get_logger()


class DeletedAccounts:
    """Revokes a deleted account's keys and secrets, calls off its work, and erases its texts."""

    def __init__(self, store: Store, access: Access, tasks: Tasks, proposals: Proposals) -> None:
        self._store = store
        self._access = access
        self._tasks = tasks
        self._proposals = proposals

    def apply(self, user: str, deleted_at: float) -> None:
        self._revoke(user, deleted_at)
        self._call_off(user)
        forget(self._store, self._store.accounts.disown(user))

    def _revoke(self, user: str, deleted_at: float) -> None:
        for key in self._store.keys.live():
            if is_same_user(key.user, user) and key.created_at <= deleted_at:  # later ones are not theirs
                self._store.keys.revoke(key)
                log.warning("key revoked, because its account was deleted", key=key.name)
        for name, webhook in self._access.config.webhooks.items():
            if webhook.user and webhook.secret and is_same_user(webhook.user, user):
                self._store.accounts.revoke_secret(name, webhook.secret.get_secret_value())
                log.warning("webhook needs a new secret, because its account was deleted", webhook=name)

    def _call_off(self, user: str) -> None:
        tasks = self._store.accounts.unsettled_tasks_of(user)
        for task in tasks:
            for proposal in self._store.proposals.of_task(task.id):
                if all(other in tasks for other in self._store.tasks.proposers(proposal.number)):
                    self._proposals.withdraw(proposal.number, Message("closure.account_deleted"))
        for chat in {task.chat for task in tasks if task.chat}:
            self._tasks.stop(chat)
