"""The commands that the bridge answers itself."""

import pytest

from tests.support.doubles.proxy import Answer
from tests.support.ops import quiet

pytestmark = [pytest.mark.simulator, pytest.mark.chat_style]


@pytest.mark.parametrize("someone_joins", [False, True])
def test_pending_lists_other_rooms_only_if_the_asker_is_still_alone_when_it_is_sent(
    harness, ops, someone_joins
):
    alone = harness.alice.create_room("alone", harness.bot)
    harness.config["rooms"]["alone"] = {"token": alone, "agent": "ops", "style": "chat"}
    harness.start(quiet(ops))
    harness.ask(harness.bob, "restart web-1")
    failing = harness.proxy.fail(Answer(502), method="POST", path=f"/chat/{alone}", times=None)
    pending = harness.alice.post(alone, "pending")
    failing.wait()
    if someone_joins:
        harness.alice.add(alone, harness.moe)
    failing.lift()
    assert ("web-1" in harness.answer_to(pending, harness.alice, alone).text) is not someone_joins
