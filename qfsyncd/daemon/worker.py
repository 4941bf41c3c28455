"""One campaign in the daemon: its tasks, and what each tells the others. No method waits for a disk."""

import logging
import math
from collections import Counter
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from typing import Any, Protocol

import msgspec

from qfsyncd import system
from qfsyncd.config import Settings
from qfsyncd.daemon import events
from qfsyncd.daemon.jobs import LOCAL, REMOTE, Job
from qfsyncd.daemon.notifications import worded
from qfsyncd.daemon.reporting import Reporting
from qfsyncd.daemon.saving import GATHER_SECONDS, Compaction, Keeping, Saving
from qfsyncd.daemon.task import EventSink, Task
from qfsyncd.daemon.transfers import HistorySync, Media, Transfers
from qfsyncd.daemon.watcher import Watch
from qfsyncd.problems import FAILURES, Problem
from qfsyncd.registry import moving, reports
from qfsyncd.remotes import directory_of
from qfsyncd.saveset.paths import OURS
from qfsyncd.sync.attachments.log import DIRECTORY as ATTACHMENT_LOG
from qfsyncd.sync.campaign import Campaign
from qfsyncd.sync.policy import Activity
from qfsyncd.sync.report import Live, Report
from qfsyncd.sync.worktree import WorktreeState

log = logging.getLogger(__name__)
IDLE_SECONDS = 1800  # without play, after which a campaign's caches are released
RELEASE_DELAY_SECONDS = 5  # for the scan and the poll of the same tick to end
WATCHED_FACTOR = 60  # how many times longer the timer is for a watched folder that shows no change
_NOTE_POLLS = 10  # between two visits to a remote that the campaign has left
_SLOW_SECONDS = 0.2
_CONVERSATION_SECONDS = 2  # after a turn, so that its push goes first


class Host(Protocol):
    stream: events.Stream

    def notify(self, notice: events.Event, settings: Settings) -> None: ...


