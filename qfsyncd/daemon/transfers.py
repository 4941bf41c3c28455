"""A worker's remote tasks: steps 2 to 4 of the sync cycle. Each has a job, so no turn waits for media."""

import logging
import math
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress

from qfsyncd import messages, system
from qfsyncd.chat import turns
from qfsyncd.daemon.jobs import REMOTE
from qfsyncd.daemon.task import EventSink, Task
from qfsyncd.problems import FAILURES, ConcurrentChange, File, NeedsDecision, NotWhole, Problem, QfError
from qfsyncd.saveset import manifest
from qfsyncd.sync import cycle
from qfsyncd.sync.campaign import Campaign
from qfsyncd.sync.packs import exchange
from qfsyncd.sync.packs.exchange import take_announcement
from qfsyncd.sync.policy import Audit

log = logging.getLogger(__name__)
IDLE_POLLS = 5  # between two listings of a cloud remote's history
_FRESH_SECONDS = 2
_AFTER_PULL_SECONDS = 1  # so that the pulled save is playable first


class Media(Task):
    """Step 4: send and receive attachments."""

    name = "media"
    pool = REMOTE

    def __init__(self, campaign: Campaign, sink: EventSink) -> None:
        super().__init__(campaign, sink)
        self._audits = 1  # how many more times to list the remote's files
        self._audit_from = 0.0  # by `time.monotonic`
        self._left: object = {}  # what the last run could not copy
        self._polls_left = 0

    def request(self, delay: float = 0) -> None:
        """Request a run once the backoff allows. A save that went through says nothing about attachments."""
        if self.campaign.config.remote:
            self.job.request(max(delay, self.backoff.until_retry))

    def audit_later(self) -> None:
        """List the remote's files in a moment, once the pictures that its log names have come."""
        self._audits, self._audit_from = max(1, self._audits), time.monotonic() + _AFTER_PULL_SECONDS

    def after_transfer(self, *, has_news: bool, audits: int) -> None:
        """Request a run. On a cloud remote, only some of the polls that found no new save are worth one."""
        self._audits, self._polls_left = max(audits, self._audits), self._polls_left - 1
        if has_news or self._audits or self.failure or self._polls_left <= 0:
            self._polls_left = IDLE_POLLS
            self.request()
        if has_news:
            self.job.hurry()

    def work(self) -> None:
        campaign, link = self.campaign, self.campaign.link_state()
        condition = link.outcome.condition
        is_usable = condition in ("conflict", "behind") or (
            not condition and (link.in_use or link.outcome.is_waiting)
        )
        if campaign.config.paused or not is_usable:
            self._audits = max(1, self._audits)
            return
        if (until_audit := self._audit_from - time.monotonic()) > 0:
            self.job.request(until_audit)
        is_audit = self._audits > 0 and until_audit <= 0
        carried = cycle.sync_attachments(campaign, list_all=is_audit, unasked=True)
        self._audits = max(0, self._audits - is_audit)
        for path in carried.sent:
            log.info("%s: sent %s", campaign.name, File(path).without_spoilers().path)
        for path in carried.received:
            log.info("%s: received %s", campaign.name, File(path).without_spoilers().path)
        for note in carried.notes:
            log.warning("%s: %s", campaign.name, messages.word(note).text)
        if carried.failure and carried.left != self._left:
            log.warning("%s: %s", campaign.name, carried.failure)
        self.sink.counts["errors"] += carried.failure is not None
        if carried.again_in is not None:
            self.job.request(carried.again_in)
        if carried.notes or carried.received or carried.left != self._left:
            self._left = carried.left
            self.sink.changed()
        self.sink.progressed()


class HistorySync(Task):
    """Step 3: exchange packs of history with the remote."""

    name = "history"
    pool = REMOTE

    def __init__(self, campaign: Campaign, sink: EventSink, announce: Callable[[Problem], None]) -> None:
        super().__init__(campaign, sink)
        self._announce = announce
        self._warnings: list[Problem] = []
        self._polls_left = 0
        self._writes: object = None  # by commands, such as `pin`

    def request(self, delay: float) -> None:
        self.job.request(max(delay, self.backoff.until_retry))

    def after_idle_poll(self) -> None:
        """Request a run after some polls that found no new save, since a pin or a pack may have come."""
        self._polls_left -= 1
        writes = self.campaign.history.db.others_writes()
        if self._polls_left <= 0 or writes != self._writes or self.campaign.connection.is_local:
            self._polls_left, self._writes = IDLE_POLLS, writes
            self.request(0)

    def run_after_next_poll(self) -> None:
        self._polls_left = 0

    def work(self) -> None:
        campaign = self.campaign
        if campaign.config.paused or campaign.link_state().outcome.condition in ("offline", "login", "held"):
            return
        shared = cycle.sync_packs(campaign, "due")
        if shared.again_in is not None:
            self.job.request(shared.again_in)
        if announcement := take_announcement(campaign):
            self._announce(announcement)
        if shared.fetched or shared.packed:
            log.info("%s: history: fetched %d and packed %d", campaign.name, shared.fetched, shared.packed)
            system.trim_heap()  # packing ends a turn's work, whose buffers would stay resident
        if shared.fetched or shared.packed or shared.warnings != self._warnings:
            self._warnings = shared.warnings
            self.sink.changed()


