"""A post keeps its operation in the store, and loses its words when it ends."""

import pytest

from talkbridge.language import Message
from talkbridge.store import Store
from talkbridge.store.audience import Audience
from talkbridge.store.operations import (
    AlertContent,
    CaptionContent,
    Delete,
    Edit,
    NoticeContent,
    OutcomeContent,
    ProgressContent,
    React,
    ReferralContent,
    ReplyContent,
    ResultContent,
    Send,
    Share,
    decode,
    encode,
)


@pytest.fixture
def posts(tmp_path):
    with Store(tmp_path / "state") as store:
        yield store.posts


@pytest.mark.parametrize(
    "operation",
    [
        Send(ReplyContent(Message("post.failed", text="why")), reply_to=3),
        Send(NoticeContent('{"reason": "post.failed"}', ok=False)),
        Send(ReferralContent(4, "an answer"), parent=2),
        Send(ResultContent(4, is_late=True)),
        Share(CaptionContent("")),
        Edit(OutcomeContent(4), post=2),
        React(3, "👀", remove=True),
        Delete(3),
    ],
)
def test_an_operation_is_the_same_after_it_is_stored(operation):
    assert decode(encode(operation)) == operation


@pytest.mark.parametrize("ending", ["sent", "dropped", "abandoned", "replaced"])
def test_a_post_that_has_ended_has_no_words(posts, ending):
    post = posts.add("room", Send(AlertContent("secret", Message("post.failed", text="secret"), ok=True), 3))
    posts.end(post, ending)
    assert posts.get(post.id).operation == Send(AlertContent("", "", ok=True), 3)


def test_a_replacement_keeps_the_place_the_reference_and_the_audience(posts):
    first = posts.add("room", Edit(ProgressContent("step"), post=99), audience=Audience.only("bob"))
    posts.reply("room", "second", to=3)
    successor = posts.replace(first, Send(ProgressContent("step")))
    assert posts.next_in("room") == posts.by_reference(first.reference) == successor
    assert successor.audience == Audience.only("bob")
    assert (posts.get(first.id).state, posts.get(first.id).kind) == ("replaced", "edit")
