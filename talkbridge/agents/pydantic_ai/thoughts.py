"""Takes a model's reasoning out of its answer, where the server has left it in.

Each family of models has its own markers. Most are a pair of brackets around a word for thinking.
"""

import re

_WORD = r"(?:\w+:)?(?:think(?:ing)?|thoughts?|reasoning|scratchpad|inner_monologue)"
_OPENING = re.compile(
    rf"[<\[◁]\|?(?:start_|begin_of_)?{_WORD}\|?[>\]▷]"
    r"|(?:<\|start\|>assistant)?<\|channel\|?>(?:thought|analysis)"
    r"|<\|inner_prefix\|>|<unused94>thought",
    re.IGNORECASE,
)
_CLOSING = re.compile(
    rf"[<\[◁]\|?(?:/|end_(?:of_)?){_WORD}\|?[>\]▷]"
    r"|(?:<\|end\|>\s*)?(?:<\|start\|>assistant)?<\|channel\|>final(?:<\|message\|>)?"
    r"|<channel\|>|<\|inner_suffix\|>|<unused95>|\[BEGIN FINAL RESPONSE\]|assistantfinal",
    re.IGNORECASE,
)
# Some models put the answer that follows between markers too.
_ANSWER = re.compile(
    r"\A(?:<(?:answer|response)>|<\|(?:START_RESPONSE|begin_of_solution)\|>)"
    r"|(?:</(?:answer|response)>|<\|(?:END_RESPONSE|end_of_solution|return|end)\|>|\[END FINAL RESPONSE\])\Z"
)


def without_thoughts(text: str, *, whole: bool = True) -> tuple[str, bool]:
    """The answer, and whether there was reasoning. A text that is not `whole` may end inside that."""
    answer = text.strip()
    while (rest := _after_thought(answer, whole)) is not None:
        answer = rest.strip()
    if answer == text.strip():
        return answer, False
    return _ANSWER.sub("", answer).strip(), True


def _after_thought(text: str, whole: bool) -> str | None:
    """The text after its first piece of reasoning, or None if it does not start with one."""
    closings = list(_CLOSING.finditer(text))
    marker = next((closing for closing in closings if not _is_mention(text, closing)), None)
    if opening := _OPENING.match(text):
        if not marker and whole and _goes_on(text, opening):
            return None
        end = marker or next(iter(closings), None)
        return text[end.end() :] if end else ""
    # Some chat templates supply the opening marker themselves.
    if marker and not _OPENING.search(text, 0, marker.start()):
        return text[marker.end() :]
    return None


def _is_mention(text: str, marker: re.Match[str]) -> bool:
    """Whether it stands in code, in quotes, or as a word of a sentence."""
    before = text[: marker.start()]
    line = before.rpartition("\n")[2]
    if before.count("```") % 2 or line.count("`") % 2:
        return True
    if line.endswith(" ") and line.strip():
        return not line.rstrip().endswith((".", "!", "?")) or _goes_on(text, marker)
    return _goes_on(text, marker)


def _goes_on(text: str, marker: re.Match[str]) -> bool:
    """Whether a sentence continues after it."""
    return bool(
        re.match(r" [a-z]|[.,;:)\"'”](?:\W|\Z)|\*\*(?:[\s.,;:!?)]|\Z)", text[marker.end() : marker.end() + 3])
    )
