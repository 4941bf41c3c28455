"""The push transaction: record first, files next, manifest last, and each read back."""

import io
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Literal

from qfsyncd import system
from qfsyncd.errors import Damaged, Moved, QfError
from qfsyncd.saveset import paths, receipts, revision, verdict
from qfsyncd.saveset.identity import Blob, Files, Pair, differing
from qfsyncd.saveset.manifest import Document, Save, pair_of
from qfsyncd.sync import fetch, findings, folding, joining, marker, media, records, standing
from qfsyncd.sync import save as saving
from qfsyncd.sync import survey as surveys
from qfsyncd.sync.campaign import Campaign
from qfsyncd.sync.findings import Findings
from qfsyncd.sync.look import read_listed
from qfsyncd.sync.state import Link
from qfsyncd.sync.survey import Survey

CHECK_SECONDS = 10
_RECHECKS = 6
AUDIT_SECONDS = 86400
# How much of the remote to compare. "idle": all of it, if there is nothing to send. "deep": reread it.
Audit = Literal["due", "idle", "all", "deep"]


@dataclass(frozen=True)
class Consent:
    """What the user agreed may be replaced, although no save accounts for it."""

    files: Files
    manifest: bytes | None
    damaged: list[str]


@dataclass
class Pushed:
    pair: Pair | None = None  # verified on the remote; None if we had no save that may be sent
    written: list[str] = field(default_factory=list)
    new_manifest: bool = False


def push(campaign: Campaign, audit: Audit = "due") -> Pushed:
    with standing.transferring(campaign) as link:
        return push_locked(campaign, link, audit)


def push_locked(
    campaign: Campaign,
    link: Link,
    audit: Audit = "due",
    *,
    consent: Consent | None = None,
    write: bool = True,
) -> Pushed:
    """Without `write`, only verify: a remote that needs writing to is left for the next push."""

    def attempt() -> Pushed:
        survey = joining.surveyed(campaign, link)
        if consent and survey.data == consent.manifest:
            survey.damaged = [name for name in survey.damaged if name not in consent.damaged]
        else:
            surveys.require_readable(survey, link)
        standing.require_ours(survey, link)
        state = campaign.local()
        head = campaign.saved(state.head)
        if head is None or head.pair != state.tip or state.head != state.sound or state.intent:
            standing.clear(link, unsure=True)
            return Pushed()
        assert state.head
        return _Push(survey, link, head, state.head, consent).run(audit, write)

    return saving.retrying(attempt)


def _freshly(check: Callable[[], None]) -> None:
    """A check that took long may have spanned a sleep, so it is made again. A slow link cannot do better."""
    for _ in range(_RECHECKS):
        began = system.elapsed()
        check()
        if system.elapsed() - began <= CHECK_SECONDS:
            return


