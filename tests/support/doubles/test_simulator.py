"""The simulator's controls and gauges. How it answers is held to the captures elsewhere."""

from concurrent.futures import ThreadPoolExecutor
from email.utils import parsedate_to_datetime

import httpx
import pytest

from tests.support.doubles.receiver import Receiver
from tests.support.simulator import TalkSimulator
from tests.support.simulator.nextcloud import Nextcloud

CHAT = "/ocs/v2.php/apps/spreed/api/v1/chat/01234567"
ROOMS = "/ocs/v2.php/apps/spreed/api/v4/room"
NOTIFICATIONS = "/ocs/v2.php/apps/notifications/api/v2/notifications"
WHO = "/ocs/v2.php/cloud/user"


def connect(simulator):
    """A client for the user `bot`, who shares a room with `dana`."""
    simulator.add_user("dana")
    password = simulator.add_user("bot", login="bot@example.test")
    simulator.add_room("ops", ["dana", "bot"], token="01234567")
    headers = {"OCS-APIRequest": "true", "Accept": "application/json"}
    auth = ("bot@example.test", password)
    return httpx.Client(base_url=simulator.url, auth=auth, headers=headers, trust_env=False, verify=False)


@pytest.fixture
def http(simulator):
    with connect(simulator) as http:
        yield http


def data(response):
    return response.json()["ocs"]["data"]


def poll(http, after, **options):
    return http.get(CHAT, params={"lookIntoFuture": 1, "lastKnownMessageId": after}, **options)


def test_a_server_in_a_folder_answers_only_there():
    with TalkSimulator(base_path="/cloud") as simulator, connect(simulator) as http:
        assert data(http.get(WHO))["id"] == "bot"
        assert http.get(simulator.url.removesuffix("/cloud") + WHO).status_code == 404
        with Nextcloud(simulator.url, *simulator.admin) as server:
            assert server.create_user("erin").create_room("ops")


def test_dates_follow_the_injected_clock(http, clock):
    clock.time += 1000
    response = http.post(CHAT, data={"message": "hello"})

    assert parsedate_to_datetime(response.headers["Date"]).timestamp() == clock.time
    assert data(response)["timestamp"] == clock.time


def test_a_poll_holds_its_worker_after_the_client_hangs_up(simulator, http):
    newest = simulator.add_message("01234567", "dana", "hello")
    for _ in range(2):
        with pytest.raises(httpx.ReadTimeout):
            poll(http, newest, timeout=0.02)
    simulator.wait_until(lambda: simulator.waiting_polls("bot") == 2)

    simulator.add_message("01234567", "dana", "wake up")
    simulator.wait_until(lambda: simulator.waiting_polls("bot") == 0)
    assert simulator.peak_waiting_polls("bot") == 2
    assert simulator.requests == {("bot", "read"): 2}


def test_with_a_tick_a_poll_sees_a_message_only_on_the_next_one():
    with TalkSimulator(tick=0.2) as simulator, connect(simulator) as http, ThreadPoolExecutor() as pool:
        waiting = pool.submit(poll, http, simulator.add_message("01234567", "dana", "hello"))
        simulator.wait_until(lambda: simulator.waiting_polls("bot"))
        simulator.add_message("01234567", "dana", "wake up")

        assert waiting.result().elapsed.total_seconds() >= 0.2


def test_stopping_does_not_wait_for_polls(caplog):
    with ThreadPoolExecutor() as pool:
        with TalkSimulator() as simulator:
            http = connect(simulator)
            waiting = pool.submit(poll, http, 1000)
            simulator.wait_until(lambda: simulator.waiting_polls("bot"))
        assert isinstance(waiting.exception(timeout=5), httpx.TransportError)
    http.close()
    assert not caplog.records


def test_a_cookie_beats_the_password_until_it_is_rejected(simulator, http):
    http.get(WHO)
    assert data(http.get(WHO, auth=("dana", "wrong")))["id"] == "bot"

    simulator.reject_cookies()
    assert http.get(WHO).status_code == 401
    http.cookies.clear()
    assert [http.get(WHO).status_code for _ in range(2)] == [200, 200]
    assert simulator.failed_logins == 0


