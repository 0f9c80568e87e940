"""python -m benchmarks.talk"""

import argparse
import sys
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import fields

from benchmarks import talk
from benchmarks.server import real_url
from benchmarks.talk import latency, load, memory, own_time
from benchmarks.talk.settings import Settings
from benchmarks.talk.table import Row, markdown

Measure = Callable[[Settings, Collection[str]], Iterator[Row]]

ON_EITHER: dict[Measure, tuple[str, ...]] = {
    load.measure: ("idle", "workers"),
    latency.measure: ("active", "quiet", "wakeups", "burst"),
}
ON_THE_SIMULATOR: dict[Measure, tuple[str, ...]] = {
    own_time.measure: ("own-time", "store"),
    memory.measure: ("memory",),
}
MEASURES = ON_EITHER | ON_THE_SIMULATOR


def parse_arguments() -> tuple[Settings, set[str]]:
    known = [name for names in MEASURES.values() for name in names]
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.talk",
        description=talk.__doc__,
        epilog="It uses the simulator, unless TALKBRIDGE_TEST_URL, _ADMIN and _PASSWORD name a real server. "
        "Then own-time, store and memory, which always use the simulator, run only if they are named.",
    )
    parser.add_argument("names", nargs="*", metavar="MEASURE", help=f"{', '.join(known)} (default: all)")
    for setting in fields(Settings):
        parser.add_argument(
            "--" + setting.name.replace("_", "-"),
            type=type(setting.default),
            default=setting.default,
            help=setting.metadata["help"] + (" (default: %(default)s)" if setting.default else ""),
        )
    arguments = vars(parser.parse_args())
    names = set(arguments.pop("names"))
    if unknown := names.difference(known):
        parser.error(f"no such measure: {', '.join(sorted(unknown))}; choose from {', '.join(known)}")
    if any(value < 1 for value in arguments.values() if isinstance(value, int)) or arguments["rooms"] < 3:
        parser.error("every number must be at least 1, and --rooms at least 3, so that one is quiet")
    defaults = ON_EITHER if real_url() else MEASURES
    return Settings(**arguments), names or {name for names in defaults.values() for name in names}


def main() -> int:
    settings, names = parse_arguments()

    def run(measure: Measure) -> list[Row]:
        if not (chosen := [name for name in MEASURES[measure] if name in names]):
            return []
        sys.stderr.write(f"measuring {', '.join(chosen)}\n")
        return list(measure(settings, chosen))

    # Memory takes longest, and runs beside all that has no target for its time on this server.
    with ThreadPoolExecutor(1) as pool:
        sizes = pool.submit(run, memory.measure)
        rows = run(load.measure)
        if real_url():
            sizes.result()
        rows += run(latency.measure)
    rows += run(own_time.measure) + sizes.result()
    print(f"Server: {real_url() or 'simulator'}\n\n{markdown(rows)}")
    return int(any(row.met is False for row in rows))


if __name__ == "__main__":
    sys.exit(main())
