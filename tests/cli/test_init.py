import getpass
import os
import stat
from concurrent.futures import ThreadPoolExecutor

import pytest

from talkbridge.cli import service
from talkbridge.config import load_config
from talkbridge.daemon import Bridge
from talkbridge.daemon.thread import BridgeThread
from talkbridge.talk.setup import login
from tests.support.doubles.endpoint import Endpoint, Raw, says
from tests.support.doubles.snag import Snag
from tests.support.saying import saying
from tests.support.simulator.nextcloud import HttpError


@pytest.fixture
def init(cli):
    """Runs init with the bot's app password piped in."""

    def run(harness, *flags, password=None):
        account = ["--url", harness.nextcloud.url, "--user", harness.bot.login, "--app-password-file", "-"]
        return cli("init", *account, *flags, stdin=password or harness.bot.app_password)

    return run


@pytest.fixture
def in_browser(cli, harness, monkeypatch):
    """Runs init while this person grants access. Returns what it did, and the app password."""
    monkeypatch.setattr(login, "POLL_EVERY", 0.01)

    def run(person, *flags, stdin=""):
        with ThreadPoolExecutor() as pool:
            granted = pool.submit(harness.simulator.grant_login, person.id)
            return cli("init", *flags, stdin=stdin), granted.result()

    return run


def written(harness):
    return load_config(harness.folder / "talkbridge.yaml")


@pytest.mark.simulator
def test_in_the_home_folder_init_makes_a_folder_of_its_own(harness, init, monkeypatch):
    monkeypatch.setenv("HOME", str(harness.folder))
    ran = init(harness, "--new-room", "Ops", "--approver", harness.alice.id)
    assert f"talkbridge run --config {harness.folder}/talkbridge/talkbridge.yaml" in ran.out
    assert (
        load_config(harness.folder / "talkbridge/talkbridge.yaml").state_dir
        == harness.folder / "talkbridge/state"
    )


@pytest.mark.slow
def test_what_init_writes_passes_doctor_and_reaches_an_approved_action(harness, init, cli):
    ran = init(harness, "--new-room", "Ops: #1", "--approver", harness.alice.id)
    token = written(harness).rooms["ops"].token
    assert ran.code == 0
    assert f"Room token             {token}" in ran.out
    assert [room.style for room in written(harness).rooms.values()] == ["snag"]
    assert harness.bot.app_password not in ran.out + (harness.folder / "talkbridge.yaml").read_text()
    assert stat.S_IMODE((harness.folder / "app-password").stat().st_mode) == 0o600
    assert cli("doctor").code == 0
    harness.alice.add(token, harness.bob)  # she moderates it
    snag = Snag(harness.alice, token)
    with BridgeThread(Bridge(written(harness))):
        snag.ask("disk")
        assert "GB free on /" in snag.approve(snag.wait_for_proposal().number)


@pytest.mark.simulator
def test_a_person_signs_in_with_a_browser_and_is_asked_again_after_a_slip(harness, in_browser):
    typed = [
        "ftp://x",
        f"{harness.nextcloud.url}/index.php/apps/files/",
        "",
        "7",
        "1",
        "al",
        harness.alice.id.upper(),
    ]
    ran, password = in_browser(harness.bot, stdin="\n".join(typed))
    config = written(harness)
    assert config.nextcloud.url == harness.nextcloud.url
    assert config.nextcloud.app_password.get_secret_value() == password
    assert (config.rooms["ops"].token, config.agents["ops"].approvers) == (harness.room, (harness.alice.id,))
    assert len(ran.err.splitlines()) == 3
    assert "Note to self" not in ran.out
    assert harness.simulator.failed_logins == 0


@pytest.mark.simulator
def test_granting_as_oneself_is_refused_and_the_app_password_revoked(harness, in_browser):
    flags = ["--url", harness.nextcloud.url, "--browser", "--new-room", "ops", "--approver", harness.alice.id]
    ran, password = in_browser(harness.alice, *flags)
    assert (ran.code, list(harness.folder.iterdir())) == (1, [])
    assert "make an account for the bot" in ran.err
    with pytest.raises(HttpError, match="401"):
        harness.nextcloud.sign_in(harness.alice.id, password).history(harness.room)


@pytest.mark.simulator
def test_the_accounts_own_password_is_never_stored(harness, init):
    harness.simulator.set_password(harness.bot.id, "the real one")
    init(harness, "--room", "OPS", "--approver", harness.alice.id, password="the real one\r\n")
    stored = written(harness).nextcloud.app_password.get_secret_value()
    assert stored != "the real one"
    assert harness.nextcloud.sign_in(harness.bot.id, stored).history(harness.room)


@pytest.mark.simulator
def test_a_login_and_a_token_that_yaml_could_misread_survive(harness, cli):
    password = harness.simulator.add_user("u-77", login="@bot #1")
    harness.simulator.add_room("x", ["u-77", harness.alice.id], token="01234567")
    flags = ["--room", f"{harness.nextcloud.url}/call/01234567#message_3", "--approver", harness.alice.id]
    ran = cli("init", "--url", harness.nextcloud.url, "--user", "@bot #1", *flags, stdin=password)
    assert (written(harness).nextcloud.user, written(harness).rooms["ops"].token) == ("@bot #1", "01234567")
    assert "bot_actor_id           u-77" in ran.out


@pytest.mark.parametrize("name", ["talkbridge.yaml", "my_agents.py", "app-password"])
def test_init_overwrites_nothing_and_says_so_before_any_question(cli, tmp_path, name):
    (tmp_path / name).write_text("mine")
    ran = cli("init")
    assert (ran.code, ran.out) == (1, "")
    assert f"{name} exists" in ran.err
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


