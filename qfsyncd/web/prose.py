"""Campaign text as HTML that can only be read: no raw HTML, no images and no links."""

import re
from datetime import date, datetime
from typing import NamedTuple

from markdown_it import MarkdownIt
from markupsafe import Markup, escape

from qfsyncd.text import plain

_PART = 20_000  # characters rendered at once, which bounds the time that any Markdown can take
_FRONT_MATTER = re.compile(r"\A---[ \t]*\n(.*?)\n---[ \t]*\n", re.DOTALL)
_markdown = (
    MarkdownIt("commonmark", {"html": False, "breaks": True})
    .enable(["table", "strikethrough"])
    .disable(["link", "image", "autolink", "reference"])
)


class Sheet(NamedTuple):
    path: str
    html: Markup
    part: int  # from 1
    parts: int


def sheet(path: str, data: bytes, part: int = 1) -> Sheet:
    text = data.decode("utf-8-sig", "replace").replace("\r\n", "\n").replace("\r", "\n")
    parts = max(len(text) // _PART, 1)
    part = min(max(part, 1), parts)
    text = text[_cut(text, part - 1) : _cut(text, part) if part < parts else None]
    if not path.lower().endswith(".md"):
        return Sheet(path, Markup("<pre>{}</pre>").format(text), part, parts)
    tokens = _markdown.parse(_FRONT_MATTER.sub(r"~~~\n\1\n~~~\n", text) if part == 1 else text)
    for token in tokens:
        if token.type.startswith("heading"):  # below the page's own headings
            token.tag = f"h{min(int(token.tag[1]) + 2, 6)}"
        token.attrs.pop("style", None)  # a table's alignment, which our content policy would refuse
    return Sheet(path, Markup(_markdown.renderer.render(tokens, _markdown.options, {})), part, parts)


def _cut(text: str, number: int) -> int:
    """Where a part ends: at a line's end, if one is near."""
    at = number * _PART
    return at and (text.find("\n", at, at + _PART // 2) + 1 or at)


def inline(line: str) -> Markup:
    """One line of Markdown, without its bullet or heading mark."""
    bare = re.sub(r"^\s*(?:[-*+]|#{1,6})\s+", "", line)
    return Markup(_markdown.renderInline(plain(bare.expandtabs(4))))


def commands(text: str) -> Markup:
    """One of our own messages, with what it has in backticks as code."""
    return Markup(re.sub("`([^`]+)`", r"<code>\1</code>", str(escape(plain(text)))))


def moment(stamp: str) -> str:
    """In local time. Never "a minute ago", which an open page would turn into a lie."""
    try:
        when = datetime.fromisoformat(stamp).astimezone()
    except (ValueError, OverflowError, OSError):
        return stamp[:40]
    year = "" if when.year == date.today().year else f" {when.year}"
    return f"{when.day} {when:%b}{year}, {when:%H:%M}"
