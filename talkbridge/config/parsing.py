"""Parses the config's YAML. Every scalar stays text, so that a token such as 01234567 is never a number."""

from typing import Any

from ruamel.yaml import YAML, MappingNode, Node, ScalarNode, SequenceNode
from ruamel.yaml.error import YAMLError


class Malformed(Exception):
    """A YAML error and its line number. The message never quotes the line, which may hold a secret."""

    def __init__(self, line: int, problem: str) -> None:
        super().__init__(problem)
        self.line = line


def read(content: bytes) -> dict[str, Any]:
    """The file as a dict, without the top-level `x-` keys, which only hold anchors. Raises `Malformed`."""
    try:
        mapping = _plain(root) if (root := _root(content)) else None
    except YAMLError as error:
        raise _syntax_problem(content, error) from None
    except RecursionError:
        raise Malformed(1, "an anchor is used inside itself: move the `*name` out of its `&name`") from None
    if not isinstance(mapping, dict):
        raise Malformed(1, "the file has no `key: value` lines: see `talkbridge init`")
    return {key: value for key, value in mapping.items() if not key.startswith("x-")}


def line_of(content: bytes, key: tuple[str | int, ...]) -> int:
    """The line where the key is written, or its nearest parent's if the file does not have it."""
    node, line = _root(content), 1
    for part in key:
        if isinstance(node, MappingNode) and part in (entries := _entries(node)):
            name, node = entries[str(part)]
            line = _line(name)
        elif isinstance(node, SequenceNode) and isinstance(part, int) and part < len(node.value):
            node = node.value[part]
            line = _line(node)
        else:
            break
    return line


def _root(content: bytes) -> Node | None:
    """The root node of the file's one document. An empty document, as after a stray `---`, is ignored."""
    documents: list[Node] = [node for node in YAML(typ="base").compose_all(content) if node.value]
    if len(documents) > 1:
        raise Malformed(_line(documents[1]), "a `---` above this line starts a second document: remove it")
    return documents[0] if documents else None


def _plain(node: Node) -> Any:
    if isinstance(node, MappingNode):
        return {key: _plain(value) for key, (_, value) in _entries(node).items()}
    if isinstance(node, SequenceNode):
        return [_plain(item) for item in node.value]
    return node.value


def _entries(mapping: MappingNode) -> dict[str, tuple[Node, Node]]:
    """The key node and value node for each key. The mapping's own keys win over those merged in by `<<`."""
    entries: dict[str, tuple[Node, Node]] = {}
    for name, value in mapping.value:
        if not isinstance(name, ScalarNode):
            raise Malformed(_line(name), "YAML reads these brackets as keys: put quotes around the value")
        if name.value in entries:
            raise Malformed(_line(name), "this key is already set above: keep one of the two")
        entries[name.value] = name, value
    if "<<" in entries:
        name, value = entries.pop("<<")
        for merged in value.value if isinstance(value, SequenceNode) else [value]:
            if not isinstance(merged, MappingNode):
                raise Malformed(_line(name), "`<<` merges keys: write `<<: *name`, below their `&name`")
            entries |= {key: nodes for key, nodes in _entries(merged).items() if key not in entries}
    return entries


def _line(node: Any) -> int:
    return int(node.start_mark.line) + 1


def _syntax_problem(content: bytes, error: YAMLError) -> Malformed:
    """Turn the parser's error into advice for the likeliest mistake."""
    mark, reason = getattr(error, "problem_mark", None), str(getattr(error, "problem", ""))
    if not mark:
        return Malformed(1, "the file is not UTF-8 text, or has a control character: save it as UTF-8")
    if "'\\t'" in reason:
        problem = "YAML does not allow a tab here: use spaces"
    elif "'`'" in reason:
        problem = "YAML does not allow a backtick here: remove the ``` lines, or put quotes around the value"
    elif "'@'" in reason:
        problem = 'YAML needs quotes around a value that starts with @, as in "@daily"'
    elif "alias" in f"{reason} {getattr(error, 'context', '')}":
        problem = 'no `&name` above matches this `*`: if it starts a value, add quotes, as in "*/5 * * * *"'
    elif "\N{NO-BREAK SPACE}".encode() in b"".join(content.splitlines()[: mark.line + 1][-2:]):
        problem = "this line or the one before has a no-break space, as pasted text can: retype its spaces"
    else:
        problem = (
            "not valid YAML: check the indentation and brackets here and on the line before, "
            "and put quotes around a value that has `: ` in it"
        )
    return Malformed(mark.line + 1, problem)
