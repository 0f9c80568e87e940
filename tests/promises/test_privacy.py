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


def through_a_room(team, room):
    """Ask and approve, and return all that the room then holds."""
    team.alice.post(room, "open up")
    team.row(lambda row: "go 1" in row.text, room=room, person=team.alice)
    team.rest()
    team.alice.post(room, "go 1")
    team.stage.wait_for_store(lambda store: store.proposals.get(1).ended_at)
    team.rest()
    return repr(team.alice.history(room))


@pytest.mark.parametrize("style", ["snag", "chat"])
@pytest.mark.parametrize("room", ["shared", "public", "listable", "alone"])
def test_in_a_room_it_is_shown_only_where_nobody_else_can_read(sim_team, style, room):
    team = sim_team
    token = team.room if room == "shared" else team.alice.create_room("mine", team.bot)
    {"public": team.alice.make_public, "listable": team.alice.make_listable}.get(room, str)(token)
    team.config["rooms"]["ops"] |= {"token": token, "style": style}
    team.start(AGENT)
    shown = through_a_room(team, token)
    assert [name for name in OUTPUTS if f"{SECRET}-{name}" in shown] == (OUTPUTS if room == "alone" else [])
    assert "nlock the door for front" in shown
    assert (SECRET in shown, "withheld" in shown) == (room == "alone", room != "alone")


@pytest.mark.parametrize("style", ["snag", "chat"])
def test_the_progress_of_private_work_is_not_shown(sim_team, gate, style):
    def slow(request):
        yield Step(SECRET)
        yield Plan([SECRET])
        gate.pass_through()

    sim_team.config["rooms"]["ops"]["style"] = style
    sim_team.start(slow, sensitivity="private")
    sim_team.alice.post(sim_team.room, "think")
    gate.wait()
    sim_team.clock.advance(10)
    sim_team.until_posted(task=1)
    gate.open()
    assert SECRET not in repr(sim_team.said())


@pytest.mark.parametrize("style", ["snag", "chat"])
def test_the_approval_room_sees_only_the_terms_of_work_that_is_not_even_private(sim_team, style):
    team = sim_team
    team.config["rooms"]["ops"]["style"] = style
    team.match("direct")
    team.start(
        Agent(lambda request: Proposal(Unlock(target="front"), request.text), actions=[Unlock]),
        approval_room="ops",
    )
    chat = team.bob.direct_chat(team.bot)
    team.ask(team.bob, SECRET, chat)
    team.row(lambda row: "go 1" in row.text)
    team.alice.post(team.room, "go 1")
    team.row(lambda row: f"{SECRET}-result" in row.text, room=chat, person=team.bob)
    shown = repr(team.said())
    assert (SECRET in shown, team.bob.id in shown) == (False, True)


def test_over_the_api_it_is_marked_private_and_an_approver_hears_only_the_terms(sim, phone_of):
    sim.start(AGENT)
    asker, approver = phone_of(sim.bob), phone_of(sim.alice)
    task = asker.ask("ops", "open up").json()["task"]
    assert (task["sensitivity"], SECRET in task["approval"]["spoken_prompt"]) == ("private", False)
    [approval] = approver.attention()
    assert SECRET not in json.dumps([approval, approver.decide(approval).json()])
    sim.bridge.wait_until(lambda bridge: bridge.core.is_idle)
    ended = asker.task(task["id"])
    assert (ended["sensitivity"], f"{SECRET}-result" in ended["text"]) == ("private", True)
    assert asker.get("chats")["chats"][0]["sensitivity"] == "private"


@pytest.mark.parametrize("channel", ["command", "capture", "schedule"])
def test_a_webhook_or_a_schedule_shows_nothing_in_its_room_or_its_response(sim_team, phone_of, channel):
    team, responses = sim_team, []
    if channel == "schedule":
        team.config["schedules"] = {
            "job": {"room": "ops", "cron": "* * * * *", "timezone": "UTC", "text": "x"}
        }
    else:
        team.config["webhooks"] = {
            "hook": {"kind": channel, "agent": "ops", "user": team.bob.id, "room": "ops", "secret": "k"}
        }
    team.start(AGENT)
    if channel == "schedule":
        team.stage.wait_for_store(lambda store: store.fact("schedule:job"))
        team.clock.advance(60)
    else:
        responses.append(getattr(phone_of(team.bob), channel)("hook", "k", "open up").text)
    team.row(lambda row: "go 1" in row.text)
    team.alice.post(team.room, "go 1")
    team.stage.wait_for_store(lambda store: store.proposals.get(1).ended_at)
    team.rest()
    assert SECRET not in repr([responses, team.moe.history(team.room)])


def test_outputs_that_are_returned_together_are_private_together(sim_team):
    sim_team.start(lambda request: [Card(SECRET), Reply(SECRET, sensitivity="private")])
    sim_team.ask(sim_team.bob, "code")
    assert SECRET not in repr(sim_team.said())


def test_a_private_answer_is_left_out_of_later_history(dialogue):
    def agent(request):
        return Reply(SECRET, sensitivity="private") if request.text == "code" else repr(request.history)

    chat = dialogue(agent)
    assert chat.say("code").private
    assert chat.say("again").reply in ("[]", "()")


def test_a_result_that_is_sent_again_is_withheld_from_someone_who_has_come_in_since(sim_team, ops, gate):
    team = sim_team
    room = team.alice.create_room("mine", team.bot)
    team.config["rooms"]["ops"] |= {"token": room, "style": "snag"}
    ops.run = gate.pass_through
    team.start(ops.agent, sensitivity="private")
    team.ask(team.alice, "restart web-1", room)
    team.alice.post(room, "go 1")
    gate.wait()
    team.clock.advance(20)  # so that the result is a notice
    team.row(lambda row: "Approved, running" in row.text, room=room, person=team.alice)
    fault = team.stage.proxy.fail(Answer(502), method="POST", body="Done:", times=None)
    gate.open()
    fault.wait()
    team.alice.add(room, team.moe)
    fault.lift()
    team.clock.advance(30)
    assert "Restarted" not in team.row(lambda row: row.text.startswith("Done:"), room=room).text
