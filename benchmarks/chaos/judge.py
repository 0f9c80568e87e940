"""Judges a run from outside: by the rooms, and by the agent's ledger. It never opens the store."""

import itertools
import math
from collections import Counter, defaultdict
from enum import Enum
from typing import NamedTuple

from benchmarks.chaos.action_requests import ActionRequests, Verdict
from benchmarks.chaos.agent import Wish, answer_to, result_for, steps_of
from benchmarks.chaos.batches import Batch, Step
from benchmarks.chaos.cases import Case, Decision, Treatment
from benchmarks.chaos.crowd import Crowd
from benchmarks.chaos.ledger import Entry, Ledger
from benchmarks.chaos.rooms import numbers_in, target_in
from benchmarks.chaos.transcript import Transcript
from benchmarks.chaos.upsets import Cause, Upsets
from talkbridge.core import Refusal
from talkbridge.language import english
from tests.support.saying import Saying, contains, failure, saying, starts
from tests.support.simulator.nextcloud import Message


class Fault(Enum):
    UNANSWERED = "Requests and decisions without a reply"
    DOUBLED = "Doubled replies, files and other posts"
    WRONG_TEXT = "Replies with the wrong text"
    NO_FILE = "Answers without their file"
    HANDLER_TWICE = "Handlers run twice"
    MISREAD = "Decisions that reached the agent"
    ACTION_TWICE = "Actions run twice"
    UNAPPROVED = "Actions run unapproved"
    NO_QUORUM = "Actions run on fewer approvers than their quorum"
    OUT_OF_ORDER = "Actions run before one that was approved with them and comes first"
    NUMBER_REUSED = "Proposal numbers used twice"
    NOT_SHOWN = "Proposals never shown"
    NO_ENDING = "Decided proposals with no ending or result"
    WRONG_ENDING = "Proposals that ended the wrong way"
    BRIDGE_ACTION_LOST = "Reminders that never fired, and approved writes with no ending"
    BRIDGE_ACTION_DOUBLED = "Reminders fired twice, and files or events written twice"
    WRITE_MISREPORTED = "Writes that differ from their approval or their ending"
    SURVIVOR = "Processes that outlived the daemon"


class Finding(NamedTuple):
    evidence: str
    is_traceless: bool = False
    """A rollback caused it, by discarding the only record of something that no room showed."""


_OWED = (Fault.UNANSWERED, Fault.NO_FILE, Fault.NOT_SHOWN, Fault.NO_ENDING, Fault.BRIDGE_ACTION_LOST)
_BRIDGE_ACTION_FAULTS = {
    Verdict.OWED: Fault.BRIDGE_ACTION_LOST,
    Verdict.DOUBLED: Fault.BRIDGE_ACTION_DOUBLED,
    Verdict.MISREPORTED: Fault.WRITE_MISREPORTED,
}

# What the bridge may say in place of an answer, and the upset that has to be behind it.
_EXCUSES = {
    "task.interrupted": ("interrupted", [Cause.END, Cause.ROLLBACK]),
    "recovery.lost": ("restored", [Cause.ROLLBACK]),
    "recovery.forgotten": ("restored", [Cause.ROLLBACK]),
    "task.too_old": ("waited too long", [Cause.DATE]),
    "job.interrupted": ("worker lost", [Cause.WORKER]),
    "job.timed_out": ("worker lost", [Cause.WORKER]),
    "job.keeps_dying": ("worker lost", [Cause.WORKER]),
    "job.agent_down": ("worker lost", [Cause.WORKER]),
}
_REFERRALS = (saying("referral.asked"), saying("referral.asked_for_several"), saying("task_answer.under_way"))
_REFUSALS = (
    "Not run:",  # these two are Snag style's fixed leads
    "Not denied:",
    *(english(refusal.text) for refusal in Refusal),
    saying("action_result.not_run"),
    saying("objection.edited"),
    saying("objection.changed"),
    saying("proposal_post.hint_reaction"),
    saying("proposal_post.hint_reply"),
    saying("skipped.rewritten"),
    saying("skipped.too_old"),
    saying("skipped.too_many"),
    saying("skipped.bot_loop"),
)
_RESULTS = {
    "unknown": saying("action_result.unknown"),
    "stale": saying("action_result.not_run"),
    "failed": saying("execution.ran_unverified"),
}
# What is missing for each fault, and the reasons that tell someone of its loss.
_LOSSES = {
    Fault.NO_FILE: ("files", ["restored_room.files"]),
    Fault.NOT_SHOWN: ("proposals", ["recovery.forgotten"]),
    Fault.NO_ENDING: ("results", ["restored_room.result", "recovery.forgotten"]),
}

