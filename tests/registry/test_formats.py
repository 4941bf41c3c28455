"""What moves and quests' projects store is read as it was frozen, and a newer format is left untouched."""

import shutil
from contextlib import closing

from qfsyncd import config
from qfsyncd.home import Home
from qfsyncd.registry import catalog
from qfsyncd.registry.base_folder import BaseFolder
from qfsyncd.remotes import open_remote
from qfsyncd.sync import notes
from qfsyncd.sync.connection import Connection
from tests.formats.freeze import STORED
from tests.registry.test_following import quest, watch
from tests.support.problems import says

FROZEN, PROJECT, NOTE = STORED / "moves-1", "ab" * 32, "moved-0123456789abcdef.json"


def test_a_quests_project_is_read_and_a_newer_file_is_not(a, base):
    quest(a.workspace / "app", "# App\n", git=True)
    watch(a, base)
    (folder,), home = base.glob("app*"), Home.at(a.home)

    def project():
        with closing(BaseFolder(str(base), config.load(home).settings, home)) as listed:
            listed.list()
            return listed.content(folder.name).project

    shutil.copy(FROZEN / "project-1.json", folder / ".qfsyncd")
    assert project() == PROJECT
    newer = (folder / ".qfsyncd/project-1.json").rename(folder / ".qfsyncd/project-2.json")
    assert project() == ""
    watch(a, base)
    assert newer.read_bytes() == (FROZEN / "project-1.json").read_bytes()


def test_the_ledgers_projects_are_read_and_a_newer_ledger_gets_none(a, base):
    quest(a.workspace / "app", "# App\n", git=True)
    watch(a, base)
    ledger = a.home / "watched.json"
    shutil.copy(FROZEN / "watched.json", ledger)
    assert catalog.load_ledger(Home.at(a.home)).projects == {"0a": PROJECT}
    ledger.write_bytes(newer := ledger.read_bytes().replace(b'"format": 1', b'"format": 2'))
    assert says(a.run("watch", a.workspace, "--remote", base, code=None).text, "format-too-new")
    assert ledger.read_bytes() == newer


def test_a_note_holds_until_it_is_cancelled_and_a_newer_one_is_refused(a, base):
    game = a.new("salt")
    watch(a, base)
    (records,) = base.glob("*/.qfsyncd/records")
    (records / NOTE).write_bytes(newer := (FROZEN / NOTE).read_bytes().replace(b":1,", b":2,"))
    game.turn()
    before = set(records.iterdir())
    assert says(a.run("sync", code=None).text, "format-too-new")
    assert set(records.iterdir()) == before and (records / NOTE).read_bytes() == newer
    shutil.copy(FROZEN / NOTE, records)
    text = a.run("sync", code=None).text
    assert says(text, "remote-moved") and "laptop" in text
    shutil.copy(FROZEN / f"not-{NOTE}", records)
    assert a.json("sync")["state"] == "synced"


def test_a_devices_arrival_is_known_by_its_mark(tmp_path):
    home, movers = Home.at(tmp_path / "home"), {"5be0c1d2a7f34e19": "laptop", "0a": "desktop"}
    (records := tmp_path / "remote/.qfsyncd/records").mkdir(parents=True)
    shutil.copy(FROZEN / "arrived-5be0c1d2a7f34e19.json", records)
    remote = open_remote(str(tmp_path / "remote"), config.load(home).settings, home)
    with closing(Connection.to(remote, home)) as new:
        assert notes.not_arrived(new, movers) == {"0a": "desktop"}