@pytest.mark.simulator
def test_a_wrong_password_is_tried_once(harness, init):
    ran = init(harness, password="wrong")
    assert (ran.code, harness.simulator.failed_logins) == (1, 1)
    assert "login name" in ran.err


def test_an_unknown_user_leaves_no_room_and_no_file(harness, init):
    ran = init(harness, "--new-room", "stray", "--approver", "no-such-user")
    assert "there is no user no-such-user" in ran.err
    assert "stray" not in [room["displayName"] for room in harness.bot.talk("GET", "/v4/room")]
    assert not list(harness.folder.iterdir())


@pytest.mark.parametrize(
    ("flags", "reason"),
    [
        ([], "give --url"),
        (["--url", "http://cloud.invalid"], "unencrypted"),
        (["--room", "a", "--new-room", "b"], "do not go together"),
        (["--agent", "python", "--model", "x"], "go with --agent assistant"),
        (["--agent", "assistant"], "give --base-url"),
        (["--base-url", "ftp://x"], "write an address"),
        (["--base-url", "127.0.0.1:9", "--api-key-file", "nope"], "give a readable file"),
        (["--ca-file", "missing.pem"], "not a readable PEM"),
    ],
)
def test_bad_flags_are_refused_with_the_reason(cli, flags, reason):
    ran = cli("init", *flags)
    assert ran.code == 1
    assert reason in ran.err


@pytest.fixture
def endpoint():
    with Endpoint() as endpoint:
        yield endpoint


def answer(harness, room, text):
    asked = harness.alice.post(room, text)
    return harness.alice.wait_for(room, lambda message: message.parent_id == asked.id, asked.id, 30)


@pytest.mark.slow
def test_the_runbooks_that_init_writes_run_in_the_room_and_in_a_direct_chat(harness, init):
    ran = init(harness, "--agent", "runbooks", "--room", harness.room, "--approver", harness.alice.id)
    assert (ran.code, "Snag" in ran.out, (harness.folder / "my_agents.py").exists()) == (0, False, False)
    with BridgeThread(Bridge(written(harness))):
        assert "Filesystem" in answer(harness, harness.alice.direct_chat(harness.bot), "disk").text
        proposal = answer(harness, harness.room, "drill")
        harness.alice.react(harness.room, proposal.id, "👍")
        harness.alice.wait_for(harness.room, lambda message: message.text.startswith("This ran"), proposal.id)


@pytest.mark.slow
@pytest.mark.simulator
def test_a_person_chooses_a_model_from_the_servers_list_and_it_answers(harness, cli, endpoint, monkeypatch):
    endpoint.listing = Raw({"data": [{"id": "tiny: #1"}, {"id": "large"}]})
    endpoint.usual = lambda body: says(f"I am {body['model']}")
    (password := harness.folder / "password").write_text(harness.bot.app_password)
    monkeypatch.setattr(getpass, "getpass", lambda _: " sk-123 ")
    account = ["--url", harness.nextcloud.url, "--user", harness.bot.login, "--app-password-file", password]
    typed = ["7", "", endpoint.url.removeprefix("http://").removesuffix("/v1"), "huge", "2", "1"]
    ran = cli("init", *account, stdin="\n".join([*typed, harness.alice.id, "chat", "n"]), terminal=True)
    assert (ran.code, len(ran.err.splitlines()), list(written(harness).rooms)) == (0, 2, ["assistant"])
    assert stat.S_IMODE((harness.folder / "model-key").stat().st_mode) == 0o600
    assert "sk-123" not in ran.out + (harness.folder / "talkbridge.yaml").read_text()
    with BridgeThread(Bridge(written(harness))):
        assert answer(harness, harness.room, "who are you?").text == "I am tiny: #1"
        assert saying("model.description") in answer(harness, harness.room, "help").text
    assert {request.headers["Authorization"] for request in endpoint.requests} == {"Bearer sk-123"}


@pytest.mark.parametrize(
    ("listing", "flags", "reason"),
    [
        (Raw({}, 401), [], "needs an API key"),
        (Raw("<html>"), [], "no OpenAI-compatible endpoint"),
        (Raw({"data": None}), [], "has no model yet"),
        (Raw({"data": [{"id": "a"}, {"id": "b"}]}), [], "give --model; choose from a, b"),
        (Raw({"data": [{"id": "qwen3:latest"}]}), ["--model", "qwen:latest"], "did you mean `qwen3:latest`?"),
        (Raw({"data": [{"id": "qwen3:latest"}]}), ["--model", "qwen3"], "give --url"),
        (Raw("", 404), ["--model", "unlisted"], "give --url"),
    ],
)
def test_the_model_is_checked_before_anyone_signs_in(cli, endpoint, tmp_path, listing, flags, reason):
    endpoint.listing = listing
    assert reason in cli("init", "--base-url", endpoint.url, *flags).err
    assert not list(tmp_path.iterdir())


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
@pytest.mark.simulator
def test_a_services_model_key_is_its_users_alone(harness, init, endpoint, monkeypatch):
    (key := harness.folder / "key").write_text("sk-123\r\n")
    places = {"FOLDER": harness.folder / "etc", "UNIT": harness.folder / "unit", "USER": "nobody"}
    for name, value in (places | dict.fromkeys(("check_installable", "create_user_and_state"), list)).items():
        monkeypatch.setattr(service, name, value)
    model = ["--base-url", endpoint.url, "--api-key-file", key]
    assert (
        init(harness, "--service", *model, "--room", harness.room, "--approver", harness.alice.id).code == 0
    )
    copy = harness.folder / "etc" / "model-key"
    assert (copy.owner(), stat.S_IMODE(copy.stat().st_mode), copy.read_text()) == (
        "nobody",
        0o600,
        "sk-123\n",
    )
