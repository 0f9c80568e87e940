# ruff: noqa: RUF001
"""What people type in each language. The properties take their words from the catalogues."""

import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from talkbridge.language import catalogue
from talkbridge.language.catalogue import FILES
from talkbridge.language.typed import in_english
from talkbridge.talk.reading.meaning import read_wording
from talkbridge.talk.styles.phrases import approves_in, read_answer, read_command, says_stop, starts_with_yes

seeded = settings(max_examples=60, derandomize=True, deadline=None)
each_language = pytest.mark.parametrize("language", FILES)


def counts_in(text):
    return {language for language in FILES if approves_in(language, text, "confirm")}


def listed(language, *names):
    return [word for name in names for word in catalogue(language).typed[name]]


@pytest.mark.parametrize(
    ("text", "languages"),
    [
        *((text, set(FILES)) for text in ("yes", "go 5", "go all", "go 5-7", "👍")),
        *((text, {"de"}) for text in ("Ja!", "ja, bitte", "Genehmige Vorschlag 5", "ja, go 5", "go 8 und 9")),
        *((text, {"de"}) for text in ("alle genehmigen", "go 5 bis 7")),
        *((text, {"fr"}) for text in ("Oui\u202f!", "oui, s’il te plaît", "Vas-y", "vas y", "J’approuve 5")),
        *((text, {"fr"}) for text in ("« oui »", "approuve\u0301", "tout approuver", "oui à tout")),
        *((text, {"es"}) for text in ("¡Sí!", "SÍ, por favor", "Sí, go 5", "apruebo la propuesta 5")),
        *((text, set()) for text in ("si", "Si.", "sì", "si, go 5", "¿sí?", "¿sí", "¿apruebo todo", "oui ?")),
        *((text, set()) for text in ("ja ja", "jein", "ja, aber später", "vale", "d'accord", "jа", "oui si")),
        *((text, set()) for text in ("go 5 nicht", "go 5 demain", "go 5 y 5.5", "genehmige 5 nicht")),
        *((text, set()) for text in ("alle genehmigen außer 9", "all approved", "5 genehmigen", "ja 5")),
    ],
)
def test_a_yes_counts_in_its_own_language_and_english_in_all(text, languages):
    assert counts_in(text) == languages


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        *(
            (text, "")
            for text in ("nein", "NEIN!", "Nö", "bloß nicht", "Non\u00a0!", "¡No!", "¡Para!", "arrete")
        ),
        ("nein das ist der falsche", "das ist der falsche"),
        ("Non, mauvais serveur", "mauvais serveur"),
        ("non pas celui-là", "pas celui-là"),
        ("Halt, falscher Server", "falscher Server"),
        ("para por favor", "por favor"),
        ("ahora no, está ocupado", "está ocupado"),
    ],
)
@each_language
def test_a_no_is_heard_from_everyone(language, text, reason):
    assert read_answer(text, language) == ("deny", reason)


@pytest.mark.parametrize(
    "text",
    [
        *("non-root users too?", "non root users too?", "halt the other one first?", "para 3 is unclear"),
        *(
            "NaN is what it shows",
            "Dale, is this right?",
            "SI units please",
            "non 5 star hotels",
            "nee Smith",
        ),
        *("Alto saxophone", "stopper for the bottle"),
    ],
)
def test_english_that_starts_like_another_language_is_a_request(text):
    wording = read_wording(text)
    assert (wording.answer, wording.phrase, wording.command, starts_with_yes(text)) == (
        None,
        None,
        None,
        False,
    )


@pytest.mark.parametrize(
    ("language", "text"),
    [("es", "¿Para qué es esto?"), ("es", "si lo apruebo, ¿qué pasa?"), ("fr", "ne faut-il pas attendre ?")],
)
def test_a_question_about_a_proposal_is_no_decision(language, text):
    assert (read_answer(text, language), starts_with_yes(text, language)) == (None, False)


