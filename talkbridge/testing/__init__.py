"""The dialogue kit, and test doubles: a Talk server, its people, the Snag client, a network that fails."""

from talkbridge.testing.bridge import BridgeThread
from talkbridge.testing.clock import MovableClock
from talkbridge.testing.dialogue import Dialogue
from talkbridge.testing.exchange import Exchange
from talkbridge.testing.nextcloud import Account, Message, Nextcloud
from talkbridge.testing.phone import Phone
from talkbridge.testing.proxy import FaultyProxy
from talkbridge.testing.simulator import TalkSimulator
from talkbridge.testing.snag import Snag, SpokenProposal

__all__ = [
    "Account",
    "BridgeThread",
    "Dialogue",
    "Exchange",
    "FaultyProxy",
    "Message",
    "MovableClock",
    "Nextcloud",
    "Phone",
    "Snag",
    "SpokenProposal",
    "TalkSimulator",
]
