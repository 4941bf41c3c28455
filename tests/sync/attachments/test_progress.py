"""A campaign is not `synced` while a picture in its folder could be lost with the device."""

import pytest

from qfsyncd.config import Settings
from qfsyncd.daemon import notifications
from qfsyncd.history import blobs
from qfsyncd.history.sync_state import Told
from qfsyncd.problems import Held
from qfsyncd.remotes.folder import FolderRemote
from tests.support.problems import says

MILL = "images/assets/mill.png"


def draw(player, data=b"mill"):
    (player.root / MILL).parent.mkdir(parents=True, exist_ok=True)
    (player.root / MILL).write_bytes(data)


def notices(report, told=()):
    due, _ = notifications.notices(report, Told(told), Settings(), 0)
    return [notice["event"] for notice in due]


@pytest.mark.parametrize(
    ("device", "verb", "well"), [("solo", "save", "local"), ("laptop", "sync", "synced")]
)
def test_a_picture_that_there_is_no_room_for_is_told_of(request, monkeypatch, device, verb, well):
    player = request.getfixturevalue(device)
    draw(player)
    (player.root / "link").symlink_to(MILL)  # which is only named
    player.game.turn()
    with monkeypatch.context() as patch:
        patch.setattr(blobs, "RESERVE_BYTES", 1 << 60)
        report = player.json(verb)
    assert (report["state"], report["revision"]) == ("pending", 2)
    assert MILL in report["reason"] and says(report["reason"], "no-room-for-attachment")
    assert notices(report) == ["incomplete"]
    report = player.json(verb)
    assert report["state"] == well and notices(report, ("incomplete",)) == ["recovered"]


def test_a_picture_whose_name_the_remote_refuses(laptop, remote, monkeypatch):
    def refuse(self, path, source, size):
        raise Held("remote-name-not-allowed", remote=remote, file=path)

    draw(laptop)
    with monkeypatch.context() as patch:
        patch.setattr(FolderRemote, "create", refuse)
        report = laptop.json("sync")
    assert report["state"] == "pending" and MILL in report["reason"]
    assert laptop.json("sync")["state"] == "synced"


@pytest.mark.slow
def test_a_fresh_status_misses_a_picture_that_the_remote_has_lost(laptop, desktop, remote):
    def fresh():
        return laptop.json("status", "--fresh")["campaigns"][0]["state"]

    draw(laptop)
    laptop.run("sync")
    (remote / MILL).unlink()
    assert fresh() == "pending" and not (remote / MILL).exists()
    laptop.run("sync")
    desktop.run("pull")
    draw(desktop, b"a better mill")
    desktop.run("sync")
    assert fresh() == "synced"  # ours is in `blobs/` now
