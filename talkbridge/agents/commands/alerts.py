"""Runs or proposes the commands that alerts call for."""

from collections.abc import AsyncIterator, Collection, Iterator, Mapping, Sequence
from typing import Any, cast

from talkbridge.agents.commands.arguments import BadValue
from talkbridge.agents.commands.runbook import Runbook
from talkbridge.common.text import how_many_fit
from talkbridge.language import Message, Text, english
from talkbridge.sdk.outputs import Failed, File, Output, Proposal, Silence
from talkbridge.sdk.request import Request

# For all the alerts of one request. A storm would otherwise pass the limits on a task's outputs.
_LONGEST_ANSWER = 20_000
_MOST_FILES = 3


async def answer_alerts(runbooks: Collection[Runbook], request: Request) -> AsyncIterator[Output]:
    """Propose or run the commands that the firing alerts call for, and answer in one message."""
    said: list[Text] = []
    already_run: list[object] = []
    files: dict[str, File] = {}  # by the command and values that printed each
    proposed = False
    called_for = _called_for(runbooks, request.context.get("alerts", ()))
    # Proposals first: a free command may hang on the very thing that is broken.
    for alert, runbook in sorted(called_for, key=lambda pair: not pair[1].action_class):
        labels = {name: alert["labels"].get(name) for name in runbook.command.args}
        try:
            values = runbook.command.accept(labels)
        except BadValue as refusal:
            said.append(
                Message("runbooks.unfit_labels", alert=alert["name"], name=runbook.name, problem=refusal.text)
            )
            continue
        if runbook.action_class:
            proposed = True
            evidence = Message("runbooks.firing", alert=alert["name"])
            yield Proposal(runbook.action(values), evidence, alert=alert["id"])
        elif (runbook, values) not in already_run:
            already_run.append((runbook, values))
            title = " ".join([runbook.name, *values.values()])
            try:
                async for output in runbook.outputs(values, aloud=request.spoken):
                    if isinstance(output, Text):
                        said.append(
                            Message("joined.lines", parts=[Message("joined.label", name=title), output])
                        )
                    elif isinstance(output, File):
                        files[title] = output
                    else:
                        yield output
            except Failed as failure:  # the other alerts still get their fixes
                said.append(Message("runbooks.failure", reason=failure.text))
    for file in _in_few_files(files):
        yield file
    if said:
        for output in _in_one_message(said):
            yield output
    elif not proposed:
        yield Silence()


def _called_for(
    runbooks: Collection[Runbook], alerts: Sequence[Mapping[str, Any]]
) -> Iterator[tuple[Mapping[str, Any], Runbook]]:
    for alert in alerts:
        for runbook in runbooks:
            if alert["status"] == "firing" and alert["name"] in runbook.command.alerts:
                yield alert, runbook


def _in_few_files(files: Mapping[str, File]) -> list[File]:
    """The long outputs, joined into one file if there are many."""
    if len(files) <= _MOST_FILES:
        return list(files.values())
    parts = [b"%b:\n%b" % (title.encode(), cast(bytes, file.data)) for title, file in files.items()]
    return [File("outputs.txt", b"\n".join(parts))]


def _in_one_message(said: Sequence[Text]) -> Iterator[Output]:
    """The texts that fit, each once however many alerts led to it, and all as a file if some do not fit."""
    by_words = {english(text): text for text in said}
    texts = list(by_words.values())
    fitting = how_many_fit((len(words) + 1 for words in by_words), _LONGEST_ANSWER)
    if rest := texts[fitting:]:
        yield File("results.txt", "\n".join([*by_words, ""]).encode())
        texts = [*texts[:fitting], Message("runbooks.more_in_file", count=len(rest), file="results.txt")]
    yield Message("joined.lines", parts=texts)
