"""A model's tool calls, put to a person. The model is scripted, and all else is real."""

import json

import anyio
import pydantic_ai
import pytest
from pydantic import BaseModel
from pydantic_ai import ModelResponse, RunContext, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel

from talkbridge.agents.pydantic_ai import ToolCall, wrap
from talkbridge.agents.pydantic_ai.runs import MOST_SETBACKS
from talkbridge.common.clock import DAY
from talkbridge.common.logs import configure_logs
from tests.support.doubles.endpoint import without_headings
from tests.support.ops import Gate
from tests.support.saying import contains, failure, not_run, saying


class Bot:
    """Say `tool:unit tool:unit` and the model makes those calls. Given results, it says "finished"."""

    def __init__(self, **settings):
        self.ran, self.told, self.messages = [], [], []
        self.effect = lambda: None
        self.insists = False
        self.model = model = pydantic_ai.Agent(FunctionModel(self.think), **settings)

        @model.tool_plain(requires_approval=True)
        def restart(unit: str, force: bool = False) -> str:
            self.ran.append(unit)
            self.effect()
            return f"raw output for {unit}"

        @model.tool
        def read_log(ctx: RunContext, unit: str) -> str:
            self.ran.append(f"read {unit}")
            return f"log of {unit} with {ctx.deps}"

        @model.tool
        def stop(ctx: RunContext, unit: str) -> str:
            if unit == "db" and not ctx.tool_call_approved:
                raise pydantic_ai.ApprovalRequired
            self.ran.append(f"stop {unit}")
            return "stopped"

    def think(self, messages, info):
        self.messages = messages
        results = [part for part in messages[-1].parts if getattr(part, "tool_call_id", None)]
        asked = {call.tool_call_id for call in getattr(messages[-2:][0], "tool_calls", [])}
        assert {part.tool_call_id for part in results} == asked
        self.told += [str(part.content) for part in results]
        texts = [
            part.content for message in messages for part in message.parts if part.part_kind == "user-prompt"
        ]
        calls = [word.split(":") for word in without_headings(texts[-1]).split() if ":" in word.strip(":")]
        if not calls or (results and not self.insists):
            return ModelResponse([TextPart("finished")])
        return ModelResponse([ToolCallPart(tool, json.dumps({"unit": unit})) for tool, unit in calls])


class Restart(ToolCall):
    tool = "restart"
    target_argument = "unit"
    summary = "restart the unit"
    approval_class = "routine"


@pytest.fixture
def bot():
    return Bot()


def test_a_call_waits_across_a_restart_and_only_the_model_sees_its_output(dialogue, bot):
    chat = dialogue(wrap(bot.model))
    action = saying("ready_made.use_arguments", text='{"force": false, "unit": "web"}')
    title = saying("terms.with_target", summary=action, target="restart")
    chat.say("restart:web").expect(
        saying("task_answer.needs_approval", numbers=["1"]), proposal=f"Proposal 1 (consequential): {title}"
    )
    later = Bot()
    chat.restart(wrap(later.model))
    approved = chat.approve().expect(saying("action_result.done"), notice="Done: finished")
    assert (bot.ran, later.ran, later.told) == ([], ["web"], ["raw output for web"])
    assert "raw output" not in repr(approved)


def test_it_works_in_a_room(harness, bot):
    alice = harness.start_with_snag(wrap(bot.model, actions=[Restart]))
    alice.ask("restart:web")
    proposal = alice.wait_for_proposal()
    assert proposal.action == 'restart the unit (arguments={"force": false, "unit": "web"})'
    assert alice.approve(proposal.number) == saying("action_result.done")
    assert alice.wait_for_notice() == "Done: finished"
    assert bot.ran == ["web"]


def test_several_calls_are_decided_one_by_one_and_a_denial_goes_back(dialogue, bot):
    chat = dialogue(wrap(bot.model))
    chat.say("read_log:a restart:b restart:c restart:d")
    chat.approve(2)
    assert (bot.ran, bot.told) == (["read a", "c"], [])
    chat.deny(1)
    chat.advance(DAY).expect(notice="finished")
    assert bot.ran == ["read a", "c"]
    assert bot.told == [
        "log of a with None",
        "Not run. Call it again only if the denial says what to change: "
        + saying("closure.denied", who="alice"),
        "raw output for c",
        "Not run: " + saying("closure.nobody_approved"),
    ]


