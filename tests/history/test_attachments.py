"""The attachment tables give back exactly what they were given, and store it compactly."""

from contextlib import closing

import pytest

from qfsyncd.history.attachments import Indexed
from qfsyncd.history.remote_attachments import RemoteFile
from qfsyncd.history.store import History
from qfsyncd.problems import Damaged
from qfsyncd.saveset.attachments import Change, Listing
from qfsyncd.saveset.identity import SaveRef, blob_of

MAP = blob_of(b"a map")


@pytest.fixture
def history(tmp_path):
    history = History(tmp_path / "history.sqlite")
    with closing(history.db):
        yield history


@pytest.mark.parametrize("other_id", ["0" * 32, "1e" * 16, "AB" * 16, "abc", "no hash", ""])
def test_whatever_a_remotes_log_may_hold_keeps_its_id(history, other_id):
    changes = [
        Change("map.png", MAP, (other_id,), "007", -0.0),
        Change("1", blob_of(b""), (), "a\0b", 1e300),
        Change("é.png", None, (), "", 3),
    ]
    listings = [
        Listing(SaveRef(0, other_id), other_id, {"map.png": MAP, "gone.png": None}, 3),
        Listing(None, None, {}),
    ]
    history.attachments.add_changes(changes)
    history.attachments.add_listings(listings)
    stored = [*history.attachments.changes(), *history.attachments.listings()]
    assert [one.id for one in stored] == [one.id for one in (*changes, *listings)]


@pytest.mark.parametrize("order", [(True, False), (False, True)])
def test_a_change_stays_ours_when_it_comes_from_the_remote_too(history, order):
    ours, theirs = Change("map.png", MAP, (), "laptop", 1), Change("map.png", MAP, (), "laptop", 2)
    history.attachments.add_changes([theirs])
    for are_ours in order:
        history.attachments.add_changes([ours], are_ours=are_ours)
    assert history.attachments.ours() == {ours.id: ours}


def test_an_item_is_published_while_any_log_file_has_it(history):
    remote, first, second = history.remote_attachments, "a" * 32, "b" * 32
    remote.add_log_file("merged", [first])
    remote.add_log_file("small", [first, second])
    remote.forget_log_files(["small"])
    remote.add_log_file("later", [first])
    assert remote.log_files() == {"merged": {first}, "later": {first}}
    assert (remote.published(), remote.log_names()) == ({first}, {"merged", "later"})


@pytest.mark.parametrize(
    "damage",
    [
        "listings SET changed = x'00'",
        "listings SET changed = 7",
        "listings SET lacks = 9",
        "attachment_changes SET replaces = '['",
        "attachment_changes SET size = NULL",
        "attachment_changes SET time = 'noon'",
    ],
)
def test_a_damaged_row_is_named_as_damage(history, damage):
    history.attachments.add_changes([Change("map.png", MAP, (), "laptop", 1)])
    history.attachments.add_listings([Listing(None, None, {"map.png": MAP})])
    history.db.run(f"UPDATE {damage}")
    with pytest.raises(Damaged):
        history.attachments.listings() if "listings" in damage else history.attachments.changes()


def test_a_turn_with_a_picture_takes_under_900_bytes_of_these_tables(history):
    tables, remote, turns, base = history.attachments, history.remote_attachments, 500, None
    history.db.vacuum()
    ((empty,),) = history.db.rows("PRAGMA page_count")
    with history.db.transaction(write=True):
        for turn in range(turns):
            path, version = f"images/assets/scene-{turn:05}.png", blob_of(b"picture %d" % turn)
            change = Change(path, version, (), "laptop", 1.8e9 + turn)
            listing = Listing(SaveRef(turn, blob_of(b"save %d" % turn).sha256), base, {path: version})
            base = listing.id
            tables.add_changes([change], are_ours=True)
            tables.add_listings([listing])
            tables.set_index({path: Indexed(version, change.id, "9" * 55)})
            remote.set_files({path: RemoteFile(version, "9" * 55)})
            remote.add_log_file(f"{turn // 100:032}-50000.json", [change.id, listing.id])
    history.db.vacuum()
    ((pages, size),) = history.db.rows("SELECT * FROM pragma_page_count, pragma_page_size")
    assert (pages - empty) * size / turns < 900
