"""The confined process: it loads the libraries, gives up its rights, and forks to open files."""

import logging
import sysconfig
from pathlib import Path

import PIL

from talkbridge.documents import limits
from talkbridge.documents.formats import opening
from talkbridge.processes import forking, sandbox

logging.disable()
opening.warm_up()
sandbox.restrict_files([sysconfig.get_path("stdlib"), str(Path(PIL.__file__).parent.parent)])
forking.serve(opening.answer, memory=limits.MEMORY_MB * 10**6, seconds=limits.SECONDS)
