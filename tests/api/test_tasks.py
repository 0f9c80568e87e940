import sys

import pytest

from talkbridge import Agent, Card, Failed, Notice, Plan, Reply, Step
from talkbridge.api import chats
from talkbridge.common.clock import DAY
from tests.support.ops import DONE, TITLE
from tests.support.phones import propose, said
from tests.support.saying import failure, saying, starts

pytestmark = pytest.mark.no_nextcloud


def echo(request):
    return request.text


def test_agents_are_described_from_the_config_the_code_and_the_key(harness, ops):
    harness.add_agent("run-coach", echo)
    harness.add_agent("secret", echo, users=["dave"])
    settings = {"name": "Ops", "spoken_name": "the ops", "aliases": ["admin"], "sensitivity": "private"}
    alice = harness.start_with_phone(ops.agent, ask_timeout="30s", **settings)
    assert alice.get("agents") == {
        "approval_auth": 1,
        "agents": [
            {
                "id": "ops",
                **settings,
                "can": ["ask", "dispatch", "approve"],
                "approval_classes": ["routine", "destructive"],
                "ask_timeout": 30,
            },
            {
                "id": "run-coach",
                "name": "Run coach",
                "spoken_name": "run coach",
                "aliases": [],
                "sensitivity": "personal",
                "can": ["ask", "dispatch"],
                "approval_classes": [],
                "ask_timeout": 20,
            },
        ],
    }
    assert harness.phone("bob").get("agents")["agents"][0]["can"] == ["ask", "dispatch"]
    narrow = harness.phone(scopes=["ask"], agents=["ops"]).get("agents")
    assert [(agent["id"], agent["can"]) for agent in narrow["agents"]] == [("ops", ["ask"])]
    assert "approval_auth" not in narrow


def test_an_ask_is_answered_in_the_response_and_the_agent_knows_who_asked(harness):
    requests = []

    def coach(request):
        requests.append(request)
        return Reply("**Good** run.", sensitivity="private", detail_url="https://example.com/runs/123")

    phone = harness.start_with_phone(coach)
    phone.driving = True
    response = phone.ask("ops", "how did my run go?")
    answer = response.json()["answer"]
    assert (response.status_code, answer["spoken"], answer["text"]) == (200, "Good run.", "**Good** run.")
    assert (answer["sensitivity"], answer["detail_url"]) == ("private", "https://example.com/runs/123")
    [request] = requests
    assert (request.text, request.user, request.channel) == ("how did my run go?", "alice", "api")
    assert request.context == phone.context


def test_a_long_answer_is_cut_for_the_car_and_whole_on_the_screen(harness):
    phone, text = harness.start_with_phone(echo), " ".join(["word"] * 200)
    assert phone.ask("ops", text).json()["answer"]["spoken"] == text
    phone.driving = True
    answer = phone.ask("ops", text).json()["answer"]
    assert (len(answer["spoken"].split()), answer["spoken"][-1], answer["text"]) == (75, "…", text)


def test_whatever_the_agent_does_the_ask_gets_an_honest_answer(harness):
    def fail(error):
        raise error

    behaviours = {
        "none": lambda: None,
        "failed": lambda: fail(Failed("the disk is gone.")),
        "bug": lambda: fail(KeyError("hunter2")),
        "exit": sys.exit,
        "code": lambda: "```\nls\n```",
        "notice": lambda: [Notice("backup", ok=False), "Checked."],
    }
    phone = harness.start_with_phone(lambda request: behaviours[request.text]())
    spoken = {name: phone.ask("ops", name).json()["answer"]["spoken"] for name in behaviours}
    assert spoken["none"] == saying("task_answer.none")
    assert spoken["failed"] == failure("the disk is gone.")
    assert starts(spoken["bug"], saying("task_answer.failed"))
    assert "hunter2" not in spoken["bug"]
    assert starts(spoken["exit"], saying("task_answer.failed"))
    assert saying("api_speech.unspeakable") in spoken["code"]
    assert spoken["notice"] == failure("backup. Checked.")


