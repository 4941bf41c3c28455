"""Ending a conflict, or a remote that is not whole, by the user's choice of side."""

from typing import Literal, NamedTuple

from qfsyncd import system
from qfsyncd.campaigns.base import EMPTY, View
from qfsyncd.history.entry import Entry
from qfsyncd.problems import Held, Problem
from qfsyncd.saveset import manifest, revision
from qfsyncd.saveset.attachments import LACKS_KEPT_SIDE
from qfsyncd.saveset.facts import Facts, Operation
from qfsyncd.saveset.identity import Files, SaveRef
from qfsyncd.saveset.manifest import Document, Save
from qfsyncd.sync import checkout, fetch, policy, push, remote_files, snapshot, transfer
from qfsyncd.sync.attachments import listings, log, rewind
from qfsyncd.sync.attachments.keep import keep
from qfsyncd.sync.campaign import Campaign, retrying
from qfsyncd.sync.push import OverwritePermit
from qfsyncd.sync.remote_files import Contents
from qfsyncd.sync.remote_state import RemoteState
from qfsyncd.sync.report import Shown
from qfsyncd.sync.restore import finish_attachments
from qfsyncd.sync.save import catch_up, save_folder
from qfsyncd.sync.transfer import UNSURE, Conflict, transferring
from qfsyncd.sync.worktree import WorktreeState, missing, moved_on, require_as_shown

Side = Literal["local", "remote"]


class Resolved(NamedTuple):
    made: Entry | None  # None if no new revision was needed
    other: Entry | None  # the side that was not kept


def resolve(campaign: Campaign, side: Side, *, shown: Shown | None = None) -> Resolved:
    """Make a revision above every tip with the kept side's content, then push it."""

    def attempt() -> tuple[Resolved, OverwritePermit]:
        _save_present(campaign, side)
        remote_state = transfer.read_and_join(campaign, sync_state)
        transfer.require_shown(shown["theirs"] if shown else None, remote_state)
        if side == "remote":
            _require_as_last_seen(remote_state)
        if campaign.kind.media_directories:
            log.read(campaign)  # for the other side's listing, and the heads to replace
        return _Resolution(remote_state, agreed).run(side)

    with transferring(campaign) as sync_state:
        with campaign.lock("folder"):
            present = _present(campaign)
            require_as_shown(present, shown)
        # With nothing shown, later play may join the side that is kept. It never joins the side that loses.
        agreed = present.files if shown or side == "remote" else None
        resolved, permit = retrying(attempt)
        sync_state.outcome = UNSURE
        campaign.history.sync_state.set_remote(sync_state)
        push.require_pushed(push.overwrite(campaign, sync_state, permit))
    finish_attachments(campaign)
    return resolved


def _require_as_last_seen(remote_state: RemoteState) -> None:
    """Raise `Conflict` if the remote's side is no longer the one that `status` and `diff` showed."""
    seen, foreign = remote_state.sync_state.outcome, remote_state.foreign()
    if seen.condition in ("behind", "conflict") and foreign and foreign[0] != seen.theirs[0].pair:
        transfer.remember_comparison(remote_state, transfer.compare_with_remote(remote_state))
        raise Conflict(
            "resolve-remote-moved", revision=foreign[0].revision, campaign=remote_state.campaign.name
        )


def _save_present(campaign: Campaign, side: Side) -> None:
    """Save unsaved play as part of the local side. A damaged folder can only be the side that loses."""
    with campaign.lock("folder"):
        present = _present(campaign)
    if side == "local" or not present.trouble:
        save_folder(campaign)
    keep(campaign)


def _present(campaign: Campaign) -> WorktreeState:
    present = catch_up(campaign)
    if present is None:
        raise missing(campaign)
    return present


