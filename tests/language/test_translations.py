"""Each catalogue has all that the English one has, and no more."""

import gettext
import re
import string
import tomllib
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from talkbridge.language import Message, catalogue
from talkbridge.language.catalogue import FILES
from talkbridge.language.dates import moment

ENGLISH = catalogue()
OTHERS = [code for code in FILES if code != "en"]
FREE_FILTERS = ("capitalised", "sentence", "clause")  # these depend on where a sentence has the placeholder


def forms_of(entry):
    return [entry] if isinstance(entry, str) else entry


def fields(form):
    """Its placeholders, with their formats. A plural form may spell its count out."""
    parts = string.Formatter().parse(form)
    return {(name, "" if how in FREE_FILTERS else how) for _, name, how, _ in parts if name}


@pytest.mark.parametrize("language", OTHERS)
def test_no_message_is_missing(language):
    assert ENGLISH.entries.keys() - catalogue(language).entries.keys() == set()


@pytest.mark.parametrize("language", OTHERS)
def test_each_message_has_the_placeholders_and_the_plural_forms(language):
    rule = gettext.c2py(tomllib.loads(FILES[language].read_text("utf-8"))["language"]["plural"])
    plurals = len(set(map(rule, range(200))))
    assert catalogue(language).entries.keys() - ENGLISH.entries.keys() == set()
    for reason, entry in catalogue(language).entries.items():
        original = ENGLISH.entries[reason]
        if isinstance(entry, str):
            assert isinstance(original, str), f"{reason} needs its plural forms"
            assert fields(entry) == fields(original), reason
            continue
        wanted = fields(forms_of(original)[-1])
        assert len(entry) == plurals, reason
        assert isinstance(original, list) or "count" in dict(wanted), f"{reason} has no count"
        assert fields(entry[-1]) == wanted, reason
        for form in entry:
            assert {name for name, _ in fields(form) ^ wanted} <= {"count"}, reason


@pytest.mark.parametrize("language", OTHERS)
def test_each_list_of_typed_words_is_there(language):
    assert catalogue(language).typed.keys() == ENGLISH.typed.keys()
    assert catalogue(language).commands.keys() == ENGLISH.commands.keys()


@pytest.mark.parametrize("language", OTHERS)
def test_a_message_names_only_commands_that_are_heard(language):
    words = catalogue(language)
    in_english = {way.lower(): name for name, ways in words.commands.items() for way in ways}
    for reason, entry in words.entries.items():
        named, original = (
            set(re.findall(r"`([^`{]+?)(?: \{\w+\})?`", forms_of(each)[-1]))
            for each in (entry, ENGLISH.entries[reason])
        )
        commands = {each for each in original if each in ENGLISH.commands}
        assert commands <= {in_english.get(each.lower(), each) for each in named}, reason


@pytest.mark.parametrize(
    ("language", "date", "names"),
    [
        ("de", "Freitag, 5. März 2027, 09:30 Uhr (Europe/Berlin)", "a, b und c"),
        ("fr", "vendredi 5 mars 2027 à 09:30 (Europe/Berlin)", "a, b et c"),
        ("es", "viernes, 5 de marzo de 2027, 09:30 (Europe/Berlin)", "a, b y c"),
        ("xx", "Friday 5 March 2027, 09:30 (Europe/Berlin)", "a, b and c"),
    ],
)
def test_dates_and_lists(language, date, names):
    words = catalogue(language)
    assert words.render(moment(datetime(2027, 3, 5, 9, 30, tzinfo=ZoneInfo("Europe/Berlin")))) == date
    assert words.render(Message("list.and", first="a, b", last="c")) == names
