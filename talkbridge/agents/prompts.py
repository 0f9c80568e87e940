"""How a request and its chat are put to a language model.

Only the asker's own words stand bare. Everything else is data: labelled, and quoted line by line.

An earlier request is written just as it was when it was new, with its own time. So a follow-up begins with
the prompt before it, which the model's server has in its cache. Nothing of a prompt is stored: files and the
room's messages are read again, so that what has been deleted is gone.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, tzinfo
from functools import lru_cache

from pydantic_ai import BinaryContent, ModelMessage, ModelRequest, UserPromptPart

from talkbridge.agents.builtin.remember import notes_for_model
from talkbridge.agents.prompt_files import PromptFile, open_files
from talkbridge.agents.quoting import DATA_NOTE, quoted
from talkbridge.agents.room_context import RoomContext
from talkbridge.agents.rounds import answer_messages
from talkbridge.common.text import one_line, shorten
from talkbridge.language import english
from talkbridge.language.dates import moment
from talkbridge.sdk.outputs import Failed
from talkbridge.sdk.request import Request, Said, Turn

LONGEST_SAID = 1000

_ALERT = "Look into this alert, and say briefly what you found."
_ALERTS = "Look into each of these alerts, and say briefly what you found. Call for all fixes in one turn."
_SPOKEN = (
    "The user is driving, and your answer will be read aloud. "
    "Answer in one or two short sentences, with no lists, links, code or Markdown."
)
_LANGUAGE = 'Answer in the language whose code is "{}", unless the user writes in another.'
_HISTORY_CUT = "(The start of this chat is left out.)"
_ROOM_UNREADABLE = "(The room's earlier messages cannot be read just now.)"

Piece = str | BinaryContent


@dataclass(frozen=True, slots=True)
class ModelPrompt:
    """What a model is given. Each request in it is pieces of data, with the asker's words last."""

    history: list[ModelMessage]
    request: str | list[Piece]


class PromptBuilder:
    """Builds the prompt for a request. `room_context` is how many of the room's messages it shows."""

    def __init__(self, room_context: int | None, vision: bool) -> None:
        self._room = RoomContext(room_context)
        self.vision = vision

    async def build(self, request: Request, passages: Sequence[str] = ()) -> ModelPrompt:
        """The request's prompt. The `passages` go just before its words, since no later prompt has them."""
        earlier, answers = _exchanges(request.history)
        newest = Turn(
            "user", request.text, at=request.now, quote=request.quote, attachments=request.attachments
        )
        requests, notes = [*earlier, newest], []
        try:
            room = await self._room.before_each(request, earlier)
        except Failed:
            room, notes = [[] for _ in requests], [_ROOM_UNREADABLE]
        files = await open_files(requests, room, vision=self.vision)
        contents = [_data(*each) for each in zip(requests, room, files, strict=True)]
        contents[-1] += [*notes, *passages]
        if request.history_cut:
            contents[0].insert(0, _HISTORY_CUT)
        history: list[ModelMessage] = []
        for turn, data, answer in zip(earlier, contents, answers, strict=False):
            history.append(ModelRequest([UserPromptPart(_after(data, _asked(turn, request)))]))
            history += answer_messages(answer)
        alerts = request.context.get("alerts", ())
        if alerts or (not request.user and "payload" in request.context):
            alert = quoted(f"An alert from monitoring, on {_time(newest, request)}", request.text)
            order = _ALERTS if len(alerts) > 1 else _ALERT
            return ModelPrompt(history, [*contents[-1], alert, order])
        return ModelPrompt(history, _after(contents[-1], _asked(newest, request)))


def answer_instructions(request: Request) -> str | None:
    """An instruction on how to answer, if the situation calls for one, and the asker's notes."""
    language = _LANGUAGE.format(request.language) if request.language != "en" else None
    spoken = _SPOKEN if request.context.get("driving") else None
    return "\n\n".join(filter(None, [notes_for_model(request), language, spoken])) or None


