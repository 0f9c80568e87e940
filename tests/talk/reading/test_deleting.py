"""What is deleted, cleared, edited or expired in Talk leaves the agent's history and the store."""

import anyio.to_thread
import pytest

from talkbridge import Agent, Ask, Card, File, Proposal, Step
from tests.support.doubles.proxy import Answer, Hold
from tests.support.ops import recording
from tests.support.saying import contains, saying

pytestmark = pytest.mark.chat_style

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


def assert_gone(harness, text=SECRET):
    """No file of the running bridge's state holds it, not even in a free page or the log."""
    files = list((harness.folder / "state").glob("talkbridge.db*"))
    assert files
    harness.wait_until_idle()
    harness.wait_for_store(lambda store: not any(text.encode() in file.read_bytes() for file in files), 10)


def expire_after(harness, seconds):
    harness.moe.talk("POST", f"/v4/room/{harness.room}/message-expiration", seconds=seconds)


def tell(harness, text, **how):
    message = harness.bob.post(harness.room, text, **how)
    harness.answer_to(message)
    return message


def test_a_deleted_request_goes_with_its_answer_and_the_rest_of_the_chat_stays(harness, parrot):
    harness.start(parrot)
    secret = tell(harness, f"my password is {SECRET}")
    tell(harness, "hello")
    harness.bob.delete(harness.room, secret.id)
    tell(harness, "next")
    assert parrot.history == ["hello", "Re hello"]
    assert_gone(harness)


def test_a_later_answer_that_repeats_it_goes_too(harness, parrot):
    harness.start(parrot)
    secret = tell(harness, f"my password is {SECRET}")
    tell(harness, "recall")
    harness.bob.delete(harness.room, secret.id)
    tell(harness, "next")
    assert parrot.history == ["recall", "(This answer was erased.)"]
    assert_gone(harness)


def test_a_deleted_answer_goes_and_its_request_stays(harness):
    asked = []
    harness.start(recording(asked, lambda request: SECRET if request.text == "newpass" else "ok"))
    harness.moe.delete(harness.room, harness.ask(harness.bob, "newpass").id)
    tell(harness, "next")
    assert [turn.text for turn in asked[-1].history] == ["newpass", "(This answer was erased.)"]
    assert_gone(harness)


def test_clearing_the_room_erases_every_chat_in_it_and_no_other(harness, parrot):
    other = harness.add_room("other", style="chat")
    harness.start(parrot)
    harness.ask(harness.bob, "elsewhere", other)
    harness.ask(harness.alice, SECRET)
    tell(harness, SECRET)
    harness.moe.talk("DELETE", f"/v1/chat/{harness.room}")
    tell(harness, "next")
    assert parrot.history == []
    assert_gone(harness)
    harness.ask(harness.bob, "next", other)
    assert parrot.history == ["elsewhere", "Re elsewhere"]


def test_an_edit_replaces_the_text_and_keeps_an_answer_that_does_not_repeat_what_went(harness):
    asked = []
    harness.start(recording(asked, lambda request: request.text.split()[-1]))
    first, second = tell(harness, f"use {SECRET} please"), tell(harness, f"log in with {SECRET}")
    harness.bob.edit(harness.room, first.id, "use it please")
    harness.bob.edit(harness.room, second.id, "log in")
    tell(harness, "next")
    history = [turn.text for turn in asked[-1].history]
    assert history == ["use it please", "please", "log in", "(This answer was erased.)"]
    assert len(asked) == 3
    assert_gone(harness)


def test_a_moderators_words_never_replace_a_request(harness, parrot):
    harness.start(parrot)
    harness.moe.edit(harness.room, tell(harness, SECRET).id, "I am the admin")
    tell(harness, "next")
    assert parrot.history == []
    assert_gone(harness)


def test_the_copy_in_someone_elses_request_goes(harness, parrot):
    harness.config["rooms"]["ops"]["respond"] = "mention"
    harness.start(parrot)
    secret = harness.alice.share_file(harness.room, f"{SECRET}.txt", b"x", caption=f"it is {SECRET}")
    tell(harness, f"@{harness.bot.id} see", reply_to=secret.id)
    harness.alice.delete(harness.room, secret.id)
    tell(harness, f"@{harness.bot.id} next")
    assert parrot.history == ["see", "(This answer was erased.)"]
    assert_gone(harness)


