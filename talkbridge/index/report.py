"""How far the index has come with each folder, for the commands."""

import sqlite3
from contextlib import suppress
from dataclasses import asdict
from typing import Any

from talkbridge.config import Config
from talkbridge.index.folders import FolderRecords, folder_fault, listed_paths
from talkbridge.store import Store
from talkbridge.store.document_index import IndexCounts, IndexReader


def counts_of(config: Config, folder: str | None = None) -> IndexCounts:
    """Of one folder, or of all. An index that is missing or damaged holds nothing."""
    with suppress(sqlite3.Error):
        return IndexReader(config.state_dir).counts(folder)
    return IndexCounts()


def folder_reports(config: Config, store: Store) -> dict[str, dict[str, Any]]:
    """JSON data for each listed folder. Its counts include the listed folders in it."""
    folders, paths = FolderRecords(store), listed_paths(config)
    records, reports = folders.all(), {}
    for path in paths:
        agents = {name: agent.documents for name, agent in config.agents.items() if path in agent.documents}
        faults = (folder_fault(path, listed, records) for listed in agents.values())
        reports[path] = asdict(counts_of(config, path)) | {
            "owner": records[path].owner if path in records else None,
            "fault": next(filter(None, faults), None),
            "unlisted": folders.listing_faults(path, paths),
            "readers": {name: list(listed[path]) for name, listed in agents.items()},
        }
    return reports


def progress_line(report: dict[str, Any]) -> str:
    if report["owner"] is None:
        return "not looked at yet"
    files = report["read"] + report["waiting"] + report["skipped"]
    rest = "".join(f", {report[state]:,} {state}" for state in ("waiting", "skipped") if report[state])
    return f"{report['read']:,} of {files:,} files read{rest}"
