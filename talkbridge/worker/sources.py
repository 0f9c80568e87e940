"""The files of an agent's own code, which `run --reload` watches."""

import importlib.util
import sys
import sysconfig
import traceback
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

_INSTALLED = {"site-packages", "dist-packages"}


def own_files(failure: BaseException | None = None) -> list[str]:
    """The agent's source files that have been imported, and those that a failed import was reading."""
    names = [getattr(module, "__dict__", {}).get("__file__") for module in sys.modules.copy().values()]
    if failure:
        names += [frame.filename for frame in traceback.extract_tb(failure.__traceback__)]
        names.append(failure.filename if isinstance(failure, SyntaxError) else None)
    not_own = (f"{sysconfig.get_path('stdlib')}/", f"{Path(__file__).parents[1]}/")
    sources = {name for name in names if isinstance(name, str) and name.endswith(".py")}
    return sorted(
        name for name in sources if not name.startswith(not_own) and _INSTALLED.isdisjoint(name.split("/"))
    )


def forget_fresh_bytecode(files: Iterable[str]) -> None:
    """Delete the cached bytecode of files that were compiled just after they were saved.

    Python would otherwise miss a second save of the same size within the same second.
    """
    for file in files:
        with suppress(OSError):
            cached = Path(importlib.util.cache_from_source(file))
            if cached.stat().st_mtime - Path(file).stat().st_mtime < 2:
                cached.unlink()
