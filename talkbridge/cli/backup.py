"""`talkbridge backup` and `talkbridge restore`."""

from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

from talkbridge.cli.options import ConfigOption
from talkbridge.cli.owner import as_owner
from talkbridge.cli.terminal import plain
from talkbridge.config import find_config, load_config
from talkbridge.store.backup import open_backup, open_snapshot

File = Annotated[Path, typer.Argument(metavar="FILE")]


def backup(file: File, config: ConfigOption = None) -> None:
    """Write a checked copy of the database to FILE. The bridge may be running."""
    folder = _state_dir(config)
    with ExitStack() as stack:
        with as_owner(folder):  # only to open it: FILE may be where the owner cannot write
            snapshot = stack.enter_context(open_snapshot(folder))
        snapshot.save(file)
    print(plain(f"Backed up to {file} ({file.stat().st_size / 1e6:.1f} MB)."))


def restore(file: File, config: ConfigOption = None) -> None:
    """Put a backup in place of the database, which is kept. Stop the bridge first."""
    folder = _state_dir(config)
    with open_backup(file) as opened, as_owner(folder):
        kept = opened.restore(folder)
    print(plain(f"Restored {file}. You can start the bridge."))
    if kept:
        print(plain(f"What it replaced is in {kept}. Delete that folder when you no longer need it."))


def _state_dir(config: Path | None) -> Path:
    return load_config(find_config(config), secrets=False).state_dir
