"""`talkbridge usage`: counts requests and tokens."""

import json
import sys
from collections.abc import Iterator, Sequence
from dataclasses import astuple
from typing import Annotated

import typer

from talkbridge.cli.options import ConfigOption, JsonOption, SinceOption, open_state, parse_since
from talkbridge.cli.terminal import plain
from talkbridge.config import Config
from talkbridge.store import Store, reports
from talkbridge.store.reports import Grouping, Total

_COUNTS = ("requests", "input_tokens", "output_tokens")
_NEAR = 0.8  # of the limit


def usage(
    since: SinceOption = None,
    by: Annotated[Grouping, typer.Option(help="What each line stands for.")] = "user",
    as_json: JsonOption = False,
    config: ConfigOption = None,
) -> None:
    """Count requests, and the tokens that models used for them."""
    with open_state(config) as (settings, store):
        totals = reports.totals(store.database, by, since=parse_since(since))
        near = list(_near_the_limit(settings, store))
    if as_json:
        rows = [dict(zip((by, *_COUNTS), astuple(total), strict=True)) for total in totals]
        print(json.dumps(rows, indent=2))
    elif totals:
        print("\n".join(_table(by, totals)))
    else:
        print("No model has been used." if by == "model" else "No requests.", file=sys.stderr)
    if near:
        print("\nNear or over `daily_tokens` today:", *near, sep="\n", file=sys.stderr if as_json else None)


def _near_the_limit(config: Config, store: Store) -> Iterator[str]:
    for name, agent in config.agents.items():
        if limit := agent.daily_tokens:
            for payer, used in store.usage.today(name).most_common():
                if used >= _NEAR * limit:
                    yield f"  {plain(payer)} with {name}: {used:,} of {limit:,} ({used * 100 // limit}%)"


def _table(by: Grouping, totals: Sequence[Total]) -> Iterator[str]:
    rows = [[by, *(count.replace("_", " ") for count in _COUNTS)]]
    rows += [[plain(name or "(none)"), *(f"{n:,}" for n in counts)] for name, *counts in map(astuple, totals)]
    first, *others = (max(map(len, column)) for column in zip(*rows, strict=True))
    for name, *counts in rows:
        yield "  ".join([name.ljust(first), *map(str.rjust, counts, others)])
