# ruff: noqa: RUF001
import json
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from talkbridge.common.safe_display import show, visible


@pytest.mark.parametrize(
    ("value", "shown"),
    [
        ("nginx\u034f", r'`"nginx\u034f"`'),
        ("nginx\ufe0f", r'`"nginx\ufe0f"`'),
        ("web1\ufe0f", r'`"web1\ufe0f"`'),
        ("nginx\u3164", r'`"nginx\u3164"`'),
        ("nginx\u2800", r'`"nginx\u2800"`'),
        ("nginx\U000e0100", r'`"nginx\udb40\udd00"`'),
        ("nginx\u202e", r'`"nginx\u202e"`'),
        ("ngіnx", r'`"ng\u0456nx"`'),
        ("nɡinx", r'`"n\u0261inx"`'),
        ("prοd", r'`"pr\u03bfd"`'),
        ("ngⅰnx", r'`"ng\u2170nx"`'),
        ("\u212aafka", r'`"\u212aafka"`'),
        ("web\u20101", r'`"web\u20101"`'),
        ("𝖽𝖻", r'`"\ud835\uddbd\ud835\uddbb"`'),
        ("сеpвер", r'`"се\u0070вер"`'),
        ({"hosts": ["ngіnx"]}, r'`{"hosts": ["ng\u0456nx"]}`'),
        ("рое", "`рое (in Cyrillic letters)`"),
        ("web-а", "`web-а (in Cyrillic letters)`"),
    ],
)
def test_a_value_that_passes_for_another_is_spelt_out_in_backticks(value, shown):
    assert show(value) == shown


@pytest.mark.parametrize(
    "value",
    [
        *("nginx", "web-1.example", "сервер", "Вера", "/home/Вера", "отчёт о работе.pdf", "nginx и redis"),
        *(
            "Αθήνα",
            "5 μs",
            "10 kΩ",
            "東京サーバー１",
            "nginxを再起動",
            "USBメモリ１GB",
            "葛\U000e0100城",
            "서버2호",
        ),
        *("हिन्दी सर्वर", "خادم ١٢", "پایگاه داده", "שרת", "เซิร์ฟเวอร์", "Müller", "cafe\u0301", "Diyarbakır"),
        *("Łódź", "Hà Nội", "œuvre", "Straße", "București", "l’été", "Mon–Fri", "20 m²", "❤️", "👍🏽", "1️⃣"),
    ],
)
def test_ordinary_text_in_any_script_is_shown_as_it_is(value):
    assert show(value) == value


@pytest.mark.parametrize(
    ("value", "shown"),
    [
        ("", '""'),
        ("a  b", '"a  b"'),
        ("a\x7f", r'`"a\u007f"`'),
        ("*a`", r"`*a\u0060`"),
        (["é", 1], '["é", 1]'),
        ("один\nдва", r'`"один\nдва"`'),
        ("می\u200cروم", r'`"می\u200cروم"`'),
    ],
)
def test_other_values_are_shown_as_stored_proposals_have_them(value, shown):
    assert show(value) == shown


@settings(max_examples=200, derandomize=True, deadline=None)
@given(
    st.text("\u034f\ufe0f\u3164\u115f\u17b4\u180b\u200b\u2060іοոɡ", min_size=1, max_size=2), st.integers(0, 5)
)
def test_a_spelt_out_value_reads_back_to_itself(extra, place):
    value = "nginx"[:place] + extra + "nginx"[place:]
    shown = show(value)
    assert shown.startswith("`")
    assert json.JSONDecoder().raw_decode(shown[1:])[0] == value


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("safe \u202eregnad", "safe [U+202E]regnad"),
        ("a\n b\u200b\u3164\x1b", "a b[U+200B][U+3164][U+001B]"),
        ("ng\u200dinx\ufe0f", "ng[U+200D]inx[U+FE0F]"),
        ("😀\U000e0061", "😀[U+E0061]"),
    ],
)
def test_invisible_characters_in_free_text_are_spelt_out(text, shown):
    assert visible(text) == visible(shown) == shown


SCOTLAND = "\U0001f3f4\U000e0067\U000e0062\U000e0073\U000e0063\U000e0074\U000e007f"


@pytest.mark.parametrize(
    "text", ["👩🏽\u200d💻 ⚠️ 1️⃣", "🏳️\u200d🌈", SCOTLAND, "می\u200cروم", "क्\u200dष", "Zoë *Müller*"]
)
def test_emoji_and_joined_scripts_stay_as_they_are(text):
    assert visible(text) == text


@pytest.mark.slow
def test_ascii_text_does_not_load_the_table_of_look_alikes():
    script = """
import sys
from talkbridge.common.safe_display import show, visible
from talkbridge.talk.styles.phrases import read_decision
show("nginx"), visible("nginx"), read_decision("go 5")
sys.exit("confusable_homoglyphs" in sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
