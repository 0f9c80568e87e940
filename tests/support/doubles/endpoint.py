"""A scripted OpenAI-compatible server on loopback, and a way to ask an agent with no core in between."""

import json
import re
import threading
from contextlib import asynccontextmanager, nullcontext
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from talkbridge import Failed, Request, Step, ToolRound
from talkbridge.agents import openai
from talkbridge.language import english
from tests.support.saying import failure


@dataclass
class Raw:
    body: object
    status: int = 200
    headers: dict = field(default_factory=dict)


def says(text, finish="stop", **message):
    return Raw(
        {
            "id": "1",
            "object": "chat.completion",
            "created": 1,
            "model": "whatever",
            "choices": [
                {
                    "index": 0,
                    "message": {"role": "assistant", "content": text, **message},
                    "finish_reason": finish,
                }
            ],
            "usage": {"prompt_tokens": 12, "completion_tokens": 3, "total_tokens": 15},
        }
    )


def calls(*tools, reason=None, finish="tool_calls"):
    """Each is a tool's name, or its name and its arguments."""
    pairs = [(tool, {}) if isinstance(tool, str) else tool for tool in tools]
    made = [
        {"id": f"call{index}", "type": "function", "function": {"name": name, "arguments": json.dumps(given)}}
        for index, (name, given) in enumerate(pairs)
    ]
    return says(reason, finish, tool_calls=made)


def refuses(status, message, **headers):
    return Raw({"error": {"message": message}}, status, headers)


def without_headings(content):
    return re.sub(r"(?m)^The request, from .*:\n", "", content) if isinstance(content, str) else content


class Endpoint(ThreadingHTTPServer):
    """It gives the answers of `script` in turn, and then those of `usual`, which takes the request's body."""

    request_queue_size = 64

    def __init__(self, port=0):
        super().__init__(("127.0.0.1", port), _Handler)
        self.pages = {}  # what any other GET is answered with, by path
        self.script, self.bodies, self.requests = [], [], []
        self.listing = Raw({"data": [{"id": "small"}]})
        self.usual = lambda body: says("Finished.")
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.options = {"base_url": self.url, "model": "small"}
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    @property
    def sent(self):
        """The last request's messages, without the lines that say who asked when."""
        return [(each["role"], without_headings(each.get("content"))) for each in self.bodies[-1]["messages"]]

    @property
    def results(self):
        return [text for role, text in self.sent if role == "tool"]

    @property
    def tools(self):
        return [tool["function"]["name"] for tool in self.bodies[-1].get("tools", [])]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.bodies.append(body)
        self.server.requests.append(self)
        self._send(self.server.script.pop(0) if self.server.script else self.server.usual(body))

    def do_GET(self):
        self.server.requests.append(self)
        self._send(
            self.server.listing
            if self.path == "/v1/models"
            else self.server.pages.get(self.path, Raw("Not found", 404))
        )

    def _send(self, answer):
        is_text = isinstance(answer.body, str)
        self.send_response(answer.status)
        self.send_header("Content-Type", "text/html" if is_text else "application/json")
        for name, value in answer.headers.items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        self.wfile.write((answer.body if is_text else json.dumps(answer.body)).encode())

    def log_message(self, *_):
        pass


@asynccontextmanager
async def running(agent):
    """Takes an agent, or the options of the ready-made one."""
    if isinstance(agent, dict):
        agent = openai.build(openai.options.model_validate(agent))
    async with agent.lifespan() if agent.lifespan else nullcontext():
        yield agent


def in_english(output):
    if isinstance(output, Step):
        return Step(in_english(output.text))
    return english(output)


async def ask(agent, text="hello", **request):
    """The outputs. A failure ends them, as text."""
    outputs = []
    try:
        async for output in agent.handler(Request(text, **{"user": "alice"} | request)):
            if not isinstance(output, ToolRound):  # the history's tests look at those
                outputs.append(in_english(output))
    except Failed as failed:
        outputs.append(failure(f"{failed}{failed.__cause__ or ''}"))  # a cause would be kept for the admin
    return outputs
