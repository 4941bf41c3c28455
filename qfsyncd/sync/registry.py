"""The list of campaigns in `config.toml`: finding, adding, moving and removing."""

import os
from collections.abc import Iterable
from contextlib import closing, suppress
from pathlib import Path

from qfsyncd import campaigns, config
from qfsyncd.campaigns.base import Kind
from qfsyncd.config import CampaignConfig, Config
from qfsyncd.errors import Invalid, QfError
from qfsyncd.history.store import History
from qfsyncd.home import Home
from qfsyncd.saveset import paths, revision
from qfsyncd.sync import inspect
from qfsyncd.sync import save as saving
from qfsyncd.sync.campaign import Campaign
from qfsyncd.sync.look import read_listed
from qfsyncd.sync.state import Local
from qfsyncd.text import some

_SEARCH_DEPTH = 3


class Ambiguous(QfError):
    """The command line does not say which campaign."""

    exit_code = 2


def real(path: Path | str) -> Path:
    found = Path(os.path.realpath(os.path.expanduser(path)))
    if not paths.is_inside(str(found).lstrip("/") or "root"):
        raise Invalid(f"The path {found} is not UTF-8.", "Rename it.")
    return found


def find(loaded: Config, wanted: str | None) -> CampaignConfig:
    """By name or path; with neither, the one that we are inside, or the only one."""
    known = loaded.campaigns
    if not known:
        raise Invalid("No campaign has been added yet.", "Run `qfsyncd add PATH`.")
    names = some([entry.name for entry in known], 8)
    for same in (str.__eq__, lambda name, other: name.casefold() == other.casefold()):
        if len(matches := [entry for entry in known if same(entry.name, wanted or "")]) == 1:
            return matches[0]
    place = real(wanted or ".")
    if wanted is None or place.exists() or any(entry.path == place for entry in known):
        for candidate in (place, *place.parents):
            roots = [candidate, *(kind.destination(candidate) for kind in campaigns.KINDS)]
            if found := next((entry for root in roots for entry in known if real(entry.path) == root), None):
                return found
    if wanted is not None:
        raise Invalid(
            f"No campaign is called or kept at '{wanted}'.",
            f"Choose from {names}, or run `qfsyncd add PATH`.",
        )
    if len(known) > 1:
        raise Ambiguous("There are several campaigns.", f"Name one: {names}.")
    return known[0]


def open_campaign(home: Home, wanted: str | None) -> Campaign:
    loaded = config.load(home)
    return Campaign(home, find(loaded, wanted), loaded.settings)


def discover(place: Path, depth: int = _SEARCH_DEPTH) -> list[Path]:
    """The campaign at `place`, or else those a few folders below it."""
    if campaigns.locate(place):
        return [place]
    try:
        below = sorted(entry.path for entry in os.scandir(place) if entry.is_dir(follow_symlinks=False))
    except OSError:
        return []
    visible = [Path(path) for path in below if depth and not os.path.basename(path).startswith(".")]
    return [found for folder in visible for found in discover(folder, depth - 1)]


def add(
    home: Home, path: Path, *, follow: bool | None = None, name: str | None = None
) -> tuple[CampaignConfig, bool]:
    """Returns the campaign, and whether it is new. Adding one again only updates `follow`."""
    kind, root = inspect.locate(real(path))
    root = real(root)
    loaded = config.load(home)
    if known := next((entry for entry in loaded.campaigns if real(entry.path) == root), None):
        return (known if follow is None else update(home, known, follow=follow)), False
    refuse_overlap(home, loaded.campaigns, kind, root)
    campaign_id = inspect.require_valid(kind, root)
    entry = CampaignConfig(
        name=free_name(loaded, name or kind.default_name(root)),
        path=root,
        kind=kind.name,
        id=_earlier_id(home, loaded, root, campaign_id) or os.urandom(8).hex(),
        follow=revision.sync_hint(str(root))["detected"] if follow is None else follow,
    )
    with Campaign(home, entry, loaded.settings) as campaign:
        saving.keep_present_state(campaign)
        return register(campaign), True


def register(campaign: Campaign) -> CampaignConfig:
    home, entry = campaign.home, campaign.config
    campaign.history.set_note("root", str(entry.path))
    with config.editing(home) as (present, tables):
        if known := next((other for other in present.campaigns if other.path == entry.path), None):
            return known
        refuse_overlap(home, present.campaigns, campaigns.named(entry.kind), entry.path)
        entry = entry.model_copy(update={"name": free_name(present, entry.name)})
        tables.append(entry.model_dump(mode="json", exclude_defaults=True) | {"kind": entry.kind})
    return entry


