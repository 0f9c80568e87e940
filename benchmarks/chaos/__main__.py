"""python -m benchmarks.chaos"""

import argparse
import sys
import tempfile
from collections import Counter
from dataclasses import fields
from pathlib import Path

from benchmarks import chaos
from benchmarks.chaos.judge import Finding
from benchmarks.chaos.plan import Settings
from benchmarks.chaos.run import Report, Run
from benchmarks.chaos.upsets import Cause
from benchmarks.server import chosen_server, real_url
from talkbridge.core.proposing import MOST_OPEN

_EXAMPLES = 5


def parse_arguments() -> tuple[Settings, Path | None]:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.chaos",
        description=chaos.__doc__,
        epilog="It uses the simulator, unless TALKBRIDGE_TEST_URL, _ADMIN and _PASSWORD name a real server.",
    )
    for setting in fields(Settings):
        option = "--" + setting.name.replace("_", "-")
        parser.add_argument(
            option, type=type(setting.default), default=setting.default, help="default: %(default)s"
        )
    parser.add_argument(
        "--keep", type=Path, metavar="DIR", help="a new folder for the log, store, ledger and rooms"
    )
    arguments = vars(parser.parse_args())
    keep, settings = arguments.pop("keep"), Settings(**arguments)
    if not (0 < settings.lives <= settings.requests and 0 <= settings.proposals <= settings.requests):
        parser.error("--lives must be at least 1, and neither it nor --proposals more than --requests")
    if not all(
        0 <= n <= settings.lives for n in (settings.rollbacks, settings.jumps, settings.worker_faults)
    ):
        parser.error("--rollbacks, --jumps and --worker-faults must each be from 0 to --lives")
    if not 0 < settings.rooms <= settings.requests or settings.proposals > settings.rooms * MOST_OPEN / 2:
        parser.error(f"give one room for every {MOST_OPEN // 2} proposals, and no more rooms than requests")
    if not 0 <= settings.failure_rate < 1:
        parser.error("--failure-rate is a share of all calls, as in 0.1")
    if keep and keep.exists():
        parser.error(f"{keep} exists already")
    return settings, keep


def show(report: Report, seed: int) -> None:
    judgement = report.judgement
    rows = {
        "Server": real_url() or "simulator",
        "Seed": seed,
        "Duration": f"{report.seconds:.0f} s",
        "Replies to requests": _itemised(judgement.replies),
        "Proposals": _itemised(judgement.endings),
        "Reminders and writes": _itemised(judgement.action_requests),
        "Lost in a rollback, with word to whoever waited": _itemised(+judgement.losses),
        "Failed calls": _itemised(report.failed_calls),
        **{cause.value: _itemised(report.upsets.counts(cause)) for cause in Cause},
        "Times that files had to wait for the limit on shares": judgement.waits_for_shares,
        **{fault.value: _tally(found) for fault, found in judgement.faults.items()},
    }
    print("| Measure | Result |\n|---|---|")
    for name, value in rows.items():
        print(f"| {name} | {value} |")
    for fault, found in judgement.faults.items():
        for finding in sorted(found, key=lambda finding: finding.is_traceless)[:_EXAMPLES]:
            print(f"{fault.value}: {finding.evidence}", file=sys.stderr)


def _tally(findings: list[Finding]) -> str:
    traceless = sum(finding.is_traceless for finding in findings)
    return f"{len(findings)}" + (f" ({traceless} left no trace before a rollback)" if traceless else "")


def _itemised(counts: Counter[str]) -> str:
    return (
        f"{counts.total():,} ({', '.join(f'{name}: {n:,}' for name, n in counts.most_common())})"
        if counts
        else "0"
    )


def main() -> int:
    settings, keep = parse_arguments()
    with tempfile.TemporaryDirectory() as scratch, chosen_server() as server:
        folder = (keep or Path(scratch)).absolute()
        folder.mkdir(parents=True, exist_ok=True)
        report = Run(server, settings, folder).play(lambda news: print(news, file=sys.stderr))
        show(report, settings.seed)
    return int(bool(report.judgement.broken))


if __name__ == "__main__":
    sys.exit(main())
