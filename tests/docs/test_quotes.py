"""What the manual quotes is what the bot says.

In prose, double quotes are only for the bot's words: whole sentences of the English catalogue with their
placeholders filled in, or a run of an entry's own words. What people type and what other programs print goes
in backticks, and a label on a screen in bold.
"""

import re

import pytest

from talkbridge.language.catalogue import catalogue
from tests.docs.pages import PAGES, prose_of

PLACEHOLDER = re.compile(r"\{[^}]*\}")
LEAD = re.compile(r"^(failed|not run|outcome unknown): (?=\w)")
FEW_WORDS = r"\S+(?: \S+){0,2}"


def sentences_in(text):
    """In small letters, without their marks of code, and without their full stops."""
    sentences = re.split(r"(?<=[.?])\s+|\n+", text.replace("`", "").lower())
    return [LEAD.sub("", sentence.strip()).rstrip(".") for sentence in sentences if sentence.strip()]


def pattern_of(sentence):
    """A short entry takes only short values, or `Failed: {reason}` would fit almost anything."""
    own = PLACEHOLDER.split(sentence)
    is_short = len(re.findall(r"\w+", " ".join(own))) < 3
    if is_short and not own[0]:
        return None
    return re.compile((FEW_WORDS if is_short else ".+").join(map(re.escape, own)))


SENTENCES = [
    sentence
    for entry in catalogue().entries.values()
    for form in (entry if isinstance(entry, list) else [entry])
    for sentence in sentences_in(form)
]
PATTERNS = list(filter(None, map(pattern_of, SENTENCES)))
OWN_WORDS = "\n".join(PLACEHOLDER.sub("\n", sentence) for sentence in SENTENCES)


def is_said(quote):
    return all(
        re.search(rf"(?<!\w){re.escape(sentence.strip(' …'))}(?!\w)", OWN_WORDS)
        or any(pattern.fullmatch(sentence) for pattern in PATTERNS)
        for sentence in sentences_in(quote)
    )


def quotes_in(prose):
    found = re.findall(r'`[^`]*`|["“]([^"”]+)["”]', prose)
    return [" ".join(quote.split()) for quote in found if quote]


@pytest.mark.parametrize(
    "page", [page for page in PAGES if page != "CHANGELOG.md"]
)  # which has older versions
def test_each_quote_is_in_the_catalogue(page):
    assert [quote for quote in quotes_in(prose_of(page)) if not is_said(quote)] == []


@pytest.mark.parametrize(
    ("quote", "said"),
    [
        ("I may be talking to another bot", True),
        ("I seem to be talking to another bot", False),
        ("Failed: offer.pdf needs a password. Send a copy without one.", True),
        ("offer.pdf needs a password. Send it again some day.", False),
        ("Which host?", True),
        ("Failed: the moon is made of cheese and crackers", False),
        ("cats and dogs", False),
    ],
)
def test_a_quote_may_have_values_but_no_other_wording(quote, said):
    assert is_said(quote) == said


def test_quotes_are_found_across_lines_and_not_in_code():
    assert quotes_in('Write `"{unit}"`. It says "Say\n`help`", or “Done.”') == ["Say `help`", "Done."]
