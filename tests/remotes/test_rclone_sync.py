import pytest

from tests.remotes.rclone_servers import command_for, serving, webdav
from tests.support.device import Device, tree
from tests.support.game import Game


@pytest.mark.soak
def test_a_campaign_travels_between_devices_through_rclone(tmp_path):
    (store := tmp_path / "store").mkdir()
    game, address = Game.new(tmp_path / "keep"), "rclone:cloud:games/the keep"
    with serving(tmp_path / "server.log", "webdav", store) as port:
        command = command_for(tmp_path / "rclone.conf", cloud=webdav(port))
        desk, laptop = (Device(tmp_path / name, rclone_command=command) for name in ("desk", "laptop"))
        desk.run("add", game.root)
        desk.run("link", game.root, address)
        game.turn("The gate opens.")
        desk.run("sync")
        assert desk.status()["state"] == "synced"
        laptop.run("clone", address, tmp_path / "copy")
    for folder in (store / "games/the keep", tmp_path / "copy"):
        assert tree(folder, manifest=False) == tree(game.root, manifest=False)
        assert Game(folder).is_whole()
    game.turn("The server is gone.")
    assert "connection refused" in desk.run("sync", code=1).text
    assert desk.status()["state"] == "offline"
