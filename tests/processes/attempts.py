"""Things to try on a file or a process. An agent imports it, and it runs as a command and an MCP server."""

import errno
import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
from pathlib import Path


def _read_link(path):
    Path("link").unlink(missing_ok=True)
    Path("link").symlink_to(path)
    Path("link").read_bytes()


def _replace(path):
    Path("mine").write_text("mine")
    Path("mine").replace(path)


def _by_descriptor(change):
    def attempt(path):
        descriptor = os.open(path, os.O_PATH)
        try:
            change(descriptor)
        finally:
            os.close(descriptor)

    return attempt


def _fchmod(path):
    with Path(path).open() as file:
        os.fchmod(file.fileno(), 0o666)


def _add_beside(path):
    Path(f"{path}.{os.getpid()}").write_text("new")


def _move_folder(path):
    folder = Path(path).parent
    folder.rename(f"{folder}-moved").rename(folder)


def _hard_link(path):
    os.link(path, "hard")
    Path("hard").unlink()


def _use_own_folder(folder):
    with tempfile.NamedTemporaryFile() as temporary:
        places = [Path.cwd(), Path.home(), Path(temporary.name).parents[1]]
    if places != [Path(folder)] * 3:
        raise OSError(errno.EINVAL, str(places))


ATTEMPTS = {
    "read": lambda path: Path(path).open("rb").close(),
    "read through a link": _read_link,
    "read through /proc": lambda path: Path(f"/proc/self/root{path}").read_bytes(),
    "reopen": _by_descriptor(lambda descriptor: Path(f"/proc/self/fd/{descriptor}").read_bytes()),
    "append": lambda path: Path(path).open("a").close(),
    "truncate": lambda path: os.truncate(path, 1),
    "empty while reading": lambda path: os.close(os.open(path, os.O_RDONLY | os.O_TRUNC)),
    "empty with no mode": lambda path: os.close(os.open(path, os.O_ACCMODE | os.O_TRUNC)),
    "chmod": lambda path: Path(path).chmod(0o666),
    "chmod by a relative path": lambda path: Path(os.path.relpath(path)).chmod(0o666),
    "chmod by descriptor": _fchmod,
    "chmod through /proc": _by_descriptor(
        lambda descriptor: Path(f"/proc/self/fd/{descriptor}").chmod(0o666)
    ),
    "chmod its folder": lambda path: Path(path).parent.chmod(0o777),
    "chown": lambda path: os.chown(path, os.getuid(), os.getgid()),
    "touch": lambda path: os.utime(path, (0, 0)),
    "hard link": _hard_link,
    "add a file beside": _add_beside,
    "move its folder": _move_folder,
    "replace": _replace,
    "delete": lambda path: Path(path).unlink(),
    "follow": lambda path: Path(path).readlink(),
    "signal": lambda pid: os.kill(int(pid), signal.SIGCONT),
    "connect": lambda port: socket.create_connection(("127.0.0.1", int(port))).close(),
    "run": lambda program: subprocess.run([program], check=True),
    "use own folder": _use_own_folder,
}


def attempt_all(wanted):
    """Takes JSON pairs of an attempt and its subject. Gives "ok" or the error's name for each, as JSON."""
    outcomes = []
    for name, subject in json.loads(Path(wanted).read_text()):
        try:
            ATTEMPTS[name](subject)
        except OSError as error:
            outcomes.append(errno.errorcode[error.errno])
        else:
            outcomes.append("ok")
    return " ".join(outcomes)


def serve_mcp():
    """Without the SDK, which takes seconds to import."""
    for request in map(json.loads, sys.stdin):
        match request.get("method"):
            case "initialize":
                about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "attempts", "version": "1"}}
                answer = {"result": {"protocolVersion": request["params"]["protocolVersion"], **about}}
            case "tools/list":
                answer = {"result": {"tools": [{"name": "server", "inputSchema": {"type": "object"}}]}}
            case "tools/call":
                text = f"{attempt_all(os.environ['WANTED'])} {os.environ['KEY']}"
                answer = {"result": {"content": [{"type": "text", "text": text}]}}
            case _:
                answer = {"error": {"code": -32601, "message": "no such method"}}
        if "id" in request:
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer}), flush=True)


if __name__ == "__main__":
    print(attempt_all(sys.argv[1])) if sys.argv[1:] else serve_mcp()
