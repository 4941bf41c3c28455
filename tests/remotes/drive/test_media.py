"""What a picture costs, and one that changes, here or on Drive, just as it is about to be sent."""

import threading
from contextlib import suppress

import pytest

from qfsyncd import system
from qfsyncd.problems import ConcurrentChange
from qfsyncd.registry import manage
from qfsyncd.saveset.identity import blob_of
from qfsyncd.sync import cycle, save
from qfsyncd.sync.attachments.keep import keep
from qfsyncd.sync.attachments.remote import RemoteStore, blob_path

MAP = "images/assets/map.png"


@pytest.fixture
def redrawn(a, monkeypatch):
    """Syncs a second version, and calls `meanwhile` once the first has left its name."""

    def sync(meanwhile):
        def supplying(*arguments):
            meanwhile()
            supply(*arguments)

        supply, picture = RemoteStore.supply, a.game.root / MAP
        picture.parent.mkdir(exist_ok=True)
        picture.write_bytes(b"the first map")
        a.sync()
        picture.write_bytes(b"a second, better map")
        monkeypatch.setattr(RemoteStore, "supply", supplying)
        with suppress(ConcurrentChange):
            a.sync()

    return sync


def test_the_first_part_of_a_picture_that_is_being_redrawn_is_not_sent(a, drive, root, redrawn):
    redrawn(lambda: (a.game.root / MAP).write_bytes(b"a thi"))
    assert drive.store.tree(root)[MAP] == b"a second, better map"


def test_a_picture_that_arrived_while_this_device_slept_is_not_overwritten(drive, root, redrawn, later):
    def asleep():
        drive.store.put(root, MAP, b"another device's map")
        later(3600)

    redrawn(asleep)
    assert drive.store.tree(root)[MAP] == b"another device's map"


def test_a_turns_picture_costs_four_requests(a, drive, root, monkeypatch):
    """The log is listed, the name is found free, and the picture and its change go up."""
    (a.game.root / MAP).parent.mkdir(exist_ok=True)
    (a.game.root / MAP).write_bytes(b"a map")
    a.sync()
    (a.game.root / "images/assets/inn.png").write_bytes(picture := bytes(3_000_000))
    a.game.turn()
    monkeypatch.setattr(system, "elapsed", lambda: 1000.0)  # so that no answer expires under load
    with manage.open_campaign(a.home, None) as campaign:
        save.save(campaign)
        keep(campaign)
        cycle.transfer(campaign, "due")
        drive.reset_counts()
        cycle.sync_attachments(campaign, unasked=True)
    assert [request.line.split()[0] for request in drive.requests] == ["GET", "GET", "POST", "POST"]
    assert drive.store.tree(root)["images/assets/inn.png"] == picture


def test_a_new_version_goes_up_while_the_old_one_is_filed_away(a, drive, root, monkeypatch):
    """As the gallery's does, with every picture."""

    def filing(store, stray):
        assert supplied.wait(20)
        return file_away(store, stray)

    def supplying(*arguments):
        supply(*arguments)
        supplied.set()

    supplied, file_away, supply = threading.Event(), RemoteStore.file_away, RemoteStore.supply
    (a.game.root / MAP).parent.mkdir(exist_ok=True)
    for data in (b"a map", b"a second map"):
        (a.game.root / MAP).write_bytes(data)
        a.sync()
    (a.game.root / MAP).write_bytes(b"the third map")
    monkeypatch.setattr(system, "elapsed", lambda: 1000.0)  # so that no answer expires under load
    monkeypatch.setattr(RemoteStore, "file_away", filing)
    monkeypatch.setattr(RemoteStore, "supply", supplying)
    with manage.open_campaign(a.home, None) as campaign:
        keep(campaign)
        drive.reset_counts()
        cycle.sync_attachments(campaign, unasked=True)
    assert drive.store.tree(root)[MAP] == b"the third map"
    kept = drive.store.find(root, blob_path(blob_of(b"a second map")))
    assert drive.store.content[kept] == b"a second map"
    # It is looked at once under its name, and once more under the one that it is moved to.
    asked = [request.line.split()[0] for request in drive.requests if request.line.endswith(kept)]
    assert asked == ["GET", "PATCH", "GET", "PATCH"]
