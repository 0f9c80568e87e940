"""Test doubles: a Talk server, the people in its rooms, the Snag client, and a network that fails."""

from talkbridge.testing.bridge import BridgeThread
from talkbridge.testing.clock import MovableClock
from talkbridge.testing.nextcloud import Account, Message, Nextcloud
from talkbridge.testing.proxy import FaultyProxy
from talkbridge.testing.simulator import TalkSimulator
from talkbridge.testing.snag import Snag, SpokenProposal

__all__ = [
    "Account",
    "BridgeThread",
    "FaultyProxy",
    "Message",
    "MovableClock",
    "Nextcloud",
    "Snag",
    "SpokenProposal",
    "TalkSimulator",
]
