"""`PostQueue`: what a style uses to queue the posts that an event causes."""

from collections.abc import Callable

from talkbridge.access.rooms import Rooms
from talkbridge.boundary import Runner, Shared
from talkbridge.common.clock import Clock
from talkbridge.common.timers import Timers
from talkbridge.core import Decision
from talkbridge.core.descriptions import default_answer
from talkbridge.core.privacy import audience_of_evidence, audience_of_result
from talkbridge.core.work import will_resume
from talkbridge.language import Message, Text
from talkbridge.store import Store
from talkbridge.store.operations import CaptionContent, Content, Edit, ResultContent, Send, Share
from talkbridge.store.origin import Origin
from talkbridge.store.proposals import StoredProposal
from talkbridge.store.tasks import Task


def is_owed_a_reply(task: Task) -> bool:
    """Whether someone waits for the task's answer. A schedule or a resume with nothing to say is silent."""
    return task.origin is Origin.MESSAGE and not task.resumes and not task.silent


class PostQueue:
    """Queues a task's or a proposal's post with the right audience, so that a style need not find it."""

    def __init__(self, store: Store, rooms: Rooms, runner: Runner, clock: Clock, timers: Timers) -> None:
        self.posts, self.tasks, self.proposals = store.posts, store.tasks, store.proposals
        self.rooms = rooms
        self.clock = clock
        self._store = store
        self._runner = runner
        self._timers = timers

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

    def for_proposal(self, room: str, proposal: StoredProposal, operation: Send | Edit) -> None:
        """Queue a post about a proposal, which shows only the terms to those who did not ask for it."""
        if isinstance(operation.content, ResultContent):
            audience = audience_of_result(proposal, self.tasks.proposers(proposal.number), room)
        else:
            audience = audience_of_evidence(proposal, room)
        self.posts.add(room, operation, audience=audience)

    def answer(self, decision: Decision, text: Text) -> None:
        """Queue the reply to a decision. A reaction cannot be replied to, so that goes under its proposal."""
        assert decision.room
        reply_to = decision.message_id or max(self.posts.copy_ids(decision.number), default=None)
        self.posts.reply(decision.room, text, to=reply_to)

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
        said_more = any(post.kind not in ("reaction", "progress", "edit") for post in posts)
        return default_answer(self.proposals.of_task(task.id), said_more=said_more)

    def is_first_to_ask(self, task: Task, proposal: StoredProposal) -> bool:
        """Whether to tell of the proposal: a person always, and a schedule that repeats it only once."""
        return bool(task.message_id) or all(
            each.id >= task.id for each in self.tasks.proposers(proposal.number)
        )

    def will_resume(self, task: Task) -> bool:
        """Whether the agent will be called again once the task's proposals have ended."""
        return will_resume(task, self._runner)
