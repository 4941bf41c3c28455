"""Linking a campaign to a remote: the user's consent, and a check that it can be written and read back."""

import os
import time
from collections.abc import Collection
from contextlib import closing, suppress
from pathlib import Path

from qfsyncd import config, system
from qfsyncd.chat.turns import open_with_turns
from qfsyncd.config import CampaignConfig
from qfsyncd.history.remote_attachments import ExchangeState
from qfsyncd.history.sync_state import HistorySyncState, LinkState
from qfsyncd.problems import ConcurrentChange, Held, Invalid, LoginNeeded, Offline, Problem
from qfsyncd.registry import catalog
from qfsyncd.remotes import directory_of, open_remote
from qfsyncd.saveset import record
from qfsyncd.sync import transfer
from qfsyncd.sync.campaign import Campaign, real_path
from qfsyncd.sync.connection import Connection, folder_ref
from qfsyncd.sync.packs import index
from qfsyncd.sync.remote_state import list_records
from qfsyncd.sync.worktree import games_target, read_listed

_UNLINK_WAIT_SECONDS = 2


def link(
    campaign: Campaign, address: str, *, auto_pull: bool | None = None, history: bool | None = None
) -> CampaignConfig:
    """Check a remote and record the link. Notes of moves are left as they are: `moving.move` handles them."""
    with closing(connect(campaign, address)) as connection:
        folder_ref = check(campaign, connection)
        return store(campaign, connection, folder_ref, auto_pull=auto_pull, history=history)


def connect(campaign: Campaign, address: str) -> Connection:
    """Open a connection that works whether or not the campaign is linked to that remote, or paused."""
    remote = open_remote(address, campaign.settings, campaign.home, campaign.openness)
    return Connection.to(remote, campaign.home)


def refuse_relative(address: str) -> None:
    """Raise `Invalid` for a word such as `Dropbox`, which would make a folder wherever the terminal is."""
    directory, typed = directory_of(address), os.path.expanduser(address)
    is_explicit = system.is_absolute(typed) or typed.replace(os.sep, "/").startswith(("./", "../"))
    if directory and not (is_explicit or directory.is_dir()):
        raise Invalid("remote-is-relative", address=address)


def check(campaign: Campaign, connection: Connection) -> str:
    """Create a remote, check that it can be written and read back, and return its ID."""
    remote = connection.remote
    if remote.directory:
        catalog.refuse_remote_overlap(config.load(campaign.home).campaigns, campaign.root, remote.directory)
    remote.prepare(create=True)
    _require_own_folder(campaign, connection)
    return _probe(campaign, connection)


def store(
    campaign: Campaign,
    connection: Connection,
    folder_ref: str,
    *,
    auto_pull: bool | None = None,
    history: bool | None = None,
    told: Collection[str] = (),
) -> CampaignConfig:
    """Record the link to a remote that passed `check`. An option that is None stays as it was.

    Lineage is not judged here. Linking again forgets that the remote was in use.
    `history` says whether older saves go to the remote. `told` are earlier remotes that need no note now.
    """
    home, remote, choice = campaign.home, connection.remote, None
    if history is not None:
        choice = index.make_choice(connection, index.known_choice(campaign), is_off=not history)
    same = remote.address == campaign.config.remote
    if auto_pull is None:
        auto_pull = campaign.config.auto_pull
    left = tuple(old for old in remotes_used(campaign) if old != remote.address)
    untold = [old for old in left if old not in told]
    changes = {"remote": remote.address, "auto_pull": auto_pull, "moving_from": untold or None}
    campaign.link_state()  # refuses a newer history before the config changes
    if campaign.config.remote and not same:  # first, so that a transfer to the old one ends
        catalog.update(home, campaign.config, remote=None, moving_from=untold or None)
    with (
        campaign.lock("history"),
        campaign.lock("media"),
        campaign.lock("transfer"),
        catalog.updating(home, campaign.config, **changes),
        campaign.writing(),
    ):
        campaign.history.lineage.mark_all_unshared()
        campaign.history.packs.forget_remote()
        chosen = choice or index.known_choice(campaign)
        campaign.history.sync_state.set_history_sync(
            HistorySyncState(remote.address, chosen.is_off, choice=chosen.number)
        )
        campaign.history.remote_attachments.reset(ExchangeState(remote.address, sends_own_files=True))
        campaign.history.sync_state.set_remote(
            LinkState(remote.address, folder_ref, system.now(), moved_from=left)
        )
    return campaign.config.model_copy(update=changes | {"moving_from": tuple(untold)})


