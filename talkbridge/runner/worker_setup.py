"""What an agent's worker is given: its options, its secrets, its folder and the policy that confines it."""

import importlib.util
import os
import shutil
import site
import sys
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

import talkbridge
from talkbridge.common.settings import secret_in
from talkbridge.config import Config
from talkbridge.config.file import beside
from talkbridge.config.secret_files import option_files
from talkbridge.processes import grants
from talkbridge.processes.policy import PlaceKind, Policy, folders_to
from talkbridge.worker.protocol import TEMPORARY, Load, Secret

AGENTS = "agents"
"""The folder in the state that holds each agent's own."""

_LARGEST_SECRET = 1_000_000


class WorkerSetup:
    """Builds the `Load` message for each new worker of one agent."""

    def __init__(self, config: Config, agent: str, *, confined: bool) -> None:
        self._config = config
        self._agent = agent
        self._settings = config.agents[agent]
        self._confined = confined
        self._own_folder = config.state_dir.absolute() / AGENTS / agent
        self._option_files = {
            name: beside(config, Path(name)) for name in option_files(self._settings.options)
        }
        self._plain: set[Path] = set()
        self._agents_secrets: set[Path] = set()

    def load_message(self) -> Load:
        """The first message for a new worker. The secrets are read afresh."""
        config, settings = self._config, self._settings
        return Load(
            agent=self._agent,
            handler=settings.handler,
            config_folder=str(config.folder),
            own_folder=str(self._own_folder),
            home=os.path.expanduser("~"),  # noqa: PTH111 (Path's would raise)
            options=settings.options,
            secrets={
                name: self._secret(path)
                for name, path in self._option_files.items()
                if path not in self._plain
            },
            log_level=config.log_level,
            as_asker=list(settings.as_asker),
            has_documents=bool(settings.documents),
            policy=self._policy() if self._confined else None,
        )

    def take_as_plain(self, names: Collection[str]) -> bool:
        """Let the agent open these files of its options itself. Returns whether that changes anything.

        Only the options model can tell `token_file`, which fills `token`, from a path called `prompt_file`.
        That is the agent's code, so each such file counts as a secret until a worker has said otherwise.
        """
        before = len(self._plain)
        self._plain |= {path for name, path in self._option_files.items() if name in names}
        return len(self._plain) > before

    def _secret(self, path: Path) -> Secret:
        # The agent can put a link to any file in its own folder, so the bridge must not read there for it.
        if Path(os.path.realpath(self._own_folder)) in folders_to(path):
            return Secret(own_path=str(path))
        return _read_secret(path)

    def _policy(self) -> Policy:
        places = list(self._places())
        policy = Policy.of(places)
        # A link in a folder that the agent can write must not lead it anywhere else.
        wanted = (Path(os.path.realpath(beside(self._config, path))) for path in self._settings.writable)
        writable: list[tuple[Path, PlaceKind]] = [
            (path, "writable") for path in wanted if policy.kind_of(path) == "config folder"
        ]
        return Policy.of(places + writable) if writable else policy

    def _places(self) -> Iterator[tuple[Path, PlaceKind]]:
        """Each path that the policy treats specially, with its kind. For one file, the first counts."""
        config = self._config
        yield config.state_dir, "state"
        yield self._own_folder, "own"
        yield from ((path, "state") for path in self._own_folder.parent.glob("*") if path.is_symlink())
        yield config.path, "config"
        if credentials := os.environ.get("CREDENTIALS_DIRECTORY"):
            yield Path(credentials), "credentials"
            # The shipped unit closes systemd's own folder, so that /run need not be allowed entry by entry.
            if os.access(grants.SYSTEMD_CREDENTIALS, os.X_OK):
                yield grants.SYSTEMD_CREDENTIALS, "credentials"
        yield from ((path, "secret") for path in self._secret_files())
        if os.geteuid() == 0:
            yield from ((path, "disk") for path in Path("/dev").glob("*") if path.is_block_device())
        yield config.folder, "config folder"
        yield from ((path, "installation") for path in _installation())
        yield from ((path, "installation") for path in _code_elsewhere(config))

    def _secret_files(self) -> Iterator[Path]:
        """The secret files of the bridge and of all agents, except those that this agent may open."""
        bridges, agents = self._config.secret_files
        yield from bridges
        own = os.path.realpath(self._own_folder)
        # One that has never been a file may be a log to come. One that has may be missing as it is rotated.
        self._agents_secrets |= set(filter(os.path.isfile, agents))
        for path in self._agents_secrets - self._plain:
            if not path.resolve().is_relative_to(own):
                yield path


def clear_temporary_files(config: Config) -> None:
    """Empty each agent's `TMPDIR`. No worker may be running."""
    for agent in config.agents:
        shutil.rmtree(config.state_dir / AGENTS / agent / TEMPORARY, ignore_errors=True)


def _read_secret(path: Path) -> Secret:
    """The content of a secret file, or else the problem with it."""
    exists = os.path.exists(path)  # noqa: PTH110 (Path's raises if we may not look)
    # It may be a log, or a pipe.
    if exists and not (path.is_file() and path.stat().st_size <= _LARGEST_SECRET):
        return Secret(problem="must name a regular file of at most 1 MB", is_hidden=True)
    try:
        return Secret(secret_in(path), is_hidden=True)
    except ValueError as error:
        return Secret(problem=str(error), is_hidden=exists)


def _installation() -> set[Path]:
    """Where Python looks for code, whether or not there is any yet."""
    folders = [sys.prefix, sys.base_prefix, *talkbridge.__path__, *sys.path]
    folders += [site.getusersitepackages()] if site.ENABLE_USER_SITE else []
    return {Path(folder).absolute() for folder in folders}


def _code_elsewhere(config: Config) -> Iterator[Path]:
    """Agents' modules that are only linked into the config's folder, or into the installation."""
    yield from (path for path in config.folder.glob("*.py") if path.is_symlink())
    for settings in config.agents.values():
        package = settings.handler.partition(":")[0].partition(".")[0]
        with suppress(OSError, ValueError, ImportError):
            if (config.folder / package).is_symlink():
                yield config.folder / package
            elif spec := importlib.util.find_spec(package):  # this imports nothing
                module = [spec.origin] if spec.origin and spec.has_location else []
                yield from map(Path, spec.submodule_search_locations or module)
