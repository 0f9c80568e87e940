"""Which requests are `personal`: those that read the asker's own data, or are shown what drew on it."""

import pytest

from talkbridge import Action, Agent, Proposal


class Wave(Action):
    summary = "wave"

    def check(self):
        return True

    def run(self):
        return "Waved."


def handler(request):
    before = request.personal
    if "read" in request.text:
        request.nextcloud.tasks()
    if "wave" in request.text:
        yield Proposal(Wave(target="bob"))
    yield f"{before} {request.personal}"


@pytest.fixture
def chat(dialogue):
    agent = Agent(handler, actions=[Wave], resume=lambda request, outcomes: f"resumed {request.personal}")
    chat = dialogue(agent, style="chat", as_asker=["calendar"])
    chat.nextcloud()
    return chat


def test_a_chat_is_personal_from_a_read_until_it_starts_afresh(chat):
    replies = [chat.say(text).reply for text in ("hello", "read", "hello", "hello")]
    assert replies == ["False False", "False True", "True True", "True True"]
    chat.say("new")
    assert chat.say("hello").reply == "False False"


def test_a_resume_is_as_personal_as_its_request(chat):
    chat.say("read and wave")
    chat.approve().expect(reply="resumed True")
