"""An action that is too long for a message."""

import json

import pytest

from talkbridge import Action, Agent, Proposal
from talkbridge.language.catalogue import catalogue
from talkbridge.talk.posting.terms_file import terms_text
from tests.support.phones import said
from tests.support.saying import contains, saying

TEXT = "".join(f"line {number:04} of plan\n" for number in range(476)) + "the very end"


def writer(written):
    class Write(Action):
        content: str
        summary = "write"

        def check(self):
            return True

        def run(self):
            written.append(self.content)

    return Agent(lambda request: Proposal(Write(target="plan.md", content=TEXT)), actions=[Write])


def test_the_file_shows_every_value_and_hides_nothing():
    fields = {"a": {"text": "x\n\tmode: 1\r\u202epаy", "list": [1, {}], "b:\nc": None}}  # noqa: RUF001
    assert terms_text(7, json.dumps(fields), catalogue()).splitlines()[2:] == [
        "a.text:",
        "| x",
        "| \tmode: 1[U+000D][U+202E]p[U+0430]y",
        "a.list[0]: 1",
        "a.list[1]: {}",
        'a."b:\\nc": null',
    ]


@pytest.mark.parametrize("style", ["chat", "snag"])
def test_all_of_it_comes_as_a_file_and_that_is_what_runs(dialogue, style):
    written = []
    chat = dialogue(writer(written), style=style)
    exchange = chat.say("write it")
    [shown], [file] = exchange.proposals, exchange.files
    assert (len(TEXT), len(shown.text) < 1000, "Reply go" in shown.text) == (8580, True, False)
    assert "".join(f"| {line}\n" for line in TEXT.split("\n")) in file.data.decode()
    assert not chat.restart().files
    chat.approve()
    assert written == [TEXT]


@pytest.mark.chat_style
def test_a_phone_cannot_approve_it_and_the_room_can(harness):
    written = []
    harness.serve_api()
    harness.start(writer(written))
    phone = harness.phone(harness.alice.id)
    assert contains(harness.phone(harness.bob.id).ask("ops", "write it").text, saying("terms_file.no_room"))
    harness.bob.post(harness.room, "write it")
    file = harness.wait_for_row(lambda row: "file" in row.parameters, person=harness.alice)
    assert (b"the very end" in harness.alice.download(file), bool(file.parent_id)) == (True, True)
    [item] = phone.attention()
    assert said(phone.decide(item.get("approval", item))) == (409, saying("refusal.abridged"))
    harness.alice.react(harness.room, file.parent_id, "👍")
    harness.wait_for_store(lambda store: store.proposals.get(1).state == "done")
    assert written == [TEXT]


@pytest.mark.chat_style
def test_no_approval_counts_without_the_file_and_a_lost_file_withdraws_it(harness):
    harness.nextcloud.set_quota(harness.bot, 1)
    harness.start(writer([]))
    harness.bob.post(harness.room, "write it")
    harness.wait_for_store(lambda store: any(file.reason for file in store.copies.terms_files(1)))
    assert harness.ask(harness.alice, "go 1").text == saying("terms_file.not_yet")
    store = harness.core.store
    harness.bridge.call(lambda _: store.posts.end(store.copies.terms_files(1)[0], "abandoned"))
    harness.wait_for_store(lambda store: store.proposals.get(1).state == "withdrawn")
