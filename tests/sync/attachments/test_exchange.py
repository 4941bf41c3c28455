"""Pictures that cannot be made again, on remotes that are damaged, put back, late or odd."""

import json
import os
import shutil
import unicodedata
from dataclasses import replace

import pytest

from qfsyncd import api, system
from qfsyncd.home import Home
from qfsyncd.problems import Offline
from qfsyncd.remotes.folder import FolderRemote
from qfsyncd.saveset.attachments import Change, Listing
from qfsyncd.saveset.identity import SaveRef, blob_of
from qfsyncd.sync import cycle, verify
from qfsyncd.sync.attachments import exchange, log
from qfsyncd.sync.attachments import remote as stored
from qfsyncd.sync.attachments.keep import keep
from qfsyncd.sync.attachments.place import place
from qfsyncd.sync.attachments.verify import expected
from tests.support.device import tree, until
from tests.support.game import Game
from tests.support.player import snapshot
from tests.support.problems import says

MAP, GALLERY, LOG = "images/assets/map.png", "images/visual-gallery.html", log.DIRECTORY
FIRST, SECOND = b"the first map", b"a second, better map"


def draw(root, data, path=MAP):
    (root / path).parent.mkdir(parents=True, exist_ok=True)
    (root / path).write_bytes(data)


def send(player, data, path=MAP):
    draw(player.root, data, path)
    return player.run("sync").text


def held(*roots, path=MAP):
    return {(root / path).read_bytes() for root in roots}


def pictures(root):
    return tree(root / "images/assets")


def blobs(remote):
    return set(tree(remote / stored.BLOBS).values()) if (remote / stored.BLOBS).exists() else set()


def told(player):
    return " ".join(player.status()["warnings"])


def unasked(player, later=1):
    """One round of the daemon's, that many seconds from now."""
    with pytest.MonkeyPatch.context() as patch, player.opened() as campaign:
        then = system.now() + later
        patch.setattr(system, "now", lambda: then)
        keep(campaign, patient=True)
        return exchange.carry(campaign, receive=True, list_all=True, unasked=True)


def put_back(backup, remote):
    shutil.rmtree(remote)
    shutil.copytree(backup, remote)


@pytest.fixture
def a(laptop, remote):
    laptop.run("link", remote, "--auto-pull")
    send(laptop, FIRST)
    return laptop


@pytest.fixture
def b(a, newcomer, remote):
    newcomer.run("clone", remote, newcomer.root, "--auto-pull")
    return newcomer


def test_a_picture_is_uploaded_once_however_it_is_replaced_renamed_or_put_back(a, b, remote, monkeypatch):
    uploads, write = [], stored._Upload.__init__
    monkeypatch.setattr(stored._Upload, "__init__", lambda *given: uploads.append(1) or write(*given))
    send(a, SECOND)
    assert held(remote) == {SECOND} and blobs(remote) == {FIRST}
    send(a, FIRST)
    (a.root / MAP).rename(a.root / "images/assets/old.png")
    for player in (a, b):
        assert player.json("sync")["state"] == "synced"
    assert pictures(b.root) == pictures(remote) == {"old.png": FIRST} and blobs(remote) == {FIRST, SECOND}
    assert len(uploads) == 1 and told(a) == told(b) == ""


def test_own_files_reach_a_new_device_and_strangers_on_the_remote_do_not(a, newcomer, remote):
    own = {"notes.md": b"mine", "maps/valley.png": b"valley", "rules/house.pdf": b"%PDF"}
    for path, data in {**own, ".env": b"secret"}.items():
        draw(a.root, data, path)
    assert a.status()["state"] == "pending" and a.json("sync")["state"] == "synced"
    draw(remote, b"not ours", "taxes.txt")
    draw(remote, b"the cloud game's", "images/assets/cloud.png")
    newcomer.run("clone", remote, newcomer.root)
    assert tree(newcomer.root).items() >= {**own, "images/assets/cloud.png": b"the cloud game's"}.items()
    assert not (newcomer.root / "taxes.txt").exists() and not (remote / ".env").exists()
    assert newcomer.status()["state"] == "synced"
    assert json.loads((remote / ".qfsyncd/remote.json").read_text())["format"] == 2


