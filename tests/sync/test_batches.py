"""Many files at once are synced in groups, with the same order and checks as one by one."""

import errno
import os

import pytest

from qfsyncd import system
from qfsyncd.problems import Offline
from qfsyncd.remotes.folder import STAGING, FolderRemote
from tests.support.device import tree
from tests.support.game import MANIFEST, Game
from tests.support.player import Player

FILES = [f"dm/part-{number % 3}/note-{number:02}.md" for number in range(60)]


@pytest.fixture
def root(tmp_path):
    game = Game.new(tmp_path / "campaign")
    for path in FILES:
        (game.root / path).parent.mkdir(exist_ok=True)
        (game.root / path).write_text(path)
    game.commit()
    return game.root


@pytest.fixture
def device(tmp_path, root, remote, monkeypatch):
    monkeypatch.setattr("qfsyncd.sync.connection._BATCH_FILES", 50)
    device = Player(tmp_path, "laptop")
    device.run("add", root)
    device.run("link", root, remote)
    return device


def test_bytes_are_durable_before_their_name_and_names_before_the_manifest(
    device, root, remote, tmp_path, monkeypatch
):
    fsync, rename, exchange = system.fsync, system.rename, system.exchange
    sync_directory = system.sync_directory
    synced, unsynced_folders, named, early = set(), set(), set(), []

    def syncing(descriptor):
        found = os.fstat(descriptor)
        fsync(descriptor)
        synced.add((found.st_ino, found.st_size))

    def syncing_folder(path):
        sync_directory(path)
        unsynced_folders.discard(path.stat().st_ino)

    def naming(real):
        def name(source, target):
            if target.suffix == ".sqlite":  # which syncs with calls of its own
                return real(source, target)
            found = source.stat()
            if (found.st_ino, found.st_size) not in synced or (target.name == MANIFEST and unsynced_folders):
                early.append(target)
            synced.discard((found.st_ino, found.st_size))
            named.add(target)
            if target.name != MANIFEST:
                unsynced_folders.add(target.parent.stat().st_ino)
            return real(source, target)

        return name

    monkeypatch.setattr(system, "fsync", syncing)
    monkeypatch.setattr(system, "sync_directory", syncing_folder)
    monkeypatch.setattr(system, "rename", naming(rename))
    monkeypatch.setattr(system, "exchange", naming(exchange))
    device.run("sync")
    Player(tmp_path, "desktop").run("clone", remote, tmp_path / "clone")
    device.run("restore", "2", "--to", tmp_path / "copy")
    assert not early
    assert named >= {top / path for top in (remote, tmp_path / "clone") for path in FILES}
    copied = [(tmp_path / "copy" / path).stat() for path in FILES]
    assert synced >= {(found.st_ino, found.st_size) for found in copied}
    for top in (remote, tmp_path / "clone", tmp_path / "copy"):
        assert tree(top, manifest=False) == tree(root, manifest=False)


def test_a_first_push_looks_for_each_files_placeholder_once(device, remote, monkeypatch):
    lstat, looked = system.lstat, []
    monkeypatch.setattr(system, "lstat", lambda path: (looked.append(str(path)), lstat(path))[1])
    device.run("sync")
    assert [looked.count(f"{remote}/{path}.nextcloud") for path in FILES] == [1] * len(FILES)


def meddling(monkeypatch, at, meddle):
    rename = system.rename

    def renaming(source, target):
        rename(source, target)
        if target == at:
            meddle()

    monkeypatch.setattr(system, "rename", renaming)


def test_a_file_that_appears_during_a_batch_is_not_overwritten(device, remote, monkeypatch):
    meddling(monkeypatch, remote / FILES[0], lambda: (remote / FILES[3]).write_text("the game's"))
    device.run("sync", code=3)
    assert (remote / FILES[3]).read_text() == "the game's"
    assert not (remote / MANIFEST).exists() and not any((remote / STAGING).iterdir())


def test_each_file_of_a_batch_is_read_back(device, remote, monkeypatch):
    meddling(monkeypatch, remote / FILES[3], lambda: (remote / FILES[3]).write_text(FILES[4]))
    device.run("sync", code=3)
    assert not (remote / MANIFEST).exists()


def test_a_pause_stops_a_batch_at_the_next_file(device, remote, monkeypatch):
    config = device.home / "config.toml"
    meddling(
        monkeypatch, remote / FILES[0], lambda: config.write_text(config.read_text() + "paused = true\n")
    )
    assert "paused" in device.run("sync", code=1).text
    assert [path for path in FILES if (remote / path).exists()] == FILES[:1]


@pytest.mark.parametrize("failing", [5, 55], ids=["in a full group", "in the rest"])
def test_a_failed_sync_names_no_file_and_leaves_nothing_open(remote, monkeypatch, failing):
    folder, fsync = FolderRemote(remote), system.fsync
    folder.prepare(create=True)
    folder.make_directory(STAGING)

    def syncing(descriptor):
        if os.fstat(descriptor).st_size == failing:
            raise OSError(errno.EIO, "Input/output error")
        fsync(descriptor)

    monkeypatch.setattr(system, "fsync", syncing)
    dup, close, held = os.dup, os.close, set()
    monkeypatch.setattr(os, "dup", lambda descriptor: (held.add(made := dup(descriptor)), made)[1])
    monkeypatch.setattr(os, "close", lambda descriptor: (held.discard(descriptor), close(descriptor)))
    with pytest.raises(Offline):
        folder.write_many([(path, bytes(size)) for size, path in enumerate(FILES)], pytest.fail)
    assert not held and not [path for path in remote.rglob("*") if path.is_file()]