@pytest.mark.parametrize(
    ("text", "numbers"),
    [
        *(
            (text, [5])
            for text in ("5 ablehnen", "Vorschlag 5 bitte ablehnen", "5 nicht genehmigen", "nein 5")
        ),
        *((text, [5]) for text in ("je refuse la proposition 5", "annule 5", "rechazo la propuesta 5")),
        *((text, [5, 6]) for text in ("5 und 6 ablehnen", "deny 5 et 6", "rechazar 5 y 6")),
        ("deny 5 bis 7", [5, 6, 7]),
    ],
)
def test_a_deny_by_number(text, numbers):
    wording = read_wording(text)
    assert (wording.phrase.verb, wording.numbers) == ("deny", numbers)


@pytest.mark.parametrize(
    ("language", "text", "command"),
    [
        ("de", "Hilfe!", ("help", None)),
        ("de", "help", ("help", None)),
        ("fr", "/En attente ?", ("pending", None)),
        ("es", "¿Ayuda?", ("help", None)),
        ("en", "Arrête !", ("stop", None)),
        ("en", "5 stoppen", ("stop", 5)),
        *(("en", text, None) for text in ("hilfe", "aide", "nuevo")),
        *(("de", text, None) for text in ("aide", "neu starten", "nginx stoppen")),
    ],
)
def test_a_translated_command_counts_in_its_language_and_stop_in_all(language, text, command):
    assert read_command(text, language) == command


@pytest.mark.parametrize(
    ("language", "text", "english"),
    [
        ("de", "Notizen vergessen", "forget notes"),
        ("en", "R3 abbrechen", "cancel r3"),
        ("en", "rappels", None),
    ],
)
def test_a_features_command_is_translated(language, text, english):
    assert in_english(text, language) == english


@st.composite
def as_typed(draw, words):
    """One of the words, with the capitals, apostrophes and accents that keyboards give it."""
    word = draw(st.sampled_from([str.lower, str.upper, str.capitalize]))(draw(st.sampled_from(words)))
    word = word.replace("'", draw(st.sampled_from("'’´")))
    return unicodedata.normalize(draw(st.sampled_from(["NFC", "NFD"])), word)


@each_language
@seeded
@given(data=st.data())
def test_each_no_denies_whoever_types_it(language, data):
    word = data.draw(as_typed(listed(language, "no", "stop")))
    text = data.draw(
        st.sampled_from(["{}", "¡{}!", "{}\u202f!", "**{}**", "{}?", "{}, 7 users", "{}."])
    ).format(word)
    assert read_answer(text, data.draw(st.sampled_from(list(FILES))))[0] == "deny"
    assert counts_in(text) == set()


@each_language
def test_each_listed_word_does_what_its_list_says(language):
    for word in listed(language, "yes"):
        assert (read_answer(word), approves_in(language, word, "confirm")) == (("approve", ""), True), word
    for word in listed(language, "doubtful_yes"):
        assert (counts_in(word), starts_with_yes(word)) == (set(), True), word
    for word in listed(language, "deny", "refuse"):
        assert read_wording(f"{word} 5").phrase.verb == "deny", word
    assert all(map(says_stop, listed(language, "stop")))


@each_language
@seeded
@given(data=st.data())
def test_a_doubtful_yes_never_approves(language, data):
    yes = data.draw(
        as_typed([*listed(language, "yes"), *(f"{verb} 5" for verb in listed(language, "approve"))])
    )
    doubt = data.draw(as_typed([word for each in FILES for word in listed(each, "doubt", "no", "stop")]))
    forms = [
        "{yes} {doubt}",
        "{yes}, {doubt}",
        "{doubt} {yes}",
        "{yes}?",
        "¿{yes}",
        "{yes}\u00a0?",
        "~~{yes}~~",
    ]
    assert counts_in(data.draw(st.sampled_from(forms)).format(yes=yes, doubt=doubt)) == set()
