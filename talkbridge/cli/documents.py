"""`talkbridge documents`: shows, searches and rebuilds the index of the team's documents."""

import json
import sqlite3
import sys
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import anyio
import typer

from talkbridge.cli import service, transient
from talkbridge.cli.options import ConfigOption, JsonOption, open_state
from talkbridge.cli.owner import as_owner
from talkbridge.cli.terminal import fail, plain
from talkbridge.common.clock import Clock
from talkbridge.common.settings import suggest
from talkbridge.config import Config, find_config, load_config
from talkbridge.config.values import folder_path
from talkbridge.index.folders import FolderRecords, innermost, listed_paths
from talkbridge.index.report import counts_of, folder_reports, progress_line
from talkbridge.language import english
from talkbridge.store import Store
from talkbridge.store.audience import ListedFolder
from talkbridge.store.document_index import IndexHit, IndexReader
from talkbridge.store.folder import exclusive, is_running
from talkbridge.store.health import Health

if TYPE_CHECKING:
    from talkbridge.talk.client.session import Session

MOST_SKIPPED = 20  # files that are named for one folder. --json has them all.

_REDRAW_EVERY = 0.5
_NONE_LISTED = "no agent has `documents:`"

app = typer.Typer()


@app.callback(invoke_without_command=True)
def show(context: typer.Context, config: ConfigOption = None, as_json: JsonOption = False) -> None:
    """List each folder of the team's documents, with what was skipped and why."""
    if context.invoked_subcommand:
        context.obj = config
        return
    with open_state(config) as (settings, store):
        reports = folder_reports(settings, store)
        for path, report in reports.items():
            report["notes"] = []
            with suppress(sqlite3.Error):
                report["notes"] = [
                    {"path": file, "skipped": is_skipped, "reason": english(reason)}
                    for file, is_skipped, reason in IndexReader(settings.state_dir).notes(path)
                    if innermost(file, reports) == path
                ]
    if as_json:
        print(json.dumps(reports, indent=2))
        return
    if not reports:
        fail(_NONE_LISTED)
    for path, report in reports.items():
        _print_state(path, report)
        for agent, readers in report["readers"].items():
            print(plain(f"  agent {agent} answers {', '.join(readers)}"))
        for note in report["notes"][:MOST_SKIPPED]:
            print(plain(f"  {'skipped' if note['skipped'] else 'in part'} {note['path']}: {note['reason']}"))
        if (more := len(report["notes"]) - MOST_SKIPPED) > 0:
            print(f"  and {more:,} more, which --json lists")


@app.command()
def search(
    context: typer.Context,
    text: Annotated[list[str], typer.Argument(help="What to search for.")],
    user: Annotated[str, typer.Option(metavar="ID", help="Whose search it is.")],
    agent: Annotated[str | None, typer.Option(metavar="NAME", help="Default: each agent.")] = None,
    limit: Annotated[int, typer.Option(min=1, max=20, help="How many passages.")] = 5,
    config: ConfigOption = None,
) -> None:
    """Show what a person would find."""
    path = find_config(config or context.obj)
    if service.runs(path):  # a secret may be a credential of its unit
        given = json.dumps([" ".join(text), user, agent, limit]).encode()
        raise typer.Exit(transient.run_as_service("documents search-here", given))
    _print_hits(path, " ".join(text), user, agent, limit)


@app.command(hidden=True)
def search_here(config: ConfigOption = None) -> None:
    """What `search` runs under the service's settings. Its arguments are piped in."""
    _print_hits(find_config(config), *json.load(sys.stdin))


def _print_hits(path: Path, text: str, user: str, agent: str | None, limit: int) -> None:
    with _opened(path) as (settings, store):
        agents = [name for name, each in settings.agents.items() if each.documents]
        if agent and agent not in agents:
            fail(f"no agent named {agent} has `documents:`; {suggest(agent, agents)}")
        found, problem = anyio.run(_search, settings, store, [agent] if agent else agents, user, text, limit)
    if problem:
        fail(problem)
    assert settings.nextcloud
    for name, hits in found.items():
        if not hits:
            why = f"{user} may not ask it" if hits is None else f"nothing found for {user}"
            print(plain(f"agent {name}: {why}"), file=sys.stderr)
        for hit in hits or ():
            where = ", ".join(filter(None, [hit.path, hit.part.heading, english(hit.part.place or "")]))
            print(plain(f"agent {name}: {where}  {settings.nextcloud.url}/index.php/f/{hit.id}"))
            print("\n".join(plain(f"  {line}") for line in hit.part.text.splitlines() if line))


@app.command()
def rebuild(context: typer.Context, config: ConfigOption = None) -> None:
    """Delete the index, and read every file again. A running bridge does the work, if there is one."""
    path = find_config(config or context.obj)
    if service.runs(path):
        raise typer.Exit(transient.run_as_service("documents rebuild-here"))
    rebuild_here(path)


@app.command(hidden=True)
def rebuild_here(config: ConfigOption = None) -> None:
    """Rebuild from this process. It is also what `rebuild` runs under the service's settings."""
    with _opened(find_config(config)) as (settings, store):
        FolderRecords(store).ask_for_rebuild()
        if is_running(settings.state_dir):
            problem = anyio.run(_show_progress, settings, store, lambda: _trouble_of_bridge(settings, store))
        else:
            with exclusive(settings.state_dir):
                problem = anyio.run(_rebuild_alone, settings, store)
        reports = folder_reports(settings, store)
    for path, report in reports.items():
        _print_state(path, report)
    if problem:
        fail(f"{problem}. A running bridge will finish the index")
    raise typer.Exit(any(report["fault"] or report["unlisted"] for report in reports.values()))


