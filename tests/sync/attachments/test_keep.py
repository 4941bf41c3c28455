"""Keeping and placing attachments on one device."""

import os
import shutil

import pytest

from qfsyncd import system
from qfsyncd.campaigns import writing
from qfsyncd.history import blobs
from qfsyncd.problems import ConcurrentChange, Damaged, Invalid
from qfsyncd.saveset import attachments
from qfsyncd.saveset.attachments import Change
from qfsyncd.saveset.identity import SaveRef, blob_of
from qfsyncd.sync import save
from qfsyncd.sync.attachments.keep import keep
from qfsyncd.sync.attachments.place import place
from tests.support.device import Device
from tests.support.game import Game

BRIDGE = "images/assets/bridge.png"


@pytest.fixture
def campaign(tmp_path):
    device = Device(tmp_path / "home")
    device.run("add", Game.new(tmp_path / "vale").root)
    with device.opened() as found:
        yield found


def write(campaign, path, data):
    (campaign.root / path).parent.mkdir(parents=True, exist_ok=True)
    (campaign.root / path).write_bytes(data)


def turn(campaign):
    Game(campaign.root).turn()
    entry = save.save(campaign)
    keep(campaign)
    return entry


def test_each_save_lists_what_the_folder_had(campaign, monkeypatch):
    monkeypatch.setattr("qfsyncd.sync.attachments.listings.MAX_CHAIN", 3)
    for name in (
        ".env",
        "AGENTS.md",
        "rules/SRD_5.pdf",
        "rules/index.sqlite",
        "old/questforge.json",
        "old/a.md",
    ):
        write(campaign, name, b"left out")
    expected, present = [], {}
    for path, data in [
        (BRIDGE, b"A"),
        ("rules/house.md", b"B"),
        (BRIDGE, b"B"),
        (BRIDGE, b"A"),
        ("dm/x.zip", b"Z"),
    ]:
        write(campaign, path, data)
        present = present | {path: blob_of(data)}
        expected.append((turn(campaign), present))
    tables = campaign.history.attachments
    assert [tables.files(entry) for entry, _ in expected] == [files for _, files in expected]
    assert len(tables.changes(BRIDGE)) == 3
    assert [head.version for head in tables.heads()[BRIDGE]] == [blob_of(b"A")]


def test_place_replaces_only_what_history_holds(campaign):
    write(campaign, BRIDGE, b"ours")
    (ours,) = keep(campaign).changes
    theirs = Change(BRIDGE, blob_of(b"theirs"), (ours.id,), "desktop", 0)
    with pytest.raises(Damaged):
        place(campaign, theirs)
    with campaign.history.blobs.receiving(theirs.version) as file:
        file.write(b"theirs")
    write(campaign, BRIDGE, b"new!")
    with pytest.raises(ConcurrentChange):
        place(campaign, theirs)
    write(campaign, BRIDGE, b"ours")
    campaign.history.blobs.path(ours.version).write_bytes(b"rot!")
    place(campaign, theirs)
    assert (campaign.root / BRIDGE).read_bytes() == b"theirs"
    assert campaign.history.blobs.is_sound(ours.version)
    assert not keep(campaign).changes


@pytest.mark.parametrize(
    "path", ["../out.png", ".git/config", "AGENTS.md", "Game-State.json", "questforge.json"]
)
def test_place_writes_only_attachments(campaign, path):
    with pytest.raises(Invalid):
        place(campaign, Change(path, None, (), "desktop", 0))


def test_a_cut_off_picture_is_mended_and_a_shorter_playlist_is_not(campaign):
    write(campaign, BRIDGE, b"whole picture")
    write(campaign, "audio/playlist.m3u", b"one\ntwo\n")
    keep(campaign)
    write(campaign, BRIDGE, b"whole")
    write(campaign, "audio/playlist.m3u", b"one\n")
    kept = keep(campaign)
    assert [change.path for change in kept.changes] == ["audio/playlist.m3u"]
    assert [note.code for note in kept.notes] == ["attachment-mended"]
    assert (campaign.root / BRIDGE).read_bytes() == b"whole picture"
    write(campaign, BRIDGE, b"whole")
    assert [change.version for change in keep(campaign, force=True).changes] == [blob_of(b"whole")]


