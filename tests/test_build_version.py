"""The version of a build, for each way in which the source can reach pip."""

import os
import runpy
import shutil
import subprocess
from pathlib import Path

import pytest
from packaging.version import Version

ROOT = Path(__file__).parents[1]

pytestmark = pytest.mark.skipif(
    not shutil.which("git") or "$Format" not in (ROOT / "build_version.py").read_text(),
    reason="needs git, and a source that `git archive` has not stamped",
)


def git(folder, *arguments, second=0):
    identity = {f"GIT_{role}_{part}": "x" for role in ("AUTHOR", "COMMITTER") for part in ("NAME", "EMAIL")}
    date = {"GIT_COMMITTER_DATE": f"2027-01-05T10:30:{second:02}+01:00"}
    environment = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1", **identity, **date}
    subprocess.run(["git", *arguments], cwd=folder, env=environment, check=True, capture_output=True)


def version(folder):
    return Version(runpy.run_path(str(folder / "build_version.py"))["version"]())


@pytest.fixture
def clone(tmp_path):
    clone = tmp_path / "clone"
    (clone / "talkbridge").mkdir(parents=True)
    (clone / "talkbridge" / "code.py").write_text("first")
    for name in ("build_version.py", ".gitattributes"):
        shutil.copy(ROOT / name, clone)
    git(clone, "init")
    git(clone, "add", ".")
    git(clone, "commit", "-m", "first")
    return clone


def test_each_commit_has_a_higher_version_even_within_a_second(clone):
    versions = [Version("0.1.0"), version(clone)]
    for second in (0, 0, 0, 0, 1):
        git(clone, "commit", "--allow-empty", "-m", "next", second=second)
        versions.append(version(clone))
    assert versions == sorted(set(versions))


def test_a_shallow_clone_and_an_archive_name_the_same_commit(clone, tmp_path):
    git(clone, "commit", "--allow-empty", "-m", "second", second=7)
    git(tmp_path, "clone", "--depth=1", clone.as_uri(), "shallow")
    git(clone, "archive", "--output=../archive.zip", "HEAD")
    shutil.unpack_archive(tmp_path / "archive.zip", tmp_path / "archive")
    assert version(clone).post == 2027_01_05_09_30_07
    assert version(tmp_path / "shallow") == version(tmp_path / "archive")
    assert str(version(tmp_path / "archive")) == str(version(clone)).replace("+2.", "+")


def test_changes_and_copies_with_no_history_are_told_apart(clone):
    committed = version(clone)
    copy = shutil.copytree(clone, clone / "inside", ignore=shutil.ignore_patterns(".git"))
    copied = version(copy)
    assert (version(clone), copied.post) == (committed, None)
    for folder in (clone, copy):
        (folder / "talkbridge" / "code.py").write_text("changed")
    assert len({committed, copied, version(clone), version(copy)}) == 4