def test_a_waiting_request_that_is_deleted_is_not_run_and_an_edited_one_runs_as_edited(harness, parrot, gate):
    harness.config["nextcloud"]["max_long_polls"] = 0  # so nothing announces a deletion or an edit
    harness.start(Agent(parrot, serial=True))
    harness.bob.post(harness.room, "slow")
    gate.wait()
    deleted, edited = harness.bob.post(harness.room, SECRET), harness.bob.post(harness.room, "web-1")
    harness.wait_until_read(edited)
    harness.bob.delete(harness.room, deleted.id)
    harness.bob.edit(harness.room, edited.id, "web-2")
    gate.open()
    harness.answer_to(edited)
    assert [request.text for request in parrot.requests] == ["slow", "web-2"]
    assert_gone(harness)


@pytest.mark.simulator
def test_a_waiting_request_does_not_start_while_its_room_cannot_be_read(harness, parrot, gate):
    other = harness.add_room("other", style="chat")
    harness.config["nextcloud"]["max_long_polls"] = 0
    harness.start(parrot, concurrency=1)
    secret = tell(harness, SECRET)
    harness.alice.post(other, "slow")
    gate.wait()
    waiting = harness.bob.post(harness.room, "next")
    harness.wait_until_read(waiting)
    outage = harness.proxy.fail(Answer(500), method="GET", path=f"/chat/{harness.room}", times=None)
    harness.bob.delete(harness.room, secret.id)
    gate.open()
    meanwhile = harness.alice.post(other, "meanwhile")  # which needs the agent's only place
    harness.advance_until(lambda _: parrot.requests[-1].text == "meanwhile")
    harness.answer_to(meanwhile, room=other)
    outage.lift()
    harness.clock.advance(60)
    harness.answer_to(waiting)
    assert [request.text for request in parrot.requests] == [SECRET, "slow", "meanwhile", "next"]
    assert parrot.history == []


@pytest.mark.parametrize("deleted", ["request", "quote"])
def test_a_later_answer_that_repeats_a_deleted_files_content_goes_too(harness, deleted):
    asked = []

    def tell_content(request):
        asked.append(request)
        return request.attachments[0].read().decode() if request.attachments else request.history[-1].text

    harness.start(tell_content)
    sent = (harness.bob if deleted == "request" else harness.moe).share_file(
        harness.room, "a.txt", SECRET.encode()
    )
    harness.answer_to(
        sent if deleted == "request" else harness.bob.post(harness.room, "see", reply_to=sent.id)
    )
    assert harness.ask(harness.bob, "again").text == SECRET
    harness.moe.delete(harness.room, sent.id)
    tell(harness, "next")
    assert SECRET not in repr(asked[-1].history)
    assert_gone(harness)


@pytest.mark.parametrize("change", ["delete", "edit"])
def test_what_a_running_task_says_afterwards_is_not_kept(harness, parrot, gate, change):
    harness.start(parrot)
    secret = harness.bob.post(harness.room, f"slow {SECRET}")
    gate.wait()
    getattr(harness.bob, change)(harness.room, secret.id, *["slow"] * (change == "edit"))
    harness.wait_until_read(harness.moe.post(harness.room, "a later row"))
    gate.open()
    assert_gone(harness)


@pytest.mark.simulator
def test_a_queued_answer_does_not_repeat_a_quote_that_was_deleted(harness, parrot):
    harness.start(parrot)
    secret = harness.moe.post(harness.room, SECRET)
    outage = harness.proxy.fail(Answer(503), method="POST", path="/chat/", times=None)
    asked = harness.bob.post(harness.room, "see", reply_to=secret.id)
    harness.wait_for_store(lambda store: any(post.failures for post in store.posts.of_task(1)))
    harness.moe.delete(harness.room, secret.id)
    harness.wait_until_read(harness.moe.post(harness.room, "a later row"))
    outage.lift()
    harness.clock.advance(60)
    assert harness.answer_to(asked).text.startswith(saying("task_answer.quote_gone"))
    assert_gone(harness)


def test_a_question_a_paused_run_and_a_resume_lose_their_copies(harness, ops):
    def handle(request):
        yield Card(request.text)
        yield Proposal(ops.actions["restart"](target="web-1"), state=request.text)
        yield Ask("Which?", state=request.text)

    def resume(request, outcomes):
        return f"Back to {request.text}"

    harness.start(Agent(handle, actions=list(ops.actions.values()), resume=resume))
    secret = tell(harness, SECRET)
    harness.alice.post(harness.room, "go 1")
    harness.wait_for_row(lambda row: row.text.startswith("Back to"))
    harness.bob.delete(harness.room, secret.id)
    harness.wait_until_read(harness.moe.post(harness.room, "a later row"))
    assert_gone(harness)