class Transfers(Task):
    """Step 2: poll the remote, and push or pull."""

    name = "transfers"
    pool = REMOTE

    def __init__(self, campaign: Campaign, sink: EventSink, media: Media, history_sync: HistorySync) -> None:
        super().__init__(campaign, sink)
        self._media, self._history_sync = media, history_sync
        self._audit: Audit = "all"
        self._wanted = True  # a whole poll was asked for, and not only a check of the remote's manifest
        self._offered: object = None  # what the last transfer was asked to carry
        self._polled_at = -math.inf  # when the last transfer that ended well began
        self._manifest_hash: int | None = None  # of the remote's manifest after that transfer
        self.gate = self.campaign.gate = turns.Gate(campaign.home, campaign.config.key)

    def queue_poll(self) -> Future[None]:
        """Queue a poll of the remote unless one has just been made, and return its future."""
        if self.campaign.config.remote and system.elapsed() - self._polled_at > _FRESH_SECONDS:
            self._wanted = True
            if self._audit == "due":  # until a transfer has ended well
                self._audit = "least"
            polled = self.job.submit(self.backoff.until_allowed)
            self.job.hurry()
            return polled
        done = Future[None]()
        done.set_result(None)
        return done

    def resume(self) -> None:
        """Make the pull that a turn deferred, if there is one."""
        if self.gate.incoming:
            self.poll()

    def poll(self) -> None:
        self._wanted = True
        if self.campaign.config.remote:
            self.job.request(self.backoff.until_allowed)

    def offer(self, save: object) -> None:
        """Push each new save at once. While the remote fails, they wait for the retry and go as one."""
        if save != self._offered:
            self._offered = save
            if not self.backoff.failures:
                self.poll()
                self.job.hurry()

    def hint(self, path: str) -> None:
        if path == "":
            self.poll()
        elif path == self.campaign.kind.manifest_name:
            self.job.request()
            self.job.hurry()

    def work(self) -> None:
        # No attachment crosses until its save has, so a round of media now would only slow the transfer.
        with self._media.job.held():
            self._transfer()

    def _transfer(self) -> None:
        campaign = self.campaign
        wanted, self._wanted = self._wanted, False
        if campaign.config.paused or not (wanted or self._has_manifest_changed()):
            return
        before, began, self._polled_at = campaign.link_state(), system.elapsed(), -math.inf
        self._manifest_hash = None
        self.sink.is_new |= not before.in_use
        try:
            result = cycle.transfer(campaign, self._audit)
        except turns.PullDeferred:
            self._wanted = True
            self.job.request(turns.turn_left(campaign.home, campaign.config.key))
            self.sink.changed()
            return
        after, self._polled_at, self.gate.incoming = campaign.link_state(), began, 0
        if known := campaign.remote_cache.manifest:
            self._manifest_hash = hash(known[0])
        if result.pulled:
            self._offered = campaign.history.db.generation, result.pulled.seq
            self.sink.announce("pulled", "pulls", result.pulled.pair, "pulled revision %s")
            if after.outcome.condition == "behind":  # saves are arriving faster than one transfer takes them
                self.poll()
        if after.outcome.is_waiting:  # often at first, since a carrier's files come with no event at the root
            self._wanted = True
            waited = abs(system.now() - after.outcome.since)
            self.job.request(min(max(0.25, waited / 2), campaign.settings.retry_max_seconds))
        if pair := result.pushed.pair:
            asked, self._audit = self._audit, "due"
            if asked == "least" and after == before:  # media and history can wait for a poll: a prompt cannot
                return
            if after.verified.seq != before.verified.seq or result.pushed.written:
                self.sink.announce("verified", "pushes", pair, "verified revision %s on the remote")
        if pair or result.pulled:
            is_free = campaign.connection.is_local and after == before  # and no turn is waiting
            audited = is_free or after.verified.audited_at != before.verified.audited_at
            if result.pulled and result.pulled.device:  # and not the cloud game, which keeps no log
                self._media.audit_later()
            self._media.after_transfer(has_news=after != before, audits=int(audited or bool(result.pulled)))
        # Never at once after our own turn, which makes no request for history.
        is_ours = pair and after.verified.seq != before.verified.seq and before.in_use and not result.pulled
        if after == before:
            self._history_sync.after_idle_poll()
        else:
            self._history_sync.run_after_next_poll()
            self._history_sync.request(exchange.GATHER_SECONDS if is_ours else _AFTER_PULL_SECONDS)
            self.sink.changed()

    def failed(self, error: QfError) -> bool:
        if isinstance(error, NeedsDecision) and not isinstance(error, NotWhole):
            self.backoff.reset()  # trying again cannot help
            self._history_sync.request(0)
            self._media.request()  # our side of a conflict must outlive this device too
        else:
            self._wanted = True
            self.job.request(self.backoff.fail(error))
        self.sink.changed()
        with suppress(*FAILURES):  # `status` reads it from history, where a command can also clear it
            if self.campaign.link_state().outcome.problem == error.problem:
                return False
        return not isinstance(error, ConcurrentChange)

    def _has_manifest_changed(self) -> bool:
        if self._manifest_hash is None:
            return True
        data = self.campaign.connection.get(self.campaign.kind.manifest_name, manifest.MAX_MANIFEST_BYTES)
        return hash(data) != self._manifest_hash