@pytest.mark.parametrize("how", ["link", "setup", "button"])
def test_own_files_wait_for_consent_on_an_old_link(a, remote, how):
    with a.opened() as campaign:
        campaign.history.db.run("DELETE FROM attachment_exchange")  # as after the upgrade
    assert says(send(a, b"mine", "notes.md"), "own-files-not-sent")
    send(a, SECOND)
    assert held(remote) == {SECOND} and b"mine" not in tree(remote).values()
    if how == "button":
        assert [one["actions"] for one in a.status()["warningProblems"]] == [["send-own-files"]]
        api.Client(Home.at(a.home)).send_own_files()
    else:
        a.run(*(["link", remote] if how == "link" else ["setup", a.root.parent, "--no-service"]), code=None)
        a.run("sync")
    assert held(remote, path="notes.md") == {b"mine"} and told(a) == ""


def test_without_history_no_earlier_version_stays_on_the_remote(a, b, remote):
    send(b, SECOND)
    send(b, b"a third")
    a.run("link", remote, "--no-history")
    a.run("sync")
    assert held(a.root, remote) == {b"a third"} and blobs(remote) == set()
    with a.opened() as campaign:
        assert all(campaign.history.blobs.has(blob_of(data)) for data in (FIRST, SECOND))


@pytest.mark.parametrize("is_deleted", [False, True])
def test_without_history_a_folder_with_a_replaced_version_is_told_to_pull(a, newcomer, remote, is_deleted):
    a.run("link", remote, "--no-history")
    newcomer.run("clone", remote, newcomer.root)
    if is_deleted:
        (a.root / MAP).unlink()
    else:
        draw(a.root, SECOND)
    a.run("sync")
    newcomer.run("sync", code=None)
    report = newcomer.status()
    assert report["state"] == "pending" and "qfsyncd pull" in report["next"]
    newcomer.run("pull")
    assert newcomer.status()["state"] == "synced" and pictures(newcomer.root) == pictures(remote)


def test_without_history_a_picture_is_safe_until_what_replaces_it_has_come(a, b, remote):
    a.run("link", remote, "--no-history")
    send(a, SECOND)
    (remote / MAP).unlink()
    for _ in range(2):
        b.run("sync", code=None)
        assert held(b.root) == blobs(remote) == {FIRST}
    a.run("sync")
    assert b.json("sync")["state"] == "synced"
    assert held(b.root, remote) == {SECOND} and blobs(remote) == set()


def test_an_earlier_version_is_fetched_when_asked_for_and_a_bad_blob_is_not(a, newcomer, remote):
    send(a, SECOND)
    newcomer.run("clone", remote, newcomer.root)
    wanted, place = {MAP: blob_of(FIRST)}, remote / stored.blob_path(blob_of(FIRST))
    with newcomer.opened() as campaign:
        for bad in (FIRST[:3], FIRST.upper()):
            place.write_bytes(bad)
            assert stored.fetch(campaign, wanted) == wanted
        assert MAP in newcomer.run("verify", code=1).text
        a.run("verify")
        assert stored.fetch(campaign, wanted) == {}


def test_a_path_from_the_log_never_leaves_the_campaign_or_names_a_hidden_file(a, b, remote):
    names = ["../out.png", ".git/config", "AGENTS.md", "game-state.json", "/abs.png", "fine.png"]
    changes = [Change(name, blob_of(FIRST), (), "evil", 0.0) for name in names]
    with a.opened() as campaign:
        log.publish(campaign, {change.id: change for change in changes})
    before = tree(b.root)
    b.run("sync")
    assert tree(b.root) == before | {"fine.png": FIRST} and not (b.root.parent / "out.png").exists()


def test_the_log_is_merged_and_a_new_device_reads_all_of_it(a, newcomer, remote):
    for number in range(20):
        draw(a.root, b"%d" % number, f"images/assets/{number}.png")
        unasked(a, later=60)
    assert len(list((remote / LOG).iterdir())) <= 16
    (a.root / MAP).unlink()
    a.run("sync")
    newcomer.run("clone", remote, newcomer.root)
    assert pictures(newcomer.root) == pictures(a.root) and len(pictures(a.root)) == 20


