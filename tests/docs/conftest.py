import re
import sys

import pytest

from tests.agents.conftest import endpoint  # noqa: F401
from tests.docs.pages import PAGES, blocks


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """A reader's folder, with each Python block saved under the name on its first line."""
    for page in PAGES:
        for code in blocks(page, "python"):
            if name := re.match(r"# (\w+\.py)\n", code):
                (tmp_path / name[1]).write_text(code, "utf-8")
    monkeypatch.syspath_prepend(tmp_path)
    yield tmp_path
    for file in tmp_path.glob("*.py"):
        sys.modules.pop(file.stem, None)


@pytest.fixture(autouse=True)
def _real_certificates(monkeypatch):
    """The suite names an empty file of certificates, which an example's own httpx client would refuse."""
    monkeypatch.delenv("SSL_CERT_FILE", raising=False)
