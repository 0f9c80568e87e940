"""An action's terms, and each way in which one of its methods can end."""

import threading
from dataclasses import replace
from subprocess import CompletedProcess

import anyio
import pytest

from talkbridge import Action, Agent, Failed, Proposal, Result, Unknown
from talkbridge.boundary import Attempt, Ended, Terms
from talkbridge.common.clock import DAY
from talkbridge.language import english
from talkbridge.worker.outline import outline_of
from talkbridge.worker.terms import terms_of
from tests.support.saying import saying
from tests.support.workers import eventually

pytestmark = pytest.mark.anyio

CHANGED = saying("job.code_changed")


class Scale(Action):
    summary = "scale to {replicas} replicas"
    replicas: int = 3
    reason: str = "too slow"
    labels: dict[str, int] = {"tier": 1, "zone": 2}  # noqa: RUF012

    def check(self):
        return True

    def run(self):
        return "scaled"


STORED_BY_THE_FIRST_RELEASE = Terms(
    action="Scale",
    fields='{"labels": {"tier": 1, "zone": 2}, "reason": "too slow", "replicas": 3, "target": "web"}',
    summary='scale to 3 replicas (labels={"tier": 1, "zone": 2}, reason="too slow")',
    target="web",
    verification=None,
    approval_class="routine",
    confirm_phrase="confirm",
)


def agent_with(**members):
    kind = type("Act", (Action,), {"summary": "act", "check": Scale.check, "run": Scale.run, **members})
    return Agent(lambda request: Proposal(kind(target="web")), actions=[kind])


async def test_a_proposal_crosses_as_terms_that_load_again(worker):
    outcomes = []
    agent = Agent(
        lambda request: Proposal(Scale(target="web"), "it is slow", (1, 2), alert="a1"),
        actions=[Scale],
        resume=lambda request, ended: outcomes.extend(ended),
    )
    async with worker.serving(agent):
        [proposed] = (await worker.ask()).outputs
        assert (await worker.act(STORED_BY_THE_FIRST_RELEASE)).ending == ("returned", "scaled")
        ended = Ended(number=1, terms=proposed.terms, status="done", text="", decided_by="a", state=1, data=2)
        await worker.ask(outcomes=[ended, replace(ended, terms=replace(ended.terms, summary="other"))])
    assert proposed.terms == STORED_BY_THE_FIRST_RELEASE
    assert (proposed.evidence, proposed.state, proposed.alert) == ("it is slow", [1, 2], "a1")
    assert proposed.expires_in == DAY
    assert proposed.outline == (
        "Scale to 3 replicas for web\n- reason: too slow\n- labels:\n  - tier: 1\n  - zone: 2"
    )
    assert [outcome.action for outcome in outcomes] == [Scale(target="web"), None]


def test_an_outline_never_changes_the_case_of_a_value():
    class Run(Scale):
        summary = "{reason} now"

    action = Run(target="web", reason="rm", labels={})
    terms = terms_of(action, Agent(print, actions=[Run]))
    assert english(outline_of(action, terms)) == "rm now for web\n- replicas: 3\n- labels: {}"


@pytest.mark.parametrize(
    ("output", "reason"),
    [
        (Scale(target="web"), saying("output.bare_action", kind="Scale")),
        (Proposal(Scale(target="web"), state={1}), saying("output.proposal_state")),
        (Proposal(Scale(target="w" * 8000)), saying("terms.too_long", action="Scale", limit=8000)),
        (Proposal(agent_with().actions[0](target="web")), saying("terms.not_listed")),
    ],
)
async def test_what_cannot_be_proposed_says_why(worker, output, reason):
    async with worker.serving(Agent(lambda request: output, actions=[Scale])):
        assert (await worker.ask()).attempt.text == reason


@pytest.mark.parametrize("change", [{"action": "Gone"}, {"fields": "{}"}, {"quorum": 2}, {"summary": "x"}])
async def test_terms_that_no_longer_load_run_nothing(worker, change):
    async with worker.serving(Agent(print, actions=[Scale])):
        assert (await worker.act(replace(STORED_BY_THE_FIRST_RELEASE, **change))).ending == (
            "failed",
            CHANGED,
        )


def raising(error):
    def method(self):
        raise error

    return method


@pytest.mark.parametrize(
    ("method", "code", "attempt"),
    [
        ("check", lambda self: 0, Attempt(ending="returned", verdict=False)),
        ("verify", lambda self: "yes", Attempt(ending="returned", verdict=True)),
        ("verify", None, Attempt(ending="returned")),
        (
            "check",
            lambda self: None,
            Attempt(ending="failed", text=saying("job.not_a_verdict", method="check", kind="None")),
        ),
        (
            "check",
            lambda self: Result("no", ok=False),
            Attempt(ending="failed", text=saying("job.not_a_verdict", method="check", kind="Result")),
        ),
        (
            "verify",
            lambda self: CompletedProcess(["false"], 1),
            Attempt(
                ending="failed",
                text=saying("job.not_a_verdict", method="verify", kind="CompletedProcess"),
            ),
        ),
        ("run", lambda self: None, Attempt(ending="returned")),
        ("run", lambda self: Result("ok", data=[1]), Attempt(ending="returned", text="ok", data=[1])),
        ("run", lambda self: Result("no", data=1, ok=False), Attempt(ending="failed", text="no", data=1)),
        ("run", raising(Failed("no")), Attempt(ending="failed", text="no")),
        ("run", raising(Unknown("it hung up")), Attempt(ending="cut short", text="it hung up")),
        (
            "run",
            lambda self, context: f"{context.number} {context.approver} {len(context.approvers)}",
            Attempt(ending="returned", text="7 bob 2"),
        ),
    ],
)
async def test_what_a_method_does_becomes_an_attempt(worker, method, code, attempt):
    async with worker.serving(agent_with(**({method: code} if code else {}))):
        assert (await worker.act(await worker.terms(), method, ["alice", "bob"])).attempt == attempt


async def test_a_check_is_cut_short_by_the_actions_own_timeout(worker):
    async def check(self):
        await anyio.sleep_forever()

    async with worker.serving(agent_with(check=check, timeout=3)):
        call = await worker.advance_until_done(worker.act(await worker.terms(), "check"))
    assert call.ending == ("cut short", saying("job.timed_out", who=saying("code.action_check"), seconds=3))


async def test_a_run_that_is_overdue_goes_on_to_its_real_result(worker, clock):
    began, release = threading.Event(), threading.Event()

    def run(self, context):
        began.set()
        release.wait()
        return f"stopping: {context.stopping.is_set()}"

    async with worker.serving(agent_with(run=run)) as workers:
        call = worker.act(await worker.terms())
        await eventually(began.is_set)
        clock.advance(DAY)
        await call.overdue.wait()
        clock.advance(DAY)
        release.set()
        assert (await call).ending == ("returned", "stopping: False")
        assert workers.restarts == {"ops": 0}


@pytest.mark.parametrize("then", [lambda self: "gave up", raising(Failed("gave up")), raising(OSError())])
async def test_a_stopped_run_has_neither_failed_nor_succeeded(worker, then):
    began = threading.Event()

    def run(self, context):
        began.set()
        context.stopping.wait()
        return then(self)

    async with worker.serving(agent_with(run=run)):
        call = worker.act(await worker.terms())
        await eventually(began.is_set)
        call.stop.set()
        assert (await call).ending == ("stopped", saying("job.stopped", who=saying("code.action_run")))
