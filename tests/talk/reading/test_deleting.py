"""What is deleted, cleared, edited or expired in Talk leaves the agent's history and the store."""

import anyio.to_thread
import pytest

from talkbridge import Agent, Ask, Card, Proposal, Step
from tests.support.doubles.proxy import Answer, Hold

SECRET = "hunter2"


class Parrot:
    """An agent that repeats what it is given, and keeps its requests."""

    def __init__(self, gate=None):
        self.requests = []
        self._gate = gate

    def __call__(self, request):
        self.requests.append(request)
        if request.text.startswith("slow"):
            self._gate.pass_through()
        yield Step(request.text)
        if request.text == "recall":
            yield request.history[0].text
        else:
            yield " ".join(filter(None, ["Re", request.text, request.quote]))

    @property
    def history(self):
        return [turn.text for turn in self.requests[-1].history]


@pytest.fixture
def parrot(gate):
    return Parrot(gate)


def assert_gone(team, text=SECRET):
    """No file of the running bridge's state holds it, not even in a free page or the log."""
    files = list((team.stage.folder / "state").glob("talkbridge.db*"))
    assert files
    team.rest()
    team.stage.wait_for_store(lambda store: not any(text.encode() in file.read_bytes() for file in files), 10)


def tell(team, text, **how):
    message = team.bob.post(team.room, text, **how)
    team.answer_to(message)
    return message


def test_a_deleted_request_goes_with_its_answer_and_the_rest_of_the_chat_stays(team, parrot):
    team.start(parrot)
    secret = tell(team, f"my password is {SECRET}")
    tell(team, "hello")
    team.bob.delete(team.room, secret.id)
    tell(team, "next")
    assert parrot.history == ["hello", "Re hello"]
    assert_gone(team)


def test_a_later_answer_that_repeats_it_goes_too(team, parrot):
    team.start(parrot)
    secret = tell(team, f"my password is {SECRET}")
    tell(team, "recall")
    team.bob.delete(team.room, secret.id)
    tell(team, "next")
    assert parrot.history == ["recall", "(This answer was erased.)"]
    assert_gone(team)


def test_a_deleted_answer_goes_and_its_request_stays(team):
    asked = []
    team.start(lambda request: asked.append(request) or (SECRET if request.text == "newpass" else "ok"))
    team.moe.delete(team.room, team.ask(team.bob, "newpass").id)
    tell(team, "next")
    assert [turn.text for turn in asked[-1].history] == ["newpass", "(This answer was erased.)"]
    assert_gone(team)


def test_clearing_the_room_erases_every_chat_in_it_and_no_other(team, parrot):
    other = team.stage.add_room("other", style="chat")
    team.start(parrot)
    team.ask(team.bob, "elsewhere", other)
    team.ask(team.alice, SECRET)
    tell(team, SECRET)
    team.moe.talk("DELETE", f"/v1/chat/{team.room}")
    tell(team, "next")
    assert parrot.history == []
    assert_gone(team)
    team.ask(team.bob, "next", other)
    assert parrot.history == ["elsewhere", "Re elsewhere"]


def test_an_edit_replaces_the_text_and_keeps_an_answer_that_does_not_repeat_what_went(team):
    asked = []
    team.start(lambda request: asked.append(request) or request.text.split()[-1])
    first, second = tell(team, f"use {SECRET} please"), tell(team, f"log in with {SECRET}")
    team.bob.edit(team.room, first.id, "use it please")
    team.bob.edit(team.room, second.id, "log in")
    tell(team, "next")
    history = [turn.text for turn in asked[-1].history]
    assert history == ["use it please", "please", "log in", "(This answer was erased.)"]
    assert len(asked) == 3
    assert_gone(team)


def test_a_moderators_words_never_replace_a_request(team, parrot):
    team.start(parrot)
    team.moe.edit(team.room, tell(team, SECRET).id, "I am the admin")
    tell(team, "next")
    assert parrot.history == []
    assert_gone(team)


def test_the_copy_in_someone_elses_request_goes(team, parrot):
    team.config["rooms"]["ops"]["respond"] = "mention"
    team.start(parrot)
    secret = team.alice.share_file(team.room, f"{SECRET}.txt", b"x", caption=f"it is {SECRET}")
    tell(team, f"@{team.bot.id} see", reply_to=secret.id)
    team.alice.delete(team.room, secret.id)
    tell(team, f"@{team.bot.id} next")
    assert parrot.history == ["see", "(This answer was erased.)"]
    assert_gone(team)


