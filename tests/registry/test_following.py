"""Watched folders find every campaign, follow it wherever it goes, and name what they do not keep."""

import json
import os
import shutil
import subprocess

import pytest

from qfsyncd.registry import search
from tests.support import needs
from tests.support.device import Device, until
from tests.support.game import Game


def watch(owner, base, *options, code=0, folder=None):
    owner.run("watch", folder or owner.workspace, "--remote", base, *options, code=code)


def gaps(owner):
    return {gap["problem"]["code"]: gap["fails"] for gap in owner.json("status")["gaps"]}


def revisions(owner, name):
    return [entry["revision"] for entry in owner.json("log", name) if not entry["draft"]]


def quest(project, text, *, git=False):
    (project / ".campaign").mkdir(parents=True, exist_ok=True)
    (project / ".campaign/quest.md").write_text(text)
    if git:
        run_git(project, "init")
        run_git(project, "commit", "--allow-empty", "-m", str(project))


def run_git(folder, *arguments):
    who = ["-c", "user.name=A", "-c", "user.email=a@example.com"]
    subprocess.run([needs.program("git"), *who, *arguments], cwd=folder, check=True, capture_output=True)


@pytest.fixture
def game(a, base):
    game = a.new("salt")
    watch(a, base)
    return game


def test_deep_and_linked_campaigns_are_kept_and_a_loop_ends(a, base, tmp_path):
    Game.new(a.workspace / "2026-12-31/chat/campaigns/deep")
    (a.shelf / "link").symlink_to(Game.new(tmp_path / "disk/linked").root)
    for name, target in [("loop", a.workspace), ("up", tmp_path), ("self", a.shelf / "self"), ("b", base)]:
        (a.shelf / name).symlink_to(target)
    for skipped in (".hidden", "node_modules", "$RECYCLE.BIN"):
        Game.new(a.workspace / skipped / "unseen")
    watch(a, base)
    assert a.states() == {"deep": "synced", "linked": "synced"} and gaps(a) == {}


def test_a_search_names_its_limits_and_a_chat_is_searched_at_any_depth(a, monkeypatch):
    chat = a.workspace.joinpath(*"123456789")
    game = Game.new(chat / "campaigns/deep")
    a.run("watch", a.workspace)
    assert a.states() == {} and gaps(a) == {"search-too-deep": False}
    with a.daemon():
        event = {"hook_event_name": "Stop", "session_id": "one", "cwd": str(chat)}
        Device(a.home).run("hook", input=json.dumps(event))
        until(a.states)
    game.root.rename(game.root.with_name("deeper"))
    a.run("watch", a.workspace)
    assert a.states() == {"deeper": "local"}
    monkeypatch.setattr(search, "MOST_FOLDERS", 3)
    assert gaps(a) == {"search-cut-short": True}


def test_a_rescued_remote_brings_its_history(a, b, base, game, tmp_path):
    for _ in range(3):
        game.turn()
        a.run("sync")
    shutil.copytree(a.status()["remote"], b.shelf / "rescued")
    watch(b, tmp_path / "new")
    assert b.states() == {"rescued": "synced"} and revisions(b, "rescued") == [4, 3, 2, 1]


def test_add_does_not_offer_a_remote(a, game, tmp_path):
    assert [one["name"] for one in a.json("add", tmp_path, "--all")] == ["salt"]


@pytest.mark.parametrize(("folder", "options"), [("OneDrive", ["--auto-pull"]), ("games", [])])
def test_a_campaign_that_is_not_cloned_is_named(folder, options, b, base, game):
    watch(b, base, *options, folder=b.workspace / folder)
    assert gaps(b) == {"campaign-waiting": False}
    facts = b.json("status")["gaps"][0]["problem"]["facts"]
    b.run("clone", facts["remote"], facts["place"])
    assert gaps(b) == {}


def test_the_recycle_bin_is_no_rename(a, base, game):
    (a.workspace / "$RECYCLE.BIN").mkdir()
    game.root.rename(a.workspace / "$RECYCLE.BIN/$R1")
    watch(a, base, "--auto-pull")
    assert a.states() == {"salt": "missing"}


def test_a_copy_takes_over_with_its_turns_when_the_original_goes(a, base, game):
    copy = Game(shutil.copytree(game.root, a.shelf / "salt 2"))
    watch(a, base)
    assert a.status("salt 2")["problem"]["code"] == "copy-not-linked" and gaps(a) == {}
    for _ in range(2):
        copy.turn()
        a.run("save", "salt 2")
    assert gaps(a) == {"copy-played": True}
    a.run("status", "salt 2", "--check", code=1)
    shutil.rmtree(game.root)
    watch(a, base)
    assert a.states() == {"salt 2": "synced"} and gaps(a) == {}
    assert revisions(a, "salt") == [3, 2, 1] and len(os.listdir(base)) == 1


def test_a_copy_brings_its_drafts_and_earlier_attachments_along(a, base, game):
    (game.root / "notes.md").write_text("first")
    watch(a, base)
    copy = Game(shutil.copytree(game.root, a.shelf / "salt 2"))
    watch(a, base)
    for text in ("second", "third"):
        (copy.root / "notes.md").write_text(text)
        copy.turn()
        a.run("save", "salt 2")
    (copy.root / "notes.md").write_text("never saved")
    (copy.root / "game-state.json").write_text("{cut")
    a.run("restore", "salt 2", 2)
    shutil.rmtree(game.root)
    watch(a, base)
    assert a.states() == {"salt 2": "synced"} and not list(copy.root.glob("*conflict*"))
    (draft,) = (entry["id"] for entry in a.json("log") if entry["draft"])
    assert a.json("show", draft, "game-state.json", "--spoilers")["text"] == "{cut"
    texts = {
        a.json("show", row["id"], "notes.md", "--spoilers")["text"]
        for row in a.json("log", "--file", "notes.md")
    }
    assert texts == {"first", "second", "third", "never saved"}
    a.run("restore", 2, "--file", "notes.md")
    assert (copy.root / "notes.md").read_text() == "second"


