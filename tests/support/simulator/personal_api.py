"""The DAV of a person's own files and calendars, for requests that bear their token.

It is the one that `Dialogue` uses. Its files are apart from those that people share in rooms.
"""

import httpx
from starlette.requests import Request
from starlette.responses import Response

from tests.support.simulator.calls import OCS, Answer, Call, Endpoint, Endpoints

DAV = "/remote.php/dav"

endpoints = Endpoints(
    Endpoint(method, DAV + "/{rest:path}", "personal", lambda _: Response(status_code=404))
    for method in ("PROPFIND", "REPORT", "SEARCH", "GET", "PUT", "POST", "DELETE", "MKCALENDAR")
)


@endpoints.on("GET", OCS + "/search/providers", "personal")
def search_providers(call: Call) -> Answer:
    return Answer([{"id": "files"}])


def answer_dav(call: Call, request: Request) -> Response:
    url = httpx.URL("http://simulator", raw_path=request.scope["raw_path"])
    sent = httpx.Request(request.method, url, headers=request.headers.raw, content=call.body)
    answer = call.talk.dav.handle(call.user.cloud, sent)
    return Response(answer.content, answer.status_code, answer.headers)
