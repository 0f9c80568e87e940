"""Doctor's checks of this machine. Root makes them as the state's owner, to see what the daemon will."""

import io
import wave
from collections.abc import AsyncIterator, Iterator, Sequence
from functools import partial
from pathlib import Path

import anyio

from talkbridge.access import holders
from talkbridge.access.checkup import check_rules
from talkbridge.api.server import bind
from talkbridge.boundary import ActionRule
from talkbridge.cli.owner import as_owner, check_install_readable
from talkbridge.common.clock import Clock
from talkbridge.config import Config, ConfigError, load_config
from talkbridge.config.sections import TranscribeConfig
from talkbridge.daemon.transcription import transcript_of
from talkbridge.index.checkup import check_folders
from talkbridge.index.folders import FolderRecords
from talkbridge.personal.checkup import check_connections, check_sign_in_link
from talkbridge.personal.exposure import check_tokens_are_safe
from talkbridge.runner import Workers
from talkbridge.sdk.agent import Finding
from talkbridge.sdk.outputs import Failed
from talkbridge.store import Store, StoreError
from talkbridge.store.folder import is_running
from talkbridge.talk.setup.checkup import check_nextcloud

_TRANSCRIBE_WITHIN = 20


async def check_everything(path: Path) -> AsyncIterator[Finding]:
    rules: dict[str, Sequence[ActionRule]] = {}
    try:
        with as_owner(load_config(path, secrets=False).state_dir):
            check_install_readable()
            config = load_config(path)
            findings = [Finding("ok", f"config {path}"), *_state_and_port(config)]
            findings += [finding async for finding in _agents(config, rules)]
            with Store(config.state_dir) as store:
                users, folders = holders(config, store.keys), FolderRecords(store).all()
                exposed = Workers(config, Clock(), store.memories).exposed()
                findings += check_connections(config, store, exposed)
    except (ConfigError, StoreError) as error:
        findings = _failures(error)
        config = None
    for finding in findings:
        yield finding
    if config and config.nextcloud:
        more = partial(check_folders, config, folders)
        async for finding in check_nextcloud(config, config.nextcloud, users, rules, more):
            yield finding
        async for finding in check_sign_in_link(config, config.nextcloud):
            yield finding


async def _agents(config: Config, rules: dict[str, Sequence[ActionRule]]) -> AsyncIterator[Finding]:
    """Check each agent, and add the rules of its actions to `rules`."""
    with Store(config.state_dir) as store:
        for name, settings in config.agents.items():
            try:
                alone = config.model_copy(update={"agents": {name: settings}})
                workers = Workers(alone, Clock(), store.memories)
                check_tokens_are_safe(config, store, workers.exposed())
                async with workers:
                    yield Finding("ok", f"agent {name}: {settings.handler}")
                    rules[name] = workers.traits[name].rules
                    for finding in check_rules(config, name, rules[name]):
                        yield finding
                    async for finding in workers.checkup(name):
                        yield Finding(finding.verdict, f"agent {name}: {finding.text}")
            except ConfigError as error:
                for failure in _failures(error):
                    yield failure
            if settings.transcribe:
                yield await _transcription(f"agent {name}: transcribe", settings.transcribe)


async def _transcription(subject: str, settings: TranscribeConfig) -> Finding:
    """Check the transcription server with a real request, which tests its address, key and model."""
    silence = io.BytesIO()
    with wave.open(silence, "wb") as sound:
        sound.setparams((1, 2, 16_000, 0, "NONE", ""))
        sound.writeframes(bytes(2 * 16_000))  # one second
    with anyio.move_on_after(_TRANSCRIBE_WITHIN):
        try:
            await transcript_of(settings, "silence.wav", "audio/wav", silence.getvalue())
        except Failed as failed:
            return Finding("FAIL", f"{subject}: {failed}")
        return Finding("ok", f"{subject}: {settings.model} answers")
    return Finding(
        "note", f"{subject}: no answer within {_TRANSCRIBE_WITHIN} seconds. It may be loading, or slow."
    )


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
