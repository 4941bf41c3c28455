"""A history file that is emptied or deleted, which SQLite takes for a new one."""

import shutil
import subprocess
import sys

import pytest

from qfsyncd.history.database import Database
from tests.support.problems import says


@pytest.mark.parametrize("code", ["history-set-aside", "history-missing"])
def test_verify_names_the_loss_and_sync_brings_the_saves_back(laptop, code):
    laptop.game.turn()
    laptop.run("sync")
    (file,) = laptop.home.glob("history/*.sqlite")
    file.write_bytes(b"")
    if code == "history-missing":
        file.unlink()
    assert says(laptop.run("verify", code=1).text, code)
    laptop.run("sync")
    assert [row["revision"] for row in laptop.json("log")] == [2, 1] and laptop.json("verify")["ok"]


def test_a_kill_while_the_file_is_made_is_no_loss(tmp_path):
    killed = """if True:
        import os, pathlib, sys
        from qfsyncd import system
        from qfsyncd.history.database import Database
        system.make_private = lambda path: os._exit(9)  # the file is there, and still empty
        Database(pathlib.Path(sys.argv[1]), list).check()
    """
    database = Database(tmp_path / "c.sqlite", list)
    assert subprocess.run([sys.executable, "-c", killed, database.path]).returncode == 9
    database.check()
    database.close()
    assert not database.lost and [file.name for file in tmp_path.glob("c.*")] == ["c.sqlite"]


def test_the_log_of_a_deleted_file_is_not_replayed_into_the_new_one(tmp_path):
    old, new = (Database(tmp_path / name, list) for name in ("old.sqlite", "new.sqlite"))
    old.run("CREATE TABLE stale (x)")
    shutil.copy(f"{old.path}-wal", f"{new.path}-wal")
    assert new.rows("SELECT name FROM sqlite_master WHERE name = 'stale'") == []
    old.close()
    new.close()