def test_a_file_that_cannot_be_kept_is_named_and_stops_no_other(campaign, monkeypatch):
    free = shutil.disk_usage(campaign.root).free
    monkeypatch.setattr(blobs, "RESERVE_BYTES", free - (2 << 30))
    monkeypatch.setattr(attachments, "MAX_ATTACHMENTS", 2)
    write(campaign, BRIDGE, b"picture")
    for name, size in (("audio/film.mp4", 10 << 30), ("notes.md", 1)):
        write(campaign, name, b"")
        os.truncate(campaign.root / name, size)
    (campaign.root / "link").symlink_to(BRIDGE)
    kept = keep(campaign)
    assert [change.path for change in kept.changes] == [BRIDGE]
    assert {path: why.code for path, why in kept.unkept.items()} == {
        "audio/film.mp4": "no-room-for-attachment",
        "notes.md": "too-many-attachments",
        "link": "attachment-is-symlink",
    }


def test_a_file_that_is_still_growing_waits(campaign):
    keep(campaign)
    write(campaign, "film.mp4", b"start")
    kept = keep(campaign, ["film.mp4"], patient=True)
    assert (kept.changes, kept.waiting) == ([], ["film.mp4"])


def test_a_picture_drawn_after_a_save_belongs_to_the_next(campaign):
    turn(campaign)
    Game(campaign.root).turn()
    os.utime(campaign.root / "questforge.json", (1e9, 1e9))
    write(campaign, BRIDGE, b"later")
    saves = [save.save(campaign), turn(campaign)]
    assert [list(campaign.history.attachments.files(entry)) for entry in saves] == [[], [BRIDGE]]


def test_a_save_that_waited_in_memory_lists_no_later_picture(campaign, monkeypatch):
    """As when the disk was full for a few turns."""
    turn(campaign)
    began, recent = system.now(), campaign.local_cache.recent
    first = Game(campaign.root).turn()
    monkeypatch.setattr(system, "now", lambda: began + 60)
    recent.read(None)
    write(campaign, BRIDGE, b"later")
    os.utime(campaign.root / BRIDGE, (began + 120,) * 2)
    Game(campaign.root).turn()
    os.utime(campaign.root / "questforge.json", (began + 180,) * 2)
    monkeypatch.setattr(system, "now", lambda: began + 240)
    second = save.save(campaign)
    keep(campaign)
    saves = campaign.history.entry_of(SaveRef(first["revision"], first["saveId"])), second
    assert [list(campaign.history.attachments.files(entry)) for entry in saves] == [[], [BRIDGE]]


def test_a_placeholder_is_no_deletion_and_is_named_only_while_it_lasts(campaign):
    write(campaign, BRIDGE, b"picture")
    keep(campaign)
    (campaign.root / BRIDGE).rename(campaign.root / "images/assets/.bridge.png.icloud")
    assert not keep(campaign, [BRIDGE]).changes
    assert campaign.history.attachments.unkept()[BRIDGE].code == "attachment-not-downloaded"
    (campaign.root / "images/assets/.bridge.png.icloud").rename(campaign.root / BRIDGE)
    assert not keep(campaign, [BRIDGE]).changes
    assert not campaign.history.attachments.unkept()


def test_a_turn_looks_at_no_other_attachment(campaign, monkeypatch):
    for name in ("images/assets/old.png", "maps/old.png"):
        write(campaign, name, b"old")
    monkeypatch.setattr(system, "is_settled", lambda stat: True)
    turn(campaign)
    listed, scandir = [], system.scandir
    monkeypatch.setattr(
        system, "scandir", lambda place: listed.append(os.path.basename(place)) or scandir(place)
    )
    write(campaign, BRIDGE, b"new")
    Game(campaign.root).turn()
    entry = save.save_folder(campaign)
    keep(campaign, [BRIDGE])
    assert "sessions" in listed and not {"assets", "maps"} & set(listed)
    assert len(campaign.history.attachments.files(entry)) == 3


def test_a_file_that_changes_while_it_is_copied_leaves_nothing_in_the_store(campaign, monkeypatch):
    write(campaign, "film.mp4", b"start")
    monkeypatch.setattr(system, "reflink", lambda *_: write(campaign, "film.mp4", b"start, and more"))
    kept = keep(campaign)
    assert (kept.changes, kept.waiting) == ([], ["film.mp4"])
    assert not list(campaign.history.blobs.directory.iterdir())


def test_an_old_copy_is_cleared_but_not_the_staged_file_of_a_pull_that_slept(campaign):
    cut_off, staged = "images/assets/.qfsyncd-1.tmp", f"dm/{writing.LOCKED_PREFIX}1.tmp"
    for name in (cut_off, staged):
        write(campaign, name, b"two hours old")
        os.utime(campaign.root / name, (system.now() - 7200,) * 2)
    keep(campaign)
    assert [(campaign.root / name).exists() for name in (cut_off, staged)] == [False, True]
    save.save(campaign)
    assert not (campaign.root / staged).exists()
