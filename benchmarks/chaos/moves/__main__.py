"""python -m benchmarks.chaos.moves"""

import argparse
import sys
import tempfile
from dataclasses import fields
from pathlib import Path

from benchmarks.chaos import moves
from benchmarks.chaos.moves.judge import MoveFault
from benchmarks.chaos.moves.run import MoveRun, MoveSettings
from benchmarks.chaos.upsets import Cause
from benchmarks.server import chosen_server, real_url


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.chaos.moves", description=moves.__doc__)
    for setting in fields(MoveSettings):
        option = "--" + setting.name.replace("_", "-")
        parser.add_argument(option, type=type(setting.default), default=setting.default)
    parser.add_argument("--keep", type=Path, metavar="DIR", help="a new folder for the log, store and rooms")
    arguments = vars(parser.parse_args())
    keep, settings = arguments.pop("keep"), MoveSettings(**arguments)
    if min(settings.lives, settings.requests) < 1 or not 0 <= settings.failure_rate < 1:
        parser.error("--lives and --requests must be at least 1, and --failure-rate a share, as in 0.1")
    if keep and keep.exists():
        parser.error(f"{keep} exists already")
    with tempfile.TemporaryDirectory() as scratch, chosen_server() as server:
        folder = (keep or Path(scratch)).absolute()
        folder.mkdir(parents=True, exist_ok=True)
        run = MoveRun(server, settings, folder)
        judgement = run.play()
    rows = {
        "Server": real_url() or "simulator",
        "Seed": settings.seed,
        **{cause.value: run.upsets.counts(cause).total() for cause in (Cause.END, Cause.ROLLBACK)},
        **{f"Proposals that {name}": count for name, count in sorted(judgement.counts.items())},
        **{fault.value: len(judgement.faults.get(fault, ())) for fault in MoveFault},
    }
    print("| Measure | Result |\n|---|---|")
    for name, value in rows.items():
        print(f"| {name} | {value} |")
    for fault, found in judgement.faults.items():
        print(*(f"{fault.value}: {evidence}" for evidence in found), sep="\n", file=sys.stderr)
    return int(bool(judgement.faults))


if __name__ == "__main__":
    sys.exit(main())
