"""Moving campaigns to another remote, so that nothing stays behind unnamed and no device plays on alone.

The order allows for a crash at any point: check the new remote, fetch what only the old one has, leave the
note there, and only then change the link. The next sync sends everything to the new remote. A note that
cannot be left at once is left later: the config lists that remote until then.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager, closing, suppress
from typing import NamedTuple

from qfsyncd import config, system
from qfsyncd.chat.turns import open_with_turns
from qfsyncd.config import CampaignConfig, Config, WatchedConfig
from qfsyncd.home import Home
from qfsyncd.problems import FAILURES, File, Invalid, Problem, TooNew, explained
from qfsyncd.registry import catalog, gaps, link, naming, survey
from qfsyncd.registry.base_folder import BaseFolder
from qfsyncd.remotes import directory_of, open_remote
from qfsyncd.saveset import manifest
from qfsyncd.sync import notes, pull, status, transfer
from qfsyncd.sync.attachments import exchange as attachments
from qfsyncd.sync.attachments.remote import fetch_all
from qfsyncd.sync.campaign import Campaign, real_path
from qfsyncd.sync.connection import Connection, Progress, read_marker
from qfsyncd.sync.packs.exchange import exchange
from qfsyncd.sync.report import Gap
from qfsyncd.sync.worktree import missing

_RIVAL_SECONDS = 7 * 86400  # how long after a move a carrier may yet bring the note of another one


class Moved(NamedTuple):
    entry: CampaignConfig
    warnings: list[Problem]  # what stayed behind, or that no note could be left


def move(
    campaign: Campaign,
    address: str,
    *,
    auto_pull: bool | None = None,
    history: bool | None = None,
    as_base: bool = False,
) -> Moved:
    """Link a campaign to the remote that the user chose, and move it there from any that it had.

    A watched folder's remote, or any folder of campaigns, means the campaign's own folder in it.
    With `as_base`, so does any other folder that is not itself a campaign's remote.
    """
    link.refuse_relative(address)
    address = _own_folder(campaign, address, as_base)
    with closing(link.connect(campaign, address)) as new:
        is_leaving = _is_leaving(campaign, new.remote.address)
        if is_leaving:
            _require_same_move(campaign, new)
        folder_ref = link.check(campaign, new)
        outdated = notes.read(new)
        warnings = [*_fetch_everything(campaign), *_fetch_attachments(campaign)] if is_leaving else []
        earlier = link.remotes_used(campaign)
        if any(old != new.remote.address for old in earlier):
            notes.mark_arrival(new, campaign.config.key)
        failed = {old: why for old in earlier if (why := _leave_note(campaign, old, new))}
        warnings += failed.values()
        notes.remove(new, outdated)
        told = [old for old in earlier if old not in failed]
        entry = link.store(campaign, new, folder_ref, auto_pull=auto_pull, history=history, told=told)
    if outdated and not is_leaving:
        _stay_in_base(campaign.home, entry)
    return Moved(entry, warnings)


def is_unfinished(campaign: Campaign) -> bool:
    """Whether `follow_up` has anything to do."""
    return bool(campaign.config.moving_from or _lately_left(campaign))


def follow_up(campaign: Campaign) -> None:
    """Do what is left of a move in the earlier remotes. One that cannot be reached waits for a later call."""
    _leave_late_notes(campaign)
    for old in _lately_left(campaign):
        with suppress(*FAILURES):
            _hold_if_rival_moved(campaign, old)


def _lately_left(campaign: Campaign) -> tuple[str, ...]:
    state = campaign.link_state()
    return state.moved_from if system.now() - state.linked_at < _RIVAL_SECONDS else ()


def _hold_if_rival_moved(campaign: Campaign, address: str) -> None:
    """Hold the campaign if another device has moved it from that remote too, and not to ours."""
    campaign.consent.require()
    with closing(link.connect(campaign, address)) as old:
        found = notes.read(old).values()
    movers = {note.writer: note.device for note in found if note.writer not in ("", campaign.config.key)}
    if movers:
        with transfer.transferring(campaign) as state:
            if address in state.moved_from:  # or the player has linked anew meanwhile
                state.rivals |= movers
                transfer.require_no_rivals(campaign, state)


def _leave_late_notes(campaign: Campaign) -> None:
    """Leave a note in each earlier remote that could not be reached at the time of the move."""
    entry = campaign.config
    if not (entry.moving_from and entry.remote):
        return
    with suppress(*FAILURES), closing(link.connect(campaign, entry.remote)) as new:
        campaign.consent.require()
        if campaign.link_state().outcome.condition == "held":  # another device may be moving it back
            return
        untold = [old for old in entry.moving_from if _leave_note(campaign, old, new)]
        if len(untold) < len(entry.moving_from):
            catalog.update(campaign.home, entry, moving_from=untold or None)


def move_base(home: Home, loaded: Config, old: str, new: str) -> None:
    """Leave a note in a watched folder's old remote, for the campaigns that only other devices have."""
    if sum(folder.remote == old for folder in loaded.watched) > 1:  # this device still uses it
        return
    with (
        suppress(*FAILURES),  # the move of each campaign tells of it
        _connect(home, loaded, old) as old_base,
        _connect(home, loaded, new) as new_base,
    ):
        if not notes.read(old_base):  # or else we only follow
            notes.remove(new_base, notes.read(new_base))
            note = notes.Note(device=loaded.settings.device_name)
            notes.leave(old_base, note, unless_same_as=new_base)


