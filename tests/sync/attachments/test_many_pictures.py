"""Many pictures are kept, sent and received several at once."""

import random
import shutil
from collections import Counter

import pytest

from qfsyncd import system
from qfsyncd.history.blobs import RESERVE_BYTES, BlobStore
from qfsyncd.remotes.folder import FolderRemote
from qfsyncd.sync.attachments import policy
from qfsyncd.sync.attachments.keep import keep
from tests.support.device import tree

MB = 1 << 20


@pytest.fixture
def pictures(laptop, monkeypatch):
    """Twelve pictures in new folders, of which the last two repeat the first two."""
    monkeypatch.setattr(policy, "_THREADED_BYTES", 0)
    drawn = {f"images/assets/set-{n % 3}/{n}.png": random.Random(n % 10).randbytes(1000) for n in range(12)}
    for path, data in drawn.items():
        (laptop.root / path).parent.mkdir(parents=True, exist_ok=True)
        (laptop.root / path).write_bytes(data)
    return drawn


@pytest.mark.parametrize(
    ("sizes", "expected"),
    [([], 1), ([3 * MB], 1), ([100] * 500, 1), ([3 * MB] * 56, 4), ([3 * MB] * 56 + [2000 * MB], 1)],
)
def test_only_many_pictures_get_threads(sizes, expected):
    assert policy.copies_at_once(sizes) == expected


@pytest.mark.slow
def test_all_arrive(laptop, newcomer, remote, pictures):
    laptop.run("sync")
    newcomer.run("clone", remote, newcomer.root)
    assert (
        tree(newcomer.root / "images/assets")
        == tree(remote / "images/assets")
        == tree(laptop.root / "images/assets")
    )
    assert [(newcomer.root / path).read_bytes() for path in pictures] == list(pictures.values())
    assert laptop.status()["state"] == newcomer.status()["state"] == "synced"


@pytest.mark.slow
def test_a_clone_reads_each_once_and_syncs_each_folder_once(laptop, newcomer, remote, pictures, monkeypatch):
    laptop.run("sync")
    read, sync_directory, reads, syncs = FolderRemote.read, system.sync_directory, [], []
    monkeypatch.setattr(
        system, "is_settled", lambda stat: True
    )  # or the remote's stamps are too new to trust
    monkeypatch.setattr(FolderRemote, "read", lambda *given: (reads.append(given[1]), read(*given))[1])
    monkeypatch.setattr(system, "sync_directory", lambda path: (syncs.append(path), sync_directory(path)))
    newcomer.run("clone", remote, newcomer.root)
    unique = list(pictures)[2:10]
    assert Counter(path for path in reads if path in unique) == Counter(unique)
    assert [syncs.count(newcomer.root / f"images/assets/set-{n}") for n in range(3)] == [1, 1, 1]
    assert [(newcomer.root / path).read_bytes() for path in pictures] == list(pictures.values())


@pytest.mark.slow
def test_a_clone_takes_a_picture_that_was_redrawn_at_the_same_size(laptop, newcomer, remote, pictures):
    laptop.run("sync")
    redrawn = list(pictures)[5]
    (remote / redrawn).write_bytes(b"n" * 1000)
    newcomer.run("clone", remote, newcomer.root)
    assert {path: (newcomer.root / path).read_bytes() for path in pictures} == pictures | {
        redrawn: b"n" * 1000
    }


@pytest.mark.slow
def test_one_that_cannot_be_placed_stops_no_other(laptop, newcomer, remote, pictures, monkeypatch):
    laptop.run("sync")
    rename_new, refused = system.rename_new, list(pictures)[5]

    def failing(source, target):
        if target == newcomer.root / refused:
            raise PermissionError(13, "Permission denied", str(target))
        rename_new(source, target)

    with monkeypatch.context() as patch:
        patch.setattr(system, "rename_new", failing)
        newcomer.run("clone", remote, newcomer.root, code=None)
    assert [path for path in pictures if not (newcomer.root / path).exists()] == [refused]
    assert not list(newcomer.root.rglob(f"{system.TEMP_PREFIX}*"))
    assert newcomer.status()["state"] == "pending"
    newcomer.run("pull")
    assert tree(newcomer.root / "images/assets") == tree(laptop.root / "images/assets")


@pytest.mark.slow
def test_a_clone_leaves_the_disk_its_reserve(laptop, newcomer, remote, pictures, monkeypatch):
    laptop.run("sync")
    real = shutil.disk_usage(remote)

    def spare():
        return 13_000 - 1000 * len([*newcomer.home.glob("history/*.blobs/*"), *newcomer.root.rglob("*.png")])

    monkeypatch.setattr(policy, "_THREADS", 1)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: real._replace(free=RESERVE_BYTES + spare()))
    newcomer.run("clone", remote, newcomer.root, code=None)
    assert -3000 <= spare() < 1000  # the last picture's copy, and the two repeats


def test_one_that_cannot_be_kept_stops_no_other(laptop, pictures, monkeypatch):
    stage, (unreadable, *others) = BlobStore.stage, pictures

    def failing(self, source, batch=None):
        if source == laptop.root / unreadable:
            raise PermissionError(13, "Permission denied", str(source))
        return stage(self, source, batch)

    monkeypatch.setattr(BlobStore, "stage", failing)
    with laptop.opened() as campaign:
        kept = keep(campaign)
        assert list(kept.unkept) == [unreadable]
        assert sorted(change.path for change in kept.changes) == sorted(others)
        assert all(campaign.history.blobs.is_sound(change.version) for change in kept.changes)