def test_two_identical_calls_run_once(dialogue, bot):
    chat = dialogue(wrap(bot.model))
    assert len(chat.say("restart:web restart:web").proposals) == 1
    chat.approve()
    assert bot.ran == ["web"]
    assert bot.told == ["raw output for web", "The same as an earlier call: see that one's result."]


def test_two_tasks_that_share_a_proposal_both_hear_of_its_one_run(dialogue, bot):
    chat = dialogue(wrap(bot.model))
    chat.say("restart:web")
    chat.say("restart:web", user="bob").expect("proposal 1")
    assert chat.approve().notices == ["Done: finished"] * 2
    assert (bot.ran, bot.told) == (["web"], ["raw output for web"] * 2)


def test_a_crash_inside_the_tool_is_an_unknown_outcome(dialogue, bot):
    gate = Gate()
    bot.effect = gate.pass_through
    chat = dialogue(wrap(bot.model))
    chat.say("restart:web")
    chat.approve(wait=False)
    gate.wait()
    chat.restart().expect(
        saying("action_result.unknown", result=saying("execution.interrupted")), notice="finished"
    )
    gate.open()
    assert bot.ran == ["web"]
    assert bot.told[0].startswith("It may or may not have taken effect.")


@pytest.mark.parametrize(
    ("error", "told"),
    [
        (pydantic_ai.ModelRetry("raw reason"), "raw reason"),
        (OSError("raw"), "It failed"),
        (SystemExit("raw"), "It failed"),
    ],
)
def test_a_tool_that_fails_is_not_retried_and_the_room_hears_no_detail(dialogue, bot, error, told):
    def fail():
        raise error

    bot.effect = fail
    chat = dialogue(wrap(bot.model))
    chat.say("restart:web")
    said = chat.approve().expect(notice="finished")
    assert said.reply == saying("action_result.failed")
    assert "raw" not in repr(said)
    assert bot.ran == ["web"]
    assert told in bot.told[0]


def test_a_failed_verification_reaches_the_model(dialogue, bot):
    class Checked(Restart):
        verification = "unit active"

        def verify(self):
            return self.arguments["unit"] != "web"

    chat = dialogue(wrap(bot.model, actions=[Checked]))
    chat.say("restart:web")
    chat.approve().expect(saying("execution.ran_failed_check", verification="unit active"))
    ran_failed_check = saying("execution.ran_failed_check", verification="unit active")
    assert ran_failed_check in bot.messages[-1].parts[-1].content


def test_a_tool_may_ask_for_approval_only_sometimes(dialogue, bot):
    chat = dialogue(wrap(bot.model))
    chat.say("stop:web stop:db")
    assert bot.ran == ["stop web"]
    chat.approve()
    assert bot.ran == ["stop web", "stop db"]


def test_an_action_puts_an_unmarked_tool_behind_approval(dialogue, bot):
    class Read(ToolCall):
        tool = "read_log"
        approval_class = "destructive"

    chat = dialogue(wrap(bot.model, actions=[Read], deps="the deps"))
    assert chat.say("read_log:web").expect(proposal="(destructive)").steps == []
    assert bot.ran == []
    chat.approve()
    assert bot.told == ["log of web with the deps"]


def test_a_misspelt_tool_name_stops_the_agent(dialogue, bot):
    class Read(ToolCall):
        tool = "read_logs"

    dialogue(wrap(bot.model, actions=[Read])).say("read_log:web").expect(
        saying("model_tool.unknown", action="Read")
    )
    assert bot.ran == []


def test_an_approval_does_not_outlive_a_change_of_class(dialogue, bot):
    chat = dialogue(wrap(bot.model))
    chat.say("restart:web")
    chat.restart(wrap(bot.model, actions=[Restart]))
    chat.approve().expect(not_run(saying("job.code_changed")))
    assert bot.ran == []


def test_other_calls_are_steps_in_plain_words(dialogue, bot):
    said = dialogue(wrap(bot.model, steps={"read_log": "reading the log"})).say("read_log:/var/x stop:web")
    assert (said.steps, said.reply) == (["reading the log", saying("model_tool.working")], "finished")


def test_a_model_that_keeps_asking_is_stopped(dialogue, bot):
    bot.insists = True
    chat = dialogue(wrap(bot.model))
    chat.say("restart:web")
    for _ in range(MOST_SETBACKS):
        last = chat.advance(DAY)
    last.expect(notice="failed - " + saying("model.too_many_setbacks", rounds=MOST_SETBACKS))
    assert (chat.open, bot.ran) == ([], [])