class _Push:
    def __init__(self, survey: Survey, link: Link, save: Save, seq: int, consent: Consent | None) -> None:
        self.survey, self.link, self.save, self.seq, self.consent = survey, link, save, seq, consent
        self.campaign = survey.campaign
        self.connection = self.campaign.connection
        self.verified: Files = {} if link.verified is None else self.campaign.history.files(link.verified)
        self.is_listed = survey.save is not None and survey.save.pair == save.pair
        self.own_records: list[str] = []

    def run(self, audit: Audit, write: bool) -> Pushed:
        survey, link, save = self.survey, self.link, self.save
        if survey.save and survey.save.pair.revision >= save.pair.revision and not self.is_listed:
            raise survey.moved()  # one of our own, but newer than the save that we read
        whole = self._wants_audit(audit)
        found = self._check(whole, deep=audit == "deep")
        new = {
            path: save.files[path] for path, blob in found.blobs.items() if save.files.get(path, blob) != blob
        }
        replaced = {path: blob for path, blob in found.present.items() if save.files.get(path) != blob}
        absent = set(self.campaign.kind.required_directories) - found.directories
        result = Pushed(save.pair, sorted({*new, *replaced}), not self.is_listed)
        if result.written or not self.is_listed:
            if not write:
                standing.clear(link, unsure=True)
                return Pushed()
            self._doubt()
            self._send(found, new, replaced, absent)
        elif write and whole:
            self.connection.each(self.connection.remote.make_directory, sorted(absent))
            media.ensure_listed(self.campaign, save)
        # A routine look at a remote that is as we left it is not worth a write to disk.
        routine = link.verified == self.seq and audit == "due" and not (link.unsure or survey.open_records)
        if not routine or self._audit_is_due():
            self._finish(whole, write, may_catch_up=audit in ("all", "deep"))
        standing.clear(link)
        return result

    def _doubt(self) -> None:
        """If we die while mending a save that was verified before, `status` must not go on saying so."""
        if self.link.verified == self.seq:
            self.link.unsure = True
            self.campaign.store(self.link)

    def _audit_is_due(self) -> bool:
        audited = self.link.audited_at
        return audited is None or self.link.verified is None or abs(system.now() - audited) > AUDIT_SECONDS

    def _wants_audit(self, audit: Audit) -> bool:
        there = self.survey.save
        if (
            audit in ("all", "deep")
            or self.consent
            or self._audit_is_due()
            or not there
            or there.has_moved_on
        ):
            return True
        idle = self.is_listed and self.link.verified == self.seq
        return (audit == "idle" and idle) or (self.connection.is_local and (idle or audit == "idle"))

    def _check(self, whole: bool, *, deep: bool) -> Findings:
        survey, files = self.survey, self.save.files
        listed = survey.save.files if survey.save else {}
        if whole:
            marker.read(self.connection)
            found = findings.audit(
                survey, {*files, *findings.listed_paths(survey), *self.link.suspects}, deep=deep
            )
            # A listing can describe an older version, so look again at what is to be overwritten.
            doomed = {path for path, blob in found.present.items() if files.get(path) != blob}
            if doomed and not self.connection.is_local:
                found.blobs |= findings.check(survey, doomed).blobs
        else:
            suspects = {*findings.touched_paths(survey), *self.link.suspects}
            found = findings.check(
                survey, differing(listed, files) | differing(self.verified, files) | suspects
            )
        folding.drop_aliases(self.campaign, found, files, listed)
        consented = self.consent.files if self.consent else {}
        findings.require_whole(survey, self.link, found, [files, self.verified, consented])
        return found

    def _send(self, found: Findings, new: Files, replaced: Files, absent: set[str]) -> None:
        survey, save, connection = self.survey, self.save, self.connection
        target = records.target(self.campaign, self.link)
        self._keep(found, replaced)
        seen = media.ensure_listed(self.campaign, save)
        document = receipts.stage(save, target, system.now())
        staged = revision.render(document)
        lineage = self._record(staged, new, replaced)
        self._write_files(found, new, [path for path in replaced if path not in new])
        made = {parent for path in new for parent in paths.parents(path)}
        connection.each(connection.remote.make_directory, sorted(absent - made))
        carried = {path: blob for path, blob in self.verified.items() if path not in found.blobs}
        seen |= {
            path: (blob.sha256, found.ids.get(path, "")) for path, blob in (carried | found.present).items()
        }
        before = verdict.evidence(survey.save.campaign_id, survey.save.pair) if survey.save else None
        receipt = receipts.data_receipt(save, target, before, seen)
        receipts.check_data(receipt, save, target, self.campaign.history.lineage)
        _freshly(survey.require_same_manifest)
        if not self.is_listed:
            self._write_manifest(document, staged, target)
        self.campaign.history.lineage.mark_shared(lineage)

    def _keep(self, found: Findings, replaced: Files) -> None:
        """History must hold, readably, every byte that is about to be overwritten."""
        history = self.campaign.history
        fetch.keep_replaced(self.survey, found, replaced, always=self.survey.fault is not None)
        for path, blob in replaced.items():
            try:
                history.read(blob)
            except Damaged:
                if fetch.fetch_files(self.survey, {path: blob}, again=True):
                    raise self.survey.moved() from None

    def _record(self, staged: bytes, new: Files, replaced: Files) -> list[Pair]:
        """Announce the push, then look for a rival's. Returns the lineage that was published."""
        survey, save = self.survey, self.save
        lineage: list[Pair] = []
        if not self.is_listed and not records.covering(survey, save, {*new.values(), *replaced.values()}):
            lineage = self.campaign.history.lineage.before(save.pair.revision, unshared_only=True)
            behind = sorted({*lineage, *survey.saves} - {save.pair})
            self.own_records.append(records.upload(survey, save, behind, staged, new, replaced))
        if surveys.list_records(self.connection).keys() - survey.listing.keys() - set(self.own_records):
            raise survey.moved()
        return lineage

    def _write_files(self, found: Findings, new: Files, dropped: list[str]) -> None:
        connection = self.connection

        def change(path: str) -> None:
            data = self.campaign.load(path, new[path]) if path in new else b""

            def renew() -> None:
                if connection.check(path) not in (found.blobs[path], new.get(path)):
                    folding.refuse_merged(self.campaign, self.save.files, [path])
                    raise self.survey.moved()

            # On this machine a check costs next to nothing, so there it is always renewed.
            if connection.is_local or system.elapsed() - found.at > CHECK_SECONDS:
                _freshly(renew)
            if path in new:
                item = connection.put(path, io.BytesIO(data), new[path])
                found.ids[path] = item.remote_id
            else:
                connection.remote.remove(path)
            found.blobs[path] = new.get(path)

        # A dropped file goes first where its name is wanted: by a folder, or in another case.
        in_the_way = {parent for path in new for parent in paths.parents(path)}
        in_the_way.update(name for pair in paths.folding_pairs([*new, *dropped]) for name in pair)
        added = [path for path in new if found.blobs[path] is None]
        connection.each(change, [path for path in dropped if path in in_the_way])
        connection.each(
            change, [*sorted(new), *(path for path in dropped if path not in in_the_way)], "Sending"
        )
        folding.refuse_merged(self.campaign, self.save.files, added)

    def _write_manifest(self, document: Document, staged: bytes, target: receipts.Target) -> None:
        item = self.connection.remote.write(self.campaign.kind.manifest_name, io.BytesIO(staged), len(staged))
        read_back = self.connection.blob_of(item) or Blob("", 0)
        receipt = receipts.manifest_receipt(self.save, target, read_back.sha256, item.remote_id)
        try:
            receipts.check_manifest(receipt, self.save, target, staged)
        except QfError as error:
            raise self.survey.moved() from error
        save = self.save
        self.connection.manifest = staged, Save(document, save.campaign_id, save.pair, save.files, save.media)

    def _finish(self, audited: bool, write: bool, *, may_catch_up: bool) -> None:
        link, survey = self.link, self.survey
        link.verified, link.verified_at = self.seq, system.now()
        if (there := self.connection.manifest) and there[1]:
            link.cloud = there[1].document["storage"].get("cloud")
        link.audited_at = system.now() if audited else link.audited_at
        spent = self.consent.damaged if self.consent else []
        known = {*link.settled, *survey.open_records, *survey.damaged, *spent}
        link.settled = sorted({*(known & survey.listing.keys()), *self.own_records})
        survey.damaged += [name for name in spent if name in survey.listing]
        standing.clear(link)
        self.campaign.store(link)
        self._note_in_folder()
        if write:
            with suppress(QfError):  # the save is safe; the next push tidies up
                records.prune(survey, link, self.save, most=None if may_catch_up else 2)
        self.connection.keep_records(survey.listing.keys() - set(link.settled))

    def _note_in_folder(self) -> None:
        """Give the folder's manifest the remote's `storage.cloud`, if it still lists this save."""
        campaign, known = self.campaign, self.connection.manifest
        wanted = campaign.config.note_remote and not campaign.config.follow
        if not (wanted and known and known[1] and campaign.kind.manifest_in_folder):
            return
        cloud = known[1].document["storage"].get("cloud")
        if pair_of(cloud) != self.save.pair:
            return
        with campaign.lock("folder"), suppress(Moved, OSError):
            state = campaign.local()
            listed = read_listed(campaign, state)
            save = listed.save
            if (
                save
                and save.pair == self.save.pair
                and not state.intent
                and save.document["storage"].get("cloud") != cloud
            ):
                document = revision.with_storage(save.document, cloud=cloud)
                noted = Save(document, save.campaign_id, save.pair, save.files, save.media)
                saving.write_manifest(
                    campaign, listed, noted, known[0] if document == known[1].document else None
                )
