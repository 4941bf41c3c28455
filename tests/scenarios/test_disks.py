"""Real volumes: one that fills up, and one that folds names."""

import random
import unicodedata

import pytest

from tests.scenarios.table import Table, everything, files
from tests.scenarios.volumes import fill, folding_disk, small_disk
from tests.support.device import until
from tests.support.game import Game

BIG = random.Random(0).randbytes(600_000)
ZOE = [unicodedata.normalize(form, "characters/zoë.md") for form in ("NFC", "NFD")]
MIRA = ["characters/Mira.md", "characters/mira.md"]


def blames_the_disk(player):
    until(lambda: "disk is full" in (player.status()["reason"] or ""), what=player.status)
    assert player.status()["state"] != "synced"


@pytest.mark.parametrize("full", ["home-a", "a", "remote", "home-b", "b"])
def test_a_disk_that_fills_during_a_save_a_push_or_a_pull(tmp_path, full):
    disk = tmp_path / full
    with small_disk(disk):
        table = Table(tmp_path).start()
        a, b = table.a, table.join("--auto-pull")
        player, before = b if full.endswith("b") else a, files(a.root)
        with player.daemon():
            player.wait_for("synced")
            # The campaign's own disk has room for the file, and then none for the manifest.
            ballast = fill(disk, leaving=602_112 if full == "a" else 200_000)
            (a.root / "dm/atlas.md").write_bytes(BIG)
            after = before | {"dm/atlas.md": BIG}
            if player is b:
                a.run("sync")
            blames_the_disk(player)
            assert files(b.root) == before
            assert Game(table.remote).is_whole()
            ballast.unlink()
            until(lambda: player.status()["state"] == "synced", what=player.status)
        assert files(player.root) == files(table.remote) == after
        assert all(content in (before, after) for content in player.kept().values())
        player.run("verify")


@pytest.mark.parametrize("command", ["save", "sync", "compact"])
def test_a_command_that_starts_on_a_full_disk(tmp_path, command):
    with small_disk(tmp_path / "home-a"):
        a = Table(tmp_path).start().a
        a.game.write_turn()
        ballast = fill(a.home, leaving=0)
        assert "disk is full" in a.run(command, code=1).text
        ballast.unlink()
        a.run("sync")
        assert next(iter(a.kept().values())) == files(a.root)


def test_names_that_fold_together_are_held_where_they_fold(tmp_path):
    with folding_disk(tmp_path / "b"):
        table = Table(tmp_path).start()
        a, b = table.a, table.join()
        for number, name in enumerate([*ZOE, *MIRA]):
            (a.root / name).write_text(f"Number {number}.\n")
        a.run("sync")
        assert len({files(table.remote)[name] for name in [*ZOE, *MIRA]}) == 4
        before = everything(b.root)
        for told in (b.run("pull", code=3).text, b.wait_for("held")["reason"]):
            assert all(name in told for name in MIRA)
        assert everything(b.root) == before
        (a.root / MIRA[1]).rename(a.root / "characters/mira-the-younger.md")
        a.run("sync")
        b.run("pull")
        assert files(b.root) == files(a.root)


def test_unicode_forms_are_held_where_they_fold(table, monkeypatch):
    """No Linux volume here folds the forms as APFS does, so the probe's answer stands in for one."""
    a, b = table.a, table.join()
    for number, name in enumerate(ZOE):
        (a.root / name).write_text(f"Number {number}.\n")
    a.run("sync")
    before = everything(b.root)
    monkeypatch.setattr(
        "qfsyncd.system.folds", lambda _, *names: len({unicodedata.normalize("NFD", n) for n in names}) == 1
    )
    told = b.run("pull", code=3).text
    assert all(name in told for name in ZOE)
    assert everything(b.root) == before


@pytest.mark.parametrize("folding", ["a", "remote", "b"])
@pytest.mark.parametrize("names", [MIRA, ["dm/Maps/coast.md", "dm/maps/coast.md"]], ids=["file", "folder"])
def test_a_rename_by_case_alone_loses_nothing(tmp_path, folding, names):
    with folding_disk(tmp_path / folding):
        table = Table(tmp_path).start()
        a = table.a
        old, new = (a.root / name for name in names)
        old.parent.mkdir(exist_ok=True)
        old.write_text("Only copy.\n")
        a.run("sync")
        b = table.join()
        if old.name == new.name:
            old, new = old.parent, new.parent
        old.rename(a.root / "between")
        (a.root / "between").rename(new)
        a.run("sync")
        b.run("pull")
        assert files(a.root)[names[1]] == b"Only copy.\n"
        assert files(a.root) == files(table.remote) == files(b.root)
        for player in (a, b):
            player.run("sync")
            table.require_synced(player, revision=3)


def test_a_remote_that_folds_names_is_held_until_one_is_renamed(tmp_path):
    with folding_disk(tmp_path / "remote"):
        table = Table(tmp_path).start()
        a = table.a
        for number, name in enumerate(MIRA):
            (a.root / name).write_text(f"Number {number}.\n")
        for _ in range(2):
            told = a.run("sync", code=3).text
            assert all(name in told for name in MIRA)
        (a.root / MIRA[1]).rename(a.root / "characters/mira-the-younger.md")
        a.run("sync")
        table.require_synced(a)