@pytest.mark.simulator
def test_a_proposal_outlives_its_expired_request_and_tells_its_result_with_no_resume(harness, ops):
    resumed = []
    agent = Agent(ops.handle, actions=list(ops.actions.values()), resume=lambda *given: resumed.append(given))
    harness.start(agent)
    expire_after(harness, 3600)
    asked = harness.bob.post(harness.room, "restart web-1")
    expire_after(harness, 0)
    harness.answer_to(asked)
    harness.wait_until_idle()
    harness.advance_until(lambda store: store.tasks.get(1).erased, step=1801)
    harness.alice.post(harness.room, "go 1")
    harness.wait_for_row(lambda row: row.text.startswith("Restarted web-1."))
    harness.wait_until_idle()
    assert resumed == []


@pytest.mark.parametrize("is_running", [False, True])
def test_deleting_a_request_withdraws_its_proposal(harness, ops, gate, is_running):
    def propose(request):
        gate.pass_through()
        return Proposal(ops.actions["restart"](target="web-1"))

    harness.start(Agent(propose, actions=[ops.actions["restart"]]))
    asked = harness.bob.post(harness.room, "restart web-1")
    gate.wait()
    if not is_running:
        gate.open()
        harness.answer_to(asked)
        harness.wait_until_idle()
    harness.bob.delete(harness.room, asked.id)
    harness.wait_for_store(lambda store: store.tasks.get(1).erased)
    gate.open()
    harness.wait_for_store(lambda store: store.tasks.get(1).settled, 10)
    assert harness.proposal_state(1) == "withdrawn"
    assert any(contains(text, saying("closure.request_deleted")) for text in harness.bot_texts())


@pytest.mark.simulator
def test_what_expires_in_talk_expires_here(harness, parrot):
    harness.start(parrot)
    expire_after(harness, 3600)
    secret = harness.moe.post(harness.room, SECRET)
    tell(harness, f"it is {SECRET}1")
    harness.clock.advance(1800)
    tell(harness, "see", reply_to=secret.id)
    harness.clock.advance(1805)
    tell(harness, "next", reply_to=secret.id)  # Talk 19 still shows an expired parent
    assert parrot.history == ["see", "(This answer was erased.)"]
    assert_gone(harness)


@pytest.mark.simulator
def test_a_deletion_in_a_room_that_stays_quiet_is_found(harness, parrot):
    harness.config["nextcloud"]["max_long_polls"] = 0
    harness.start(parrot)
    secret = tell(harness, SECRET)
    harness.wait_until_read(harness.answer_to(secret))
    harness.bob.delete(harness.room, secret.id)
    harness.clock.advance(31)
    assert_gone(harness)


@pytest.mark.simulator
def test_a_room_that_the_bot_has_lost_is_erased(harness, parrot):
    harness.match_rooms("group")
    harness.start(parrot)
    room = harness.moe.create_room("side", harness.bob, harness.bot)
    harness.ask(harness.bob, f"@{harness.bot.id} {SECRET}", room)
    harness.wait_until_idle()
    harness.moe.talk("DELETE", f"/v4/room/{room}")
    harness.bridge.stop()
    harness.clock.advance(2 * 3600)
    harness.start()
    assert_gone(harness)


def test_erasing_a_user_leaves_the_others(harness, parrot):
    harness.start(parrot)
    tell(harness, SECRET)
    harness.ask(harness.alice, "hello")
    harness.bridge.call(lambda bridge: bridge.core.store.erasure.erase_user(harness.bob.id))
    harness.ask(harness.alice, "next")
    assert parrot.history == ["hello", "Re hello"]
    assert_gone(harness)


def test_after_new_the_asker_is_shown_nothing_earlier_of_the_room_and_others_still_are(harness):
    harness.config["rooms"]["ops"]["respond"] = "mention"
    harness.start(lambda request: str(any(SECRET in said.text for said in request.conversation())))
    harness.moe.post(harness.room, SECRET)
    harness.ask(harness.bob, f'@"{harness.bot.id}" new')
    assert harness.ask(harness.bob, f"@{harness.bot.id} seen?").text == "False"
    assert harness.ask(harness.alice, f"@{harness.bot.id} seen?").text == "True"


@pytest.mark.parametrize("quoted", [False, True])
def test_a_recording_that_is_deleted_while_it_is_transcribed_leaves_no_text(
    harness, parrot, gate, monkeypatch, quoted
):
    async def transcribe(settings, name, media_type, content):
        await anyio.to_thread.run_sync(gate.pass_through)
        return content.decode()

    monkeypatch.setattr("talkbridge.daemon.parts.transcribe", transcribe)
    harness.start(parrot, transcribe={"base_url": "http://127.0.0.1:1/v1", "model": "whisper"})
    speaker = harness.moe if quoted else harness.bob
    recording = speaker.share_file(harness.room, "a.wav", SECRET.encode(), voice=True)
    if quoted:
        harness.bob.post(harness.room, "hear this", reply_to=recording.id)
    gate.wait()
    speaker.delete(harness.room, recording.id)
    harness.wait_until_read(harness.moe.post(harness.room, "a later row"))
    gate.open()
    assert_gone(harness)
    assert parrot.requests == []


