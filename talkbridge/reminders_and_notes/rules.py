"""What reminders and notes share: when one needs its asker's approval, and how the asker is told of it."""

from typing import Literal

from talkbridge.access import Access
from talkbridge.config import AgentConfig
from talkbridge.language import Message
from talkbridge.sdk.outputs import Failed
from talkbridge.store import Store
from talkbridge.store.operations import ConfirmationContent, Send
from talkbridge.store.origin import Person
from talkbridge.store.proposals import StoredProposal
from talkbridge.store.tasks import Part, Task

Feature = Literal["reminders", "notes"]

_FACT = "agents that keep"


class ReminderAndNoteRules:
    """The rules that hold for a reminder and a note alike."""

    def __init__(self, store: Store, access: Access) -> None:
        self._store = store
        self._access = access
        self._agents: dict[str, list[str]] = store.fact(_FACT) or {}

    def is_on(self, feature: Feature, agent: AgentConfig) -> bool:
        """Whether the feature's words are the bridge's in this agent's rooms.

        They are if it lists the built-in tool, and otherwise from its first reminder or note on.
        """
        agents = self._access.config.agents
        has_kept = any(agents.get(name) is agent for name in self._agents.get(feature, ()))
        is_on = has_kept or feature in str(agent.options.get("builtin", ""))
        return is_on and not (isinstance(own := agent.options.get("commands"), dict) and feature in own)

    def turn_on(self, feature: Feature, agent: str) -> None:
        if agent not in self._agents.setdefault(feature, []):
            self._agents[feature].append(agent)
            self._store.set_fact(_FACT, self._agents)

    def latest(self, work: Task | StoredProposal) -> tuple[Task, Person]:
        """The task as it now stands, with its asker. Raises `Failed` if nothing may be kept for it."""
        tasks = self._store.tasks
        task = (
            tasks.get(work.id) if isinstance(work, Task) else next(iter(tasks.proposers(work.number)), None)
        )
        if not task or task.erased == "request":
            raise Failed(Message("task.source_erased"))
        if not task.person:
            raise Failed(Message("reminder_or_note.no_asker"))
        return task, task.person

    def may_be_misled(self, task: Task) -> bool:
        """Whether the agent has read a file or the asker's own data, which can talk a model into anything."""
        has_files = any(file.quoted or not file.voice for file in task.files)
        return has_files or task.personal or self._store.tasks.has_read_a_file(task)

    def confirm(self, task: Task, text: Message, *, key: str = "") -> None:
        """Tell the asker, before the task's answer. Call it in the transaction of what it confirms."""
        if task.room and not task.origin.is_fetched:
            send = Send(ConfirmationContent(text), task.message_id, task.parent_post)
            self._store.posts.add(task.room, send, audience=task.audience, task=task.id, key=key)
        else:  # a phone speaks a notice, and not a confirmation
            self._store.tasks.add_part(task, Part("notice", text))
