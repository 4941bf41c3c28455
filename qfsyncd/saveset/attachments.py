"""Attachments as data: the changes made to each path, and the listing that each save has."""

import posixpath
from collections.abc import Collection, Iterable, Mapping
from functools import cached_property
from typing import Annotated

import msgspec

from qfsyncd.saveset.identity import Blob, Files, SaveRef, blob_of

MAX_ATTACHMENTS = 50_000
_NAME_BYTES = 255
EARLIER_RELEASE = "an earlier release"  # the device of a version that was on the remote before the upgrade
MAX_CHAIN = 200  # listings to read in order to know one
# What a listing may lack. Of a save's listings, the one with the lowest sum counts.
LACKS_OWN_FILES = 1  # the player has not agreed to send them
LACKS_KEPT_SIDE = 2  # a restore or a resolve came before the listing of the save that it kept


class Change(msgspec.Struct, frozen=True, array_like=True, dict=True):
    """A new version of one path. A path's changes form a graph, whose heads are its present versions."""

    path: str
    version: Blob | None  # None is a deletion
    replaces: tuple[str, ...]  # IDs, sorted
    device: str
    time: float  # for display and for fetching the newest first; being later wins nothing

    def __post_init__(self) -> None:
        # A whole number is read back as a float, and the ID must be the same then.
        msgspec.structs.force_setattr(self, "time", float(self.time))

    @cached_property
    def id(self) -> str:
        return _id_of(self)


class Listing(msgspec.Struct, frozen=True, array_like=True):
    """The attachments that a save had, as a difference from another listing."""

    save: SaveRef | None  # None for a draft's
    base: str | None  # the other listing's ID, or None for a difference from nothing
    changed: dict[str, Blob | None]
    lacks: Annotated[int, msgspec.Meta(ge=0, le=LACKS_OWN_FILES | LACKS_KEPT_SIDE)] = 0

    @property
    def id(self) -> str:
        return _id_of(self)


def heads(changes: Collection[Change]) -> list[Change]:
    """Return those of one path's changes that no other replaces, with the one that keeps the name first.

    An edit beats a deletion, and the lower hash beats the higher.
    """
    replaced = {earlier for change in changes for earlier in change.replaces}
    found = [change for change in changes if change.id not in replaced]
    return sorted(found, key=lambda change: (change.version is None, change.version or (), change.id))


def conflict_name(path: str, version: Blob) -> str:
    """Return `map.conflict-1a2b3c4d.png`, with the stem cut to leave a name that a disk takes."""
    folder, name = posixpath.split(path)
    stem, suffix = posixpath.splitext(name)
    if len(suffix.encode()) > 16:  # a full stop in a sentence
        stem, suffix = name, ""
    ending = f".conflict-{version.sha256[:8]}{suffix}"
    fitting = stem.encode()[: _NAME_BYTES - len(ending.encode())].decode(errors="ignore")
    return posixpath.join(folder, fitting + ending)


def is_mass_loss(gone: int, total: int) -> bool:
    """Return whether losing so many attachments is a hold, and no ordinary deletion."""
    return gone >= 5 and gone * 2 > total


def difference(before: Files, after: Files) -> dict[str, Blob | None]:
    """Return what turns `before` into `after`. None removes a path."""
    return {**dict.fromkeys(before.keys() - after.keys()), **dict(after.items() - before.items())}


def flatten(differences: Iterable[Mapping[str, Blob | None]]) -> dict[str, Blob]:
    """Return the files that these differences give, applied oldest first."""
    files: dict[str, Blob | None] = {}
    for changed in differences:
        files.update(changed)
    return {path: version for path, version in files.items() if version}


def _id_of(value: Change | Listing) -> str:
    return blob_of(msgspec.json.encode(value, order="deterministic")).sha256[:32]
