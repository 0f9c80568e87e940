"""A style is added with one file, `toy_style.py`, and one line that names it."""

import pytest

from talkbridge.common.styles import STYLES
from talkbridge.config import ConfigError, load_config
from talkbridge.language import Message, english
from talkbridge.store.operations import ReferralContent
from tests.support.ops import DONE, quiet
from tests.talk.styles.toy_style import ShoutingStyle


def test_a_third_style_answers_proposes_and_takes_a_decision(harness, ops, monkeypatch):
    harness.config["rooms"]["ops"]["style"] = "shouting"
    with pytest.raises(ConfigError, match="'snag' or 'chat'"):
        load_config(harness.write_config())

    monkeypatch.setitem(STYLES, "shouting", "tests.talk.styles.toy_style:ShoutingStyle")
    harness.start(quiet(ops))
    assert harness.ask(harness.bob, "ping").text == "YOU SAID PING"
    proposal = harness.ask(harness.bob, "restart web-1")
    assert proposal.text == "MAY I RESTART THE WEB CONTAINER FOR WEB-1?"
    assert harness.ask(harness.alice, "go 1").text == "THUMBS ONLY"
    assert ops.ran == []
    harness.alice.react(harness.room, proposal.id, "👍")
    harness.wait_for_message(DONE.upper())
    assert ops.ran == ["web-1"]


def test_a_style_cannot_show_a_private_answer_by_putting_it_in_a_referral(harness, ops, monkeypatch):
    def task_ended(self, queue, task):
        queue.for_task(task, ReferralContent(1, task.answer))

    monkeypatch.setitem(STYLES, "shouting", "tests.talk.styles.toy_style:ShoutingStyle")
    monkeypatch.setattr(ShoutingStyle, "task_ended", task_ended)
    harness.config["rooms"]["ops"]["style"] = "shouting"
    harness.agent_config["sensitivity"] = "private"
    harness.start(ops.agent)
    harness.ask(harness.bob, "restart web-1")
    harness.wait_until_idle()
    assert harness.bot_texts()[1:] == [english(Message("post.withheld")).upper()]
