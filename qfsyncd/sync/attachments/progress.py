"""For `status`: the attachments that the remote has yet to verify, and why any was left."""

from collections import defaultdict
from collections.abc import Collection
from contextlib import closing

from qfsyncd import system
from qfsyncd.history.remote_attachments import Cause, Wait
from qfsyncd.problems import File, Problem
from qfsyncd.saveset import paths
from qfsyncd.sync.attachments.keep import unindexed
from qfsyncd.sync.attachments.remote import BLOBS, RemoteStore, blob_path
from qfsyncd.sync.campaign import Campaign
from qfsyncd.sync.packs.index import known_choice
from qfsyncd.sync.report import UNPROTECTED

# Trying again would not end these, so nothing waits for them.
_AT_REST: tuple[Cause, ...] = ("incoming", "unread", "skipped", "stray")
# The folder has no bytes of such a file that could be lost.
_NOTHING_TO_KEEP = ("attachment-is-symlink", "attachment-not-downloaded", "attachment-cut-off")
_CODES: dict[Cause, str] = {
    "unmended": "media-unmended",
    "arriving": "media-arriving",
    "listed": "media-listed",
    "incoming": "media-incoming",
    "failed": "media-failed",
    "unread": "media-unread",
    "skipped": "media-skipped",
}
_ACTIONS: dict[Cause, tuple[str, ...]] = {"incoming": ("pull",), "failed": ("sync",), "listed": ("force",)}


def waiting(campaign: Campaign, hints: Collection[str], canonical: Collection[str]) -> list[str]:
    """Return the attachments that are not yet verified on the remote as the folder has them.

    `hints` and `canonical` are as for `unindexed`.
    """
    if not (campaign.config.remote and campaign.kind.media_directories):
        return []
    history, remote = campaign.history, campaign.history.remote_attachments
    state = remote.state(campaign.config.remote)
    verified = {file.blob for file in remote.files().values()} if state.address else set()
    names = {
        path
        for path, row in history.attachments.index().items()
        if row.version and row.version not in verified
    }
    names.update(unindexed(campaign, hints, canonical), remote.unpublished_paths())
    names = {path for path in names if state.sends_own_files or paths.is_media(path)}
    names -= {path for path, wait in state.waits.items() if wait.cause == "skipped"}
    patience = campaign.settings.not_whole_seconds
    names |= {path for path, wait in state.waits.items() if not _is_at_rest(wait, patience)}
    return sorted(names or _unsent_listing(campaign, state.sends_own_files))


def unprotected(campaign: Campaign) -> Problem | None:
    """Return the reason, if the folder has files that history or the remote cannot take."""
    tables, remote = campaign.history.attachments, campaign.history.remote_attachments
    wanted = tables.wanted()  # for these, the problem is about the version that a restore wants
    why = {
        path: problem
        for path, problem in tables.unkept().items()
        if problem.code not in _NOTHING_TO_KEEP and path not in wanted
    }
    waits = remote.state(campaign.config.remote).waits
    if skipped := {path: wait.problem for path, wait in waits.items() if wait.cause == "skipped"}:
        verified = {file.blob for file in remote.files().values()}
        for path, row in tables.index(skipped).items():
            if row.version and row.version not in verified and (problem := skipped[path]):
                why[path] = problem
    if not why:
        return None
    actions = ("sync" if campaign.config.remote else "save",)
    return Problem.of(UNPROTECTED, files=File.each(sorted(why)), inner=why[min(why)], actions=actions)


def recheck(campaign: Campaign) -> None:
    """Stop counting as verified each file that the remote no longer lists at its size."""
    connection = campaign.connection
    with closing(RemoteStore(campaign)) as store:
        present = {path: file.blob for path, file in store.verified.items() if not path.startswith(BLOBS)}
        listings = connection.each(
            connection.remote.list, sorted({path.rpartition("/")[0] for path in present})
        )
        sizes = {item.path: item.size for listing in listings for item in listing.values()}
        for path, version in present.items():
            if sizes.get(path) != version.size and store.look(path) != version:
                store.look(blob_path(version))  # another device may have replaced it


def needs_pull(campaign: Campaign, names: Collection[str]) -> Problem | None:
    """Return the advice to pull, if no sync can send any of these waiting files.

    With `link --no-history` the remote takes no version that has been replaced, though the folder has it.
    """
    if not (names and known_choice(campaign).is_off):
        return None
    waits = campaign.history.remote_attachments.state(campaign.config.remote).waits
    incoming = {path for path, wait in waits.items() if wait.cause == "incoming"}
    if not incoming.issuperset(names):
        return None
    return next((one for one in warnings(campaign, has_daemon=False) if one.code == _CODES["incoming"]), None)


def _is_at_rest(wait: Wait, patience: float) -> bool:
    """A version that is long overdue may have gone with its device. It stays named, in a warning."""
    is_overdue = wait.cause == "arriving" and abs(system.now() - wait.since) >= patience
    return is_overdue or wait.cause in _AT_REST


def _unsent_listing(campaign: Campaign, with_own_files: bool) -> Collection[str]:
    """Return the paths in the newest listing of a save that the remote does not have yet."""
    history = campaign.history
    unsent = history.remote_attachments.unpublished_listings(with_own_files=with_own_files)
    for files in filter(None, map(history.attachments.listed, unsent)):
        if names := [path for path in files if with_own_files or paths.is_media(path)]:
            return names
    return ()


def warnings(campaign: Campaign, *, has_daemon: bool) -> list[Problem]:
    """Return one warning for each reason why files were left, with the first file's problem."""
    if not (campaign.config.remote and campaign.kind.media_directories):
        return []
    state = campaign.history.remote_attachments.state(campaign.config.remote)
    names = defaultdict[Cause, list[str]](list)
    for path, wait in sorted(state.waits.items()):
        names[wait.cause].append(path)
    codes = _CODES | {"unmended": "media-unmended-daemon"} if has_daemon else _CODES
    found = [
        Problem.of(
            codes[cause],
            files=File.each(left),
            campaign=campaign.name,
            inner=state.waits[left[0]].problem or Problem.of("media-copy-cut-off"),
            actions=_ACTIONS.get(cause, ()),
        )
        for cause, left in names.items()
        if cause in codes
    ]
    index = {} if state.sends_own_files else campaign.history.attachments.index()
    if own := sorted(path for path, row in index.items() if row.version and not paths.is_media(path)):
        found.append(
            Problem.of(
                "own-files-not-sent",
                files=File.each(own),
                campaign=campaign.name,
                remote=campaign.config.remote,
                actions=("send-own-files",),
            )
        )
    return found