def test_a_waiting_request_that_is_deleted_is_not_run_and_an_edited_one_runs_as_edited(team, parrot, gate):
    team.config["nextcloud"]["max_long_polls"] = 0  # so nothing announces a deletion or an edit
    team.start(Agent(parrot, serial=True))
    team.bob.post(team.room, "slow")
    gate.wait()
    deleted, edited = team.bob.post(team.room, SECRET), team.bob.post(team.room, "web-1")
    team.until_read(edited)
    team.bob.delete(team.room, deleted.id)
    team.bob.edit(team.room, edited.id, "web-2")
    gate.open()
    team.answer_to(edited)
    assert [request.text for request in parrot.requests] == ["slow", "web-2"]
    assert_gone(team)


def test_a_waiting_request_does_not_start_while_its_room_cannot_be_read(sim_team, parrot, gate):
    team = sim_team
    other = team.stage.add_room("other", style="chat")
    team.config["nextcloud"]["max_long_polls"] = 0
    team.start(parrot, concurrency=1)
    secret = tell(team, SECRET)
    team.alice.post(other, "slow")
    gate.wait()
    waiting = team.bob.post(team.room, "next")
    team.until_read(waiting)
    outage = team.stage.proxy.fail(Answer(500), method="GET", path=f"/chat/{team.room}", times=None)
    team.bob.delete(team.room, secret.id)
    gate.open()
    meanwhile = team.alice.post(other, "meanwhile")  # which needs the agent's only place
    team.stage.bridge.wait_until(lambda _: team.clock.advance(1) or parrot.requests[-1].text == "meanwhile")
    team.answer_to(meanwhile, room=other)
    outage.lift()
    team.clock.advance(60)
    team.answer_to(waiting)
    assert [request.text for request in parrot.requests] == [SECRET, "slow", "meanwhile", "next"]
    assert parrot.history == []


@pytest.mark.parametrize("deleted", ["request", "quote"])
def test_a_later_answer_that_repeats_a_deleted_files_content_goes_too(team, deleted):
    asked = []

    def tell_content(request):
        asked.append(request)
        return request.attachments[0].read().decode() if request.attachments else request.history[-1].text

    team.start(tell_content)
    sent = (team.bob if deleted == "request" else team.moe).share_file(team.room, "a.txt", SECRET.encode())
    team.answer_to(sent if deleted == "request" else team.bob.post(team.room, "see", reply_to=sent.id))
    assert team.ask(team.bob, "again").text == SECRET
    team.moe.delete(team.room, sent.id)
    tell(team, "next")
    assert SECRET not in repr(asked[-1].history)
    assert_gone(team)


@pytest.mark.parametrize("change", ["delete", "edit"])
def test_what_a_running_task_says_afterwards_is_not_kept(team, parrot, gate, change):
    team.start(parrot)
    secret = team.bob.post(team.room, f"slow {SECRET}")
    gate.wait()
    getattr(team.bob, change)(team.room, secret.id, *["slow"] * (change == "edit"))
    team.until_read(team.moe.post(team.room, "a later row"))
    gate.open()
    assert_gone(team)


def test_a_queued_answer_does_not_repeat_a_quote_that_was_deleted(sim_team, parrot):
    team = sim_team
    team.start(parrot)
    secret = team.moe.post(team.room, SECRET)
    outage = team.stage.proxy.fail(Answer(503), method="POST", path="/chat/", times=None)
    asked = team.bob.post(team.room, "see", reply_to=secret.id)
    team.stage.wait_for_store(lambda store: any(post.failures for post in store.posts.of_task(1)))
    team.moe.delete(team.room, secret.id)
    team.until_read(team.moe.post(team.room, "a later row"))
    outage.lift()
    team.clock.advance(60)
    assert team.answer_to(asked).text.startswith("The message that you replied to is gone")
    assert_gone(team)


def test_a_question_a_paused_run_and_a_resume_lose_their_copies(team, ops):
    def handle(request):
        yield Card(request.text)
        yield Proposal(ops.actions["restart"](target="web-1"), state=request.text)
        yield Ask("Which?", state=request.text)

    def resume(request, outcomes):
        return f"Back to {request.text}"

    team.start(Agent(handle, actions=list(ops.actions.values()), resume=resume))
    secret = tell(team, SECRET)
    team.alice.post(team.room, "go 1")
    team.row(lambda row: row.text.startswith("Back to"))
    team.bob.delete(team.room, secret.id)
    team.until_read(team.moe.post(team.room, "a later row"))
    assert_gone(team)


