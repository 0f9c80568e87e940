"""Puts what a command printed into words: a short text to post, and the whole of it as data."""

import re
from collections.abc import Iterator

from talkbridge.agents.commands.processes import Ran
from talkbridge.common.safe_display import show
from talkbridge.processes.refusals import explain
from talkbridge.sdk.action import Result
from talkbridge.sdk.outputs import File
from talkbridge.sdk.request import Outcome

LONGEST_TEXT = 3000
MOST_LINES = 40

_REFUSED = re.compile(
    r"authentication required|access denied|permission denied|operation not permitted"
    r"|no new privileges|read-only file system",
    re.IGNORECASE,
)
_GRANT = "If the bridge needs the right to do this, docs/how-to-run-under-systemd.md shows how to grant it."


def result_of(name: str, ran: Ran, *, aloud: bool = False) -> Result:
    """`aloud` is for Snag, which does not speak a block of code."""
    output = "\n".join(filter(None, (ran.stdout, ran.stderr)))
    if ran.code == 0:
        shown = _start(output)
        text = _told(name, shown, whole=shown == output, aloud=aloud)
    else:
        shown = _end(ran.stderr or ran.stdout)
        lead = f"{name} {_ending(ran.code)}"
        text = _quote(lead, shown, aloud) if shown else f"{lead}."
        if advice := explain(shown, ran.cwd) or (_REFUSED.search(shown) and _GRANT):
            has_code = aloud and "`" in advice
            text += f"\n{_fenced(advice) if has_code else advice}"
    return Result(text, data={"name": name, "output": output, "cut": shown != output}, ok=ran.code == 0)


def output_of(ended: Result | Outcome) -> str:
    """All that the command printed, up to a megabyte. It is empty if the command did not run to its end."""
    return str(ended.data["output"]) if ended.data else ""


def files_of(ended: Result | Outcome) -> Iterator[File]:
    """The output as a file, if the text leaves some of it out."""
    if ended.data and ended.data["cut"]:
        yield File(f"{ended.data['name']}.txt", f"{output_of(ended)}\n".encode())


def _told(name: str, shown: str, *, whole: bool, aloud: bool) -> str:
    if not shown:
        return f"{name} finished."
    if not whole:
        return _quote(f"{name} printed more than fits here. It starts", shown, aloud)
    return shown if aloud or _is_plain(shown) else _fenced(shown)


def _ending(code: int | None) -> str:
    if code is None:
        return "timed out and was ended"
    return f"was ended by signal {-code}" if code < 0 else f"exited with status {code}"


def _quote(lead: str, text: str, aloud: bool) -> str:
    if _is_plain(text):
        return f"{lead}: {text}"
    return f"{lead}:\n{text if aloud else _fenced(text)}"


def _is_plain(text: str) -> bool:
    """Whether it is one line that Markdown leaves as it is."""
    return show(text) == text and text[0] not in "#>-+="


def _fenced(text: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}\n{text}\n{fence}"


def _start(text: str) -> str:
    return "\n".join(text[:LONGEST_TEXT].split("\n")[:MOST_LINES])


def _end(text: str) -> str:
    return "\n".join(text[-LONGEST_TEXT:].split("\n")[-MOST_LINES:])
