"""The index ends, mends itself, and costs little; and what the commands show of it."""

import json

import pytest

from talkbridge.common.clock import Clock
from talkbridge.config import NextcloudConfig
from talkbridge.index.files import BotFiles
from talkbridge.store import document_index
from talkbridge.store.folder import DOCUMENT_INDEX
from talkbridge.talk.client.connection import HttpConnection
from tests.support.doubles.proxy import Answer, Hold
from tests.support.files import SCAN, image, pdf
from tests.support.saying import saying
from tests.support.shared_folders import SharedFolders


@pytest.fixture(autouse=True)
def _handler_for_the_commands(harness):
    (harness.folder / "given.py").write_text("def given(request):\n    return 'hi'\n")


def requests_of(office, step):
    """The method and the name of each request for files that the step causes."""
    before = len(office.harness.proxy.calls)
    step()
    calls = office.harness.proxy.calls
    return [
        (call.method, call.path.rpartition("/")[2]) for call in calls[before:] if "/dav/files/" in call.path
    ]


@pytest.mark.slow
def test_only_what_has_changed_is_asked_for_even_after_a_restart(office, harness):
    office.start()
    idle = [("PROPFIND", name) for name in ("HR", "Contracts", "Handbook")]
    assert requests_of(office, office.catch_up) == idle
    assert set(requests_of(office, office.start)) == set(idle)
    office.files.put("HR/Contracts/2024/carol.md", "Carol has a company bicycle.")
    down = [("PROPFIND", name) for name in ("HR", "Contracts", "2024")]
    assert requests_of(office, office.catch_up) == [*idle, *down, ("GET", "carol.md")]
    assert "bicycle" in office.ask(harness.alice, "bicycle")


@pytest.mark.simulator
def test_a_small_folder_that_is_still_unread_is_not_said_to_hold_nothing(office, harness):
    harness.agent_config["documents"] = {"Handbook": "everyone"}
    held = harness.proxy.fail(Hold(), "GET", "leave.md")
    harness.start()
    harness.bridge.wait_until(lambda bridge: bridge.indexer.has_listed)
    assert saying("documents.not_ready") in office.ask(harness.alice, "holiday")
    held.release()


def test_an_older_encoding_is_read_by_the_language_of_the_bots_account(office, harness):
    harness.nextcloud.set_language(harness.bot, "pl")
    office.files.put("Handbook/offices.csv", "biuro;Łódź;Kraków".encode("cp1250"))
    office.start()
    assert "Łódź" in office.ask(harness.alice, "biuro")


def test_a_change_shows_after_a_minute(office, harness):
    office.start()
    office.files.put("Handbook/new/pets.md", "Dogs are welcome.")
    harness.clock.advance(60)
    harness.bridge.wait_until(lambda _: any(call.path.endswith("pets.md") for call in harness.proxy.calls))
    office.catch_up()
    assert "welcome" in office.ask(harness.bob, "dogs")


def test_a_file_that_cannot_be_read_is_named_and_not_tried_again(office, harness, cli):
    bad = {
        "scan.pdf": pdf(SCAN),
        "broken.pdf": b"%PDF-1.4 \0",
        "logo.png": image("PNG"),
        "big.txt": "x" * 30_000,
    }
    for name, content in (bad | {"flaky.md": "Flaky."}).items():
        office.files.put(f"Handbook/{name}", content)
    harness.config["nextcloud"]["max_attachment_size"] = "20kB"
    harness.proxy.fail(Answer(500), "GET", "flaky.md", times=3)
    office.start()
    for _ in range(3):
        office.catch_up()
    report = json.loads(cli("documents", "--json").out)["Handbook"]
    reasons = {note["path"].removeprefix("Handbook/"): note["reason"] for note in report["notes"]}
    assert (report["read"], report["waiting"], set(reasons)) == (1, 0, {*bad, "flaky.md"})
    assert reasons["flaky.md"] == saying("not_indexed.unreadable")
    assert reasons["big.txt"] == saying("not_indexed.too_large", limit=20_000)
    assert "skipped Handbook/scan.pdf: " in cli("documents").out
    assert "documents Handbook: 1 of 6 files read, 5 skipped" in cli("status").out
    office.files.put("Handbook/more.md", "More.")
    assert [name for method, name in requests_of(office, office.catch_up) if method == "GET"] == ["more.md"]