class Worker:
    def __init__(self, host: Host, campaign: Campaign, before: "Worker | None") -> None:
        """`before` is the worker that this one replaces after a change of settings."""
        self.campaign = campaign
        self.counts: Counter[str] = before.counts if before else Counter()
        sink = self._sink = EventSink(campaign.name, host.stream, self.counts)
        activity = before.saving.activity if before else Activity()
        self.media = Media(campaign, sink)
        self.history_sync = HistorySync(campaign, sink, partial(self._announce_history, host))
        self.transfers = Transfers(campaign, sink, self.media, self.history_sync)
        self.gate = self.transfers.gate
        self.keeping = Keeping(campaign, sink, self.media.request)
        self.saving: Saving = Saving(campaign, sink, activity, self._saved, self._scanned)
        self.compaction = Compaction(campaign, sink)
        self.reporting = Reporting(campaign, self._report, host.stream.publish, host.notify)
        self._releasing = Job(f"{campaign.name}: releasing caches", self._release_caches)
        self._noting = Job(f"{campaign.name}: following up a move", self._follow_up_move, REMOTE)
        sink.changed = partial(self.reporting.job.request, GATHER_SECONDS)
        sink.progressed = self._progressed
        self.watches = [Watch(campaign.root, self._hint, recursive=True)]
        if directory := directory_of(campaign.config.remote):
            self.watches.append(Watch(directory, self._hint_remote, recursive=True))
        self._folder_check = Job(f"{campaign.name}: checking the folder", self._scan_if_changed, LOCAL)
        self._remote_check = Job(f"{campaign.name}: checking the remote", self._poll_if_changed, REMOTE)
        self._tasks: list[Task] = [
            self.saving,
            self.saving.prefetch,
            self.keeping,
            self.transfers,
            self.media,
            self.history_sync,
            self.compaction,
        ]
        self._jobs: list[Job[Any]] = [task.job for task in self._tasks]
        self._jobs += [self.reporting.job, self.reporting.notifying]
        # These fill no cache.
        self._light_jobs = [self._folder_check, self._remote_check, self._releasing, self._noting]
        self._last_scan: object = None
        self._change_mark: object = None  # of a cloud remote
        self._played_at: float = before._played_at if before else -math.inf  # by `system.elapsed`
        self._rescan_ticks = self._poll_ticks = self._runs_at_release = 0

    @property
    def is_importing(self) -> bool:
        """Whether the campaign's first scan or first upload is taking a while."""
        return self._sink.is_new and any(task.job.busy_seconds > _SLOW_SECONDS for task in self._tasks)

    @property
    def is_unread(self) -> bool:
        """Whether the campaign's first scan is taking a while."""
        return self.saving.is_first and self.saving.job.busy_seconds > _SLOW_SECONDS

    @property
    def is_resting(self) -> bool:
        """Whether all is safe, and the campaign has not been played for a while."""
        return self.reporting.is_safe and self._is_idle()

    def on_rescan_timer(self) -> None:
        """Scan the folder, unless it shows no change, and release an idle campaign's caches."""
        self._rescan_ticks += 1
        if self._rescan_ticks % WATCHED_FACTOR and self._can_rely_on(self.watches[0]):
            self._folder_check.request()
        else:
            self._hint("")
        if self._is_idle() and self._runs() != self._runs_at_release:
            self._releasing.request(RELEASE_DELAY_SECONDS)

    def on_poll_timer(self) -> None:
        """Poll the remote, unless all is well and a cheaper check shows that nothing has changed there."""
        self._poll_ticks += 1
        if not self._poll_ticks % _NOTE_POLLS:
            self._noting.request()
        if len(self.watches) > 1:
            is_watched = self._can_rely_on(self.watches[1]) and self._is_idle()
            may_skip = is_watched and self._poll_ticks % WATCHED_FACTOR > 0
        else:
            may_skip = bool(self.campaign.config.remote) and self._is_well()
        if may_skip:
            self._remote_check.request()
        else:
            self.transfers.poll()

    def compact_if_due(self) -> None:
        self.compaction.job.request()

    def wake(self) -> None:
        """Scan and poll at once, as at the start, after a sleep or after a command."""
        for task in self._tasks:
            task.backoff.reset()
        self.history_sync.run_after_next_poll()
        self._noting.request()
        self._hint("")
        self.media.request()
        self.transfers.poll()

    def queue_report(self) -> Future[Report]:
        return self.reporting.job.submit()

    def queue_poll(self) -> Future[None]:
        return self.transfers.queue_poll()

    def queue_save(self) -> Future[None]:
        return self.saving.end_turn()

    def resume_transfers(self) -> None:
        self.transfers.resume()
        if self.campaign.settings.keep_conversation and self.campaign.config.remote:
            self.history_sync.request(_CONVERSATION_SECONDS)

    def stop(self) -> None:
        for task in self._tasks:
            task.stop()
        for job in (*self._jobs, *self._light_jobs):
            job.stop()

    def finish(self, deadline: float | None) -> bool:
        """Wait for the stopped jobs. If all end in time, close the campaign and return True."""
        has_ended = all(job.join(deadline) for job in (*self._jobs, *self._light_jobs))
        if has_ended:
            self.campaign.close()
        return has_ended

    def retire(self) -> None:
        """Stop, and close the campaign in the background."""
        self.stop()
        Job("closing", partial(self.finish, None)).request()

    def _report(self) -> Report:
        live = Live(
            self.saving.failure or self.keeping.failure,
            self.transfers.failure or self.media.failure,
            is_transferring=bool(self.transfers.job.busy_since or self.media.job.busy_since),
            hints=self.keeping.pending() if self.watches[0].is_healthy else ("",),
        )
        report = reports.of_campaign(self.campaign, self.saving.activity, live)
        warnings = [watch.failure for watch in self.watches if watch.failure]
        if self.history_sync.failure and report["state"] != "offline":
            warnings.append(Problem.of("history-sync-failed", inner=self.history_sync.failure))
        if self.compaction.failure:
            warnings.append(Problem.of("compaction-failed", inner=self.compaction.failure))
        report["warnings"] += map(worded, warnings)
        report["warningProblems"] += [msgspec.to_builtins(one.without_spoilers()) for one in warnings]
        if report["state"] == "pending" and not (report["saved"] or self.saving.failure):
            self.saving.job.request(GATHER_SECONDS)  # we may have been told of no event
        if report["state"] not in ("pending", "syncing"):
            self._sink.is_new = False
        return report

    def _follow_up_move(self) -> None:
        with suppress(*FAILURES):  # the next scan meets the same failure, and reports it
            if moving.is_unfinished(self.campaign):
                moving.follow_up(self.campaign)
                self.reporting.job.request()

    def _hint(self, path: str) -> None:
        self.keeping.hint(path)
        self.saving.hint(path)

    def _hint_remote(self, path: str) -> None:
        self.transfers.hint(path)
        if f"{path}/".startswith(f"{ATTACHMENT_LOG}/"):
            self.media.request()

    def _scan_if_changed(self) -> None:
        if self.watches[0].has_changed():
            self._hint("")

    def _poll_if_changed(self) -> None:
        if len(self.watches) > 1:
            if self.watches[1].has_changed(OURS):
                self.transfers.poll()
            return
        before, self._change_mark = self._change_mark, None
        with suppress(*FAILURES):  # the poll meets the same failure, and reports it
            self._change_mark = self.campaign.connection.remote.change_mark()
        if self._change_mark is None:
            self.transfers.poll()
        elif self._change_mark != before:  # it may be a pin or a picture, and no later poll will look
            self.transfers.poll()
            self.media.request()
            self.history_sync.request(0)

    def _saved(self, save: object) -> None:
        self.transfers.offer(save)
        if not self.watches[0].is_healthy:
            self.keeping.hint("")
        self.keeping.after_save(save)

    def _scanned(self, worktree: WorktreeState | None, is_final: bool) -> None:
        """Note when the campaign was played, and request the work that a scan calls for."""
        if worktree is None:
            self._sink.changed()
            return
        scan = worktree.fingerprint, worktree.local.latest_stored, is_final
        last, self._last_scan = self._last_scan, scan
        if last is not None and scan != last:
            self._played_at = system.elapsed()
        if scan != last or not self.reporting.is_safe:
            self._sink.changed()

    def _announce_history(self, host: Host, announcement: Problem) -> None:
        message = worded(announcement)
        log.info("%s: %s", self.campaign.name, message)
        notice = events.event("history", self.campaign.name, message=message, path=str(self.campaign.root))
        host.notify(notice, self.campaign.settings)

    def _progressed(self) -> None:
        if not self.reporting.is_safe:
            self.reporting.job.request()

    def _can_rely_on(self, watch: Watch) -> bool:
        return watch.is_healthy and self._is_well()

    def _is_well(self) -> bool:
        return self.reporting.is_safe and not any(task.failure for task in self._tasks)

    def _is_idle(self) -> bool:
        return system.elapsed() - self._played_at >= IDLE_SECONDS

    def _runs(self) -> int:
        return sum(job.runs for job in self._jobs)

    def _release_caches(self) -> None:
        if not self._is_idle():
            return
        if any(task.job.busy_since for task in self._tasks):
            self._releasing.request(RELEASE_DELAY_SECONDS)
            return
        self._runs_at_release = self._runs()
        with suppress(*FAILURES):  # the next scan meets the same failure, and reports it
            self.campaign.release_caches()
            system.trim_heap()
            log.debug("%s: released its caches", self.campaign.name)
