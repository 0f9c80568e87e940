"""Private work, for every output on every channel."""

import json

import pytest

from talkbridge import (
    Action,
    Agent,
    Ask,
    Card,
    Confirmation,
    Failed,
    File,
    Notice,
    Plan,
    Proposal,
    Reply,
    Step,
)
from tests.support.doubles.proxy import Answer
from tests.support.saying import saying

pytestmark = pytest.mark.simulator

SECRET = "s3cret"


class Unlock(Action):
    summary = "unlock the door"

    def check(self):
        return True

    def run(self):
        return f"The code is {SECRET}-result."


def every_output(request):
    yield Reply(f"{SECRET}-reply", sensitivity="private", detail_url=f"https://example.com/{SECRET}-url")
    yield f"{SECRET}-text"
    yield Card(f"{SECRET}-card")
    yield Confirmation(f"{SECRET}-confirmation")
    yield Notice(f"{SECRET}-notice\nwith a second line")
    yield File(f"{SECRET}-file.txt", b"", caption=f"{SECRET}-caption")
    yield Step(f"{SECRET}-step")
    yield Plan([f"{SECRET}-plan"])
    yield Proposal(Unlock(target="front"), f"{SECRET}-evidence")
    yield Ask(f"{SECRET}-question", choices=[f"{SECRET}-choice"])


def resume(request, outcomes):
    yield Card(f"{SECRET}-resumed-card")
    raise Failed(f"{SECRET}-failure")


AGENT = Agent(every_output, actions=[Unlock], resume=resume)
OUTPUTS = [
    "reply",
    "url",
    "text",
    "card",
    "confirmation",
    "notice",
    "file",
    "caption",
    "evidence",
    "question",
    "choice",
    "result",
    "resumed-card",
    "failure",
]


def through_a_room(harness, room):
    """Ask and approve, and return all that the room then holds."""
    harness.alice.post(room, "open up")
    harness.wait_for_row(lambda row: "go 1" in row.text, room=room, person=harness.alice)
    harness.wait_until_idle()
    harness.alice.post(room, "go 1")
    harness.wait_for_store(lambda store: store.proposals.get(1).ended_at)
    harness.wait_until_idle()
    return repr(harness.alice.history(room))


@pytest.mark.parametrize("style", ["snag", "chat"])
@pytest.mark.parametrize("room", ["shared", "public", "listable", "alone"])
@pytest.mark.chat_style
def test_in_a_room_it_is_shown_only_where_nobody_else_can_read(harness, style, room):
    token = harness.room if room == "shared" else harness.alice.create_room("mine", harness.bot)
    {"public": harness.alice.make_public, "listable": harness.alice.make_listable}.get(room, str)(token)
    harness.config["rooms"]["ops"] |= {"token": token, "style": style}
    harness.start(AGENT)
    shown = through_a_room(harness, token)
    assert [name for name in OUTPUTS if f"{SECRET}-{name}" in shown] == (OUTPUTS if room == "alone" else [])
    assert saying("terms.with_target", summary="unlock the door", target="front").lower() in shown.lower()
    assert (SECRET in shown, saying("post.withheld") in shown) == (room == "alone", room != "alone")


@pytest.mark.parametrize("style", ["snag", "chat"])
@pytest.mark.chat_style
def test_the_progress_of_private_work_is_not_shown(harness, gate, style):
    def slow(request):
        yield Step(SECRET)
        yield Plan([SECRET])
        gate.pass_through()

    harness.config["rooms"]["ops"]["style"] = style
    harness.start(slow, sensitivity="private")
    harness.alice.post(harness.room, "think")
    gate.wait()
    harness.clock.advance(10)
    harness.wait_until_posted(task=1)
    gate.open()
    assert SECRET not in repr(harness.bot_texts())


