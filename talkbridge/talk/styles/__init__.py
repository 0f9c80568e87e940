"""Room styles. `style_of` finds a room's `Style`, and nothing else asks which style that is."""

import pkgutil
from functools import cache

from talkbridge.access.rooms import Rooms
from talkbridge.common.styles import DEFAULT_STYLE, STYLES
from talkbridge.language import catalogue
from talkbridge.talk.styles.base import Style

__all__ = ["Style", "style_named", "style_of"]


def style_of(rooms: Rooms, token: str | None) -> Style:
    """The room's style, in its language. A room that has left the config has the default one."""
    settings = rooms.get(token)
    return style_named(settings.style, settings.language) if settings else style_named(DEFAULT_STYLE)


@cache
def style_named(name: str, language: str = "en") -> Style:
    """The style that has this name in the config."""
    style: Style = pkgutil.resolve_name(STYLES[name])(catalogue(language))
    return style
