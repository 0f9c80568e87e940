"""Gives a running bridge a changed config, and its agents' changed code."""

from pathlib import Path

import anyio
import structlog

from talkbridge.access import Access
from talkbridge.common.clock import Clock
from talkbridge.config import Config, ConfigError, load_config
from talkbridge.personal.exposure import check_tokens_are_safe
from talkbridge.runner import Workers
from talkbridge.store import Store
from talkbridge.talk.channel import TalkChannel

log = structlog.get_logger()

_LOOK_EVERY = 0.5
_FIXED_AT_START = {"nextcloud": ("url", "user", "ca_file", "max_long_polls"), "api": ("listen",)}


class Reloader:
    """Reloads the config and the agents' code, one reload at a time."""

    def __init__(
        self, store: Store, access: Access, workers: Workers, talk: TalkChannel | None, clock: Clock
    ) -> None:
        self._store = store
        self._access = access
        self._clock = clock
        self._workers = workers
        self._talk = talk
        self._lock = anyio.Lock()
        self.refusal: str | None = None
        """Why the last reload was refused, or None if it worked."""

    async def reload(self) -> bool:
        """Read the config and the code again, and return whether that worked. If not, nothing changes."""
        async with self._lock:
            try:
                config = load_config(self._access.config.path)
                _keep_fixed_settings(self._access.config, config)
                check_tokens_are_safe(config, self._store, self._workers.exposed(config))
                await self._workers.reload(config)
            except Exception as error:  # no fault in a reload may end the running bridge
                self.refusal = str(error) if isinstance(error, ConfigError) else type(error).__name__
                log.error("config not reloaded, so the old one stays in force", error=self.refusal)
                return False
            self.refusal = None
            self._access.use(config)
            if self._talk and config.nextcloud:
                self._talk.reload(config.nextcloud)
        log.info("config reloaded", rooms=len(config.rooms))
        return True

    async def follow_files(self) -> None:
        """Reload whenever the config or an agent's own code has changed on disk."""
        seen: dict[Path, int | None] = {}
        while True:
            now = self._change_times()
            if any(seen.get(file, at) != at for file, at in now.items()):
                await self.reload()
            seen = self._change_times() | now  # the reload may have brought in new files
            await self._clock.sleep(_LOOK_EVERY)

    def _change_times(self) -> dict[Path, int | None]:
        return {file: _changed_at(file) for file in (self._access.config.path, *self._workers.files)}


def _keep_fixed_settings(old: Config, new: Config) -> None:
    """Copy into `new` the old values of the settings that only a restart can change, and log them.

    The rest of the file still applies, so that removing an approver never has to wait for a restart.
    """
    kept = [key for key in ("state_dir", "log_level") if getattr(new, key) != getattr(old, key)]
    new.state_dir, new.log_level = old.state_dir, old.log_level
    for name, keys in _FIXED_AT_START.items():
        before, after = getattr(old, name), getattr(new, name)
        if not (before and after):
            kept += [name] if before or after else []
            setattr(new, name, before)
            continue
        for key in keys:
            if getattr(before, key) != getattr(after, key):
                kept.append(f"{name}.{key}")
                setattr(after, key, getattr(before, key))
    if "nextcloud" in kept and not old.nextcloud:  # nothing could serve them yet
        new.rooms, new.schedules = {}, {}
        new.webhooks = {name: webhook for name, webhook in new.webhooks.items() if not webhook.room}
        for agent in new.agents.values():
            agent.approval_room = None
    if {"nextcloud.url", "nextcloud.user"} & set(kept):  # the new password is for another account
        new.nextcloud = old.nextcloud
    if kept:
        log.warning("some changes need a restart", keys=kept)


def _changed_at(file: Path) -> int | None:
    try:
        return file.stat().st_mtime_ns
    except OSError:  # an editor may be replacing it
        return None
