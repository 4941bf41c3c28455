"""The player's side of `game-state.json`.

This is the allow-list. Only the fields read here can be shown, and only for the party: other characters,
enemies, notes and what an item means for the story are the game master's. A field of an odd type is absent.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from qfsyncd.campaigns.questforge.rules import GAME_STATE
from qfsyncd.errors import Invalid
from qfsyncd.saveset.manifest import Document, json_object, whole_number

_COINS = ("pp", "gp", "ep", "sp", "cp")
_LONGEST_NAME = 120  # a name is repeated on every line about it


@dataclass(frozen=True)
class Hero:
    hit_points: int | None
    maximum: int | None
    level: int | None
    experience: int | None
    coins: dict[str, int | None]
    items: Counter[str]
    conditions: list[str]


@dataclass(frozen=True)
class Table:
    party: dict[str, Hero]
    in_combat: bool
    combat_round: int | None
    checkpoints: dict[str, str]  # ID: label


def read(data: bytes | None) -> Table | None:
    """None for a file that cannot be parsed, as in a draft. No file at all is an empty table."""
    try:
        state = {} if data is None else json_object(data, GAME_STATE)
    except Invalid:
        return None
    characters, combat = _object(state.get("characters")), _object(state.get("combat"))
    members = dict.fromkeys(member for member in _list(state.get("party")) if isinstance(member, str))
    checkpoints = (
        (_object(row), _name(_object(row).get("label"))) for row in _list(state.get("checkpoints"))
    )
    return Table(
        party={_name(member): _hero(_object(characters.get(member))) for member in members if _name(member)},
        in_combat=combat.get("active") is True,
        combat_round=_number(combat.get("round")),
        checkpoints={str(row.get("id", label)): label for row, label in checkpoints if label},
    )


def hit_points(table: Table) -> dict[str, tuple[int, int]]:
    return {
        name: (hero.hit_points, hero.maximum)
        for name, hero in table.party.items()
        if hero.hit_points is not None and hero.maximum is not None
    }


def events(before: Table, after: Table) -> Iterator[str]:
    for name, hero in after.party.items():
        if name in before.party:
            yield from (f"{name}: {event}" for event in _hero_events(before.party[name], hero))
        else:
            yield f"{name} joined the party"
    yield from (f"{name} left the party" for name in before.party if name not in after.party)
    if before.in_combat != after.in_combat:
        yield "Combat started" if after.in_combat else "Combat ended"
    elif after.in_combat and after.combat_round not in (None, before.combat_round):
        yield f"Combat: round {after.combat_round}"
    yield from (
        f"Checkpoint: {label}" for key, label in after.checkpoints.items() if key not in before.checkpoints
    )


def _hero_events(before: Hero, after: Hero) -> Iterator[str]:
    for old, new, wording in (
        (before.hit_points, after.hit_points, "{} → {} hit points"),
        (before.maximum, after.maximum, "{} → {} maximum hit points"),
        (before.level, after.level, "level {} → {}"),
        (before.experience, after.experience, "{} → {} XP"),
        *((before.coins[coin], after.coins[coin], "{} → {} " + coin) for coin in _COINS),
    ):
        if old != new and None not in (old, new):
            yield wording.format(old, new)
    for verb, items in (("gained", after.items - before.items), ("lost", before.items - after.items)):
        yield from (
            f"{verb} {item}" + (f" ×{number}" if number > 1 else "") for item, number in items.items()
        )
    had, has = set(before.conditions), set(after.conditions)
    yield from (f"now {condition}" for condition in after.conditions if condition not in had)
    yield from (f"no longer {condition}" for condition in before.conditions if condition not in has)


def _hero(sheet: Document) -> Hero:
    items: Counter[str] = Counter()
    for row in _list(sheet.get("inventory")):
        quantity = _number(_object(row).get("quantity"))
        if name := _entry_name(row):
            items[name] += 1 if quantity is None else max(quantity, 0)
    purse = _object(sheet.get("currency"))
    return Hero(
        hit_points=_number(sheet.get("current_hp")),
        maximum=_number(sheet.get("max_hp")),
        level=_number(sheet.get("level")),
        experience=_number(sheet.get("xp")),
        coins={coin: _number(purse.get(coin, 0)) for coin in _COINS},
        items=items,
        conditions=list(dict.fromkeys(filter(None, map(_entry_name, _list(sheet.get("conditions")))))),
    )


def _entry_name(entry: object) -> str:
    """An item or a condition is a name, or an object with one."""
    return _name(entry.get("name") if isinstance(entry, dict) else entry)


def _name(value: object) -> str:
    return " ".join(value.split())[:_LONGEST_NAME] if isinstance(value, str) else ""


def _number(value: object) -> int | None:
    """A model that edits the file itself may write 12.0 or "12"."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return value if type(value) is int and -(10**15) < value < 0 else whole_number(value)


def _object(value: object) -> Document:
    return value if isinstance(value, dict) else {}


def _list(value: object) -> list[Any]:
    return value if isinstance(value, list) else []
