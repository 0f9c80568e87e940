"""Keeps what a task says besides its answer, for a caller who fetches it."""

from talkbridge.boundary import Emitted, Shared
from talkbridge.core import Outlet
from talkbridge.language import Message
from talkbridge.sdk.outputs import Card, Confirmation, Notice
from talkbridge.store import Store
from talkbridge.store.tasks import Part, Task


class ApiOutlet(Outlet):
    """Stores the notices, cards and confirmations of a task whose answer is fetched."""

    def __init__(self, store: Store) -> None:
        self._tasks = store.tasks

    def emitted(self, task: Task, output: Emitted) -> None:
        if not task.origin.is_fetched:
            return
        match output:
            case Notice() if not task.room:  # a webhook's room gets its notices
                self._tasks.add_part(task, Part("notice", output.text, output.ok))
            case Card():
                self._tasks.add_part(task, Part("card", output.text))
            case Confirmation():
                self._tasks.add_part(task, Part("confirmation", output.text))
            case Shared():
                text = Message("api_speech.file", name=output.name)
                self._tasks.add_part(task, Part("file", text, ok=False))