@pytest.mark.parametrize("style", ["snag", "chat"])
@pytest.mark.chat_style
def test_the_approval_room_sees_only_the_terms_of_work_that_is_not_even_private(harness, style):
    harness.config["rooms"]["ops"]["style"] = style
    harness.match_rooms("direct")
    harness.start(
        Agent(lambda request: Proposal(Unlock(target="front"), request.text), actions=[Unlock]),
        approval_room="ops",
    )
    chat = harness.bob.direct_chat(harness.bot)
    harness.ask(harness.bob, SECRET, chat)
    harness.wait_for_row(lambda row: "go 1" in row.text)
    harness.alice.post(harness.room, "go 1")
    harness.wait_for_row(lambda row: f"{SECRET}-result" in row.text, room=chat, person=harness.bob)
    shown = repr(harness.bot_texts())
    assert (SECRET in shown, harness.bob.id in shown) == (False, True)


def test_over_the_api_it_is_marked_private_and_an_approver_hears_only_the_terms(harness, phone_of):
    harness.start(AGENT)
    asker, approver = phone_of(harness.bob), phone_of(harness.alice)
    task = asker.ask("ops", "open up").json()["task"]
    assert (task["sensitivity"], SECRET in task["approval"]["spoken_prompt"]) == ("private", False)
    [approval] = approver.attention()
    assert SECRET not in json.dumps([approval, approver.decide(approval).json()])
    harness.bridge.wait_until(lambda bridge: bridge.core.is_idle)
    ended = asker.task(task["id"])
    assert (ended["sensitivity"], f"{SECRET}-result" in ended["text"]) == ("private", True)
    assert asker.get("chats")["chats"][0]["sensitivity"] == "private"


@pytest.mark.parametrize("channel", ["command", "capture", "schedule"])
@pytest.mark.chat_style
def test_a_webhook_or_a_schedule_shows_nothing_in_its_room_or_its_response(harness, phone_of, channel):
    responses = []
    if channel == "schedule":
        harness.config["schedules"] = {
            "job": {"room": "ops", "cron": "* * * * *", "timezone": "UTC", "text": "x"}
        }
    else:
        harness.config["webhooks"] = {
            "hook": {"kind": channel, "agent": "ops", "user": harness.bob.id, "room": "ops", "secret": "k"}
        }
    harness.start(AGENT)
    if channel == "schedule":
        harness.wait_for_store(lambda store: store.fact("schedule:job"))
        harness.clock.advance(60)
    else:
        responses.append(getattr(phone_of(harness.bob), channel)("hook", "k", "open up").text)
    harness.wait_for_row(lambda row: "go 1" in row.text)
    harness.alice.post(harness.room, "go 1")
    harness.wait_for_store(lambda store: store.proposals.get(1).ended_at)
    harness.wait_until_idle()
    assert SECRET not in repr([responses, harness.moe.history(harness.room)])


@pytest.mark.chat_style
def test_outputs_that_are_returned_together_are_private_together(harness):
    harness.start(lambda request: [Card(SECRET), Reply(SECRET, sensitivity="private")])
    harness.ask(harness.bob, "code")
    assert SECRET not in repr(harness.bot_texts())


def test_a_private_answer_is_left_out_of_later_history(dialogue):
    def agent(request):
        return Reply(SECRET, sensitivity="private") if request.text == "code" else repr(request.history)

    chat = dialogue(agent)
    assert chat.say("code").private
    assert chat.say("again").reply in ("[]", "()")


@pytest.mark.chat_style
def test_a_result_that_is_sent_again_is_withheld_from_someone_who_has_come_in_since(harness, ops, gate):
    room = harness.alice.create_room("mine", harness.bot)
    harness.config["rooms"]["ops"] |= {"token": room, "style": "snag"}
    ops.run = gate.pass_through
    harness.start(ops.agent, sensitivity="private")
    harness.ask(harness.alice, "restart web-1", room)
    harness.alice.post(room, "go 1")
    gate.wait()
    harness.clock.advance(20)  # so that the result is a notice
    harness.wait_for_row(lambda row: "Approved, running" in row.text, room=room, person=harness.alice)
    fault = harness.proxy.fail(Answer(502), method="POST", body="Done:", times=None)
    gate.open()
    fault.wait()
    harness.alice.add(room, harness.moe)
    fault.lift()
    harness.clock.advance(30)
    assert "Restarted" not in harness.wait_for_row(lambda row: row.text.startswith("Done:"), room=room).text
