"""A model agent's commands, when a person or an alert names one."""

import pytest

from talkbridge import Outcome, Proposal, Request, Silence
from talkbridge.agents import openai
from tests.support.doubles.endpoint import ask, calls, refuses, running

COMMANDS = {
    "disk": {"run": ["echo", "half full"], "approval": "free", "alerts": ["DiskFull"]},
    "count": {"run": ["seq", "100"]},
    "restart": {
        "run": ["echo", "restarted {unit}"],
        "args": {"unit": {"choices": ["nginx", "redis"]}},
        "alerts": ["UnitDown"],
    },
}


@pytest.fixture
def chat(dialogue, endpoint):
    return dialogue(openai, options=endpoint.options | {"commands": COMMANDS})


def alerts(*names):
    about = {"status": "firing", "labels": {"unit": "nginx"}, "annotations": {}, "values": {}}
    listed = [{"id": name, "name": name, **about} for name in names]
    return {"user": None, "channel": "webhook", "context": {"alerts": listed}}


def test_a_command_with_its_slash_needs_no_model(chat, endpoint):
    assert chat.say("/disk").reply == "half full"
    chat.say("/restart nginx").expect(proposal="restarted nginx")
    chat.approve().expect("restarted nginx")
    chat.say("/count")
    assert [file.name for file in chat.approve().files] == ["count.txt"]
    assert chat.say("/restart").choices == ["nginx", "redis"]
    assert chat.say("rediss").choices == ["nginx", "redis"]
    chat.say("2").expect(proposal="restarted redis")
    chat.deny()
    assert endpoint.bodies == []


def test_everything_else_goes_to_the_model(chat, endpoint):
    chat.say("/restart")
    for text in ("which of them is slow?", "disk", "/etc/disk is what?"):
        assert chat.say(text).reply == "Finished."
    endpoint.script = [calls(("restart", {"unit": "redis"}))]
    chat.say("restart redis")
    chat.approve()
    assert endpoint.results == ["restarted redis"]


@pytest.mark.anyio
async def test_the_model_gets_only_the_alerts_that_no_command_lists(endpoint):
    async with running(endpoint.options | {"commands": COMMANDS}) as agent:
        [fix] = await ask(agent, **alerts("UnitDown"))
        assert (fix.alert, fix.action.target, endpoint.bodies) == ("UnitDown", "nginx", [])

        endpoint.script = [calls("count")]
        outputs = await ask(agent, "UnitDown, Slow", **alerts("UnitDown", "Slow"))
        assert ("Slow" in str(endpoint.sent), "UnitDown" in str(endpoint.sent)) == (True, False)
        proposals = [output for output in outputs if isinstance(output, Proposal)]
        outcomes = [
            Outcome(number, each.action, "expired", "Too late.", None, each.state)
            for number, each in enumerate(proposals)
        ]
        resumed = [output async for output in agent.resume(Request(""), outcomes)]
    assert (len(proposals), resumed[-1], Silence() in resumed) == (2, "Finished.", False)
    assert endpoint.results == ["Not run: Too late."]


@pytest.mark.anyio
async def test_a_free_commands_output_outlasts_a_model_that_fails_on_another_alert(endpoint):
    endpoint.usual = lambda body: refuses(401, "no")
    async with running(endpoint.options | {"commands": COMMANDS}) as agent:
        outputs = [output async for output in agent.handler(Request("", **alerts("DiskFull", "Slow")))]
    assert "half full" in str(outputs[-2])
    assert outputs[-1].reason == "runbooks.failure"
