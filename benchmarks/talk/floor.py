"""The floor: one long poll for each room, an echo, and nothing stored. Its argument is a JSON file."""

import asyncio
import json
import ssl
import sys
from pathlib import Path

import httpx


async def echo(url: str, user: str, password: str, room: str, tls: ssl.SSLContext) -> None:
    chat = f"{url}/ocs/v2.php/apps/spreed/api/v1/chat/{room}"
    headers = {"OCS-APIRequest": "true", "Accept": "application/json"}
    # A client for each room, because one pool of many connections is slow.
    http = httpx.AsyncClient(auth=(user, password), headers=headers, timeout=60, verify=tls, trust_env=False)
    cursor = "0"
    while True:
        query = {"lookIntoFuture": "1", "lastKnownMessageId": cursor, "timeout": "30", "setReadMarker": "0"}
        response = await http.get(chat, params=query)
        if response.status_code == 304:
            continue
        cursor = response.raise_for_status().headers["X-Chat-Last-Given"]
        for message in response.json()["ocs"]["data"]:
            if message["actorId"] != user and not message["systemMessage"]:
                await http.post(chat, data={"message": message["message"], "replyTo": message["id"]})


async def main(url: str, user: str, password: str, rooms: list[str]) -> None:
    tls = ssl.create_default_context()
    await asyncio.gather(*(echo(url, user, password, room, tls) for room in rooms))


if __name__ == "__main__":
    asyncio.run(main(**json.loads(Path(sys.argv[1]).read_text())))
