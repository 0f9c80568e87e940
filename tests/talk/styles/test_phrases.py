# ruff: noqa: RUF001
import sqlite3
from contextlib import closing
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from talkbridge.talk.styles.phrases import (
    Phrase,
    more_denied,
    read_answer,
    read_command,
    read_decision,
    read_reaction,
)

seeded = settings(max_examples=200, derandomize=True, deadline=None)


@pytest.mark.parametrize(
    "text",
    [
        *("go 5", "GO 5!", "Go, 5.", "go5", "go #5", "/go 5", "go: 5", "go 005", "go\u00a05", "go\n5"),
        *("“go 5”", "`go 5`", "**go 5**", "_go_ 5", "```\ngo 5\n```", "「go 5」", "go 5。", "go 5 👍🏽"),
        *("go ５", "ｇｏ ５", "go ٥", "go ५", "\u200fgo 5", "g\u200bo 5\ufe0f", "\u2067go 5\u2069"),
        *("approve 5", "Approved: 5", "please go 5", "ok go 5", "Yes, go 5", "go ahead with 5"),
        *("go proposal 5", "approve proposal #5", "go number five", "Go five."),
    ],
)
def test_a_clear_approval_is_exact(text):
    assert read_decision(text) == Phrase("approve", 5, "", exact=True)


@pytest.mark.parametrize(
    "text",
    [
        *("go 5?", "go 5？", "go 5؟", "¿go 5", "go 5 confirm?", "can you approve 5", "maybe go 5"),
        *(
            "~~go 5~~",
            "g\u0336o\u0336 5\u0336",
            "> go 5",
            "[go 5](https://example.com)",
            "❌ go 5",
            "go 5 👎",
        ),
        *("gо 5", "ɡo 5", "𝐠𝐨 5", "g0 5", "go ⑤", "go ⁵", "\u202ego 5", "\u2060go 5"),
        *("go 5 6", "go 5.5", "go 5-7", "go 5, 6", "go 5 and 6", "go 5 go 6", "go -5", "go .5", "go 5O"),
        *(
            "go five six",
            "go five hundred",
            "go 5 not yet",
            "go 5 _not_",
            "go 5 but later",
            "go 5 if it's up",
        ),
        *("no, go 5", "don't deny 5", "go 5 don’t", "@alice go 5", "yes 5", "run 5", "go with 5", "5 go"),
        *("Looks good to me. Go 5", "> 5: restart\n\ngo 5", "👍 5", "go 5, deny 6"),
    ],
)
def test_a_doubtful_approval_is_found_but_not_exact(text):
    phrase = read_decision(text)
    assert (phrase.verb, phrase.number, phrase.exact) == ("approve", 5, False)


@pytest.mark.parametrize("text", ["go 1\u200f2", "go 1٢", "go \u202e12", "go 1\u31642"])
def test_digits_that_may_be_shown_otherwise_are_not_exact(text):
    assert read_decision(text) == Phrase("approve", 12, "", exact=False)


@pytest.mark.parametrize(
    ("text", "rest", "exact"),
    [
        *(
            (text, "", True)
            for text in ("Deny, 5.", "deny 5。", "deny 5…", "deny 5?", "dеny 5", "~~deny 5~~")
        ),
        *((text, "", True) for text in ("reject 5", "no 5", "cancel 5", "don’t go 5", "do not run 5")),
        *((text, "", True) for text in ("no, deny 5", "no go 5", "deny five", "@bot deny 5", "👎 5")),
        *((text, "", True) for text in ("I won't approve 5", "I said deny 5", "denying 5")),
        ("deny 5—wrong host", "wrong host", True),
        ("deny 5: Größe ist\nfalsch!", "Größe ist\nfalsch!", True),
        ("cancel proposal 5 it is late", "it is late", True),
        ("no 5 is fine", "is fine", False),
        ("cancel 5 meetings", "meetings", False),
        ("No, 5.", "", False),
        ("deny 5.0.0.1", ".0.0.1", False),
        ("Wrong host, deny 5", "", False),
        ("> Reply go 5\ndeny 5 too late", "too late", False),
        ("~~go 5~~ deny 5", "", False),
        ("go 5, no wait, deny 5", "", False),
        ("5: no", "", False),
    ],
)
def test_a_deny_in_any_words(text, rest, exact):
    assert replace(read_decision(text), is_loose=False) == Phrase("deny", 5, rest, exact)


