"""Runs or proposes a model agent's commands without the model: for `/restart nginx`, and for `alerts:`."""

import json
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import aclosing
from dataclasses import replace
from typing import Any

from pydantic import create_model

from talkbridge.agents.commands import CommandOptions, Runbook
from talkbridge.agents.commands.agent import Runbooks
from talkbridge.common.text import shorten
from talkbridge.language import Message
from talkbridge.sdk.agent import Agent
from talkbridge.sdk.outputs import Failed, Output, Proposal, Silence, ToolUse
from talkbridge.sdk.request import Outcome, Request

_DIRECT = "direct"  # the `state` of a proposal that the model knows nothing of
_LONGEST_ALERT = 2000  # characters


class DirectCommands:
    """Gives each request to the runbooks agent or to the model. A set of alerts may need both."""

    def __init__(self, model: Agent, commands: Mapping[str, CommandOptions]) -> None:
        self._model = model
        self._runbooks = Runbooks(_runbook(name, command) for name, command in commands.items())
        self._direct = self._runbooks.agent()
        self._alerts = {name for command in commands.values() for name in command.alerts}

    def agent(self) -> Agent:
        actions = [*self._model.actions, *self._direct.actions]
        return replace(
            self._model,
            handler=self._handle,
            actions=actions,
            resume=self._resume if actions else None,
            checks_tokens=True,
        )

    def _handle(self, request: Request) -> Any:
        alerts = () if request.user else request.context.get("alerts", ())
        others = [alert for alert in alerts if alert["name"] not in self._alerts]
        if len(others) < len(alerts) or self._runbooks.is_meant(request):
            return self._handle_directly(request, others)
        return self._ask_model(request)

    def _ask_model(self, request: Request) -> Any:
        if request.out_of_tokens:
            raise Failed(request.out_of_tokens)
        return self._model.handler(request)

    async def _handle_directly(
        self, request: Request, for_model: Sequence[Mapping[str, Any]]
    ) -> AsyncIterator[Output]:
        has_run = False
        async with aclosing(self._direct.handler(request)) as outputs:
            async for output in outputs:
                has_run |= isinstance(output, ToolUse)
                if isinstance(output, Proposal):
                    yield replace(output, state=_DIRECT)
                elif not (for_model and isinstance(output, Silence)):
                    yield output
        if not for_model:
            return
        try:
            async with aclosing(self._ask_model(_about(request, for_model))) as outputs:
                async for output in outputs:
                    yield output
        except Failed as failed:
            if not has_run:
                raise
            # A failed request is made again, which would run the free commands again.
            yield Message("runbooks.failure", reason=failed.text)

    async def _resume(self, request: Request, outcomes: Sequence[Outcome]) -> AsyncIterator[Output]:
        assert self._direct.resume
        assert self._model.resume
        of_model = [outcome for outcome in outcomes if outcome.state != _DIRECT]
        for output in self._direct.resume(request, [each for each in outcomes if each.state == _DIRECT]):
            if not (of_model and isinstance(output, Silence)):
                yield output
        if of_model:
            async with aclosing(self._model.resume(request, of_model)) as outputs:
                async for output in outputs:
                    yield output


def _runbook(name: str, command: CommandOptions) -> Runbook:
    """The command as a runbook. Its action class differs from its tool's, which tells only the model."""
    runbook = Runbook(name, command)
    if kind := runbook.action_class:
        runbook.action_class = create_model(f"{kind.__name__}-{_DIRECT}", __base__=kind)
    return runbook


def _about(request: Request, alerts: Sequence[Mapping[str, Any]]) -> Request:
    """The request with only these of its alerts."""
    facts = ({key: alert[key] for key in ("name", "labels", "annotations", "values")} for alert in alerts)
    text = "\n".join(shorten(json.dumps(each, ensure_ascii=False), _LONGEST_ALERT) for each in facts)
    return replace(request, text=text, context={**request.context, "alerts": alerts})
