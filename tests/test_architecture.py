"""The claims in docs/architecture.md that can be checked against the source."""

import ast
import re
import subprocess
import sys
from collections import defaultdict
from functools import cache
from pathlib import Path

import pytest

import talkbridge

PACKAGE = Path(talkbridge.__file__).parent
TESTS = Path(__file__).parent

SQL = re.compile(r"\s*(SELECT .* FROM|(INSERT|REPLACE) .*INTO|UPDATE .* SET|DELETE FROM|PRAGMA)\b", re.DOTALL)
STARTS_A_PROCESS = re.compile(
    r"(subprocess\.)?(Popen|check_call|check_output)|subprocess\.(run|call)|os\.(system|popen|fork)"
    r"|os\.(exec|spawn|posix_spawn)\w*|(\w+\.)?(open_process|run_process|create_subprocess_\w+|stdio_client)"
)
DAEMONS_LIBRARIES = {"httpx", "pydantic_settings", "ruamel", "sqlite3", "starlette", "structlog", "typer"}


@cache
def syntax_nodes():
    """Every node of the package's source, by the file's path within the package."""
    files = (file for file in PACKAGE.rglob("*.py") if "templates" not in file.parts)
    return {str(file.relative_to(PACKAGE)): [*ast.walk(ast.parse(file.read_bytes()))] for file in files}


def calls(node, pattern):
    return isinstance(node, ast.Call) and re.fullmatch(pattern, ast.unparse(node.func))


def is_sql(node):
    if isinstance(node, ast.JoinedStr):
        return SQL.match(" ".join(part.value for part in node.values if isinstance(part, ast.Constant)))
    return isinstance(node, ast.Constant) and isinstance(node.value, str) and SQL.match(node.value)


def starts_a_process(node):
    return calls(node, STARTS_A_PROCESS)


def prints(node):
    return calls(node, r"print|typer\.echo|sys\.std(out|err)\.write")


def takes_core(node):
    annotation = node.annotation if isinstance(node, ast.arg) else None
    return annotation and re.search(r"\bCore\b", ast.unparse(annotation))


def places_of(matches):
    return [
        f"{file}:{node.lineno}" for file, nodes in syntax_nodes().items() for node in filter(matches, nodes)
    ]


@pytest.mark.parametrize(
    ("matches", "allowed"),
    [
        (is_sql, ("store/",)),
        (starts_a_process, ("processes/", "cli/")),
        (prints, ("cli/",)),
    ],
)
def test_only_its_own_part_does_it(matches, allowed):
    places = places_of(matches)
    assert any(place.startswith(allowed[0]) for place in places), "the search has stopped working"
    assert [place for place in places if not place.startswith(allowed)] == []


def test_a_class_is_given_what_it_uses_and_not_the_whole_core():
    assert [place for place in places_of(takes_core) if not place.startswith(("daemon/", "testing/"))] == []


def test_no_two_classes_have_the_same_name():
    files = defaultdict(list)
    for file, nodes in syntax_nodes().items():
        for node in nodes:
            if isinstance(node, ast.ClassDef):
                files[node.name].append(file)
    assert {name: where for name, where in files.items() if len(where) > 1} == {}


def test_a_worker_imports_none_of_the_daemons_libraries():
    modules = [f"talkbridge.worker.{file.stem}" for file in (PACKAGE / "worker").glob("[!_]*.py")]
    code = f"import sys, {', '.join(modules)}; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True, timeout=120).split())
    assert loaded >= set(modules) > set()
    assert loaded & DAEMONS_LIBRARIES == set()


def test_each_folder_of_tests_is_named_after_a_folder_of_the_package():
    about_several_parts = ("benchmarks", "docs", "promises", "support")
    folders = {str(file.parent.relative_to(TESTS)) for file in TESTS.rglob("test_*.py")}
    strays = {folder for folder in folders if not (PACKAGE / folder).is_dir()}
    assert {folder for folder in strays if not folder.startswith(about_several_parts)} == set()
