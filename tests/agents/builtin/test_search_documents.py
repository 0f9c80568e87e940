"""What a model is shown of the team's documents, and the sources that its answer gets."""

import json

import pytest

from talkbridge.agents import openai
from tests.support.doubles.endpoint import calls, says
from tests.support.files import pdf

LEAVE = "Handbook/leave.md (Leave): https://cloud.invalid/index.php/f/"


@pytest.fixture
def office(dialogue, endpoint):
    def start(style="chat", **options):
        folders = {"Handbook": "everyone", "HR": ["group:hr"]}
        chat = dialogue(openai, style=style, options=endpoint.options | options, documents=folders)
        chat.documents["Handbook/leave.md"] = b"# Leave\n\nEach year brings 30 days of leave."
        chat.documents["Handbook/parking.pdf"] = pdf("Welcome.", "Parking on working days is free.")
        chat.documents["HR/pay.txt"] = b"Salaries are paid monthly."
        return chat

    return start


def last_prompt(endpoint):
    return json.dumps(endpoint.bodies[-1]["messages"])


@pytest.mark.parametrize(
    ("answer", "sources"),
    [
        ("Thirty [1].", [LEAVE]),
        ("You have 30 days.", [LEAVE]),
        ("Thirty [1, 2], see x[3] and [7].", [LEAVE, "[2] Handbook/parking.pdf (Page 2): https://"]),
        ("I found nothing on that.", []),
    ],
)
def test_an_answer_gets_the_sources_that_it_used(office, endpoint, answer, sources):
    chat = office()
    endpoint.script = [says(answer)]
    reply, *lines = chat.say("How many days of leave do I get?").reply.splitlines()
    assert "30 days of leave" in last_prompt(endpoint)
    assert (reply, len(lines[2:])) == (answer, len(sources))
    assert all(source in line for source, line in zip(sources, lines[2:], strict=True))


def test_a_model_searches_again_and_a_follow_up_has_neither_passages_nor_sources(office, endpoint):
    chat = office(room_context=0)
    chat.groups["hr"] = ["alice"]
    endpoint.script = [calls(("search_documents", {"words": "salary"})), says("Each month [1].")]
    assert "HR/pay.txt" in chat.say("When do I get money?").reply
    assert "found nothing close" in last_prompt(endpoint)  # in a group, so it is told to search again
    chat.say("Thanks")
    assert "Each month." in last_prompt(endpoint)
    assert not any(word in last_prompt(endpoint) for word in ("Salaries", "pay.txt"))
    chat.groups["hr"] = []
    chat.say("And now?")
    assert "Each month" not in last_prompt(endpoint)


def test_a_run_that_goes_on_after_an_approval_has_no_passage_that_was_deleted(office, endpoint):
    chat = office(commands={"note": {"run": ["true"], "description": "Take a note."}})
    endpoint.script = [calls(("search_documents", {"words": "leave"})), calls("note")]
    chat.say("Note my leave")
    assert last_prompt(endpoint).count("30 days") == 2
    del chat.documents["Handbook/leave.md"]
    assert chat.approve().reply == "Finished."
    assert "30 days" not in last_prompt(endpoint)


def test_an_answer_that_is_read_aloud_has_no_numbers(office, endpoint):
    chat = office("snag")
    endpoint.script = [says("Thirty [1].")]
    assert chat.say("How much leave?").reply.startswith("Thirty.\nhttps://cloud.invalid/index.php/f/")


def test_an_agent_with_no_documents_gets_nothing_of_them(dialogue, endpoint):
    dialogue(openai, options=endpoint.options).say("How much leave?")
    assert "documents" not in json.dumps(endpoint.bodies[-1])


def test_a_link_that_could_carry_a_restricted_passage_away_is_posted_as_code(office, endpoint):
    chat = office()
    chat.groups["hr"] = ["alice"]
    endpoint.usual = lambda body: says("See https://example.org/x [1]")
    assert "See https://example.org/x" in chat.say("How much leave?").reply
    reply = chat.say("When are salaries paid?").reply
    assert "`https://example.org/x`" in reply
    assert ": https://cloud.invalid/index.php/f/" in reply
