"""The ids that the API hands out.

Each ends in a tag that only this store's secret can make. So an id cannot be guessed, and one that we
issued is still known as ours, and as its owner's, after what it named has been pruned.
"""

import hashlib
import hmac
import json
import re
import secrets

from talkbridge.store import Store
from talkbridge.store.proposals import StoredProposal
from talkbridge.store.tasks import Task, chat_key

_ID = re.compile(r"[a-z]+_([0-9]{1,18})_[0-9a-f]{32}")


class Ids:
    """Makes the ids of tasks, chats, statuses and approvals, and reads them back."""

    def __init__(self, store: Store) -> None:
        self._store = store
        if not store.fact("api:secret"):
            store.set_fact("api:secret", secrets.token_hex(32))
        self._secret = bytes.fromhex(store.fact("api:secret"))

    def task(self, task: Task) -> str:
        return self._issue("t", task.root or task.id, task.user)

    def task_number(self, text: str, user: str) -> int | None:
        return self._read(text, "t", user)

    def status(self, task: Task, webhook: str) -> str:
        return self._issue("s", task.id, webhook)

    def status_number(self, text: str, webhook: str) -> int | None:
        return self._read(text, "s", webhook)

    def chat(self, agent: str, user: str, session: str) -> str:
        digest = hashlib.sha256(chat_key(agent, user, session).encode()).digest()
        return self._issue("c", int.from_bytes(digest[:7]), user)

    def is_chat(self, text: str, user: str) -> bool:
        return self._read(text, "c", user) is not None

    def approval(self, proposal: StoredProposal) -> str:
        # After a backup is restored a number can come round again, and a phone may still hold the old one.
        return self._issue("ap", proposal.number, proposal.created_at)

    def proposal(self, text: str) -> StoredProposal | None:
        match = _ID.fullmatch(text)
        proposal = self._store.proposals.get(int(match[1])) if match else None
        return proposal if proposal and hmac.compare_digest(text, self.approval(proposal)) else None

    def nonce(self, proposal: StoredProposal, turn: int) -> str:
        return self._tag("nonce", proposal.number, proposal.created_at, turn)

    def _issue(self, kind: str, number: int, owner: object) -> str:
        return f"{kind}_{number}_{self._tag(kind, number, owner)}"

    def _read(self, text: str, kind: str, owner: str) -> int | None:
        match = _ID.fullmatch(text)
        ours = match and hmac.compare_digest(text, self._issue(kind, int(match[1]), owner))
        return int(match[1]) if match and ours else None

    def _tag(self, *parts: object) -> str:
        return hmac.new(self._secret, json.dumps(parts).encode(), hashlib.sha256).hexdigest()[:32]