def said_lines(messages: Sequence[Said]) -> str:
    """The room's messages, one on each line. A date or a display name is given once, to save tokens.

    Each text is in JSON's quotes, so that none can pose as another message.
    """
    lines: list[str] = []
    day, named = None, set[str | None]()
    for said in messages:
        if said.at.date() != day:
            lines.append(str(day := said.at.date()))
        text = json.dumps("\n".join(shorten(said.text, LONGEST_SAID).splitlines()), ensure_ascii=False)
        files = "".join(f" with the file {_name(file.name)}" for file in said.attachments)
        lines.append(f"{said.at:%H:%M} {_speaker(said, with_name=said.user not in named)}: {text}{files}")
        named.add(said.user)
    return "\n".join(lines)


def _speaker(said: Said, *, with_name: bool) -> str:
    """Who said it. A guest's name is left out, since a guest may have chosen any."""
    if said.by_bot:
        return "(you)"
    return _person(said.user, said.name if with_name else "") if said.user else "(a guest)"


def _person(user: str, name: str) -> str:
    return user if name.casefold() in ("", user.casefold()) else f"{user} ({_name(name)})"


def _exchanges(history: Sequence[Turn]) -> tuple[list[Turn], list[list[Turn]]]:
    """The user's turns, and the agent's after each. Many chat templates insist that the user begins."""
    requests: list[Turn] = []
    answers: list[list[Turn]] = []
    for turn in history:
        if turn.role == "user":
            requests.append(turn)
            answers.append([])
        elif answers:
            answers[-1].append(turn)
    return requests, answers


def _data(turn: Turn, room: Sequence[Said], files: Sequence[PromptFile]) -> list[Piece]:
    """What comes before a request's words. The files are first, as the room's messages give way sooner."""
    pieces = [piece for file in files for piece in _file(file)]
    if room:
        pieces.append(quoted("The latest messages in this room, by anyone", said_lines(room)))
    if turn.quote:
        pieces.append(quoted("The message that the request replies to, by anyone", turn.quote))
    return pieces


def _file(file: PromptFile) -> list[Piece]:
    name = _name(file.attachment.name)
    if file.content is None:  # told nothing, a model invents what is in the file
        lead = "Attached" if file.is_askers else "Shared in the room"
        return [f"({lead}, but you cannot open it: {name}: {file.reason})"]
    whose = "attached" if file.is_askers else "room's"
    if isinstance(file.content, str):
        return [quoted(f"The {whose} file {name}", file.content)]
    return [f"The {whose} image {name}. {DATA_NOTE}.", file.content]


def _after(data: list[Piece], words: str) -> str | list[Piece]:
    return [*data, words] if data else words


def _asked(turn: Turn, request: Request) -> str:
    """The words of a request, under a line that says who asked, where and when."""
    when = f", on {_time(turn, request)}" if turn.at else ""
    return f"The request, from {_asker(request)}{_place(request)}{when}:\n{turn.text}"


def _asker(request: Request) -> str:
    if not request.user:
        return "a schedule" if request.channel == "schedule" else "a webhook"
    return _person(request.user, request.user_name)


def _place(request: Request) -> str:
    if request.channel == "api":
        return " in an app"
    if request.direct:
        return " in a direct chat"
    return f" in the room {_name(request.room_title or request.room)}" if request.room else ""


def _time(turn: Turn, request: Request) -> str:
    assert turn.at
    return _in_words(turn.at, turn.at.tzinfo) + (", in an assumed zone" if request.zone_assumed else "")


@lru_cache(maxsize=1000)
def _in_words(at: datetime, _zone: tzinfo | None) -> str:
    """A time in words, cached. The zone is an argument because equal times may differ in it."""
    return english(moment(at))


def _name(name: str) -> str:
    """A name that anyone can choose, such as a file's, in quotes and on one line."""
    return json.dumps(shorten(one_line(name), 200), ensure_ascii=False)
