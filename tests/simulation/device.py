"""One simulated device: its operations, and the checks on what they report."""

import re
import shutil
from contextlib import closing, contextmanager

from qfsyncd.problems import Damaged, QfError
from qfsyncd.registry import clone, reports
from qfsyncd.saveset.identity import blob_of
from qfsyncd.sync import compact, cycle, policy, pull, resolve, restore, save
from qfsyncd.sync.attachments.keep import keep
from qfsyncd.sync.campaign import Campaign
from qfsyncd.sync.packs.exchange import exchange_if_possible
from qfsyncd.sync.packs.index import not_on_remote
from qfsyncd.sync.transfer import Behind, Conflict
from qfsyncd.timeline import descriptions, log
from tests.simulation.player import MANIFEST, Disk, is_attachment, listing_of, sha
from tests.simulation.scheduler import Crash, Violation

# How often each operation is chosen. A device runs a daemon and commands side by side.
DAEMON = {"step": 3, "transfer": 3, "prompt": 1, "history": 2}
DAEMON_WITH_ATTACHMENTS = DAEMON | {"keep": 2, "attachments": 5}
COMMANDS = {
    "sync": 9,
    "pull": 4,
    "resolve": 2,
    "restore": 2,
    "undo": 0.5,
    "save": 1,
    "pin": 0.5,
    "compact": 1,
    "status": 2,
    "clone": 0.2,
}
COMMANDS_WITH_ATTACHMENTS = COMMANDS | {"restore": 4, "undo": 1}
BLOBS = "history/c.blobs"


