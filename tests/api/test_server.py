import codecs
import json
import queue
import re
import resource
import socket
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import httpx
import pytest
from structlog.testing import capture_logs

from talkbridge.api import connection, server
from talkbridge.config import ConfigError
from talkbridge.store import StoreError
from talkbridge.store.keys import SCOPES
from talkbridge.testing.phone import Phone
from tests.support.phones import propose
from tests.support.saying import saying

pytestmark = pytest.mark.no_nextcloud

ASK = json.dumps({"agent_id": "ops", "utterance": "hello"}).encode()
HEALTH = b"GET /health HTTP/1.1\r\nHost: x\r\n\r\n"


def head(phone, length):
    lines = ["POST /snag/v1/ask HTTP/1.1", "Host: x", f"Authorization: Bearer {phone.key}", length, "", ""]
    return "\r\n".join(lines).encode()


def test_a_busy_port_is_a_config_error(harness, ops):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        harness.config["api"]["listen"] = f"127.0.0.1:{taken.getsockname()[1]}"
        with pytest.raises(ConfigError, match=r"api\.listen: cannot listen on .*Address already in use"):
            harness.start_with_phone(ops.agent)


def test_an_unreadable_body_gets_400_and_a_wrong_address_404(harness, ops):
    phone = harness.start_with_phone(ops.agent)
    with httpx.Client(
        base_url=harness.api_url, headers={"Authorization": f"Bearer {phone.key}"}, trust_env=False
    ) as client:
        changes = [{"utterance": " "}, {"utterance": "\ud800"}, {"utterance": "x" * 32_001}]
        changes += [{"timeout": timeout} for timeout in (0, 301, 1.5, "5")]
        bodies = [json.dumps(json.loads(ASK) | change) for change in changes]
        for body in [*bodies, b"", b"{", b"\xff", b"null", b"[" * 100_000]:
            assert client.post("/snag/v1/ask", content=body).status_code == 400
        assert "/snag/v1/" in client.get("/agents").json()["detail"]
        assert client.post("/talk/wake").status_code == 401
        assert ops.asked == []
        assert (
            client.post("/snag/v1/ask", content=codecs.BOM_UTF8 + ASK[:-1] + b',"new":1}').status_code == 200
        )


def test_a_large_body_is_refused_before_it_has_all_been_sent(harness, ops):
    phone = harness.start_with_phone(ops.agent)
    declared, chunked = harness.connect(), harness.connect()
    declared.sendall(head(phone, "Content-Length: 262145"))
    chunked.sendall(head(phone, "Transfer-Encoding: chunked") + b"40001\r\n" + b" " * 0x40001)
    assert [client.recv(12) for client in (declared, chunked)] == [b"HTTP/1.1 413"] * 2


def test_a_slow_client_is_cut_off_and_a_slow_agent_is_not(harness, gate, meanwhile, monkeypatch):
    phone = harness.start_with_phone(gate.then_return("Done."))
    monkeypatch.setattr(connection, "SLOWEST_CLIENT", 0.5)
    asking = meanwhile(phone.ask, "ops", "slow")
    gate.wait()
    clients = [harness.connect() for _ in range(3)]
    for client, start in zip(
        clients, (b"", b"GET /hea", head(phone, "Content-Length: 9") + b"{"), strict=True
    ):
        client.sendall(start)
    assert [client.makefile("rb").read()[:12] for client in clients] == [b"HTTP/1.1 408"] * 3
    gate.open()
    assert asking.result().status_code == 200


def test_requests_sent_ahead_of_their_answers_are_not_queued(harness, ops):
    harness.start_with_phone(ops.agent)
    client = harness.connect()
    client.sendall(HEALTH * 100)
    assert client.makefile("rb").read().count(b"HTTP/1.1 ") == 1


def test_a_client_that_never_reads_is_cut_off(harness, ops, monkeypatch):
    harness.start_with_phone(ops.agent)
    monkeypatch.setattr(connection, "SLOWEST_CLIENT", 0.3)
    harness.bridge.call(
        lambda bridge: bridge.api._listener.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 1)
    )
    with socket.socket() as client:
        client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1)
        client.connect(harness.bridge.bridge.api.address)
        client.sendall(b"GET /openapi.yaml HTTP/1.1\r\nHost: x\r\nConnection: close\r\n\r\n")
        assert client.recv(12) == b"HTTP/1.1 200"
        harness.bridge.wait_until(lambda bridge: not bridge.api._server.server_state.connections)
        head, _, body = client.makefile("rb").read().partition(b"\r\n\r\n")
    assert len(body) < int(re.search(rb"content-length: (\d+)", head)[1])


