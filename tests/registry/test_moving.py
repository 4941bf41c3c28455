"""Changing cloud: everything comes along, and no device plays on alone in the old place."""

import json
import shutil
import threading

import pytest

from qfsyncd.api import saves
from qfsyncd.problems import Offline
from qfsyncd.registry import link, moving
from qfsyncd.remotes.folder import FolderRemote
from qfsyncd.sync import notes
from tests.support.carrier import Carrier
from tests.support.device import tree, until
from tests.support.game import Game
from tests.support.problems import says


@pytest.fixture
def new(tmp_path):
    return tmp_path / "new"


@pytest.fixture
def game(a, b, base):
    """A campaign that both devices have."""
    made = a.new("salt")
    a.setup(base)
    b.setup(base)
    return made


def only(base):
    (folder,) = base.glob("[!.]*")
    return folder


def notes_in(folder):
    return notes.standing([path.name for path in (folder / ".qfsyncd/records").iterdir()])


def problem(device):
    device.run("status", "--fresh")
    report = device.status()
    return report["state"], report["problem"] and report["problem"]["code"]


def test_the_other_device_holds_until_it_is_given_the_new_place(a, b, base, new, game):
    a.setup(new)
    (name,) = notes_in(only(base))
    assert str(new.parent) not in (only(base) / ".qfsyncd/records" / name).read_text()
    before = tree(base)
    Game(b.shelf / "salt").turn("played after the move")
    assert says(b.run("sync", code=3).text, "remote-moved")
    assert problem(b) == ("held", "remote-moved") and tree(base) == before
    b.setup(base, code=None)  # running it again is no decision to stay
    assert problem(b) == ("held", "remote-moved")

    b.setup(new)
    a.run("sync")
    assert a.status()["remote"] == b.status()["remote"] == str(only(new))
    assert a.states() == b.states() == {"salt": "synced"}
    assert tree(game.root, manifest=False) == tree(b.shelf / "salt", manifest=False)
    assert "moving_from" not in b.config.read_text()


def test_a_campaign_that_names_the_old_place_through_a_symlink_moves_too(a, base, new, game, tmp_path):
    (tmp_path / "Dropbox").symlink_to(base)  # as on macOS
    a.run("link", "salt", tmp_path / "Dropbox")
    a.setup(new)
    assert a.status()["remote"] == str(only(new))


def test_a_note_that_another_device_relays_does_not_stop_the_move(a, b, base, new, game, monkeypatch):
    def after_the_other_device_has_looked(home, *rest):
        monkeypatch.setattr(moving, "move_watched", move_watched)
        b.setup(base, code=None)
        assert notes_in(only(base))
        return move_watched(home, *rest)

    move_watched = moving.move_watched
    monkeypatch.setattr(moving, "move_watched", after_the_other_device_has_looked)
    a.setup(new)
    assert a.status()["remote"] == str(only(new))
    assert problem(b) == ("held", "remote-moved")
    assert says(b.run("link", "salt", new.with_name("wrong"), code=1).text, "move-went-elsewhere")


def test_link_keeps_auto_pull_and_a_base_means_the_campaigns_folder_in_it(a, b, base, new, game):
    new.mkdir()
    a.run("link", "salt", new / only(base).name)
    a.run("sync")
    b.run("link", "salt", new)
    assert a.status()["autoPull"] and b.status()["autoPull"]
    assert b.status()["remote"] == str(only(new))


def test_a_device_cannot_follow_to_the_wrong_place_and_moves_once_the_campaign_arrives(a, b, base, new, game):
    a.setup(new)
    late = new.with_name("late")
    assert says(b.run("link", "salt", late, code=1).text, "move-went-elsewhere") and not late.exists()
    assert says(b.setup(late, code=1), "move-went-elsewhere")
    assert problem(b) == ("held", "remote-moved")
    Carrier(new, late).deliver()
    b.run("watch", b.workspace)
    assert (b.status()["remote"], b.status()["state"]) == (str(only(late)), "synced")


def test_the_daemon_finishes_a_move_once_the_campaign_has_arrived(a, b, base, new, game):
    a.setup(new)
    late = new.with_name("late")
    b.setup(late, code=1)
    with b.daemon():
        Carrier(new, late).deliver()
        b.wait_for("synced", remote=str(only(late)))


def test_a_campaign_behind_a_link_and_a_renamed_one_move_too(a, base, new, game, tmp_path):
    (a.shelf / "far").symlink_to(Game.new(tmp_path / "far").root)
    a.setup(base)
    game.root.rename(a.shelf / "pepper")
    a.setup(new)
    assert a.states() == {"pepper": "synced", "far": "synced"} and len(list(new.glob("*-*"))) == 2


def test_a_new_device_on_the_old_remote_is_held_and_linking_by_hand_ends_that(a, b, base, new):
    game = a.new("salt")
    a.setup(base)
    a.setup(new)
    shutil.copytree(game.root, b.shelf / "salt")
    b.setup(base, code=None)
    assert problem(b) == ("held", "remote-moved")
    b.run("link", "salt", base)
    b.run("sync")
    assert not notes_in(only(base))


