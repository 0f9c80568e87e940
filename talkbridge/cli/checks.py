"""Doctor's checks of this machine. Root makes them as the state's owner, to see what the daemon will."""

import os
from collections.abc import AsyncIterator, Iterator
from pathlib import Path

from talkbridge.agent import Finding
from talkbridge.api.server import bind
from talkbridge.cli import service
from talkbridge.cli.owner import as_owner
from talkbridge.clock import Clock
from talkbridge.config import Config, ConfigError, load_config
from talkbridge.config.file import read_secret
from talkbridge.runner import Workers
from talkbridge.store import Store, StoreError
from talkbridge.store.folder import is_running
from talkbridge.talk.setup.checkup import check_nextcloud


async def check_everything(path: Path) -> AsyncIterator[Finding]:
    try:
        findings = _take_service_secrets(path) if service.runs(path) and os.geteuid() == 0 else []
        with as_owner(load_config(path, secrets=False).state_dir):
            config = load_config(path)
            findings += [Finding("ok", f"config {path}"), *_state_and_port(config)]
            findings += [finding async for finding in _agents(config)]
    except (ConfigError, StoreError) as error:
        findings = _failures(error)
        config = None
    for finding in findings:
        yield finding
    if config and config.nextcloud:
        async for finding in check_nextcloud(config, config.nextcloud):
            yield finding


def _take_service_secrets(path: Path) -> list[Finding]:
    """Put in our environment what systemd would give the service at its next start."""
    if service.CREDENTIALS.is_dir():
        os.environ.setdefault("CREDENTIALS_DIRECTORY", str(service.CREDENTIALS))
    config, file = load_config(path, secrets=False), service.FOLDER / service.PASSWORD
    if not (config.nextcloud and file.exists()):
        return []
    password = read_secret(config, ("nextcloud", "app_password_file"), file)
    os.environ["TALKBRIDGE_NEXTCLOUD__APP_PASSWORD"] = password
    in_use = config.nextcloud.app_password
    if in_use and in_use.get_secret_value().strip() != password and service.CREDENTIALS.is_dir():
        return [Finding("note", f"the service started before {file} changed: restart it to use the new one")]
    return []


async def _agents(config: Config) -> AsyncIterator[Finding]:
    with Store(config.state_dir) as store:
        for name, settings in config.agents.items():
            try:
                async with Workers(
                    config.model_copy(update={"agents": {name: settings}}), Clock(), store.memories
                ) as workers:
                    yield Finding("ok", f"agent {name}: {settings.handler}")
                    async for finding in workers.checkup(name):
                        yield Finding(finding.verdict, f"agent {name}: {finding.text}")
            except ConfigError as error:
                for failure in _failures(error):
                    yield failure


def _state_and_port(config: Config) -> Iterator[Finding]:
    try:
        with Store(config.state_dir) as store:
            store.database.check()
            store.set_fact("checked_at", store.database.now())  # SQLite opens a read-only file without a word
        running = is_running(config.state_dir)
    except StoreError as error:
        yield from _failures(error)
        return
    yield Finding("ok", f"state {config.state_dir}" + (": in use by a running bridge" if running else ""))
    if config.api and not running:  # a running bridge holds its own port
        try:
            bind(config).close()
        except ConfigError as error:
            yield from _failures(error)
        else:
            yield Finding("ok", f"port {config.api.listen.host}:{config.api.listen.port}: free")


def _failures(error: Exception) -> list[Finding]:
    return [Finding("FAIL", line) for line in str(error).splitlines()]
