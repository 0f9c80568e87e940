"""The bot's own mention addresses it, and is no part of what was said."""

import pytest

from talkbridge.talk.client.models import Row

MENTIONS = {
    "mention-user1": {"type": "user", "id": "bot", "name": "Ops Bot"},
    "mention-user2": {"type": "user", "id": "ben", "name": "Ben"},
    "mention-federated-user1": {"type": "user", "id": "bot", "name": "Far Bot", "server": "cloud.example"},
}


@pytest.mark.parametrize(
    ("typed", "text"),
    [
        ("@bot disk", "disk"),
        (" @bot:\ndisk", "disk"),
        ("@ben @bot disk", "disk"),
        ("@ben, @bot: disk", "disk"),
        ("@bot @bot disk", "disk"),
        ("search timeout @bot", "search timeout"),
        ("search @bot timeout", "search timeout"),
        ("stop, @bot", "stop"),
        ("go 2 @bot", "go 2"),
        ("go 2 @bot ?", "go 2 ?"),
        ("thanks, @bot!", "thanks!"),
        ("no, @bot wait", "no, wait"),
        ("hey @bot, disk", "hey, disk"),
        ("disk\n@bot", "disk"),
        ("one  two\n@bot: three\n  four", "one  two\nthree\n  four"),
        ("@bot", ""),
        ("@bot whois @ben", "whois @Ben"),
        ("@bot @ben is away", "@Ben is away"),
        ("@ben go 2", "@Ben go 2"),
        ("@far disk", "@Far Bot disk"),
        ("{typed} @bot disk", "{typed} disk"),
        ("  indented,\n", "  indented,\n"),
    ],
)
def test_the_text_is_without_the_address(typed, text):
    for name, key in zip(("@bot", "@ben", "@far"), MENTIONS, strict=True):
        typed = typed.replace(name, f"{{{key}}}")
    message = Row.model_validate({"id": 1, "message": typed, "messageParameters": MENTIONS})
    assert message.text(addressed_to="bot") == text
