"""The runbooks agent: runs or proposes the command that a person names, or that an alert calls for."""

from collections.abc import AsyncIterator, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from talkbridge.agents.commands import phrases
from talkbridge.agents.commands.alerts import answer_alerts
from talkbridge.agents.commands.arguments import BadValue, closest, named, quoted
from talkbridge.agents.commands.options import RunbooksOptions
from talkbridge.agents.commands.results import files_of
from talkbridge.agents.commands.runbook import Runbook
from talkbridge.common.text import one_line, sentence
from talkbridge.language import Message, Text
from talkbridge.language.typed import declines, plain_words, translated_words, typed_words
from talkbridge.sdk.agent import Agent, AgentFactory, Finding
from talkbridge.sdk.outputs import Ask, Failed, Output, Proposal, Silence
from talkbridge.sdk.request import Outcome, Request

_LONGEST_LEAD = 12  # words before a command's name, as in "can you please"
_LIKE_A_COMMAND = 0.75  # from 0 to 1: "restrat" is like "restart", and "status" is not


class _CommandCall(NamedTuple):
    """A command, with a checked value for each of its arguments."""

    runbook: Runbook
    values: dict[str, str]


class _Incomplete(NamedTuple):
    """A command that lacks a usable value: why, and the question that asks for one."""

    problem: Text
    question: Ask
    is_refused: bool
    """Whether a value was given and refused, and is not just missing."""
    is_hopeless: bool = False
    """Whether it is the second value in a row that is nothing like a right one."""


class Runbooks:
    """The runbooks agent for one set of commands."""

    def __init__(self, runbooks: Iterable[Runbook]) -> None:
        self._runbooks = {runbook.name: runbook for runbook in runbooks}

    def agent(self) -> Agent:
        return Agent(
            self._handle,
            actions=[book.action_class for book in self._runbooks.values() if book.action_class],
            resume=_share_long_outputs,
            description=self._help(),
            checkup=self._checkup,
        )

    def is_meant(self, request: Request) -> bool:
        """Whether the request is a command with its slash, or answers the question for one of its values."""
        if _is_from_a_monitor(request) or len(request.text) > phrases.LONGEST_PHRASE:
            return False
        if request.text.lstrip("` \n").startswith("/"):
            return bool(phrases.take_name(phrases.command_words(request.text), self._runbooks)[0])
        text, _ = phrases.split_reason(request.text, request.language)
        answered = self._read_answer(request, text, is_a_command=False)
        is_refused = isinstance(answered, _Incomplete) and answered.is_refused
        return answered is not None and not (is_refused and len(request.text.split()) > 1)

    async def _checkup(self) -> AsyncIterator[Finding]:
        for runbook in self._runbooks.values():
            for finding in runbook.findings():
                yield finding

    def _help(self) -> Message:
        return Message("runbooks.help", commands=[_help_line(book) for book in self._runbooks.values()])

    async def _handle(self, request: Request) -> AsyncIterator[Output]:
        if _is_from_a_monitor(request):
            outputs = answer_alerts(self._runbooks.values(), request)
        else:
            outputs = self._answer_words(request)
        async for output in outputs:
            yield output

    async def _answer_words(self, request: Request) -> AsyncIterator[Output]:
        read, reason = self._read_with_reason(request)
        if not isinstance(read, _CommandCall):
            if request.user is None:  # a schedule, which can neither answer nor try again
                raise Failed(read.problem if isinstance(read, _Incomplete) else read)
            if not isinstance(read, _Incomplete):
                yield read
            elif read.is_hopeless:  # the person has probably moved on, as with "thanks!"
                yield Message("runbooks.given_up", name=read.question.state["command"])
            else:
                yield read.question
            return
        runbook, values = read
        if runbook.action_class:
            yield Proposal(runbook.action(values), runbook.command.description, reason=reason)
            return
        async for output in runbook.outputs(values, aloud=request.spoken):
            yield output

    def _read_with_reason(self, request: Request) -> tuple[_CommandCall | _Incomplete | Message, str]:
        """What `_read` finds, and the words after `because`, unless an argument takes those as its value."""
        if len(request.text) > phrases.LONGEST_PHRASE:
            return Message("runbooks.too_long", limit=phrases.LONGEST_PHRASE), ""
        read, reason = self._read(request, request.text), ""
        if not isinstance(read, _CommandCall):
            text, reason = phrases.split_reason(request.text, request.language)
            read = self._read(request, text)
            plain = self._read(request, phrases.without_courtesy(text, request.language))
            read = plain if isinstance(plain, _CommandCall) and not isinstance(read, _CommandCall) else read
        state = request.asked.state if request.asked and isinstance(request.asked.state, dict) else {}
        if not reason and not phrases.take_name(phrases.command_words(request.text), self._runbooks)[0]:
            reason = state.get("reason", "")  # it came with the command that this answer completes
        if reason and isinstance(read, _Incomplete):
            read = read._replace(
                question=replace(read.question, state=read.question.state | {"reason": reason})
            )
        return read, reason

    def _read(self, request: Request, text: str) -> _CommandCall | _Incomplete | Message:
        """The command that is meant and its values, or else what to say."""
        words = phrases.command_words(text)
        if not words or named(" ".join(words), ["help"]):
            return self._help()
        name, rest = phrases.take_name(words, self._runbooks)
        if answered := self._read_answer(request, text, is_a_command=bool(name)):
            return answered
        if not name:
            return self._suggest(words, request.language)
        runbook = self._runbooks[name]
        given, extra = phrases.assign(runbook.command, rest)
        if extra:
            return Message(
                "runbooks.extra_words", name=name, words=quoted(" ".join(extra)), usage=_usage(runbook)
            )
        meant = {key: phrases.as_meant(runbook.command.args[key], given[key], text) for key in given}
        return _complete(runbook, meant)

    def _suggest(self, words: Sequence[str], language: str) -> Message:
        """The answer to words that start with no command. None is run, as they may be "don't restart it"."""
        for start in range(1, min(len(words), _LONGEST_LEAD)):
            name, rest = phrases.take_name(words[start:], self._runbooks)
            if name:
                return Message("runbooks.inside_a_sentence", command=_as_typed(self._runbooks[name], rest))
        close = closest(words[0], self._runbooks, cutoff=_LIKE_A_COMMAND)
        if close and len(words) <= 1 + len(self._runbooks[close].command.args):
            return Message("runbooks.near_a_command", name=quoted(words[0]), command=close)
        if plain_words(words[0]) in typed_words("yes", language):
            return Message("runbooks.only_a_yes")
        if len(words) > 2:
            return Message("runbooks.only_commands")
        return Message("runbooks.no_command", name=quoted(words[0]))

    def _read_answer(
        self, request: Request, message: str, *, is_a_command: bool
    ) -> _CommandCall | _Incomplete | Message | None:
        """The command that an answer to our question completes, or else what to say.

        None if no question is open, or the person has moved on to another command.
        """
        asked = request.asked
        state = asked.state if asked and isinstance(asked.state, dict) else {}
        runbook = self._runbooks.get(state.get("command", ""))
        if not asked or not runbook or not {state["argument"], *state["given"]} <= set(runbook.command.args):
            return None
        name, argument = state["argument"], runbook.command.args[state["argument"]]
        text = " ".join(phrases.split(message)).removeprefix(f"{name}=")
        choice = named(text, argument.choices or ()) or asked.choice
        is_translated = is_a_command and plain_words(text).partition(" ")[0] in translated_words()
        if not choice and declines(text) and not is_translated:  # a runbook may be called `halt`
            return Message("runbooks.cancelled", name=runbook.name)
        if not choice and is_a_command:
            return None
        value = choice or phrases.as_meant(argument, text, message)
        read = _complete(runbook, state["given"] | {name: value})
        if isinstance(read, _Incomplete) and read.question.state["argument"] == name:
            values = (state["given"].get(name), value)
            return read._replace(
                is_hopeless=all(each and not closest(each, argument.choices or ()) for each in values)
            )
        return read


