"""Each thing that a scan can find, against a running daemon."""

import shutil
import time
from collections import Counter

import pytest

from qfsyncd.campaigns.folder import Folder
from qfsyncd.daemon.events import Stream
from qfsyncd.daemon.saving import GATHER_SECONDS, Saving
from qfsyncd.daemon.task import EventSink
from qfsyncd.sync import save
from qfsyncd.sync.policy import Activity
from tests.support.device import Device, assert_alike, tree, until
from tests.support.game import Game
from tests.support.player import manifest_of, snapshot
from tests.support.probe import Probe


def revisions(player):
    return [row["revision"] for row in player.json("log") if not row["draft"]]


def drafted(player, text=""):
    return until(lambda: (rows := player.json("log"))[0]["draft"] and text in str(rows[0]) and rows[0])


def test_an_edit_is_one_revision_and_a_turn_keeps_the_games_id(laptop, remote):
    with laptop.daemon():
        for line in ("one", "two", "three"):
            laptop.note(line)
        laptop.wait_for("synced", revision=2)
        assert_alike(remote, laptop.root)
        laptop.wait_for("synced", saveId=laptop.game.turn()["saveId"])
        assert Game(remote).is_whole() and snapshot(remote) == snapshot(laptop.root)
    assert revisions(laptop) == [3, 2, 1]
    assert "saved revision 2" in laptop.log.read_text() and "verified revision 3" in laptop.log.read_text()


def test_an_idle_daemon_changes_nothing_and_neither_does_litter(laptop, remote):
    laptop.set(rescan_seconds=0.2, poll_seconds=0.2, quiet_seconds=0)  # one look is enough to save
    probe = Probe(laptop)
    manifest, records = tree(laptop.root)["questforge.json"], sorted(remote.rglob("*"))
    with Device.daemon(laptop, prefix=probe.prefix):
        laptop.journal.write_bytes(laptop.journal.read_bytes())
        for name in (".a.md.swp", "a.md~", "Thumbs.db"):
            (laptop.root / "characters" / name).write_text("litter")
        (laptop.root / "characters/.#a.md").symlink_to("nobody@nowhere.1")
        probe.look_at_folder()
        probe.look_at_remote()
        laptop.wait_for("synced", revision=1)
    assert len(laptop.json("log")) == 1
    assert (tree(laptop.root)["questforge.json"], sorted(remote.rglob("*"))) == (manifest, records)


def test_litter_that_the_game_lists_is_carried(laptop, remote):
    with laptop.daemon():
        (laptop.root / "characters/a.md~").write_text("litter")
        laptop.wait_for("synced", saveId=laptop.game.turn()["saveId"])
    assert (remote / "characters/a.md~").exists() and Game(remote).is_whole()


@pytest.mark.parametrize(("quiet", "gap"), [(0.05, 0.3), pytest.param(2, 10, marks=pytest.mark.soak)])
def test_a_slow_turn_is_never_published_in_halves(laptop, remote, quiet, gap):
    laptop.set(quiet_seconds=quiet)
    before, probe = tree(remote), Probe(laptop)
    with Device.daemon(laptop, prefix=probe.prefix):
        for step in laptop.game.turn_steps():
            if step.startswith("wrote"):
                probe.look_at_folder()
                time.sleep(gap)  # the game's own pause, which outlasts the wait for quiet
                probe.look_at_folder()
                assert laptop.status()["state"] == "pending"
                assert tree(remote) == before and snapshot(laptop.root)["revision"] == 1
        laptop.wait_for("synced", saveId=snapshot(laptop.root)["saveId"])
    assert revisions(laptop) == [2, 1]


def test_a_turn_that_the_game_never_commits_is_a_draft_then_a_save(laptop):
    laptop.set(turn_seconds=2)
    with laptop.daemon():
        laptop.game.write_turn("Never committed.")
        drafted(laptop, "Never committed.")
        laptop.wait_for("synced", revision=2)
    assert laptop.game.is_whole()


def test_once_the_game_has_committed_even_the_journal_waits_for_it(laptop):
    with laptop.daemon():
        laptop.wait_for("synced")
        laptop.wait_for("synced", saveId=laptop.game.turn()["saveId"])
        laptop.note("The first write of a turn.")
        drafted(laptop, "first write")
        assert "commit" in laptop.wait_for("pending", revision=2)["reason"]
        laptop.run("save")
        laptop.wait_for("synced", revision=3)


