"""The layout of a batch, which is a message that shows several proposals, and of its results."""

import re
from collections import defaultdict
from collections.abc import Sequence

from talkbridge.common.number_lists import read_numbers, write_numbers
from talkbridge.common.text import followed_by, one_line, shorten
from talkbridge.core.descriptions import headline, result_text
from talkbridge.language import Catalogue, Message, Text
from talkbridge.store.proposals import StoredProposal
from talkbridge.talk.posting.context import RenderContext
from talkbridge.talk.styles import chat_formats
from talkbridge.talk.styles.chat_formats import label
from talkbridge.talk.styles.escaping import defuse_mentions

_LONGEST_STATUS = 300
_ROOM_FOR_ITEMS = 28_000  # characters, which leaves some of Talk's limit for what the proposals share
_STATUS_LINE = re.compile(rf"^- ([0-9, -]+)\s?: (?!{chat_formats.UNDER_WAY})", re.MULTILINE)


def batch(context: RenderContext, catalogue: Catalogue) -> str:
    """The terms of each proposal, how to decide those that are open, and what has become of the others."""
    shown, words = context.subjects, catalogue.render
    notes = [[words(note) for note in chat_formats.notes(each, catalogue)] for each in shown]
    shared = [note for note in notes[0] if all(note in others for others in notes)]
    paragraphs = [words(Message("batch_post.heading", count=len(shown)))]
    for proposal, own in zip(shown, notes, strict=True):
        paragraphs.append(_terms(proposal, catalogue))
        paragraphs.append("\n".join(note for note in own if note not in shared))
    paragraphs.append("\n".join([*map(words, chat_formats.origin(context, catalogue)), *shared]))
    still_open = [each for each in shown if context.is_open(each)]
    how = "\n".join(map(words, _how_to_decide(still_open, context, catalogue))) if still_open else ""
    return chat_formats.with_call(paragraphs, how, context, catalogue, after=_statuses(context, catalogue))


def fits_a_batch(proposals: Sequence[StoredProposal], catalogue: Catalogue) -> bool:
    """Whether one message can show these proposals, whatever becomes of them."""
    texts = [
        catalogue.render(text)
        for each in proposals
        for text in (each.outline, each.confirm_phrase, *chat_formats.notes(each, catalogue))
    ]
    texts += chat_formats.reasons(proposals, catalogue)
    return len(defuse_mentions("\n".join(texts))) + len(proposals) * 2 * _LONGEST_STATUS <= _ROOM_FOR_ITEMS


def ended_in(text: str) -> set[int]:
    """The proposals that a batch's message shows as ended. No agent's text can reach its last paragraph."""
    last = text.rpartition("\n\n")[2]
    return {number for line in _STATUS_LINE.finditer(last) for number in read_numbers(line[1])}


def results(proposals: Sequence[StoredProposal], catalogue: Catalogue) -> str:
    """The result of each proposal, after its number and name."""
    words = catalogue.render
    return "\n\n".join(
        followed_by(f"**{each.number}. {label(headline(each), catalogue)}**", words(result_text(each)))
        for each in proposals
    )


def results_fit(proposals: Sequence[StoredProposal], catalogue: Catalogue) -> bool:
    return len(defuse_mentions(results(proposals, catalogue))) <= _ROOM_FOR_ITEMS


def _terms(proposal: StoredProposal, catalogue: Catalogue) -> str:
    title, *fields = catalogue.render(proposal.outline).split("\n")
    return "\n".join([f"**{proposal.number}. {title}**", *fields])


def _how_to_decide(
    proposals: Sequence[StoredProposal], context: RenderContext, catalogue: Catalogue
) -> list[Text]:
    """The lines on how to approve, and on each proposal that needs more than one approver's `go`."""
    routine = [each.number for each in proposals if each.approval_class == "routine"]
    go, lines = f"go {write_numbers(routine)}", list[Text]()
    if len(routine) == len(proposals):
        lines.append(Message("proposal_post.approve_by_reaction", command=go))
    elif routine:
        lines.append(Message("batch_post.approve_by_number", command=go))
    if len(routine) > 1 and context.are_unrelated:
        lines.append(Message("batch_post.fixes_in_order", command=f"go {routine[0]}"))
    elif len(routine) > 1:
        lines.append(Message("batch_post.in_order", command=f"go {routine[0]}"))
    by_warning: defaultdict[str, list[int]] = defaultdict(list)
    for each in proposals:
        how = "" if each.number in routine else chat_formats.how_to_decide(each)
        if warning := chat_formats.warning(each):
            by_warning[catalogue.render(Message("joined.spaces", parts=[warning, how]))].append(each.number)
    return lines + [
        f"**{label(write_numbers(numbers), catalogue)}** {text}" for text, numbers in by_warning.items()
    ]


def _statuses(context: RenderContext, catalogue: Catalogue) -> str:
    """A line for each status, with the numbers of the proposals that have it. `ended_in` reads these."""
    by_status: defaultdict[str, list[int]] = defaultdict(list)
    for each in context.subjects:
        if status := chat_formats.status(each, context, catalogue):
            by_status[shorten(one_line(status), _LONGEST_STATUS)].append(each.number)
    return "\n".join(
        f"- {label(write_numbers(numbers), catalogue)} {status}" for status, numbers in by_status.items()
    )
