"""Each person is answered in their own language, and decides in the proposal's."""

import unicodedata
from datetime import date

import pytest

from talkbridge import Agent, Ask, Reply
from talkbridge.agents import runbooks
from talkbridge.agents.prompts import answer_instructions
from talkbridge.language import Message, catalogue
from talkbridge.language.catalogue import FILES
from talkbridge.language.dates import day
from talkbridge.talk.languages import language_of_proposal
from talkbridge.testing import Dialogue
from tests.support.ops import Gate
from tests.support.team import Team

pytestmark = pytest.mark.chat_style

FRIDAY = day(date(2027, 3, 5))
COMMANDS = {
    "show": {
        "run": ["echo", "{unit}"],
        "approval": "free",
        "args": {"unit": {"choices": ["nginx", "redis"]}},
    },
    "halt": {"run": ["echo", "halted"], "approval": "free"},
    "neu": {"run": ["echo", "made"], "approval": "free"},
}


def said(language, reason, **arguments):
    return catalogue(language).render(Message(reason, **arguments))


def how_to_approve(language):
    return said(language, "proposal_post.approve_by_reaction", command="go 1")


def speak(harness, **languages):
    for name, tag in languages.items():
        harness.nextcloud.set_language(getattr(harness, name), tag)


def test_each_person_has_their_language_from_their_first_message(harness):
    speak(harness, bob="de_DE", alice="ja", bot="fr")
    harness.start(lambda request: FRIDAY)
    assert harness.ask(harness.bob, "Neu!").text == said("de", "room_command.forgotten")
    assert harness.ask(harness.bob, "wann?").text == "Freitag, 5. März 2027"
    assert harness.ask(harness.alice, "neu").text == "Friday 5 March 2027"


@pytest.mark.parametrize(
    ("settings", "answer"),
    [({"language": "es"}, "es: viernes, 5 de marzo de 2027"), ({"style": "snag"}, "de: Friday 5 March 2027")],
)
def test_a_rooms_language_or_snag_style_comes_first(harness, settings, answer):
    speak(harness, bob="de")
    harness.config["rooms"]["ops"] |= settings
    harness.start(lambda request: Message("joined.spaces", parts=[f"{request.language}:", FRIDAY]))
    assert harness.ask(harness.bob, "wann?").text == answer


def test_a_proposal_keeps_its_language_and_takes_a_yes_in_that(harness, ops):
    speak(harness, bob="de", alice="fr")
    harness.start(ops.agent)
    proposal = harness.ask(harness.bob, "restart web-1")
    assert proposal.text.endswith(how_to_approve("de"))
    speak(harness, bob="es")
    harness.restart()
    hint = harness.ask(harness.alice, "oui", reply_to=proposal.id)
    assert hint.text == said("fr", "proposal_post.hint_reaction", command="go 1")
    harness.alice.post(harness.room, "Ja, bitte!", reply_to=proposal.id)
    assert harness.ending_of(proposal).startswith(said("de", "outcome_label.done"))
    assert ops.ran == ["web-1"]


def test_the_approval_room_has_the_bots_language_and_hears_any_no(harness, ops):
    speak(harness, bob="es", bot="fr")
    team = Team(harness)
    harness.start(ops.agent)
    referral = harness.ask(harness.bob, "restart web-1", team.direct)
    assert said("es", "referral.asked", place="\0", action="").partition("\0")[0] in referral.text
    proposal = team.hears(how_to_approve("fr"))
    team.dave.post(team.approvals, "Nein, falscher Server", reply_to=proposal.id)
    assert harness.ending_of(proposal, team.approvals).startswith(said("fr", "outcome_label.denied"))
    assert (harness.proposal_state(1), ops.ran) == ("denied", [])


@pytest.mark.parametrize("language", FILES)
def test_a_forgery_in_any_language_withdraws_the_proposal(harness, ops, language):
    speak(harness, bob="de")
    harness.start(ops.agent)
    proposal = harness.ask(harness.bob, "restart web-1")
    harness.moe.post(harness.room, unicodedata.normalize("NFD", f"**Status**\n\n{how_to_approve(language)}"))
    assert harness.ending_of(proposal).startswith(said("de", "outcome_label.withdrawn"))


def test_a_restored_store_reads_a_proposals_language_from_its_message(harness, ops):
    speak(harness, bob="de")
    harness.start(ops.agent)
    team = Team(harness)
    team.back_up()
    proposal = harness.ask(harness.bob, "restart web-1")
    speak(harness, bob="en")
    team.put_back()
    harness.start()
    harness.wait_for_row(lambda row: row.parent_id == proposal.id)
    assert harness.ask(harness.alice, "go 1").text == said("en", "refusal.withdrawn")
    if how_to_approve("de") != how_to_approve("en"):
        with harness.store() as store:
            assert language_of_proposal(1, store) == "de"


def test_a_forwarded_answer_is_in_its_askers_language(harness):
    speak(harness, bob="de")
    harness.match_rooms("direct")
    direct = harness.bob.direct_chat(harness.bot)
    harness.start(lambda request: Reply(FRIDAY, sensitivity="private"))
    assert harness.ask(harness.bob, "wann?").text == said("de", "forwarded.answered")
    harness.wait_for_row(lambda row: "Freitag, 5. März 2027" in row.text, 0, direct, harness.bob)


def test_any_languages_stop_stops_work_and_is_a_request_otherwise(harness):
    gate = Gate()
    harness.start(gate.before(lambda request: f"<{request.text}>", only="slow"))
    assert harness.ask(harness.bob, "basta").text == "<basta>"
    slow = harness.bob.post(harness.room, "slow")
    gate.wait()
    harness.bob.post(harness.room, "Arrête !")
    assert harness.answer_to(slow).text == said("en", "task_answer.stopped")
    gate.open()


def test_runbooks_keep_their_names_and_hear_the_small_words(harness):
    speak(harness, bob="de")
    harness.start(runbooks, options={"commands": COMMANDS})

    def ask(text):
        return harness.ask(harness.bob, text).text

    assert ("halted" in ask("halt"), "made" in ask("neu")) == (True, True)
    assert "nginx" in ask("Bitte show nginx, danke!").splitlines()[-1]
    assert ask("show").startswith(said("de", "argument.question", name="unit"))
    assert ask("Abbrechen") == said("de", "runbooks.cancelled", name="show")
    ask("show")
    assert "redis" in ask("Nummer 2")


def test_a_dialogue_has_a_language():
    def handle(request):
        if request.asked:
            return f"{request.asked.choice}: {answer_instructions(request)}"
        return Ask(FRIDAY, choices=["Été", "Hiver"])

    with Dialogue(Agent(handle), style="chat", language="fr") as chat:
        assert chat.say("quand ?").reply.startswith("vendredi 5 mars 2027")
        choice, instructions = chat.say("ete").reply.split(": ")
        assert (choice, '"fr"' in instructions) == ("Été", True)


def test_a_message_from_while_the_bridge_was_down_is_read_in_its_writers_language(harness):
    speak(harness, bob="de")
    harness.start(lambda request: "an answer")
    harness.bridge.kill()
    asked = harness.bob.post(harness.room, "neu")
    harness.start()
    assert harness.answer_to(asked, harness.bob).text == said("de", "room_command.forgotten")
