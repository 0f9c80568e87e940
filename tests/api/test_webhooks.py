import json

import pytest

from talkbridge import Failed, Reply
from talkbridge.api.webhooks import signature_problem
from talkbridge.common.clock import DAY
from tests.support.saying import failure

pytestmark = pytest.mark.no_nextcloud

SECRET = "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw"


@pytest.fixture(autouse=True)
def _webhooks(harness):
    common = {"agent": "ops", "user": "bob"}
    harness.config["webhooks"] = {
        "notes": {"kind": "capture", "secret": "sécret", **common},
        "miles": {"kind": "command", "secret_file": "miles", **common},
        "raw": {"kind": "command", "secret": "not base64 é", **common},
    }
    (harness.folder / "miles").write_text(SECRET + "\r\n")


def test_the_standard_webhooks_vector_verifies():
    headers = {
        "webhook-id": "msg_p5jXN8AQM9LWM0D4loKWxJek",
        "webhook-timestamp": "1614265330",
        "webhook-signature": "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE=",
    }
    body = b'{"test": 2432232314}'
    assert signature_problem(SECRET, headers, body, 1614265330) is None
    assert "no signature matches" in signature_problem(SECRET[6:], headers, body, 1614265330)


def test_a_capture_runs_once_as_the_configured_user(harness):
    requests = []
    phone = harness.start_with_phone(requests.append)
    for _ in range(2):
        response = phone.capture(
            "notes", "sécret", "Book the van", capture_id="c1", user="alice", kind="task"
        )
        assert response.status_code == 202
        harness.wait_until_idle()
        harness.restart()
    [request] = requests
    assert (request.text, request.user, request.channel) == ("Book the van", "bob", "webhook")
    assert (request.context["locale"], request.context["payload"]["kind"]) == ("en_GB", "task")


def test_a_capture_is_stored_before_it_is_acknowledged(harness, gate):
    texts = []
    phone = harness.start_with_phone(lambda request: gate.pass_through(), concurrency=1)
    phone.capture("notes", "sécret", "first")
    gate.wait()
    phone.capture("notes", "sécret", "second")
    harness.agents["ops"] = lambda request: texts.append(request.text)
    harness.restart()
    harness.wait_until_idle()
    assert texts == ["second"]


def test_a_capture_needs_its_secret_and_a_readable_body(harness, ops):
    phone = harness.start_with_phone(ops.agent)
    assert [phone.capture("notes", wrong, "x").status_code for wrong in ("", "secret", "sécrets")] == [
        401
    ] * 3
    assert phone.capture("miles", SECRET, "x").status_code == 401
    assert phone.capture("nowhere", "sécret", "x").status_code == 404
    deep = b'{"capture_id":"c","x":' + b"[" * 5000 + b"]" * 5000 + b"}"
    for body in (
        b"",
        b"{",
        b"[]",
        b'{"text":"x"}',
        b'{"capture_id":"\\ud800"}',
        b'{"capture_id":"c","x":"\xff"}',
        b'{"capture_id":"c","x":' + b"9" * 5000 + b"}",
        deep,
    ):
        assert phone.post_webhook("notes", body, {"X-Snag-Secret": "sécret"}).status_code == 400
    assert ops.asked == []


def test_a_command_is_answered_in_its_reply_with_either_kind_of_secret(harness):
    def log(request):
        context = request.context
        return f"**{request.user}** logged {context['payload']['slots']['miles']} from {context['source']}."

    phone = harness.start_with_phone(log)
    for name, secret in (("miles", SECRET), ("raw", "not base64 é")):
        response = phone.command(name, secret, "log 3 miles", miles="3")
        assert (response.status_code, response.json()["reply"]) == (200, "bob logged 3 from phone.")


def test_one_matching_signature_is_enough_and_a_replay_runs_nothing(harness, ops):
    phone = harness.start_with_phone(ops.agent)
    body, headers = phone.signed_command(SECRET, "log 3 miles")
    headers["webhook-signature"] = f"v1,AAAA v2,é {headers['webhook-signature']}"
    first = phone.post_webhook("miles", body, headers).json()
    harness.restart()
    assert phone.post_webhook("miles", body, headers).json() == first
    assert ops.asked == ["log 3 miles"]


def test_a_command_that_is_unsigned_changed_or_stale_gets_401(harness, ops):
    phone = harness.start_with_phone(ops.agent)
    body, headers = phone.signed_command(SECRET, "log 3 miles")
    calls = [
        (body, {}),
        (json.dumps(json.loads(body)).encode(), headers),
        (body, headers | {"webhook-id": "msg_2"}),
        (body, headers | {"webhook-timestamp": "soon"}),
        phone.signed_command("other", "log 3 miles"),
    ]
    for offset in (-360, 360):
        phone.now = lambda offset=offset: harness.clock.now() + offset
        calls.append(phone.signed_command(SECRET, "log 3 miles"))
    assert [phone.post_webhook("miles", *call).status_code for call in calls] == [401] * 7
    assert ops.asked == []


@pytest.mark.parametrize("public_url", ["https://example.com/bot", "https://example.com/bot/snag/v1/"])
def test_a_slow_command_gets_a_status_url_that_expires(harness, gate, meanwhile, public_url):
    harness.config["api"]["public_url"] = public_url
    phone = harness.start_with_phone(gate.then_return("Logged."))
    calling = meanwhile(phone.command, "miles", SECRET, "log 3 miles")
    gate.wait()
    harness.clock.advance(14)
    body = calling.result().json()
    assert "reply" not in body
    assert body["status_url"].startswith("https://example.com/bot/webhooks/miles/status/")
    url = body["status_url"].replace("https://example.com/bot", harness.api_url)
    assert phone.fetch(url).json() == {"state": "working"}
    gate.open()
    harness.wait_until_idle()
    assert phone.fetch(url).json() == {"reply": "Logged.", "state": "completed"}
    for guess in (url[:-32] + "0" * 32, url.replace("miles", "raw")):
        assert phone.fetch(guess).status_code == 404
    harness.clock.advance(DAY + 1)
    assert (phone.fetch(url).status_code, phone.fetch(url).json()["state"]) == (410, "failed")


def test_a_failure_is_said_and_a_private_answer_is_not(harness):
    def handle(request):
        if request.text == "fail":
            raise Failed("no such car.")
        return Reply("Your balance is 12.", sensitivity="private")

    phone = harness.start_with_phone(handle)
    assert phone.command("miles", SECRET, "fail").json() == {
        "reply": failure("no such car."),
        "state": "failed",
    }
    assert "balance" not in phone.command("miles", SECRET, "balance").text


def test_a_commands_proposal_is_decided_on_the_phone(harness, ops):
    alice = harness.start_with_phone(ops.agent)
    body = alice.command("miles", SECRET, "restart web-1").json()
    assert body["reply"] == "I proposed it."
    alice.decide(alice.attention()[0])
    assert "Restarted web-1." in alice.fetch(body["status_url"]).json()["reply"]
    assert ops.ran == ["web-1"]
