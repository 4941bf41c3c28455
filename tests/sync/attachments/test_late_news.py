"""A device that acts before it has heard of a picture must cost nobody that picture."""

import shutil

import pytest

from qfsyncd.saveset.identity import blob_of
from qfsyncd.sync import cycle
from qfsyncd.sync.attachments import log
from tests.support.device import tree

pytestmark = pytest.mark.slow

ASSETS = "images/assets"
WHOLE, REDRAWN = b"a whole map of the vale", b"a second map"
CUT = min((WHOLE[:size] for size in range(2, len(WHOLE))), key=blob_of)  # it would keep the name


def draw(player, **pictures):
    (player.root / ASSETS).mkdir(parents=True, exist_ok=True)
    for name, data in pictures.items():
        (player.root / ASSETS / f"{name}.png").write_bytes(data)


def pictures(root):
    return {name.removesuffix(".png"): data for name, data in tree(root / ASSETS).items()}


def play_and_send_only_the_save(player):
    """As when the lid is closed before the pictures have gone up."""
    player.game.turn()
    player.run("save")
    with player.opened() as campaign:
        cycle.transfer(campaign, "due")


@pytest.fixture
def a(laptop, remote):
    laptop.run("link", remote, "--auto-pull")
    draw(laptop, map=WHOLE)
    laptop.run("sync")
    return laptop


@pytest.mark.parametrize("step", ["restore", "resolve"])
def test_a_pulled_rewind_takes_back_only_the_pictures_of_turns_that_it_set_aside(a, newcomer, remote, step):
    b = newcomer
    b.run("clone", remote, b.root, "--auto-pull")
    draw(a, map=REDRAWN, mill=b"standing")
    with (a.root / "images/visual-index.md").open("a") as index:
        index.write(f"| scene | Inn | {ASSETS}/inn.png |\n")
    play_and_send_only_the_save(a)
    b.run("sync")
    b.game.turn()
    b.run("sync")
    with a.opened() as campaign:
        cycle.transfer(campaign, "due")
    draw(a, mill=b"burnt", miller=b"dead", inn=b"named in the turn before")
    play_and_send_only_the_save(a)
    if step == "restore":
        b.run("sync")
        b.run("restore", 3)
    else:
        b.game.turn()
        b.run("sync", code=3)
        b.run("resolve", "--keep", "local")
    for player in (b, a, b):
        assert player.json("sync")["state"] == "synced"
    kept = {"map": REDRAWN, "mill": b"standing", "inn": b"named in the turn before"}
    assert pictures(a.root) == pictures(b.root) == pictures(remote) == kept


@pytest.mark.parametrize("since", ["redrawn", "deleted", "grown", "sent"])
def test_a_cut_off_picture_in_a_copied_folder_reaches_no_other(a, newcomer, remote, tmp_path, since):
    copy, kept = newcomer, {"redrawn": {"map": REDRAWN}, "deleted": {}}.get(since, {"map": WHOLE})
    assert blob_of(CUT) < min(blob_of(WHOLE), blob_of(REDRAWN))
    shutil.copytree(a.root, copy.root)
    draw(copy, map=CUT[:1] if since == "grown" else CUT)
    copy.run("add", copy.root)
    if since == "grown":
        draw(copy, map=CUT)
    elif since == "sent":  # before the carrier brought the whole one
        (remote / log.DIRECTORY).rename(tmp_path / "late")
        (remote / ASSETS / "map.png").unlink()
    else:
        (a.root / ASSETS / "map.png").unlink()
        draw(a, **kept)
        a.run("sync")
    copy.run("link", remote, "--auto-pull")
    copy.run("sync")
    if since == "sent":
        shutil.copytree(tmp_path / "late", remote / log.DIRECTORY, dirs_exist_ok=True)
    for player in (a, copy):
        assert player.json("sync")["state"] == "synced"
    assert pictures(a.root) == pictures(copy.root) == pictures(remote) == kept


def test_a_turn_played_before_a_picture_came_has_it_though_its_name_was_used_again(
    a, newcomer, remote, tmp_path
):
    b = newcomer
    b.run("clone", remote, b.root, "--auto-pull")

    def draw_the_inn(data):
        draw(a, inn=data)
        with (a.root / "images/visual-index.md").open("a") as index:
            index.write(f"| scene | Inn | {ASSETS}/inn.png |\n")
        play_and_send_only_the_save(a)

    draw_the_inn(b"at dusk")
    b.run("sync")
    played = b.game.turn()["revision"]
    b.run("sync")
    a.run("sync")
    a.run("restore", 1)
    draw_the_inn(b"at dawn")
    a.run("restore", played, "--to", tmp_path / "copy")
    a.run("restore", played)
    assert pictures(a.root)["inn"] == pictures(tmp_path / "copy")["inn"] == b"at dusk"
