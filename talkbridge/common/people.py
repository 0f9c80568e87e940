"""A list of users and groups, as in `users` and `approvers`. An agent's options and actions have them too."""

import re
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

from talkbridge.common.settings import as_list

EVERYONE = "everyone"
GROUP = "group:"  # the start of a list's entry that names a Nextcloud group


def as_people(value: Any) -> Any:
    """Read a list of user ids and groups. It also takes `group: staff`, which YAML reads as a mapping."""
    entries = [value] if isinstance(value, dict) else as_list(value)
    if not isinstance(entries, list):
        return entries
    people = []
    for entry in entries:
        if isinstance(entry, dict):
            people += [_group(key, name) for key, name in entry.items()]
        elif isinstance(entry, str) and (match := re.fullmatch(r"(?i)(groups?) *:(.*)", entry)):
            people.append(_group(match[1], match[2]))
        else:
            people.append(entry)
    return people


def _group(key: Any, name: Any) -> str:
    if str(key).lower() != "group" or not isinstance(name, str) or not name.strip():
        raise ValueError("write each entry as a user id or as group:NAME, as in [alice, group:staff]")
    return GROUP + name.strip()


def _named(entries: tuple[str, ...]) -> tuple[str, ...]:
    if not entries or EVERYONE in entries:
        raise ValueError("name each approver, or a group, as in [alice, group:admins]")
    return entries


People = Annotated[tuple[Annotated[str, Field(min_length=1)], ...], BeforeValidator(as_people)]
Approvers = Annotated[People, AfterValidator(_named)]
"""An action's own list, which narrows its agent's."""
