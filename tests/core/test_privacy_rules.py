"""Which audience each part of a piece of work has, and who may share a proposal."""

import pytest

from talkbridge.config import Config
from talkbridge.core import privacy
from talkbridge.store.audience import ANY_ONE_USER, EVERYONE, NOBODY, Audience
from talkbridge.store.origin import Origin
from tests.core.records import ROOM, proposal, task

ANN, BOB = Audience.only("ann"), Audience.only("bob")
SAID = {"evidence": "why", "result": "how", "agents_words": True}


@pytest.mark.parametrize(
    ("sensitivity", "asked", "audience"),
    [
        ("personal", task(), EVERYONE),
        ("personal", task(audience=ANN), ANN),
        ("private", task(), ANN),
        ("private", task(None), ANY_ONE_USER),
        ("private", task(audience=NOBODY), NOBODY),
        ("private", task(agent="gone"), EVERYONE),
    ],
)
def test_a_private_agent_narrows_a_task_to_its_asker(sensitivity, asked, audience):
    config = Config(agents={"ops": {"handler": "a:b", "users": ["ann"], "sensitivity": sensitivity}})
    assert privacy.audience_at_start(asked, config) == audience


@pytest.mark.parametrize(
    ("audience", "source", "allowed"),
    [
        (EVERYONE, EVERYONE, True),
        (EVERYONE, ANN, False),
        (ANN, EVERYONE, True),
        (ANN, ANN, True),
        (ANN, BOB, False),
    ],
)
def test_a_task_draws_only_on_what_all_its_audience_may_read(audience, source, allowed):
    assert privacy.may_draw_on(task(audience=audience), source) == allowed


@pytest.mark.parametrize(
    ("shown", "where_asked", "elsewhere"),
    [
        (proposal(), EVERYONE, NOBODY),
        (proposal(audience=ANN), ANN, NOBODY),
        (proposal(asker=None), EVERYONE, EVERYONE),
        (proposal(asker=None, audience=ANY_ONE_USER), ANY_ONE_USER, NOBODY),
    ],
)
def test_evidence_and_results_stay_where_they_were_asked_for(shown, where_asked, elsewhere):
    for room, audience in ((ROOM, where_asked), ("approvals", elsewhere)):
        assert privacy.audience_of_evidence(shown, room) == audience
        assert privacy.audience_of_result(shown, [], room) == audience


@pytest.mark.parametrize(
    ("audiences", "result"), [([EVERYONE, EVERYONE], EVERYONE), ([EVERYONE, BOB], BOB), ([ANN, BOB], NOBODY)]
)
def test_a_result_is_as_private_as_its_proposers_have_become(audiences, result):
    proposers = [task(audience=audience) for audience in audiences]
    assert privacy.audience_of_result(proposal(), proposers, ROOM) == result


@pytest.mark.parametrize(
    ("user", "changes", "proposer", "heard"),
    [
        ("ann", {}, EVERYONE, ("why", "how")),
        ("bob", {}, EVERYONE, ("why", "how")),
        ("ann", {}, ANN, ("why", None)),
        ("ann", {"audience": ANN}, ANN, ("", None)),
        ("ann", {"audience": ANN, "agents_words": False}, ANN, ("", "how")),
        ("ann", {"room": "approvals"}, EVERYONE, ("why", "how")),
        ("bob", {"room": "approvals"}, EVERYONE, ("", None)),
        ("ann", {"room": None, "asked_in": None}, EVERYONE, ("why", "how")),
        ("bob", {"room": None, "asked_in": None}, EVERYONE, ("", None)),
        ("bob", {"room": None, "asked_in": None, "asker": None}, EVERYONE, ("why", "how")),
    ],
)
def test_what_a_phone_may_say(user, changes, proposer, heard):
    spoken = privacy.as_spoken_to(user, proposal(**SAID | changes), [task(audience=proposer)])
    assert (spoken.evidence, spoken.result) == heard


def command(webhook):
    return task(origin=Origin.COMMAND, context={"webhook": webhook})


@pytest.mark.parametrize(
    ("joiner", "opener", "changes", "undecided", "decided"),
    [
        (task(), task(), {}, True, True),
        (task(origin=Origin.CAPTURE), task(), {}, True, True),
        (task("bob"), task(), {}, True, False),
        (task("bob", thread=5), task(), {}, False, False),
        (task("bob", audience=BOB), task(), {}, False, False),
        (task("bob"), task(audience=ANN), {}, False, False),
        (task("bob"), task(), {"audience": ANN}, False, False),
        (task("bob"), task(), {"room": "approvals"}, False, False),
        (task(room="other"), task(), {}, False, False),
        (task("bob", room=None), task(room=None), {"room": None, "asked_in": None}, False, False),
        (command("van"), task(), {}, False, False),
        (task(), command("van"), {}, False, False),
        (command("van"), command("van"), {}, True, True),
        (command("van"), command("car"), {}, False, False),
    ],
)
def test_who_may_join_a_proposal(joiner, opener, changes, undecided, decided):
    assert privacy.may_join(joiner, proposal(**changes), opener, is_undecided=True) == undecided
    assert privacy.may_join(joiner, proposal(**changes), opener, is_undecided=False) == decided