@app.command()
def accept(
    context: typer.Context,
    folder: Annotated[str, typer.Argument(help="Its path in `documents:`.")],
    config: ConfigOption = None,
) -> None:
    """Accept the different folder that has turned up under a listed name."""
    with open_state(config or context.obj) as (settings, store):
        records, path, listed = FolderRecords(store), folder_path(folder), listed_paths(settings)
        if path not in listed:
            fail(f"{path} is not listed; {suggest(path, listed)}" if listed else _NONE_LISTED)
        if not (record := records.all().get(path)) or record.seen is None or record.is_usable:
            fail(f"the bridge has not refused a folder named {path}")
        records.accept(path)
    print(plain(f"Accepted {path}, which belongs to {record.owner}."))


def _print_state(path: str, report: dict[str, Any]) -> None:
    print(plain(f"{path}: {report['fault'] or progress_line(report)}"))
    for line in report["unlisted"][:MOST_SKIPPED]:
        print(plain(f"  {line}"))


@contextmanager
def _opened(path: Path) -> Iterator[tuple[Config, Store]]:
    """Like `open_state`, with the bot's password."""
    from talkbridge.cli.trial import log_only_errors

    log_only_errors()
    config = load_config(path)
    if not listed_paths(config):
        fail(_NONE_LISTED)
    with as_owner(config.state_dir), Store(config.state_dir) as store:
        yield config, store


@asynccontextmanager
async def _session(config: Config) -> AsyncIterator["Session"]:
    """A session that has tried once to sign in. Its `error` says if that failed."""
    from talkbridge.talk.client.session import Session

    assert config.nextcloud
    session = Session(config.nextcloud, Clock())
    async with session.connection, anyio.create_task_group() as group:
        group.start_soon(session.run)
        await session.changed.until(lambda: session.user_id or session.error)
        yield session
        group.cancel_scope.cancel()


async def _search(
    config: Config, store: Store, agents: list[str], user: str, text: str, limit: int
) -> tuple[dict[str, list[IndexHit] | None], str | None]:
    """Each agent's hits, or None if the user may not ask it, and what went wrong, if anything did."""
    from talkbridge.access import Access
    from talkbridge.index.files import BotFiles
    from talkbridge.index.search import CheckedSearch
    from talkbridge.talk.client.connection import TalkError
    from talkbridge.talk.client.directory import NextcloudDirectory, find_account

    found: dict[str, list[IndexHit] | None] = dict.fromkeys(agents)
    async with _session(config) as session:
        if session.error:
            return found, session.error
        access = Access(config, store, Clock(), NextcloudDirectory(session, Clock()))
        files, records = BotFiles(session, session.user_id), FolderRecords(store).all()
        try:
            if not (account := await find_account(session, user)) or not account.is_enabled:
                return found, f"Nextcloud has no enabled account named {user}"
            for name in agents:
                listed = config.agents[name].documents
                folders = {ListedFolder(name, path) for path in listed}
                await access.load_asker(account.user, name)
                await access.load_reader(account.user, folders, fresh=False)
                if access.may_ask(account.user, name):
                    readable = [each.path for each in access.readable_by(account.user, folders)]
                    checked = CheckedSearch(config.state_dir, files, listed, records)
                    found[name] = await checked.find(text, limit, readable)
        except TalkError as error:
            return found, str(error)
        except sqlite3.Error as error:
            return found, f"cannot read the index ({error}): run `talkbridge documents rebuild`"
    return found, None if records else "there is no index yet: run `talkbridge documents rebuild`"


async def _rebuild_alone(config: Config, store: Store) -> str | None:
    from talkbridge.access.locales import Locales
    from talkbridge.index.indexer import Indexer
    from talkbridge.talk.client.directory import NextcloudDirectory

    async with _session(config) as session, anyio.create_task_group() as group:
        locales = Locales(NextcloudDirectory(session, Clock()), Clock())
        indexer = Indexer(store, config.state_dir, session, locales, Clock(), lambda: config)
        group.start_soon(locales.run)
        group.start_soon(indexer.run)
        problem = await _show_progress(config, store, lambda: session.error or indexer.error)
        group.cancel_scope.cancel()
    return problem


def _trouble_of_bridge(config: Config, store: Store) -> str | None:
    if not is_running(config.state_dir):
        return "the bridge has stopped"
    if not (health := Health.load(store)):
        return None
    faults = (fault for faults in health.agents.values() for fault in faults)
    return health.error or next((fault for fault in faults if fault.startswith("documents: ")), None)


async def _show_progress(config: Config, store: Store, trouble: Callable[[], str | None]) -> str | None:
    """Draw a bar until the new index is whole. Returns the trouble that ended it sooner, if any did."""
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    records, console = FolderRecords(store), Console(stderr=True)
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=console, disable=not console.is_terminal) as progress:
        bar = progress.add_task("Listing", total=None)
        while not (problem := trouble()):
            await anyio.sleep(_REDRAW_EVERY)
            if records.is_rebuild_due:
                continue
            counts = await anyio.to_thread.run_sync(counts_of, config)
            done = counts.read + counts.skipped
            progress.update(bar, description="Reading", completed=done, total=done + counts.waiting)
            if not counts.waiting:
                return trouble()
    return problem
