"""The exchange's decisions: which version of a path is present, and what to do about the remote's copy."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Literal

from qfsyncd.saveset import paths
from qfsyncd.saveset.attachments import (
    EARLIER_RELEASE,
    LACKS_OWN_FILES,
    Change,
    Listing,
    conflict_name,
    heads,
)
from qfsyncd.saveset.identity import Blob

Action = Literal[
    "nothing",
    "send",  # a change that the remote has not had yet
    "mend",  # its copy is missing, cut off or old
    "wait",  # it needs mending, but a carrier may be bringing the right file, or the change that explains it
    "arriving",  # it lacks a version that we lack too
]
MAX_LOG_ITEMS = 2000  # in one file
FULL_LOG_BYTES = 8 << 20
_MAX_SMALL_FILES = 16
LARGE_BYTES = 64 << 20
_THREADS, _THREADED_FILES, _THREADED_BYTES = 4, 8, 8 << 20


def present(changes: Collection[Change]) -> list[Change]:
    """Return the heads that count among one path's changes, with the one that keeps the name first.

    Two devices can record the same bytes separately, and one may find a file on the remote before the
    change that names it has arrived. Neither may become a conflict, nor bring back a deleted file.
    A change that ends a conflict only repeats the winner, so it gives way to whatever replaced that.
    """
    if len(changes) == 1:
        return list(changes)
    made = {change.version for change in changes if change.device}
    replaced = {earlier for change in changes for earlier in change.replaces}
    by_id = {one.id: one for one in changes if one.device or one.version not in made or one.id in replaced}
    replaced = {earlier for change in by_id.values() for earlier in change.replaces}
    found = heads(by_id.values())
    if len(found) < 2:
        return found

    def is_outdated(head: Change) -> bool:
        twins = {key for key in replaced & by_id.keys() if by_id[key].version == head.version}
        repeated = {key for key in twins.intersection(head.replaces) if _repeats(head, by_id[key])}
        return bool(twins and twins - ancestors(head, by_id)) or any(
            repeated & ancestors(other, by_id) for other in found if other.version != head.version
        )

    return [head for head in found if not is_outdated(head)] or found


def _repeats(change: Change, earlier: Change) -> bool:
    return (change.version, change.device, change.time) == (earlier.version, earlier.device, earlier.time)


def ancestors(change: Change, by_id: Mapping[str, Change]) -> set[str]:
    """Return the IDs of the changes that this one replaces, directly or not."""
    found: set[str] = set()
    waiting = list(change.replaces)
    while waiting:
        if (key := waiting.pop()) not in found and key in by_id:
            found.add(key)
            waiting += by_id[key].replaces
    return found


def keep_both(rivals: list[Change], graph: Mapping[str, Collection[Change]]) -> list[Change]:
    """Return the changes that give each losing version a name of its own, and the path to the winner.

    `rivals` are as `present` gives them. Every device makes the same changes from the same graph.
    """
    winner = rivals[0]
    losers = {rival.version: rival for rival in rivals if rival.version not in (None, winner.version)}

    def after_heads(path: str, like: Change) -> Change:
        replaces = tuple(sorted(head.id for head in heads(graph.get(path, ()))))
        return Change(path, like.version, replaces, like.device, like.time)

    beside = [after_heads(conflict_name(winner.path, blob), rival) for blob, rival in losers.items() if blob]
    # A deletion also replaces the heads that do not count, or the same bytes could never be added again.
    has_stale_head = not winner.version and heads(graph[winner.path])[0].version
    return [*beside, after_heads(winner.path, winner)] if beside or has_stale_head else []


def replace_stale(rivals: list[Change], found: Blob | None, versions: Collection[Blob]) -> list[Change]:
    """Return the change, if any, that ends a false conflict with a version from before the upgrade.

    Such a version was on the remote once. If that now holds another, `found`, it was replaced and not edited.
    """
    has_moved_on = found in versions if found else any(not one.version for one in rivals)
    stale = [one for one in rivals if one.device == EARLIER_RELEASE and one.version != found]
    newer = next((one for one in rivals if one not in stale), None)
    if not (has_moved_on and stale and newer):
        return []
    replaces = tuple(sorted(one.id for one in (*stale, newer)))
    return [Change(newer.path, newer.version, replaces, newer.device, newer.time)]


def without_own_files(listings: Mapping[str, Listing], published: Collection[str]) -> dict[str, Listing]:
    """Return, by ID, the listings to send in place of these while own files must stay off the remote."""
    stand_ins: dict[str | None, Listing] = {key: one for key, one in listings.items() if key in published}
    for newest in listings:
        chain, key = list[str](), newest
        while key in listings and key not in stand_ins:
            chain.append(key)
            key = listings[key].base or ""
        for key in reversed(chain):
            one = listings[key]
            base = stand_ins[one.base].id if one.base in stand_ins else one.base
            media = {path: version for path, version in one.changed.items() if paths.is_media(path)}
            is_whole = (base, media) == (one.base, one.changed)
            stand_ins[key] = one if is_whole else Listing(one.save, base, media, one.lacks | LACKS_OWN_FILES)
    return {one.id: one for one in stand_ins.values()}


@dataclass(frozen=True)
class Copy:
    """One path on the remote."""

    wanted: Blob | None
    found: Blob | None
    is_news: bool = False  # the change that gives `wanted` is not in the remote's log
    is_known: bool = True  # `found` is a version that some change names, or the first part of one
    can_supply: bool = True  # we hold `wanted`, or the remote does under another name
    may_be_on_its_way: bool = False


def decide(copy: Copy) -> Action:
    """Decide what to do about one path on the remote. Whatever is replaced there goes to `blobs/` first."""
    if copy.found == copy.wanted:
        return "nothing"
    if copy.wanted and not copy.can_supply:
        return "arriving"
    if copy.found and not copy.is_known and not (copy.is_news and copy.wanted):
        return "nothing"  # somebody else's file
    if copy.is_news:
        return "send"
    return "wait" if copy.may_be_on_its_way else "mend"


def copies_at_once(sizes: Collection[int]) -> int:
    """Choose how many of these files to copy at once from disk to disk.

    Hashing and syncing many pictures gains from threads. Large files go alone, since each is measured
    against the free space as it begins.
    """
    is_bulk = len(sizes) >= _THREADED_FILES and sum(sizes) >= _THREADED_BYTES
    return _THREADS if is_bulk and max(sizes) < LARGE_BYTES else 1


def log_batches(sizes: Mapping[str, int]) -> list[list[str]]:
    """Divide items among files of the log, from the bytes of each. A big item has a file to itself."""
    batches, room = list[list[str]](), 0
    for key, size in sizes.items():
        if size > room or len(batches[-1]) == MAX_LOG_ITEMS:
            batches.append([])
            room = FULL_LOG_BYTES
        batches[-1].append(key)
        room -= size
    return batches


def log_files_to_merge(sizes: Mapping[str, int]) -> list[str]:
    """Choose files of the log to merge, from the number of items in each.

    A file joins only smaller ones that add up to its own size, so an item is rewritten only a few times.
    """
    small = sorted((size, name) for name, size in sizes.items() if size <= MAX_LOG_ITEMS // 2)
    if len(small) <= _MAX_SMALL_FILES:
        return []
    chosen, total = list[str](), 0
    for size, name in small:
        if len(chosen) >= _MAX_SMALL_FILES // 2 and size > total:
            break
        chosen.append(name)
        total += size
    return chosen
