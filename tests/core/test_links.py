"""The links in what a personal task says."""

import random
import re

import pytest

from talkbridge.core.links import as_code
from tests.support.previews import previewed

CLOUD = "https://cloud.example"


def defused(text):
    return as_code(text, "see https://given.example/a, and `https://quoted.example`", CLOUD)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("See https://x.example/?q=1.", "See `https://x.example/?q=1`."),
        ("HTTP://x.example", "`HTTP://x.example`"),
        ("www.x.example/1", "`www.x.example/1`"),
        ("https://given.example/a?salary=1", "`https://given.example/a?salary=1`"),
        ("https://quoted.example", "`https://quoted.example`"),
        ("[here](https://x.example/1)", "here (`https://x.example/1`)"),
        ("![](https://x.example/1.png)", "`https://x.example/1.png`"),
        ("![a](&#104;ttps://x.example)", "![a]\u2060(&#104;ttps://x.example)"),
        ("[a]: //x.example/1", "[a]\u2060: //x.example/1"),
        ("<img src=//x.example>", "<\u2060img src=//x.example>"),
        ("```\ncurl https://x.example/1\n```", "```\ncurl \u2060https://x.example/1\n```"),
        (f"{CLOUD}.x.example/1", f"`{CLOUD}.x.example/1`"),
        (f"{CLOUD}/login?redirect_url=x", f"`{CLOUD}/login?redirect_url=x`"),
    ],
)
def test_a_link_of_unknown_origin_becomes_code(text, expected):
    assert defused(text) == expected
    assert defused(expected) == expected


@pytest.mark.parametrize(
    "text",
    [
        "It is at https://given.example/a.",
        f"[Budget]({CLOUD}/index.php/f/12) and {CLOUD}/call/abc#message_1",
        "`https://x.example`, `if a[0]: b[1](c)` and 1 < 2",
    ],
)
def test_other_text_is_left_alone(text):
    assert defused(text) == text


def test_no_mix_of_markup_gets_a_link_previewed_or_an_image_loaded():
    pieces = [
        "https://x.example/1",
        CLOUD + "/f/1",
        *["`", "```", "\\", "![a](", "[", "]", "(", ")", "<", ">", ".", "a"],
        " ",
        " ",
        "\n",
    ]
    chance = random.Random(1)
    for _ in range(3000):
        text = defused("".join(chance.choices(pieces, k=chance.randint(1, 10))))
        assert not [link for link in previewed(text) if not link.startswith(CLOUD + "/")], text
        assert not re.search(r"\]\(\s*https://x", text), text
