"""A model's run, paused at each call that needs approval and continued with what came of it."""

from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import takewhile
from typing import Any

import pydantic_ai
import structlog
from pydantic import ValidationError
from pydantic_ai import (
    AgentRunError,
    ModelMessage,
    ModelMessagesTypeAdapter,
    ModelRequest,
    ModelResponse,
    UsageLimitExceeded,
    UsageLimits,
    UserPromptPart,
)
from pydantic_ai.capabilities import ReinjectSystemPrompt
from pydantic_core import to_json

from talkbridge.agents.builtin.tool import ToolContext
from talkbridge.agents.passages import ShownPassages
from talkbridge.agents.prompts import Piece, PromptBuilder, answer_instructions
from talkbridge.agents.pydantic_ai.guard import MOST_CALLS, ApprovalGuard
from talkbridge.agents.pydantic_ai.paused import TOOL_ASKS, PausedRun
from talkbridge.agents.pydantic_ai.responses import ResponseHandler
from talkbridge.agents.pydantic_ai.results import ToolFiles, bounded, with_few_files
from talkbridge.agents.pydantic_ai.server import ModelServer
from talkbridge.agents.pydantic_ai.streaming import Emit, stream_outputs
from talkbridge.agents.pydantic_ai.threads import start_run
from talkbridge.agents.pydantic_ai.toolbox import Toolbox, ToolSource
from talkbridge.agents.pydantic_ai.tools import AskApprovers, ToolActions
from talkbridge.agents.rounds import round_of, without_passages
from talkbridge.common.text import one_line, shorten
from talkbridge.language import Message
from talkbridge.sdk.action import Action
from talkbridge.sdk.outputs import Failed, Output, Proposal
from talkbridge.sdk.request import Outcome, Request

log = structlog.get_logger()

MOST_TURNS = 50  # of the model, between one pause and the next
MOST_SETBACKS = 3  # or a model whose proposals expire would go on proposing for ever
LONGEST_REASON = 300


@dataclass(slots=True)
class _RunProgress:
    """How far a run has come, through all its pauses. `PausedRun` describes the fields."""

    began: float | None
    setbacks: int
    messages: list[ModelMessage]
    passages: ShownPassages
    """Those shown since the last pause."""


class ModelRuns:
    """The handler and the `resume` of a wrapped agent."""

    def __init__(
        self,
        tools: ToolActions,
        sources: Sequence[ToolSource],
        steps: Mapping[str, str],
        prompts: PromptBuilder,
        server: ModelServer,
    ) -> None:
        self._tools = tools
        self._sources = sources
        self._steps = steps
        self._prompts = prompts
        self._server = server

    def start(self, request: Request) -> AsyncIterator[Output]:
        async def work(emit: Emit) -> None:
            passages = ShownPassages(request)
            prompt = await self._prompts.build(request, await passages.for_request())
            progress = _RunProgress(request.now.timestamp(), setbacks=0, messages=[], passages=passages)
            await self._run(request, emit, prompt.request, prompt.history, progress)

        return stream_outputs(work)

    def resume(self, request: Request, outcomes: Sequence[Outcome]) -> AsyncIterator[Output]:
        async def work(emit: Emit) -> None:
            paused = PausedRun.model_validate(outcomes[0].state)
            setbacks = paused.setbacks + all(outcome.status != "done" for outcome in outcomes)
            messages = await paused.messages_with_outcomes(outcomes, emit, self._files(request, emit))
            passages = ShownPassages(request)
            progress = _RunProgress(paused.began, setbacks, messages, passages)
            if unfinished := paused.unfinished(outcomes):
                actions = {call: self._load(*paused.for_approvers[call]) for call in unfinished}
                later = {call: each for call, each in actions.items() if unfinished[call] == TOOL_ASKS}
                consents = {call: AskApprovers.about(each) for call, each in later.items()}
                for proposal in _proposals(request, actions | consents, later, progress):
                    emit(proposal)
                return
            emit(round_of(*messages[-2:]))
            opening = await self._opening(request, paused.began, passages) if paused.began is not None else []
            await self._run(request, emit, None, opening + messages, progress)

        return stream_outputs(work)

    def _load(self, name: str, fields: str) -> Action:
        for kind in (*self._tools.kinds, *(kind for source in self._sources for kind in source.actions)):
            if kind.__name__ == name:
                with suppress(ValidationError):
                    return kind.model_validate_json(fields, by_name=True)
        raise Failed(Message("model_tool.changed"))

    async def _opening(self, request: Request, began: float, passages: ShownPassages) -> list[ModelMessage]:
        """The messages that a paused run began with, less whatever has been deleted since."""
        now = datetime.fromtimestamp(began, request.now.tzinfo)
        history = list(takewhile(lambda turn: not turn.at or turn.at.timestamp() < began, request.history))
        first = replace(request, now=now, history=history)
        prompt = await self._prompts.build(first, await passages.for_request())
        return [*prompt.history, ModelRequest([UserPromptPart(prompt.request)])]

    def _files(self, request: Request, emit: Emit) -> ToolFiles:
        return ToolFiles(emit, request, self._tools.agent.model)

    async def _run(
        self,
        request: Request,
        emit: Emit,
        prompt: str | list[Piece] | None,
        earlier: list[ModelMessage],
        progress: _RunProgress,
    ) -> None:
        """Run the model until it answers, or until a call needs approval and is proposed."""
        most_calls = MOST_CALLS + len(request.context.get("alerts", ()))  # so that each can have its fix
        guard = ApprovalGuard(self._tools, self._steps, emit, most_calls, request)
        responses = ResponseHandler(emit, self._server, request)
        files = self._files(request, emit)
        context = ToolContext(request, emit, progress.passages)
        response: ModelResponse | None = None
        try:
            async with start_run(
                self._tools.agent,
                prompt,
                message_history=earlier,
                deps=self._tools.deps(request.options),
                toolsets=[Toolbox(self._sources, context)] if self._sources else None,
                instructions=answer_instructions(request),
                usage_limits=UsageLimits(request_limit=MOST_TURNS),
                # Given a history, pydantic-ai would leave out the agent's `system_prompt`.
                capabilities=[
                    guard,
                    *([ReinjectSystemPrompt()] if earlier and _has_system_prompt(self._tools.agent) else []),
                    responses,
                ],
            ) as run:
                async for node in run:
                    if pydantic_ai.Agent.is_call_tools_node(node):
                        guard.begin_turn(response := node.model_response)
                    elif pydantic_ai.Agent.is_model_request_node(node) and response:
                        node.request.parts = [await files.share(bounded(part)) for part in node.request.parts]
                        progress.messages += [response, node.request]
                        if guard.waiting:
                            break
                        emit(round_of(response, node.request))
                result = run.result
        except AgentRunError as error:
            raise _failure(error, responses) from None
        if guard.waiting:
            for proposal in _proposals(request, guard.waiting, guard.for_approvers, progress):
                emit(proposal)
        elif result:
            emit(_answer(result.output, responses, progress.passages))


