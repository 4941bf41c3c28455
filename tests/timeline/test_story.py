"""Names of moments and the notice of undone turns both mean the story: one path from the present save."""

import json

import pytest

from qfsyncd.sync import snapshot
from qfsyncd.sync.worktree import read_worktree
from tests.support import release
from tests.support.device import tree
from tests.support.game import HERO, Game, pretty
from tests.support.player import Player
from tests.support.problems import says

STATE = "game-state.json"


def files(player):
    return tree(player.root, manifest=False)


def play(player, text=None, scene=None):
    player.game.turn(text, scene)
    player.run("save")
    return files(player)


def fall(player):
    state = json.loads((player.root / STATE).read_bytes())
    state["characters"][HERO]["current_hp"] = 0
    (player.root / STATE).write_bytes(pretty(state))
    player.note("I fell.")


def keep_draft(player):
    with player.opened() as campaign:
        snapshot.keep_draft(read_worktree(campaign), "mid-turn")


def at_checkpoint(player, label):
    """Makes one. Returns the files that it changed."""
    path = player.game.checkpoint(label)
    return {name: (player.root / name).read_bytes() for name in (STATE, path)}


@pytest.mark.parametrize("later_turns", [0, 3])
def test_a_checkpoint_made_in_mid_turn_has_its_own_mechanics_and_no_later_prose(solo, later_turns):
    then = play(solo) | at_checkpoint(solo, "Before the fight")
    fall(solo)
    solo.game.commit()
    for _ in range(later_turns):
        solo.game.turn()
    now = files(solo)
    assert solo.run("show", "before the fight", STATE, "--spoilers").stdout.encode() == then[STATE]
    assert "all else as in revision 2" in solo.run("restore", "Before the fight").text
    assert files(solo) == then and solo.game.is_whole()
    solo.run("undo")
    assert files(solo) == now
    for _ in range(2):  # it is still in the story after going back to it
        solo.run("restore", "Before the fight")
        assert files(solo) == then
        play(solo)
    assert sum(row["draft"] for row in solo.json("log")) == 1


@pytest.mark.parametrize("kept", ["before", "after"])
def test_a_checkpoint_has_the_prose_of_the_last_draft_before_the_mechanics_changed(solo, kept):
    solo.note("I draw my sword.")
    if kept == "before":
        keep_draft(solo)
    solo.game.checkpoint("Before the fight")
    then = files(solo)
    if kept == "after":
        keep_draft(solo)
    fall(solo)
    keep_draft(solo)
    solo.game.commit()
    solo.run("save")
    solo.run("restore", "Before the fight")
    assert files(solo) == then


def test_two_checkpoints_of_one_name_in_one_save_are_listed_by_ids_that_mean_them(solo):
    states = []
    for _ in range(2):
        states.append(at_checkpoint(solo, "Camp")[STATE])
        solo.game.turn()
    solo.run("save")
    text = solo.run("restore", "camp", code=1).text
    listed = [row["id"] for row in solo.json("log") if f"{row['id']} (checkpoint" in text]
    shown = [solo.run("show", one, STATE, "--spoilers").stdout.encode() for one in listed]
    assert sorted(shown) == sorted(states)


@pytest.mark.parametrize("writer", [None, release.FIRST, release.SECOND])
def test_names_mean_what_was_played_again_and_not_what_was_rejected(tmp_path, writer):
    player = Player(tmp_path, "laptop")
    earlier = release.downgraded(player, writer) if writer else player
    Game.new(player.root)
    earlier.run("add", player.root)
    for attempt in ("rejected", "kept"):
        if attempt == "kept":
            earlier.run("restore", "1")
        for session in (2, 3):
            player.game.start_session()
            player.game.write_turn(f"The {attempt} bell rang {session} times.")
            player.game.checkpoint(f"Camp {session}")
            player.game.commit(f"Ford {session}")
            earlier.run("save")
    names = {"session 1": "s1", "session 2": "s5", "ford 2": "s5", "camp 2": "s5", "before bell 3": "s5"}
    assert {name: player.json("diff", name)["to"] for name in names} == names
    text = player.run("restore", "before rejected 3", code=1).text
    assert says(text, "name-set-aside") and "s2 (before" in text


def test_a_name_that_fits_only_set_aside_turns_lists_them_and_changes_nothing(solo):
    solo.game.start_session()
    play(solo, scene="The ford")
    last = play(solo)
    solo.run("pin", "3", "--note", "Wet feet")
    solo.run("restore", "1")
    before = tree(solo.root)
    for name in ("session 2", "the ford", "wet feet"):
        text = solo.run("restore", name, code=1).text
        assert says(text, "name-set-aside") and "s3 (" in text and "s2 (" not in text
    assert tree(solo.root) == before
    solo.run("restore", "s3")
    play(solo, scene="The far bank")
    solo.run("restore", "the ford")
    assert files(solo) == last