@pytest.mark.parametrize(
    "text",
    [
        *("", "5", "go", "deny", "stop 5", "proposal 5", "good 5", "go to 5th street", "ago 5", "gone"),
        *("no one knows", "no one", "no two are alike", "go one step further", "run 5 tests", "go tend it"),
        *("yes 5 is fine", "why did you deny 5?", "how far can it go 5 times?", "note 5", "none", "по 5"),
        *("I have apples, no 5 pears", "5: denied - restart nginx (by alice)", "what is 2 + 3?"),
    ],
)
def test_ordinary_text_is_no_decision(text):
    assert read_decision(text) is None


@pytest.mark.parametrize(
    ("text", "number"), [("go ١٠", 10), ("go twenty-one", 21), ("go sixteen", 16), ("go sixty", 60)]
)
def test_numbers_as_keyboards_and_dictation_give_them(text, number):
    assert read_decision(text) == Phrase("approve", number, "", exact=True)


def test_the_confirm_phrase_is_the_rest():
    assert read_decision("Go 14, Confirm.") == Phrase("approve", 14, "Confirm.", exact=True)


@pytest.mark.parametrize("phrase", ["no way back", "3 disks", "wipe 100%"])
def test_a_proposals_own_confirm_phrase_raises_no_doubt(phrase):
    assert not read_decision(f"go 5 {phrase}").exact
    assert read_decision(f"go 5 {phrase}", phrase).exact
    assert not read_decision(f"go 5 {phrase}?", phrase).exact
    assert not read_decision(f"go 5 {phrase} or not", phrase).exact


def test_a_huge_number_fits_sqlite_and_approves_nothing():
    phrase = read_decision("go " + "9" * 30_000)
    with closing(sqlite3.connect(":memory:")) as database:
        assert database.execute("select ?", [phrase.number]).fetchone() == (phrase.number,)
    assert not phrase.exact


@pytest.mark.parametrize(
    ("text", "more"),
    [
        ("deny 5, 6 and 7", [6, 7]),
        ("deny 5 deny 6", [6]),
        ("deny 5,#6 & seven, wrong host", [6, 7]),
        ("deny 5-8", [6, 7, 8]),
        ("deny 5 to 7", [6, 7]),
        ("deny 5 wrong host. Deny 6 too", [6]),
        ("deny 5 5", []),
        ("deny 5 it has 3 replicas", []),
        ("deny 5 10.0.0.1 is wrong", []),
        ("deny 5.5", []),
        ("deny 5, go 6", []),
        ("go 5 and 6", []),
    ],
)
def test_further_numbers_are_denied_too(text, more):
    assert more_denied(read_decision(text)) == more


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        *((text, ("deny", "")) for text in ("no", "No.", "nope", "DENY", "stop!", "cancel", "don’t", "👎🏿")),
        *((text, ("deny", "")) for text in ("reject", "please stop", "no?", "nо", "**no**")),
        ("No, wrong host", ("deny", "wrong host")),
        ("not now", ("deny", "")),
        ("no problem", None),
        ("👎 too late", ("deny", "too late")),
        *((text, ("approve", "")) for text in ("go", "Yes.", "approve", "yep", "👍", "👍🏽", "yes please")),
        *((text, ("approve", "")) for text in ("ok, go ahead", "yes 👍", "“yes”")),
        *((text, None) for text in ("yes but not now", "yes?", "👍?", "~~yes~~", "> yes", "yеs", "yes 👎")),
        *((text, None) for text in ("", "ok", "nothing yet", "go 5", "yesterday", "👍 later", "what is it?")),
    ],
)
def test_a_reply_to_a_proposal(text, answer):
    assert read_answer(text) == answer


