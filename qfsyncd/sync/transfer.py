"""What every transfer does: take the lock, compare our saves with the remote's, and store the outcome.

A quest has no manifest in its folder, and may also travel through git. So it takes the campaign ID of the
first remote that it meets, and equal files are never a conflict.
"""

from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

from qfsyncd import system
from qfsyncd.campaigns.campaign_mode import git
from qfsyncd.history.entry import Entry
from qfsyncd.history.sync_state import Condition, LinkState, Outcome, Side
from qfsyncd.problems import (
    FAILURES,
    ConcurrentChange,
    File,
    Held,
    LoginNeeded,
    NeedsDecision,
    NotWhole,
    QfError,
    explained,
)
from qfsyncd.saveset import paths, revision
from qfsyncd.saveset.identity import SaveRef, mark, new_in
from qfsyncd.saveset.manifest import Document, Save
from qfsyncd.sync import fetch, notes, policy, report, snapshot
from qfsyncd.sync.campaign import Campaign
from qfsyncd.sync.consent import Declined, paused
from qfsyncd.sync.policy import Comparison, Ours
from qfsyncd.sync.remote_state import RemoteState, absorb, read_remote_state
from qfsyncd.sync.save import catch_up
from qfsyncd.sync.worktree import WorktreeState, moved_on, read_worktree

UNSURE = Outcome(unsure=True)  # nothing is wrong, but our newest save has not just been seen whole there
_CONDITIONS: tuple[tuple[type[QfError], Condition], ...] = (
    (NotWhole, "not-whole"),
    (Held, "held"),
    (LoginNeeded, "login"),
    (QfError, "offline"),
)


class Behind(NeedsDecision):
    """The remote's tip descends from our save."""


class Conflict(NeedsDecision):
    """Both sides have saves that the other lacks, so lineage cannot decide."""


@contextmanager
def transferring(campaign: Campaign) -> Iterator[LinkState]:
    """Hold the transfer lock, yield the link's state, and store it with the outcome afterwards."""
    if campaign.config.paused:
        raise paused(campaign.config)
    history = campaign.history
    with campaign.lock("transfer"):
        campaign.consent.require()
        generation, sync_state = history.db.generation, campaign.link_state()
        if not (sync_state.folder_ref or sync_state.in_use):
            history.lineage.mark_all_unshared()

        def store() -> None:
            if generation == history.db.generation:  # or history has started afresh
                history.sync_state.set_remote(sync_state)

        try:
            yield sync_state
        except FAILURES as raised:
            error = explained(raised, campaign.root)
            if error.is_about_folder:  # it may have stopped us from taking a newer save
                sync_state.outcome = replace(sync_state.outcome, unsure=True)
            elif not isinstance(error, Declined | Behind | Conflict) and campaign.root.is_dir():
                sync_state.outcome = failed(sync_state.outcome, error)
            with suppress(QfError):  # with a full disk, the first error is the one to tell
                store()
            raise error from raised.__cause__
        store()


def failed(before: Outcome, error: QfError) -> Outcome:
    """Return the outcome of a transfer that ended in `error`."""
    if isinstance(error, ConcurrentChange):  # no verdict at all: what was known before may no longer hold
        return UNSURE
    condition = next(name for kind, name in _CONDITIONS if isinstance(error, kind))
    since = before.since if before.condition == condition else system.now()
    return Outcome(condition, error.problem, since, before.unsure)


def refusal(outcome: Outcome) -> NeedsDecision:
    """Return the error for an outcome of `behind` or `conflict`."""
    assert outcome.problem
    kind = Behind if outcome.condition == "behind" else Conflict
    return kind(outcome.problem)


def read_and_join(campaign: Campaign, sync_state: LinkState) -> RemoteState:
    """Read the remote's state, check that it is this campaign's or empty, and take in its lineage."""
    # A history that has started afresh must first know the folder's save, and half a pull is not play.
    local = campaign.local()
    if local.intent or not (local.latest_revision and local.campaign_id):
        with campaign.lock("folder"):
            catch_up(campaign)
    remote_state = read_remote_state(campaign, sync_state)
    _require_not_moved(remote_state)
    require_no_rivals(campaign, sync_state)
    is_quest = not campaign.kind.manifest_in_folder
    if not (sync_state.in_use or remote_state.listing):
        require_own_folder(campaign, campaign.config.remote or "", remote_state.root)
    if (
        is_quest
        and not sync_state.in_use
        and remote_state.campaign_id not in (None, campaign.local().campaign_id)
    ):
        _take_identity(remote_state)
    require_same_campaign(remote_state)
    absorb(remote_state)
    if is_quest and remote_state.foreign():
        _adopt_if_equal(remote_state)
    return remote_state