@pytest.mark.slow
@pytest.mark.parametrize("damage", [b"garbage" * 1000, None], ids=["overwritten", "deleted"])
def test_a_damaged_index_is_rebuilt(office, harness, damage):
    office.start()
    harness.bridge.kill() if damage else None
    for file in (harness.folder / "state").glob(f"{DOCUMENT_INDEX}*"):
        file.write_bytes(damage) if damage else file.unlink()
    if damage:
        harness.start()
    else:
        assert "thirty" not in office.ask(harness.bob, "holiday")
    office.catch_up()
    assert "thirty days" in office.ask(harness.bob, "holiday")


def test_nothing_is_quoted_while_nextcloud_cannot_confirm_it(office, harness):
    office.start()
    harness.proxy.fail(Answer(503), "SEARCH")
    assert "thirty" not in office.ask(harness.bob, "holiday")


@pytest.mark.slow
def test_a_different_folder_under_a_listed_name_is_refused_until_it_is_accepted(office, harness, cli):
    office.start()
    office.files.unshare("Handbook")
    other = SharedFolders(harness.nextcloud.url, harness.bob, harness.bot)
    other.put("Handbook/leave.md", "You get a year of holiday.")
    other.share("Handbook")
    assert cli("documents", "rebuild").code == 1
    assert office.ask(harness.bob, "holiday").startswith("nothing")
    for text in (office.faults()[0], cli("documents").out, cli("doctor").out):
        assert (
            f"belongs to {harness.bob.id}. If that is right, run `talkbridge documents accept Handbook`"
            in text
        )
    assert cli("documents", "accept", "HR").code == 1
    assert cli("documents", "accept", "/Handbook/").code == 0
    office.catch_up()
    assert "a year" in office.ask(harness.bob, "holiday")
    assert not office.faults()


def test_an_admin_rebuilds_and_searches_with_no_bridge_running(office, harness, cli):
    harness.write_config()
    assert cli("documents", "search", "salary", "--user", harness.alice.id).code == 1
    assert "Handbook: 1 of 1 files read" in cli("documents", "rebuild").out
    found = {
        person.id: cli("documents", "search", "what", "salary?", "--user", person.id).out
        for person in (harness.alice, harness.bob, harness.moe)
    }
    assert [user for user, text in found.items() if text] == [harness.alice.id]
    assert "ninety" in found[harness.alice.id]
    assert cli("documents", "search", "salary", "--user", "nobody-at-all").code == 1


@pytest.mark.parametrize("folder", ["HR", "2024"], ids=["listed", "below"])
def test_a_folder_that_cannot_be_listed_is_named_and_holds_up_no_other(office, harness, cli, folder):
    failing = harness.proxy.fail(Answer(503), "PROPFIND", f"/{folder}", times=None)
    office.start()
    assert "thirty days" in office.ask(harness.bob, "holiday")
    for text in (office.faults()[0], cli("documents").out):
        assert f"{folder} cannot be listed: HTTP 503" in text
    failing.lift()
    office.catch_up()
    assert "ninety" in office.ask(harness.alice, "salary")
    assert not office.faults()


def test_another_files_text_is_never_kept_as_the_listed_ones(office, harness):
    download = harness.proxy.fail(Hold(), "GET", "leave.md")
    harness.restart()
    download.wait()
    office.files.move("Handbook/leave.md", "Handbook/aside.md")
    office.files.put("Handbook/leave.md", "You get a year of holiday.")
    download.release()
    harness.proxy.wait_until(lambda: any(call.status for call in harness.proxy.calls if call.fault))
    office.files.delete("Handbook/leave.md")
    office.files.move("Handbook/aside.md", "Handbook/leave.md")
    office.catch_up()
    office.catch_up()
    assert "thirty days" in office.ask(harness.bob, "holiday")


@pytest.mark.slow
def test_damage_that_a_new_index_does_not_mend_is_reported(office, monkeypatch):
    monkeypatch.setattr(document_index, "_SCHEMA", "CREATE VIRTUAL TABLE terms USING missing;")
    office.harness.start()
    [fault, *_] = office.harness.wait_for_health(lambda health: health.agents.get("ops"))
    assert "cannot write the index: no such module" in fault


@pytest.mark.anyio
async def test_more_files_are_located_than_nextcloud_takes_in_one_request(office, harness):
    bot = harness.bot
    config = NextcloudConfig(url=harness.nextcloud.url, user=bot.login, app_password=bot.app_password)
    async with HttpConnection(config, Clock()) as connection:
        files = BotFiles(connection, bot.id)
        [leave] = await files.children("Handbook")
        assert [each.path for each in await files.locate([*range(10**9, 10**9 + 150), leave.id])] == [
            leave.path
        ]
