"""The state of a campaign's folder: how a scan and its manifest compare with history. Changes nothing."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, TypeVar

from qfsyncd import system
from qfsyncd.campaigns.base import EMPTY, Kind, Position, View
from qfsyncd.campaigns.campaign_mode import git
from qfsyncd.campaigns.folder import Scan
from qfsyncd.history.entry import Entry
from qfsyncd.history.sync_state import Local
from qfsyncd.problems import FAILURES, ConcurrentChange, File, Held, Invalid, Problem, QfError
from qfsyncd.saveset import manifest, paths
from qfsyncd.saveset.identity import Blob, Files, SaveRef, differing, mark
from qfsyncd.saveset.manifest import Document, Save
from qfsyncd.sync.attachments.loss import mass_loss
from qfsyncd.sync.cache import once
from qfsyncd.sync.campaign import Campaign
from qfsyncd.sync.consent import Declined
from qfsyncd.sync.policy import AutosaveFacts
from qfsyncd.sync.report import Shown

_OUR_PROVIDERS = ("folder", "rclone")  # the game knows neither, so such an entry is from an earlier link
Trouble = TypeVar("Trouble", bound=QfError)
Relation = Literal["same", "forward", "displaced", "back", "stranger", "unreadable"]
_SCANS = 3


def folder_problems(kind: Kind, root: Path, scan: Scan, view: View, document: Document) -> Iterable[Invalid]:
    """Yield what blocks a save, besides unreadable files and the manifest itself."""
    if found := kind.problem(view, document):
        yield found
    for directory in kind.required_directories:
        if directory not in scan.directories:
            yield Invalid("required-folder-missing", folder=File.under(root, directory))
    if found := kind.stray_problem(root, view, scan.strays):
        yield found


def name_warnings(scan: Scan, attachments: Iterable[str] = ()) -> list[Problem]:
    """Warn of names that Windows cannot hold, before they stop a pull on such a device."""
    names = [*scan.files, *attachments]
    if system.suits_windows("/".join(names)):  # one search, since there is seldom any
        return []
    unfit = sorted(name for name in names if not (system.suits_windows(name) or paths.is_litter(name)))
    return [Problem.of("names-unfit-for-windows", files=File.each(unfit))] if unfit else []


def games_target(campaign: Campaign, document: Document) -> Document | None:
    """Return `storage.cloud` if it names a target other than our remote. That is the game's, and stays."""
    cloud = document.get("storage", {}).get("cloud")
    if not isinstance(cloud, dict) or cloud.get("provider") in _OUR_PROVIDERS:
        return None
    ref, remote = cloud.get("folderRef"), campaign.config.remote or ""
    if not isinstance(ref, str) or not ref.strip():
        return None
    is_ours = ref == campaign.link_state().folder_ref or remote.partition("?")[0] == f"drive:{ref}"
    return None if is_ours else cloud


@dataclass
class Listed:
    """The folder's manifest."""

    data: bytes | None = None
    document: Document = field(default_factory=dict)
    save: Save | None = None
    fault: Invalid | None = None


def read_listed(campaign: Campaign, local: Local) -> Listed:
    """Read the folder's manifest. For a kind that keeps none there, use that of our newest save."""
    head = campaign.saved(local.latest_stored)
    if not campaign.kind.manifest_in_folder:
        return Listed(None, head.document if head else {}, head)
    where = campaign.root / campaign.kind.manifest_name
    data = None
    try:
        data = campaign.local_cache.reader.manifest()
        if data is None:
            raise Invalid("manifest-missing", path=where, campaign=campaign.name)
        return Listed(*campaign.local_cache.parse(data, head))
    except Invalid as fault:
        return Listed(data, fault=fault)


def relation(campaign: Campaign, local: Local, listed: Listed) -> Relation:
    """Say how the folder's manifest relates to our newest save."""
    save, tip = listed.save, local.latest_revision
    if listed.fault:
        return "unreadable"
    if tip is None:
        return "forward" if save else "same"
    if local.campaign_id not in ("", listed.document["campaignId"]):
        return "stranger"
    if save and save.pair == tip:
        return "same"
    if save and save.pair.revision > tip.revision and (tip in save.lineage or save.is_out_of_reach(tip)):
        return "forward"
    return "displaced" if _displaces(campaign, local, listed) else "back"


def is_replaced(campaign: Campaign) -> bool:
    """Whether the folder is an old copy, or another campaign. The hold for that waits for a quiet spell."""
    local = campaign.local()
    return relation(campaign, local, read_listed(campaign, local)) in ("back", "stranger")


