"""WebDAV's XML: the question about properties, and the answer that lists resources."""

import re
from dataclasses import dataclass
from urllib.parse import unquote
from xml.etree import ElementTree

from talkbridge.talk.client.connection import LARGEST_ANSWER, TalkError
from talkbridge.talk.client.ocs import Transport

NAMESPACES = {
    "d": "DAV:",
    "c": "urn:ietf:params:xml:ns:caldav",
    "nc": "http://nextcloud.com/ns",
    "oc": "http://owncloud.org/ns",
    "s": "http://sabredav.org/ns",
}
NOT_NEXTCLOUDS = "the answer is not Nextcloud's: a proxy may not let PROPFIND through"

_XMLNS = " ".join(f'xmlns:{prefix}="{uri}"' for prefix, uri in NAMESPACES.items())
# XML forbids these, and Nextcloud sends them all the same if an event has one.
_CONTROLS = re.compile(rb"[\x00-\x08\x0b\x0c\x0e-\x1f]|\xef\xbf[\xbe\xbf]")


@dataclass(frozen=True, slots=True)
class DavResource:
    """One resource of an answer. A property is named with a prefix from `NAMESPACES`, as in `d:getetag`."""

    element: ElementTree.Element

    @property
    def path(self) -> str:
        """Its address as a `Transport` takes it: quoted, and without the folder that Nextcloud is in."""
        return local_path(self.element.findtext("d:href", "", NAMESPACES))

    @property
    def name(self) -> str:
        return unquote(self.path.rstrip("/").rpartition("/")[2])

    def text(self, name: str) -> str:
        """The property's text, which is empty if the resource has none."""
        return self.element.findtext(f".//{name}", "", NAMESPACES)

    def find(self, name: str) -> list[ElementTree.Element]:
        return self.element.findall(f".//{name}", NAMESPACES)


def local_path(href: str) -> str:
    """An address that the server gave, from `/remote.php/` on."""
    return "/remote.php/" + href.partition("/remote.php/")[2]


def xml_body(root: str, content: str) -> bytes:
    """An XML document that may use the prefixes in `NAMESPACES`. The content must be escaped already."""
    return f"<{root} {_XMLNS}>{content}</{root}>".encode()


def props(*names: str) -> str:
    return f"<d:prop>{''.join(f'<{name}/>' for name in names)}</d:prop>"


def parse_xml(body: bytes) -> ElementTree.Element:
    """Raises `TalkError` if the body is not XML."""
    try:
        return ElementTree.fromstring(_CONTROLS.sub(b" ", body))
    except ElementTree.ParseError:
        raise TalkError(NOT_NEXTCLOUDS) from None


async def query_resources(
    transport: Transport,
    method: str,
    path: str,
    body: bytes,
    *,
    depth: int = 0,
    largest: int = LARGEST_ANSWER,
) -> list[DavResource]:
    """Send a PROPFIND, REPORT or SEARCH, and return the resources of its answer. Raises `TalkError`."""
    headers = {"Depth": str(depth), "Content-Type": "application/xml"}
    answer = await transport.request(method, path, body=body, headers=headers, largest=largest)
    root = parse_xml(answer.body)
    if root.tag != "{DAV:}multistatus":
        raise TalkError(NOT_NEXTCLOUDS)
    return [DavResource(response) for response in root.findall("d:response", NAMESPACES)]


async def propfind(transport: Transport, path: str, *names: str, depth: int = 0) -> list[DavResource]:
    """The resource with these properties and, at depth 1, its children. Empty if there is no such thing."""
    try:
        return await query_resources(
            transport, "PROPFIND", path, xml_body("d:propfind", props(*names)), depth=depth
        )
    except TalkError as error:
        if error.status == 404:
            return []
        raise
