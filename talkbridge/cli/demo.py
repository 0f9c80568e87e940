"""`talkbridge demo`: its options, and the tour that it prints."""

import sys
from typing import Annotated, Any

import typer
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from talkbridge.common.styles import BuiltInStyle

SAMPLE = "talkbridge.agents.sample:sample"

_INTRODUCTION = """\
This is the real bridge and a sample agent, in a simulated Talk room. You are {you}, who may
approve. bob is a member who may only ask. Type these in turn:
"""
_TOURS: dict[BuiltInStyle, str] = {
    "chat": """\
  status                 the agent finds a fault, and proposes a fix
  bob: 👍                does not count. You can type +1 for 👍
  👍                     it runs and is verified, and the proposal is edited to say so
  logs                   the agent asks which, and offers choices
  1                      it sends a file
  wipe the cache         a destructive action takes more than a 👍:
  /reply go 2 wipe it    a reply to the proposal, with its phrase
""",
    "snag": """\
  status                 the agent finds a fault, and proposes a fix
  bob: go 1              refused, so the proposal is posted again
  go 1                   it runs, and is verified
  wipe the cache         a destructive action gets a decision card
  /reply go 2 wipe it    which takes a reply to that card, with its phrase
""",
}
_OWN_AGENT = """\
This is the real bridge and {handler}, in a simulated Talk room. You are {you}.
An action that you approve really runs.
"""


def demo(
    handler: Annotated[
        str, typer.Option(metavar="MODULE:NAME", help="Your own agent, from this folder.", show_default=False)
    ] = SAMPLE,
    option: Annotated[
        list[str] | None, typer.Option(metavar="KEY=VALUE", help="One of its options. A list is [a, b].")
    ] = None,
    approver: Annotated[
        list[str] | None,
        typer.Option(metavar="ID", help="Who may approve; you are the first. Default: alice."),
    ] = None,
    style: Annotated[BuiltInStyle, typer.Option(help="chat for people, or snag for the Snag app.")] = "chat",
) -> None:
    """Chat with an agent in a simulated Talk room. It needs no config, and keeps nothing."""
    from talkbridge.cli.console import HELP, open_console
    from talkbridge.cli.screen import Screen
    from talkbridge.cli.trial import log_only_errors
    from talkbridge.processes.confinement import support

    log_only_errors()
    approvers = [name.strip() for names in approver or ["alice"] for name in names.split(",")]
    # Redrawing would wipe what an author's own agent prints, such as a traceback.
    screen = Screen(redraws=handler == SAMPLE and sys.stdout.isatty())
    with open_console(handler, dict(map(_parse_option, option or ())), approvers, style, screen) as console:
        if handler == SAMPLE:
            screen.say(_INTRODUCTION.format(you=approvers[0]))
            screen.say(_TOURS[style])
            screen.say("/help lists the rest. Ctrl-D leaves.")
        else:
            screen.say(_OWN_AGENT.format(handler=handler, you=approvers[0]))
            screen.say(HELP)
        if verdict := support().verdict:
            screen.say(f"On this machine the agent is {verdict}.")
        console.run()


def _parse_option(text: str) -> tuple[str, Any]:
    """The key and the value of `KEY=VALUE`. A value in brackets or braces is read as YAML."""
    key, equals, value = text.partition("=")
    if not equals:
        raise typer.BadParameter("write KEY=VALUE", param_hint="--option")
    try:
        return key, YAML(typ="base").load(value) if value.startswith(("[", "{")) else value
    except YAMLError:
        raise typer.BadParameter(f"{key}: check its brackets and quotes", param_hint="--option") from None