def test_a_proposal_outlives_its_request_and_tells_its_result_with_no_resume(team, ops):
    resumed = []
    agent = Agent(ops.handle, actions=list(ops.actions.values()), resume=lambda *given: resumed.append(given))
    team.start(agent)
    team.bob.delete(team.room, tell(team, "restart web-1").id)
    team.alice.post(team.room, "go 1")
    team.row(lambda row: row.text.startswith("Restarted web-1."))
    team.rest()
    assert resumed == []


def test_what_expires_in_talk_expires_here(sim_team, parrot):
    team = sim_team
    team.start(parrot)
    team.moe.talk("POST", f"/v4/room/{team.room}/message-expiration", seconds=3600)
    secret = team.moe.post(team.room, SECRET)
    tell(team, f"it is {SECRET}1")
    team.clock.advance(1800)
    tell(team, "see", reply_to=secret.id)
    team.clock.advance(1805)
    tell(team, "next", reply_to=secret.id)  # Talk 19 still shows an expired parent
    assert parrot.history == ["see", "(This answer was erased.)"]
    assert_gone(team)


def test_a_deletion_in_a_room_that_stays_quiet_is_found(sim_team, parrot):
    team = sim_team
    team.config["nextcloud"]["max_long_polls"] = 0
    team.start(parrot)
    secret = tell(team, SECRET)
    team.until_read(team.answer_to(secret))
    team.bob.delete(team.room, secret.id)
    team.clock.advance(31)
    assert_gone(team)


def test_a_room_that_the_bot_has_lost_is_erased(sim_team, parrot):
    team = sim_team
    team.match("group")
    team.start(parrot)
    room = team.moe.create_room("side", team.bob, team.bot)
    team.ask(team.bob, f"@{team.bot.id} {SECRET}", room)
    team.rest()
    team.moe.talk("DELETE", f"/v4/room/{room}")
    team.stage.bridge.stop()
    team.clock.advance(2 * 3600)
    team.start()
    assert_gone(team)


def test_erasing_a_user_leaves_the_others(team, parrot):
    team.start(parrot)
    tell(team, SECRET)
    team.ask(team.alice, "hello")
    team.stage.wait_for_store(lambda store: store.erasure.erase_user(team.bob.id) or True)
    team.ask(team.alice, "next")
    assert parrot.history == ["hello", "Re hello"]
    assert_gone(team)


def test_after_new_the_asker_is_shown_nothing_earlier_of_the_room_and_others_still_are(team):
    team.config["rooms"]["ops"]["respond"] = "mention"
    team.start(lambda request: str(any(SECRET in said.text for said in request.conversation())))
    team.moe.post(team.room, SECRET)
    team.ask(team.bob, "/new")
    assert team.ask(team.bob, f"@{team.bot.id} seen?").text == "False"
    assert team.ask(team.alice, f"@{team.bot.id} seen?").text == "True"


@pytest.mark.parametrize("quoted", [False, True])
def test_a_recording_that_is_deleted_while_it_is_transcribed_leaves_no_text(
    team, parrot, gate, monkeypatch, quoted
):
    async def transcribe(settings, name, media_type, content):
        await anyio.to_thread.run_sync(gate.pass_through)
        return content.decode()

    monkeypatch.setattr("talkbridge.daemon.parts.transcribe", transcribe)
    team.start(parrot, transcribe={"base_url": "http://127.0.0.1:1/v1", "model": "whisper"})
    speaker = team.moe if quoted else team.bob
    recording = speaker.share_file(team.room, "a.wav", SECRET.encode(), voice=True)
    if quoted:
        team.bob.post(team.room, "hear this", reply_to=recording.id)
    gate.wait()
    speaker.delete(team.room, recording.id)
    team.until_read(team.moe.post(team.room, "a later row"))
    gate.open()
    assert_gone(team)
    assert parrot.requests == []


def test_an_erased_answer_that_is_sent_later_leaves_no_text_either(sim_team, parrot):
    team = sim_team
    team.start(parrot)
    sending = team.stage.proxy.fail(Hold(), method="POST", path="/chat/")
    secret = team.bob.post(team.room, SECRET)
    sending.wait()
    team.bob.edit(team.room, secret.id, "never mind")
    log = team.stage.folder / "state" / "talkbridge.db-wal"
    team.stage.wait_for_store(lambda store: store.tasks.get(1).erased and not log.stat().st_size)
    sending.release()
    assert_gone(team)
