"""A proposal's outline: its terms, laid out in Markdown for people who read them in Talk.

The outline is no part of the terms, so a change to this layout leaves open proposals valid.
"""

from collections.abc import Mapping
from textwrap import indent
from typing import Any

from talkbridge.boundary import Terms
from talkbridge.common.safe_display import show, show_block, spelt_out
from talkbridge.common.text import capitalised
from talkbridge.language import Message, Text
from talkbridge.sdk.action import Action, template_of
from talkbridge.sdk.tool_action import ToolAction
from talkbridge.worker.terms import fill, shown_values, unnamed_fields, with_text

_LEADING = ("title", "subject", "name", "summary", "path")
_FEWEST_FOLDED = 3  # fewer fields take no more room on lines of their own
_DEEPEST = 3  # levels of lists; a value below them is shown as JSON
_BLOCK_SLACK = 200  # characters that a block may add to a text, so that the outline still fits a message


def outline_of(action: Action, terms: Terms) -> Message:
    """What will be done, and then each field that this does not name. Each field is one of the `parts`."""
    kind, values = type(action), shown_values(terms.fields, abridged=terms.abridged)
    fields, lead = unnamed_fields(kind, values), _lead(kind, values, terms)
    defaults = {name: field.default for name, field in kind.model_fields.items()}
    order = list(kind.model_fields)
    if isinstance(action, ToolAction):
        if isinstance(kind.summary, Message) and template_of(kind.summary) == "{arguments}":
            lead = Message(f"tool_heading.{kind.summary.reason.partition('.')[2]}", tool=terms.target)
        elif "arguments" not in fields:
            return _joined(lead, [], terms)
        arguments, schema = values["arguments"], action.schema_of_arguments()
        properties = schema.get("properties") or {}
        defaults = {
            name: each["default"]
            for name, each in properties.items()
            if isinstance(each, dict) and "default" in each
        }
        fields = arguments if isinstance(arguments, dict) else {"arguments": arguments}  # abridged as one
        order = [*(schema.get("required") or ()), *action.arguments]
    ordered = {name: fields[name] for name in (*_LEADING, *order, *fields) if name in fields}
    return _joined(lead, _field_lines(ordered, defaults), terms)


def _joined(lead: Text, lines: list[Text], terms: Terms) -> Message:
    note = [Message("terms_file.note")] if terms.abridged else []
    return Message("joined.lines", parts=[lead, *lines, *note])


def _lead(kind: type[Action], values: dict[str, Any], terms: Terms) -> Text:
    template = template_of(kind.summary).lstrip()
    if isinstance(kind.summary, Message):
        lead: Text = Message("terms.heading", summary=with_text(kind.summary, fill(template, values)))
    else:  # the template is capitalised, not the result: a value must be shown as it is
        lead = fill(capitalised(template), values)
    if kind.summary_shows_target:
        return lead
    return Message("terms.with_target", summary=lead, target=terms.target)


def _field_lines(fields: Mapping[str, Any], defaults: Mapping[str, Any]) -> list[Text]:
    """Short fields, then long ones, then a line for each group of the rest.

    Every field is still named, since an empty value or a default may overwrite something.
    """
    groups = {name: group for name in fields if (group := _group(fields[name], defaults.get(name)))}
    if len(groups) < _FEWEST_FOLDED:
        groups = {}
    items = [_item(_label(name), value) for name, value in fields.items() if name not in groups]
    lines = list[Text](sorted(items, key=lambda item: "\n" in item))
    for group in ("default", "empty", "null"):
        members = [
            show(name, spaces=False) + (f"={show(fields[name], spaces=False)}" if group == "default" else "")
            for name in groups
            if groups[name] == group
        ]
        if members:
            lines.append(Message(f"folded_fields.{group}", fields=members))
    return lines


def _group(value: Any, default: Any) -> str | None:
    """The line that a field may share. A switch that is on, such as `force`, keeps its own."""
    if value is None:
        return "null"
    if value in ("", [], {}):
        return "empty"
    is_default = type(value) is type(default) and value == default
    return "default" if is_default and value is not True and not isinstance(value, list | dict) else None


def _item(label: str, value: Any, depth: int = 1) -> str:
    """One item of a Markdown list, with a mapping's or a list's entries below it."""
    words, margin = show(value), "  " * depth
    bullet = f"{margin[2:]}- {label}:"
    if isinstance(value, str) and "\n" in value:
        # `show_block` drops one line break at the end, which here is part of the value.
        block = indent(show_block("\n".join(map(spelt_out, value.split("\n"))) + "\n"), margin, bool)
        if len(block) <= len(words) + max(len(words) // 2, _BLOCK_SLACK):
            return f"{bullet}\n{block}"
    elif isinstance(value, list) and value and not any(map(_takes_lines, value)):
        words = ", ".join(show(each, spaces=False) for each in value)
    elif isinstance(value, list | dict) and value and depth < _DEEPEST:
        entries = value.items() if isinstance(value, dict) else enumerate(value, 1)
        nested = "\n".join(_item(_label(key), each, depth + 1) for key, each in entries)
        if len(nested) <= 2 * len(words) + _BLOCK_SLACK:
            return f"{bullet}\n{nested}"
    return f"{bullet} {words}"


def _takes_lines(value: Any) -> bool:
    return isinstance(value, list | dict) or (isinstance(value, str) and "\n" in value)


def _label(key: str | int) -> str:
    """A key as it starts an item. Markdown would hide the whole line of one such as `[a]`."""
    label = show(key)
    return label if label[0].isalnum() or label[0] in '`"' else f"`{label}`"
