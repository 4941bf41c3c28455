"""Linking a campaign to a remote: the user's consent, and a check that it can be written and read back."""

import os
from contextlib import closing
from pathlib import Path

from qfsyncd import config, system
from qfsyncd.config import CampaignConfig
from qfsyncd.errors import Invalid, LoginNeeded, Moved, Offline
from qfsyncd.remotes import open_remote
from qfsyncd.saveset import record
from qfsyncd.sync import marker, registry
from qfsyncd.sync.campaign import Campaign
from qfsyncd.sync.connection import Connection
from qfsyncd.sync.state import Link


def link(campaign: Campaign, address: str, *, auto_pull: bool | None = None) -> CampaignConfig:
    """Lineage is not judged here. Linking again forgets that the remote was in use."""
    home = campaign.home
    remote = open_remote(address, campaign.settings, home)
    with closing(Connection(remote, home.directory("tmp"))) as connection:
        if remote.directory:
            refuse_overlap(config.load(home).campaigns, campaign.root, remote.directory)
        remote.prepare(create=True)
        folder_ref = _probe(campaign, connection)
    same = remote.address == campaign.config.remote
    with campaign.lock("transfer"):
        with campaign.writing():
            campaign.history.lineage.mark_all_unshared()
            campaign.history.set_note("media", None)
            campaign.store(Link(remote.address, folder_ref, system.now()))
        keeps = same and campaign.config.auto_pull
        return registry.update(
            home, campaign.config, remote=remote.address, auto_pull=keeps if auto_pull is None else auto_pull
        )


def unlink(campaign: Campaign) -> None:
    with campaign.lock("transfer"):
        campaign.link()  # refuses a newer history before the config changes
        registry.update(campaign.home, campaign.config, remote=None, auto_pull=None)
        campaign.history.set_note("link", None)


def refuse_overlap(known: list[CampaignConfig], root: Path, directory: Path) -> None:
    place = registry.real(directory)
    for folder in {root, *(entry.path for entry in known)}:
        folder = registry.real(folder)
        if place.is_relative_to(folder) or folder.is_relative_to(place):
            raise Invalid(
                f"The remote {directory} and the campaign {folder} are the same folder,"
                " or one is inside the other.",
                "Choose a folder of its own for the remote.",
            )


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
            raise Moved("A test file came back changed.")
        if is_itself:
            _tidy(campaign.root / record.OURS, had_ours)
            raise Invalid(
                f"{remote.address} is the campaign {campaign.root} itself, by another route.",
                "Choose a folder of its own for the remote.",
            )
        return marker.folder_ref(connection)
    except LoginNeeded:
        raise
    except (Offline, Moved) as error:
        raise Offline(
            f"{remote.address} cannot be written and read back, so it was not linked. {error}",
            f"If it is read-only, carry the campaign with `qfsyncd export {campaign.ref} FILE.zip`.",
        ) from error


def _tidy(ours: Path, was_there: bool) -> None:
    if not was_there:
        for folder, _, _ in os.walk(ours, topdown=False):
            os.rmdir(folder)