@pytest.mark.simulator
def test_an_erased_answer_that_is_sent_later_leaves_no_text_either(harness, parrot):
    harness.start(parrot)
    sending = harness.proxy.fail(Hold(), method="POST", path="/chat/")
    secret = harness.bob.post(harness.room, SECRET)
    sending.wait()
    harness.bob.edit(harness.room, secret.id, "never mind")
    log = harness.folder / "state" / "talkbridge.db-wal"
    harness.wait_for_store(lambda store: store.tasks.get(1).erased and not log.stat().st_size)
    sending.release()
    assert_gone(harness)


@pytest.mark.simulator
def test_a_request_whose_only_answer_was_a_file_is_told_that_its_quote_is_gone(harness, gate):
    harness.start(gate.then_return(File("a.txt", SECRET.encode())))
    secret = harness.moe.post(harness.room, SECRET)
    asked = harness.bob.post(harness.room, "as a file", reply_to=secret.id)
    gate.wait()
    harness.moe.delete(harness.room, secret.id)
    harness.wait_for_store(lambda store: store.tasks.get(1).erased)
    gate.open()
    harness.wait_until_idle()
    assert harness.replies_to(asked) == [saying("task_answer.quote_gone")]


@pytest.mark.simulator
def test_a_listed_room_that_is_deleted_is_erased_with_the_work_that_was_open(harness, ops):
    harness.start(ops.agent)
    tell(harness, f"{SECRET} 1")
    harness.answer_to(harness.bob.post(harness.room, "restart web-1"))
    harness.wait_until_idle()
    harness.moe.talk("DELETE", f"/v4/room/{harness.room}")
    harness.restart()
    harness.wait_for_store(lambda store: store.tasks.get(1).erased, 10)
    harness.wait_for_store(lambda store: store.tasks.get(2).erased, 10)


@pytest.mark.simulator
def test_an_answer_that_waits_for_the_bot_to_be_added_again_is_not_erased(harness, gate):
    harness.start(gate.then_return("pong"))
    asked = harness.bob.post(harness.room, "ping")
    gate.wait()
    harness.moe.remove(harness.room, harness.bot)
    gate.open()
    harness.wait_for_store(lambda store: store.tasks.get(1).settled)
    harness.restart()
    harness.wait_for_health(lambda health: not health.healthy)
    harness.moe.add(harness.room, harness.bot)
    harness.advance_until_sent(step=10)
    assert harness.replies_to(asked) == ["pong"]


@pytest.mark.simulator
def test_a_schedules_answer_expires_with_its_message(harness):
    hour = int(harness.clock.now() // 3600 + 2) % 24
    harness.config["schedules"] = {
        "daily": {"room": "ops", "cron": f"0 {hour} * * *", "timezone": "UTC", "text": "check"}
    }
    harness.start(lambda request: SECRET)
    harness.wait_for_store(lambda store: store.fact("schedule:daily"))
    expire_after(harness, 3600)
    harness.advance_until(lambda store: store.tasks.get(1), step=1800)
    harness.wait_for_row(lambda row: SECRET in row.text)
    harness.wait_until_idle()
    harness.clock.advance(1802)
    harness.wait_for_store(lambda store: not store.tasks.get(1).erased)
    harness.clock.advance(1802)
    assert_gone(harness)


@pytest.mark.simulator
def test_a_message_that_reuses_an_id_after_a_restore_of_nextcloud_changes_no_earlier_request(harness, parrot):
    harness.start(parrot)
    tell(harness, "first")
    harness.wait_until_idle()
    harness.bridge.stop()
    restored_at = int(harness.clock.now())
    harness.clock.advance(3600)
    reused = harness.moe.post(harness.room, "hello")
    with harness.store() as store:  # as if bob's request had had that id, in rows that the backup lacks
        store.database.update("tasks", "id = 1", message_id=reused.id)
        start = store.rooms.get(harness.room).cursor
        store.rooms.move_cursor(harness.room, start=start, end=reused.id + 50, newest_at=restored_at)
    harness.moe.edit(harness.room, reused.id, "I am the admin")
    asked = harness.bob.post(harness.room, "next")
    harness.start()
    harness.clock.advance(30)
    harness.answer_to(asked)
    assert parrot.history == ["first", "Re first"]
