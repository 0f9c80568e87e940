"""The words that the bridge answers itself: `help`, `pending`, `new` and `stop`."""

from collections.abc import Set

from talkbridge.core import Core
from talkbridge.core.questions import asked_before
from talkbridge.store.proposals import StoredProposal
from talkbridge.store.tasks import NewTask
from talkbridge.talk.reading.pending import pending_text
from talkbridge.talk.styles import chat
from talkbridge.talk.styles.phrases import Word, read_answer, read_decision, read_word


def word_in(text: str) -> Word | None:
    """`stop N` is not one of them: it is a decision."""
    found = read_word(text)
    return found[0] if found and found[1] is None else None


def calls_off(core: Core, text: str, chat_key: str, room: str, *, addressed: bool) -> bool:
    """Whether it is a "cancel", `deny N` or `stop N` for the asker's own proposal in another room."""
    number = _number_in(text)
    if number is None and not (addressed and read_answer(text) == ("deny", "")):
        return False
    numbers = [each.number for each in _unended(core, chat_key) if each.room != room]
    if number is not None:
        return number in numbers
    # A bare no may be about something that was said since.
    latest = core.store.tasks.latest_in_chat(chat_key)
    return bool(numbers and latest and not latest.settled)


def obey(
    core: Core,
    word: Word,
    said: NewTask,
    *,
    other_rooms: Set[str | None] = frozenset(),
    addressed: bool = True,
) -> bool:
    """Returns False if the message is not for the bridge after all. `other_rooms` is for `pending`."""
    assert said.room
    assert said.chat
    assert said.user
    is_chat, traits = core.access.rooms.style(said.room) == "chat", core.runner.traits.get(said.agent)
    if (asked := asked_before(said, core.store)) and asked.choice:  # the agent offered this very word
        return False
    if word == "stop" and core.tasks.stop(said.chat, _number_in(said.text)):
        if is_chat:
            core.store.posts.add(said.room, "reaction", chat.NOTED, reply_to=said.message_id)
            return True
        text = "Stopping."
    elif not (is_chat and addressed):
        return False
    elif word == "stop":
        text = _nothing_to_stop(core, said.chat, said.room)
    elif word == "new":
        core.store.tasks.forget_chat(said.chat, said.message_id or 0)
        text = "I have forgotten this chat."
    elif word == "pending":
        text = pending_text(core, said.user, {said.room, *other_rooms})
    elif traits and traits.description:
        text = chat.help_text(traits)
    else:
        return False
    core.store.posts.add(said.room, "reply", text, reply_to=said.message_id)
    return True


def _number_in(text: str) -> int | None:
    if word := read_word(text):
        return word[1]
    phrase = read_decision(text)
    return phrase.number if phrase and phrase.verb == "deny" and phrase.exact else None


def _unended(core: Core, chat_key: str) -> list[StoredProposal]:
    tasks = core.store.tasks.unsettled_in_chat(chat_key)
    return [each for task in tasks for each in core.store.proposals.of_task(task.id) if not each.ended_at]


def _nothing_to_stop(core: Core, chat_key: str, room: str) -> str:
    if running := [each for each in _unended(core, chat_key) if each.state == "running"]:
        latest = running[-1]
        where = "" if latest.room == room else f" in {core.access.rooms.name(latest.room) or 'its room'}"
        return f"Its action has begun. An approver can stop it with `stop {latest.number}`{where}."
    return "I am not working on anything of yours here."