def _displaces(campaign: Campaign, local: Local, listed: Listed) -> bool:
    """Whether the game wrote this from the manifest that it had read just before our latest save."""
    entry, ours = campaign.history.entry(local.latest_stored), campaign.saved(local.latest_stored)
    if not (entry and ours and ours.pair == local.latest_revision and entry.origin == "qfsyncd"):
        return False
    if campaign.config.follow or campaign.history.packs.is_taken(local.latest_revision):
        return False
    theirs = listed.save
    if (theirs.pair.save_id if theirs else None) == ours.parent_id:
        # No new save: either a rewrite in place, as at a session's start, or an old copy put back.
        session = manifest.whole_number(listed.document.get("currentSession")) or 0
        rewritten = listed.document | {"storage": None} != ours.document | {"storage": None}
        return rewritten and session >= ours.position[0]
    if theirs is None or theirs.pair in campaign.history.lineage:
        return False
    return ours.parent_id is None or any(pair.save_id == ours.parent_id for pair in theirs.lineage)


def emptied(campaign: Campaign, before: Files, scan: Scan) -> Problem | None:
    """Return why the folder looks damaged rather than played, if it does."""
    for path in campaign.kind.vital_files:
        if path in before and before[path].size and path in scan.files and not scan.files[path].size:
            return Problem.of("vital-file-emptied", file=File.under(campaign.root, path))
    gone = [
        path
        for path in before.keys() - scan.files.keys()
        if not (scan.may_have(path) or paths.is_litter(path))
    ]
    if len(gone) * 2 > len(before):
        return Problem.of("most-files-gone", gone=len(gone), total=len(before), path=campaign.root)
    return None


