"""The party's hit points over a run of saves, as coordinates for an SVG."""

from typing import NamedTuple

from qfsyncd.history.entry import Entry
from qfsyncd.web.story import Turn

WIDTH, HEIGHT = 260, 110
_HEROES = 6  # as many as the stylesheet has colours for


class Point(NamedTuple):
    x: float
    y: float
    value: int
    entry: Entry


class Chart(NamedTuple):
    lines: dict[str, list[Point]]  # by hero, oldest first
    top: int
    first: Entry
    last: Entry
    width: int = WIDTH
    height: int = HEIGHT


def of(turns: list[Turn]) -> Chart | None:
    """`turns` are newest first. None unless two saves on our own line have hit points."""
    saves = [turn for turn in reversed(turns) if turn.entry.own and turn.place.hit_points]
    if len(saves) < 2:
        return None
    heroes = list(dict.fromkeys(name for turn in reversed(saves) for name in turn.place.hit_points))[:_HEROES]
    found = [
        (index, turn, name, turn.place.hit_points[name])
        for name in heroes
        for index, turn in enumerate(saves)
        if name in turn.place.hit_points
    ]
    top = max(1, *(max(pair) for *_, pair in found))
    lines: dict[str, list[Point]] = {name: [] for name in heroes}
    for index, turn, name, (value, _) in found:
        x, y = WIDTH * index / (len(saves) - 1), HEIGHT * (1 - max(value, 0) / top)
        lines[name].append(Point(round(x, 1), round(y, 1), value, turn.entry))
    return Chart(lines, top, saves[0].entry, saves[-1].entry)
