"""Sets, lists and cancels a person's reminders."""

import json
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from functools import partial

from talkbridge.access import Access
from talkbridge.common.clock import Clock
from talkbridge.common.safe_display import show
from talkbridge.common.slots import next_run
from talkbridge.common.text import one_line, shorten, storable
from talkbridge.core import RoomService
from talkbridge.core.bridge_actions import Prepared, read_fields
from talkbridge.core.jobs import locale_of
from talkbridge.core.links import defuse_links
from talkbridge.language import Message, Text, english
from talkbridge.reminders_and_notes.rules import ReminderAndNoteRules
from talkbridge.reminders_and_notes.times import timing_of, timing_text
from talkbridge.sdk.outputs import Failed
from talkbridge.sdk.reminders_and_notes import SetReminder, TryReminder
from talkbridge.store import Store
from talkbridge.store.audience import Audience
from talkbridge.store.operations import ConfirmationContent, Send
from talkbridge.store.origin import Origin
from talkbridge.store.proposals import StoredProposal
from talkbridge.store.reminders import NewReminder, StoredReminder
from talkbridge.store.tasks import NewTask, Task
from talkbridge.talk.reading.commands import FeatureCommand

MOST_REMINDERS = 100  # of one person
MOST_ASKING = 10  # of those, with `ask`
LONGEST_TEXT = 500  # characters

_LONGEST_LISTED = 120