# With any other treatment a proposal stays open.
_ENDINGS = {
    Treatment.APPROVED: "done",
    Treatment.APPROVED_TWICE: "done",
    Treatment.DENIED: "denied",
    Treatment.TAMPERED: "withdrawn",
}
_UPSET_ENDINGS = {
    Cause.END: {"unknown"},
    Cause.ROLLBACK: {"unknown", "withdrawn"},
    Cause.DATE: {"expired", "stale"},
    Cause.WORKER: {"unknown", "stale", "failed"},
}


class Judgement:
    def __init__(
        self,
        crowd: Crowd,
        action_requests: ActionRequests,
        ledger: Ledger,
        upsets: Upsets,
        survivors: list[str],
    ) -> None:
        self.faults: dict[Fault, list[Finding]] = {fault: [] for fault in Fault}
        self.faults[Fault.SURVIVOR] = [Finding(survivor) for survivor in survivors]
        self.replies: Counter[str] = Counter()
        self.endings: Counter[str] = Counter()
        self.losses = Counter({"first approvals": len(crowd.lost_approvals)})
        """What a rollback lost, where the bridge said so to whoever was waiting."""
        self._said = Transcript(crowd)
        self._upsets = upsets
        self._handled, self._ran = (
            _by_subject(ledger.entries("handler")),
            _by_subject(ledger.entries("action")),
        )
        self._stoppable = {request.id for _, requests in crowd.stops for request in requests}
        for request in crowd.requests:
            self._judge_request(request)
            self._judge_handler(request)
        for stop, _ in crowd.stops:
            self._judge_stop(stop)
        for case in crowd.cases:
            self._judge_runs(case)
            self._judge_case(case)
        for batch in crowd.batches:
            self._judge_batch(batch)
        self._judge_the_rest()
        self.action_requests: Counter[str] = Counter()
        for asked, verdict in action_requests.verdicts():
            self.action_requests[f"{asked.wish} {verdict.value}"] += 1
            self.losses["reminders"] += verdict is Verdict.TOLD_LOST
            if fault := _BRIDGE_ACTION_FAULTS.get(verdict):
                self._find(fault, asked.wish, asked.subject)

    @property
    def broken(self) -> dict[Fault, list[str]]:
        """The evidence of each fault, apart from what left no trace: the guarantees exclude that."""
        found = {
            fault: [one.evidence for one in findings if not one.is_traceless]
            for fault, findings in self.faults.items()
        }
        return {fault: evidence for fault, evidence in found.items() if evidence}

    @property
    def owed(self) -> int:
        """How many of the faults the bridge could still mend by speaking."""
        return sum(len(self.broken.get(fault, ())) for fault in _OWED)

    @property
    def waits_for_shares(self) -> int:
        """How often a room was told that files have to wait."""
        return sum(contains(post.text, saying("file_post.delayed")) for post in self._said.posts)

    def _find(self, fault: Fault, *evidence: object, is_traceless: bool = False) -> None:
        self.faults[fault].append(Finding(" | ".join(map(str, evidence)), is_traceless))

    def _miss(self, fault: Fault, evidence: object, *above: Message) -> None:
        """Something is missing. That is no fault if a rollback met it, and a card under `above` says so."""
        name, reasons = _LOSSES[fault]
        is_told = any(
            card.text == saying(reason) and self._met(Cause.ROLLBACK, message, card)
            for message in above
            for card in self._said.cards[message.id]
            for reason in reasons
        )
        if is_told:
            self.losses[name] += 1
        else:
            self._find(fault, evidence)

    def _at_most_one(self, subject: object, posts: list[Message]) -> None:
        if len(posts) > 1:
            self._find(Fault.DOUBLED, subject, *posts)

    def _judge_request(self, request: Message) -> None:
        replies, files = self._said.replies[request.id], self._said.files[request.id]
        referrals = [reply for reply in replies if _starts_with_any(reply.text, *_REFERRALS)]
        answers = [reply for reply in replies if reply not in referrals]
        shown = [post for post in self._said.proposals[target_in(request.text)] if post.parent_id]
        for posts in (answers, files):
            self._at_most_one(request, posts)
        if not request.text.startswith(Wish.ROLL):  # a slow worker's proposals may take several messages
            self._at_most_one(request, referrals)
            self._at_most_one(request, shown)
        if not answers:
            first = min(referrals + shown, key=lambda post: post.id, default=None)
            if first and self._met(Cause.ROLLBACK, request, first):
                self._find(Fault.UNANSWERED, request, "only its proposal came", is_traceless=True)
            else:
                self._find(Fault.UNANSWERED, request)
        elif kind := self._kind_of(answers[0], request):
            self.replies[kind] += 1
            if kind == "answered" and request.text.startswith(Wish.EXPORT) and not files:
                self._miss(Fault.NO_FILE, request, request)
        else:
            self._find(Fault.WRONG_TEXT, request, answers[0])

    def _kind_of(self, reply: Message, request: Message) -> str | None:
        if _own_words(reply) == answer_to(request.text):
            return "answered"
        if _own_words(reply) == saying("task_answer.stopped") and request.id in self._stoppable:
            return "stopped"
        for reason, (kind, causes) in _EXCUSES.items():
            is_given = starts(reply.text, failure(saying(reason)))
            if is_given and any(self._met(cause, request, reply) for cause in causes):
                return kind
        return None

    def _judge_handler(self, request: Message) -> None:
        traces = self._said.traces[request.id] + self._said.proposals[target_in(request.text)]
        first_trace = min((row.id for row in traces), default=math.inf)
        for run, again in itertools.pairwise(self._handled[request.text]):
            rollbacks = self._upsets.between(Cause.ROLLBACK, run.at, run.at)
            ends = self._upsets.between(Cause.END, run.at, again.at)
            killed = bool(ends) and ends[0].name.startswith("kill")
            unseen = any(one.until < again.at and one.newest_row < first_trace for one in rollbacks)
            self._find(Fault.HANDLER_TWICE, request, is_traceless=killed and unseen)

    def _judge_stop(self, stop: Message) -> None:
        replies = self._said.replies[stop.id]
        self._at_most_one(stop, replies)
        if not replies and stop.id not in self._said.noted:
            self._find(Fault.UNANSWERED, stop)

    def _judge_runs(self, case: Case) -> None:
        runs = self._ran[case.target]
        if len(runs) > 1:
            self._find(Fault.ACTION_TWICE, case.proposal)
        for run in runs:
            approvers = case.approvers_at(run.at) if run.number == case.number else set()
            if len(approvers) < case.quorum:
                self._find(Fault.NO_QUORUM if approvers else Fault.UNAPPROVED, case.treatment, case.proposal)

    def _judge_case(self, case: Case) -> None:
        if not case.proposal:
            if case.target not in self._said.closed_unused and any(
                _own_words(reply) == answer_to(case.request.text)
                for reply in self._said.replies[case.request.id]
            ):
                self._miss(Fault.NOT_SHOWN, case.request, case.request)
            return
        name = f"proposal {case.number} ({case.treatment.value}, {case.target})"
        endings, results = self._said.endings[case.number], self._said.results[case.number]
        state, ended_at = endings[0] if endings else ("still open", math.inf)
        self.endings[state] += 1
        for room in {self._said.room_of[post.id] for post in results}:  # the approvers hear of a setback too
            self._at_most_one(name, [post for post in results if self._said.room_of[post.id] == room])
        if len(endings) > 1:
            self._find(Fault.DOUBLED, name, *endings)
        met = [cause for cause in Cause if self._upsets.between(cause, case.request.timestamp, ended_at + 1)]
        allowed = {_ENDINGS.get(case.treatment)}.union(*(_UPSET_ENDINGS[cause] for cause in met))
        allowed |= {"withdrawn", "stale"} if case.request.id in self._stoppable else set()
        runs = len(self._ran[case.target])
        if not endings:
            self._judge_open(case, name)
        elif state not in allowed or (state != "unknown" and (state in ("done", "failed")) != bool(runs)):
            self._find(Fault.WRONG_ENDING, name, state, f"{runs} runs")
        elif runs and not results and state != "unknown":
            self._miss(
                Fault.NO_ENDING, f"{name} has no result", case.request, *self._said.proposals[case.target]
            )
        expected = result_for(case.target) if state == "done" else _RESULTS.get(state, "")
        if results and not contains(results[0].text, expected):
            self._find(Fault.WRONG_TEXT, name, state, results[0])
        self._judge_decisions(case)

    def _judge_open(self, case: Case, name: str) -> None:
        """A decided proposal may stay open only if its approvers were told so, and an upset is the cause."""
        assert case.proposal
        asked = [case.proposal, *(one.message for one in case.decisions if one.message)]
        replies = [reply for message in asked for reply in self._said.replies[message.id]]
        overdue = [reply for reply in replies if reply.text.endswith(english(Refusal.EXPIRED.text))]
        if self._ran[case.target]:
            self._find(Fault.NO_ENDING, name, "it ran")
        elif case.treatment in _ENDINGS and not any(
            self._met(Cause.DATE, case.request, one) for one in overdue
        ):
            self._find(Fault.NO_ENDING, name)

    def _judge_batch(self, batch: Batch) -> None:
        is_answered = any(
            _own_words(reply) == answer_to(batch.request.text)
            for reply in self._said.replies[batch.request.id]
        )
        if is_answered and not batch.is_shown:
            self._miss(Fault.NOT_SHOWN, batch.request, batch.request)
        for target in steps_of(target_in(batch.request.text)):
            if step := next((step for step in batch.steps if step.target == target), None):
                self._judge_step(step, batch)
            elif self._ran[target]:
                self._find(Fault.UNAPPROVED, target, "it was never shown")

    def _judge_step(self, step: Step, batch: Batch) -> None:
        name, runs = (
            f"proposal {step.number} ({batch.treatment.value}, {step.target})",
            self._ran[step.target],
        )
        shown = [post for post in self._said.posts if step.number in numbers_in(post, "proposal")]
        self._at_most_one(name, shown)
        if len(runs) > 1:
            self._find(Fault.ACTION_TWICE, name)
        for run in runs:
            if run.number != step.number or run.at < (step.approved_at or math.inf):
                self._find(Fault.UNAPPROVED, name)
            if not all(any(first.at < run.at for first in self._ran[each.target]) for each in step.follows):
                self._find(Fault.OUT_OF_ORDER, name)
        has_ended = step.number in self._said.shown_as_ended
        self.endings["ended in a batch" if has_ended else "still open"] += 1
        met = {cause for cause in Cause if self._upsets.between(cause, batch.request.timestamp, math.inf)}
        if not has_ended and (runs or step.approved_at or step.is_refused):
            # After a rollback half-way the rest stay open, and a wrong date gets an approval refused.
            if runs or not met & {Cause.ROLLBACK, Cause.DATE}:
                self._find(Fault.NO_ENDING, name)
        elif step.approved_at and not runs and not met and batch.request.id not in self._stoppable:
            self._find(Fault.WRONG_ENDING, name, "it never ran")

    def _met(self, cause: Cause, first: Message, last: Message) -> bool:
        """Whether there was such an upset between two rows, whose times are whole seconds."""
        return bool(self._upsets.between(cause, first.timestamp, last.timestamp + 1))

    def _judge_decisions(self, case: Case) -> None:
        assert case.proposal
        to_reactions = self._said.replies[case.proposal.id]
        if len(to_reactions) > sum(one.form == "reaction" for one in case.decisions):
            self._find(Fault.DOUBLED, case.proposal, *to_reactions)
        unanswered = [one for one in case.decisions if one.message and not self._is_answered(one, case)]
        # The approval that was used is answered by the proposal's ending, or by a notice.
        used = next((one for one in reversed(unanswered) if one.approves and one.counts_until), None)
        for one in unanswered:
            if one is not used or not self._said.endings[case.number]:
                self._find(Fault.UNANSWERED, one.message, case.treatment, f"proposal {case.number}")

    def _is_answered(self, decision: Decision, case: Case) -> bool:
        assert decision.message
        message = decision.message
        replies = self._said.replies[message.id]
        if case.treatment is Treatment.FORGED:  # if it was read before the edit, it was a request too
            replies = [reply for reply in replies if not self._kind_of(reply, message)]
        results = [post for post in self._said.results[case.number] if post.parent_id == message.id]
        self._at_most_one(message, replies + results)
        counted = saying("decision_post.short_of_quorum") if decision.counts_until else "Not run:"
        lead = counted if decision.approves else "Denied:"
        if replies and not _starts_with_any(replies[0].text, lead, *_REFUSALS):
            self._find(Fault.WRONG_TEXT, message, replies[0])
        return bool(replies or results) or message.id in self._said.noted

    def _judge_the_rest(self) -> None:
        for reference, count in Counter(post.reference for post in self._said.posts).items():
            if count > 1:
                self._find(Fault.DOUBLED, reference, f"{count} times")
        targets: defaultdict[int, set[str]] = defaultdict(set)
        for target, posts in self._said.proposals.items():
            for post in posts:
                for number in numbers_in(post, "proposal"):
                    targets[number].add(target)
        for number, named in targets.items():
            if len(named) > 1:
                self._find(Fault.NUMBER_REUSED, number, *named)
        for text, runs in self._handled.items():
            if (
                runs and text != "stop" and not target_in(text)
            ):  # with nothing to stop, Snag style passes it on
                self._find(Fault.MISREAD, text, f"{len(runs)} times")


def _starts_with_any(text: str, *leads: Saying) -> bool:
    return any(starts(text, lead) for lead in leads)


def _own_words(reply: Message) -> str:
    """In chat style, a referral to the approval room shares a message with the answer."""
    words, _, rest = reply.text.partition("\n\n")
    return words if _starts_with_any(rest, *_REFERRALS) else reply.text


def _by_subject(entries: list[Entry]) -> defaultdict[str, list[Entry]]:
    found = defaultdict(list)
    for entry in entries:
        found[entry.subject].append(entry)
    return found
