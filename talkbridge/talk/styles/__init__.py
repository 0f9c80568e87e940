"""Room styles. `style_of` finds a room's `Style`, and nothing else asks which style that is."""

import pkgutil
from functools import cache

from talkbridge.access.rooms import Rooms
from talkbridge.common.styles import ALWAYS_ENGLISH, DEFAULT_STYLE, STYLES
from talkbridge.language.catalogue import ENGLISH, catalogue
from talkbridge.talk.styles.base import Style

__all__ = ["Style", "style_named", "style_of"]


def style_of(rooms: Rooms, token: str | None, language: str = ENGLISH) -> Style:
    """The room's style, in this language if it has a choice. A room that left the config has the default."""
    settings = rooms.get(token)
    name = settings.style if settings else DEFAULT_STYLE
    return style_named(name, ENGLISH if name in ALWAYS_ENGLISH else language)


@cache
def style_named(name: str, language: str = ENGLISH) -> Style:
    """The style that has this name in the config."""
    style: Style = pkgutil.resolve_name(STYLES[name])(catalogue(language))
    return style
