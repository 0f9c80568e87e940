"""Judges a run from outside: by the rooms as Snag reads them, and by the ledger. It never opens the store."""

from collections import Counter, defaultdict
from collections.abc import Iterable

from benchmarks.chaos.agent import answer_to, result_for
from benchmarks.chaos.crowd import Case, Crowd, Treatment
from benchmarks.chaos.ledger import Ledger
from talkbridge._simulator.nextcloud import Message
from tests.doubles import snag

_INTERRUPTED = "Failed: the bridge was interrupted"
_UNKNOWN = "Outcome unknown"

# With any other treatment a proposal stays open.
_ENDINGS = {
    Treatment.APPROVED: ("done", "unknown"),
    Treatment.APPROVED_TWICE: ("done", "unknown"),
    Treatment.DENIED: ("denied",),
    Treatment.TAMPERED: ("withdrawn",),
}


class Judgement:
    """Each list holds one line for each violation of its kind."""

    def __init__(self, crowd: Crowd, rows: Iterable[Message], ledger: Ledger) -> None:
        self.interrupted = 0
        self.endings: Counter[str] = Counter()
        self._unanswered: list[str] = []
        self._doubled: list[str] = []
        self._wrong_text: list[str] = []
        self._never_proposed: list[str] = []
        self._wrong_outcome_count: list[str] = []
        self._wrong_ending: list[str] = []
        self._no_result: list[str] = []
        self.owed = 0
        """How many of the violations the bridge could still mend by speaking."""

        self._posts = [row for row in rows if row.actor_id == crowd.bot.id and not row.system]
        self._replies: defaultdict[int | None, list[Message]] = defaultdict(list)
        self._outcomes: defaultdict[int | None, list[Message]] = defaultdict(list)
        for post in self._posts:
            if not post.reference.startswith(snag.IGNORED_PREFIXES):
                self._replies[post.parent_id].append(post)  # a deleted one too: someone may have heard it
            self._outcomes[snag.outcome_number(post.text)].append(post)
        self._notices = [line for post in self._posts for line in snag.notice_lines(post)]
        self._runs = ledger.entries("action")

        for request in crowd.requests:
            self._judge_request(request)
        for case in crowd.cases:
            self._judge_case(case)
        self.violations = {
            "Requests and decisions without a reply": self._unanswered,
            "Doubled replies": self._doubled,
            "Doubled posts of any kind": _repeated(post.reference for post in self._posts),
            "Replies with the wrong text": self._wrong_text,
            "Handlers run twice": _repeated(entry.subject for entry in ledger.entries("handler")),
            "Actions run twice": _repeated(run.subject for run in self._runs),
            "Actions run unapproved": self._unapproved(crowd.cases),
            "Proposals never shown": self._never_proposed,
            "Proposals ended without exactly one outcome line": self._wrong_outcome_count,
            "Proposals that ended the wrong way": self._wrong_ending,
            "Approvals with no result": self._no_result,
        }

    @property
    def is_past_mending(self) -> bool:
        return sum(map(len, self.violations.values())) > self.owed

    def _owe(self, violations: list[str], line: str) -> None:
        violations.append(line)
        self.owed += 1

    def _judge_request(self, request: Message) -> None:
        replies = self._replies[request.id]
        heard = snag.reply_to(replies, request.id, request.actor_id)
        if len(replies) > 1:
            self._doubled.append(str(request))
        if not heard:
            self._owe(self._unanswered, str(request))
        elif heard.text.startswith(_INTERRUPTED):
            self.interrupted += 1
        elif heard.text != answer_to(request.text):
            self._wrong_text.append(f"{request} got {heard}")

    def _judge_case(self, case: Case) -> None:
        if not case.number:
            self._owe(self._never_proposed, str(case.request))
            return
        name = f"proposal {case.number} ({case.treatment.value})"
        outcomes, allowed = self._outcomes[case.number], _ENDINGS.get(case.treatment, ())
        ending = outcomes[0].text.split()[1] if outcomes else "still open"
        self.endings[ending] += 1
        if allowed and not outcomes:
            self._owe(self._wrong_outcome_count, f"{name} has none")
        elif len(outcomes) > 1:
            self._wrong_outcome_count.append(f"{name} has {len(outcomes)}")
        if outcomes and ending not in allowed:
            self._wrong_ending.append(f"{name}: {outcomes[0]}")
        elif ending == "done" and not any(run.number == case.number for run in self._runs):
            self._wrong_ending.append(f"{name} is done, and never ran")
        for decision in case.decisions:
            if case.approved_at and decision is case.decisions[0]:
                self._judge_result(case, decision, ending)
            else:
                self._judge_refusal(decision)

    def _judge_result(self, case: Case, go: Message, ending: str) -> None:
        """It is a reply to the `go`, or a notice if that would be too late."""
        results = [reply.text for reply in self._replies[go.id]]
        results += [line for line in self._notices if f" {case.target} - " in line]
        expected = {"done": result_for(case.target), "unknown": _UNKNOWN}.get(ending, "")
        if not results:
            self._owe(self._no_result, str(go))
        elif len(results) > 1:
            self._doubled.append(str(go))
        elif expected not in results[0]:
            self._wrong_text.append(f"{go} ended {ending}, and got {results[0]!r}")

    def _judge_refusal(self, decision: Message) -> None:
        # Words that were read before a moderator changed them were a request, with an answer of their own.
        answers = (answer_to(decision.text), _INTERRUPTED)
        replies = [reply for reply in self._replies[decision.id] if not reply.text.startswith(answers)]
        if not replies:
            self._owe(self._unanswered, str(decision))
        elif len(replies) > 1:
            self._doubled.append(str(decision))
        elif not replies[0].text.startswith("Denied:" if decision.text.startswith("deny") else "Not run:"):
            self._wrong_text.append(f"{decision} got {replies[0]}")

    def _unapproved(self, cases: list[Case]) -> list[str]:
        approved_at = {(case.target, case.number): case.approved_at for case in cases if case.approved_at}
        return [
            f"proposal {run.number}, on {run.subject}"
            for run in self._runs
            if run.at < approved_at.get((run.subject, run.number), float("inf"))
        ]


def _repeated(names: Iterable[str]) -> list[str]:
    return [f"{name}, {count} times" for name, count in Counter(names).items() if count > 1]