@pytest.mark.parametrize("variant", ["", "\ufe0f", "\ufe0e", *map(chr, range(0x1F3FB, 0x1F400))])
def test_thumbs_count_in_any_skin_tone(variant):
    assert [read_reaction(emoji + variant) for emoji in "👍👎👀"] == ["approve", "deny", None]


@pytest.mark.parametrize(
    ("text", "word"),
    [
        ("help", ("help", None)),
        ("/Help?", ("help", None)),
        (" PENDING. ", ("pending", None)),
        ("\u200f/new!", ("new", None)),
        ("stop", ("stop", None)),
        ("/stop #5.", ("stop", 5)),
        ("Stop five", ("stop", 5)),
        *((text, None) for text in ("help me", "new 5", "stop nginx", "stop 5 services", "news", "")),
    ],
)
def test_the_bridges_own_words_count_only_as_a_whole_message(text, word):
    assert read_command(text) == word


INVISIBLE = "\u200b\u200d\u200e\u200f\u034f\ufe0f\u00ad\u3164\ufeff"
signs = st.text(" \n.,:;!?…。—-\"'“”«»`*_~>#/()[]\u202e" + INVISIBLE, max_size=4)


@st.composite
def typed(draw, verb):
    """A decision with any case, digits, signs and invisible characters, and its number."""
    letters = [draw(st.sampled_from([letter, letter.upper()])) for letter in verb]
    word = draw(st.text(INVISIBLE, max_size=1)).join(letters)
    number, zero = draw(st.integers(1, 999_999)), draw(st.sampled_from("0０٠۰०๐"))
    digits = "".join(chr(ord(zero) + int(digit)) for digit in str(number))
    return draw(signs) + word + draw(signs) + digits + draw(signs), number


@seeded
@given(typed("deny"))
def test_a_deny_counts_however_it_is_typed(case):
    text, number = case
    assert read_decision(text) == Phrase("deny", number, "", exact=True)


@seeded
@given(typed("go"))
def test_a_go_is_found_however_it_is_typed_and_doubt_is_never_exact(case):
    text, number = case
    phrase = read_decision(text)
    assert (phrase.verb, phrase.number, phrase.rest) == ("approve", number, "")
    assert not (phrase.exact and set(text) & set("?~>\u202e"))


@seeded
@given(st.sampled_from(["don't", "do not", "never", "not", "no"]), typed("go"))
def test_a_negated_go_never_approves(negation, case):
    phrase = read_decision(f"{negation} {case[0]}")
    assert phrase.verb == "deny" or not phrase.exact


@pytest.mark.slow
@seeded
@given(st.lists(st.sampled_from(["go", "deny", "no", " ", "5", "twenty", "-"]) | st.text(max_size=3)))
def test_any_text_can_be_read(pieces):
    text = "".join(pieces)
    phrase, answer = read_decision(text), read_answer(text)
    assert not phrase or (phrase.rest in text and phrase.number not in more_denied(phrase))
    assert not answer or answer[1] in text


@pytest.mark.parametrize("filler", [",", " ", "\u200b", ". ", "ok ", ", no", "!@a", ", go 1", " deny", "\n"])
def test_the_longest_message_is_read_to_its_end(filler):
    """A pattern that backtracks would run into the suite's time limit here."""
    padding = filler * (32_000 // len(filler))
    assert read_decision(f"x{padding}x. deny 5").verb == "deny"
    assert 7 in more_denied(read_decision(f"deny 5 x{padding}x deny 7"))
    assert read_command(f"stop{padding}x") is None
    assert read_answer(f"go{padding}x") is None