def test_a_picture_that_came_before_its_change_stays_deleted(a, b, remote):
    send(a, b"miller", "images/assets/miller.png")
    (remote / LOG).rename(remote / "late")
    b.run("pull")
    assert "miller.png" in pictures(b.root)
    (remote / "late").rename(remote / LOG)
    (a.root / "images/assets/miller.png").unlink()
    for player in (a, b, a):
        player.run("sync")
    assert pictures(a.root) == pictures(b.root) == pictures(remote) == {"map.png": FIRST}


def test_a_carriers_conflict_copy_goes_to_blobs_and_reaches_no_folder(a, b, remote):
    send(a, SECOND)
    shutil.move(remote / stored.blob_path(blob_of(FIRST)), remote / "images/assets/map (conflicted copy).png")
    b.run("sync")
    assert pictures(b.root) == pictures(remote) == {"map.png": SECOND} and blobs(remote) == {FIRST}


def test_an_edit_beats_a_deletion(a, b, remote):
    send(a, SECOND)
    (b.root / MAP).unlink()
    assert says(b.run("sync").text, "media-edit-beats-deletion") and held(b.root, remote) == {SECOND}


@pytest.mark.parametrize("command", ["sync", "verify"])
@pytest.mark.parametrize("side", ["here", "on the remote"])
def test_a_cut_off_file_is_mended_from_the_other_side(a, remote, side, command):
    for size in (0, 5):
        os.truncate((a.root if side == "here" else remote) / MAP, size)
        said = a.run(command).text
        assert says(said, "attachment-mended" if side == "here" else "media-mended-on-remote")
        assert side == "here" or "every file matches" not in said
        assert held(a.root, remote) == {FIRST} and a.status()["state"] == "synced"


def test_pull_neither_takes_damage_nor_calls_it_synced(laptop, remote):
    send(laptop, FIRST)
    os.truncate(remote / MAP, 0)
    assert laptop.json("pull")["state"] == "pending" and held(laptop.root) == {FIRST}
    assert laptop.json("sync")["state"] == "synced" and held(remote) == {FIRST}


def test_verify_fails_where_no_copy_is_good(a, newcomer, remote):
    (remote / MAP).write_bytes(FIRST[:4])
    newcomer.run("clone", remote, newcomer.root)
    assert MAP in newcomer.run("verify", code=1).text and not (newcomer.root / MAP).exists()
    assert newcomer.status()["state"] == "pending"


@pytest.mark.parametrize("size", [0, 5])
def test_a_forced_save_accepts_a_shorter_file_for_every_device(a, b, remote, size):
    os.truncate(a.root / MAP, size)
    a.run("save", "--force")
    for player in (a, b, a):
        player.run("sync")
    assert held(a.root, b.root, remote) == {FIRST[:size]} and FIRST in blobs(remote)


@pytest.mark.parametrize("played", [True, False])
def test_a_remote_put_back_from_a_backup_gets_the_newer_picture(a, b, remote, tmp_path, played):
    shutil.copytree(remote, tmp_path / "backup")
    if played:
        a.game.turn()
    send(a, SECOND)
    b.run("sync")
    put_back(tmp_path / "backup", remote)
    b.run("pull")
    for player in (a, b):
        assert player.json("sync")["state"] == "synced"
    assert held(a.root, b.root, remote) == {SECOND}


def test_a_manifest_that_went_back_tells_of_a_picture_that_we_never_saw(a, remote, tmp_path):
    shutil.copytree(remote, tmp_path / "backup")
    draw(tmp_path / "backup", b"from before we came")
    shutil.rmtree(tmp_path / "backup" / LOG)
    a.game.turn()
    a.run("sync")
    put_back(tmp_path / "backup", remote)
    a.run("pull")
    a.run("sync")
    assert held(a.root, remote) == {FIRST} and blobs(remote) == {b"from before we came"}
    draw(remote, SECOND)  # and the doubt does not last
    a.run("sync")
    assert held(a.root) == {SECOND}


def test_a_picture_can_be_put_back_on_purpose(a, b, remote):
    for data in (SECOND, FIRST, SECOND):
        send(a, data)
        b.run("sync")
        assert pictures(b.root) == pictures(remote) == {"map.png": data}


