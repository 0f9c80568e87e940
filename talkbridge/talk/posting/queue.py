"""`PostQueue`: what a style uses to queue the posts that an event causes."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace

from talkbridge.access.rooms import Rooms
from talkbridge.boundary import Runner, Shared
from talkbridge.common.clock import Clock
from talkbridge.common.number_lists import write_numbers
from talkbridge.common.timers import Timers
from talkbridge.core import Decision
from talkbridge.core.descriptions import default_answer
from talkbridge.core.privacy import audience_of_evidence, audience_of_result
from talkbridge.core.work import will_resume
from talkbridge.language import Catalogue, Message, Text, catalogue
from talkbridge.store import Store
from talkbridge.store.audience import Audience
from talkbridge.store.operations import (
    AboutProposal,
    CaptionContent,
    Content,
    Edit,
    ReplyContent,
    ResultContent,
    Send,
    Share,
    fit_one_post,
)
from talkbridge.store.origin import Origin
from talkbridge.store.posts import Post
from talkbridge.store.proposals import StoredProposal
from talkbridge.store.tasks import Task
from talkbridge.talk.languages import language_of_task


def is_owed_a_reply(task: Task) -> bool:
    """Whether someone waits for the task's answer. A schedule or a resume with nothing to say is silent."""
    return task.origin is Origin.MESSAGE and not task.resumes and not task.silent


class PostQueue:
    """Queues a task's or a proposal's post with the right audience, so that a style need not find it."""

    def __init__(self, store: Store, rooms: Rooms, runner: Runner, clock: Clock, timers: Timers) -> None:
        self.posts, self.tasks, self.proposals = store.posts, store.tasks, store.proposals
        self.copies = store.copies
        self.rooms = rooms
        self.clock = clock
        self._store = store
        self._runner = runner
        self._timers = timers
        self._answers: dict[Text, list[int]] = {}  # to the latest decision on many, with their numbers

    def for_task(self, task: Task, content: Content, *, as_reply: bool = True) -> None:
        """Queue a message of the task's, which is as private as the task."""
        assert task.room
        send = Send(content, task.message_id, task.parent_post) if as_reply else Send(content)
        self.posts.add(task.room, send, audience=task.audience, task=task.id)

    def share(self, task: Task, file: Shared) -> None:
        """Queue a file of the task's, which is as private as the task."""
        assert task.room
        share = Share(CaptionContent(file.caption), task.message_id, task.parent_post)
        post = self.posts.add(task.room, share, audience=task.audience, task=task.id)
        self.posts.attach(post, file.name, file.content)

    def repeat(self, room: str, task: Task, content: Content) -> None:
        """Queue words of the task's request in another room. They are deleted there when they are erased."""
        assert task.user
        post = self.posts.add(room, Send(content))
        self._store.relays.add(post, task.room or room, task.message_id or 0, task.user, task.expires_at)

    def for_proposal(self, room: str, proposal: StoredProposal, operation: Send | Edit) -> None:
        """Queue a post about a proposal, which shows only the terms to those who did not ask for it."""
        self.posts.add(room, operation, audience=self._audience(room, proposal, operation))

    def gather(
        self,
        room: str,
        proposal: StoredProposal,
        operation: Send | Edit,
        *,
        hold: float = 0,
        fits: Callable[[Sequence[StoredProposal]], bool] = bool,
    ) -> None:
        """As `for_proposal`, but it joins an untried post of the same kind, place, audience and task.

        The post then waits `hold` seconds for more. `fits` says whether a message can hold these proposals.
        """
        audience, gathering = self._audience(room, proposal, operation), self.posts.gathering
        opener = min((task.id for task in self.tasks.proposers(proposal.number)), default=None)
        place = (
            operation.post if isinstance(operation, Edit) else (operation.reply_to, operation.parent, opener)
        )
        key = (room, operation.content.kind, place, audience)
        if post := self._gathering(key):
            numbers = sorted({*post.proposals, proposal.number})
            if fit_one_post(numbers) and fits(list(filter(None, map(self.proposals.get, numbers)))):
                assert isinstance(post.content, AboutProposal)
                self.posts.extend(post, replace(post.content, number=numbers[0], others=numbers[1:]))
                gathering.open(post.id, key, hold)
                self.posts.changed_in(room).notify()
                return
            gathering.close(post.id)
        gathering.open(self.posts.add(room, operation, audience=audience).id, key, hold)

    def answer(self, decision: Decision, text: Text) -> None:
        """Queue the reply to a decision. A reaction cannot be replied to, so that goes under its proposal.

        All that one row decides gets one reply, with a line for each thing that there is to say.
        """
        assert decision.room
        reply_to = decision.message_id or max(
            self.copies.message_ids(decision.number, decision.room), default=None
        )
        if not decision.is_one_of_many:
            self.posts.reply(decision.room, text, to=reply_to)
            return
        key = (decision.room, "answer", decision.row_id or decision.message_id)
        if not (post := self._gathering(key)):
            post, self._answers = self.posts.reply(decision.room, text, to=reply_to), {}
            self.posts.gathering.open(post.id, key)
        self._answers.setdefault(text, []).append(decision.number)
        lines = [
            Message("decision_post.about", text=said, count=len(numbers), numbers=write_numbers(numbers))
            for said, numbers in self._answers.items()
        ]
        self.posts.extend(post, ReplyContent(Message("joined.lines", parts=lines)))

    def while_running(self, task: Task, name: str, seconds: float, call: Callable[[Task], object]) -> None:
        """Make the call later, in a transaction and with the task as it then is, unless that has ended."""

        def fire() -> None:
            with self._store.transaction():
                if latest := self.tasks.get(task.id):
                    call(latest)

        self._timers.start(("task", task.id), name, seconds, fire)

    def unless_ended(self, proposal: StoredProposal, seconds: float, call: Callable[[], object]) -> None:
        """Make the call later, unless the proposal has ended by then."""
        self._timers.start(("proposal", proposal.number), "running", seconds, call)

    def with_detail_url(self, task: Task, answer: Text) -> Text:
        """The answer, followed by the link to its details if the agent gave one."""
        if task.answer and task.detail_url:
            return Message("joined.lines", parts=[answer, task.detail_url])
        return answer

    def default_answer(self, task: Task) -> Text:
        """What to tell someone who waits for an answer, when the agent has given none."""
        posts = self.posts.of_task(task.id)
        said_more = any(post.kind not in ("reaction", "unreaction", "progress", "edit") for post in posts)
        return default_answer(self.proposals.of_task(task.id), said_more=said_more)

    def catalogue_for(self, task: Task) -> Catalogue:
        """The words for a post of the task's that has to be worded as it is queued."""
        return catalogue(language_of_task(task, self._store, self.rooms))

    def is_first_to_ask(self, task: Task, proposal: StoredProposal) -> bool:
        """Whether to tell of the proposal: a person always, and a schedule that repeats it only once."""
        return bool(task.message_id) or all(
            each.id >= task.id for each in self.tasks.proposers(proposal.number)
        )

    def will_resume(self, task: Task) -> bool:
        """Whether the agent will be called again once the task's proposals have ended."""
        return will_resume(task, self._runner)

    def _audience(self, room: str, proposal: StoredProposal, operation: Send | Edit) -> Audience:
        if isinstance(operation.content, ResultContent):
            return audience_of_result(proposal, self.tasks.proposers(proposal.number), room)
        return audience_of_evidence(proposal, room)

    def _gathering(self, key: Hashable) -> Post | None:
        post_id = self.posts.gathering.find(key)
        return self.posts.get(post_id) if post_id else None
