"""The claims in docs/architecture.md that can be checked against the source."""

import ast
import re
import subprocess
import sys
import tomllib
from collections import defaultdict
from functools import cache
from pathlib import Path

import pytest

import talkbridge
from talkbridge.common.styles import STYLES
from talkbridge.language import catalogue
from talkbridge.store import Store, accounts
from tests.docs.pages import ROOT, prose_of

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


def reads_the_real_time(node):
    return calls(node, r"time\.(time|monotonic)")


def looks_inside_an_audience(node):
    return isinstance(node, ast.Attribute) and ast.unparse(node).endswith(("audience.user", "audience.kind"))


def compares_a_styles_name(node):
    if not isinstance(node, ast.Compare) or "style" not in ast.unparse(node):
        return False
    return any(isinstance(part, ast.Constant) and part.value in STYLES for part in ast.walk(node))


def awaits_in_a_transaction(node):
    if not isinstance(node, ast.With) or not any(
        calls(i.context_expr, r".*\.transaction") for i in node.items
    ):
        return False
    return any(isinstance(part, ast.Await | ast.AsyncWith | ast.AsyncFor) for part in ast.walk(node))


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
        (reads_the_real_time, ("common/clock.py", "agents/")),
        (looks_inside_an_audience, ("store/audience.py",)),
    ],
)
def test_only_its_own_part_does_it(matches, allowed):
    places = places_of(matches)
    assert any(place.startswith(allowed[0]) for place in places), "the search has stopped working"
    assert [place for place in places if not place.startswith(allowed)] == []


@pytest.mark.parametrize(
    ("matches", "example"),
    [
        (compares_a_styles_name, "request.style != 'chat'"),
        (awaits_in_a_transaction, "with store.transaction(): await read()"),
    ],
)
def test_nothing_does_it(matches, example):
    assert any(map(matches, ast.walk(ast.parse(example)))), "the search has stopped working"
    assert places_of(matches) == []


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


def test_each_column_with_a_user_id_is_taken_from_a_deleted_account(tmp_path):
    need_not_be = {
        ("accounts", "user"): "it says that the account was deleted",
        ("audit", "user"): "it is a record, and gives no right",
        ("proposals", "decided_by"): "it is a record, and gives no right",
        ("proposals", "stopped_by"): "it is a display name",
        ("claims", "user"): "the row is deleted",
        ("keys", "user"): "the key is revoked",
        ("waiting_decisions", "user"): "its sender is read from Talk again before it counts",
    }
    sql = "SELECT t.name, c.name FROM sqlite_master t, pragma_table_info(t.name) c WHERE t.type = 'table'"
    with Store(tmp_path) as store:
        columns = [tuple(row) for row in store.database.rows(sql)]
    with_a_user = {each for each in columns if re.fullmatch(r"(.*_)?(user(_id)?|asker|owner|by)", each[1])}
    assert with_a_user == {*accounts._USER_COLUMNS, *need_not_be}


def test_each_message_that_a_migration_stores_is_in_the_catalogue():
    sections = "|".join({reason.partition(".")[0] for reason in catalogue().entries})
    scripts = "".join(file.read_text() for file in (PACKAGE / "store/migrations").glob("*.sql"))
    reasons = set(re.findall(rf"""['"]((?:{sections})\.\w+)['"]""", scripts))
    assert set() < reasons <= catalogue().entries.keys()


def code_on_the_page(text=None):
    return re.findall(r"`([^`\n]+)`", text or prose_of("docs/architecture.md"))


def test_the_pages_layout_is_the_import_rule():
    section = prose_of("docs/architecture.md").partition("## Layout")[2].partition("\n## ")[0]
    rows = [code_on_the_page(cell) for cell in re.findall(r"(?m)^\| (`[^|]+)\|", section)]
    contracts = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["importlinter"]["contracts"]
    assert [" | ".join(Path(part).stem for part in row) for row in rows] == contracts[0]["layers"]


def names_bound_by(nodes):
    for node in nodes:
        if isinstance(node, ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef):
            yield node.name
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            yield ast.unparse(node.targets[0] if isinstance(node, ast.Assign) else node.target)


def defined_names():
    """The names that the package and the tests' support define, and each `Class.member` among them."""
    others = ("build_version.py", "tests/conftest.py", "tests/support/saying.py")
    nodes = [node for each in syntax_nodes().values() for node in each]
    nodes += [node for file in others for node in ast.walk(ast.parse((ROOT / file).read_bytes()))]
    names = set()
    for scope in nodes:
        if isinstance(scope, ast.Module | ast.ClassDef):
            names.update(names_bound_by(scope.body))
        if isinstance(scope, ast.ClassDef):
            names.update(f"{scope.name}.{name}" for name in names_bound_by(scope.body))
    return names


def test_every_path_and_name_on_the_page_exists():
    not_ours = {"await", "go", "simulator", "slow", "str"}
    names, targets = defined_names() | not_ours, (ROOT / "Makefile").read_text()

    def exists(code):
        if code.startswith("make "):
            return f"\n{code.removeprefix('make ')}:" in targets
        if message := re.fullmatch(r'Message\("(.*)"\)', code):
            return message[1] in catalogue().entries
        if code.startswith("talkbridge"):
            return (ROOT / code.replace(".", "/")).is_dir()
        return code in names or (PACKAGE / code).exists() or (ROOT / code).exists()

    assert not any(map(exists, ["Inbox.nothing", "talk/nothing.py", "make nothing"]))
    assert [code for code in code_on_the_page() if not exists(code)] == []
