"""One server under `mcp:`, and the level that each of its tools gets."""

from fnmatch import fnmatchcase
from typing import Annotated, Literal, Self, get_args

from pydantic import BaseModel, DirectoryPath, model_validator

from talkbridge.agents.approval_options import ApprovalOptions
from talkbridge.agents.commands.lines import CommandLine
from talkbridge.agents.keys import ApiKey
from talkbridge.common.fields import Duration, MayBeEmpty, SecretFile, WebAddress

Level = Literal["free", "routine", "consequential", "destructive", "hidden"]
LEVELS: tuple[Level, ...] = get_args(Level)
"""From the loosest to the strictest."""


class ServerOptions(ApprovalOptions, BaseModel):
    """How one MCP server is started or reached, and what its tools need."""

    command: CommandLine | None = None
    env: Annotated[dict[str, str], MayBeEmpty] = {}
    env_files: Annotated[dict[str, SecretFile], MayBeEmpty] = {}
    """Variables whose values are secret, each with the file that holds it."""
    cwd: DirectoryPath | None = None
    url: WebAddress | None = None
    token: ApiKey | None = None
    tools: Annotated[dict[str, Level], MayBeEmpty] = {}
    trust_hints: bool = False
    sees_personal: bool = False
    """Whether its free tools may be given a person's own data without asking them."""
    timeout: Duration = 120

    @model_validator(mode="after")
    def _has_one_transport(self) -> Self:
        if bool(self.command) == bool(self.url):
            raise ValueError(
                "give either `command`, as in [mcp-server-git, --repository, /srv/repo], or `url`"
            )
        if self.url and (self.env or self.env_files or self.cwd):
            raise ValueError("`env`, `env_files` and `cwd` go with `command`. A `url` takes `token_file`")
        if self.command and self.token:
            raise ValueError("`token_file` goes with `url`. A `command` gets its secrets from `env_files`")
        return self

    def level(self, tool: str, *, read_only: bool = False, destructive: bool = False) -> Level:
        """The level of a tool. The hints are the server's own, so they count only if `tools` is silent."""
        if tool in self.tools:
            return self.tools[tool]
        if matched := [level for pattern, level in self.tools.items() if fnmatchcase(tool, pattern)]:
            return max(matched, key=LEVELS.index)
        if destructive:
            return "destructive"
        return "free" if read_only and self.trust_hints else "consequential"

    def possible_levels(self) -> set[Level]:
        """The levels that its tools could have, known without asking the server, which may be down."""
        unnamed: set[Level] = set() if "*" in self.tools else {"consequential", "destructive"}
        return {*self.tools.values(), *unnamed}