def test_a_campaign_that_the_mover_never_had_is_held_too_until_it_moves_or_stays(a, b, base, new):
    a.setup(base)
    b.setup(base)
    a.setup(new)
    b.new("salt")
    b.run("watch", b.workspace)
    assert problem(b) == ("held", "remote-moved")
    b.run("link", "salt", base)
    b.run("watch", b.workspace)
    assert problem(b) == ("synced", None)


def test_moving_back_removes_the_note_and_leaves_one_behind(a, b, base, new, game):
    a.setup(new)
    a.setup(base)
    assert problem(b) == ("synced", None) and notes_in(only(new))


def test_a_cloud_folder_that_has_moved_on_the_disk_is_joined(a, b, base, new, game):
    base.rename(new)
    a.setup(new)
    assert a.states() == {"salt": "synced"} and not notes_in(only(new)) and not base.exists()
    b.run("link", "salt", new)
    assert b.status()["remote"] == str(only(new))


@pytest.mark.parametrize("route", ["link", "carrier", "copy"])
def test_only_another_folder_counts_as_a_move(a, b, base, new, game, route):
    carrier = Carrier(base, new)
    if route == "link":
        new.symlink_to(base)
    else:
        carrier.deliver()
    a.setup(new)
    if route == "carrier":
        carrier.deliver()
    assert problem(a) == ("synced", None)
    assert problem(b) == (("held", "remote-moved") if route == "copy" else ("synced", None))


def test_saves_that_only_the_old_remote_has_come_along(a, b, base, new, game):
    a.set(keep_days=0, keep_saves=1)
    for number in range(4):
        game.turn(f"turn {number}")
        a.run("sync")
    a.run("compact")
    assert len(a.json("log")) < 5
    b.run("sync")
    Game(b.shelf / "salt").turn("on b alone")
    b.run("sync")
    a.setup(new)
    shutil.rmtree(base)
    b.run("clone", only(new), b.workspace.with_name("again"))
    assert [entry["revision"] for entry in b.json("log", "again")] == [6, 5, 4, 3, 2, 1]


@pytest.mark.parametrize("is_reachable", [True, False])
def test_a_picture_that_only_the_old_remote_has_comes_along_or_is_named(a, b, base, new, game, is_reachable):
    picture = b.shelf / "salt/images/assets/gate.png"
    picture.parent.mkdir(parents=True, exist_ok=True)
    for data in (b"the first drawing", b"another one, drawn later"):
        picture.write_bytes(data)
        Game(b.shelf / "salt").turn()
        b.run("sync")
    a.run("sync")
    if not is_reachable:
        shutil.rmtree(only(base) / ".qfsyncd/blobs")
    assert says(a.setup(new), "move-left-attachments") != is_reachable
    blobs = [path.read_bytes() for path in only(new).glob(".qfsyncd/blobs/*")]
    assert (b"the first drawing" in blobs) == is_reachable
    assert (only(new) / "images/assets/gate.png").read_bytes() == b"another one, drawn later"


def test_what_could_not_be_done_in_the_old_remote_is_named(a, base, new, game):
    a.set(keep_days=0, keep_saves=1)
    for number in range(3):
        game.turn(f"turn {number}")
        a.run("sync")
    a.run("compact")
    base.rename(base.with_name("unplugged"))
    text = a.setup(new)
    assert says(text, "move-left-saves") and says(text, "move-left-no-note")
    assert a.states() == {"salt": "synced"}


def test_a_campaign_linked_by_hand_stays_and_is_named(a, base, new, game, tmp_path):
    a.run("link", "salt", tmp_path / "own")
    assert says(a.setup(new), "linked-elsewhere")
    assert a.status()["remote"] == str(tmp_path / "own")


def test_no_note_is_left_in_another_campaigns_folder(a, base, new, game, tmp_path):
    theirs = only(base)
    a.run("remove", "salt")
    other = Game.new(tmp_path / "other")
    a.run("add", other.root)
    a.run("link", "other", theirs)
    a.run("link", "other", new)
    assert not notes_in(theirs)


def test_a_move_that_was_cut_off_after_its_note_can_be_made_again(a, base, new, game, monkeypatch):
    with monkeypatch.context() as patched, pytest.raises(ZeroDivisionError):
        patched.setattr(link, "store", lambda *_, **__: 1 / 0)
        a.setup(new)
    assert problem(a) == ("held", "remote-moved")
    a.setup(new)
    assert a.status()["remote"] == str(only(new)) and len(notes_in(only(base))) == 1


def test_a_damaged_note_holds_and_a_newer_one_is_left_untouched(a, base, game):
    note = only(base) / ".qfsyncd/records/moved-0123456789abcdef.json"
    note.write_bytes(b"\xff{")
    assert problem(a) == ("held", "remote-moved")
    note.write_text(json.dumps({"format": notes.FORMAT + 1}))
    assert says(a.run("link", "salt", base, code=1).text, "format-too-new") and note.exists()


