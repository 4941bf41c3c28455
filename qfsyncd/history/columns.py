"""Typed values as table rows: text, numbers and flags are plain columns, and anything nested is JSON."""

import re
import zlib
from collections.abc import Callable, Collection, Sequence
from functools import cached_property, lru_cache
from typing import Any, Generic, Literal, TypeVar, get_origin, get_type_hints

import msgspec

Shape = TypeVar("Shape")
# What decoding raises for a value that is not of its type.
WRONG = (msgspec.DecodeError, UnicodeError, RecursionError, zlib.error)
_HEX = re.compile("[0-9a-f]+")


class Columns(Generic[Shape]):
    """The columns for a dataclass or a named tuple, one for each field that is not in `omit`."""

    def __init__(self, shape: type[Shape], prefix: str = "", omit: Collection[str] = ()) -> None:
        self._shape, self._prefix, self._omit = shape, prefix, omit

    @cached_property
    def _types(self) -> dict[str, Any]:
        hints = get_type_hints(self._shape, include_extras=True)
        return {name: hint for name, hint in hints.items() if name not in self._omit}

    @cached_property
    def _decoders(self) -> dict[str, Callable[[object], Any]]:
        return {name: _decoder(hint) for name, hint in self._types.items()}

    @cached_property
    def selected(self) -> str:
        """The list for a SELECT. Text comes as bytes, so that damaged text fails only its own field."""
        columns = [self._prefix + name for name in self._types]
        return ", ".join(f"CASE typeof({c}) WHEN 'text' THEN CAST({c} AS BLOB) ELSE {c} END" for c in columns)

    def encode(self, value: Shape) -> dict[str, object]:
        """Return what to store in each column."""
        return {
            self._prefix + name: _encode(getattr(value, name), hint) for name, hint in self._types.items()
        }

    def decode(self, row: Sequence[object]) -> tuple[dict[str, Any], set[str]]:
        """Return the fields of a `selected` row that are of their type, and the names of the rest."""
        good, wrong = {}, set()
        for (name, decode), stored in zip(self._decoders.items(), row, strict=True):
            try:
                good[name] = decode(stored)
            except WRONG:
                wrong.add(name)
        return good, wrong


def insertion(table: str, values: dict[str, object]) -> tuple[Any, ...]:
    """Return the statement that inserts or replaces a row, followed by its values."""
    marks = ", ".join("?" * len(values))
    return f"INSERT OR REPLACE INTO {table} ({', '.join(values)}) VALUES ({marks})", *values.values()


def from_hex(text: str | None) -> bytes | str | None:
    """Return a hash or an ID as bytes, at half the size. Any other text stays as it is."""
    return bytes.fromhex(text) if text and len(text) % 2 == 0 and _HEX.fullmatch(text) else text


def to_hex(stored: Any) -> Any:
    """Undo `from_hex`."""
    return stored.hex() if isinstance(stored, bytes) else stored


def deflated(value: object) -> bytes:
    """Return a value as compressed JSON, for a column that lists many hashes."""
    return zlib.compress(msgspec.json.encode(value))


def inflated(stored: bytes, shape: type[Shape]) -> Shape:
    """Undo `deflated`. Raises one of `WRONG` for a damaged value."""
    return msgspec.json.decode(zlib.decompress(stored), type=shape)


def _is_text(hint: Any) -> bool:
    return hint is str or get_origin(hint) is Literal


def _encode(value: object, hint: Any) -> object:
    is_number = isinstance(value, int | float) and hint is not Any
    return value if value is None or is_number or _is_text(hint) else msgspec.json.encode(value).decode()


def _decoder(hint: Any) -> Callable[[object], Any]:
    """Return the function that decodes one column. Every step of a sync reads these rows, so it is quick."""
    is_text, from_json = _is_text(hint), msgspec.json.Decoder(hint).decode

    @lru_cache(maxsize=8, typed=True)
    def from_plain(stored: object) -> Any:
        if isinstance(stored, bytes):
            return msgspec.convert(stored.decode(), hint)
        return msgspec.convert(stored, hint, strict=False)  # SQLite has 0 and 1 for a flag

    def decode(stored: object) -> Any:
        return from_json(stored) if isinstance(stored, bytes) and not is_text else from_plain(stored)

    return decode
