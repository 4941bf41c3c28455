"""Two devices draw under one name, behind a carrier that brings the pictures before the turns."""

import shutil
from itertools import permutations

import pytest

from qfsyncd.saveset import pack
from qfsyncd.sync import cycle, resolve
from qfsyncd.sync.attachments import log
from tests.sync.attachments.test_exchange import MAP, draw, held, pictures, put_back, unasked

pytestmark = pytest.mark.slow


def test_no_picture_crosses_before_its_turn_has_been_judged(laptop, newcomer, remote, tmp_path):
    laptop.run("link", remote, "--auto-pull")
    laptop.run("sync")
    newcomer.run("clone", remote, newcomer.root, "--auto-pull")
    before, theirs = shutil.copytree(remote, tmp_path / "before"), tmp_path / "theirs"
    for player, picture in ((laptop, b"in ink"), (newcomer, b"in pencil")):
        put_back(before, remote)
        draw(player.root, picture)
        player.game.turn()
        player.run("sync")
        if player is laptop:
            shutil.copytree(remote, theirs)
    shutil.copytree(theirs / log.DIRECTORY, remote / log.DIRECTORY, dirs_exist_ok=True)
    shutil.copy(theirs / MAP, remote / MAP)

    assert unasked(newcomer).left == {MAP: "arriving"}
    assert pictures(newcomer.root) == {"map.png": b"in pencil"} and held(remote) == {b"in ink"}
    unasked(newcomer, later=3600)  # the turn never came
    assert sorted(pictures(newcomer.root).values()) == [b"in ink", b"in pencil"]


def test_a_clone_waits_for_no_turn_before_it_takes_the_pictures(laptop, newcomer, remote, tmp_path):
    laptop.run("link", remote)
    laptop.run("sync")
    before = shutil.copytree(remote, tmp_path / "before")
    draw(laptop.root, b"in ink")
    laptop.game.turn()
    laptop.run("sync")
    for folder in (log.DIRECTORY, "images/assets"):
        shutil.copytree(remote / folder, before / folder, dirs_exist_ok=True)
    put_back(before, remote)

    newcomer.run("clone", remote, newcomer.root)
    assert pictures(newcomer.root) == {"map.png": b"in ink"}


@pytest.mark.parametrize("step", ["resolve", "restore"])
def test_a_picture_that_never_came_is_not_listed_once_its_turn_is_set_aside(
    laptop, newcomer, remote, tmp_path, step
):
    laptop.run("link", remote, "--auto-pull")
    laptop.run("sync")
    newcomer.run("clone", remote, newcomer.root, "--auto-pull")
    draw(laptop.root, b"in ink")
    for _ in range(2):
        laptop.game.turn()
    if step == "resolve":
        newcomer.game.turn()
        newcomer.run("sync")
        laptop.run("sync", code=3)
        newcomer.run("sync")
        early = shutil.copytree(remote, tmp_path / "early")
        laptop.run("restore", 1, code=None)
        laptop.run("resolve", "--keep", "local")
        for late in (log.DIRECTORY, pack.DIRECTORY):
            put_back(early / late, remote / late)
        newcomer.run("sync")
        newcomer.game.turn()
        newcomer.run("save")
    else:
        (remote / MAP / "in the way").mkdir(parents=True)
        laptop.run("sync", code=None)
        newcomer.run("sync", code=None)
        newcomer.run("restore", 1)
    with newcomer.opened() as campaign:
        newest = campaign.history.entry(campaign.local().latest_stored)
        assert MAP not in campaign.history.attachments.files(newest)


@pytest.mark.parametrize("drawn", list(permutations([b"in ink", b"in pencil"])))
def test_the_picture_of_a_side_that_lost_is_not_kept_beside_the_winner(laptop, newcomer, remote, drawn):
    laptop.run("link", remote, "--auto-pull")
    laptop.run("sync")
    newcomer.run("clone", remote, newcomer.root, "--auto-pull")
    for player, picture in zip((laptop, newcomer), drawn, strict=True):
        draw(player.root, picture)
        player.game.turn()
        player.run("save")
    with newcomer.opened() as campaign:
        cycle.transfer(campaign, "due")
    with laptop.opened() as campaign:  # its pictures have yet to follow
        resolve.resolve(campaign, "local")
    for player in (newcomer, laptop, newcomer):
        player.run("sync")
    assert pictures(laptop.root) == pictures(newcomer.root) == pictures(remote) == {"map.png": drawn[0]}
