"""Who gets what from the team's documents, and where."""

import pytest

from tests.support.saying import saying

SALARY = "HR/Contracts/2024/carol.md: Carol earns a salary of ninety."


@pytest.mark.slow
def test_each_finds_what_their_folders_hold_until_they_leave_the_group(office, harness):
    office.start()
    assert "thirty days" in office.ask(harness.bob, "How much holiday?")
    assert office.ask(harness.bob, "salary").startswith("nothing")
    assert office.ask(harness.alice, "salary") == SALARY
    assert office.ask(harness.alice, "zebra") == "nothing after 2"
    harness.nextcloud.remove_from_group(office.hr, harness.alice)
    assert office.ask(harness.alice, "salary") == "nothing after 0"


@pytest.mark.parametrize(
    "change",
    [
        lambda files: files.delete("HR/Contracts/2024/carol.md"),
        lambda files: files.put("HR/Contracts/2024/carol.md", "Redacted."),
        lambda files: files.move("HR/Contracts/2024", "Archive"),
        lambda files: files.unshare("HR"),
    ],
    ids=["deleted", "changed", "moved out", "unshared"],
)
def test_what_has_gone_is_not_quoted_though_the_index_has_it(office, harness, change):
    office.start()
    change(office.files)
    assert office.ask(harness.alice, "salary").startswith("nothing")


@pytest.mark.slow
def test_a_file_has_the_readers_of_the_innermost_folder_even_if_that_is_renamed(office, harness):
    office.start()
    office.files.move("HR/forms.md", "HR/Contracts/forms.md")
    assert office.ask(harness.bob, "receipt").startswith("nothing")
    office.files.move("HR/Contracts", "HR/Old")
    office.catch_up()
    assert office.ask(harness.bob, "salary receipt").startswith("nothing")
    assert "no such folder" in office.faults()[0]


def test_a_misspelt_inner_folder_does_not_give_its_files_to_the_outer_ones_readers(office, harness):
    folders = harness.agent_config["documents"]
    folders["HR/contract"] = folders.pop("HR/Contracts")
    office.start()
    assert office.ask(harness.bob, "salary").startswith("nothing")
    assert "not searched until HR/contract is found" in office.faults()[0]


@pytest.mark.slow
def test_an_answer_stays_in_a_room_only_while_all_there_may_read_it(office, harness):
    alice, bob, room = harness.alice, harness.bob, harness.room
    harness.agent_config["users"].append(harness.moe.id)
    for person in (bob, harness.moe):
        harness.nextcloud.add_to_group(office.hr, person)
    office.start()
    assert harness.ask(alice, "salary").text == SALARY
    harness.nextcloud.remove_from_group(office.hr, bob)
    assert harness.ask(alice, "salary").text == saying("forwarded.answered")
    assert harness.bot_texts(alice.direct_chat(harness.bot), alice)[-1].endswith(SALARY)
    assert harness.ask(alice, "zebra").text == "nothing after 0"
    assert "thirty days" in harness.ask(bob, "holiday").text
    harness.moe.make_public(room)
    assert harness.ask(bob, "holiday").text == saying("forwarded.answered")


@pytest.mark.slow
def test_everyone_is_only_those_whom_the_config_admits(office, harness):
    office.start()
    assert harness.ask(harness.bob, "holiday").text == saying("forwarded.answered")  # moe is on no list


@pytest.mark.slow
def test_small_talk_is_not_taken_out_of_its_room(office, harness):
    office.files.put("HR/Contracts/letter.md", "Hello Carol, thank you for signing.")

    def agent(request):
        return " ".join(each.text for each in request.documents.search(request.text, unasked=True)) or "hi"

    office.start(agent)
    assert [harness.ask(harness.alice, text).text for text in ("hello", "thank you!")] == ["hi", "hi"]
    assert harness.ask(harness.alice, "What salary has Carol?").text == saying("forwarded.answered")


def test_another_agent_has_its_own_folders_and_readers(office, harness):
    folders = {"HR/Contracts": [harness.bob.id]}
    harness.add_agent("pay", harness.agents["ops"], users=[harness.bob.id], documents=folders)
    harness.config["rooms"]["direct"]["agent"] = "pay"
    office.start()
    assert office.ask(harness.bob, "salary holiday receipt") == SALARY


@pytest.mark.slow
@pytest.mark.simulator
def test_a_schedule_finds_what_all_in_its_room_may_read(office, harness):
    harness.agent_config["users"].append(harness.moe.id)
    schedule = {"room": "ops", "cron": "* * * * *", "timezone": "UTC", "text": "salary holiday"}
    harness.config["schedules"] = {"often": schedule}
    office.start()
    harness.clock.advance(60)
    assert "salary" not in harness.wait_for_row(lambda row: "thirty days" in row.text).text