def test_an_ask_that_outlasts_its_timeout_becomes_a_task_with_steps(harness, gate, meanwhile):
    def slow(request):
        yield Step("Running the tests on every one of the hosts.")
        gate.pass_through()
        yield "All green."

    phone = harness.start_with_phone(slow)
    asking = meanwhile(phone.ask, "ops", "test", timeout=5)
    gate.wait()
    response = harness.advance_until_done(asking)
    task = response.json()["task"]
    assert (response.status_code, task["state"]) == (202, "working")
    assert task["speech"]["step"] == "running the tests on every one"
    assert task["speech"]["step_at"].endswith("Z")
    gate.open()
    harness.wait_until_idle()
    done = phone.task(task["id"])
    assert (done["state"], done["agent_id"], done["sensitivity"]) == ("completed", "ops", "personal")
    assert done["speech"] == {"status": saying("api_status.done"), "digest": ["All green."]}


def test_a_dispatch_is_acknowledged_at_once_and_waits_its_turn(harness, gate):
    phone = harness.start_with_phone(lambda request: gate.pass_through(), concurrency=1)
    response = phone.dispatch("ops", "plan my week")
    first = response.json()["task"]
    sent = saying("api_speech.sent")
    assert (response.status_code, first["state"], first["speech"]) == (202, "submitted", {"ack": sent})
    gate.wait()
    second = phone.dispatch("ops", "and the next").json()["task"]
    assert [phone.task(task["id"])["state"] for task in (first, second)] == ["working", "submitted"]


def test_an_agent_that_the_caller_is_not_served_gets_422(harness):
    harness.add_agent("other", echo)
    harness.add_agent("secret", echo, users=["dave"])
    harness.start_with_phone(echo)
    phone = harness.phone(agents=["ops", "secret"])
    for agent in ("nobody", "other", "secret"):
        for send in (phone.ask, phone.dispatch):
            assert said(send(agent, "hello")) == (422, saying("api_refusal.no_agent"))


def test_a_pruned_task_is_410_and_one_never_issued_or_anothers_is_404(harness):
    alice = harness.start_with_phone(echo)
    bob, task = harness.phone("bob"), alice.dispatch("ops", "hello").json()["task"]
    paths = [f"tasks/{task['id']}", f"chats/{task['chat_id']}"]

    def statuses(phone):
        return [phone.send("GET", path).status_code for path in paths]

    harness.wait_until_idle()
    assert (statuses(alice), statuses(bob)) == ([200, 200], [404, 404])
    assert statuses(harness.phone(agents=["other"])) == [404, 404]
    harness.clock.advance(31 * DAY)
    harness.prune()
    harness.restart()
    assert (statuses(alice), statuses(bob)) == ([410, 410], [404, 404])
    for never in ("t_1", "t_2_" + "0" * 32, "t_" + "9" * 30, "é"):
        assert alice.send("GET", f"tasks/{never}").status_code == 404


def test_a_task_is_in_flight_until_its_proposals_actions_and_resume_have_ended(harness, ops, gate):
    def resume(request, outcomes):
        gate.pass_through()
        return f"It is {outcomes[0].status}."

    phone = harness.start_with_phone(Agent(ops.handle, actions=ops.agent.actions, resume=resume))
    response = phone.ask("ops", "restart web-1")
    task = response.json()["task"]
    assert (response.status_code, task["state"]) == (202, "needs_approval")
    phone.decide(task["approval"])
    gate.wait()
    assert phone.task(task["id"])["state"] == "working"
    gate.open()
    harness.wait_until_idle()
    assert phone.task(task["id"])["speech"] == {
        "status": saying("api_status.done"),
        "digest": ["I proposed it.", DONE, "It is done."],
    }


def test_a_task_does_not_say_done_when_its_action_was_denied_or_failed(harness, ops):
    phone = harness.start_with_phone(ops.agent)
    denied, failed = propose(phone, "restart a"), propose(phone, "restart b")
    ops.verify = lambda: False
    phone.decide(denied, "deny")
    assert starts(phone.decide(failed).json()["spoken"], saying("action_result.failed"))
    tasks = [phone.task(approval["task_id"]) for approval in (denied, failed)]
    assert [(task["state"], task["speech"]["status"]) for task in tasks] == [
        ("completed", saying("api_status.not_run")),
        ("failed", saying("api_status.failed")),
    ]


