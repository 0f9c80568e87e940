"""Puts together reminders and notes, and joins them to the core and to Talk."""

from talkbridge.common.clock import Clock
from talkbridge.core import Core, RoomService
from talkbridge.reminders_and_notes.firing import ReminderFiring
from talkbridge.reminders_and_notes.notes import Notes
from talkbridge.reminders_and_notes.reminders import Reminders
from talkbridge.reminders_and_notes.rules import ReminderAndNoteRules
from talkbridge.sdk.reminders_and_notes import (
    REMINDER_AND_NOTE_PREFIX,
    KeepNote,
    SaveNotes,
    SetReminder,
    ShowNotes,
    TryNote,
    TryReminder,
)
from talkbridge.store.tasks import Task
from talkbridge.talk.channel import TalkChannel


def build_reminders_and_notes(
    core: Core, rooms: RoomService, talk: TalkChannel | None, clock: Clock
) -> ReminderFiring | None:
    """Register the commands, queries and actions. Returns the one part that has to be run."""
    store, access = core.store, core.access
    rules = ReminderAndNoteRules(store, access)

    def false_lead() -> float:
        return store.age_clock.false_lead(talk.posts.session.connection.skew) if talk else 0

    reminders, notes = Reminders(store, access, clock, rooms, rules, false_lead), Notes(store, rules)

    async def note_shown(task: Task, _: ShowNotes) -> None:
        store.tasks.mark_notes_known(task)

    core.queries.register(ShowNotes, note_shown)
    core.queries.register(TryReminder, reminders.try_reminder)
    core.queries.register(TryNote, notes.try_note)
    core.queries.register(SaveNotes, notes.save)
    core.actions.register(REMINDER_AND_NOTE_PREFIX + SetReminder.__name__, reminders)
    core.actions.register(REMINDER_AND_NOTE_PREFIX + KeepNote.__name__, notes)
    if not talk:
        return None
    for command in (*reminders.commands, *notes.commands):
        talk.commands.register(command)
    return ReminderFiring(store, access, clock, core.tasks, rooms, talk.posts.lookup, false_lead)