def test_idle_clients_give_way_to_a_request_and_are_logged_once(harness, ops, monkeypatch):
    monkeypatch.setattr(server, "MOST_CONNECTIONS", 4)
    phone = harness.start_with_phone(ops.agent)
    with capture_logs() as logs:
        idle = [harness.connect() for _ in range(20)]
        assert phone.send("GET", "agents").status_code == 200
    assert {client.recv(12) for client in idle[:17]} == {b"HTTP/1.1 503"}
    assert [entry["limit"] for entry in logs if entry["log_level"] == "warning"] == [4]


def test_when_every_client_waits_for_an_answer_a_new_one_gets_503(harness, gate, monkeypatch, caplog):
    monkeypatch.setattr(server, "MOST_CONNECTIONS", 2)
    phone = harness.start_with_phone(gate.then_return("Done."))
    waiting = harness.connect()
    waiting.sendall(head(phone, f"Content-Length: {len(ASK)}") + ASK)
    gate.wait()
    assert phone.send("GET", "agents").status_code == 503
    gate.open()
    assert (waiting.recv(12), caplog.messages) == (b"HTTP/1.1 200", [])


@pytest.mark.parametrize(("files", "connections"), [(256, 128), (512, 288), (1024, 800), (65536, 800)])
def test_the_limit_of_connections_leaves_descriptors_for_talk(monkeypatch, files, connections):
    monkeypatch.setattr(resource, "getrlimit", lambda _: (files, files))
    assert server.Server(None, {}).config.limit_concurrency == connections


def test_a_key_revoked_while_its_body_is_on_the_way_does_nothing(harness, ops):
    phone = harness.start_with_phone(ops.agent)
    body = json.dumps({"agent_id": "ops", "utterance": "ping"}).encode()
    client = harness.connect()
    client.sendall(head(phone, f"Expect: 100-continue\r\nContent-Length: {len(body)}"))
    assert client.recv(1000).startswith(b"HTTP/1.1 100")
    with harness.store() as store:
        keys = store.keys
        keys.revoke(keys.authenticate(phone.key))
    client.sendall(body)
    assert (client.recv(12), ops.asked) == (b"HTTP/1.1 401", [])


def test_a_client_that_hangs_up_does_not_cancel_its_task(harness, gate):
    phone = harness.start_with_phone(gate.then_return("Done."))
    with harness.connect() as client:
        client.sendall(head(phone, f"Content-Length: {len(ASK)}") + ASK)
        gate.wait()
    [chat] = phone.get("chats")["chats"]
    gate.open()
    harness.wait_until_idle()
    assert phone.get(f"chats/{chat['id']}")["messages"][-1]["parts"][0]["text"] == "Done."


def test_stopping_answers_a_running_ask_and_keeps_a_waiting_one(harness, gate, meanwhile):
    phone = harness.start_with_phone(gate.then_return("Done."), concurrency=1)
    running = meanwhile(phone.ask, "ops", "first")
    gate.wait()
    waiting = meanwhile(phone.ask, "ops", "second")
    harness.wait_for_store(lambda store: store.tasks.count("waiting"))
    idle = harness.connect()
    phone.get("agents")
    harness.bridge.stop(wait=False)
    assert idle.recv(1) == b""  # the server has begun to stop
    gate.open()
    harness.bridge.join()
    assert (running.result().status_code, waiting.result().status_code) == (200, 202)
    harness.restart()
    harness.wait_until_idle()
    assert phone.task(waiting.result().json()["task"]["id"])["state"] == "completed"


def test_a_store_that_cannot_be_written_gets_503_and_stops_the_daemon(harness, ops):
    phone = harness.start_with_phone(ops.agent)
    harness.bridge.call(lambda bridge: bridge.core.store.database.run("PRAGMA max_page_count = 1"))
    assert phone.ask("ops", "x" * 30_000).status_code == 503
    with pytest.raises(StoreError, match="free some disk space"):
        harness.bridge.join()
    assert ops.asked == []


