import subprocess
import sys

import pytest

LOGS = """
import logging, os, structlog
from talkbridge.common.logs import configure_logs
configure_logs()
structlog.get_logger().info("ours")
logging.warning("a library's")
print("carried on")
"""


@pytest.mark.parametrize("redirection", ["2>&-", "2>/dev/full"])
def test_a_log_that_cannot_be_written_stops_nothing(redirection):
    command = ["sh", "-c", f'"$@" {redirection}', "sh", sys.executable, "-c", LOGS]
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.stdout, result.returncode) == ("carried on\n", 0)