class Device:
    def __init__(self, name, world, home, entry, cloud):
        self.cloud = cloud  # its own copy, behind a carrier
        self.is_lost = False
        self.name, self.world, self.home, self.entry = name, world, home, entry
        self.disk = Disk(entry.path, self._tick)
        self.clock = 0.0
        self.activity = policy.Activity()
        self.reported = {}  # save ID: (revision, {path: hash})
        self.may_mix = False  # the user chose to keep the folder as it is
        self.mended = set()  # (path, hash) that a restore of the newest save has put back
        self._open = {}

    def now(self):
        return 1_800_000_000 + self.clock

    def _tick(self):
        self.clock += 2**-10
        return self.now()

    def campaign(self, process):
        if process not in self._open:
            self._open[process] = Campaign(self.home, self.entry, self.world.settings[self.name])
        return self._open[process]

    def close(self):
        while self._open:
            self._open.popitem()[1].history.db.close()

    def perform(self, process, operation, *arguments):
        """Run one operation. It may fail or crash, but not with anything unexplained."""
        scheduler = self.world.scheduler
        actor = scheduler.current
        actor.killed, actor.in_operation, actor.began, actor.seen = False, True, scheduler.steps, {}
        actor.campaign = self.campaign(process)
        scheduler.trace.append((actor.name, f"== {operation} {' '.join(arguments)}"))
        self.world.counts[operation] += 1
        try:
            return getattr(self, f"_{operation}")(actor.campaign, *arguments)
        except Damaged as error:
            raise Violation(f"{self.name} found damage: {error}") from error
        except QfError as error:
            scheduler.trace.append((actor.name, f"-> {type(error).__name__}: {error.cause}"))
            self.world.counts[type(error).__name__] += 1
        except Crash:
            self._open.pop(process).history.db.close()
            self.activity = policy.Activity()
        finally:
            actor.in_operation = False

    def follow_advice(self, report):
        """Run one of the commands that `status` names."""
        if "on their way" in report["reason"]:
            self.clock += self.world.settings[self.name].not_whole_seconds
            return self.perform("daemon", "transfer")
        named = re.findall(r"`qfsyncd (sync|pull|resolve|restore|save)(?: c)?([^`]*)`", report["next"] or "")
        if not named:
            raise Violation(
                f"{self.name} is {report['state']}, and status names no command: {report['reason']}"
            )
        operation, rest = self.world.rng.choice(named)
        if operation == "resolve" and report["state"] == "conflict":
            rest = ""  # either side
        return self.perform("command", operation, *rest.replace("--keep", "").split())

    def check_history(self):
        """Every reported save reads back, exactly."""
        history = self.campaign("command").history
        if history.content.damaged():
            raise Violation(f"{self.name}'s history is damaged")
        self.world.attachments.check_history(self)
        kept = {entry.save_id: entry for entry in history.entries()}
        for save_id, (revision, hashes) in self.reported.items():
            if save_id not in kept or _hashes(history.files(kept[save_id].seq)) != hashes:
                raise Violation(f"{self.name} cannot restore revision {revision}, which it reported")

    def judge_overwrite(self, path, staged, before):
        """Called just before qfsyncd replaces or removes a file in the folder."""
        actor = self.world.scheduler.current
        old = self.disk.get(path)
        if is_attachment(path):
            if old not in (None, staged) and old == before:  # otherwise: the one gap
                self.world.attachments.judge_overwrite(self, path, old)
        elif path == MANIFEST:
            files, snapshot = listing_of(staged)
            is_new = not old or listing_of(old)[1]["saveId"] != snapshot["saveId"]
            if is_new and self.disk.last_write < actor.began and _digests(self.disk.files()) != files:
                raise Violation(f"{actor.name} wrote a manifest over files that are not its save")
        elif old is not None and actor.seen.get(("local", path), old) == old:  # otherwise: the one gap
            history = actor.campaign.history
            content_id = history.content.find(blob_of(old))
            if not history.db.rows("SELECT 1 FROM changes WHERE content = ?", content_id):
                raise Violation(f"{actor.name} overwrote {path}, and no save or draft holds its bytes")

    def stored(self, name):
        """The bytes in history's store of attachments under this hash, if any."""
        return Disk(self.home.state / BLOBS).get(name)

    def check_remote_alone(self, promised, force):
        """A newcomer can restore every save that some device reported as on the remote."""
        with self.cloned(force) as newcomer:
            self.world.attachments.check_remote_alone(newcomer)
            kept = {entry.save_id: entry for entry in newcomer.history.entries()}
            for save_id, (revision, hashes) in promised.items():
                files = newcomer.history.files(kept[save_id].seq) if save_id in kept else None
                if (
                    files is None
                    or {path: sha(newcomer.history.read(blob)) for path, blob in files.items()} != hashes
                ):
                    raise Violation(
                        f"revision {revision} was reported as on the remote, but cannot be had from it"
                    )

    def promise(self, campaign):
        """What `status` counts as safe, should this device be lost."""
        unsafe = set(not_on_remote(campaign))
        if not self.world.has_cloud_game:  # which overwrites files with no record
            unsafe.discard(campaign.link_state().verified.seq)
        for entry in campaign.history.entries():
            is_counted = entry.own or campaign.history.packs.is_taken(entry.pair)
            if not is_counted or entry.seq in unsafe or entry.save_id in self.world.promised:
                continue
            # A quest's saves from before it took the remote's ID stay on their device.
            if campaign.history.save(entry.seq).campaign_id == campaign.local().campaign_id:
                self.world.promised[entry.save_id] = (
                    entry.revision,
                    _hashes(campaign.history.files(entry.seq)),
                )

    def _history(self, campaign, how="due"):
        self.clock += self.world.rng.choice([0, 50])
        shared = cycle.sync_packs(campaign, how)
        self.world.counts.update({"saves packed": shared.packed, "saves unpacked": shared.fetched})
        if self.world.checks_packs:
            self.promise(campaign)

    def _keep(self, campaign):
        self.clock += self.world.rng.choice([0, 3])
        keep(campaign, patient=True)

    def _attachments(self, campaign):
        """The daemon's round, under the daemon's conditions."""
        link = campaign.link_state()
        if link.in_use and link.outcome.condition in ("", "conflict", "behind"):
            self._count(
                cycle.sync_attachments(campaign, list_all=self.world.rng.random() < 0.5, unasked=True)
            )

    def _count(self, carried):
        self.world.counts["attachments carried"] += len(carried.sent) + len(carried.received)

    def _pin(self, campaign):
        with campaign.writing():  # no other actor runs in here, so the entry is still there
            if entries := campaign.history.entries():
                campaign.history.update(
                    self.world.rng.choice(entries).seq, pin=self.world.rng.choice(["", self.name])
                )

    def _report(self, campaign, entry):
        if entry is None or not campaign.history.entry(entry.seq):
            return
        save = campaign.history.save(entry.seq)
        hashes = _hashes(save.files)
        known = self.world.saves.setdefault(entry.save_id, hashes)
        if known != hashes:
            raise Violation(f"{self.name} has other files for revision {entry.revision} than its maker had")
        self.reported[entry.save_id] = entry.revision, hashes
        before = descriptions.previous(campaign, entry)
        if (
            entry.origin == "qfsyncd"
            and not campaign.history.packs.is_taken(entry.pair)
            and before
            and not self.may_mix
        ):
            fresh = hashes.items() - _hashes(campaign.history.files(before.seq)).items()
            # A game that commits just after such a restore lists files that the player has taken back.
            if not fresh <= self.disk.written | self.mended:
                raise Violation(f"{self.name} saved a mixture of its own files and another save's")

    def _step(self, campaign):
        self.clock += self.world.rng.choice([0, 3, 200])
        save.step(campaign, self.activity, lambda entry: self._report(campaign, entry))

    def _prompt(self, campaign):
        self._transfer(campaign, "least")

    def _transfer(self, campaign, audit="due"):
        self._report(campaign, cycle.transfer(campaign, audit).pulled)

    def _save(self, campaign, force=""):
        self.may_mix |= bool(force)
        with self.world.attachments.saving(self):
            self._report(campaign, save.save(campaign, force=bool(force)))

    def _sync(self, campaign):
        self._save(campaign)
        try:
            self._transfer(campaign, "idle")
        except (Behind, Conflict):
            self._history(campaign, "sync")
            if self.world.has_media:
                cycle.sync_attachments(campaign)
            raise
        if not self.world.scheduler.calm:
            self._history(campaign, "sync")
        if self.world.has_media:
            self._count(cycle.sync_attachments(campaign))
            if not self.world.is_ending:
                self._status(campaign)  # so that there are verified versions before a device is lost

    def _pull(self, campaign):
        pulled = pull.pull(campaign)
        if self.world.has_media:
            self._count(cycle.after_pull(campaign))
        else:
            exchange_if_possible(campaign, "fetch")
        self._report(campaign, pulled)

    def _resolve(self, campaign, side=""):
        side, report = side or self.world.rng.choice(["local", "remote"]), reports.of_campaign(campaign)
        theirs = report["conflict"] and report["conflict"]["remote"]["id"]
        shown = _hashes(campaign.history.files(int(theirs[1:]))) if theirs and side == "remote" else None
        self.world.makers.add(self.name)
        with self.world.attachments.rewinding(self, campaign) as check:
            made = resolve.resolve(campaign, side, shown=report["shown"] if shown else None).made
            kept = made and campaign.history.find.parent_of(campaign.history.save(made.seq))
            if kept and kept.digest == made.digest:  # and not of files that were found on the remote
                check(kept, made, is_resolve=True)
        if self.world.has_media:
            self._count(cycle.after_resolve(campaign))
        else:
            exchange_if_possible(campaign, "sync")
        self._report(campaign, made)
        if shown and made and self.reported.get(made.save_id, (0, shown))[1] != shown:
            raise Violation(f"{self.name} resolved to other files than the save that was shown")
        self.world.counts["resolves to a side that was shown"] += bool(shown)

    def _restore(self, campaign, wanted=""):
        if not (entries := campaign.history.entries()):
            return
        entry = log.find(campaign, wanted) if wanted else self.world.rng.choice(entries)
        hashes = _hashes(campaign.history.files(entry.seq))
        self.world.makers.add(self.name)
        began = self.world.scheduler.steps
        if entry.seq == campaign.local().latest_stored:  # the next command finishes it after a crash
            self.mended = set(hashes.items())
        with self.world.attachments.rewinding(self, campaign) as check:
            made = restore.restore(campaign, entry)
            if not entry.draft:
                check(entry, made)
            elif made.origin == "restore":
                self.world.attachments.restored_draft(self, made)
        if made.seq == entry.seq:
            self.mended = set(hashes.items())
        self._report(campaign, made if made.origin == "restore" else None)  # or it only mended the folder
        # A draft that is not valid comes back as unsaved files, on top of the save under it.
        is_unsaved = entry.draft and (self.disk.last_write >= began or _digests(self.disk.files()) == hashes)
        if self.reported.get(made.save_id, (0, hashes))[1] != hashes and not is_unsaved:
            raise Violation(f"{self.name} restored other files than those of {entry.name}")

    def _undo(self, campaign):
        """Of a restore of its own, since few schedules would have one to undo."""
        self._restore(campaign)
        with self.world.attachments.rewinding(self, campaign) as check:
            target, made = restore.undo(campaign)
            if not target.draft:
                check(target, made)
        self._report(campaign, made)
        if target.save_id in self.reported and made.save_id in self.reported:
            if self.reported[made.save_id][1] != self.reported[target.save_id][1]:
                raise Violation(f"{self.name} undid to other files than those of {target.name}")
            self.world.counts["undone"] += 1

    def _compact(self, campaign):
        drop = campaign.history.drop

        def checked(entries):
            saves = [entry for entry in campaign.history.entries() if not entry.draft]
            for entry in entries:
                if entry in saves[: campaign.settings.keep_saves] or entry.milestone or entry.protected:
                    raise Violation(f"{self.name} thinned {entry.name} against the policy")
                self.reported.pop(entry.save_id, None)
            return drop(entries)

        campaign.history.drop = checked
        try:
            compact.compact(campaign)
        finally:
            del campaign.history.drop

    def _status(self, campaign):
        began = self.world.scheduler.steps
        report = reports.of_campaign(campaign)
        written = max(self.disk.last_write, self.world.last_local_write.get(self.name, 0))
        if report["state"] == "synced" and written <= began:
            self.world.counts["synced shown"] += 1
            files = _digests(self.disk.files())
            listed, snapshot = (files, report) if self.world.is_quest else listing_of(self.disk.get(MANIFEST))
            if files != listed or not {snapshot["saveId"], *files.items()} <= self.cloud.seen:
                raise Violation(f"{self.name} says synced, but its folder was never on the remote")
            if self.world.has_media:
                self.world.attachments.shown_synced(self)
        if report["state"] == "conflict" and len(self.world.makers) < 2:
            raise Violation(f"{self.name} has a conflict, though only one device played")
        return report

    def _clone(self, campaign):
        """A newcomer gets one whole save, or nothing."""
        with self.cloned() as newcomer:
            found = _digests(Disk(newcomer.root).files())
            listed = _hashes(newcomer.saved(newcomer.local().latest_stored).files)
            if found != listed or (
                not self.world.is_quest and listed != listing_of(Disk(newcomer.root).get(MANIFEST))[0]
            ):
                raise Violation("a clone is not a whole save")

    @contextmanager
    def cloned(self, force=False):
        place = self.home.state / "newcomer"
        home = type(self.home).at(place / "home")
        try:
            entry = clone.clone(home, self.entry.remote, place / "campaign", force=force)
            newcomer = Campaign(home, entry, self.world.settings["newcomer"])
            with closing(newcomer.history.db):
                yield newcomer
        finally:
            shutil.rmtree(place, ignore_errors=True)


def _hashes(files):
    return {path: blob.sha256 for path, blob in files.items()}


def _digests(files):
    return {path: sha(data) for path, data in files.items()}
