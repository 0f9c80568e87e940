"""What is approved is what runs: mistakes in an action are refused early, and its text hides nothing."""

from datetime import date
from typing import Any, ClassVar

import pytest
from pydantic import Field, SecretStr

from talkbridge import Action, Agent, Failed, Reply
from talkbridge.language import Message
from talkbridge.worker.terms import load_action, terms_of
from tests.support.saying import regex, saying


class Base(Action):
    summary = "do it"

    def check(self): ...

    def run(self): ...


def define(annotations=None, **attributes):
    return type(
        "Scale", (Base,), {"__annotations__": annotations or {}, "__module__": __name__, **attributes}
    )


def terms(action):
    return terms_of(action, Agent(print, actions=[type(action)]))


@pytest.mark.parametrize(
    ("annotations", "attributes", "problem"),
    [
        ({}, {"approval_class": "destrutive"}, "use 'routine', 'consequential' or 'destructive'"),
        ({"approval_class": str}, {"approval_class": "destructive"}, "is a setting, not a field"),
        ({"timeout": int}, {"timeout": 5}, "is a setting, not a field"),
        ({"aproval_class": str}, {"aproval_class": "destructive"}, "misspelling of approval_class"),
        ({"approvalClass": ClassVar[str]}, {"approvalClass": "destructive"}, "misspelling of approval_class"),
        ({}, {"confirm_phrase": "!"}, "at least one word"),
        ({}, {"expires_in": "2h"}, "positive number of seconds"),
    ],
)
def test_a_mistake_in_a_setting_is_refused_when_the_class_is_defined(annotations, attributes, problem):
    with pytest.raises(TypeError, match=problem):
        define(annotations, **attributes)


@pytest.mark.parametrize(
    ("build", "problem"),
    [
        (lambda: Agent(lambda: None), "takes one argument"),
        (lambda: Agent(print, resume=lambda request: None), "the request and the outcomes"),
        (lambda: Agent(print, actions=[Base(target="x")]), "takes subclasses of Action"),
        (lambda: Agent(print, actions=[Action]), "needs `summary`"),
        (lambda: Agent(print, actions=[define(summary="to {replicas}")]), "may name only its fields"),
        (lambda: Agent(print, actions=[define(summary="{target:.2}")]), "may name only its fields"),
        (
            lambda: Agent(print, actions=[define(run=lambda self, a, b: None)]),
            r"\(self\) or \(self, context\)",
        ),
        (lambda: Agent(print, actions=[define(), define()]), "share a class name"),
    ],
)
def test_a_mistake_in_an_agent_is_refused_when_it_is_built(build, problem):
    with pytest.raises(TypeError, match=problem):
        build()


def test_a_misspelt_sensitivity_is_refused():
    with pytest.raises(ValueError, match="personal"):
        Reply("text", sensitivity="privat")


def test_the_text_shows_every_field():
    scale = define({"replicas": int, "force": bool, "why": str}, summary="scale to {replicas} replicas")
    shown = terms(scale(target="web-1", replicas=3, force=True, why="a, force=false"))
    assert shown.summary == 'scale to 3 replicas (force=true, why="a, force=false")'


@pytest.mark.parametrize(
    ("target", "shown"),
    [
        ("my_unit.service", "my_unit.service"),
        ("web-1\nweb-2", '`"web-1\\nweb-2"`'),
        ("safe\u202egnp", '`"safe\\u202egnp"`'),
        ("[safe](rm -rf)", "`[safe](rm -rf)`"),
        ("a`b", "`a\\u0060b`"),
        (" web-1", '" web-1"'),
    ],
)
def test_nothing_in_a_value_is_invisible(target, shown):
    assert terms(Base(target=target)).target == shown


@pytest.mark.parametrize(
    "build",
    [
        lambda: define({"key": SecretStr})(target="x", key="hunter2"),
        lambda: define({"extra": Any})(target="x", extra=(1, 2)),
        lambda: define({"extra": Any})(target="x", extra=object()),
        lambda: define({"ratio": float})(target="x", ratio=float("nan")),
        lambda: define({"force": bool}, force=Field(False, exclude=True))(target="x", force=True),
    ],
)
def test_an_action_that_changes_when_stored_cannot_be_proposed(build):
    with pytest.raises(Failed, match=regex(saying("terms.not_storable"))):
        terms(build())


def test_an_action_that_is_not_listed_or_too_long_to_show_cannot_be_proposed():
    with pytest.raises(Failed, match=regex(saying("terms.not_listed", action="Base"))):
        terms_of(Base(target="x"), Agent(print))
    with pytest.raises(Failed, match=regex(saying("terms.too_long", action="Base"))):
        terms(Base(target="x" * 9000))


def test_what_runs_is_what_was_shown_whatever_the_agent_does_afterwards():
    scale = define({"hosts": list[str], "tags": set[str], "on": date}, on=Field(alias="when"))
    action = scale(target="x", hosts=["a"], tags={"p", "q"}, when=date(2027, 1, 1))
    proposal = terms(action)
    action.hosts.append("b")
    loaded = load_action(proposal, Agent(print, actions=[scale]))
    assert (loaded.hosts, loaded.tags, loaded.on) == (["a"], {"p", "q"}, date(2027, 1, 1))


def test_the_terms_hold_no_words_of_the_bridges():
    assert terms(Base(target="x")).verification is None
    assert terms(define(verify=lambda self: True)(target="x")).verification == Message("terms.own_check")
    ready_made = define({"lines": int}, summary=Message("toy.run", text="{target}"))
    assert terms(ready_made(target="df", lines=2)).summary == Message("toy.run", text="df (lines=2)")


@pytest.mark.parametrize(
    "changed",
    [
        Base,
        define(),
        define({"replicas": int}, model_post_init=lambda self, _: {}["gone"]),
        define({"replicas": int}, summary="do something else"),
        define({"replicas": int}, verify=lambda self: True),
        define({"replicas": int}, verification="it is up"),
        define({"replicas": int}, approval_class="destructive"),
        define({"replicas": int, "force": bool}, force=True),
    ],
)
def test_a_stored_action_does_not_load_into_changed_code(changed):
    proposal = terms(define({"replicas": int})(target="x", replicas=3))
    assert load_action(proposal, Agent(print, actions=[define({"replicas": int})]))
    assert load_action(proposal, Agent(print, actions=[changed])) is None
