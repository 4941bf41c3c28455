"""What set-up offers: folders to watch, and cloud folders for their saves."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from qfsyncd.registry import carriers, naming
from qfsyncd.registry.search import Finder
from qfsyncd.saveset import paths, record
from qfsyncd.sync import notes

BASE_NAME = "qfsyncd"
_DEPTH = 4  # ~/Documents/WORKSPACE/campaigns/NAME, and Codex/DATE/CHAT/campaigns/NAME
_SKIPPED = {
    *("library", "music", "movies", "pictures"),  # on macOS, looking into these asks for a permission
    "examples",  # qfsyncd's source, which the player has just downloaded, has a campaign there
}


class FolderOffer(NamedTuple):
    path: Path
    campaigns: list[str]  # the names of those in it now
    is_watched: bool = False
    is_codex: bool = False  # Codex's desktop app starts each chat without a project below it


class RemoteOffer(NamedTuple):
    address: str
    carrier: str | None
    is_in_use: bool = False  # on this device
    has_saves: bool = False
    is_abandoned: bool = False  # a device has moved its campaigns away


def folders(watched: list[Path], here: Path) -> list[FolderOffer]:
    """List the watched folders, then others that the game uses, the fullest first. None is inside another."""
    home = Path.home().resolve()
    owners = [home, *(top for top, name in carriers.cloud_folders().items() if name == carriers.ONEDRIVE)]
    codex = [place.resolve() for owner in owners if os.path.isdir(place := owner / "Documents/Codex")]
    roots = {root for top in {*watched, *codex, here, home} for root in campaigns_below(top)}
    tops = list(dict.fromkeys(watched))
    for place in sorted({*codex, *(root.parent for root in roots)}):
        if not any(overlap(place, top) for top in tops):
            tops.append(place)
    offers = [
        FolderOffer(top, sorted(r.name for r in roots if r.is_relative_to(top)), top in watched, top in codex)
        for top in tops or [home / "campaigns"]
    ]
    return sorted(offers, key=lambda offer: (not offer.is_watched, -len(offer.campaigns)))


def remotes(in_use: list[str], watched: list[Path]) -> list[RemoteOffer]:
    """List the remotes in use, then one in each cloud folder. Those with another device's saves are first.

    One that was abandoned is last.
    """
    offers = {address: RemoteOffer(address, None, is_in_use=True) for address in in_use}
    for top, carrier in carriers.cloud_folders().items():
        base = base_in(top)
        if not any(overlap(base, folder) for folder in watched):
            moved = notes.standing([path.name for path in base.glob(f"{record.DIRECTORY}/*")])
            offers[str(base)] = RemoteOffer(
                str(base), carrier, str(base) in in_use, has_saves(base), bool(moved)
            )
    return sorted(offers.values(), key=lambda one: (not one.is_in_use, one.is_abandoned, not one.has_saves))


def base_in(top: Path) -> Path:
    """Return the remote to use in a cloud's folder, which every device must choose alike."""
    return top if top.name == BASE_NAME or has_saves(top) else top / BASE_NAME


def has_saves(base: Path) -> bool:
    """Whether a folder is already the remote of a watched folder, on any device."""
    return any(naming.has_digits(ours.parent.name) for ours in base.glob(f"*/{paths.OURS}"))


def campaigns_below(top: Path) -> Iterator[Path]:
    """Yield the Questforge campaigns near the top of a folder, nearest first. A remote's folder is none."""
    return (hit.root for hit in Finder(_SKIPPED).search(top, _DEPTH).played if hit.kind.manifest_in_folder)


def overlap(first: Path, second: Path) -> bool:
    return first.is_relative_to(second) or second.is_relative_to(first)