class _Resolution:
    def __init__(self, remote_state: RemoteState, agreed: Files | None) -> None:
        """`agreed` is the folder's files as the user chose between the sides. None allows any."""
        self.remote_state, self.campaign, self.agreed = remote_state, remote_state.campaign, agreed
        self.foreign = remote_state.foreign()
        self.comparison = transfer.compare_with_remote(remote_state)
        self.parted = self.comparison.parted
        self.lineage = sorted({step for tip in self.foreign for step in (tip, *remote_state.ancestors(tip))})

    def run(self, side: Side) -> tuple[Resolved, OverwritePermit]:
        remote_state, campaign = self.remote_state, self.campaign
        sides = [transfer.keep_side(remote_state, tip, self.parted) for tip in self.foreign]
        head = campaign.saved(campaign.local().latest_stored)
        ours = head.files if head else {}
        found = remote_files.audit(remote_state, {*ours, *remote_files.listed_paths(remote_state)})
        strange = remote_files.unexplained(remote_state, found, [ours])
        remote_state.require_unmoved()
        broken = bool(
            strange
            or remote_state.fault
            or None in sides
            or (remote_state.has_files and not remote_state.saves)
        )
        other = fetch.keep_replaced(remote_state, found, found.present, always=True) if broken else None
        permit = OverwritePermit(found.present, remote_state.data, list(remote_state.damaged))
        if side == "local":
            made = self._keep_local() if self.foreign else None
            return Resolved(made, next(filter(None, sides), other)), permit
        if broken and not self._is_shown(sides):
            if self.foreign and not (strange or remote_state.fault) and self._was_pushed(self.foreign[0]):
                # Its files are on their way, and this raises the error that says so.
                fetch.fetch_save(remote_state, remote_state.saves[self.foreign[0]])
            document, files = self._as_found(found, strange)
        elif remote_state.tips:
            theirs = remote_state.saves[(self.foreign or remote_state.tips)[0]]
            with campaign.lock("folder"):
                if not self.foreign and not _present(campaign).trouble:
                    return Resolved(None, None), permit
            fetch.fetch_save(remote_state, theirs)
            document, files = revision.as_saved(theirs), theirs.files
        else:
            return Resolved(None, None), permit
        return self._keep_remote(document, files), permit

    def _is_shown(self, sides: list[Entry | None]) -> bool:
        """Whether the user was shown a whole save as the remote's side, whatever else is on the remote."""
        return bool(sides and sides[0]) and self.comparison.verdict == "conflict"

    def _was_pushed(self, tip: SaveRef) -> bool:
        return manifest.pair_of(self.remote_state.saves[tip].document["storage"].get("cloud")) == tip

    def _as_found(self, found: Contents, strange: Files) -> tuple[Document, Files]:
        """Return the remote's files as the game left them, without those of a push that was cut off."""
        remote_state, campaign = self.remote_state, self.campaign
        files = found.present
        if remote_state.save:
            absent = fetch.fetch_files(remote_state, remote_state.save.files)
            pushed = remote_files.touched_paths(remote_state) - strange.keys() - set(absent)
            listed = {path: blob for path, blob in remote_state.save.files.items() if path in pushed}
            files = {path: blob for path, blob in files.items() if path not in pushed} | listed
        head = campaign.saved(campaign.local().latest_stored)
        base = remote_state.save or head
        if base is None or isinstance(remote_state.fault, manifest.LegacySchema):
            raise Held("resolve-no-save", remote=campaign.config.remote)
        return campaign.kind.adopting(View(files, campaign.load), base.document), files

    def _present_as_agreed(self) -> WorktreeState:
        present = _present(self.campaign)
        if self.agreed not in (None, present.files):
            raise moved_on()
        return present

    def _keep_local(self) -> Entry:
        campaign = self.campaign
        with campaign.lock("folder"):
            present = self._present_as_agreed()
            if present.trouble:
                raise present.trouble
            if present.changed or present.head is None:
                raise self.remote_state.moved()
            made = self._above_all(
                present, present.listed.document, present.head.files, present.head.position
            )
            side = campaign.history.entry(present.local.latest_stored)
            return self._apply(present, made, None, campaign.settings.device_name, side)

    def _keep_remote(self, document: Document, files: Files) -> Resolved:
        campaign = self.campaign
        view = View(files, campaign.load)
        if problem := campaign.kind.problem(view, document):
            raise fetch.invalid_remote(self.remote_state, problem)
        listed = manifest.save_of(document, campaign.kind.classify, Problem.of("the-remote-manifest"))
        before = view if listed and listed.files == files else EMPTY
        position = campaign.kind.position(view, document, before)
        with campaign.lock("folder"):
            present = self._present_as_agreed()
            other = campaign.history.entry(present.local.latest_stored)
            made = self._above_all(present, document, files, position)
            kept = self.foreign[0] if self.foreign else None
            device = self.remote_state.device(kept) if kept else ""
            side = campaign.history.entry_of(listed.pair) if listed else None
            return Resolved(self._apply(present, made, kept, device, side), other)

    def _above_all(
        self, present: WorktreeState, document: Document, files: Files, position: tuple[int, Document]
    ) -> Save:
        """Make a save with this content that descends from every tip."""
        remote_state = self.remote_state
        ours: list[SaveRef] = present.head.recent if present.head else []
        half = revision.HISTORY_PAIRS // 3
        tips = [
            *remote_state.saves,
            *remote_state.tips,
            *filter(
                None,
                [present.local.latest_revision, present.listed.save.pair if present.listed.save else None],
            ),
        ]
        after = [*ours[-half:], *self.lineage[-half:], *tips]
        return revision.next_save(
            document, files, position, when=system.now(), root=str(self.campaign.root), also_after=after
        )

    def _apply(
        self, present: WorktreeState, made: Save, kept: SaveRef | None, device: str, side: Entry | None
    ) -> Entry:
        """Put `made` in the folder, with the media of `side`.

        `kept` is the remote's tip if that won, and `device` is the winner.
        """
        campaign = self.campaign
        note = f"kept {device}'s side" if device else "kept the remote's side"
        if listings.unlisted_saves(campaign):  # the game saved meanwhile, perhaps with a new picture
            keep(campaign)
        checkout.check(present, made)
        moment = rewind.moment_of(campaign, side, made.files)
        attachments = rewind.targets(campaign, moment, mends=present.trouble is not None)
        with campaign.writing():
            if present.local.latest_stored:
                campaign.history.update(present.local.latest_stored, protected=True)
            entry = snapshot.add_save(campaign, made, "resolve", note=note)
            campaign.history.packs.add_facts(Facts(operations=(self._operation(present, made, kept),)))
            if made.parent_id:  # files found on the remote follow its manifest, which may be on neither side
                campaign.history.packs.add_parents({made.pair: made.parent_id})
            rewind.keep_draft(present, "before-resolve")
            is_late = kept and moment.listed is None  # `rewind.finish_late` does the rest
            rewind.list_save(campaign, entry, attachments, LACKS_KEPT_SIDE if is_late else 0)
            checkout.begin(present, entry, self.lineage, "before-resolve", attachments=attachments)
        checkout.finish(campaign, present)
        return entry

    def _operation(self, present: WorktreeState, made: Save, kept: SaveRef | None) -> Operation:
        history, parted = self.campaign.history, self.parted or 0
        operations = history.packs.operations()
        sides: dict[SaveRef | None, list[SaveRef]] = {
            tip: policy.saves_since(parted, {tip, *self.remote_state.ancestors(tip)}, operations)
            for tip in self.foreign
        }
        sides[None] = (
            policy.saves_since(parted, set(history.lineage.after(parted)), operations) if self.foreign else []
        )
        aside = sorted({pair for side in sides.values() for pair in side} - set(sides[kept]))
        lost = present.local.latest_revision if kept else next(iter(self.foreign), None)
        last = lost if lost in aside else None
        return Operation(
            made.pair,
            "resolve",
            self.campaign.settings.device_name,
            parted,
            last,
            present.local.latest_revision,
            tuple(aside),
            tuple(sides[kept]),
        )