@pytest.fixture
def topic(harness):
    """An ntfy server that refuses the first post. Yields a queue of each post's body and authorization."""
    posts, statuses = queue.Queue(), iter([503])

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            self.send_response_only(next(statuses, 200))
            self.end_headers()
            posts.put((body.decode(), self.headers["Authorization"]))

    with HTTPServer(("127.0.0.1", 0), Handler) as ntfy:
        threading.Thread(target=ntfy.serve_forever, args=[0.01]).start()
        harness.config["api"] |= {
            "ntfy_url": f"http://127.0.0.1:{ntfy.server_port}/topic",
            "ntfy_token": "tk",
        }
        yield posts
        ntfy.shutdown()


def test_ntfy_hears_of_a_proposal_and_a_slow_task_but_not_what_they_are(harness, topic, ops, gate, meanwhile):
    harness.add_agent("slow", lambda request: gate.pass_through())
    phone = harness.start_with_phone(ops.agent)
    phone.ask("ops", "quick")
    propose(phone)
    assert [topic.get(timeout=10) for _ in range(2)] == [(saying("ntfy.proposed"), "Bearer tk")] * 2
    phone.dispatch("slow", "secret plans")
    gate.wait()
    harness.clock.advance(11)
    gate.open()
    assert harness.advance_until_done(meanwhile(topic.get, timeout=10), step=0.1)[0] == saying("ntfy.ended")


AGENT = """
import os, pathlib, signal
from talkbridge import Action, Agent, Proposal

class Wipe(Action):
    summary = "wipe the cache"
    approval_class = "destructive"

    def check(self):
        return True

    def run(self):
        with pathlib.Path(__file__).with_name("ran").open("a") as file:
            print(self.target, file=file)
        if self.target == "fatal":
            os.kill(os.getppid(), signal.SIGKILL)
            signal.pause()
        return "Wiped."

ops = Agent(lambda request: Proposal(Wipe(target=request.text)), actions=[Wipe])
"""


@pytest.mark.slow
def test_the_phone_carries_on_across_a_kill_9_of_the_real_process(harness):
    (harness.folder / "wiper.py").write_text(AGENT)
    harness.config["agents"]["ops"] |= {"handler": "wiper:ops", "confine": False}  # so it may kill the bridge
    with harness.store() as store:
        phone = harness.enter_context(Phone("", store.keys.create("phone", "alice", SCOPES)))

    def start():
        command = [sys.executable, "-m", "talkbridge", "run", "--config", harness.write_config()]
        daemon = harness.enter_context(subprocess.Popen(command, stderr=subprocess.PIPE, text=True))
        harness.callback(daemon.kill)
        phone.url = next(json.loads(line)["api"] for line in daemon.stderr if '"ready"' in line)
        return daemon

    daemon = start()
    phone.connect()
    asked, fatal = phone.ask("ops", "web-1", once="ask").json(), propose(phone, "fatal")
    phone.decide(asked["task"]["approval"], "hold")
    path, verdict = f"approvals/{fatal['id']}", phone.verdict(fatal, method="face_id")
    with pytest.raises(httpx.TransportError):
        phone.send("POST", path, verdict, once="approve")
    assert daemon.wait() == -9

    daemon = start()
    assert phone.ask("ops", "web-1", once="ask").json() == asked
    assert phone.send("POST", path, verdict, once="approve").json() == {"state": "approved"}
    assert phone.send("POST", path, verdict).status_code == 409
    [held] = phone.attention()
    assert (held["state"], phone.decide(held, heard="confirm").json()["requires"]) == ("held", "face_id")
    assert phone.decide(asked["task"]["approval"], method="face_id").json()["spoken"] == "Wiped."
    assert phone.task(fatal["task_id"])["speech"]["status"] == saying("api_status.unknown")
    assert (harness.folder / "ran").read_text() == "fatal\nweb-1\n"
    daemon.terminate()
    log = daemon.stderr.read()
    assert daemon.wait() == 0
    assert not any(private in log for private in (phone.key, "web-1", "Traceback"))
