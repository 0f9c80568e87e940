"""`talkbridge run --config FILE`, on a date that can be changed from outside, with its processes tagged."""

import os
import runpy
import sys
import time
from pathlib import Path

TAG = "CHAOS_RUN"
"""A variable that every process of the daemon inherits."""
DATE_ERROR = "date-error"
"""A file beside the config, with the seconds by which the date is wrong."""

if __name__ == "__main__":
    folder, true_time = Path(sys.argv[-1]).parent, time.time
    os.environ[TAG] = str(folder)
    time.time = lambda: true_time() + float((folder / DATE_ERROR).read_bytes())
    runpy.run_module("talkbridge", run_name="__main__")
