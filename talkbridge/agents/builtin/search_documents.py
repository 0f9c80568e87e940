"""`search_documents`: searches the team's documents again, in the model's own words."""

from pydantic import Field

from talkbridge.agents.builtin.tool import Arguments, BuiltinTool, ToolContext


class _DocumentSearch(Arguments):
    words: str = Field(min_length=1)


async def _search(context: ToolContext, arguments: _DocumentSearch) -> str:
    assert context.passages
    return await context.passages.search(arguments.words)


SEARCH_DOCUMENTS = BuiltinTool(
    "search_documents",
    "Search the team's documents, with words that they would use.",
    _DocumentSearch,
    _search,
    listed_as=None,
    granted=lambda settings: settings.has_documents,
    repeatable=True,
)
