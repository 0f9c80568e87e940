"""The file that shows approvers all of an action which is too long for a message.

It is written from the stored fields, from which the action is also loaded when it runs.
"""

import json
from collections.abc import Iterator, Sequence

from talkbridge.common.number_lists import write_numbers
from talkbridge.common.safe_display import spelt_out
from talkbridge.language import Catalogue, Message
from talkbridge.store import Store
from talkbridge.store.audience import EVERYONE
from talkbridge.store.operations import CaptionContent, Share
from talkbridge.store.posts import Post
from talkbridge.store.proposals import StoredProposal


def queue_terms_file(
    store: Store, copy: Post, subjects: Sequence[StoredProposal], catalogue: Catalogue
) -> None:
    """Queue the file as a reply to this copy, once, if the copy shows an abridged proposal."""
    abridged = [proposal for proposal in subjects if proposal.abridged and proposal.is_open]
    if not abridged or store.copies.file_under(copy):
        return
    numbers = [proposal.number for proposal in abridged]
    caption = Message("terms_file.caption", count=len(numbers), numbers=write_numbers(numbers))
    # Whoever may read the terms may read these too.
    audience = copy.audience if any(proposal.asker_decides for proposal in abridged) else EVERYONE
    share = store.posts.add(copy.room, Share(CaptionContent(caption), parent=copy.id), audience=audience)
    text = "\n".join(terms_text(proposal.number, proposal.fields, catalogue) for proposal in abridged)
    store.posts.attach(share, f"proposal-{numbers[0]}.txt", text.encode())


def terms_text(number: int, fields: str, catalogue: Catalogue) -> str:
    """Every value under its name. Each line of a text begins with a bar, so that none can pose as a field."""
    lines = [line for name, value in json.loads(fields).items() for line in _lines(_key(name), value)]
    heading = catalogue.render(Message("terms_file.heading", number=number))
    return "\n".join([heading, "", *map(spelt_out, lines), ""])


def _lines(path: str, value: object) -> Iterator[str]:
    if isinstance(value, dict) and value:
        for key, item in value.items():
            yield from _lines(f"{path}.{_key(key)}", item)
    elif isinstance(value, list) and value:
        for index, item in enumerate(value):
            yield from _lines(f"{path}[{index}]", item)
    elif isinstance(value, str):
        yield f"{path}:"
        yield from (f"| {line}" for line in value.split("\n"))
    else:
        yield f"{path}: {json.dumps(value)}"


def _key(name: str) -> str:
    return name if name.isidentifier() else json.dumps(name, ensure_ascii=False)
