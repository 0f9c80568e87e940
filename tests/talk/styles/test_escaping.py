import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from talkbridge.talk.styles.escaping import JOINER, defuse_mentions, defuse_start, escape_markdown
from talkbridge.testing.mentions import find_mentions

seeded = settings(max_examples=300, derandomize=True, deadline=None)

# Ways in which a server may drop code before it looks for mentions. The first drops none.
FENCE = r"^```.*?```|^~~~.*?~~~"
CODE = ["(?!)", rf"{FENCE}|`[^`\n]*`", rf"{FENCE}|`[^`]+`", r"(`+).+?\1"]


def mentioned(text):
    readings = (re.sub(code, "", text, flags=re.MULTILINE | re.DOTALL) for code in CODE)
    return {
        mention.id for reading in readings for mention in find_mentions(reading) if mention.id.strip("@.'-")
    }


@pytest.mark.parametrize(
    "text",
    [
        "see `x`@all",
        "@`x`all",
        "@admin",
        "@admin is root@admin.example",
        '@"Ann Lee"',
        "```\n@admin\n```",
        "a.@all",
    ],
)
def test_a_mention_of_anyone_stays_text(text):
    assert mentioned(text)
    assert not mentioned(defuse_mentions(text))


@pytest.mark.parametrize(
    "text",
    [
        *("root@admin.example", "`ssh root@web-1`", "image@sha256:ab", 'echo "$@"', "3 @ 5", "@@ -1 +1 @@"),
        *("use `@dataclass` or `@types/node`", '```json\n{"@type": 1}\n```\nand `@id`', "(@admin)"),
    ],
)
def test_what_talk_would_not_touch_can_still_be_copied(text):
    assert defuse_mentions(text) == text


@seeded
@given(
    st.lists(
        st.sampled_from([*"@@``\n \"'.x", "all", "@all", "`@all`", "```", "\n```\n", "~~~"]), max_size=10
    )
)
def test_no_text_mentions_anyone(pieces):
    text = "".join(pieces)
    defused = defuse_mentions(text)
    assert not mentioned(defused)
    assert defused.replace(JOINER, "") == text


def test_the_bridges_own_mention_replaces_nothing_in_the_text_beside_it():
    text = defuse_mentions('root@admin.example, x@"admin", a@b.example, {mention-user1}', beside=["admin"])
    assert not re.search(r'@"?admin|\{mention', text)
    assert "a@b.example" in text


@pytest.mark.parametrize("text", ["go 5", "Deny, 5.", "**go 5**", "approve 5", "go five", "ok go #5"])
def test_agent_text_that_is_just_a_decision_is_defused(text):
    assert defuse_start(text, "(Not a proposal)") == JOINER + text


@pytest.mark.parametrize(
    "text", ["go 5 miles north", "# Plan\nIt is all ready for you now. To approve, go 5"]
)
def test_other_agent_text_starts_as_it_did(text):
    assert defuse_start(text, "(Not a proposal)") == text


MARKDOWN = MarkdownIt("commonmark").enable(["table", "strikethrough"])
SIGNS = [*"\\`*_~[]()<>!#&;|:-+=. \n\ta1", "amp", "![a](b)", "<b>", "    ", "1. ", "---", "```", "http://a"]


@seeded
@given(st.lists(st.sampled_from(SIGNS), max_size=12).map("".join))
def test_escaped_text_is_shown_as_it_is(text):
    blocks = MARKDOWN.parse(escape_markdown(text))
    assert {block.type for block in blocks} <= {"paragraph_open", "inline", "paragraph_close"}
    spans = [span for block in blocks for span in block.children or []]
    assert {span.type for span in spans} <= {"text", "softbreak", "hardbreak"}
    assert "".join("".join(span.content for span in spans).split()) == "".join(text.split())


def test_plain_words_get_no_backslashes():
    text = "db_prod_1 is 3.5% full (web-1 & web-2), see #4!"
    assert escape_markdown(text) == text