def locked(home: Home) -> AbstractContextManager[None]:
    """Hold the lock that keeps the daemon from moving the campaigns that a command is about to move."""
    return system.locked(home.lock("moving"))


def hold_if_base_moved(home: Home, folder: WatchedConfig) -> None:
    """Copy a note in a watched folder's remote to each campaign's folder there, which holds them."""
    loaded = config.load(home)
    if not (folder.remote and any(entry.remote for entry in loaded.campaigns)):
        return
    with suppress(*FAILURES), _connect(home, loaded, folder.remote) as base:  # each campaign tells of it
        found = list(notes.read(base).values())
        for entry in linked_under(home, loaded, folder, folder.remote) if found else []:
            with suppress(*FAILURES), _connect(home, loaded, entry.remote or "") as own:
                if not notes.read(own):
                    notes.leave(own, notes.Note(device=found[0].device, relayed=True))


def move_watched(
    home: Home, folder: WatchedConfig, progress: Progress, tell: Callable[[Problem], None]
) -> list[Gap]:
    """Move the campaigns that are still on a watched folder's earlier remotes, and return those that wait.

    The config lists such a remote until it has none of them, so the daemon can finish the move.
    Hold `locked`.
    """
    loaded, found, unfinished = config.load(home), list[Gap](), list[str]()
    if not (folder.remote and folder.moving_from and folder in loaded.watched):
        return []
    for old in folder.moving_from:
        try:
            entries = linked_under(home, loaded, folder, old)
        except FAILURES as error:
            found.append(gaps.gap(old, Problem.of("move-base-unlisted", old=old, inner=explained(error))))
            unfinished.append(old)
            continue
        for entry in entries:
            try:
                with open_with_turns(home, entry, loaded.settings) as campaign:
                    if not campaign.root.is_dir():  # nothing would be sent for other devices to join
                        raise missing(campaign)
                    campaign.progress = progress
                    moved, warnings = move(campaign, folder.remote)
                for outcome in Problem.of("move-done", campaign=moved.name, remote=moved.remote), *warnings:
                    tell(outcome)
            except FAILURES as error:
                problem = Problem.of("move-waits", root=entry.path, old=old, inner=explained(error))
                found.append(gaps.gap(entry.path, problem))
                unfinished.append(old)
    _forget_old_remotes(home, folder, unfinished)
    return found