def test_no_turn_is_undone_when_a_restore_was_taken_back_and_our_side_was_kept(laptop, desktop):
    play(laptop)
    laptop.run("sync")
    desktop.run("pull")
    mine = play(laptop)
    laptop.run("sync")
    desktop.run("restore", "1")
    desktop.run("undo")
    desktop.run("sync", code=3)
    desktop.run("resolve", "--keep", "remote")
    assert laptop.json("pull")["undone"] is None and files(laptop) == mine


@pytest.mark.parametrize("writer", [None, release.SECOND])
def test_restoring_the_losing_side_of_a_conflict_undoes_the_winners_turns(laptop, remote, tmp_path, writer):
    desktop = Player(tmp_path, "desktop")
    other = release.downgraded(desktop, writer) if writer else desktop

    def on_desktop(*arguments):
        if writer:  # an earlier release writes only until a carrier brings it the newer marker
            marker = remote / ".qfsyncd/remote.json"
            marker.write_text(json.dumps(json.loads(marker.read_text()) | {"format": 1}))
        other.run(*arguments)

    on_desktop("clone", remote, desktop.root)
    play(laptop, scene="Ours")
    laptop.run("sync")
    desktop.game.turn(scene="Theirs")
    theirs = files(desktop)
    on_desktop("resolve", "--keep", "remote")
    laptop.run("pull")
    mine = play(laptop)
    laptop.run("sync")
    on_desktop("pull")
    on_desktop("restore", next(row["id"] for row in other.json("log") if row["otherSide"]))
    on_desktop("sync")
    undone = laptop.json("pull")["undone"]
    assert undone["turns"] == 2 and files(laptop) == theirs
    assert says(laptop.run("diff", "ours", code=1).text, "name-set-aside")
    laptop.run("diff", "theirs")
    laptop.run("restore", undone["id"])
    assert files(laptop) == mine and laptop.status()["undone"] is None


def test_each_pull_that_takes_turns_out_is_told_and_no_other(laptop, desktop):
    def pulled_after(*revisions):
        desktop.run("pull")
        for revision in revisions:
            desktop.run("restore", revision)
        desktop.run("sync")
        return laptop.json("pull")["undone"]

    play(laptop)
    laptop.run("restore", "1")
    laptop.run("sync")
    assert pulled_after(2, 1) is None  # this folder never had the turn back
    assert pulled_after(2) is None
    undone = pulled_after(1)
    assert undone["turns"] == 1
    play(desktop)
    assert pulled_after() == undone
    assert pulled_after(2) is None


def test_turns_that_were_played_with_no_daemon_count_as_undone(laptop, desktop):
    for _ in range(3):
        laptop.game.turn()
    laptop.run("sync")
    desktop.run("pull")
    desktop.run("restore", "1")
    desktop.run("sync")
    assert laptop.json("pull")["undone"]["turns"] == 3


@pytest.mark.parametrize("writer", [release.FIRST, release.SECOND])
@pytest.mark.parametrize("side", ["local", "remote"])
def test_a_conflict_that_an_earlier_release_ended_has_the_kept_side_as_its_story(tmp_path, writer, side):
    players = {name: Player(tmp_path, name) for name in ("remote", "local")}
    first, second = (release.downgraded(player, writer) for player in players.values())
    Game.new(players["remote"].root)
    first.run("add", players["remote"].root)
    first.run("link", tmp_path / "cloud")
    first.run("sync")
    second.run("clone", tmp_path / "cloud", players["local"].root)
    for name, player in players.items():
        player.game.turn(scene=f"The {name} road")
    first.run("sync")
    second.run("resolve", "--keep", side)
    player, loser = players["local"], next(name for name in players if name != side)
    kept = files(player)
    play(player, scene="Onward")
    assert says(player.run("restore", f"the {loser} road", code=1).text, "name-set-aside")
    player.run("restore", f"the {side} road")
    assert files(player) == kept


def test_keeping_a_half_written_remote_sets_our_unsent_turns_aside(laptop, remote):
    play(laptop, scene="Never sent")
    Game(remote).write_turn()
    laptop.run("resolve", "--keep", "remote")
    assert says(laptop.run("restore", "never sent", code=1).text, "name-set-aside")


def test_going_back_to_a_draft_older_than_the_first_save_undoes_the_turns_since(tmp_path, remote):
    laptop, desktop = Player(tmp_path, "laptop"), Player(tmp_path, "desktop")
    Game.new(laptop.root).write_turn()
    laptop.run("add", laptop.root)
    keep_draft(laptop)
    (draft,) = laptop.json("log")
    laptop.game.turn()
    laptop.run("link", remote)
    laptop.run("sync")
    desktop.run("clone", remote, desktop.root)
    play(desktop)
    desktop.run("sync")
    laptop.run("pull")
    laptop.run("restore", draft["id"])
    laptop.run("sync")
    desktop.run("pull")
    assert desktop.status()["undone"]["turns"] == 1
