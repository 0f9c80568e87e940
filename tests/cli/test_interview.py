"""What `init` makes of the address and the room that a person gives it."""

import pytest

from talkbridge.config import load_config
from talkbridge.talk.client.models import Room
from talkbridge.talk.setup import suitability
from tests.support.simulator import TalkSimulator


@pytest.fixture
def init(cli):
    def run(simulator, url):
        password = simulator.add_user("bot")
        simulator.add_user("alice")
        flags = [
            "--user",
            "bot",
            "--room",
            simulator.add_room("ops", ["alice", "bot"]),
            "--approver",
            "alice",
        ]
        return cli("init", "--url", url, *flags, stdin=password)

    return run


@pytest.mark.parametrize(
    ("folder", "page"),
    [
        ("", "/settings/user/security"),
        ("/cloud", "/remote.php/dav/files/alice/"),
        ("", "/apps/calendar/dayGridMonth/now"),
        ("/apps/nextcloud", ""),
        ("/apps/nextcloud", "/apps/deck/#/board/2"),
    ],
)
def test_the_server_is_found_from_the_address_of_any_page(init, tmp_path, folder, page):
    with TalkSimulator(base_path=folder) as simulator:
        assert init(simulator, simulator.url + page).code == 0
        assert load_config(tmp_path / "talkbridge.yaml").nextcloud.url == simulator.url
        assert simulator.failed_logins == 0


def test_an_address_with_no_nextcloud_on_its_path_is_refused(init):
    with TalkSimulator(base_path="/cloud") as simulator:
        ran = init(simulator, simulator.url.replace("/cloud", "/wiki/start"))
    assert "/wiki/start: there is no Nextcloud here" in ran.err


def test_a_federated_room_is_refused(init, monkeypatch):
    async def list_rooms(connection):
        return [
            Room.model_validate(room.model_dump(by_alias=True) | {"remoteServer": "https://other.example"})
            for room in await real(connection)
        ]

    real = suitability.list_rooms
    monkeypatch.setattr(suitability, "list_rooms", list_rooms)
    with TalkSimulator() as simulator:
        ran = init(simulator, simulator.url)
    assert "--room: the room is hosted on another server" in ran.err
