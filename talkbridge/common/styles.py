"""The styles that a room can have. To add one, write a subclass of `Style` and name it here."""

from typing import Literal

STYLES = {
    "snag": "talkbridge.talk.styles.snag:SnagStyle",
    "chat": "talkbridge.talk.styles.chat:ChatStyle",
}
"""Each style's class, by its name in the config. It is a path because this module may not import `talk`."""

DEFAULT_STYLE = "snag"
DEFAULT_STYLE_WITH_MATCH = "chat"
ALWAYS_ENGLISH = {"snag"}
"""The styles whose messages a program parses, so that their rooms cannot have a `language`."""

SPOKEN = {"snag"}
"""The styles whose answers are read aloud."""

BuiltInStyle = Literal["snag", "chat"]
"""The styles that `init` and `demo` offer."""
