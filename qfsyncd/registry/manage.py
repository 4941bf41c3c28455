"""Adding, moving, removing and branching a campaign."""

import os
import uuid
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from itertools import count
from pathlib import Path

from qfsyncd import campaigns, config, system
from qfsyncd.campaigns import writing
from qfsyncd.campaigns.base import Kind, View
from qfsyncd.campaigns.folder import Folder
from qfsyncd.chat.turns import open_with_turns
from qfsyncd.config import CampaignConfig, Config
from qfsyncd.history.entry import Entry
from qfsyncd.history.store import History
from qfsyncd.home import Home
from qfsyncd.problems import FAILURES, ConcurrentChange, Invalid, QfError
from qfsyncd.registry import carriers, catalog, finding, leftovers
from qfsyncd.registry.catalog import Removed, register, update
from qfsyncd.registry.policy import Move
from qfsyncd.registry.search import Finder
from qfsyncd.saveset import paths, revision
from qfsyncd.saveset.identity import Blob, Files, differing
from qfsyncd.sync import entries, report, story
from qfsyncd.sync.campaign import Campaign, real_path
from qfsyncd.sync.connection import Progress, silent
from qfsyncd.sync.entries import readable_manifest
from qfsyncd.sync.worktree import read_listed


class Ambiguous(QfError):
    """The command line does not say which campaign."""

    exit_code = 2


def find(loaded: Config, wanted: str | None) -> CampaignConfig:
    """Find a campaign by name or path. With neither, the one that we are in, or the only one."""
    known = loaded.campaigns
    if not known:
        raise Invalid("no-campaign-added")
    names = [entry.name for entry in known]
    if named := _find_by_name(known, wanted or ""):
        return named
    place = real_path(wanted or ".")
    is_path = wanted is None or place.exists() or any(entry.path == place for entry in known)
    if is_path and (enclosing := _find_by_path(known, place)):
        return enclosing
    if wanted is not None:
        raise Invalid("campaign-unknown", wanted=wanted, names=names)
    if len(known) > 1:
        raise Ambiguous("campaign-ambiguous", names=names)
    return known[0]


def _find_by_name(known: list[CampaignConfig], name: str) -> CampaignConfig | None:
    exact = [entry for entry in known if entry.name == name]
    matches = exact or [entry for entry in known if entry.name.casefold() == name.casefold()]
    return matches[0] if len(matches) == 1 else None


def _find_by_path(known: list[CampaignConfig], place: Path) -> CampaignConfig | None:
    by_root = {real_path(entry.path): entry for entry in reversed(known)}
    for folder in (place, *place.parents):
        for root in (folder, *(kind.destination(folder) for kind in campaigns.KINDS)):
            if root in by_root:
                return by_root[root]
    return None


def open_campaign(home: Home, wanted: str | None) -> Campaign:
    loaded = config.load(home)
    return open_with_turns(home, find(loaded, wanted), loaded.settings)


def discover(place: Path) -> list[Path]:
    """Return the campaign at `place`, or else those below it. A remote's folder is none."""
    if campaigns.locate(place):
        return [place]
    return sorted(hit.root for hit in Finder().search(place).played)


