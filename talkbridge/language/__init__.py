"""What the bridge says, as data, and the catalogues that have the words for it."""

from talkbridge.language.catalogue import Catalogue, catalogue, english
from talkbridge.language.message import Message, Text

__all__ = ["Catalogue", "Message", "Text", "catalogue", "english"]