def update(home: Home, entry: CampaignConfig, **changes: object) -> CampaignConfig:
    """Change some of a campaign's keys. None removes one."""
    with config.editing(home) as (present, tables):
        table = tables[_index(present, entry)]
        for key, value in changes.items():
            for spelling in [
                old for old in table if config.spelled(old) == key and (value is None or old != key)
            ]:
                del table[spelling]
            if value is not None:
                table[key] = str(value) if isinstance(value, Path) else value
    return entry.model_copy(update=changes)


def remove(home: Home, entry: CampaignConfig) -> None:
    with config.editing(home) as (present, tables):
        del tables[_index(present, entry)]


def move(campaign: Campaign, path: Path) -> CampaignConfig:
    """Follow a folder that the user has moved, or move it if it is still in its old place."""
    home, kind = campaign.home, campaign.kind
    root = real(kind.locate(real(path)) or kind.destination(real(path)))
    others = [entry for entry in config.load(home).campaigns if entry.key != campaign.config.key]
    refuse_overlap(
        home, [*others, campaign.config.model_copy(update={"path": Path("/dev/null")})], kind, root
    )
    with campaign.lock("transfer"), campaign.lock("folder"):
        if not root.exists() and campaign.root.is_dir() and real(path).parent.is_dir():
            _rename(campaign.root, root)
        elif kind.locate(root) is None:
            raise Invalid(f"{root} is not this campaign's folder.", "Move the folder there first.")
        else:
            with Campaign(
                home, campaign.config.model_copy(update={"path": root}), campaign.settings
            ) as there:
                state = there.local()
                if (
                    read_listed(there, state).document.get("campaignId", state.campaign_id)
                    != state.campaign_id
                ):
                    raise Invalid(f"{root} holds another campaign.", f"Add it with `qfsyncd add {root}`.")
        campaign.history.set_note("root", str(root))
        return update(home, campaign.config, path=root, id=campaign.config.key)


def refuse_overlap(home: Home, known: Iterable[CampaignConfig], kind: Kind, root: Path) -> None:
    """No file may have two owners, and nothing that we write may land in a watched folder."""
    if owns(kind, root, real(home.state)):
        raise Invalid(
            f"qfsyncd's own folder {home.state} is inside {root}.", "Set QFSYNCD_HOME to a folder outside it."
        )
    for entry in known:
        other, other_kind = real(entry.path), campaigns.named(entry.kind)
        # A different kind, where the outer one never looks, as `.campaign/` is beside a Questforge save.
        nested = other.is_relative_to(root) or root.is_relative_to(other)
        if nested and (kind is other_kind or owns(kind, root, other) or owns(other_kind, other, root)):
            raise Invalid(
                f"{root} and the campaign at {other} are one inside the other.",
                "Move one of them out, then add it.",
            )
        remote = real(entry.remote) if entry.remote and entry.remote.startswith("/") else None
        if remote and (remote.is_relative_to(root) or root.is_relative_to(remote)):
            raise Invalid(
                f"{root} overlaps {remote}, which is the remote of {entry.name}.", "Choose another folder."
            )


def owns(kind: Kind, root: Path, place: Path) -> bool:
    """Whether the campaign at `root` would save files that are put in `place`."""
    if not place.is_relative_to(root):
        return False
    inside = place.relative_to(root).as_posix()
    below = (path.startswith(f"{inside}/") for path in kind.named_files)
    return place == root or kind.classify(f"{inside}/file") != "excluded" or any(below)


def free_name(loaded: Config, wanted: str) -> str:
    taken = {entry.name.casefold() for entry in loaded.campaigns}
    wanted = wanted or "campaign"
    choices = (wanted if number == 1 else f"{wanted}-{number}" for number in range(1, len(taken) + 2))
    return next(name for name in choices if name.casefold() not in taken)


def _earlier_id(home: Home, loaded: Config, root: Path, campaign_id: str) -> str | None:
    """The history that this campaign had at this place, before `remove` or the loss of config.toml."""
    listed = {entry.key for entry in loaded.campaigns}
    unlisted = (path for path in home.directory("history").glob("*.sqlite") if path.stem not in listed)
    for path in sorted(unlisted, key=os.path.getmtime, reverse=True):
        history = History(path)
        with closing(history.db), suppress(QfError):
            known = Local.of(history.note("local")).campaign_id
            if history.note("root") == str(root) and campaign_id in ("", known):
                return path.stem
    return None


def _index(present: Config, entry: CampaignConfig) -> int:
    for index, other in enumerate(present.campaigns):
        if other.key == entry.key:
            return index
    raise Invalid(f"{entry.name} is no longer in config.toml.", "Run `qfsyncd status`.")


def _rename(old: Path, new: Path) -> None:
    try:
        new.parent.mkdir(exist_ok=True)
        old.rename(new)
    except OSError as error:
        raise Invalid(
            f"Cannot move {old} to {new}: {error.strerror}.", "Move the folder yourself, then run this again."
        ) from error
