"""Which rooms are served, and who may ask or approve. Both change while the bridge runs."""

from collections.abc import Callable, Set

from talkbridge.access.accounts import KnownAccounts
from talkbridge.access.directory import Directory
from talkbridge.access.groups import Groups, GroupsUnreadable
from talkbridge.access.lists import (
    ANY_GROUP,
    NO_GROUP,
    Membership,
    as_listed,
    counts_own,
    is_own,
    is_reader,
    may_ask,
    may_decide,
    possible_approvers,
)
from talkbridge.access.locales import Locales
from talkbridge.access.rooms import Rooms
from talkbridge.common.clock import Clock
from talkbridge.config import Config
from talkbridge.config.values import is_same_user
from talkbridge.store import Store
from talkbridge.store.audience import ListedFolder
from talkbridge.store.keys import KeyTable
from talkbridge.store.proposals import ApprovalRule

__all__ = ["Access", "GroupsUnreadable", "holders"]


def holders(config: Config, keys: KeyTable) -> set[str]:
    """The users who have an API key or a webhook, and so can act without signing in to Nextcloud."""
    users = {webhook.user for webhook in config.webhooks.values() if webhook.user}
    return users | {key.user for key in keys.live()} if config.api else set()


class Access:
    """Answers who may ask an agent or approve its actions, from the config, accounts and groups.

    The `may_` methods use the account and groups as last read, so call `load_asker` or `load_approver` first.
    Where a method takes a room's token, None means outside any room.
    """

    def __init__(
        self, config: Config, store: Store, clock: Clock, directory: Directory | None = None
    ) -> None:
        self.config = config
        """The config in force. A reload replaces it, so do not keep it."""
        self.rooms = Rooms(config, store)
        self.accounts = KnownAccounts(store, clock, directory, self.holders)
        self.locales = Locales(directory, clock)
        self._keys = store.keys
        self._groups = Groups(directory, clock)
        self.accounts.on_deletion.append(lambda user, _: self._groups.forget(user))
        self.accounts.on_deletion.append(lambda user, _: self.locales.forget(user))

    def use(self, config: Config) -> None:
        """Apply a reloaded config."""
        self.config = config
        self.rooms.use(config)

    async def identify(self, user: str) -> str | None:
        """The one spelling of a key's or a webhook's user id, or None if the account is disabled or gone."""
        await self.accounts.refresh(user)
        if account := self.accounts.get(user):
            return account.user if account.standing == "enabled" else None
        return as_listed(user, self.config) or self._keys.first_spelling(user) or user

    def may_ask(self, user: str, agent: str, token: str | None = None) -> bool:
        return not self.accounts.is_barred(user) and self._may_ask(user, agent, token, self._groups.of(user))

    def may_decide(self, user: str, rule: ApprovalRule) -> bool:
        """Whether the user may deny, hold or stop a proposal with this rule."""
        return not self.accounts.is_barred(user) and self._may_decide(user, rule, self._groups.of(user))

    def may_approve(self, user: str, rule: ApprovalRule) -> bool:
        """Whether the user may decide a proposal with this rule, and their approval counts too."""
        return self.may_decide(user, rule) and not is_own(user, rule, self.config.agents[rule.agent])

    def counts_own(self, rule: ApprovalRule) -> bool:
        """Whether an asker who is an approver may approve."""
        settings = self.config.agents.get(rule.agent)
        return bool(settings and counts_own(rule, settings))

    def is_narrowed(self, rule: ApprovalRule) -> bool:
        """Whether the rule may exclude one of those who approve for its agent in its room."""
        return rule.approvers is not None or not self.counts_own(rule)

    def could_be_met(self, rule: ApprovalRule) -> bool:
        """Whether the lists could make up the rule's quorum. Any group is assumed to be large enough."""
        if not (settings := self.config.agents.get(rule.agent)):
            return False
        users = possible_approvers(rule, settings, self.rooms.get(rule.room))
        return users is None or len(users) >= rule.quorum

    def may_ask_in(self, actor: str, token: str) -> bool:
        """Whether this member of a room may ask the room's agent."""
        room = self.rooms.get(token)
        return bool(room and self.may_ask(actor, room.agent, token))

    def is_named(self, user: str, agent: str) -> bool:
        """Whether the admin wrote this very user id, as opposed to a group or everyone."""
        settings = self.config.agents[agent]
        return any(is_same_user(user, entry) for entry in (*settings.users, *(settings.approvers or ())))

    async def load_asker(
        self, user: str, agent: str, token: str | None = None, *, fresh: bool = False
    ) -> None:
        """Read what `may_ask` needs. `fresh` bypasses the cache of groups. Raises `GroupsUnreadable`."""
        await self._load(user, lambda groups: self._may_ask(user, agent, token, groups), fresh=fresh)

    async def load_approver(self, user: str, rule: ApprovalRule, *, fresh: bool) -> bool:
        """Read what `may_decide` and `may_approve` need, and return whether that includes the user's groups.

        `fresh` bypasses the cache of groups, as a decision must. Raises `GroupsUnreadable`.
        """
        return await self._load(user, lambda groups: self._may_decide(user, rule, groups), fresh=fresh)

    async def load_reader(self, user: str, folders: Set[ListedFolder], *, fresh: bool) -> bool:
        """Read what `readable_by` needs, and return whether that includes the user's groups.

        Raises `GroupsUnreadable`.
        """
        groups_matter = self._readable(user, folders, ANY_GROUP) != self._readable(user, folders, NO_GROUP)
        if groups_matter:
            await self._groups.read(user, fresh=fresh)
        return groups_matter

    def readable_by(self, user: str, folders: Set[ListedFolder]) -> set[ListedFolder]:
        """Those of the folders that the user may get answers from."""
        return self._readable(user, folders, self._groups.of(user))

    def _readable(self, user: str, folders: Set[ListedFolder], groups: Membership) -> set[ListedFolder]:
        agents = self.config.agents
        return {
            each
            for each in folders
            if each.agent in agents and is_reader(user, groups, agents[each.agent], each.path)
        }

    async def _load(self, user: str, allowed: Callable[[Membership], bool], *, fresh: bool) -> bool:
        groups_matter = allowed(ANY_GROUP) != allowed(NO_GROUP)
        if groups_matter:
            await self._groups.read(user, fresh=fresh)
        if allowed(self._groups.of(user)):
            await self.accounts.refresh_unless_heard(user)
        return groups_matter

    def holders(self) -> set[str]:
        return holders(self.config, self._keys)

    def _may_ask(self, user: str, agent: str, token: str | None, groups: Membership) -> bool:
        settings, room = self.config.agents.get(agent), self.rooms.get(token)
        if not settings or (token and not (room and room.agent == agent)):
            return False
        return may_ask(user, groups, settings, room)

    def _may_decide(self, user: str, rule: ApprovalRule, groups: Membership) -> bool:
        settings, room = self.config.agents.get(rule.agent), self.rooms.get(rule.room)
        if not settings:
            return False
        is_served = (room and (room.agent == rule.agent or rule.asker_decides)) or rule.room in (
            None,
            self.approval_room(rule.agent),
        )
        return bool(is_served) and may_decide(user, groups, rule, settings, room)

    def escalation_room(self, rule: ApprovalRule) -> str | None:
        """The approval room that may take over such a proposal, or hear of it."""
        if rule.asker_decides or rule.agent not in self.config.agents:
            return None
        return self.approval_room(rule.agent)

    def escalate_after(self, agent: str) -> float | None:
        """The seconds after which the agent's proposals are escalated, or None if they never are."""
        settings = self.config.agents.get(agent)
        if not settings or not settings.approval_room or settings.escalate_after == "never":
            return None
        return settings.escalate_after

    def approval_room(self, agent: str) -> str | None:
        """The token of the agent's approval room, if it has one."""
        name = self.config.agents[agent].approval_room
        return self.config.rooms[name].token if name else None