def test_another_trigger_does_not_wait_for_turns(laptop):
    with manifest_of(laptop.root) as document:
        document["storage"]["autosave"]["trigger"] = "any-change"
    with laptop.daemon():
        laptop.game.write_turn()
        laptop.wait_for("synced", revision=2)


def test_constant_change_is_saved_all_the_same(solo):
    solo.set(quiet_seconds=60, max_delay_seconds=0.5)
    with solo.daemon():
        until(lambda: solo.note("more") or snapshot(solo.root)["revision"] > 1)


def test_saves_whose_bytes_are_gone_still_count_as_steps_forward(laptop, remote):
    for _ in range(110):
        last = laptop.game.turn()
    with laptop.daemon():
        laptop.wait_for("synced", saveId=last["saveId"])
    assert revisions(laptop) == [111, 1] and Game(remote).is_whole()


@pytest.mark.parametrize("why", ["autosave is off", "another tool"])
def test_where_we_may_not_save_edits_are_drafts_and_the_games_saves_go_up(laptop, remote, why):
    if why == "another tool":
        laptop.run("add", laptop.root, "--follow")
    else:
        with manifest_of(laptop.root) as document:
            document["storage"]["autosave"]["enabled"] = False
    with laptop.daemon():
        laptop.note("By hand.")
        drafted(laptop, "By hand.")
        assert why in laptop.wait_for("pending", revision=1)["reason"]
        laptop.wait_for("synced", saveId=laptop.game.turn()["saveId"])
        noted = laptop.game.manifest()["storage"]["cloud"]["revision"]
        assert why != "another tool" or noted == 1
        laptop.note("Again.")
        laptop.run("save")
        laptop.wait_for("synced", revision=3)
    assert Game(remote).is_whole()


@pytest.mark.parametrize(
    ("path", "data"),
    [
        ("game-state.json", b'{"version": 1, SPOILERMARK'),
        ("questforge.json", b'{"schemaVersion": 2,'),
        ("questforge.json", b'{"campaign": "Old", "currentSession": 1}'),
        ("questforge.json", b'{"schemaVersion": 3}'),
        ("dm/puzzle-ledger.md", None),
    ],
)
def test_an_invalid_campaign_is_drafted_and_reported_until_it_is_valid(laptop, remote, path, data):
    good, before = (laptop.root / path).read_bytes(), tree(remote)
    with laptop.daemon():
        (laptop.root / path).unlink() if data is None else (laptop.root / path).write_bytes(data)
        manifest = (laptop.root / "questforge.json").read_bytes()
        laptop.note("Kept anyway.")
        assert path in laptop.wait_for("invalid")["reason"]
        drafted(laptop, "Kept anyway.")
        assert path in laptop.run("save", code=1).text
        assert (laptop.root / "questforge.json").read_bytes() == manifest and tree(remote) == before
        (laptop.root / path).write_bytes(good)
        laptop.wait_for("synced", revision=2)


def _empty_the_journal(root):
    (root / "player-journal.md").write_bytes(b"")


def _remove_most(root):
    for path in root.rglob("*.md"):
        path.unlink()


@pytest.mark.parametrize(
    ("harm", "cure", "revision"),
    [
        (_empty_the_journal, ["save", "--force"], 2),
        (_empty_the_journal, ["restore", "1"], 1),
        (_remove_most, ["restore", "1"], 1),
        (_remove_most, None, 1),
    ],
)
def test_an_emptied_folder_is_held_across_a_restart(laptop, remote, harm, cure, revision):
    before = tree(remote)
    with laptop.daemon():
        harm(laptop.root)
        assert "qfsyncd restore" in laptop.wait_for("held")["reason"]
        drafted(laptop)
    with laptop.daemon():
        laptop.wait_for("held")
        laptop.run("sync", code=3)
        assert tree(remote) == before
        if cure:
            laptop.run(*cure)
        else:
            for path, data in before.items():
                (laptop.root / path).write_bytes(data)
        laptop.wait_for("synced", revision=revision)


def test_an_emptied_folder_is_held_even_if_the_game_commits_it(laptop, remote):
    with laptop.daemon():
        _empty_the_journal(laptop.root)
        laptop.game.commit()
        laptop.wait_for("held", revision=2)
        laptop.run("sync", code=3)
    assert snapshot(remote)["revision"] == 1


def test_a_missing_folder_is_no_deletion_and_is_watched_again(laptop, remote):
    before, away = tree(remote), laptop.root.with_name("away")
    with laptop.daemon():
        laptop.wait_for("synced")
        laptop.root.rename(away)
        laptop.wait_for("missing")
        assert tree(remote) == before
        shutil.copytree(away, laptop.root)
        for _ in range(2):  # without `status`, which would prompt a scan
            saved = laptop.game.turn()
            until(lambda saved=saved: snapshot(remote)["saveId"] == saved["saveId"])