def test_a_listed_picture_changes_only_after_the_manifest_does(a, newcomer, remote, tmp_path, monkeypatch):
    a.run("export", tmp_path / "all.zip", "--media")
    a.run("sync")
    rename, whole = system.rename, []

    def watched(source, target):
        rename(source, target)
        whole.append(Game(remote).is_whole())

    with monkeypatch.context() as patch:
        patch.setattr(system, "rename", watched)
        send(a, SECOND)
    assert whole and all(whole) and snapshot(remote)["profile"] == "canonical"
    newcomer.run("clone", remote, newcomer.root)
    newcomer.run("sync")
    assert a.json("sync")["state"] == "synced" and held(a.root, newcomer.root, remote) == {SECOND}


def test_an_export_of_a_stale_picture_does_not_put_it_back(laptop, desktop, remote, tmp_path):
    send(laptop, FIRST)
    desktop.run("pull")
    send(desktop, SECOND)
    laptop.run("export", tmp_path / "all.zip", "--media")
    assert "qfsyncd pull" in laptop.run("sync").text
    assert held(remote) == {SECOND} and Game(remote).is_whole()


def test_a_listed_picture_that_arrives_before_its_save_makes_no_rival(a, remote, tmp_path):
    a.run("export", tmp_path / "all.zip", "--media")
    a.run("sync")
    draw(remote, SECOND)
    assert MAP in a.run("sync", code=3).text and a.status()["revision"] == 2
    a.set(not_whole_seconds=0)  # no save ever follows one that 1.0.0 sent
    assert a.json("sync")["state"] == "synced" and held(a.root, remote) == {SECOND}
    assert Game(remote).is_whole()


def test_a_change_on_the_remote_during_an_upload_is_not_overwritten(a, remote, monkeypatch):
    write = FolderRemote.create

    def overtaken(self, name, source, size):
        if name == MAP:
            draw(remote, b"another's")
        return write(self, name, source, size)

    draw(a.root, SECOND)
    with monkeypatch.context() as patch:
        patch.setattr(FolderRemote, "create", overtaken)
        a.run("sync", code=1)
    a.run("sync")
    assert sorted(pictures(remote).values()) == [SECOND, b"another's"]


def test_where_both_changed_a_file_the_lower_hash_keeps_the_name(a, b, remote):
    low, high = sorted([b"in ink", b"in pencil"], key=blob_of)
    send(a, high)
    assert says(send(b, low), "media-kept-twice")
    assert a.json("sync")["state"] == b.status()["state"] == "synced"
    both = {"map.png": low, f"map.conflict-{blob_of(high).sha256[:8]}.png": high}
    assert pictures(a.root) == pictures(b.root) == pictures(remote) == both


def test_a_long_name_in_conflict_is_kept_twice(a, b, remote):
    path = f"images/assets/{'a' * 245}.png"
    send(a, b"in ink", path)
    draw(b.root, b"last", "images/assets/z.png")
    send(b, b"in pencil", path)
    assert sorted(pictures(remote).values()) == [b"in ink", b"in pencil", b"last", FIRST]
    assert pictures(b.root) == pictures(remote)


@pytest.mark.parametrize("side", ["local", "remote"])
def test_in_a_conflict_nothing_crosses_and_the_kept_story_keeps_its_picture(a, b, remote, side):
    bridge, drawn = "images/assets/bridge.png", {"remote": b"a's bridge", "local": b"b's bridge"}
    for player, data in ((a, drawn["remote"]), (b, drawn["local"])):
        draw(player.root, data, bridge)
        player.game.turn()
    a.run("sync")
    b.run("sync", code=3)
    assert held(remote, path=bridge) == {drawn["remote"]} and blobs(remote) == {drawn["local"]}
    assert held(b.root, path=bridge) == {drawn["local"]}
    b.run("resolve", "--keep", side)
    for player in (a, b):
        assert player.json("sync")["state"] == "synced"
        assert pictures(player.root) == pictures(remote) == {"map.png": FIRST, "bridge.png": drawn[side]}


