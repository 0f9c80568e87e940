"""Which folders of the team's documents a task may draw on."""

from collections.abc import Set

from talkbridge.access import Access, GroupsUnreadable
from talkbridge.core.history import folders_in_history
from talkbridge.core.rooms import RoomService
from talkbridge.language import Message
from talkbridge.sdk.outputs import Failed
from talkbridge.store import Store
from talkbridge.store.audience import Audience, ListedFolder
from talkbridge.store.tasks import Task


class FolderAccess:
    """Finds the folders that a task may read. It keeps no answer, so leaving a group counts at once."""

    def __init__(self, store: Store, access: Access, rooms: RoomService) -> None:
        self._store = store
        self._access = access
        self._rooms = rooms

    async def of_task(self, task: Task, folders: Set[ListedFolder]) -> set[ListedFolder]:
        """Those that its asker may read or, if nobody asked, that its room may. Raises `Failed`."""
        if not task.user:
            return await self.of_room(task, folders)
        try:
            await self._access.load_reader(task.user, folders, fresh=True)
        except GroupsUnreadable:
            raise Failed(Message("documents.unchecked")) from None
        return self._access.readable_by(task.user, folders)

    async def of_room(self, task: Task, folders: Set[ListedFolder]) -> set[ListedFolder]:
        """Those that everyone in the room where it is answered may read. None in doubt."""
        if not (folders and task.room) or task.origin.is_fetched:
            return set()
        return await self._rooms.readable_folders(task.room, folders)

    def draw_on(self, task: Task, folders: Set[ListedFolder]) -> Task:
        """Leave only the readers of these folders in the task's audience."""
        if not folders:
            return task
        self._store.tasks.note_file_read(task)
        return self._store.tasks.narrow(task, Audience.readers_of(folders, task.user))

    async def before_handling(self, task: Task, *, is_alone: bool) -> Task:
        """The task, drawing on each folder in its chat's history that all present may still read.

        Its history then lacks the turns that drew on any other. Raises `Failed` for a resume whose asker has
        lost a folder.
        """
        held = task.audience.folders
        if not (folders := folders_in_history(task, self._store) | held):
            return task
        readable = await self.of_task(task, folders)
        if not held <= readable:
            raise Failed(Message("documents.lost"))
        if task.user and not is_alone:
            readable = await self.of_room(task, readable)
        return self.draw_on(task, readable)
