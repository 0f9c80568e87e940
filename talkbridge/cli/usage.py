"""`talkbridge usage`: counts requests and tokens."""

import json
import sys
from collections.abc import Iterator, Sequence
from dataclasses import astuple
from typing import Annotated

import typer

from talkbridge.cli.options import ConfigOption, JsonOption, SinceOption, open_state, parse_since
from talkbridge.cli.terminal import plain
from talkbridge.store import reports
from talkbridge.store.reports import Grouping, Total

_COUNTS = ("requests", "input_tokens", "output_tokens")


def usage(
    since: SinceOption = None,
    by: Annotated[Grouping, typer.Option(help="What each line stands for.")] = "user",
    as_json: JsonOption = False,
    config: ConfigOption = None,
) -> None:
    """Count requests, and the tokens that models used for them."""
    with open_state(config) as (_, store):
        totals = reports.totals(store.database, by, since=parse_since(since))
    if as_json:
        rows = [dict(zip((by, *_COUNTS), astuple(total), strict=True)) for total in totals]
        print(json.dumps(rows, indent=2))
    elif totals:
        print("\n".join(_table(by, totals)))
    else:
        print("No model has been used." if by == "model" else "No requests.", file=sys.stderr)


def _table(by: Grouping, totals: Sequence[Total]) -> Iterator[str]:
    rows = [[by, *(count.replace("_", " ") for count in _COUNTS)]]
    rows += [[plain(name or "(none)"), *(f"{n:,}" for n in counts)] for name, *counts in map(astuple, totals)]
    first, *others = (max(map(len, column)) for column in zip(*rows, strict=True))
    for name, *counts in rows:
        yield "  ".join([name.ljust(first), *map(str.rjust, counts, others)])