def test_a_new_password_ends_the_old_one_and_its_cookie(simulator, http):
    http.get(WHO)
    simulator.set_password("bot", "new")

    assert http.get(WHO).status_code == 401
    assert http.get(WHO, auth=("bot", "new")).status_code == 200
    assert simulator.failed_logins == 1


def test_a_granted_login_hands_over_an_app_password_once_and_it_can_be_revoked(simulator, http):
    flow = http.post("/index.php/login/v2", auth=None).json()
    password = simulator.grant_login("bot", flow["login"])
    first, second = (http.post(flow["poll"]["endpoint"], data=flow["poll"], auth=None) for _ in range(2))

    assert first.json() == {"server": simulator.url, "loginName": "bot@example.test", "appPassword": password}
    assert second.status_code == 404
    http.auth = ("bot@example.test", password)
    assert http.delete("/ocs/v2.php/core/apppassword").status_code == 200
    assert http.get(WHO).status_code == 401


def test_a_staged_message_can_have_any_fields(simulator, http):
    simulator.add_message("01234567", "bot-1", "hi", actorType="bots", messageType="hologram", threadId=7)

    [row] = data(http.get(CHAT, params={"lookIntoFuture": 0, "limit": 1}))
    assert (
        row.items()
        >= {"actorType": "bots", "actorId": "bot-1", "messageType": "hologram", "threadId": 7}.items()
    )


def test_the_notification_list_shows_the_newest_25_and_is_404_without_its_app(simulator, http):
    ids = [simulator.add_message("01234567", "dana", "@bot") for _ in range(30)]

    assert [entry["object_id"] for entry in data(http.get(NOTIFICATIONS))] == [
        f"01234567/{id}" for id in ids[:4:-1]
    ]
    assert simulator.notification_count("bot") == 31  # with the invitation
    simulator.settings.notifications = False
    assert http.get(NOTIFICATIONS).status_code == 404


def test_a_bot_is_called_before_the_poll_cache_is_cleared(simulator, http):
    def read():
        statuses.append(
            http.get(
                CHAT, params={"lookIntoFuture": 1, "lastKnownMessageId": newest, "timeout": 0}
            ).status_code
        )

    simulator.settings.poll_cache = True
    statuses, newest = [], simulator.add_message("01234567", "dana", "hello")
    read()
    with Receiver(during=read) as receiver:
        simulator.install_bot(receiver.url, "secret", rooms=["01234567"])
        simulator.add_message("01234567", "dana", "wake up")
    read()

    assert statuses == [304, 304, 200]


def test_a_waiting_poll_finds_a_reaction_when_the_poll_cache_runs_out(simulator, http, clock):
    simulator.settings.poll_cache = True
    newest = simulator.add_message("01234567", "dana", "hello")
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(poll, http, newest)
        simulator.wait_until(lambda: simulator.waiting_polls("bot"))
        http.post(f"{CHAT.replace('chat', 'reaction')}/{newest}", data={"reaction": "👍"})
        clock.time += 30

        assert [row["systemMessage"] for row in data(waiting.result())] == ["reaction"]


def test_a_federated_room_in_a_call_is_always_listed_and_its_last_message_has_no_id(simulator, http, clock):
    simulator.make_federated("01234567")
    simulator.set_call("01234567", True)

    [room] = data(http.get(ROOMS, params={"modifiedSince": clock.time + 1}))
    assert (room["hasCall"], room["remoteServer"]) == (True, "https://remote.example")
    assert room["lastMessage"].keys() & {"id", "timestamp"} == {"timestamp"}
    simulator.set_call("01234567", False)
    assert data(http.get(ROOMS, params={"modifiedSince": clock.time + 1})) == []


def test_only_the_room_list_costs_the_server_more_with_more_rooms(simulator, http, clock):
    def cost(path, **query):
        before = simulator.server_seconds("bot")
        http.get(path, params=query)
        return simulator.server_seconds("bot") - before

    for number in range(1000):
        simulator.add_room(f"room {number}", ["bot"])
    http.delete(NOTIFICATIONS)

    assert cost(ROOMS, modifiedSince=clock.time + 1) == pytest.approx(0.29, abs=0.01)
    assert cost(NOTIFICATIONS) == pytest.approx(0.017)


def test_waiting_for_something_that_never_happens_fails(simulator):
    with pytest.raises(AssertionError, match="waited"):
        simulator.wait_until(lambda: False, timeout=0.01)
