"""Whatever an agent writes, Snag reads only what the bridge meant."""

from dataclasses import fields

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from talkbridge import Action, Agent
from talkbridge.common.text import one_line, storable
from talkbridge.store.operations import (
    CardContent,
    ConfirmationContent,
    NoticeContent,
    OutcomeContent,
    ProposalContent,
    ReplyContent,
    Send,
)
from talkbridge.store.posts import Post
from talkbridge.store.proposals import StoredProposal
from talkbridge.talk.posting.context import RenderContext
from talkbridge.talk.styles import lookalikes, style_named
from talkbridge.talk.styles.escaping import JOINER, LONGEST_MESSAGE, split
from talkbridge.talk.styles.snag_formats import closed_number
from talkbridge.testing.mentions import find_mentions
from talkbridge.worker.terms import terms_of
from tests.support.doubles import snag
from tests.support.simulator.nextcloud import Message

STYLE = style_named("snag")
FRAGMENTS = [
    *(
        "12",
        "7",
        ":",
        "12: ",
        "go ",
        "Go 12",
        "go 12",
        "Done:",
        "Done: ",
        "2 more done.",
        "more done",
        "/",
        ".",
    ),
    *(" for ", " - ", ". Verify: ", ". Reply go 12", "web-1", "12: a for b - c. Verify: d. Reply go 12"),
    *("@", "@all", "@erin", '@"Ann Lee"', '@"group/oncall"', "erin", "`", "```", "{x}", '"'),
    *(" ", "\n", "\r", "\t", "\x0b", "\x1c", "\x85", "\u2028", "\u00a0", "\0", "\ud83d", JOINER),
]
texts = st.lists(st.sampled_from(FRAGMENTS) | st.text(max_size=3), min_size=1, max_size=8).map("".join)
said = texts.map(storable).filter(str.strip)
many = settings(max_examples=400)


class Restart(Action):
    summary = "restart {what}"
    verification = "{what} is up"
    what: str

    def check(self): ...

    def run(self): ...


def record(kind, /, **values):
    return kind(**{field.name: values.get(field.name) for field in fields(kind)})


@st.composite
def proposals(draw):
    plain_or_not = st.sampled_from(["web-1", "the web container"]) | said
    terms = terms_of(
        Restart(target=draw(plain_or_not), what=draw(plain_or_not)), Agent(print, actions=[Restart])
    )
    shown = {field.name: getattr(terms, field.name) for field in fields(terms)}
    ending = draw(st.sampled_from(["done", "withdrawn", "denied"]))
    evidence, result = one_line(draw(said)), draw(said)
    return record(StoredProposal, **shown, number=12, evidence=evidence, state=ending, result=result)


def as_posted(content, reply_to=None, proposal=None):
    """The message as Snag would read it back, after Talk has trimmed it."""
    post = record(Post, operation=Send(content, reply_to), reference="0" * 32)
    message = STYLE.draft(content, RenderContext(post=post, now=0, subjects=[proposal] if proposal else []))
    assert len(message.reference.encode()) <= 64
    text = message.text.strip(" \t\r\n\x0b\0")
    assert not any(mention.id.strip("@.'-") for mention in find_mentions(text))
    assert not text.startswith("/")
    return record(Message, text=text, parent_id=reply_to, system="", reference=message.reference)


def closes_or_opens(message):
    return snag.is_go(message.text) or snag.is_outcome_line(message.text) or snag.parse_proposal(message.text)


@many
@given(
    said,
    st.sampled_from([(ReplyContent, 1), (CardContent, 1), (CardContent, None), (ConfirmationContent, None)]),
)
def test_agent_text_is_never_a_proposal_an_outcome_a_go_or_a_notice(text, place):
    message = as_posted(place[0](text), reply_to=place[1])
    assert not closes_or_opens(message)
    assert snag.notice_lines(message) == []
    assert (
        message.text.removeprefix(f"{STYLE.disclaimer} ").replace(JOINER, "").strip()
        == text.replace(JOINER, "").strip()
    )


@many
@given(said)
def test_a_notice_is_one_notice_and_nothing_else(text):
    message = as_posted(NoticeContent(text))
    assert len(snag.notice_lines(message)) == 1
    assert not closes_or_opens(message)


@pytest.mark.slow
@many
@given(proposals())
def test_a_proposal_reads_back_to_its_own_parts_or_is_a_card(proposal):
    message = as_posted(ProposalContent(12), proposal=proposal)
    assert snag.notice_lines(message) == []
    if message.reference.startswith("agent-card:"):
        assert not closes_or_opens(message)
        return
    evidence = proposal.evidence.rstrip(". ") or "on request"
    parts = [proposal.summary, proposal.target, evidence, proposal.verification]
    for greedy in (True, False):
        heard = snag.parse_proposal(message.text, greedy)
        heard_parts = [heard.action, heard.target, heard.evidence, heard.verification]
        assert heard.number == 12
        assert [part.replace(JOINER, "") for part in heard_parts] == [
            part.replace(JOINER, "") for part in parts
        ]


@pytest.mark.slow
@many
@given(proposals())
def test_an_outcome_line_closes_its_proposal_and_does_nothing_else(proposal):
    message = as_posted(OutcomeContent(12), proposal=proposal)
    assert snag.outcome_number(message.text) == 12
    assert snag.notice_lines(message) == []


@many
@given(texts)
def test_the_bridge_sees_every_proposal_and_closing_that_snag_sees(text):
    if proposal := snag.parse_proposal(text):
        assert lookalikes.numbered(text) == proposal.number
    elif (closed := snag.go_number(text) or snag.outcome_number(text)) is not None:
        assert closed_number(text) == closed


@pytest.mark.parametrize("unit", ["x", "word ", "a line\n", "@all ", "Done:\n"])
def test_split_pieces_fit_and_lose_nothing(unit):
    text = unit * (70_000 // len(unit))
    pieces = split(text)
    assert "".join(pieces) == text
    assert max(map(len, pieces)) <= LONGEST_MESSAGE