def add(
    home: Home,
    path: Path,
    *,
    follow: bool | None = None,
    name: str | None = None,
    as_it_is: bool = False,
    progress: Progress = silent,
) -> tuple[CampaignConfig, bool]:
    """Add a campaign, and return its entry and whether it is new.

    A known one keeps its history and link, even if its folder has moved.
    `as_it_is` is for a watched folder, whose plan has ruled out a move. It accepts a folder that is invalid
    or half copied.
    """
    from qfsyncd.sync.save import keep_present_state  # every command loads this module, and few add

    kind, root = finding.locate(real_path(path))
    root = real_path(root)
    loaded = config.load(home)
    known = next((entry for entry in loaded.campaigns if real_path(entry.path) == root), None)
    known = known or (None if as_it_is else _adopt_moved(home, loaded, kind, root))
    if known:
        return (known if follow is None else update(home, known, follow=follow)), False
    catalog.refuse_overlap(home, loaded.campaigns, kind, root)
    found = finding.inspect(kind, root)
    if found.problems and not (as_it_is or found.legacy):
        raise found.problems[0]
    is_whole = not (found.problems or (found.save and report.differs(found.save.files, found.scan.files)))
    entry = CampaignConfig(
        name=catalog.free_name(loaded, name or kind.default_name(root)),
        path=root,
        kind=kind.name,
        id=_earlier_id(home, loaded, root, str(found.document.get("campaignId", ""))) or os.urandom(8).hex(),
        follow=bool(carriers.carrier_of(root)) if follow is None else follow,
    )
    with catalog.adding(open_with_turns(home, entry, loaded.settings)) as campaign:
        is_rescued = (root / paths.OURS).is_dir()
        if not is_rescued:  # once it has a root, only the config can consent to a fetch
            campaign.history.sync_state.set_root(str(root))  # so that a retry after a kill takes this up
        campaign.folder.stamps = found.stamps
        _keep_with_progress(campaign, found, progress)
        if as_it_is and not is_whole:
            doubt(campaign)
        keep_present_state(campaign)
        if is_rescued:
            _take_rescued_history(campaign)
        return register(campaign), True


def doubt(campaign: Campaign, may_be_partial: bool = True) -> None:
    """Record that a folder may be half copied. Until it matches its manifest, we make no save of it."""
    if campaign.kind.manifest_in_folder:
        with campaign.lock("folder"):
            campaign.history.sync_state.set_local(replace(campaign.local(), may_be_partial=may_be_partial))


def _take_rescued_history(campaign: Campaign) -> None:
    """Read the past out of a copy of a remote's folder, by fetching from it as if it were the remote."""
    from qfsyncd.sync.packs import exchange, read
    from qfsyncd.sync.remote_state import list_records

    entry = campaign.config.model_copy(update={"remote": str(campaign.root)})
    with Campaign(campaign.home, entry, campaign.settings) as source, ExitStack() as files:
        exchange.exchange_if_possible(source, "fetch")
        with suppress(*FAILURES), source.lock("history"):  # a damaged past must not keep the present out
            if read.from_records(source, list_records(source.connection), files):
                story.draw_line(source)


def remove(home: Home, entry: CampaignConfig) -> None:
    """Take a campaign off the list, and keep watched folders from adding it again. No data is deleted."""
    removed = Removed(campaign_id=finding.id_of(home, entry), path=str(entry.path))
    with config.editing(home) as (present, tables), catalog.editing_ledger(home) as ledger:
        del tables[catalog.index_of(present, entry)]
        ledger.removed.append(removed)
        ledger.linked.pop(entry.key, None)
        ledger.projects.pop(entry.key, None)
    with suppress(OSError):  # the daemon's next start removes what is still in use
        leftovers.remove_locks(home, entry.key)
        leftovers.remove_caches(home, entry.key)


def move(campaign: Campaign, path: Path) -> CampaignConfig:
    """Take up a folder that the user has moved, or move it if it is still in its old place."""
    home, kind = campaign.home, campaign.kind
    root = real_path(kind.locate(real_path(path)) or kind.destination(real_path(path)))
    loaded = config.load(home)
    others = [entry for entry in loaded.campaigns if entry.key != campaign.config.key]
    changes = _changes_for(loaded, campaign.config, root)
    there = next((entry for entry in others if entry.path == root and not entry.remote), None)
    if there and finding.id_of(home, there) == campaign.local().campaign_id != "":  # a copy of it
        _relocate(home, loaded, [Move(campaign.config, root)])
        return campaign.config.model_copy(update=changes)
    catalog.refuse_overlap(home, others, kind, root)
    catalog.refuse_inside_remote(campaign.config, root)
    with (
        campaign.lock("transfer"),
        campaign.lock("folder"),
        catalog.updating(home, campaign.config, **changes),
    ):
        if not root.exists() and campaign.root.is_dir() and real_path(path).parent.is_dir():
            _rename(campaign.root, root)
        elif kind.locate(root) is None:
            raise Invalid("move-target-not-campaign", root=root)
        else:
            _require_same_campaign(campaign, root)
        campaign.history.sync_state.set_root(str(root))
    return campaign.config.model_copy(update=changes)


