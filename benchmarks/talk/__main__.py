"""python -m benchmarks.talk"""

import argparse
import os
import sys
from collections.abc import Callable, Iterator
from dataclasses import fields, replace

from benchmarks import talk
from benchmarks.server import chosen_server, real_url
from benchmarks.talk import confinement, crowd, isolation, latency, load, memory, own_time, restart, scale
from benchmarks.talk.rig import Rig
from benchmarks.talk.settings import Settings
from benchmarks.talk.table import Row, markdown

# In this order, since a restart and the crowd leave the bridges changed.
ON_EITHER: dict[str, Callable[[Rig], Iterator[Row]]] = {
    "idle": load.idle,
    "cpu": load.cpu,
    "latency": latency.beside_the_floor,
    "matched": latency.matched,
    "burst": latency.burst,
    "workers": load.workers,
    "restart": restart.measure,
    "crowd": crowd.measure,
}
ON_THE_SIMULATOR: dict[str, Callable[[Settings], Iterator[Row]]] = {
    "own-time": own_time.beside_another,
    "store": own_time.with_a_full_store,
    "confinement": confinement.measure,
    "isolation": isolation.measure,
    "scale": scale.measure,
    "memory": memory.measure,
}


def parse_arguments() -> tuple[Settings, set[str]]:
    known = [*ON_EITHER, *ON_THE_SIMULATOR]
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.talk",
        description=talk.__doc__,
        epilog="It uses the simulator, unless TALKBRIDGE_TEST_URL, _ADMIN and _PASSWORD name a real server. "
        f"Then {', '.join(ON_THE_SIMULATOR)}, which always use the simulator, run only if they are named.",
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
    return Settings(**arguments), names or set(ON_EITHER if real_url() else known)


def measure(settings: Settings, names: set[str]) -> Iterator[Row]:
    with chosen_server() as server:
        rig = Rig(server, settings)
        for name in [name for name in ON_EITHER if name in names]:
            for row in ON_EITHER[name](rig):
                # These targets are set for a real server. The simulator answers in a fraction of PHP's time.
                yield replace(row, met=None) if server.simulator and name != "workers" else row
    for name in [name for name in ON_THE_SIMULATOR if name in names]:
        yield from ON_THE_SIMULATOR[name](settings)


def main() -> int:
    rows = []
    for row in measure(*parse_arguments()):
        sys.stderr.write(f"{row.measure}: {row.measured} (load {os.getloadavg()[0]:.1f})\n")
        rows.append(row)
    print(f"Server: {real_url() or 'simulator'}\n\n{markdown(rows)}")
    return int(any(row.met is False for row in rows))


if __name__ == "__main__":
    sys.exit(main())