class Reminders:
    """Answers `TryReminder`, and is the `BridgeAction` of `SetReminder`."""

    def __init__(
        self,
        store: Store,
        access: Access,
        clock: Clock,
        rooms: RoomService,
        rules: ReminderAndNoteRules,
        false_lead: Callable[[], float],
    ) -> None:
        self._store = store
        self._table = store.reminders
        self._access = access
        self._clock = clock
        self._rooms = rooms
        self._rules = rules
        self._false_lead = false_lead

    @property
    def commands(self) -> Sequence[FeatureCommand]:
        is_on, help_ = partial(self._rules.is_on, "reminders"), Message("reminders.help")
        return [
            FeatureCommand(words="reminders", is_on=is_on, run=self._list, help=help_, is_private=True),
            FeatureCommand(
                words="cancel (?:reminder )?r ?([0-9]{1,9})", is_on=is_on, run=self._cancel, is_replayed=True
            ),
        ]

    async def try_reminder(self, task: Task, query: TryReminder) -> str | None:
        new = await self._plan(task, query.fields)
        task, _ = self._rules.latest(task)
        # One that asks makes requests as the asker. So it needs approval if it repeats, or if a quoted
        # message or a schedule may have caused it.
        is_in_doubt = new.cron or task.quote or task.origin is Origin.SCHEDULE
        if self._rules.may_be_misled(task) or (new.ask and is_in_doubt):
            return None
        with self._store.transaction():
            if not (reminder := self._same_as(new)):
                reminder = self._add(new)
            elif reminder.attempt != new.attempt and reminder.task == new.task:
                self._table.take_over(reminder, new.attempt)
            is_told = self._store.posts.by_reference(reminder.confirmation_key)
            if task.origin.is_fetched:
                self._rules.confirm(task, _confirmation(reminder))
                if not is_told:
                    self._record(reminder, reminder.room, task)
            elif not (is_told and reminder.task == task.id):
                self._rules.confirm(
                    task, _confirmation(reminder), key="" if is_told else reminder.confirmation_key
                )
        return english(_confirmation(reminder))

    async def prepare(self, task: Task, fields: str) -> Prepared:
        new = await self._plan(task, fields)
        self._check_limits(new)
        when, text = timing_text(new, new.due), show(new.text)
        if new.ask:
            summary = Message("reminders.set_ask", when=when, text=text)
        else:
            summary = Message("reminders.set_say", when=when, text=text)
        return Prepared(
            data=json.dumps(asdict(new)),
            summary=summary,
            outline=Message("terms.heading", summary=summary),
            target=text,
            verification=Message("reminder_or_note.verification"),
        )

    async def check(self, proposal: StoredProposal) -> None:
        self._rules.latest(proposal)
        self._check_limits(self._approved(proposal))

    async def run(self, proposal: StoredProposal) -> Text:
        new = self._approved(proposal)
        with self._store.transaction():
            if not (reminder := self._same_as(new)):
                reminder = self._add(new)
                task, _ = self._rules.latest(proposal)
                self._record(reminder, proposal.room or reminder.room, task, proposal.number)
        return _confirmation(reminder)

    async def verify(self, proposal: StoredProposal) -> bool:
        new = NewReminder(**json.loads(proposal.prepared))
        may_have_fired = not new.cron and new.due <= self._clock.now()
        return may_have_fired or self._same_as(new) is not None

    def _record(self, reminder: StoredReminder, room: str, task: Task, proposal: int = 0) -> None:
        """Confirm it in Talk. Unlike a result or an API's answer, this tells a restored store of it."""
        under = (task.message_id, task.parent_post) if task.room == room else (None, None)
        self._store.posts.add(
            room,
            Send(ConfirmationContent(_confirmation(reminder), proposal), *under),
            audience=Audience.only(reminder.user),
            task=None if task.origin.is_fetched else task.id,
            key=reminder.confirmation_key,
        )

    async def _plan(self, task: Task, fields: str) -> NewReminder:
        """The reminder that these fields stand for. Raises `Failed`."""
        wanted, (_, person) = read_fields(SetReminder, fields), self._rules.latest(task)
        if not 0 < len(text := one_line(storable(wanted.target))) <= LONGEST_TEXT:
            raise Failed(Message("reminders.bad_text", limit=LONGEST_TEXT))
        if self._false_lead():  # "in an hour" would mean an hour after the wrong date
            raise Failed(Message("reminders.wrong_date"))
        timing = timing_of(wanted, (await locale_of(task, self._access)).zone, self._clock.now())
        is_in_chat = task.origin in (Origin.MESSAGE, Origin.SCHEDULE)
        room = task.room if is_in_chat else await self._rooms.private_room(person.id, None)
        if not room or not (settings := self._access.rooms.get(room)):
            raise Failed(Message("reminders.no_place"))
        if wanted.ask and settings.agent != task.agent:
            raise Failed(Message("reminders.other_agent"))
        task, _ = self._rules.latest(task)
        return NewReminder(
            user=person.id,
            user_name=person.name,
            agent=task.agent,
            room=room,
            asked_in=task.room,
            message_id=task.message_id,
            thread=task.thread,
            task=task.id,
            attempt=task.attempts,
            is_private=task.audience.is_private or not is_in_chat,
            personal=task.personal,
            text=defuse_links(text, lambda: [task], self._access.config, self._store),
            ask=wanted.ask,
            **asdict(timing),
        )

    def _approved(self, proposal: StoredProposal) -> NewReminder:
        """The proposal's reminder. Slots that passed while it waited for approval are left out."""
        new, now = NewReminder(**json.loads(proposal.prepared)), self._clock.now()
        return replace(new, due=next_run(new, now)) if new.cron else new

    def _same_as(self, new: NewReminder) -> StoredReminder | None:
        """An equal reminder. "In ten minutes" is another time at each attempt of a task that is repeated."""
        for each in self._table.of_user(new.user):
            is_alike = all(
                getattr(each, name) == getattr(new, name)
                for name in ("agent", "room", "is_private", "text", "ask", "cron", "timezone")
            )
            is_repeat = each.task == new.task and each.attempt < new.attempt
            if is_alike and (new.cron or each.due == new.due or is_repeat):
                return each
        return None

    def _check_limits(self, new: NewReminder) -> None:
        own = self._table.of_user(new.user)
        if len(own) >= MOST_REMINDERS:
            raise Failed(Message("reminders.too_many", limit=MOST_REMINDERS))
        if new.ask and sum(each.ask for each in own) >= MOST_ASKING:
            raise Failed(Message("reminders.too_many_asking", limit=MOST_ASKING))

    def _add(self, new: NewReminder) -> StoredReminder:
        self._check_limits(new)
        reminder = self._table.add(new)
        self._rules.turn_on("reminders", new.agent)
        if settings := self._access.rooms.get(new.room):  # another agent's, if it was asked for by phone
            self._rules.turn_on("reminders", settings.agent)
        return reminder

    def _list(self, request: NewTask) -> Message:
        lines = [_line(each) for each in self._table.of_user(request.user or "")]
        return Message("reminders.list", lines=lines) if lines else Message("reminders.none")

    def _cancel(self, request: NewTask, number: str) -> Message:
        for each in self._table.of_user(request.user or ""):
            if each.number == int(number):
                self._table.remove(each)
                self._store.erasure.note_erased()
                return Message("reminders.cancelled", id=each.id)
        return Message("reminders.no_such", id=f"r{number}")


def _confirmation(reminder: StoredReminder) -> Message:
    when, text = timing_text(reminder, reminder.due), show(reminder.text)
    if reminder.ask:
        return Message("reminders.will_ask", id=reminder.id, when=when, text=text)
    return Message("reminders.will_say", id=reminder.id, when=when, text=text)


def _line(reminder: StoredReminder) -> Message:
    when, text = timing_text(reminder, reminder.due), show(shorten(reminder.text, _LONGEST_LISTED))
    if reminder.ask:
        return Message("reminders.line_ask", id=reminder.id, when=when, text=text)
    return Message("reminders.line_say", id=reminder.id, when=when, text=text)
