"""For an agent's author: try an agent through the real bridge, with no Nextcloud."""

from talkbridge.testing.clock import MovableClock
from talkbridge.testing.dialogue import Dialogue
from talkbridge.testing.exchange import Exchange
from talkbridge.testing.phone import Phone

__all__ = ["Dialogue", "Exchange", "MovableClock", "Phone"]
