"""A style is added with one file, `toy_style.py`, and one line that names it."""

import pytest

from talkbridge.config import ConfigError, load_config
from talkbridge.config.styles import STYLES
from tests.support.ops import DONE, quiet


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
