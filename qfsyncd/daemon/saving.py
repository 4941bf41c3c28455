"""A worker's local tasks: saving what is played, keeping attachments, and compacting history."""

import logging
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress

from qfsyncd import messages, system
from qfsyncd.daemon.task import Backoff, EventSink, Task
from qfsyncd.history.entry import Entry
from qfsyncd.problems import FAILURES, ConcurrentChange, QfError
from qfsyncd.saveset import paths
from qfsyncd.sync import compact, save
from qfsyncd.sync.attachments.keep import keep
from qfsyncd.sync.campaign import Campaign
from qfsyncd.sync.policy import Activity
from qfsyncd.sync.worktree import WorktreeState

GATHER_SECONDS = 0.2  # a turn's writes come in a burst, and only its manifest is worth a scan at once
_RETRY_SECONDS = 3
_MAX_HINTS = 1000  # past this, one walk of the folder is quicker
log = logging.getLogger(__name__)


class Saving(Task):
    """Step 1 of the sync cycle: scan the folder, and save under the autosave policy."""

    name = "saving"

    def __init__(
        self,
        campaign: Campaign,
        sink: EventSink,
        activity: Activity,
        on_save: Callable[[object], None],
        on_scan: Callable[[WorktreeState | None, bool], None],
    ) -> None:
        """`on_save` gets a token for the newest save. `on_scan` gets each scan, and whether it is final."""
        super().__init__(campaign, sink)
        self.activity = activity
        self.prefetch = Prefetch(campaign, sink, self.job.request)
        self.backoff = Backoff(_RETRY_SECONDS)
        self._on_save, self._on_scan = on_save, on_scan
        self._turns_ended = self._turns_saved = 0
        self.is_first = False  # this scan finds history empty, and reads every file

    def end_turn(self) -> Future[None]:
        """Save now, without the autosave policy's waits."""
        self._turns_ended += 1
        return self.job.submit()

    def hint(self, path: str) -> None:
        """Request the work that a file event calls for."""
        kind = self.campaign.kind
        if path == kind.manifest_name and kind.manifest_in_folder:
            self.prefetch.job.request()
        elif path in ("", kind.manifest_name):
            self.job.request()
        elif not system.is_temporary(path) and kind.skipped_directories.isdisjoint(path.split("/")):
            self.job.request(min(GATHER_SECONDS, self.campaign.settings.quiet_seconds))

    def work(self) -> None:
        self.is_first = not self.activity.started and self.campaign.local().latest_revision is None
        self.sink.is_new |= self.is_first
        ended = self._turns_ended
        if self._can_scan_later(ended) and save.adopt(self.campaign, self.activity, self._saved):
            self.job.request(GATHER_SECONDS)  # a scan grows with the campaign, and would slow the push
            return
        present, again_in = save.step(
            self.campaign, self.activity, self._saved, at_once=ended != self._turns_saved
        )
        self._turns_saved = ended
        if again_in is not None:
            self.job.request(again_in)
        if present:
            self._on_save((self.campaign.history.db.generation, self.campaign.local().last_good))
        self._on_scan(present, again_in is None)
        if self.is_first and present:  # every file has gone through the cache, and few will be wanted again
            with self.campaign.history.db.transaction():
                self.campaign.history.content.forget()

    def failed(self, error: QfError) -> bool:
        if isinstance(error, ConcurrentChange):
            self.job.request(GATHER_SECONDS)
            return False
        return super().failed(error)

    def _can_scan_later(self, turns_ended: int) -> bool:
        """Whether the game has just committed, and neither a hook nor a retry is waiting for a scan."""
        is_awaited = not self.activity.started or turns_ended != self._turns_saved or self.failure
        return self.campaign.local_cache.recent.are_waiting and not is_awaited

    def _saved(self, entry: Entry) -> None:
        self.sink.announce("saved", "saves", entry.pair, "saved revision %s")
        self._on_save((self.campaign.history.db.generation, entry.seq))


class Keeping(Task):
    """Keep attachments in history. It has a job of its own, so that no save waits for a big file."""

    name = "keeping"

    def __init__(self, campaign: Campaign, sink: EventSink, on_change: Callable[[], None]) -> None:
        super().__init__(campaign, sink)
        self._on_change = on_change
        self._hints = {""}
        self._in_hand: list[str] = []
        self._save: object = None

    def hint(self, path: str) -> None:
        """Request a look at a file or folder, or with "" at all of them."""
        if not path or paths.is_attachment(path):
            self._hints.add(path)
            self.job.request(GATHER_SECONDS)

    def pending(self) -> tuple[str, ...]:
        """Return the hints that have not been dealt with yet."""
        return (*self._hints, *self._in_hand)

    def after_save(self, save: object) -> None:
        """List a new save's attachments at once."""
        if save != self._save:
            self._save = save
            self.job.request()

    def work(self) -> None:
        hints = self._in_hand = list(self._hints)
        self._hints.difference_update(hints)
        last_listed = self.campaign.history.attachments.last_listed
        try:
            before = last_listed()
            kept = keep(self.campaign, hints if len(hints) < _MAX_HINTS else [""], patient=True)
        except BaseException:
            self._hints.update(hints)
            raise
        for note in kept.notes:
            log.warning("%s: %s", self.campaign.name, messages.word(note).text)
        if kept.waiting:
            self._hints.update(kept.waiting)
            self.job.request(max(GATHER_SECONDS, self.campaign.settings.quiet_seconds / 2))
        self._in_hand = []
        if kept.changes or last_listed() != before:
            self._on_change()
        if kept.changes or kept.notes or kept.unkept or kept.waiting:
            self.sink.changed()
        self.sink.progressed()


class Prefetch(Task):
    """Read the game's new save into memory at once, before its next turn overwrites the files."""

    name = "reading"

    def __init__(self, campaign: Campaign, sink: EventSink, then: Callable[[], None]) -> None:
        super().__init__(campaign, sink)
        self._then = then

    def work(self) -> None:
        campaign, recent = self.campaign, self.campaign.local_cache.recent
        try:
            with suppress(*FAILURES):  # the scan that follows meets the same failure, and reports it
                if save := recent.read(recent.last or campaign.saved(campaign.local().latest_stored)):
                    log.debug("%s: read revision %s", campaign.name, save.pair.revision)
        finally:
            self._then()


class Compaction(Task):
    """Compact history, if that is due."""

    name = "compaction"

    def work(self) -> None:
        campaign = self.campaign
        if not compact.is_due(campaign):
            return
        if (done := compact.compact(campaign)).removed:
            log.info("%s: compaction removed %d entries and kept %d", campaign.name, done.removed, done.kept)

    def failed(self, error: QfError) -> bool:
        """Leave the next try to the schedule: it is costly, and nothing waits for it."""
        return True
