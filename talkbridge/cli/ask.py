"""`talkbridge ask`."""

import json
import os
import sys
from base64 import b64decode, b64encode
from contextlib import suppress
from pathlib import Path
from typing import Annotated, NamedTuple, NoReturn, Self

import typer

from talkbridge.access.lists import ANY_GROUP, as_listed, may_ask
from talkbridge.cli import service, transient
from talkbridge.cli.options import ConfigOption
from talkbridge.cli.owner import as_owner, check_install_readable
from talkbridge.common.people import EVERYONE
from talkbridge.common.settings import suggest
from talkbridge.config import Config, NextcloudConfig, find_config, load_config
from talkbridge.config.values import is_group


class Question(NamedTuple):
    agent: str
    text: str
    user: str
    files: dict[str, bytes]

    def dump(self) -> bytes:
        files = {name: b64encode(content).decode() for name, content in self.files.items()}
        return json.dumps([self.agent, self.text, self.user, files]).encode()

    @classmethod
    def load(cls, data: bytes) -> Self:
        agent, text, user, files = json.loads(data)
        return cls(agent, text, user, {name: b64decode(content) for name, content in files.items()})


def ask(
    agent: Annotated[str, typer.Argument(help="Its name in the config.")],
    text: Annotated[list[str], typer.Argument(help="What to ask.")],
    user: Annotated[
        str | None, typer.Option(metavar="ID", help="Who asks. Default: the agent's first user.")
    ] = None,
    file: Annotated[list[Path] | None, typer.Option(metavar="PATH", help="Attach a file.")] = None,
    config: ConfigOption = None,
) -> None:
    """Ask one of the config's agents, with no Nextcloud and a throwaway state. No action runs.

    The answer goes to standard output, and the rest to standard error. Exits 1 if the agent failed.
    """
    from talkbridge.cli.trial import read_file

    loaded = load_config(find_config(config), secrets=False)
    if agent not in loaded.agents:
        raise typer.BadParameter(f"no agent named {agent}; {suggest(agent, loaded.agents)}")
    settings = loaded.agents[agent]
    user = user or next(
        (one for one in settings.users + (settings.approvers or ()) if one != EVERYONE and not is_group(one)),
        "alice",
    )
    user = as_listed(user, loaded) or user
    if not may_ask(user, ANY_GROUP, settings):
        raise typer.BadParameter(f"{user} is not one of agents.{agent}.users")
    largest = (loaded.nextcloud or NextcloudConfig.model_construct()).max_attachment_size  # type: ignore[call-arg]
    files = {path.name: read_file(path, largest) for path in file or ()}
    if len(files) < len(set(file or ())):
        raise typer.BadParameter("two of the files have the same name: rename one")

    question = Question(agent, " ".join(text), user, files)
    if service.runs(loaded.path):
        raise typer.Exit(transient.run_as_service("ask-here", question.dump()))
    _answer(loaded, question)


def ask_here(config: ConfigOption = None) -> NoReturn:
    """What `ask` runs under the service's settings. The question is piped in, with its files."""
    _answer(load_config(find_config(config), secrets=False), Question.load(sys.stdin.buffer.read()))


def _answer(config: Config, question: Question) -> NoReturn:
    from talkbridge.cli.trial import log_only_errors
    from talkbridge.testing import Dialogue

    log_only_errors()
    with as_owner(config.state_dir):
        check_install_readable()
        # Without it the agent's folder would be a throwaway, and /tmp would be closed to new files.
        with suppress(OSError):
            config.state_dir.mkdir(0o700, parents=True, exist_ok=True)
        _check_tokens(config, question.agent)
        with Dialogue.of_config(config, question.agent, question.user) as dialogue:
            exchange = dialogue.say(question.text, user=question.user, files=question.files)
    asides = (
        [f"({step})" for step in exchange.steps] + exchange.confirmations + exchange.cards + exchange.notices
    )
    asides += [f"(file: {sent.name})" for sent in exchange.files]
    for proposal in exchange.proposals:
        asides += [proposal.text, "(Not run: nothing can be approved here. Try `talkbridge demo --handler`.)"]
    for aside in asides:
        print(aside, file=sys.stderr)
    print(exchange.reply or "")
    raise typer.Exit(int(exchange.failed))


def _check_tokens(config: Config, agent: str) -> None:
    """Refuse an unconfined agent that could read people's tokens in the real state."""
    from talkbridge.common.clock import Clock
    from talkbridge.personal.exposure import check_tokens_are_safe
    from talkbridge.runner import Workers
    from talkbridge.store import Store
    from talkbridge.store.folder import CONNECTIONS

    if os.path.exists(config.state_dir / CONNECTIONS):  # noqa: PTH110 (a closed folder must not raise)
        alone = config.model_copy(update={"agents": {agent: config.agents[agent]}})
        with Store(config.state_dir) as store:
            check_tokens_are_safe(config, store, Workers(alone, Clock(), store.memories).exposed())
