"""Puts what a command printed into words: a short text to post, and the whole of it as data."""

import re
from collections.abc import Iterator

from talkbridge.agents.commands.processes import ProgramResult
from talkbridge.common.safe_display import show
from talkbridge.language import Message, Text, english
from talkbridge.processes.refusals import advice_for
from talkbridge.sdk.action import Result
from talkbridge.sdk.outputs import File
from talkbridge.sdk.request import Outcome

LONGEST_TEXT = 3000
MOST_LINES = 40

_GAP = "\n[…]\n"
_REFUSED = re.compile(
    r"authentication required|access denied|permission denied|operation not permitted"
    r"|no new privileges|read-only file system",
    re.IGNORECASE,
)
_GRANT = Message("command_result.may_need_a_grant")


def result_of(name: str, ended: ProgramResult, *, aloud: bool = False) -> Result:
    """The result to report for a command. `aloud` is for Snag, which does not speak a block of code."""
    output = "\n".join(filter(None, (ended.stdout, ended.stderr)))
    if ended.code == 0:
        shown = _both_ends(output)
        text = _told(name, shown, whole=shown == output, aloud=aloud)
    else:
        shown = _both_ends(ended.stderr or ended.stdout)
        lead = _ending(name, ended.code)
        text = _quote(lead, shown, aloud) if shown else Message("command_result.no_output", lead=lead)
        if advice := advice_for(shown, ended.cwd) or (_REFUSED.search(shown) and _GRANT):
            text = Message("joined.lines", parts=[text, *(_unspoken(advice) if aloud else [advice])])
    return Result(text, data={"name": name, "output": output, "cut": shown != output}, ok=ended.code == 0)


def output_of(ended: Result | Outcome) -> str:
    """All that the command printed, up to a megabyte. It is empty if the command did not run to its end."""
    return str(ended.data["output"]) if ended.data else ""


def files_of(ended: Result | Outcome) -> Iterator[File]:
    """The output as a file, if the text leaves some of it out."""
    if ended.data and ended.data["cut"]:
        yield File(f"{ended.data['name']}.txt", f"{output_of(ended)}\n".encode())


def _told(name: str, shown: str, *, whole: bool, aloud: bool) -> Text:
    """What to say of a command that succeeded. `whole` if `shown` is all that it printed."""
    if not shown:
        return Message("command_result.finished", name=name)
    if not whole:
        return _quote(Message("command_result.too_long", name=name), shown, aloud)
    return shown if aloud or _is_plain(shown) else _fenced(shown)


def _ending(name: str, code: int | None) -> Message:
    if code is None:
        return Message("command_result.timed_out", name=name)
    if code < 0:
        return Message("command_result.signalled", name=name, signal=-code)
    return Message("command_result.exited", name=name, status=code)


def _quote(lead: Message, text: str, aloud: bool) -> Text:
    if _is_plain(text):
        return Message("command_result.with_line", lead=lead, output=text)
    return Message("command_result.with_block", lead=lead, output=text if aloud else _fenced(text))


def _is_plain(text: str) -> bool:
    """Whether it is one line that Markdown leaves as it is."""
    return show(text) == text and text[0] not in "#>-+="


def _unspoken(advice: Text) -> list[Text]:
    """The advice's lines. If it quotes code it is fenced, so that Snag shows it and does not speak it."""
    words = english(advice)
    return [_fence_for(words), advice, _fence_for(words)] if "`" in words else [advice]


def _fenced(text: str) -> str:
    return f"{_fence_for(text)}\n{text}\n{_fence_for(text)}"


def _fence_for(text: str) -> str:
    return "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])


def _both_ends(text: str) -> str:
    """The text without its middle, if it is too long. A summary or an error usually comes last."""
    if len(text) <= LONGEST_TEXT and text.count("\n") < MOST_LINES:
        return text
    characters, lines = (LONGEST_TEXT - len(_GAP)) // 2, (MOST_LINES - 1) // 2
    start, end = text[:characters].split("\n")[:lines], text[-characters:].split("\n")[-lines:]
    return "\n".join(start) + _GAP + "\n".join(end)
