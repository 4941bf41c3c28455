"""Finding the attachments in a campaign's folder. It reads no file."""

import os
from collections.abc import Container, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from stat import S_ISDIR, S_ISREG
from typing import NamedTuple

from qfsyncd import system
from qfsyncd.campaigns.writing import LOCKED_PREFIX
from qfsyncd.problems import Problem, from_os
from qfsyncd.saveset import paths


class Seen(NamedTuple):
    stamp: str
    size: int
    written_at: float
    is_racy: bool  # another write just now might leave the same stamp

    @classmethod
    def of(cls, stat: os.stat_result) -> "Seen":
        return cls(system.stamp(stat), stat.st_size, stat.st_mtime, not system.is_settled(stat))


@dataclass
class Found:
    files: dict[str, Seen] = field(default_factory=dict)
    # These two have files and folders. What is in either is never taken as deleted.
    left_out: dict[str, paths.LeftOut] = field(default_factory=dict)  # by rule
    unkept: dict[str, Problem] = field(default_factory=dict)  # attachments that cannot be read

    def is_gone(self, path: str) -> bool:
        if path in self.files:
            return False
        return not any(up in self.unkept or up in self.left_out for up in ("", *paths.parents(path), path))


def look(place: Path) -> Seen | None:
    """Return how a file is just now, or None if there is none."""
    try:
        return Seen.of(system.lstat(place))
    except (FileNotFoundError, NotADirectoryError):
        return None


def find(root: Path, places: Iterable[str] = ("",), canonical: Container[str] = ()) -> Found:
    """List the attachments at or under these places. The default is the whole folder.

    `canonical` has files that a scan has just found to be the save's, which need no second look.
    """
    found, waiting = Found(), list[str]()
    for place in places:
        if not place or all(_take(root, up, None, found) for up in (*paths.parents(place), place)):
            waiting.append(place)
    while waiting:
        directory = waiting.pop()
        prefix = f"{directory}/" if directory else ""
        try:
            with system.scandir(f"{root}/{directory}") as entries:
                for entry in entries:
                    path = prefix + entry.name
                    if path not in canonical and _take(root, path, entry, found):
                        waiting.append(path)
        except OSError as error:
            found.unkept[directory] = Problem.of("attachment-unreadable", inner=from_os(error, root))
    return found


def clear_temporaries(root: Path, found: Found) -> None:
    """Remove the copies that a crash cut off. A young one may still be in progress."""
    for path in found.left_out:
        with suppress(OSError):
            folder, _, name = path.rpartition("/")
            # Those in the root, and those made under the folder lock, are for the save to judge.
            is_ours = folder and system.is_temporary(name) and not name.startswith(LOCKED_PREFIX)
            if is_ours and (root / path).stat().st_mtime < system.now() - 3600:
                system.remove(root / path)


def _take(root: Path, path: str, entry: system.Entry | None, found: Found) -> bool:
    """Note one name in `found`. Returns whether it is a folder to look into."""
    place = f"{root}/{path}"
    try:
        stat = entry.stat(follow_symlinks=False) if entry else system.lstat(place)
    except (FileNotFoundError, NotADirectoryError):
        return False
    except OSError as error:
        found.unkept[path] = Problem.of("attachment-unreadable", inner=from_os(error, root))
        return False
    is_folder, name = S_ISDIR(stat.st_mode), path.rpartition("/")[2]
    original = None if is_folder else paths.original_name(name, stat.st_size)
    if original and not system.lexists(place.removesuffix(name) + original):
        if paths.is_attachment(absent := path.removesuffix(name) + original):
            found.unkept[absent] = Problem.of("attachment-not-downloaded")
    elif why := paths.why_left_out(f"{path}/file" if is_folder else path):
        found.left_out[path] = why
    elif paths.classify(f"{path}/file" if is_folder else path) in ("canonical", "manifest"):
        return is_folder  # the game's saves leave out a ZIP, even there
    elif system.is_symlink(entry or place):
        found.unkept[path] = Problem.of("attachment-is-symlink")
    elif not paths.is_inside(path):
        found.unkept[path.encode(errors="backslashreplace").decode()] = Problem.of("attachment-name-not-utf8")
    elif not system.can_name(path):
        found.unkept[path] = Problem.of("attachment-name-not-for-windows")
    elif not is_folder and paths.is_named_like_save(path):  # such as `Game-State.json`
        found.unkept[path] = Problem.of("attachment-named-like-save")
    elif is_folder and system.lexists(f"{place}/{paths.MANIFEST}"):
        found.left_out[path] = "campaign"
    elif is_folder:
        return True
    elif not S_ISREG(stat.st_mode):
        found.left_out[path] = "special"
    elif system.is_placeholder(stat, place):
        found.unkept[path] = Problem.of("attachment-not-downloaded")
    else:
        found.files[path] = Seen.of(stat)
    return False
