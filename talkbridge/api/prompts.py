"""What the phone says and shows for a proposal. An approval covers only what the person was told."""

from dataclasses import dataclass

from talkbridge.api import speech
from talkbridge.api.agents import spoken_name
from talkbridge.common.safe_display import visible
from talkbridge.common.text import capitalised, sentence
from talkbridge.config import Config
from talkbridge.language import Message, english
from talkbridge.store.proposals import StoredProposal

_LONGEST_HEARD = 250  # characters: a few very long words are no easier to follow than many short ones


@dataclass(frozen=True, slots=True)
class Prompt:
    """What the phone says to ask for an approval, and whether a driver can take all of it in."""

    text: str
    """It has every field of the action, and is never cut."""
    fit_for_car: bool


def prompt_for(proposal: StoredProposal, config: Config, *, asker: str | None = None) -> Prompt:
    """The prompt for a proposal. `asker` is named for another listener, to tell equal proposals apart."""
    exact = english(
        Message("api_speech.prompt", agent=spoken_name(config, proposal.agent), title=proposal.title)
    )
    text = speech.spelled(exact)
    # Snag asks "More, or park it?" after one chunk, and symbols cannot be checked by ear.
    # A value with hidden or look-alike characters is in backticks, so it is never heard whole.
    heard_whole = text == exact and _fits(text)
    if asker:
        text = english(Message("api_speech.asked_by", prompt=text, asker=speech.spelled(visible(asker))))
    evidence = speech.spelled(speech.spoken(visible(english(proposal.evidence)), None))
    if _fits(explained := f"{text} {capitalised(sentence(evidence))}".rstrip()):
        text = explained
    return Prompt(text, heard_whole and proposal.approval_class != "destructive")


def _fits(text: str) -> bool:
    return len(text.split()) <= speech.CHUNK and len(text) <= _LONGEST_HEARD