@pytest.mark.parametrize("word", ["Dropbox", "no", "1."])
def test_no_remote_is_made_from_a_relative_word(a, game, tmp_path, monkeypatch, word):
    monkeypatch.chdir(tmp_path)
    assert says(a.run("link", "salt", word, code=1).text, "remote-is-relative")
    assert says(a.run("watch", a.workspace, "--remote", word, code=1).text, "remote-is-relative")
    assert not (tmp_path / word).exists()


def test_places_under_the_home_follow_it(a, tmp_path):
    a.new("salt")
    home, moved = a.workspace.parent, tmp_path / "renamed"
    a.setup(home / "cloud")
    assert str(home) not in a.config.read_text()
    home.rename(moved)
    a.env |= {"HOME": str(moved), "USERPROFILE": str(moved), "QFSYNCD_HOME": str(moved / a.home.name)}
    a.run("sync")
    assert a.status()["remote"] == str(only(moved / "cloud")) and a.states() == {"salt": "synced"}


def test_linking_elsewhere_after_unlinking_is_a_move_and_linking_back_is_none(a, b, base, new, game):
    for place, state in ((only(base), "synced"), (new, "held")):
        a.run("unlink", "salt")
        a.run("link", "salt", place)
        assert problem(b)[0] == state and "moving_from" not in a.config.read_text()


@pytest.mark.parametrize("by", ["sync", pytest.param("daemon", marks=pytest.mark.slow)])
def test_the_note_is_left_once_the_old_remote_can_be_reached(a, b, base, new, game, by):
    away = base.rename(base.with_name("unplugged"))
    a.setup(new)
    assert not base.exists()
    away.rename(base)
    if by == "sync":
        a.run("sync")
    else:
        with a.daemon():
            until(lambda: "moving_from" not in a.config.read_text())
    assert problem(b) == ("held", "remote-moved") and a.states() == {"salt": "synced"}


@pytest.mark.parametrize("through_symlink", [False, True])
def test_a_base_with_no_campaign_yet_means_the_campaigns_folder_in_it(a, base, tmp_path, through_symlink):
    a.setup(base)
    a.run("add", Game.new(tmp_path / "outside").root)
    if through_symlink:
        (tmp_path / "Dropbox").symlink_to(base)
    a.run("link", "outside", tmp_path / "Dropbox" if through_symlink else base)
    a.run("sync")
    assert only(base).name.startswith("outside-")


@pytest.mark.slow
def test_linking_elsewhere_after_removing_is_a_move_and_linking_back_is_none(a, b, base, new, game):
    a.run("unwatch", a.workspace)
    for place, state in ((only(base), "synced"), (new, "held")):
        a.run("remove", "salt")
        a.run("add", game.root)
        a.run("link", "salt", place)
        assert problem(b)[0] == state and "moving_from" not in a.config.read_text()


@pytest.mark.slow
def test_an_old_remote_that_hangs_does_not_hang_sync(a, base, new, game, monkeypatch):
    base.rename(base.with_name("unplugged"))
    a.setup(new)
    release, ended = threading.Event(), threading.Event()
    monkeypatch.setattr(moving, "follow_up", lambda campaign: (release.wait(60), ended.set()))
    monkeypatch.setattr(saves, "_NOTE_SECONDS", 0)
    game.turn()
    a.run("sync")
    assert a.states() == {"salt": "synced"} and not ended.is_set()
    release.set()
    until(lambda: all(thread.name != "notes" for thread in threading.enumerate()))


@pytest.mark.slow
def test_retries_in_a_read_only_old_remote_leave_nothing_in_the_new_one(a, base, new, game, monkeypatch):
    def refusing(remote, *rest):
        if remote.directory.is_relative_to(base):
            raise Offline("remote-empty", remote=remote.address, campaign="salt")
        return write(remote, *rest)

    write = FolderRemote.write
    Carrier(base, new).deliver()
    monkeypatch.setattr(FolderRemote, "write", refusing)
    assert says(a.setup(new), "move-left-no-note")
    a.run("sync")
    assert a.states() == {"salt": "synced"} and not list(only(new).rglob("not-moved-*"))


@pytest.mark.parametrize("by", ["sync", pytest.param("daemon", marks=pytest.mark.slow)])
def test_two_moves_at_once_hold_until_both_devices_are_in_one_place(a, b, base, new, tmp_path, by):
    carrier = Carrier(base, mirror := tmp_path / "mirror")
    a.new("salt")
    a.setup(base)
    carrier.deliver()
    b.setup(mirror)
    a.setup(new)
    b.setup(tmp_path / "other")
    carrier.deliver()
    if by == "sync":
        a.run("sync", code=None)
    else:
        with a.daemon():
            until(lambda: a.states() == {"salt": "held"})
    b.run("sync", code=None)
    assert problem(a) == problem(b) == ("held", "remote-moved")
    b.setup(new)
    for device in (a, b):
        device.run("sync")
        assert problem(device) == ("synced", None)
