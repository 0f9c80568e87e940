"""Echoes a message or, given JSON, times searches beside bare requests."""

import json
import random
import time
from statistics import median

import httpx

from benchmarks.documents.corpus import sentence
from talkbridge import Request


async def answer(request: Request) -> str:
    if not request.text.startswith("{"):
        return f"echo {request.text}"
    settings, draw = json.loads(request.text), random.Random(3)
    searches, bare, found = [], [], 0
    async with httpx.AsyncClient(auth=tuple(settings["auth"]), trust_env=False, timeout=60) as http:
        for _ in range(settings["repeats"]):
            question, started = sentence(draw, 8), time.monotonic()
            found += bool(await request.documents.asearch(question))
            searches.append((between := time.monotonic()) - started)
            (await http.request("PROPFIND", settings["file"], headers={"Depth": "0"})).raise_for_status()
            bare.append(time.monotonic() - between)
    return json.dumps({"search": median(searches), "bare": median(bare), "found": found})