def _is_from_a_monitor(request: Request) -> bool:
    """Whether a monitor made the request. Nobody typed its text, so that is never read as a command."""
    return request.channel == "webhook" and request.user is None


def _complete(runbook: Runbook, given: dict[str, str]) -> _CommandCall | _Incomplete:
    """The command with its checked values, or else the question for the first that is missing or refused."""
    try:
        return _CommandCall(runbook, runbook.command.accept(given))
    except BadValue as refusal:
        name, argument = refusal.argument, runbook.command.args[refusal.argument]
        question = argument.ask or Message("argument.question", name=name)
        ask = Ask(
            Message("argument.asked_again", problem=refusal.text, question=question)
            if given.get(name)
            else question,
            choices=argument.choices or (),
            state={"command": runbook.name, "given": given, "argument": name},
        )
        return _Incomplete(refusal.text, ask, bool(given.get(name)))


def _share_long_outputs(request: Request, outcomes: Sequence[Outcome]) -> Iterator[Output]:
    """The agent's `resume`. The bridge has told each result, so it only adds the long outputs."""
    for outcome in outcomes:
        yield from files_of(outcome)
    yield Silence()


def _usage(runbook: Runbook) -> str:
    """How the command is typed, as in `logs UNIT [LINES]`."""
    args = runbook.command.args
    return " ".join([runbook.name, *(f"[{n.upper()}]" if args[n].default else n.upper() for n in args)])


def _as_typed(runbook: Runbook, words: Sequence[str]) -> str:
    """The command with the choices that the words name, and with a placeholder for any other value."""
    typed = [runbook.name]
    for name, argument in runbook.command.args.items():
        choice, words = phrases.take_name(words, argument.choices or ())
        if choice or not argument.default:
            typed.append(choice or name.upper())
    return " ".join(typed)


def _help_line(runbook: Runbook) -> Text:
    command = runbook.command
    notes: list[Text] = [sentence(one_line(command.description))] if command.description else []
    for name, argument in command.args.items():
        if argument.choices:
            notes.append(Message("runbooks.help_choices", name=name.upper(), choices=argument.choices))
    if runbook.action_class:
        notes.append(Message("runbooks.help_approval", count=command.quorum))
    usage = f"- {_usage(runbook)}"
    return Message("runbooks.help_line", usage=usage, notes=notes) if notes else usage


def _build(options: RunbooksOptions) -> Agent:
    return Runbooks(Runbook(name, command) for name, command in options.commands.items()).agent()


runbooks = AgentFactory(RunbooksOptions, _build)