def test_a_pulled_restore_takes_back_a_picture_that_its_device_never_saw(a, b, remote):
    a.game.turn()
    for player in (a, b):
        player.run("sync")
    draw(b.root, b"miller", "images/assets/miller.png")
    b.game.turn()
    b.run("sync")
    (remote / LOG).rename(remote / "late")
    (remote / "images/assets/miller.png").unlink()
    a.run("sync")
    a.run("restore", 2)
    a.run("sync")
    shutil.copytree(remote / "late", remote / LOG, dirs_exist_ok=True)
    for player in (b, a):
        player.run("sync")
        assert pictures(player.root) == {"map.png": FIRST}
    assert b"miller" in blobs(remote)


@pytest.mark.parametrize("link", ["images/assets", "audio/music", "images/viewers/map.html"])
def test_a_symbolic_link_is_named_and_never_written_through(laptop, remote, tmp_path, link):
    draw(tmp_path, b"ours", "elsewhere/ours.png")
    draw(remote, b"theirs", link if "." in link else f"{link}/theirs.png")
    (laptop.root / link).parent.mkdir(exist_ok=True)
    (laptop.root / link).symlink_to(tmp_path / "elsewhere")
    for command in ("sync", "pull"):
        assert link in laptop.run(command, code=None).text
    assert tree(tmp_path / "elsewhere") == {"ours.png": b"ours"}


def test_a_file_that_fails_stops_no_other(a, remote, monkeypatch):
    refused, write = "images/assets/Act 2: who?.png", FolderRemote.create

    def fussy(self, name, source, size):
        if "?" in name:
            raise Offline("disk-error", file=name, why="Invalid argument")
        return write(self, name, source, size)

    monkeypatch.setattr(FolderRemote, "create", fussy)
    (remote / "images/assets/A link.png").symlink_to("map.png")
    draw(a.root, b"who", refused)
    draw(a.root, SECOND)
    assert refused in a.run("sync", code=1).text and held(remote) == {SECOND}
    assert a.status()["state"] == "pending" and refused in told(a) and "A link.png" in told(a)
    (a.root / refused).rename(a.root / "images/assets/who.png")
    assert a.json("sync")["state"] == "synced" and refused not in told(a)


def test_a_remote_that_lists_names_decomposed(a, b, remote, monkeypatch):
    path, listed = "images/assets/zoë.png", FolderRemote.list

    def as_on_hfs(self, directory):
        found = listed(self, directory).items()
        return {apart(name): replace(item, path=apart(item.path)) for name, item in found}

    def apart(name):
        return unicodedata.normalize("NFD", name)

    def either_form(call):
        return lambda self, name, *rest: call(self, unicodedata.normalize("NFC", name), *rest)

    monkeypatch.setattr(FolderRemote, "list", as_on_hfs)
    for name in ("stat", "read", "write", "create", "move"):
        monkeypatch.setattr(FolderRemote, name, either_form(getattr(FolderRemote, name)))
    for sender, receiver, data in ((a, b, FIRST), (b, a, SECOND)):
        send(sender, data, path)
        assert receiver.json("sync")["state"] == "synced"
        assert pictures(a.root) == pictures(b.root) == {"map.png": FIRST, "zoë.png": data}


def put_away(place):
    place.rename(place.with_name(f".{place.name}.icloud"))


def test_an_icloud_stub_here_is_neither_a_deletion_nor_a_change(a, remote):
    put_away(a.root / MAP)
    a.run("verify", "--repair")
    assert list(pictures(a.root)) == [".map.png.icloud"] and list(pictures(remote)) == ["map.png"]
    put_away(next((a.root / "sessions").iterdir()))
    assert "has not been downloaded" in a.run("sync", code=1).text and a.status()["revision"] == 1


def test_an_icloud_stub_on_the_remote_is_never_written_over(a, remote):
    put_away(remote / MAP)
    assert a.json("sync")["state"] == "synced"
    draw(a.root, SECOND)
    assert "has not been downloaded" in a.run("sync", code=1).text
    assert list(pictures(remote)) == [".map.png.icloud"]


def test_the_daemon_gives_a_carrier_time_before_it_mends(a, remote):
    (remote / MAP).unlink()
    assert unasked(a).sent == [] and a.status()["state"] == "pending"
    assert "qfsyncd sync" in told(a)
    with a.daemon():
        assert "the daemon will send" in told(a) and "qfsyncd sync" not in told(a)
    assert unasked(a, later=602).sent == [MAP] and a.status()["state"] == "synced"