def _has_system_prompt(agent: pydantic_ai.Agent[Any, Any]) -> bool:
    """Whether it may have a `system_prompt`. To look for one in each request would cost every agent time."""
    return any(getattr(agent, name, True) for name in ("_system_prompts", "_system_prompt_functions"))


def _answer(output: Any, responses: ResponseHandler, passages: ShownPassages) -> Output:
    if isinstance(output, str):
        return passages.with_sources(responses.with_caveats(output.strip()))
    return output if isinstance(output, Output) else to_json(output).decode()


def _failure(error: AgentRunError, responses: ResponseHandler) -> Failed:
    log.warning("the model's run failed", error=type(error).__name__)  # its text has the model's words
    if isinstance(error, UsageLimitExceeded):
        return Failed(Message("model.too_many_turns", turns=MOST_TURNS))
    return Failed(Message("model.empty") if responses.was_empty else Message("model.unfinished"))


def _evidence(request: Request, own_words: str) -> Message:
    """Why a call is proposed. The model's words are labelled, because they could describe some other call."""
    if request.user:
        asked = Message("model.asked_for_user", user=request.user)
    else:
        asked = (
            Message("model.asked_for_schedule")
            if request.channel == "schedule"
            else Message("model.asked_for_webhook")
        )
    return Message("model.with_own_words", evidence=asked, words=own_words) if own_words else asked


def _proposals(
    request: Request,
    waiting: Mapping[str, Action],
    for_approvers: Mapping[str, Action],
    progress: _RunProgress,
) -> list[Proposal]:
    """A proposal for each waiting call. The first carries the paused run as its `state`."""
    if progress.setbacks >= MOST_SETBACKS:
        raise Failed(Message("model.too_many_setbacks", rounds=MOST_SETBACKS))
    response = next(message for message in reversed(progress.messages) if isinstance(message, ModelResponse))
    calls = [call.tool_call_id for call in response.tool_calls if call.tool_call_id in waiting]
    dumped = ModelMessagesTypeAdapter.dump_python(
        with_few_files(without_passages(progress.messages)), mode="json"
    )
    state = PausedRun(
        messages=dumped,
        calls=calls,
        setbacks=progress.setbacks,
        began=progress.began,
        for_approvers={
            call: (type(each).__name__, each.model_dump_json()) for call, each in for_approvers.items()
        },
    ).model_dump()
    evidence = _evidence(request, shorten(one_line(response.text or ""), LONGEST_REASON))
    return [
        Proposal(waiting[call], evidence, state=None if index else state) for index, call in enumerate(calls)
    ]
