"""Prepares the writes that add and complete a task."""

from itertools import count

from icalendar import Todo

from talkbridge.common.safe_display import show
from talkbridge.language import Message
from talkbridge.personal.account import AskerAccount
from talkbridge.personal.calendar_home import home_of, list_collections, named_collection
from talkbridge.personal.calendars import OwnCalendars
from talkbridge.personal.ical import new_object, note_change, replace_property, time_property
from talkbridge.personal.times import definite, when_text
from talkbridge.personal.write import LONGEST_DESCRIPTION, Write, field_text, title_text
from talkbridge.sdk.nextcloud_actions import CompleteTask, CreateTask
from talkbridge.sdk.outputs import Failed

_NEW_LIST = "Tasks"


async def create_task(action: CreateTask, account: AskerAccount) -> Write:
    title = title_text(action.target)
    description = field_text(action.description, LONGEST_DESCRIPTION, lines=True)
    due = action.due and definite(action.due, account.zone)
    collections = await list_collections(account.session)
    lists = [each for each in collections if "VTODO" in each.kinds]
    if not action.task_list.strip():
        chosen = next((each for each in lists if each.is_own and each.is_writable), None)
    elif not (chosen := named_collection(lists, action.task_list)):
        if not lists:
            raise Failed(Message("own_calendar.no_lists", name=show(action.task_list)))
        names = [show(each.name) for each in lists]
        raise Failed(Message("own_calendar.no_such_list", name=show(action.task_list), names=names))
    details = [Message("own_detail.due", when=when_text(due))] if due else []
    if chosen:
        folder = chosen.path
        details.append(Message("own_detail.task_list", name=show(chosen.name)))
        details += [Message("own_detail.shared_calendar")] if chosen.is_shared else []
    else:
        taken = {each.path for each in collections}  # a list in the trash keeps its address
        home = home_of(account.session.user)
        folder = next(path for n in count(1) if (path := f"{home}tasks-{n}/") not in taken)
        details.append(Message("own_detail.new_list", name=_NEW_LIST))
    if description:
        details.append(Message("own_detail.description", text=show(description)))
    properties = {"SUMMARY": title, "DUE": due and time_property(due), "DESCRIPTION": description}
    uid, body = new_object(Todo(), account.now, [*properties.items(), ("STATUS", "NEEDS-ACTION")])
    return Write(
        scope="calendar",
        address=f"{folder}{uid}.ics",
        body=body,
        new_list=None if chosen else _NEW_LIST,
        target=show(title),
        heading=Message("own_heading.add_task", title=show(title)),
        details=details,
        done=Message("own_done.task_added", title=show(title)),
    )


async def complete_task(action: CompleteTask, account: AskerAccount) -> Write:
    found = await OwnCalendars(account).task(action.target)
    task, stored, title = found.task, found.stored, show(found.task.title)
    stored.check_writable()
    if "RRULE" in found.component:  # marking it would end the whole series
        raise Failed(Message("own_calendar.task_repeats", title=title))
    for name, value in (("STATUS", "COMPLETED"), ("COMPLETED", account.now), ("PERCENT-COMPLETE", 100)):
        replace_property(found.component, name, value)
    note_change(found.component, account.now)
    due = [Message("own_detail.due", when=when_text(task.due))] if task.due else []
    return Write(
        scope="calendar",
        address=stored.path,
        body=stored.data.serialised(),
        etag=stored.etag,
        target=title,
        heading=Message("own_heading.complete_task", title=title),
        details=[*due, Message("own_detail.task_list", name=show(task.task_list))],
        done=Message("own_done.task_completed", title=title),
    )
