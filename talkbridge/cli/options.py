"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

ConfigOption = Annotated[
    Path | None,
    typer.Option(
        "--config",
        metavar="FILE",
        help="Default: $TALKBRIDGE_CONFIG, ./talkbridge.yaml, /etc/talkbridge/talkbridge.yaml.",
    ),
]