def _require_not_moved(remote_state: RemoteState) -> None:
    """Raise `Held` if a device has moved the campaign to another remote."""
    campaign = remote_state.campaign
    if found := notes.read(campaign.connection, remote_state.notes):
        device = notes.mover(found.values())
        raise Held("remote-moved", campaign=campaign.name, old=campaign.config.remote, device=device)


def require_no_rivals(campaign: Campaign, sync_state: LinkState) -> None:
    """Raise `Held` until each device that moved the campaign when we did has come to our remote."""
    sync_state.rivals = notes.not_arrived(campaign.connection, sync_state.rivals)
    if sync_state.rivals:
        device = notes.mover([notes.Note(device=name) for name in sync_state.rivals.values()])
        raise Held("remote-moved", campaign=campaign.name, old=campaign.config.remote, device=device)


def _take_identity(remote_state: RemoteState) -> None:
    """Give a quest the remote's campaign ID."""
    campaign = remote_state.campaign
    _fetch_to_compare(remote_state)
    with campaign.lock("folder"):
        worktree = catch_up(campaign)
        if worktree and worktree.head and not worktree.trouble:
            if _equal_tips(remote_state, worktree):
                worktree.local.campaign_id = remote_state.campaign_id or ""
                campaign.history.sync_state.set_local(worktree.local)
            else:
                _save(worktree, worktree.head.document | {"campaignId": remote_state.campaign_id}, [])


def _adopt_if_equal(remote_state: RemoteState) -> None:
    """Make the remote's tips ours if a quest's folder has the same files."""
    campaign = remote_state.campaign
    _fetch_to_compare(remote_state)
    with campaign.lock("folder"):
        worktree = catch_up(campaign)
        if worktree is None or worktree.problem:
            return
        if not (tips := _equal_tips(remote_state, worktree) or _equal_ancestor(remote_state, worktree)):
            return
        theirs = remote_state.saves[tips[0]]
        behind = [step for tip in tips for step in (tip, *remote_state.ancestors(tip))]
        ours = worktree.local.latest_revision
        snapshot.keep_files(campaign, worktree.view, {})
        if len(remote_state.tips) == 1:
            with campaign.writing():
                entry = snapshot.add_save(campaign, theirs, "remote", device=remote_state.device(theirs.pair))
                snapshot.advance(campaign, worktree.local, entry, behind)
        else:  # other devices must see one save that descends from all of them
            _save(worktree, theirs.document, [*behind, *([ours] if ours else []), *remote_state.tips])


def _equal_tips(remote_state: RemoteState, worktree: WorktreeState) -> list[SaveRef]:
    """Return the foreign tips, if the folder equals every one."""
    foreign = remote_state.foreign()
    return foreign if all(_equals(remote_state.saves[tip], worktree) for tip in foreign) else []


def _equal_ancestor(remote_state: RemoteState, worktree: WorktreeState) -> list[SaveRef]:
    """Return the save before the only tip that the folder equals, as after `git pull` of an older commit."""
    if not worktree.is_quest_in_git or len(remote_state.tips) != 1:
        return []
    lineage = remote_state.campaign.history.lineage
    earlier = remote_state.ancestors(remote_state.tips[0]) & remote_state.saves.keys()
    unseen = (pair for pair in sorted(earlier, reverse=True) if pair not in lineage)
    return next(([pair] for pair in unseen if _equals(remote_state.saves[pair], worktree)), [])


def _equals(save: Save, worktree: WorktreeState) -> bool:
    """Whether the folder has a save's files, apart from git's line endings."""
    campaign, others = worktree.campaign, new_in(save.files, worktree.files)
    if worktree.is_quest_in_git and all(map(campaign.history.has, others.values())):
        return not git.differing_text(campaign.view(save), worktree.view)
    return save.files == worktree.files


def _fetch_to_compare(remote_state: RemoteState) -> None:
    """Fetch the files that `_equals` must read. It runs under the folder's lock, so it cannot."""
    campaign = remote_state.campaign
    if git.is_in_repository(campaign.root) and (worktree := read_worktree(campaign)):
        for pair, save in remote_state.saves.items():
            if pair not in campaign.history.lineage and save.files.keys() == worktree.files.keys():
                fetch.fetch_files(remote_state, new_in(save.files, worktree.files))


def _save(worktree: WorktreeState, document: Document, after: list[SaveRef]) -> None:
    campaign = worktree.campaign
    made = revision.next_save(
        document,
        worktree.files,
        worktree.position(),
        when=system.now(),
        root=str(campaign.root),
        also_after=after,
    )
    with campaign.writing():
        snapshot.keep_files(campaign, worktree.view, {})
        snapshot.advance(campaign, worktree.local, snapshot.add_save(campaign, made, "qfsyncd"), after)


