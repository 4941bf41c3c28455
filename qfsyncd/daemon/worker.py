"""One campaign in the daemon. Saving, transfers and media each have a lane, so none waits for another."""

import logging
import random
import threading
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from typing import Protocol

from qfsyncd import system
from qfsyncd.config import Settings
from qfsyncd.daemon import events
from qfsyncd.daemon.lane import Lane
from qfsyncd.daemon.stillness import Stillness
from qfsyncd.daemon.watcher import Watch, Watcher
from qfsyncd.errors import Moved, NeedsDecision, NotWhole, Offline, QfError, from_os
from qfsyncd.history.entry import Entry
from qfsyncd.saveset import limits
from qfsyncd.sync import compact, media, policy, push, status, syncing
from qfsyncd.sync import save as saving
from qfsyncd.sync.campaign import Campaign

log = logging.getLogger(__name__)

_GATHER_SECONDS = 0.2  # a turn's writes come in a burst, and only its manifest is worth a look at once
_RETRY_LOCAL_SECONDS = 3
_REST_SECONDS = 5


class Host(Protocol):
    watcher: Watcher
    stream: events.Stream

    def retry_later(self, worker: "Worker", seconds: float) -> None: ...

    def notify(self, notice: events.Event, settings: Settings) -> None: ...


class Worker:
    def __init__(self, host: Host, campaign: Campaign, before: "Worker | None") -> None:
        self.campaign = campaign
        self.activity: policy.Activity = before.activity if before else policy.Activity()
        self.counts: Counter[str] = before.counts if before else Counter()
        self._host = host
        self._lanes: list[Lane] = []
        self.saving = self._lane("saving", self._save)
        self._transfers = self._lane("transfer", self._transfer)
        self._media = self._lane("media", self._carry_media)
        self._telling = self._lane("status", self._tell)
        self._compacting = self._lane("compaction", self._compact)
        self._rescanning = self._lane("rescan", self._rescan)
        self._polling = self._lane("poll", self._poll_if_changed)
        self._still_folder = Stillness(campaign.root, campaign.kind.skipped_directories)
        self._still_remote: Stillness | None = None
        self._watches = [Watch(host.watcher, campaign.root, self._folder_hint, recursive=True)]
        if campaign.config.remote and (directory := campaign.connection.remote.directory):
            self._watches.append(Watch(host.watcher, directory, self._remote_hint, recursive=False))
            self._still_remote = Stillness(directory, campaign.kind.skipped_directories)
        self._errors: dict[str, QfError] = {}  # by lane: failures that history may not have been able to note
        self._audit: push.Audit = "all"
        self._wanted = True  # a transfer was asked for, beyond a glance at a watched remote's manifest
        self._offered: object = None  # what the last transfer was asked to carry
        self._failures = 0
        self._not_before = 0.0
        self._media_rounds = 1  # how many more times to look for the other side's media
        self._told: tuple[object, ...] = ()
        self._seen: object = None
        self._active_at: float | None = time.monotonic()

    def patrol(self) -> None:
        for watch in self._watches:
            watch.patrol()
        if self._active_at and time.monotonic() - self._active_at > _REST_SECONDS:
            self._active_at = None
            self._compacting.request()

    def rescan(self) -> None:
        self._rescanning.request()

    def poll_if_changed(self) -> None:
        if self.campaign.config.remote:
            self._polling.request()

    def poll(self) -> None:
        self._wanted = True
        self._transfers.request(max(0, self._not_before - time.monotonic()))

    def compact_if_due(self) -> None:
        self._compacting.request()

    def wake(self) -> None:
        """After a sleep or a command, nothing that we knew can be relied on."""
        self._failures = 0
        self.saving.request()
        self.poll()

    def report(self) -> status.Report:
        report = status.status(self.campaign, self.activity)
        report["warnings"] += [watch.failure for watch in self._watches if watch.failure]
        if report["state"] in ("pending", "synced", "local"):
            if error := self._errors.get("saving"):
                return status.with_verdict(report, status.Verdict("pending", error.cause, error.advice))
            if error := self._errors.get("transfer") or self._errors.get("media"):
                state = "held" if isinstance(error, NeedsDecision) else "offline"
                return status.with_verdict(report, status.Verdict(state, error.cause, error.advice))
        busy = self._transfers.busy_since or self._media.busy_since
        if report["state"] == "pending" and report.get("saved") and busy and not report["remoteCondition"]:
            return status.with_verdict(report, status.Verdict("syncing", "Sending to the remote."))
        if report["state"] == "pending" and not report.get("saved"):
            self.saving.request(_GATHER_SECONDS)  # we may have been told of no event
        return report

    def stop(self) -> None:
        for lane in self._lanes:
            lane.stop()
        for watch in self._watches:
            watch.close()

    def finish(self, deadline: float | None) -> bool:
        """Wait for the lanes, and close the campaign if they all come to rest."""
        rested = all(lane.join(deadline) for lane in self._lanes)
        if rested:
            self.campaign.close()
        return rested

    def retire(self) -> None:
        self.stop()
        threading.Thread(target=self.finish, args=(None,), daemon=True).start()

    def _lane(self, name: str, work: Callable[[], None]) -> Lane:
        def guarded() -> None:
            try:
                work()
            except (QfError, OSError) as raised:
                error = from_os(raised, self.campaign.root) if isinstance(raised, OSError) else raised
                self._failed(name, error)
            else:
                if self._errors.pop(name, None):
                    self._telling.request()

        self._lanes.append(Lane(f"{self.campaign.name}: {name}", guarded))
        return self._lanes[-1]

    def _failed(self, lane: str, error: QfError) -> None:
        self.counts["errors"] += not isinstance(error, Moved)
        if lane in ("transfer", "media"):
            self._back_off(error)
        elif lane == "saving":
            self.saving.request(_GATHER_SECONDS if isinstance(error, Moved) else _RETRY_LOCAL_SECONDS)
        if isinstance(error, Moved):
            return
        noted = False
        with suppress(QfError):
            noted = lane == "transfer" and self.campaign.link().cause == error.cause
        if noted:  # `status` reads it from history, where a command can also clear it
            self._errors.pop(lane, None)
        else:
            if str(self._errors.get(lane)) != str(error):
                log.warning("%s: %s", self.campaign.name, error)
            self._errors[lane] = error
        if lane != "status":
            self._telling.request()

    def _back_off(self, error: QfError) -> None:
        if isinstance(error, NeedsDecision) and not isinstance(error, NotWhole):
            self._failures = 0
            return
        self._failures += 1
        floor = error.retry_after if isinstance(error, Offline) else 0
        self._not_before = time.monotonic() + floor
        delay = min(2 ** min(self._failures - 2, 20), self.campaign.settings.retry_max_seconds)
        self._host.retry_later(self, max(floor, delay * random.uniform(0.75, 1)))

    def _folder_hint(self, path: str) -> None:
        kind = self.campaign.kind
        if path in ("", kind.manifest_name):
            self.saving.request()
        elif not system.is_temporary(path) and kind.skipped_directories.isdisjoint(path.split("/")):
            self.saving.request(min(_GATHER_SECONDS, self.campaign.settings.quiet_seconds))

    def _remote_hint(self, path: str) -> None:
        if path == "":
            self.poll()
        elif path == self.campaign.kind.manifest_name:
            self._transfers.request()

    def _rescan(self) -> None:
        if self._is_still(self._still_folder):
            self.campaign.doze()
        else:
            self.saving.request()

    def _poll_if_changed(self) -> None:
        if not (self._still_remote and self._is_still(self._still_remote)):
            self.poll()

    def _is_still(self, place: Stillness) -> bool:
        """Whether a full look would find nothing to do. A command shows as a change to history."""
        unchanged = place.is_unchanged(self.campaign.history.db.others_writes())
        return unchanged and self._is_safe and not self._errors

    @property
    def _is_safe(self) -> bool:
        return self._told[:1] in (("synced",), ("local",))

    def _save(self) -> None:
        step = saving.step(self.campaign, self.activity, self._saved)
        if step.again_in is not None:
            self.saving.request(step.again_in)
        look = step.look
        seen = look and (look.fingerprint, look.state.head, step.again_in is None, len(look.scan.media))
        if look and self.campaign.config.remote:
            self._offer(self.campaign.local().sound)
            if not self._failures and media.waiting(look):
                self._media.request(self.campaign.settings.quiet_seconds)
                seen = None
        if seen is None or seen != self._seen or not self._is_safe:
            self._seen = seen
            self._telling.request(_GATHER_SECONDS)

    def _saved(self, entry: Entry) -> None:
        self._offer(entry.seq)
        self.counts["saves"] += 1
        self._active_at = time.monotonic()
        self._announce("saved", entry.revision, entry.save_id, "saved revision %s")

    def _offer(self, sound: int | None) -> None:
        """Push each new save at once. While the remote fails, they wait for the retry and go as one."""
        if sound != self._offered:
            self._offered = sound
            if not self._failures:
                self.poll()

    def _transfer(self) -> None:
        campaign = self.campaign
        wanted, self._wanted = self._wanted, False
        if not campaign.config.remote or campaign.config.paused or not (wanted or self._remote_has_moved()):
            return
        before = campaign.link()
        result = syncing.transfer(campaign, self._audit)
        self._failures = 0
        after = campaign.link()
        if result.pulled:
            self._offered, self._media_rounds = result.pulled.seq, 3
            self.counts["pulls"] += 1
            self._announce("pulled", result.pulled.revision, result.pulled.save_id, "pulled revision %s")
        if pair := result.pushed.pair:
            self._audit = "due"
            if after.verified != before.verified or result.pushed.written:
                self.counts["pushes"] += 1
                self._announce("verified", *pair, "verified revision %s on the remote")
        if after.audited_at != before.audited_at or campaign.connection.is_local:
            self._media_rounds = max(1, self._media_rounds)
        if (pair or result.pulled) and (self._media_rounds or "media" in self._errors):
            self._media.request(campaign.settings.quiet_seconds if after != before else 0)
        if after != before:
            self._active_at = time.monotonic()
            self._telling.request(_GATHER_SECONDS)

    def _remote_has_moved(self) -> bool:
        connection = self.campaign.connection
        known = connection.manifest
        return (
            not known
            or connection.get(self.campaign.kind.manifest_name, limits.MAX_MANIFEST_BYTES) != known[0]
        )

    def _carry_media(self) -> None:
        campaign = self.campaign
        link = campaign.link()
        if campaign.config.paused or link.verified is None or link.condition:
            self._media_rounds = max(1, self._media_rounds)
            return
        everything = self._media_rounds > 0
        self._media_rounds = max(0, self._media_rounds - 1)
        carried = media.carry(
            campaign, receive=everything and campaign.config.auto_pull, survey_all=everything
        )
        for path in carried.sent:
            log.info("%s: sent %s", campaign.name, path)
        for path in carried.received:
            log.info("%s: received %s", campaign.name, path)
        if self._told[:1] != ("synced",):
            self._telling.request()

    def _compact(self) -> None:
        """Also the time to give back memory and store the stat cache, since play has paused."""
        campaign = self.campaign
        if compact.is_due(campaign) and (done := compact.compact(campaign)).removed:
            log.info("%s: compaction removed %d entries and kept %d", campaign.name, done.removed, done.kept)
        campaign.rest()

    def _tell(self) -> None:
        campaign, report = self.campaign, self.report()
        now = (report["state"], report["reason"], report["revision"], report["warnings"])
        if now != self._told:
            if now[:2] != self._told[:2]:
                quiet = report["state"] in ("synced", "local", "pending", "syncing", "paused")
                level = logging.INFO if quiet else logging.WARNING
                log.log(level, "%s: %s. %s", campaign.name, report["state"], report["reason"] or "")
            self._told = now
            self._host.stream.publish(events.event("status", campaign.name, status=report))
        told = campaign.history.note("told") or []
        due, now_told = events.notices(report, told, campaign.settings)
        if now_told != told:
            campaign.history.set_note("told", now_told)
        for notice in due:
            self._host.notify(notice, campaign.settings)

    def _announce(self, kind: str, revision: int | None, save_id: str | None, line: str) -> None:
        self._host.stream.publish(events.event(kind, self.campaign.name, revision=revision, saveId=save_id))
        log.info(f"%s: {line}", self.campaign.name, revision)
