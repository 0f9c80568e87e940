"""A real MCP server for the tests. Its first argument is a folder, where it records its calls in `calls`.

It reads `variant` there at each listing. With a second argument, a socket's descriptor, it serves HTTP.
"""

import base64
import os
import socket
import sys
from pathlib import Path

import anyio
from mcp import stdio_server, types
from mcp.server import Server

FOLDER = Path(sys.argv[1])
HINTS = {"look": {"read_only_hint": True}, "burn": {"destructive_hint": True}}
NAMES = ["look", "buy", "burn", "fail", "hang", "die", "picture", "essay", "env"]


def variant():
    return (FOLDER / "variant").read_text() if (FOLDER / "variant").exists() else ""


async def list_tools(context, parameters):
    if variant() == "deaf":
        await anyio.sleep_forever()
    properties = {"item": {"type": "string"}}
    buy = {
        "properties": properties | {"count": {"default": 2 if variant() == "bulk" else 1}},
        "required": ["item"],
    }
    tools = [
        types.Tool(
            name=name,
            input_schema={"type": "object", **(buy if name == "buy" else {"properties": properties})},
            annotations=types.ToolAnnotations(**HINTS.get(name, {})),
        )
        for name in NAMES + ["new"] * (variant() == "more")
    ]
    return types.ListToolsResult(tools=tools)


async def call_tool(context, call):
    with (FOLDER / "calls").open("a") as calls:
        print(call.name, *(call.arguments or {}).values(), file=calls)
    if call.name == "hang":
        await anyio.sleep_forever()
    if call.name == "die":
        os._exit(1)
    texts = {"fail": "no such branch", "essay": "a" + "x" * 99_998 + "z", "env": repr(dict(os.environ))}
    if variant() == "refused":
        texts["fail"] = (
            "SHA is empty, possible dubious ownership in the repository at /srv/a.git.\n  Run this"
        )
    content = [types.TextContent(text=texts.get(call.name, f"raw output of {call.name}"))]
    if call.name == "picture":
        content.append(types.ImageContent(data=base64.b64encode(b"PNG").decode(), mime_type="image/png"))
        pdf = types.BlobResourceContents(
            uri="file:///a/My%20bill.pdf", blob="UERG", mime_type="application/pdf"
        )
        content.append(types.EmbeddedResource(resource=pdf))
        return types.CallToolResult(content=content[1:])
    return types.CallToolResult(content=content, is_error=call.name == "fail")


server = Server("shop", on_list_tools=list_tools, on_call_tool=call_tool)


async def serve_stdio():
    async with stdio_server() as (read, write):
        await server.run(read, write, server.create_initialization_options())


def serve_http(descriptor):
    import uvicorn
    from starlette.responses import Response

    inner = server.streamable_http_app()

    async def app(scope, receive, send):
        headers = dict(scope.get("headers", []))
        if scope["type"] == "http" and headers.get(b"authorization") != b"Bearer t0ken":
            await Response(status_code=401)(scope, receive, send)
        elif headers.get(b"mcp-name") == b"burn":  # as a proxy that gives up would
            await Response(status_code=504)(scope, receive, send)
        else:
            await inner(scope, receive, send)

    uvicorn.Server(uvicorn.Config(app, log_level="critical")).run([socket.socket(fileno=descriptor)])


if __name__ == "__main__":
    (FOLDER / "pid").write_text(str(os.getpid()))
    if len(sys.argv) > 2:
        serve_http(int(sys.argv[2]))
    else:
        anyio.run(serve_stdio)
