import contextlib
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from tests.support.doubles.proxy import Answer, FaultyProxy, Hold, LoseResponse, Reset, Stall
from tests.support.simulator import TalkSimulator
from tests.support.simulator.nextcloud import HttpError, Nextcloud


@pytest.fixture
def proxy(server):
    with FaultyProxy(server.url) as proxy:
        yield proxy


@pytest.fixture
def proxied(proxy, bot):
    """The bot's account, reaching the server through the proxy."""
    with Nextcloud(proxy.url, "", "") as server:
        yield server.sign_in(bot.id, bot.app_password)


@pytest.fixture
def http(proxy):
    with httpx.Client(base_url=proxy.url, trust_env=False, verify=False) as http:
        yield http


def comments(account, room):
    return [message.text for message in account.history(room) if not message.system]


def test_calls_pass_through_and_are_logged(proxy, proxied, room):
    proxied.post(room, "hello")

    assert comments(proxied, room) == ["hello"]
    assert [(call.method, call.status) for call in proxy.calls] == [("POST", 201), ("GET", 200), ("GET", 304)]
    assert f"/chat/{room}?lookIntoFuture=0" in proxy.calls[1].path


def test_an_answer_is_given_in_the_servers_place_as_often_as_asked(proxy, http):
    rule = proxy.fail(Answer(429, "slow down", {"Retry-After": "7"}), times=2)
    first, second, third = (http.get("/status.php") for _ in range(3))

    assert (first.status_code, first.text, first.headers["Retry-After"]) == (429, "slow down", "7")
    assert (second.status_code, third.status_code, rule.hits) == (429, 200, 2)


def test_a_rule_takes_only_matching_calls_until_it_is_lifted(proxy, proxied, room):
    rule = proxy.fail(Answer(502), method="POST", path=room, body="go 12 ✓", times=None)
    proxied.post(room, "go 13")
    for _ in range(2):
        with pytest.raises(HttpError):
            proxied.post(room, "go 12 ✓")
    rule.lift()
    proxied.post(room, "go 12 ✓")

    assert comments(proxied, room) == ["go 13", "go 12 ✓"]


@pytest.mark.parametrize(("fault", "stored"), [(Reset(), []), (Stall(0.01), []), (LoseResponse(), ["hello"])])
def test_a_dropped_connection_does_not_tell_whether_the_post_was_stored(proxy, proxied, room, fault, stored):
    rule = proxy.fail(fault)
    with pytest.raises(httpx.ReadError):
        proxied.post(room, "hello")
    rule.wait()

    assert comments(proxied, room) == stored
    assert proxy.calls[0].status is None


def test_a_stalled_call_is_never_answered(proxy, http):
    proxy.fail(Stall())

    with pytest.raises(httpx.ReadTimeout):
        http.get("/status.php", timeout=0.05)


def test_a_held_post_lands_on_release_although_the_client_has_gone(proxy, http, bot, room):
    rule = proxy.fail(Hold())
    with pytest.raises(httpx.ReadTimeout):
        http.post(
            f"/ocs/v2.php/apps/spreed/api/v1/chat/{room}",
            data={"message": "late"},
            headers={"OCS-APIRequest": "true"},
            auth=(bot.login, bot.app_password),
            timeout=0.05,
        )
    rule.wait()
    assert comments(bot, room) == []

    rule.release()
    proxy.wait_until(lambda: proxy.calls[0].status == 201)
    assert comments(bot, room) == ["late"]


def test_chaos_repeats_with_its_seed_and_counts_its_faults(simulator):
    def outcomes():
        with FaultyProxy(simulator.url) as proxy, httpx.Client(trust_env=False, verify=False) as http:
            chaos = proxy.chaos(0.5, seed=1, stall=0)
            for _ in range(40):
                with contextlib.suppress(httpx.ReadError):
                    http.get(proxy.url + "/status.php")
            statuses = [call.status for call in proxy.calls]
        assert all(chaos.counts.values())
        assert chaos.counts.total() == 40 - statuses.count(200)
        return statuses

    assert outcomes() == outcomes()


def test_a_server_that_is_down_is_a_bad_gateway():
    simulator = TalkSimulator(base_path="/cloud")
    with FaultyProxy(simulator.url) as proxy, httpx.Client(trust_env=False, verify=False) as http:
        with simulator:
            assert http.get(proxy.url + "/status.php").status_code == 200
        assert http.get(proxy.url + "/status.php").status_code == 502


def test_stopping_drops_the_calls_that_are_stuck(simulator, caplog):
    with ThreadPoolExecutor() as pool:
        with FaultyProxy(simulator.url) as proxy:
            rule = proxy.fail(Hold())
            stuck = pool.submit(httpx.get, proxy.url, trust_env=False, verify=False)
            rule.wait()
        assert isinstance(stuck.exception(timeout=3), httpx.TransportError)
    assert not caplog.records