def follow_moves(home: Home, loaded: Config, moves: list[Move]) -> None:
    """Take up campaigns in the folders that a watched folder's plan found for them."""
    for entry, root in moves:
        with open_with_turns(home, entry, loaded.settings) as campaign:
            if entry.remote and root.is_dir() and not _has_latest_files(campaign, root):
                doubt(campaign)  # a move between disks is a copy
    _relocate(home, loaded, moves)


def _relocate(home: Home, loaded: Config, moves: list[Move]) -> None:
    """Change several campaigns' paths at once. A copy that is listed at a new path gives way."""
    from qfsyncd.sync.takeover import take_history  # every command loads this module, and few move

    moving, roots = {move.entry.key for move in moves}, {move.root for move in moves}
    staying = [entry for entry in loaded.campaigns if entry.key not in moving]
    copies = {entry.path: entry for entry in staying if entry.path in roots}
    staying = [entry for entry in staying if entry.path not in roots]
    with ExitStack() as held:
        for entry, root in sorted(moves, key=lambda move: move.entry.key):
            campaign = held.enter_context(open_with_turns(home, entry, loaded.settings))
            catalog.refuse_overlap(home, staying, campaign.kind, root)
            catalog.refuse_inside_remote(entry, root)
            held.enter_context(campaign.lock("transfer"))
            held.enter_context(campaign.lock("folder"))
            if root in copies:
                with open_with_turns(home, copies[root], loaded.settings) as copy:
                    take_history(campaign, copy)
            campaign.history.sync_state.set_root(str(root))
        with config.editing(home) as (present, tables):
            for entry, root in moves:
                table = tables[catalog.index_of(present, entry)]
                spelling = {config.spelled(key): key for key in table}
                for key, value in _changes_for(loaded, entry, root).items():
                    table[spelling.get(key, key)] = config.as_stored(key, value)
            for index in sorted((catalog.index_of(present, copy) for copy in copies.values()), reverse=True):
                del tables[index]


def _changes_for(loaded: Config, entry: CampaignConfig, root: Path) -> dict[str, object]:
    """Return the keys that change when a campaign moves to `root`, perhaps into or out of a carrier."""
    changes: dict[str, object] = {"path": root, "id": entry.key}
    is_carried = bool(carriers.carrier_of(root))
    if is_carried != bool(carriers.carrier_of(entry.path)):
        pulling = [real_path(folder.path) for folder in loaded.watched if folder.auto_pull]
        is_agreed = any(place.is_relative_to(top) for place in (entry.path, root) for top in pulling)
        changes |= {"follow": is_carried, "auto_pull": not is_carried and (entry.auto_pull or is_agreed)}
    return changes


def _require_same_campaign(campaign: Campaign, root: Path) -> None:
    moved = campaign.config.model_copy(update={"path": root})
    with open_with_turns(campaign.home, moved, campaign.settings) as there:
        local = there.local()
        if read_listed(there, local).document.get("campaignId", local.campaign_id) != local.campaign_id:
            raise Invalid("move-target-other-campaign", root=root)


def _keep_with_progress(campaign: Campaign, found: finding.Inspection, progress: Progress) -> None:
    """Store the scanned files in history, reporting progress. A file that changed since is left for later."""
    from qfsyncd.sync import snapshot

    files = {path: blob for path, blob in found.scan.files.items() if not paths.is_litter(path)}
    what, done = f"Keeping {campaign.name}", count()

    def load(path: str, blob: Blob) -> bytes:
        progress(what, next(done), len(files))
        return campaign.folder.load(path, blob, found.scan)

    with suppress(ConcurrentChange):
        snapshot.keep_files(campaign, View(files, load), {})
    progress(what, len(files), len(files))