class WorktreeState:
    """One scan of the folder, compared with history. Each property is computed on first use."""

    def __init__(self, campaign: Campaign, local: Local, listed: Listed, scan: Scan) -> None:
        self.campaign = campaign
        self.local = local
        self.listed = listed
        self.scan = scan
        self.head = campaign.saved(local.latest_stored)
        self.relation = relation(campaign, local, listed)

    @once
    def changed_paths(self) -> set[str]:
        base = self.head or self.listed.save
        different = differing(base.files if base else {}, self.scan.files)
        if different and self.head and self.is_quest_in_git:
            with suppress(*FAILURES):  # what cannot be read counts as changed
                different = git.differing_text(self.campaign.view(self.head), self.view)
        return {path for path in different if not paths.is_litter(path)}

    @once
    def is_quest_in_git(self) -> bool:
        """Whether git may have changed the files' line endings."""
        return not self.campaign.kind.manifest_in_folder and git.is_in_repository(self.campaign.root)

    @once
    def files(self) -> dict[str, Blob]:
        """The files that a save of ours would hold."""
        return {path: blob for path, blob in self.scan.files.items() if not paths.is_litter(path)}

    @property
    def view(self) -> View:
        return self.campaign.folder.view(self.scan, self.files)

    @property
    def fingerprint(self) -> object:
        """A value that stays equal from scan to scan unless something that a save would hold changes."""
        return (
            {path: self.scan.files.get(path) for path in self.changed_paths},
            self.listed.save.pair if self.listed.save else self.listed.data,
            _place(self.listed.document),
            sorted(self.scan.unread),
        )

    @once
    def mark(self) -> str:
        """A short name for the folder as it is. Taking the game's save into history does not change it."""
        save, document = self.listed.save, self.listed.document
        paths_edited = differing(save.files if save else {}, self.scan.files)
        edits = [(path, self.files.get(path)) for path in sorted(paths_edited) if not paths.is_litter(path)]
        return mark([ascii((save.pair.save_id if save else "", edits, _place(document)))])

    @once
    def changed(self) -> bool:
        """Whether a save now would be a new revision."""
        head = self.head
        if (
            head is None
            or head.pair != self.local.latest_revision
            or self.relation != "same"
            or self.changed_paths
        ):
            return True
        if self.local.latest_stored != self.local.last_good and paths.hide_any(head.files):
            return True  # that save is never sent, so one of ours must follow it
        return _place(self.listed.document) not in (_place(head.document), head.position)

    @once
    def problem(self) -> Invalid | None:
        """The first thing that makes the folder invalid."""
        campaign, scan = self.campaign, self.scan
        if found := next(iter(scan.unread.values()), self.listed.fault):
            return _of_folder(found)
        found_in = folder_problems(
            campaign.kind, campaign.root, scan, campaign.folder.view(scan), self.listed.document
        )
        return next(map(_of_folder, found_in), None)

    @once
    def hold(self) -> Held | None:
        """The hold on the folder, if it must not be saved until the user decides."""
        campaign = self.campaign
        sound = campaign.history.entry(self.local.last_good)
        if not (cause := self._cause_of_hold(sound)):
            return self._gone_back()
        # `save --force` refuses an invalid folder.
        code = "invalid-folder-held" if self.problem else "folder-held"
        actions = ("restore",) if self.problem else ("restore", "force")
        good = sound.id if sound else "ID"
        return _of_folder(Held(code, inner=cause, campaign=campaign.name, id=good, actions=actions))

    def _gone_back(self) -> Held | None:
        """Hold a folder without a manifest whose files equal an earlier save, as after `git stash`."""
        campaign = self.campaign
        if campaign.kind.manifest_in_folder or not (self.head and self.changed_paths):
            return None
        earlier = campaign.history.own_save_of(self.files)
        if not earlier and self.is_quest_in_git:
            earlier = campaign.history.own_save_of(git.as_stored(self.view))
        if not earlier:
            return None
        return _of_folder(
            Held(
                "folder-went-back",
                path=campaign.root,
                entry=earlier.name,
                campaign=campaign.name,
                actions=("force",),
            )
        )

    def _cause_of_hold(self, sound: Entry | None) -> Problem | None:
        campaign, local = self.campaign, self.local
        where = campaign.root / campaign.kind.manifest_name
        if self.relation == "stranger":
            return Problem.of("manifest-replaced", path=where)
        if self.relation == "back" and local.latest_revision:
            if self.listed.save is None:
                return Problem.of(
                    "manifest-lost-its-save", path=where, revision=local.latest_revision.revision
                )
            found = self.listed.save.pair.revision
            return Problem.of(
                "manifest-went-back", path=where, found=found, revision=local.latest_revision.revision
            )
        if self.may_be_partial and campaign.config.remote:
            return Problem.of("folder-half-copied", path=campaign.root)
        if local.interrupted or not sound:
            return local.interrupted
        return emptied(campaign, campaign.history.files(sound.seq), self.scan) or mass_loss(campaign)

    @property
    def trouble(self) -> QfError | None:
        return self.hold or self.problem

    @property
    def facts(self) -> AutosaveFacts:
        policy, trouble, listed = manifest.autosave(self.listed.document), self.trouble, self.listed.save
        return AutosaveFacts(
            changed=self.changed,
            troubled=trouble is not None,
            judged=trouble is not None and trouble.problem == self.local.trouble,
            mid_turn=self.campaign.kind.is_mid_turn(self.changed_paths),
            waits_for_turns=policy["trigger"] == "meaningful-turn",
            may_save=policy["enabled"] is not False
            and not (self.campaign.config.follow or self.may_be_partial),
            displaced=self.relation == "displaced"
            and listed is not None
            and listed.pair not in self.campaign.history.lineage
            and self.has_files(listed.files),
        )

    @property
    def may_be_partial(self) -> bool:
        """Whether the folder may still be half copied. That is a hold if it has a remote."""
        return self.local.may_be_partial and not self.matches_manifest

    @property
    def matches_manifest(self) -> bool:
        return self.listed.save is not None and self.has_files(self.listed.save.files)

    def has_files(self, files: Files) -> bool:
        return all(paths.is_litter(path) for path in differing(files, self.scan.files))

    def position(self) -> Position:
        before = self.campaign.view(self.head) if self.head else EMPTY
        return self.campaign.kind.position(self.view, self.listed.document, before)

    def own_line(self) -> list[SaveRef]:
        """List our own recent saves if the manifest has left them, so that a new revision follows both."""
        if self.relation in ("same", "forward") or not self.local.latest_revision:
            return []
        return [*(self.head.recent if self.head else []), self.local.latest_revision]


def missing(campaign: Campaign) -> QfError:
    """Return the error for a campaign whose folder is not there."""
    return _of_folder(QfError("campaign-folder-missing", path=campaign.root, campaign=campaign.name))


def _place(document: Document) -> tuple[object, object]:
    return document.get("currentSession"), document.get("currentScene")


def _of_folder(error: Trouble) -> Trouble:
    error.is_about_folder = True
    return error


def read_worktree(campaign: Campaign) -> WorktreeState | None:
    """Scan the folder, or return None if it is missing.

    It needs no lock: if a save is made meanwhile, it scans again.
    """
    for _ in range(_SCANS):
        local = campaign.local()
        listed = read_listed(campaign, local)
        scan = campaign.folder.scan()
        found = WorktreeState(campaign, local, listed, scan) if scan else None
        if campaign.local() == local:
            return found
    raise ConcurrentChange("being-saved", campaign=campaign.name)


def require_as_shown(present: WorktreeState, shown: Shown | None) -> None:
    """Raise if the folder has changed since `shown`. Hold the folder's lock from the scan to the action."""
    if shown and shown["ours"] != present.mark:
        raise moved_on()


def moved_on() -> Declined:
    return Declined("saves-moved-on")