def remotes_used(campaign: Campaign) -> list[str]:
    """List the remotes where other devices may expect this one: its own, and earlier ones with no note."""
    entry = campaign.config
    last = entry.remote or campaign.history.sync_state.remote().address  # history outlives `remove`
    return list(dict.fromkeys(filter(None, [*entry.moving_from, last])))


def place(address: str | None) -> Path | str:
    """Return a value that is equal for two spellings of one remote, as through a symlink."""
    directory = directory_of(address)
    return real_path(directory) if directory else (address or "").rstrip("/")


def unlink(campaign: Campaign) -> bool:
    """Remove the link. Returns False if a transfer is still stuck in a request, with which it will end."""
    campaign.link_state()  # refuses a newer history before the config changes
    used = remotes_used(campaign) or None  # linking elsewhere later is a move
    catalog.update(campaign.home, campaign.config, remote=None, auto_pull=None, moving_from=used)
    deadline = time.monotonic() + _UNLINK_WAIT_SECONDS
    while time.monotonic() < deadline:
        with (
            suppress(BlockingIOError),
            campaign.lock("media", wait=False),
            campaign.lock("transfer", wait=False),
        ):
            campaign.history.sync_state.set_remote(None)
            return True
        time.sleep(0.05)
    return False


def cautions(campaign: Campaign, entry: CampaignConfig) -> list[Problem]:
    """Return warnings about a link that was just made. `entry` is what `link` returned."""
    found = [
        Problem.of("remote-shared", other=other.name, root=other.path, campaign=entry.name)
        for other in config.load(campaign.home).campaigns
        if other.key != entry.key and other.remote and place(other.remote) == place(entry.remote)
    ]
    with open_with_turns(campaign.home, entry, campaign.settings) as linked:
        if games_target(linked, read_listed(linked, linked.local()).document):
            found.append(Problem.of("game-has-cloud-sync"))
    return found


def _require_own_folder(campaign: Campaign, connection: Connection) -> None:
    if campaign.kind.manifest_in_folder or list_records(connection):
        return
    try:
        transfer.require_own_folder(campaign, connection.remote.address, connection.remote.list(""))
    except Held as hold:  # nothing is linked yet, so there is nothing to decide
        raise Invalid(hold.problem) from None


def _probe(campaign: Campaign, connection: Connection) -> str:
    """Write a file, read it back and remove it. Returns the remote's ID."""
    remote = connection.remote
    name = f"{record.OURS}/probe-{os.urandom(8).hex()}"
    had_ours = (campaign.root / record.OURS).exists()
    try:
        connection.put_bytes(name, name.encode())
        is_itself = (campaign.root / name).exists()
        read_back = connection.get(name, len(name))
        remote.remove(name)
        if read_back != name.encode():
            raise ConcurrentChange("probe-changed")
        if is_itself:
            if not had_ours:
                _remove_empty_tree(campaign.root / record.OURS)
            raise Invalid("remote-is-campaign", remote=remote.address, root=campaign.root)
        return folder_ref(connection)
    except LoginNeeded:
        raise
    except (Offline, ConcurrentChange) as error:
        raise Offline(
            "remote-not-writable", remote=remote.address, inner=error, campaign=campaign.name
        ) from error


def _remove_empty_tree(top: Path) -> None:
    for folder, _, _ in os.walk(top, topdown=False):
        os.rmdir(folder)