def _adopt_moved(home: Home, loaded: Config, kind: Kind, root: Path) -> CampaignConfig | None:
    """Point a known campaign at `root` if its folder has moved there, and return its entry.

    It is recognised by its ID. One with none, such as a quest, is recognised by equal files.
    """
    wanted = finding.named(kind, root).campaign_id
    for entry in loaded.campaigns:
        if entry.kind != kind.name:
            continue
        is_in_place = kind.locate(entry.path) is not None
        if is_in_place and (not wanted or finding.named(kind, entry.path).campaign_id in ("", wanted)):
            continue
        with open_with_turns(home, entry, loaded.settings) as campaign:
            is_same = finding.id_of(home, entry) == wanted if wanted else _has_latest_files(campaign, root)
            if is_same:
                return move(campaign, root)
    return None


def _has_latest_files(campaign: Campaign, root: Path) -> bool:
    latest, scan = campaign.history.find.latest_change(), Folder(root, campaign.kind).scan()
    if not (latest and scan and scan.files):
        return False
    return all(map(paths.is_litter, differing(campaign.history.files(latest.seq), scan.files)))


def _earlier_id(home: Home, loaded: Config, root: Path, campaign_id: str) -> str | None:
    """Return the key of the history that this campaign had before `remove` or the loss of config.toml."""
    listed = {entry.key for entry in loaded.campaigns}
    unlisted = (path for path in home.directory("history").glob("*.sqlite") if path.stem not in listed)
    for path in sorted(unlisted, key=os.path.getmtime, reverse=True):
        history = History(path)
        with closing(history.db), suppress(QfError):
            known = history.sync_state.local().campaign_id
            if history.sync_state.root() == str(root) and (campaign_id in ("", known) or not known):
                return path.stem
    return None


def _rename(old: Path, new: Path) -> None:
    try:
        new.parent.mkdir(exist_ok=True)
        old.rename(new)
    except OSError as error:
        raise Invalid("move-failed", old=old, new=new, why=error.strerror) from error


def branch(campaign: Campaign, entry: Entry, place: Path) -> CampaignConfig:
    """Write a save as a new campaign, with its attachments, and add it with no remote."""
    from qfsyncd.sync.restore import copy_of  # every command loads this module, and few branch

    home, kind = campaign.home, campaign.kind
    root, files = entries.destination(campaign, place), entries.files_of(campaign, entry)
    writing.require_empty(root)
    catalog.refuse_overlap(home, config.load(home).campaigns, kind, root)
    manifest = _first_manifest(campaign, entry, files, root) if kind.manifest_in_folder else None
    names, content = copy_of(campaign, entry, "Writing the new campaign")
    writing.fill_folder(root, kind, names, content, manifest, campaign.openness(names))
    return add(home, root)[0]


def _first_manifest(campaign: Campaign, entry: Entry, files: Files, root: Path) -> bytes:
    """Return a branch's manifest: revision 1, with a new campaign ID and no lineage."""
    view, document = View(files, campaign.load), readable_manifest(campaign, entry)
    if not document:
        raise Invalid("branch-without-manifest", save=entry.name, campaign=campaign.name)
    if problem := campaign.kind.problem(view, document):
        raise Invalid("branch-invalid", save=entry.name, inner=problem, campaign=campaign.name)
    fresh = revision.with_storage(
        document | {"campaignId": str(uuid.uuid4())}, snapshot=None, history=[], cloud=None
    )
    position = campaign.kind.position(view, fresh, view)
    return revision.render(
        revision.next_save(fresh, files, position, when=system.now(), root=str(root)).document
    )