def test_a_call_too_long_to_show_is_not_run_and_the_rest_go_on(dialogue, bot):
    chat = dialogue(wrap(bot.model))
    assert contains(chat.say(f"restart:a restart:{'x' * 300_000}").reply, saying("terms.too_long"))
    chat.approve()
    assert bot.told == ["raw output for a", "Not run: it could not be put to a person."]


def test_the_model_gets_its_system_prompt_the_history_and_the_options(dialogue):
    class Options(BaseModel):
        host: str

    bot = Bot(system_prompt="Be kind.")
    bot.model.output_validator(lambda text: text.upper())
    chat = dialogue(wrap(bot.model, options=Options), options={"host": "h"})
    chat.say("hello")
    chat.say("read_log:a", context={"driving": True})
    texts = [without_headings(part.content) for message in bot.messages[:3] for part in message.parts]
    assert texts == ["Be kind.", "hello", "FINISHED", "read_log:a"]
    assert "read aloud" in bot.messages[-1].instructions
    assert bot.told == ["log of a with host='h'"]


def test_a_model_that_hangs_or_is_down_still_gives_one_reply(dialogue, capsys):
    gate = Gate()
    gate.open()  # it only marks the moment

    async def think(messages, info):
        if messages[-1].parts[-1].content.endswith("down"):
            raise pydantic_ai.ModelHTTPError(500, "small", "hunter2")
        gate.pass_through()
        await anyio.sleep_forever()

    chat = dialogue(wrap(pydantic_ai.Agent(FunctionModel(think))))
    chat.say("down").expect(
        failure(saying("server_status.other", server=saying("model_server.name"), status=500))
    )
    chat.say("hang", wait=False)
    gate.wait()
    chat.advance(600).expect(saying("job.timed_out", who=saying("code.agent"), seconds=600))
    assert "hunter2" not in capsys.readouterr().err


def test_a_model_that_keeps_misusing_a_tool_fails_without_logging_its_words(capsys, dialogue):
    configure_logs()
    agent = pydantic_ai.Agent(
        FunctionModel(
            lambda *_: pydantic_ai.ModelResponse([pydantic_ai.ToolCallPart("double", {"n": "hunter2"})])
        )
    )

    @agent.tool_plain
    def double(n: int) -> int:
        return 2 * n

    dialogue(wrap(agent)).say("hunter2").expect(failure(saying("model.unfinished")))
    logs = capsys.readouterr().err
    assert "the model's run failed" in logs
    assert "hunter2" not in logs


def test_an_approved_tool_that_hangs_times_out_and_keeps_its_target_locked(dialogue, bot):
    gate = Gate()
    bot.effect = gate.pass_through
    chat = dialogue(wrap(bot.model, actions=[Restart]), patience=5)
    chat.say("restart:web")
    chat.approve(wait=False)
    gate.wait()
    chat.advance(600).expect(saying("action_result.unknown", result=saying("execution.timed_out")))
    chat.say("restart:web")
    chat.approve(wait=False)
    chat.advance(600).expect(not_run(saying("closure.too_late")))
    gate.open()
    assert bot.ran == ["web"]


def test_a_sync_tool_that_hangs_in_the_models_run_still_gives_one_reply(dialogue, bot):
    gate = Gate()

    @bot.model.tool_plain
    def hang(unit: str) -> None:
        gate.pass_through()

    chat = dialogue(wrap(bot.model), patience=5)
    chat.say("hang:web", wait=False)
    gate.wait()
    chat.advance(600).expect(saying("job.timed_out", who=saying("code.agent"), seconds=600))
    chat.restart()
    gate.open()


def test_an_approved_tool_that_outlasts_its_own_timeout_has_an_unknown_outcome(dialogue, bot):
    @bot.model.tool_plain(requires_approval=True, timeout=0.01)
    async def stall(unit: str) -> None:
        bot.ran.append(unit)
        await anyio.sleep_forever()

    chat = dialogue(wrap(bot.model))
    chat.say("stall:web")
    chat.approve().expect(
        saying(
            "action_result.unknown",
            result=saying("execution.cut_short", reason=saying("model_tool.unanswered")),
        )
    )
    assert bot.ran == ["web"]
    assert bot.told[0].startswith("It may or may not have taken effect.")
