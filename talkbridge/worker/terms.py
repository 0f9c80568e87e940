"""Turns an action into its terms and back, so that what runs is exactly what was shown and approved."""

import json
import logging
import string
from typing import Any, cast

from talkbridge.boundary import Terms
from talkbridge.common.text import one_line, shorten, storable
from talkbridge.language import Message, Text
from talkbridge.sdk.action import Action, approvers_of, template_of
from talkbridge.sdk.agent import Agent
from talkbridge.sdk.nextcloud_actions import PERSONAL_ACTIONS, PERSONAL_PREFIX
from talkbridge.sdk.outputs import Failed
from talkbridge.sdk.reminders_and_notes import REMINDER_AND_NOTE_ACTIONS, REMINDER_AND_NOTE_PREFIX

log = logging.getLogger(__name__)

LONGEST_TERMS = 8000  # characters, in a message
LONGEST_FIELDS = 200_000  # and in a file

_LONGEST_ABRIDGED = 200  # of each value, where the rest is in a file
_MOST_ABRIDGED = 30  # entries of one mapping

# The actions that the daemon runs, by the name in their terms.
_BRIDGE_ACTIONS: dict[str, type[Action]] = {
    **{PERSONAL_PREFIX + name: kind for name, kind in PERSONAL_ACTIONS.items()},
    **{REMINDER_AND_NOTE_PREFIX + name: kind for name, kind in REMINDER_AND_NOTE_ACTIONS.items()},
}
_BRIDGE_NAMES = {kind: name for name, kind in _BRIDGE_ACTIONS.items()}


def terms_of(action: Action, agent: Agent) -> Terms:
    """The action's terms. Raises `Failed` if it cannot be stored and shown whole."""
    name = type(action).__name__
    if type(action) in _BRIDGE_NAMES:  # the daemon takes the fields, and writes all the rest
        return Terms(
            action=_BRIDGE_NAMES[type(action)],
            fields=_dump(action),
            summary="",
            target="",
            verification=None,
            approval_class="routine",
            confirm_phrase="",
        )
    if type(action) not in agent.actions:
        raise Failed(Message("terms.not_listed", action=name))
    try:
        stored = type(action).model_validate_json(_dump(action), by_name=True)
    except ValueError:
        stored = None
    if stored is None or stored != action:
        raise Failed(Message("terms.not_storable", action=name))
    terms = _describe(stored)
    if terms.abridged and len(json.dumps(json.loads(terms.fields), ensure_ascii=False)) > LONGEST_FIELDS:
        raise Failed(Message("terms.too_long", action=name, limit=LONGEST_FIELDS))
    if _length(terms) > LONGEST_TERMS:
        raise Failed(Message("terms.too_long", action=name, limit=LONGEST_TERMS))
    return terms


def class_of(terms: Terms, agent: Agent) -> type[Action] | None:
    """The agent's action class that the terms name, if it still has one."""
    return next((kind for kind in agent.actions if kind.__name__ == terms.action), None)


def load_action(terms: Terms, agent: Agent) -> Action | None:
    """The stored action, or None if today's code would not read it as it was shown."""
    if terms.prepared:
        known = _BRIDGE_ACTIONS.get(terms.action)
        return known.model_validate_json(terms.fields) if known else None
    kind = class_of(terms, agent)
    if not kind:
        return None
    try:
        action = kind.model_validate_json(terms.fields, by_name=True)
        return action if _describe(action) == terms else None
    except (Exception, SystemExit) as error:  # a validator is the agent's code, and may raise anything
        log.warning("a stored %s no longer loads: %s", terms.action, type(error).__name__)
        return None


def _dump(action: Action) -> str:
    """The action's fields as JSON, by their own names and sorted, so that equal actions have equal text."""
    values = json.loads(action.model_dump_json(by_alias=False, round_trip=True))
    for name, value in action:
        if isinstance(value, set | frozenset) and isinstance(values.get(name), list):
            values[name].sort(key=json.dumps)  # a set's order changes from one process to the next
    return json.dumps(values, sort_keys=True)


def _describe(action: Action) -> Terms:
    """The action's terms, abridged if they would not fit in a message."""
    whole = _terms(action, abridged=False)
    return whole if _length(whole) <= LONGEST_TERMS else _terms(action, abridged=True)


def _length(terms: Terms) -> int:
    summary = terms.summary
    if terms.abridged and isinstance(summary, Message):
        summary = cast(Text, summary.arguments["summary"])
    return sum(len(template_of(text or "")) for text in (summary, terms.target, terms.verification))


def shown_values(fields: str, *, abridged: bool) -> dict[str, Any]:
    values: dict[str, Any] = json.loads(fields)
    if not abridged:
        return values
    return {name: value if name == "target" else _abridged(value, 1) for name, value in values.items()}


def _abridged(value: Any, depth: int) -> Any:
    """The start of a long value. For `depth` levels, each entry of a small mapping is treated apart."""
    if isinstance(value, dict) and depth and len(value) <= _MOST_ABRIDGED:
        return {key: _abridged(item, depth - 1) for key, item in value.items()}
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return shorten(text, _LONGEST_ABRIDGED) if len(text) > _LONGEST_ABRIDGED else value


def _terms(action: Action, *, abridged: bool) -> Terms:
    fields = _dump(action)
    values = shown_values(fields, abridged=abridged)
    unnamed = unnamed_fields(type(action), values)
    rest = ", ".join(f"{_show(name)}={_show(value, spaces=False)}" for name, value in unnamed.items())
    summary = with_text(
        action.summary, fill(template_of(action.summary), values) + (f" ({rest})" if rest else "")
    )
    verification = with_text(action.verification, fill(template_of(action.verification), values))
    if isinstance(verification, str):
        verification = verification.removesuffix(".")
    return Terms(
        action=type(action).__name__,
        fields=fields,
        summary=Message("terms_file.summary", summary=summary) if abridged else summary,
        abridged=abridged,
        target=_show(values["target"]),
        verification=verification or (Message("terms.own_check") if hasattr(action, "verify") else None),
        approval_class=action.approval_class,
        confirm_phrase=one_line(action.confirm_phrase),
        quorum=action.quorum,
        approvers=approvers_of(type(action)),
        approve_own=action.approve_own,
        asker_decides=action.asker_decides,
    )


def unnamed_fields(kind: type[Action], values: dict[str, Any]) -> dict[str, Any]:
    """The fields, other than the target, that the summary does not name."""
    named = {"target"} | {name for _, name, _, _ in string.Formatter().parse(template_of(kind.summary))}
    return {name: value for name, value in values.items() if name not in named}


def with_text(setting: Text, text: str) -> Text:
    """A class's `summary` or `verification`, with this text in place of its template."""
    return Message(setting.reason, text=text) if isinstance(setting, Message) else text


def fill(template: str, values: dict[str, Any]) -> str:
    return one_line(storable(template)).format_map({name: _show(value) for name, value in values.items()})


def _show(value: object, *, spaces: bool = True) -> str:
    # an agent without actions is spared its tables of Unicode
    from talkbridge.common.safe_display import show

    return show(value, spaces=spaces)
