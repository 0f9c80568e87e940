"""What is approved is what runs: an action's stored form, and the text that shows all of it."""

import json
import string

import structlog

from talkbridge.action import Action
from talkbridge.agent import Agent
from talkbridge.outputs import Failed
from talkbridge.showing import show
from talkbridge.store.proposals import StoredProposal, Terms
from talkbridge.text import one_line, storable

log = structlog.get_logger()

LONGEST_TERMS = 8000


def terms_of(action: Action, agent: Agent) -> Terms:
    """Raises `Failed` for an action that cannot be stored and shown whole."""
    name = type(action).__name__
    if type(action) not in agent.actions:
        raise Failed(f"the agent proposed {name}, which is not among its `actions=`.")
    try:
        stored = type(action).model_validate_json(_dump(action), by_name=True)
    except ValueError:
        stored = None
    if stored is None or stored != action:
        raise Failed(f"the agent proposed {name}, which is not the same after being stored as JSON.")
    terms = _describe(stored)
    if len(terms.summary + terms.target + terms.verification) > LONGEST_TERMS:
        raise Failed(f"the agent proposed {name}, which takes over {LONGEST_TERMS} characters to show.")
    return terms


def load_action(proposal: StoredProposal, agent: Agent) -> Action | None:
    """The stored action, or None if today's code would not read it as it was shown."""
    kind = next((kind for kind in agent.actions if kind.__name__ == proposal.action), None)
    if not kind:
        return None
    try:
        action = kind.model_validate_json(proposal.fields, by_name=True)
        return action if proposal.has_terms(_describe(action)) else None
    except (Exception, SystemExit) as error:  # a validator is the agent's code, and may raise anything
        log.warning("a stored action no longer loads", number=proposal.number, error=type(error).__name__)
        return None


def _dump(action: Action) -> str:
    # Every declared field, whatever its alias. Sorted, so that equal actions have equal text.
    values = json.loads(action.model_dump_json(by_alias=False, round_trip=True))
    for name, value in action:
        if isinstance(value, set | frozenset) and isinstance(values.get(name), list):
            values[name].sort(key=json.dumps)  # a set's order changes from one process to the next
    return json.dumps(values, sort_keys=True)


def _describe(action: Action) -> Terms:
    fields = _dump(action)
    values = json.loads(fields)
    shown = {name: show(value) for name, value in values.items()}
    named = {"target"} | {name for _, name, _, _ in string.Formatter().parse(action.summary)}
    rest = [
        f"{show(name)}={show(value, spaces=False)}" for name, value in values.items() if name not in named
    ]
    summary = _fill(action.summary, shown) + (f" ({', '.join(rest)})" if rest else "")
    unstated = "the action's own check" if hasattr(action, "verify") else "not checked"
    return Terms(
        action=type(action).__name__,
        fields=fields,
        summary=summary,
        target=shown["target"],
        verification=_fill(action.verification, shown).removesuffix(".") or unstated,
        approval_class=action.approval_class,
        confirm_phrase=one_line(action.confirm_phrase),
    )


def _fill(template: str, shown: dict[str, str]) -> str:
    return one_line(storable(template)).format_map(shown)