@pytest.mark.parametrize("sideways", [False, True])
@pytest.mark.parametrize("cure", [["save", "--force"], ["restore", "3"]])
def test_an_old_copy_put_in_place_is_held(laptop, desktop, remote, sideways, cure):
    for _ in range(2):
        laptop.game.turn("Later.")
        laptop.run("sync")
    if sideways:
        desktop.game.turn("Sideways.")
    with laptop.daemon():
        shutil.copytree(desktop.root, laptop.root, dirs_exist_ok=True)
        laptop.wait_for("held")
        assert snapshot(remote)["revision"] == 3
        laptop.run(*cure)
        laptop.wait_for("synced", revision=3 if cure[0] == "restore" else 4)
    assert ("Later." in laptop.journal.read_text()) == (cure[0] == "restore")
    assert not sideways or laptop.kept("Sideways.")


def test_a_commit_that_displaces_our_save_gets_one_that_follows_both(laptop, remote, tmp_path):
    with laptop.daemon():
        laptop.wait_for("synced")
        late = Game(shutil.copytree(laptop.root, tmp_path / "as the game read it"))
        laptop.note("By hand.")
        ours = laptop.wait_for("synced", revision=2)["saveId"]
        theirs = late.turn()["saveId"]
        for path, data in tree(late.root, manifest=False).items():
            (laptop.root / path).write_bytes(data)
        (late.root / "questforge.json").replace(laptop.root / "questforge.json")
        laptop.wait_for("synced", revision=3)
    assert {ours, theirs} <= {step["saveId"] for step in Game(remote).manifest()["storage"]["history"]}


def test_status_shows_no_hold_when_that_save_is_made_as_it_looks(solo, tmp_path, monkeypatch):
    late = Game(shutil.copytree(solo.root, tmp_path / "as the game read it"))
    solo.note("By hand.")
    solo.run("save")
    late.turn()
    shutil.copytree(late.root, solo.root, dirs_exist_ok=True)
    scan = Folder.scan

    def overtaken(folder):
        monkeypatch.setattr(Folder, "scan", scan)
        with solo.opened() as campaign:
            save.save(campaign)
        return scan(folder)

    monkeypatch.setattr(Folder, "scan", overtaken)
    report = solo.status()
    assert (report["state"], report["revision"]) == ("local", 3)


@pytest.mark.parametrize("has_hook", [False, True])
def test_a_turn_is_reported_and_handed_on_before_the_folder_is_scanned(solo, monkeypatch, has_hook):
    steps, stream, scan = [], Stream(), Folder.scan
    monkeypatch.setattr(stream, "publish", lambda event: steps.append(event["event"]))
    monkeypatch.setattr(Folder, "scan", lambda folder: steps.append("scan") or scan(folder))
    with solo.opened() as campaign:
        sink = EventSink("camp", stream, Counter())
        saving = Saving(campaign, sink, Activity(), lambda _: steps.append("push"), lambda *_: None)
        saving.job.stop()  # the test makes each run itself
        saving.work()
        solo.game.turn()
        saving.prefetch.work()
        if has_hook:
            saving.end_turn()
        steps.clear()
        monkeypatch.setattr(saving.job, "request", steps.append)
        saving.work()
        if not has_hook:
            assert steps == ["saved", "push", GATHER_SECONDS]
            saving.work()
        assert (steps[:2], steps.count("saved"), steps.count("scan")) == (["saved", "push"], 1, 1)


def test_our_saves_keep_the_manifests_other_fields_and_foreign_ids(laptop):
    laptop.game.turn()
    with manifest_of(laptop.root) as document:
        storage = document["storage"]
        document["houseRules"], storage["mine"] = {"crits": "double"}, [1]
        storage["snapshot"]["saveId"] = storage["history"][-1]["saveId"] = "f" * 64
    with laptop.daemon():
        laptop.wait_for("synced", saveId="f" * 64)
        laptop.note("By hand.")
        laptop.wait_for("synced", revision=3)
    saved = laptop.game.manifest()
    assert (saved["houseRules"], saved["storage"]["mine"]) == ({"crits": "double"}, [1])
    assert saved["storage"]["autosave"] == storage["autosave"]
    assert saved["storage"]["snapshot"]["parentSaveId"] == "f" * 64
