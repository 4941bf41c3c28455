"""The three fields at the top of `quest.md`, each with its place in the text."""

import re
from typing import NamedTuple

from qfsyncd.campaigns.campaign_mode.outline import Line
from qfsyncd.campaigns.campaign_mode.values import words

MODE, PHASE, CREATED = "campaign-mode", "phase", "created"
_KEYS = {"campaignmode": MODE, "mode": MODE, "phase": PHASE, "created": CREATED}
_DELIMITER = re.compile(r"\s*(-{3,}|\.\.\.)\s*")
_PAIR = re.compile(r"([^:=#]{1,40})[:=](?:\*\*)?[ \t]*")
_MAX_CHARACTERS = 16_384  # PyYAML is slow, and real front matter has some sixty


class Field(NamedTuple):
    key: str
    value: str
    start: int
    end: int


class FrontMatter(NamedTuple):
    fields: list[Field]
    opening: Line | None
    fault: str = ""  # why it had to be read line by line

    def get(self, key: str) -> Field | None:
        return next((field for field in reversed(self.fields) if field.key == key), None)


def front_matter_of(text: str, preamble: list[Line]) -> FrontMatter:
    """A title or blank lines may come first. What YAML rejects is still searched for `key: value` lines."""
    marks = [index for index, line in enumerate(preamble) if _DELIMITER.fullmatch(line.text)]
    if not marks:
        fields = _salvage(preamble)
        return FrontMatter(fields, None, "has no `---` lines around it" if fields else "is missing")
    opening = preamble[marks[0]]
    if len(marks) == 1:
        return FrontMatter(_salvage(preamble), opening, "lacks one of its two `---` lines")
    start, end = opening.end, preamble[marks[1]].start
    parsed = _parse(text[start:end], start, marks[0] + 2)
    if isinstance(parsed, str):
        return FrontMatter(_salvage(preamble[marks[0] + 1 : marks[1]]), opening, parsed)
    return FrontMatter(parsed, opening)


def _parse(block: str, offset: int, first_line: int) -> list[Field] | str:
    """The fields, or the fault. Composing builds no objects, so aliases and tags are harmless."""
    import yaml

    if len(block) > _MAX_CHARACTERS:
        return f"is over the limit of {_MAX_CHARACTERS:,} characters"
    try:
        # Tabs and no-break spaces are typed for spaces. Swapping one for one keeps every offset.
        root = yaml.compose(re.sub("[\t\xa0]", " ", block), yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError, ValueError, OverflowError) as error:
        mark = getattr(error, "problem_mark", None)
        return "is not valid YAML" + (f" (line {first_line + mark.line})" if mark else "")
    if root is None:
        return []
    if not isinstance(root, yaml.MappingNode):
        return "is not a list of `key: value` lines"
    fields = []
    for name, node in root.value:
        if isinstance(name, yaml.ScalarNode) and (key := _key(name.value)):
            start, end = node.start_mark.index, node.end_mark.index
            value = node.value if isinstance(node, yaml.ScalarNode) else block[start:end]
            fields.append(Field(key, value.strip(), offset + start, offset + end))
    return fields


def _salvage(lines: list[Line]) -> list[Field]:
    fields = []
    for line in lines:
        if (pair := _PAIR.match(line.text)) and (key := _key(pair[1])):
            raw = line.text[pair.end() :].partition(" #")[0].rstrip()
            start = line.start + pair.end()
            fields.append(Field(key, raw, start, start + len(raw)))
    return fields


def _key(name: str) -> str | None:
    return _KEYS.get("".join(words(name)))
