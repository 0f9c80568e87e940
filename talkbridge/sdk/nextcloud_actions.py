"""The writes to the asker's own Nextcloud. An agent proposes one, and the daemon shows it and runs it."""

from dataclasses import dataclass
from typing import ClassVar

from talkbridge.sdk.action import Action
from talkbridge.sdk.nextcloud import Scope, When
from talkbridge.sdk.queries import Query


class PersonalAction(Action):
    """An action that only the asker decides. It has no methods, because a worker has no way to run it."""

    scope: ClassVar[Scope]


class SaveFile(PersonalAction):
    """Save text as the file whose path is the `target`. The proposal says if that replaces a file."""

    scope = "files"
    content: str


class CreateEvent(PersonalAction):
    """Add an event whose title is the `target`. With dates, it lasts from the first day to the last."""

    scope = "calendar"
    start: When
    end: When
    attendees: tuple[str, ...] = ()
    """User ids or e-mail addresses. Nextcloud sends each an invitation."""
    location: str = ""
    description: str = ""
    calendar: str = ""
    """A calendar's name. By default it is the asker's default calendar."""


class MoveEvent(PersonalAction):
    """Move the event whose `id` is the `target`. If it repeats, only that occurrence moves."""

    scope = "calendar"
    start: When
    end: When | None = None
    """By default the event keeps its length."""


class CancelEvent(PersonalAction):
    """Cancel the event whose `id` is the `target`, or decline it if somebody else organises it."""

    scope = "calendar"
    series: bool = False
    """Whether all the occurrences of a repeating event go, and not only this one."""


class CreateTask(PersonalAction):
    """Add a task whose title is the `target`."""

    scope = "calendar"
    due: When | None = None
    description: str = ""
    task_list: str = ""
    """A task list's name. By default it is the asker's first, or a new one if they have none."""


class CompleteTask(PersonalAction):
    """Mark the task whose `id` is the `target` as done."""

    scope = "calendar"


@dataclass(frozen=True, slots=True)
class CheckWrite(Query[None]):
    """Asks whether a write could be proposed. If not, it fails with a reason that may be personal."""

    action: str
    """The name of its class."""
    fields: str


PERSONAL_PREFIX = "nextcloud."  # in front of a class's name in its terms

PERSONAL_ACTIONS: dict[str, type[PersonalAction]] = {
    kind.__name__: kind for kind in (SaveFile, CreateEvent, MoveEvent, CancelEvent, CreateTask, CompleteTask)
}
