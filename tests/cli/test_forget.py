"""forget, and the part of usage that is about `daily_tokens`."""

import pytest

from talkbridge import Action, Agent, Proposal, Usage


class Restart(Action):
    summary = "restart"

    def check(self):
        return True

    def run(self):
        return "Restarted."


def handle(request):
    yield Usage(model="small", input_tokens=90)
    if request.text.startswith("restart"):
        yield Proposal(Restart(target=request.text.split()[1]), request.text)
    else:
        yield f"You said {request.text}"


def on_disk(harness, word):
    return any(word.encode() in file.read_bytes() for file in harness.folder.rglob("talkbridge.db*"))


@pytest.mark.parametrize("is_running", [True, False])
def test_a_persons_texts_leave_the_disk_and_the_trail_stays(harness, cli, is_running):
    harness.start(Agent(handle, actions=[Restart]), approvers=[harness.alice.id, harness.bob.id])
    harness.ask(harness.alice, "keepsake")
    asked = harness.bob.post(harness.room, "hunter2")
    harness.answer_to(asked)
    harness.ask(harness.alice, "what is this?", reply_to=asked.id)
    harness.alice.post(harness.room, "restart db")
    harness.wait_for_message("1: ")
    harness.bob.post(harness.room, "deny 1 hunter2")
    harness.bob.post(harness.room, "restart web hunter2")
    harness.wait_for_message("2: ")
    harness.wait_until_idle()
    assert on_disk(harness, "hunter2")
    if not is_running:
        harness.bridge.stop()

    ran = cli("forget", harness.bob.id.upper())
    assert (ran.code, ran.out.splitlines()[0]) == (0, f"Erased for {harness.bob.id.upper()}: 2 requests.")
    assert (on_disk(harness, "hunter2"), on_disk(harness, "keepsake")) == (False, True)

    if not is_running:
        harness.restart()
    harness.wait_for_row(lambda row: "2: withdrawn" in row.text)
    assert harness.proposal_state(2) == "withdrawn"
    assert {"proposed", "denied", "forgotten"} <= {
        entry.event for entry in harness.audit(user=harness.bob.id)
    }
    assert cli("forget", harness.bob.id).code == 0


@pytest.mark.no_nextcloud
def test_a_connection_ends_and_a_misspelt_id_is_refused(harness, cli):
    harness.write_config()
    with harness.store() as store:
        store.connections.connect("bob", "t0ken")
    refused = cli("forget", "bobb")
    assert (refused.code, "nothing is kept about bobb" in refused.err) == (1, True)
    assert "1 connection." in cli("forget", "bob").out
    with harness.store() as store:
        assert (store.connections.all(), len(store.connections.unrevoked())) == ([], 1)


@pytest.mark.no_nextcloud
def test_usage_shows_who_is_near_the_limit_even_once_forgotten(harness, cli):
    alice = harness.start_with_phone(handle, daily_tokens=200)
    for phone in (alice, harness.phone("bob"), alice):
        phone.ask("ops", "hello")
    cli("forget", "alice")
    assert cli("usage").out.splitlines()[-2:] == [
        "Near or over `daily_tokens` today:",
        "  alice with ops: 180 of 200 (90%)",
    ]
