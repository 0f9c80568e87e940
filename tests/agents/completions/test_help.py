"""What a model agent says to `help`."""

from talkbridge.agents import openai
from tests.support.saying import contains, saying


def test_with_no_description_it_still_lists_the_bots_own_commands(dialogue, endpoint):
    chat = dialogue(openai, style="chat", options=endpoint.options)
    assert contains(chat.say("help").reply, saying("room_command.help"))
    assert not endpoint.bodies