def linked_under(home: Home, loaded: Config, folder: WatchedConfig, base: str) -> list[CampaignConfig]:
    """Return a watched folder's campaigns whose remote is a folder in `base`, which may be gone."""
    linked = [(entry, entry.remote) for entry in survey.own(loaded, folder) if entry.remote]
    if directory := directory_of(base):
        return [
            entry
            for entry, remote in linked
            if (own := directory_of(remote)) and real_path(own.parent) == real_path(directory)
        ]
    if not base.startswith("drive:"):
        prefix = base if base.endswith((":", "/")) else f"{base}/"
        return [entry for entry, remote in linked if remote.startswith(prefix)]
    if not any(remote.startswith("drive:") for _, remote in linked):
        return []
    with closing(BaseFolder(base, loaded.settings, home)) as listed:  # a Drive address names no parent
        listed.list()
    return [entry for entry, remote in linked if remote in listed.folders.values()]


def _connect(home: Home, loaded: Config, address: str) -> closing[Connection]:
    return closing(Connection.to(open_remote(address, loaded.settings, home), home))


def _stay_in_base(home: Home, entry: CampaignConfig) -> None:
    """Remove the note in the base that holds a campaign's remote, or it would be held again."""
    loaded = config.load(home)
    for folder in loaded.watched:
        if folder.remote and entry in linked_under(home, loaded, folder, folder.remote):
            with _connect(home, loaded, folder.remote) as base:
                notes.remove(base, notes.read(base))


def _forget_old_remotes(home: Home, folder: WatchedConfig, unfinished: list[str]) -> None:
    left = tuple(dict.fromkeys(unfinished))
    if left != folder.moving_from:
        with config.editing(home, "watched") as (present, tables):
            if folder in present.watched:
                changed = folder.model_copy(update={"moving_from": left})
                tables[present.watched.index(folder)] = changed.without_defaults()


def _own_folder(campaign: Campaign, address: str, as_base: bool) -> str:
    """Return the campaign's own folder in `address` if that is a base, and otherwise `address`."""
    with closing(link.connect(campaign, address)) as connection:
        if as_base:
            connection.remote.prepare(create=True)
        address = connection.remote.address
        bases = [link.place(folder.remote) for folder in config.load(campaign.home).watched]
        is_base = link.place(address) in bases
        if not (is_base or _may_be_base(campaign, connection)):
            return address
    ours = campaign.local().campaign_id
    with closing(BaseFolder(address, campaign.settings, campaign.home)) as base:
        base.list()
        contents = {name: base.content(name, now=True) for name in naming.in_order(base.folders)}
        matches = [base.folders[name] for name, one in contents.items() if one and one.campaign_id == ours]
        if matches:
            return campaign.config.remote if campaign.config.remote in matches else matches[0]
        if not (is_base or as_base or any(naming.has_digits(name) and one for name, one in contents.items())):
            return address
        name = _folder_name(campaign, ours)
        if not ours or contents.get(name):
            raise Invalid("remote-folder-taken", name=name, remote=address, campaign=campaign.name)
        return base.folders.get(name) or base.make(name)


def _may_be_base(campaign: Campaign, connection: Connection) -> bool:
    """Whether a folder exists, and is not itself a campaign's remote."""
    with suppress(*FAILURES):  # linking says what is wrong
        connection.remote.prepare(create=False)
        return not (connection.remote.stat(campaign.kind.manifest_name) or read_marker(connection))
    return False


def _folder_name(campaign: Campaign, campaign_id: str) -> str:
    """Keep the name from the old remote, so that two devices that move at once make one folder."""
    made = naming.remote_name(campaign.kind.default_name(campaign.root), campaign_id)
    old = (campaign.config.remote or "").replace("\\", "/").rpartition("/")[2].rpartition(":")[2]
    return old if naming.has_digits(old) and naming.is_safe(old) else made