def test_a_failed_copy_does_not_advise_sync_while_the_daemon_runs(a, remote):
    (remote / MAP).unlink()
    (remote / MAP).mkdir()
    draw(a.root, SECOND)
    a.run("sync", code=None)
    assert "run `qfsyncd sync" in told(a)
    with a.daemon():
        assert "goes on by itself" in told(a) and "qfsyncd sync" not in told(a)


def test_a_change_may_arrive_before_or_after_its_file(a, b, remote):
    send(a, SECOND)
    os.truncate(remote / MAP, 15)
    assert unasked(b).left == {MAP: "arriving"} and held(b.root) == {FIRST}
    draw(remote, SECOND)
    assert unasked(b).received == [MAP]
    known = set((remote / LOG).iterdir())
    send(a, FIRST)
    (late,) = set((remote / LOG).iterdir()) - known
    late.rename(remote / "late")
    assert unasked(b).left == {MAP: "unmended"} and held(remote) == {FIRST}
    (remote / "late").rename(late)
    assert unasked(b).received == [MAP] and pictures(b.root) == {"map.png": FIRST}


def test_where_a_carrier_chose_between_two_both_are_kept(a, b, remote, tmp_path):
    shutil.copytree(remote, tmp_path / "b's copy")
    send(a, b"in ink")
    put_back(tmp_path / "b's copy", remote)
    send(b, b"in pencil")
    for player in (a, b):
        player.run("sync")
    assert pictures(a.root) == pictures(b.root) == pictures(remote)
    assert sorted(pictures(remote).values()) == [b"in ink", b"in pencil"]


def test_a_newer_log_is_refused_and_a_damaged_one_is_named(a, b, remote, monkeypatch):
    known = set((remote / LOG).iterdir())
    with monkeypatch.context() as patch:
        patch.setattr(log, "FORMAT", 2)
        send(a, SECOND)
    assert says(b.run("sync", code=1).text, "format-too-new") and held(b.root) == {FIRST}
    (place,) = set((remote / LOG).iterdir()) - known
    place.write_text("{")
    assert says(b.run("pull").text, "media-log-damaged")
    a.run("verify")
    assert b.json("sync")["state"] == "synced" and held(b.root) == {SECOND} and told(b) == ""


def test_verify_tells_of_its_progress_through_history(a):
    heard = []
    with a.opened() as campaign:
        campaign.progress = lambda *step: heard.append(step)
        verify.verify(campaign)
    assert heard[0][:2] == ("History", 1) and ("History", heard[0][2], heard[0][2]) in heard


def test_a_temporary_is_cleared_from_any_folder(a):
    left = a.root / "images/assets/.qfsyncd-0123.tmp"
    left.touch()
    os.utime(left, (0, 0))
    a.run("sync")
    assert not left.exists()


def test_the_daemon_replaces_a_listed_picture_and_mends_a_cut_one(a, remote, tmp_path):
    a.run("export", tmp_path / "all.zip", "--media")
    a.run("sync")
    with a.daemon():
        draw(a.root, SECOND)
        until(lambda: (remote / MAP).exists() and SECOND in pictures(remote).values())
        a.wait_for("synced", revision=3)
        os.truncate(a.root / MAP, 3)
        until(lambda: says(told(a), "attachment-mended"))
    assert held(a.root, remote) == {SECOND} and Game(remote).is_whole()


def test_a_picture_follows_its_turn_without_a_poll_or_quiet(a, b):
    for player in (a, b):
        player.set(quiet_seconds=600, poll_seconds=600, rescan_seconds=600)
    with a.daemon(), b.daemon():
        for player in (a, b):
            player.wait_for("synced", revision=1)
        draw(a.root, b"miller", "images/assets/miller.png")
        a.game.turn()
        until((b.root / "images/assets/miller.png").exists)
        b.wait_for("synced", revision=2)


def listed(player, revision):
    with player.opened() as campaign:
        entry = next(one for one in campaign.history.entries() if one.revision == revision)
        return campaign.history.attachments.files(entry)


