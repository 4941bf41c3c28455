"""A remote that is a directory: a second disk, a network share, or another tool's synced folder."""

import builtins
import hashlib
import os
import stat
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from qfsyncd import system
from qfsyncd.problems import File, Held, Offline, Problem, explained
from qfsyncd.remotes.base import Item, Remote
from qfsyncd.saveset import paths
from qfsyncd.saveset.paths import CANONICAL_TREES, parents
from qfsyncd.saveset.record import OURS

# Outside the campaign's own folders, so that the game never lists a half-written file.
STAGING = f"{OURS}/tmp"
ABANDONED_SECONDS = 86400


def claim_prefix(path: str) -> str:
    """Return how a staged file's name begins if it is meant for this free path.

    A rename replaces whatever is there. So a writer stages its file, removes every rival's, checks that the
    path is still free, and only then renames. A rival's rename either came before the check, or fails.
    """
    digest = hashlib.sha256(path.encode(errors="surrogatepass")).hexdigest()
    return f"{system.TEMP_PREFIX}{digest[:16]}-"


class FolderRemote(Remote):
    provider = "folder"
    takes_batches = True

    def __init__(self, root: Path, openness: Callable[[], int] = lambda: 0o777) -> None:
        self._root = root
        self._openness = openness
        self._swept = False
        self.directory: Path | None = root
        self.address = str(root)

    def prepare(self, *, create: bool) -> None:
        # Only the last name: a missing parent is more likely an unplugged disk or a typing slip.
        if create and self._root.parent.is_dir() and not os.path.lexists(self._root):
            try:
                system.make_directories(self._root, self._openness())
            except OSError as error:
                raise _offline(error, self._root, self._root) from error
        self._require_root()

    def list(self, directory: str) -> dict[str, Item]:
        items: dict[str, Item] = {}
        if not system.can_name(directory):
            return items
        with self._at(directory) as path, suppress(FileNotFoundError, NotADirectoryError):
            if directory and system.is_symlink(path):
                raise self._odd(directory, Problem.of("is-symlink"))
            if directory and not system.lexists(path):
                self._require_no_placeholder(directory)
            for entry in _entries(path):
                with suppress(FileNotFoundError):
                    name = f"{directory}/{entry.name}" if directory else entry.name
                    items[entry.name] = _item(name, entry.stat(follow_symlinks=False))
        for name, item in list(items.items()):  # not downloaded is not absent
            original = None if item.is_dir else paths.original_name(name, item.size or 0)
            if original and original not in items:
                del items[name]
                items[original] = Item(f"{directory}/{original}" if directory else original)
        return items

    def stat(self, path: str) -> Item | None:
        if not system.can_name(path):  # a record may still list one that has been renamed since
            return None
        with self._at(path) as place:
            if not (item := self._look(path, place)):
                self._require_no_placeholder(path)
            return item

    def read(self, path: str, sink: BinaryIO, limit: int) -> bool:
        if not system.can_name(path):
            return False
        with self._at(path) as place:
            self._refuse_folder(self._look(path, place))
            try:
                file = system.open_regular(place)
            except (FileNotFoundError, NotADirectoryError):
                self._require_no_placeholder(path)
                return False
        with file:
            while limit >= 0:
                with self._translating(place):  # but not the sink's errors: its disk is not the remote
                    chunk = file.read(min(system.CHUNK, limit + 1))
                if not chunk:
                    break
                sink.write(chunk)
                limit -= len(chunk)
        return True

    def write(self, path: str, source: BinaryIO, size: int) -> Item:
        with self._staged(path, source, system.TEMP_PREFIX) as (staged, place):
            system.rename(staged, place)
            system.sync_directory(place.parent)
            return _item(path, system.lstat(place))

    def create(self, path: str, source: BinaryIO, size: int) -> Item | None:
        prefix = claim_prefix(path)
        with self._staged(path, source, prefix) as (staged, place):
            for entry in _entries(staged.parent):
                if entry.name.startswith(prefix) and entry.name != staged.name:
                    system.remove(staged.parent / entry.name)
            if not self._is_file(path):
                with suppress(FileNotFoundError):  # a rival removed ours
                    system.rename(staged, place)
                    system.sync_directory(place.parent)
                    return _item(path, system.lstat(place))
            system.remove(staged)
            return None

    def write_many(
        self, files: Iterable[tuple[str, bytes]], before: Callable[[str], None]
    ) -> builtins.list[Item]:
        staged: dict[str, Path] = {}
        items, mode = [], self._openness() & 0o666
        self.make_directory(STAGING)
        try:
            with self._translating(self._root / STAGING), system.Batch() as batch:
                self._sweep()
                for path, data in files:
                    with self._at(path) as place:
                        staged[path] = system.write_temporary(
                            self._root / STAGING, [data], mode, like=place, batch=batch
                        )
            folders = sorted({path.rpartition("/")[0] for path in staged})
            for folder in folders:
                self.make_directory(folder)
            for path in list(staged):
                before(path)
                with self._at(path) as place:
                    self._refuse_folder(self._look(path, place))
                    system.rename(staged[path], place)
                    del staged[path]
                    items.append(_item(path, system.lstat(place)))
        finally:
            for leftover in staged.values():
                with suppress(OSError):  # the disk may be gone, and `_sweep` comes later
                    system.remove(leftover)
        for folder in folders:
            with self._at(folder) as place:
                system.sync_directory(place)
        return items

    def copy(self, source: str, target: str) -> bool:
        if not self._is_file(source):
            return False
        with self._at(source) as place, system.open_regular(place) as file:
            return self.create(target, file, os.fstat(file.fileno()).st_size) is not None

    def move(self, source: str, target: str) -> bool:
        if not self._is_file(source):
            return False
        self._is_file(target)
        self.make_directory(target.rpartition("/")[0])
        with self._at(source) as old, self._at(target) as new:
            system.rename(old, new)
            system.sync_directory(new.parent)
            system.sync_directory(old.parent)
            self._prune(source)
        return True

    def remove(self, path: str) -> None:
        if self._is_file(path):
            with self._at(path) as place:
                system.remove(place)
                system.sync_directory(place.parent)
                self._prune(path)

    def make_directory(self, path: str) -> None:
        self._make_directory(path, self._openness())

    def remove_directory(self, path: str) -> None:
        item = self.stat(path)
        if item and item.is_dir:
            with self._at(path) as place:
                folders = list(os.walk(place, topdown=False))
                if any(files for _, _, files in folders):
                    raise self._odd(path, Problem.of("is-folder-with-files"))
                for folder, _, _ in folders:
                    os.rmdir(folder)
                system.sync_directory(place.parent)

    def _make_directory(self, path: str, mode: int) -> None:
        with self._at(f"{path}/." if path else "") as place:
            try:
                system.make_directories(place, mode)
            except FileExistsError as error:
                in_the_way = File.at(Path(error.filename), [self._root]).path
                raise self._odd(in_the_way, Problem.of("is-file-not-folder")) from None

    @contextmanager
    def _staged(self, path: str, source: BinaryIO, prefix: str) -> Iterator[tuple[Path, Path]]:
        """Yield a flushed copy of `source` and the place that it is for. It goes if the block fails."""
        self._is_file(path)
        mode = self._openness()
        self._make_directory(STAGING, mode)
        self._make_directory(path.rpartition("/")[0], mode)
        with self._at(path) as place:
            self._sweep()
            staged = system.write_temporary(
                self._root / STAGING, system.chunks(source), mode & 0o666, prefix, like=place
            )
            try:
                yield staged, place
            except BaseException:
                system.remove(staged)
                raise

    def _require_no_placeholder(self, absent: str) -> None:
        """Raise `Offline` if a placeholder stands for this path, or for a folder above it."""
        first = next((path for path in parents(absent) if not system.lexists(f"{self._root}/{path}")), absent)
        folder, _, original = f"{self._root}/{first}".rpartition("/")
        for name in paths.names_for(original):
            with suppress(OSError):
                if paths.original_name(name, system.lstat(f"{folder}/{name}").st_size):
                    raise Offline(
                        "remote-not-downloaded", file=File.under(self._root, first), remote=self._root
                    )

    def _prune(self, removed: str) -> None:
        """Remove the subfolders that a file leaves empty: where case folds, their spelling lingers."""
        with suppress(OSError):
            for folder in reversed(parents(removed)[1:]):
                if folder in (*CANONICAL_TREES, *paths.GAME_DIRECTORIES) or folder.startswith(OURS):
                    return
                (self._root / folder).rmdir()

    def _is_file(self, path: str) -> bool:
        self._refuse_folder(item := self.stat(path))
        return item is not None

    def _refuse_folder(self, item: Item | None) -> None:
        if item and item.is_dir:
            raise self._odd(item.path, Problem.of("is-folder"))

    def _look(self, path: str, place: Path) -> Item | None:
        """Return what has this very name. Unlike `stat`, it does not try each name of a placeholder."""
        try:
            item = _item(path, system.lstat(place))
        except (FileNotFoundError, NotADirectoryError):
            return None
        if item.oddity:
            raise self._odd(path, item.oddity)
        return item

    @contextmanager
    def _at(self, path: str) -> Iterator[Path]:
        """Yield the full path, after checking that the root is there and no symlink leads out of it."""
        self._require_root()
        if not system.can_name(path.removesuffix("/.")):
            raise Held("remote-name-not-allowed", remote=self._root, file=File(path))
        place = self._root / path
        with self._translating(place):
            for parent in parents(path):
                if system.is_symlink(f"{self._root}/{parent}"):
                    raise self._odd(parent, Problem.of("is-symlink"))
            yield place

    @contextmanager
    def _translating(self, place: Path) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise _offline(error, place, self._root) from error

    def _require_root(self) -> None:
        if not os.path.isdir(self._root):
            if not os.path.isdir(self._root.parent):
                raise Offline("remote-parent-missing", parent=self._root.parent, remote=self._root)
            raise Offline("remote-folder-missing", remote=self._root)

    def _odd(self, path: str, oddity: Problem) -> Held:
        return Held("folder-remote-oddity", file=File.under(self._root, path), oddity=oddity)

    def _sweep(self) -> None:
        """Clear what killed pushes left. Recent files may be another device's, still being written."""
        if not self._swept:
            self._swept = True
            for entry in list(os.scandir(self._root / STAGING)):
                with suppress(FileNotFoundError):
                    old = entry.stat().st_mtime < system.now() - ABANDONED_SECONDS
                    if old and system.is_temporary(entry.name):
                        system.remove(Path(entry.path))


def _entries(directory: Path) -> list[system.Entry]:
    with system.scandir(directory) as entries:
        return list(entries)


def _offline(error: OSError, place: Path, root: Path) -> Offline:
    if not isinstance(error, PermissionError):
        error.filename, error.filename2 = str(place), None
    return Offline(explained(error, root).problem)


def _item(path: str, found: os.stat_result) -> Item:
    if system.shows_symlink(found):
        return Item(path, oddity=Problem.of("is-symlink"))
    if stat.S_ISDIR(found.st_mode):
        return Item(path, is_dir=True)
    if not stat.S_ISREG(found.st_mode):
        return Item(path, oddity=Problem.of("is-special-file"))
    return Item(path, found.st_size, stamp=system.stamp(found) if system.is_settled(found) else "")
