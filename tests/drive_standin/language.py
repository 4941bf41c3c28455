"""Drive's two small languages: `q` searches and `fields` masks."""

import functools
import json
import re

from tests.drive_standin.wire import Refusal

_WORD = re.compile(r"""\s*('(?:[^'\\]|\\['\\])*'|!=|[()=]|\w+)""")


class Search:
    """`matches` tests a file. `parents` holds the only folders that can match, or None for any."""

    def __init__(self, text):
        self._words = []
        position, text = 0, text.rstrip()
        while position < len(text):
            found = _WORD.match(text, position) or _bad("q")
            self._words.append(found[1])
            position = found.end()
        self._words.reverse()
        self.matches, self.parents = self._any() if self._words else (lambda file: True, None)
        if self._words:
            _bad("q")

    def _next(self):
        return self._words.pop() if self._words else _bad("q")

    def _take(self, word):
        return bool(self._words) and self._words[-1] == word and self._words.pop()

    def _joined(self, word, part):
        parts = [part()]
        while self._take(word):
            parts.append(part())
        return zip(*parts, strict=True)

    def _any(self):
        tests, scopes = self._joined("or", self._all)
        scope = None if None in scopes else set().union(*scopes)
        return (lambda file: any(test(file) for test in tests)), scope

    def _all(self):
        tests, scopes = self._joined("and", self._term)
        return (lambda file: all(test(file) for test in tests)), next(filter(None, scopes), None)

    def _term(self):
        if self._take("not"):
            test, _ = self._term()
            return (lambda file: not test(file)), None
        if self._take("("):
            inner = self._any()
            return inner if self._take(")") else _bad("q")
        left, operator, right = self._next(), self._next(), self._next()
        if (operator, right) == ("in", "parents"):
            parent = _text(left)
            return (lambda file: parent in file["parents"]), {parent}
        if operator not in ("=", "!="):
            _bad("q")
        equal = operator == "="
        if left == "trashed" and right in ("true", "false"):
            return (lambda file: (file["trashed"] == (right == "true")) == equal), None
        if left in ("name", "mimeType"):
            wanted = _text(right).lower()  # Drive ignores case
            return (lambda file: (file[left].lower() == wanted) == equal), None
        return _bad("q")


def _text(word):
    return re.sub(r"\\(.)", r"\1", word[1:-1]) if word.startswith("'") else _bad("q")


def _bad(parameter):
    raise Refusal(400, "invalid", f"Invalid value for {parameter}")


@functools.cache
def discovery():
    """The client library's own description of the API, which decides what a valid request is."""
    from googleapiclient.discovery_cache import get_static_doc

    return json.loads(get_static_doc("drive", "v3"))


@functools.cache
def parse_mask(text, schema):
    words = re.findall(r"[\w*]+|\S", text)[::-1]

    def one(into, properties):
        name = words.pop() if words else _bad("fields")
        if name != "*" and name not in properties:
            raise Refusal(400, "invalidParameter", f"Invalid field selection {name}")
        inner = into.setdefault(name, {})
        if words and words[-1] in "(/":
            described = properties[name].get("items", properties[name])
            described = discovery()["schemas"].get(described.get("$ref"), described).get("properties", {})
            if words.pop() == "/":
                one(inner, described)
            else:
                several(inner, described)
                if not words or words.pop() != ")":
                    _bad("fields")

    def several(into, properties):
        one(into, properties)
        while words and words[-1] == ",":
            words.pop()
            one(into, properties)

    mask = {}
    several(mask, discovery()["schemas"][schema]["properties"])
    return _bad("fields") if words else mask


def masked(value, mask):
    if not mask or "*" in mask:
        return value
    if isinstance(value, list):
        return [masked(item, mask) for item in value]
    return {key: masked(value[key], inner) for key, inner in mask.items() if key in value}