def test_nothing_of_an_own_file_reaches_an_old_link_before_consent(a, b, remote):
    with a.opened() as campaign:
        campaign.history.db.run("DELETE FROM attachment_exchange")  # as after the upgrade
    for data in (b"mine", b"still mine"):
        draw(a.root, data, "diary.md")
        draw(a.root, SECOND + data)
        a.game.turn()
        assert a.json("sync")["state"] == b.json("sync")["state"] == "synced"
    (a.root / "diary.md").unlink()
    a.game.turn()
    assert a.json("sync")["state"] == "synced" and a.json("verify")["ok"]
    sent = b"".join(tree(remote).values())
    assert b"diary" not in sent and blob_of(b"mine").sha256.encode() not in sent
    media = {MAP: blob_of(SECOND + b"mine")}
    assert listed(b, 2) == media
    a.run("restore", 2, "--file", "diary.md")
    assert held(a.root, path="diary.md") == {b"mine"}
    a.run("link", remote)
    for player in (a, b):
        assert player.json("sync")["state"] == "synced"
        assert listed(player, 2) == media | {"diary.md": blob_of(b"mine")}


@pytest.mark.parametrize("ours", [b"b's bridge", b"b's other bridge"])  # with the lower hash, and the higher
def test_our_pictures_leave_once_the_kept_sides_listing_arrives(a, b, remote, tmp_path, ours):
    bridge, before = "images/assets/bridge.png", set(os.listdir(remote / LOG))
    for player, name, data in ((a, "mill", b"a's bridge"), (b, "inn", ours)):
        draw(player.root, data, bridge)
        draw(player.root, name.encode(), f"images/assets/{name}.png")
        player.game.turn()
    draw(b.root, SECOND)
    a.run("sync")
    late = {
        name: (remote / LOG / name).rename(tmp_path / name) for name in set(os.listdir(remote / LOG)) - before
    }
    b.run("sync", code=3)
    b.run("resolve", "--keep", "remote")
    send(b, b"since", "images/assets/since.png")
    assert "inn.png" in pictures(b.root)
    for name, file in late.items():
        file.rename(remote / LOG / name)
    a.run("sync")
    kept = {"map.png": FIRST, "bridge.png": b"a's bridge", "mill.png": b"mill"}
    for player in (b, a):
        assert player.json("sync")["state"] == "synced"
        assert pictures(player.root) == pictures(remote) == kept | {"since.png": b"since"}
        assert listed(player, 3) == {f"images/assets/{name}": blob_of(data) for name, data in kept.items()}


def test_the_kept_side_makes_no_conflict_copy_when_its_picture_is_late(a, b, remote):
    """One could cross the other device's own mending, and leave the name to the picture that lost."""
    bridge, kept = "images/assets/bridge.png", {"map.png": FIRST, "bridge.png": b"a's bridge"}
    for player, data in ((a, b"a's bridge"), (b, b"b's other bridge")):  # b's has the lower hash
        draw(player.root, data, bridge)
        player.game.turn()
    a.run("save")
    with a.opened() as campaign:  # as if killed between the save's push and the picture's
        cycle.transfer(campaign, "due")
    b.run("sync", code=3)
    b.run("resolve", "--keep", "remote")
    for player in (a, b):
        assert player.json("sync")["state"] == "synced"
        assert pictures(player.root) == pictures(remote) == kept


def test_the_picture_that_a_resolve_kept_can_be_deleted(a, b, remote):
    bridge = "images/assets/bridge.png"
    for player, data in ((a, b"a's bridge"), (b, b"b's bridge")):
        draw(player.root, data, bridge)
        player.game.turn()
    a.run("save")
    with a.opened() as campaign:  # so that b resolves before it knows of a's picture
        cycle.transfer(campaign, "due")
    b.run("sync", code=3)
    b.run("resolve", "--keep", "local")
    for player in (a, b):
        player.run("sync")
    (b.root / bridge).unlink()
    for player in (b, a):
        player.run("sync")
        assert pictures(player.root) == pictures(remote) == {"map.png": FIRST}


