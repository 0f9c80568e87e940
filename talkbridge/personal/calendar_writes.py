"""Picks the function that prepares a write to a calendar or a task list."""

from talkbridge.personal.account import AskerAccount
from talkbridge.personal.event_writes import cancel_event, create_event, move_event
from talkbridge.personal.task_writes import complete_task, create_task
from talkbridge.personal.write import Write
from talkbridge.sdk.nextcloud_actions import (
    CancelEvent,
    CompleteTask,
    CreateEvent,
    CreateTask,
    MoveEvent,
    PersonalAction,
)


async def calendar_write(action: PersonalAction, account: AskerAccount) -> Write:
    match action:
        case CreateEvent():
            return await create_event(action, account)
        case MoveEvent():
            return await move_event(action, account)
        case CancelEvent():
            return await cancel_event(action, account)
        case CreateTask():
            return await create_task(action, account)
        case CompleteTask():
            return await complete_task(action, account)
    raise TypeError(f"{type(action).__name__} is not a write to a calendar")
