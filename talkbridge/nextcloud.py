"""The asker's own files, calendars and tasks: what `request.nextcloud` gives, and the writes to propose."""

from talkbridge.sdk.nextcloud import CalendarEvent, CalendarTask, FileEntry, Nextcloud, Period
from talkbridge.sdk.nextcloud_actions import (
    CancelEvent,
    CompleteTask,
    CreateEvent,
    CreateTask,
    MoveEvent,
    SaveFile,
)

__all__ = [
    "CalendarEvent",
    "CalendarTask",
    "CancelEvent",
    "CompleteTask",
    "CreateEvent",
    "CreateTask",
    "FileEntry",
    "MoveEvent",
    "Nextcloud",
    "Period",
    "SaveFile",
]
