"""The story is right on a device that has a save's place in the lineage, and not its manifest."""

import shutil

import pytest

from qfsyncd.sync import story
from tests.support.game import Game
from tests.support.player import Player, snapshot


def test_a_turn_after_rival_saves_is_not_taken_for_an_undoing(tmp_path):
    a, b = players = [Player(tmp_path, name) for name in "ab"]

    def write(player, line, verb="save", code=0):
        quest = player.root / ".campaign"
        quest.mkdir(parents=True, exist_ok=True)
        (quest / "quest.md").write_text(f"---\nphase: 1\n---\n\n## Progress Log\n- {line}\n")
        player.run(verb, *[quest] * (verb == "add"), code=code)
        return player.status()["saveId"]

    for player in players:
        write(player, "the start", "add")
        player.run("link", tmp_path / "remote", "--no-history")
        player.run("sync")
    ours = write(a, "north", "sync")
    write(b, "south", "sync", code=3)
    (b.root / ".campaign/quest.md").write_bytes((a.root / ".campaign/quest.md").read_bytes())
    b.run("sync")  # equal files, so it takes the remote's save, and its own stays in the lineage as a rival
    skipped = write(b, "further north")
    write(b, "the pole", "sync")
    a.run("pull")

    assert not a.status()["undone"]
    with a.opened() as campaign:
        assert {pair.save_id: parent for pair, parent in campaign.history.packs.parents().items()}[
            skipped
        ] == ours
        assert ours in {
            pair.save_id for pair in story.story_tree(campaign).story(campaign.local().latest_revision)
        }


@pytest.fixture
def rivals(tmp_path):
    """Three devices: one has pushed revision 2, one has pulled it, and one has a rival revision 2."""
    first, second, follower = (Player(tmp_path, name) for name in "abc")
    Game.new(first.root)
    first.run("add", first.root)
    first.run("link", tmp_path / "remote")
    first.run("sync")
    for player in (second, follower):
        player.run("clone", tmp_path / "remote", player.root)
    first.game.turn("I go north.")
    second.game.turn("I go south.")
    # A guess between rivals takes the higher save ID, so give that one to the wrong parent.
    leader, rival = sorted((first, second), key=lambda player: snapshot(player.root)["saveId"])
    leader.run("sync")
    follower.run("pull")
    rival.run("sync", code=3)
    return leader, follower, rival


def story_ids(player):
    with player.opened() as campaign:
        return [pair.save_id for pair in story.story_tree(campaign).story(campaign.local().latest_revision)]


@pytest.mark.parametrize("unread_turns", [1, 101])
def test_a_save_without_content_does_not_follow_a_rival_that_only_a_pack_brought(rivals, unread_turns):
    leader, follower = rivals[:2]
    played = story_ids(leader)
    for _ in range(unread_turns + 1):
        follower.game.turn()
    follower.run("sync")
    leader.run("pull")
    assert story_ids(leader)[:2] == story_ids(follower)[:2] == played


def test_a_save_without_content_follows_its_parent_though_a_resolve_once_set_that_aside(rivals):
    leader, follower, rival = rivals
    played = story_ids(leader)
    follower.game.turn()
    follower.game.turn()
    follower.run("sync")
    leader.game.turn()
    for player in (leader, rival):  # so no side of the second resolve has the follower's turns
        player.run("sync", code=3)
        player.run("resolve", "--keep", "local")
    follower.run("pull")
    follower.run("restore", follower.status()["undone"]["id"])
    assert story_ids(follower)[:2] == played


@pytest.mark.slow
def test_a_resolve_to_files_found_on_the_remote_follows_the_manifest_that_lay_with_them(tmp_path):
    a, b = (Player(tmp_path, name) for name in "ab")
    Game.new(a.root)
    a.run("add", a.root)
    a.run("link", tmp_path / "remote", "--no-history")
    a.run("sync")
    b.run("clone", tmp_path / "remote", b.root)
    a.game.turn("I go north.")
    dropped = snapshot(a.root)["saveId"]
    (tmp_path / "remote/player-journal.md").write_text("I go south.\n")
    a.run("sync", code=3)
    a.run("resolve", "--keep", "remote")
    a.game.turn()  # so that the other device never has the resolve's own manifest
    a.run("sync")
    b.run("pull")
    assert dropped not in story_ids(a)
    assert story_ids(b) == story_ids(a)


@pytest.mark.slow
def test_undone_turns_are_told_though_a_resolve_comes_without_its_record(tmp_path):
    a, b = (Player(tmp_path, name) for name in "ab")
    remote = tmp_path / "remote"
    Game.new(a.root)
    a.run("add", a.root)
    a.run("link", remote)
    a.run("sync")
    b.run("clone", remote, b.root)
    for _ in range(2):
        a.game.turn()
        a.run("sync")
    b.game.turn("I go south.")
    b.run("sync", code=3)
    early = shutil.copytree(remote / ".qfsyncd", tmp_path / "early")
    b.run("resolve", "--keep", "local")
    shutil.rmtree(remote / ".qfsyncd")
    early.rename(remote / ".qfsyncd")
    a.run("pull")
    assert a.status()["undone"]["turns"] == 2
