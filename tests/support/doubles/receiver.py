"""A webhook bot's end of the line, on a free loopback port."""

import socketserver
import threading
from email.message import Message
from http.server import BaseHTTPRequestHandler
from typing import NamedTuple


class Received(NamedTuple):
    path: str
    headers: Message
    body: str


class Receiver:
    """Keeps each call, and runs `during` while Talk waits for the answer."""

    def __init__(self, during=lambda: None):
        calls = self.calls = []

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = self.rfile.read(int(self.headers["Content-Length"]))
                calls.append(Received(self.path, self.headers, body.decode()))
                during()
                self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n")

        self._server = socketserver.TCPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_address[1]}/hook"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()
