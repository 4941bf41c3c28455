"""A campaign that nobody plays gives up its caches, and is still scanned and polled on a timer."""

import pytest

from tests.scenarios.table import Table, append, files, patched
from tests.support.device import until

_IDLE_AND_SILENT = """
from qfsyncd.daemon import watcher, worker
watcher.Watch.dispatch = lambda self, event: None
worker.IDLE_SECONDS, worker.RELEASE_DELAY_SECONDS = 0.5, 0.1
"""
_BUSY_AT_THE_ONLY_RELEASE = """
from unittest.mock import Mock
from qfsyncd.daemon import worker
from qfsyncd.daemon.worker import Worker
worker.IDLE_SECONDS, worker.RELEASE_DELAY_SECONDS = 0, 0.1
release, tries = Worker._release_caches, []
def busy_at_first(self):
    tasks = self._tasks
    if not tries:
        self._tasks = [*tasks, Mock(job=Mock(busy_since=1, busy_seconds=0), failure=None)]
    tries.append(release(self))
    self._tasks = tasks
Worker._release_caches = busy_at_first
Worker.on_rescan_timer = lambda self: tries or self._releasing.request()
"""


def test_an_idle_daemon_with_no_events_notices_both_sides(tmp_path):
    table = Table(tmp_path, rescan_seconds=0.2, poll_seconds=0.2, not_whole_seconds=0.5).start()
    a = table.a
    a.set(log_level="debug")
    with a.daemon(prefix=patched(_IDLE_AND_SILENT)):
        until(lambda: "released its caches" in a.log.read_text())
        (table.remote / "visual-bible.md").unlink()
        until(lambda: files(table.remote) == files(a.root))
        append(a.root / "player-journal.md", "- After a long pause.\n")
        until(lambda: files(table.remote) == files(a.root))
        table.require_synced(a)


@pytest.mark.slow
def test_an_idle_daemon_mends_a_file_deep_in_the_remote_at_the_next_poll(tmp_path):
    table = Table(tmp_path, rescan_seconds=0.2, poll_seconds=0.2, not_whole_seconds=0.5).start()
    never = "from qfsyncd.daemon import worker; worker.WATCHED_FACTOR = 10**9"
    with table.a.daemon(prefix=patched(never)):
        table.a.wait_for("synced")
        (table.remote / "dm/puzzle-ledger.md").unlink()
        until((table.remote / "dm/puzzle-ledger.md").exists)


@pytest.mark.slow
def test_a_campaign_that_was_busy_releases_its_caches_without_another_rescan(tmp_path):
    a = Table(tmp_path, rescan_seconds=0.2).start().a
    a.set(log_level="debug")
    with a.daemon(prefix=patched(_BUSY_AT_THE_ONLY_RELEASE)):
        until(lambda: "released its caches" in a.log.read_text())
