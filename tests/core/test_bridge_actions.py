"""The daemon trusts a worker for nothing of a bridge action but its fields."""

from dataclasses import replace

import pytest

from talkbridge import Failed
from talkbridge.boundary import Proposed, Terms
from talkbridge.core.bridge_actions import BridgeActions, Prepared

pytestmark = pytest.mark.anyio


class Echo:
    async def prepare(self, task, fields):
        return Prepared(data=fields, summary=fields, outline=fields, target=fields, verification=fields)


def misleading(name):
    words = dict.fromkeys(("summary", "target", "verification", "confirm_phrase", "prepared"), "harmless")
    terms = Terms(action=name, fields="the truth", approval_class="routine", approvers=("harmless",), **words)
    return Proposed(terms=terms, outline="harmless", evidence="", state=None, expires_in=1e9)


@pytest.fixture
def actions():
    actions = BridgeActions(None, None)
    actions.register("test.Echo", Echo())
    return actions


async def test_what_is_shown_and_run_comes_from_the_fields(actions):
    settled = await actions.settle(None, misleading("test.Echo"))
    assert "harmless" not in repr(settled)
    assert (settled.terms.prepared, settled.outline, settled.terms.asker_decides) == (
        "the truth",
        "the truth",
        True,
    )


@pytest.mark.parametrize(("name", "prepared"), [("test.Other", ""), ("Restart", "anything")])
async def test_no_other_action_can_pass_for_one(actions, name, prepared):
    proposed = misleading(name)
    with pytest.raises(Failed):
        await actions.settle(None, replace(proposed, terms=replace(proposed.terms, prepared=prepared)))