def test_no_more_attachments_are_received_than_the_limit(a, b, remote, monkeypatch):
    for name in "xyz":
        draw(a.root, name.encode(), f"images/assets/{name}.png")
    send(a, SECOND)
    draw(remote, b"unknown", "images/assets/unknown.png")
    with monkeypatch.context() as patch:
        patch.setattr("qfsyncd.saveset.attachments.MAX_ATTACHMENTS", 2)
        assert says(b.run("sync").text, "too-many-attachments")
    assert len(pictures(b.root)) == 2 and held(b.root) == {SECOND} and len(pictures(remote)) == 5
    b.run("sync")
    assert pictures(b.root) == pictures(remote) and told(b) == ""


def test_no_file_of_the_log_outgrows_its_reader(a, b, remote, monkeypatch):
    monkeypatch.setattr(log, "_MAX_BYTES", 4000)
    monkeypatch.setattr(log.policy, "FULL_LOG_BYTES", 2000)
    files = {f"images/assets/{number}.png": blob_of(b"") for number in range(200)}
    few = dict(list(files.items())[:9])
    items = {one.id: one for one in (Listing(SaveRef(90 + n, "id"), None, few) for n in range(40))}
    with a.opened() as campaign:
        for key, one in items.items():
            log.publish(campaign, {key: one})
            log.merge(campaign, items)
        assert not log.publish(campaign, {"huge": Listing(SaveRef(9, "id"), None, files)})
    with b.opened() as campaign:
        assert log.read(campaign) == []
        assert items.keys() <= {one.id for one in campaign.history.attachments.listings()}


def test_a_change_by_a_device_with_our_name_is_not_ours(a, b, remote):
    a.game.turn()
    with a.opened() as campaign:
        theirs = Change(
            MAP,
            blob_of(SECOND),
            (campaign.history.attachments.changes()[0].id,),
            campaign.settings.device_name,
            9e9,
        )
        earlier = Change("images/assets/gone.png", blob_of(b"gone"), (), theirs.device, 0)
        campaign.history.attachments.add_changes([earlier])
        with campaign.history.blobs.receiving(theirs.version) as file:
            file.write(SECOND)
        place(campaign, theirs)
        assert blob_of(b"gone") not in expected(campaign)
    a.run("save")
    assert listed(a, 2) == {MAP: blob_of(SECOND)}  # whatever its clock says, it was here before the save


@pytest.mark.parametrize("is_accepted", [False, True])
def test_an_old_copy_changes_no_attachment_on_the_remote_until_it_is_accepted(
    a, remote, tmp_path, is_accepted
):
    draw(a.root, b"early notes", "notes.txt")
    old = shutil.copytree(a.root, tmp_path / "old")
    a.game.turn()
    draw(a.root, b"later notes", "notes.txt")
    send(a, SECOND, "images/assets/later.png")
    before = tree(remote)
    newer = a.root.rename(tmp_path / "newer")
    old.rename(a.root)
    unasked(a, 60)  # the daemon holds the folder only after a quiet spell
    assert tree(remote) == before
    if is_accepted:
        a.run("save", "--force")
    else:
        put_back(newer, a.root)
    assert a.json("sync")["state"] == "synced"
    assert pictures(remote) == pictures(a.root) and ("later.png" in pictures(remote)) != is_accepted
    assert held(a.root, remote, path="notes.txt") == {b"early notes" if is_accepted else b"later notes"}


@pytest.mark.parametrize("revision", [1, 2])
def test_a_restore_over_an_old_copy_brings_back_the_newest_own_files(a, remote, tmp_path, revision):
    for name in ("notes.txt", "plans.txt"):
        draw(a.root, b"early", name)
    a.run("sync")
    old = shutil.copytree(a.root, tmp_path / "old")
    a.game.turn()
    a.run("sync")
    send(a, b"later than any save", "notes.txt")
    shutil.rmtree(a.root)
    old.rename(a.root)
    draw(a.root, b"written in the copy", "plans.txt")
    unasked(a, 60)
    a.run("restore", a.status()["name"], revision)
    assert a.json("sync")["state"] == "synced"
    assert held(a.root, remote, path="notes.txt") == {b"later than any save"}
    assert held(a.root, remote, path="plans.txt") == {b"written in the copy"}