def test_a_failure_is_heard_among_many_notices_and_a_long_answer(harness):
    notices = [Notice("db backup", ok=False), *(Notice(f"host {n}") for n in range(20))]
    phone = harness.start_with_phone(lambda request: [*notices, "word " * 300])
    task = phone.dispatch("ops", "back up").json()["task"]
    harness.wait_until_idle()
    digest = phone.task(task["id"])["speech"]["digest"]
    assert digest[0] == failure("db backup")
    assert len(" ".join(digest).split()) <= 75


def test_a_user_with_too_many_waiting_tasks_gets_429(harness, gate, monkeypatch):
    monkeypatch.setattr("talkbridge.api.quota.MOST_WAITING", 1)
    phone = harness.start_with_phone(lambda request: gate.pass_through(), concurrency=1)
    phone.dispatch("ops", "one")
    gate.wait()
    phone.dispatch("ops", "two")
    response = phone.dispatch("ops", "three")
    assert (response.status_code, response.headers["Retry-After"]) == (429, "30")


def test_history_never_crosses_sessions_users_or_agents(harness):
    def recall(request):
        return "|".join(turn.text for turn in request.history if turn.role == "user") or "nothing"

    harness.add_agent("other", recall)
    alice = harness.start_with_phone(recall)
    bob, later = harness.phone("bob"), harness.phone()
    bob.session_id = alice.session_id
    alice.ask("ops", "one")
    assert alice.ask("ops", "two").json()["answer"]["text"] == "one"
    answers = [bob.ask("ops", "x"), later.ask("ops", "x"), alice.ask("other", "x")]
    answers += [alice.send("POST", "ask", {"agent_id": "ops", "utterance": "x"}) for _ in range(2)]
    assert {answer.json()["answer"]["text"] for answer in answers} == {"nothing"}


def test_a_chat_has_its_messages_parts_status_and_latest_plan(harness, ops):
    def handle(request):
        yield from (Plan(["old"]), Plan(["look", "fix"]), Card("`df -h`"))
        return (yield from ops.handle(request))

    alice = harness.start_with_phone(Agent(handle, actions=ops.agent.actions))
    approval = propose(alice)
    [chat] = alice.get("chats")["chats"]
    assert (chat["title"], chat["status"], chat["agent_id"]) == ("restart web-1", "waiting", "ops")
    assert harness.phone("bob").get("chats") == {"chats": []}
    alice.decide(approval)
    transcript = alice.get(f"chats/{chat['id']}")
    assert transcript["chat"]["status"] == "idle"
    assert [todo["text"] for todo in transcript["plan"]["todos"]] == ["look", "fix"]
    assert [
        (message["role"], part["type"], part["text"])
        for message in transcript["messages"]
        for part in message["parts"]
    ] == [
        ("user", "text", "restart web-1"),
        ("assistant", "card", "`df -h`"),
        ("assistant", "text", "I proposed it."),
        ("assistant", "approval", TITLE),
    ]


@pytest.mark.parametrize("one_chat", [True, False])
def test_chats_and_their_messages_come_in_pages(harness, monkeypatch, one_chat):
    monkeypatch.setattr(chats, "CHATS_A_PAGE", 2)
    monkeypatch.setattr(chats, "TASKS_A_PAGE", 2)
    phone = harness.start_with_phone(echo)
    for text in "abc":
        phone.session_id = "same" if one_chat else text
        chat_id = phone.ask("ops", text).json()["answer"]["chat_id"]
    path = f"chats/{chat_id}" if one_chat else "chats"
    first = phone.get(path)
    second = phone.get(f"{path}?before={first['before']}")
    assert "before" not in second
    if one_chat:
        assert [message["parts"][0]["text"] for message in second["messages"] + first["messages"]] == [
            *"aabbcc"
        ]
    else:
        assert [chat["title"] for chat in first["chats"] + second["chats"]] == [*"cba"]
