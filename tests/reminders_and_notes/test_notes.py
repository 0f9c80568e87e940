"""`request.notes`, and the words that show and erase them."""

import pytest

from talkbridge import Failed
from talkbridge.language import Message, english
from talkbridge.sdk.reminders_and_notes import LARGEST_NOTES
from tests.support.previews import previewed


def agent(request):
    verb, _, rest = request.text.partition(" ")
    if verb in ("like", "fail"):
        request.notes.setdefault("likes", []).append(rest)
    if verb == "fail":
        raise Failed("no")
    if verb == "break":
        request.notes["bad"] = {"set": {1}, "large": "x" * LARGEST_NOTES}[rest]
    return f"[{', '.join(request.notes.get('likes', ()))}]"


def test_each_person_has_their_own_and_they_last(dialogue):
    room = dialogue(agent, style="chat")
    room.say("like tea")
    room.say("fail jam")
    room.say("like rum", user="bob").expect("[rum]")
    room.restart()
    room.say("what").expect("[tea, jam]")
    shown = room.say("notes").expect("tea")
    assert shown.private
    assert "rum" not in shown.reply
    room.say("forget notes")
    assert room.say("notes").reply == english(Message("notes.none"))
    room.say("what").expect("[]")
    room.say("what", user="bob").expect("[rum]")


@pytest.mark.parametrize("how", ["set", "large"])
def test_a_change_that_cannot_be_kept_fails_and_leaves_the_rest(dialogue, how):
    room = dialogue(agent)
    room.say("like tea")
    assert room.say(f"break {how}").expect("not kept").failed
    room.say("what").expect("[tea]")


def test_the_list_has_no_link_that_talk_would_fetch(dialogue):
    def agent(request):
        request.notes["see https://x.example/a now"] = "open https://x.example/b or ![c](https://x.example/c)"
        request.notes["more"] = ["and https://x.example/d too", "line\nhttps://x.example/e\nline"]

    chat = dialogue(agent, style="chat")
    chat.say("keep these")
    listed = chat.say("notes").reply
    assert (listed.count("x.example"), previewed(listed)) == (5, [])
