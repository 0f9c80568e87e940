"""The tools of MCP servers. The options load without the SDK, which is imported only for a server."""