def test_an_older_copy_takes_over_only_when_asked(a, base, game):
    copy = shutil.copytree(game.root, a.shelf / "backup")
    game.turn()
    watch(a, base)
    shutil.rmtree(game.root)
    watch(a, base, code=None)
    assert a.states() == {"salt": "missing", "backup": "pending"}
    assert gaps(a) == {"copy-without-original": True}
    a.run("move", "salt", copy)
    a.run("restore", "salt", "2")
    assert a.json("sync")["state"] == "synced" and gaps(a) == {}


def test_removing_a_copy_does_not_stop_the_original_from_being_followed(a, base, game):
    shutil.copytree(game.root, a.shelf / "backup")
    watch(a, base)
    a.run("remove", "backup")
    game.root.rename(a.shelf / "pepper-road")
    watch(a, base)
    assert a.states() == {"pepper-road": "synced"}


def test_swapped_and_replaced_folders_are_followed(a, base, game):
    other = a.new("pepper")
    watch(a, base)
    game.root.rename(a.shelf / "between")
    other.root.rename(game.root)
    (a.shelf / "between").rename(other.root)
    watch(a, base)
    assert a.status("salt")["path"] == str(other.root) and set(a.states().values()) == {"synced"}
    shutil.rmtree(game.root)
    other.root.rename(game.root)
    watch(a, base)
    assert (a.status("salt")["state"], a.status("pepper")["state"]) == ("synced", "missing")


def test_the_daemon_follows_a_move_by_copying(a, base, game):
    with a.daemon():
        copy = Game(shutil.copytree(game.root, a.shelf / "moved"))
        until(lambda: a.states() == {"salt": "synced", "moved": "local"}, what=a.states)
        shutil.rmtree(game.root)
        until(lambda: a.states() == {"moved": "synced"}, what=a.states)
        copy.turn()
        a.wait_for("synced", revision=2)


def test_restore_makes_no_second_folder_for_a_moved_campaign(a, game):
    game.root.rename(a.workspace / "elsewhere")
    a.run("restore", "salt", "1", code=1)
    assert not game.root.exists()


def test_a_clone_goes_where_the_game_looks(a, b, base, game):
    code, games = b.workspace / "code", b.workspace / "games"
    quest(code / "app", "# App\n")
    games.mkdir()
    watch(b, base, folder=code)
    watch(b, base, "--auto-pull", folder=games)
    assert Game(games / "campaigns/salt").is_whole()
    (games / "campaigns").rename(games / "mine")
    watch(b, base, folder=games)
    a.new("pepper")
    watch(a, base)
    watch(b, base, "--auto-pull", folder=code)
    assert Game(games / "mine/pepper").is_whole() and os.listdir(code) == ["app"]


@pytest.mark.parametrize(("git", "text"), [(False, "# Other\n"), (True, "# Other\n"), (True, "# App\n")])
def test_quests_of_unrelated_projects_are_not_joined(git, text, a, b, base):
    quest(a.workspace / "app", "# App\n", git=git)
    quest(b.workspace / "app", text, git=git)
    for owner in (a, b):
        watch(owner, base, "--auto-pull")
    assert a.status()["remote"] != b.status()["remote"] and gaps(b) == {"quest-waiting": False}


def test_a_quest_is_matched_by_its_project_whatever_the_name(a, b, base):
    quest(a.workspace / "app", "# App\n", git=True)
    quest(a.workspace / "app/tools", "# Tools\n")
    watch(a, base)
    run_git(b.workspace, "clone", str(a.workspace / "app"), "checkout")
    quest(b.workspace / "checkout", "# App, later\n")
    watch(b, base, code=None)
    assert b.status()["remote"] == a.status("app")["remote"]
    quest((b.workspace / "checkout").rename(b.workspace / "moved"), "# App, later still\n")
    watch(b, base, code=None)
    assert list(b.states()) == ["moved"] and len(os.listdir(base)) == 2


def test_a_quest_that_matches_several_is_asked_about(a, b, base):
    for project in (a.workspace / "one", a.workspace / "two", b.workspace / "one"):
        quest(project, "# Quest\n")
    watch(a, base)
    watch(b, base, code=1)
    assert b.status()["remote"] is None and gaps(b)["quest-matches-several"]


def test_verdicts_in_an_existing_config_are_judged_afresh(a, base):
    a.run("add", a.new("salt").root)
    a.config.write_text(a.config.read_text() + 'copy_of = "gone"\narriving = true\nfollow = true\n')
    watch(a, base)
    assert a.states() == {"salt": "synced"} and not a.status()["follow"]


@pytest.mark.parametrize("by_hand", [False, True])
def test_a_campaign_is_followed_only_while_it_is_inside_a_sync_app_s_folder(a, base, by_hand):
    root = Game.new(a.workspace / "OneDrive/salt").root
    watch(a, base, "--auto-pull")

    def move_to(place):
        nonlocal root
        root = root.rename(place)
        a.run(*(["move", "salt", root] if by_hand else ["watch", a.workspace]))
        return a.status()["follow"], a.status()["autoPull"]

    assert move_to(a.shelf / "salt") == (False, True)
    assert move_to(a.workspace / "OneDrive/salt") == (True, False)
    a.run("add", root, "--no-follow")
    assert move_to(a.workspace / "OneDrive/renamed") == (False, False)