def _is_leaving(campaign: Campaign, address: str) -> bool:
    """Whether this device stops using a remote. It does not while a copy of the campaign here uses it."""
    old = campaign.config.remote
    users = sum(entry.remote == old for entry in config.load(campaign.home).campaigns)
    return old not in (None, address) and users == 1


def _campaign_at(campaign: Campaign, connection: Connection) -> str | None:
    """Return the campaign ID in a remote's manifest, or None if it has none that can be read."""
    name = campaign.kind.manifest_name
    with suppress(Invalid):
        data = connection.get(name, manifest.MAX_MANIFEST_BYTES)
        return str(manifest.parse(data or b"", name)["campaignId"])
    return None


def _require_same_move(campaign: Campaign, new: Connection) -> None:
    """If another device has moved the campaign, refuse any remote but one that it can have gone to."""
    found: dict[str, notes.Note] = {}
    with closing(link.connect(campaign, campaign.config.remote or "")) as old:
        try:
            found = notes.read(old)
        except TooNew:
            raise
        except FAILURES:  # `_leave_note` tells of that
            return
    others = [note for note in found.values() if not note.relayed and note.writer != campaign.config.key]
    if not others:
        return
    directory = new.remote.directory
    if not directory or directory.is_dir():
        new.remote.prepare(create=False)
        if _campaign_at(campaign, new) == campaign.local().campaign_id and not notes.read(new):
            return
    raise Invalid(
        "move-went-elsewhere",
        campaign=campaign.name,
        device=notes.mover(others),
        new=new.remote.address,
        old=campaign.config.remote,
    )


def _fetch_everything(campaign: Campaign) -> list[Problem]:
    """Fetch what only the old remote has, and name what could not be had."""
    packs, old = campaign.history.packs, campaign.config.remote
    status.refresh(campaign)
    outcome = campaign.link_state().outcome
    is_plainly_behind = outcome.condition == "behind" and not outcome.by_hand
    if is_plainly_behind and campaign.config.auto_pull and not campaign.turns.seconds_left():
        with suppress(*FAILURES):
            pull.pull(campaign)
    with suppress(*FAILURES):
        exchange(campaign, "fetch", named=packs.thinned())
    theirs = (side.pair for side in campaign.link_state().outcome.theirs)
    lacking = {pair for pair in theirs if not campaign.history.entry_of(pair)} | packs.unfetched(
        packs.thinned()
    )
    if not lacking:
        return []
    revisions = sorted({pair.revision for pair in lacking})
    return [Problem.of("move-left-saves", campaign=campaign.name, old=old, revisions=revisions)]


def _fetch_attachments(campaign: Campaign) -> list[Problem]:
    """Fetch every version of every attachment, and name the files that could not be had."""
    with suppress(*FAILURES):
        attachments.exchange(campaign, send=False, receive=True)
    if left := fetch_all(campaign):
        return [Problem.of("move-left-attachments", old=campaign.config.remote, files=File.each(left))]
    return []


def _leave_note(campaign: Campaign, address: str, new: Connection) -> Problem | None:
    """Leave a note in an old remote, if it is this campaign's and has none. Return why that failed."""
    copies = (entry for entry in config.load(campaign.home).campaigns if entry.key != campaign.config.key)
    if address in (new.remote.address, *(entry.remote for entry in copies)):  # this device still uses it
        return None
    try:
        with closing(link.connect(campaign, address)) as old:
            marker, theirs = read_marker(old), _campaign_at(campaign, old)
            if not (marker or theirs):  # it may be the mount point of a disk that is away
                raise Invalid("remote-empty", remote=address, campaign=campaign.name)
            is_told = any(not note.relayed for note in notes.read(old).values())
            if theirs in (None, campaign.local().campaign_id) and not is_told:
                note = notes.Note(device=campaign.settings.device_name, writer=campaign.config.key)
                notes.leave(old, note, unless_same_as=new if marker == read_marker(new) else None)
    except FAILURES as error:
        return Problem.of("move-left-no-note", campaign=campaign.name, old=address, inner=explained(error))
    return None
