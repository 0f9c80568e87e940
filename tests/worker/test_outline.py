"""How a proposal's fields are laid out, and that the layout hides none that acts."""

from types import SimpleNamespace

import pytest
from markdown_it import MarkdownIt

from talkbridge import Agent
from talkbridge.agents.pydantic_ai import ToolCall
from talkbridge.agents.pydantic_ai.tools import AskApprovers, AskersToolCall
from talkbridge.core.descriptions import headline
from talkbridge.language import english
from talkbridge.worker.outline import outline_of
from talkbridge.worker.terms import terms_of
from tests.support.saying import saying

DEFAULTS = {"draft": False, "base": "main", "force": True, "limit": 0}


class Call(ToolCall):
    def schema_of_arguments(self):
        return {"required": ["repo"], "properties": {name: {"default": DEFAULTS[name]} for name in DEFAULTS}}

    def run(self): ...


def outline(**arguments):
    action = Call(target="open_pull", arguments=arguments, fingerprint="f1f1f1")
    return outline_of(action, terms_of(action, Agent(print, actions=[Call])))


def test_a_call_with_many_arguments_leads_with_what_matters_and_still_names_each():
    given = {"body": "Fix it\n\nProperly.", "note": "", "labels": [], "milestone": None, "limit": False}
    shown = outline(**DEFAULTS | given, to=["ann", "b c"], repo="shop", title="Mend the till")
    *lines, defaults, empty, null = english(shown).split("\n")
    assert lines[1:] == [
        "- title: Mend the till",
        "- repo: shop",
        "- force: true",
        "- limit: false",
        '- to: ann, "b c"',
        *("- body:", "  ```", "  Fix it", "  ", "  Properly.", "  ```"),
    ]
    assert defaults == saying("folded_fields.default", fields=["draft=false", "base=main"])
    assert empty == saying("folded_fields.empty", fields=["note", "labels"])
    assert null == saying("folded_fields.null", fields=["milestone"])
    line = english(headline(SimpleNamespace(outline=shown, prepared="")))
    assert (
        line
        == lines[0]
        + ' (title: Mend the till; repo: shop; force: true; limit: false; to: ann, "b c"; body: …; …)'
    )
    assert "f1f1f1" not in english(shown)


@pytest.mark.parametrize(
    ("base", "heading"), [(AskersToolCall, "send_arguments"), (AskApprovers, "show_approvers")]
)
def test_a_call_that_could_carry_the_askers_data_says_so_above_its_arguments(base, heading):
    class Fetch(base):
        def run(self): ...

    action = Fetch(target="fetch", arguments={"query": "my salary"})
    lead, field = english(outline_of(action, terms_of(action, Agent(print, actions=[Fetch])))).split("\n")
    assert (lead, field) == (saying(f"tool_heading.{heading}", tool="fetch"), "- query: my salary")


def test_a_few_empty_or_default_values_keep_their_own_lines():
    assert english(outline(note="", draft=False)).split("\n")[1:] == ['- note: ""', "- draft: false"]


@pytest.mark.parametrize("text", ["a\n```\n# b", "a\n\n", "\n    a\n\tb", "[x]: y\n<!-- z -->"])
def test_markdown_shows_a_text_exactly_at_any_depth(text):
    for arguments in ({"body": text}, {"edit": {"new": text}}, {"edits": [{"new": text}]}):
        tokens = MarkdownIt().parse(english(outline(**arguments, last=1)))
        assert [token.content for token in tokens if token.type == "fence"] == [text + "\n"]


def test_a_key_cannot_hide_its_line_and_a_text_cannot_hide_a_character():
    html = MarkdownIt().render(english(outline(**{"[a]": "gone"}, body="a\u202e\nb\r")))
    assert all(part in html for part in ("gone", "a[U+202E]", "b[U+000D]"))


@pytest.mark.parametrize("value", ["\r\n" * 1900, "a\n" * 2600, [{"a": 1}] * 750, "x\n" * 50_000], ids=len)
def test_an_outline_fits_a_message(value):
    assert len(english(outline(body=value))) < 17_000