def require_same_campaign(remote_state: RemoteState) -> None:
    campaign = remote_state.campaign
    ours = campaign.local().campaign_id
    if remote_state.campaign_id and ours and remote_state.campaign_id != ours:
        raise Held(
            "remote-other-campaign",
            actions=("unlink",),
            remote=campaign.config.remote,
            campaign=campaign.name,
        )


def require_own_folder(campaign: Campaign, address: str, root: Collection[str]) -> None:
    """Raise `Held` if a quest's new remote holds other files, which would count as the quest's."""
    kind = campaign.kind
    if kind.manifest_in_folder or any(name in root for name in (kind.manifest_name, *kind.vital_files)):
        return
    if others := sorted(
        name for name in root if kind.classify(name) == "canonical" and not paths.is_litter(name)
    ):
        own = (
            f"drive:new:{campaign.name}"
            if address.startswith("drive:")
            else f"{address.rstrip('/')}/{campaign.name}"
        )
        raise Held(
            "remote-not-a-quest",
            remote=address,
            files=File.each(others),
            campaign=campaign.name,
            subfolder=own,
            actions=("unlink",),
        )


def compare_with_remote(remote_state: RemoteState) -> Comparison:
    """Compare our saves with the remote's. The folder is scanned only if the remote has a foreign save."""
    campaign = remote_state.campaign
    local = campaign.local()
    ours = Ours(local.latest_revision, campaign.history.lineage)
    if remote_state.foreign():
        present = read_worktree(campaign)
        verified = campaign.history.entry(remote_state.sync_state.verified.seq)
        head = campaign.saved(local.latest_stored)
        ours = replace(
            ours,
            verified=verified.pair if verified else None,
            is_empty=head is not None and not head.files,
            has_unsaved_play=bool(
                present and present.changed and not (present.trouble or present.local.intent)
            ),
        )
        return policy.compare(ours, remote_state.graph, campaign.history.packs.operations())
    return policy.compare(ours, remote_state.graph)


def remember_comparison(remote_state: RemoteState, found: Comparison) -> None:
    """Make a comparison the transfer's outcome. A conflict's other side is fetched, to be shown."""
    campaign, before = remote_state.campaign, remote_state.sync_state.outcome
    if found.verdict == "ours":
        remote_state.sync_state.outcome = before if before.is_waiting else UNSURE
        return
    is_conflict = found.verdict == "conflict"
    outcome = Outcome(
        found.verdict,
        since=before.since if before.condition == found.verdict else system.now(),
        unsure=before.unsure,
        theirs=tuple(
            _side(
                remote_state,
                tip,
                keep_side(remote_state, tip, found.parted) if is_conflict else None,
                found.parted,
            )
            for tip in found.foreign
        ),
        judged=found.judged.save_id if found.judged else "",
        parted=found.parted,
        by_hand=found.by_hand,
    )
    problem = (report.conflict if is_conflict else report.behind)(campaign.name, outcome)
    remote_state.sync_state.outcome = replace(outcome, problem=problem)


def keep_side(remote_state: RemoteState, pair: SaveRef, parted: int | None) -> Entry | None:
    """Fetch and protect the other side of a conflict. Return None if it cannot be had whole."""
    history = remote_state.campaign.history
    with suppress(NotWhole, Held):
        entry = history.entry_of(pair) or fetch.fetch_save(remote_state, remote_state.saves[pair])
        if not entry.protected or entry.parted != parted:
            history.update(entry.seq, protected=True, parted=parted, reason="other-side")
        return replace(entry, parted=parted)
    return None


def require_shown(shown: str | None, remote_state: RemoteState) -> None:
    """Raise if the remote's tips differ from `shown`, the `theirs` mark of the status that the user saw."""
    if shown is not None and shown != mark(pair.save_id for pair in remote_state.foreign()):
        remember_comparison(remote_state, compare_with_remote(remote_state))
        raise moved_on()


def _side(remote_state: RemoteState, pair: SaveRef, entry: Entry | None, parted: int | None) -> Side:
    save, operations = remote_state.saves[pair], remote_state.campaign.history.packs.operations()
    session, scene = save.position
    return Side(
        entry.seq if entry else None,
        pair,
        str(save.snapshot.get("savedAt") or ""),
        session,
        {key: str(scene.get(key) or "") for key in ("id", "label")},
        remote_state.device(pair),
        policy.count_turns(
            policy.saves_since(parted, {pair, *remote_state.ancestors(pair)}, operations), operations
        )
        if parted
        else None,
    )
