"""Checking which bytes a remote's files hold, and whether some save accounts for them."""

import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field

from qfsyncd import system
from qfsyncd.problems import File, Held, Invalid, Problem
from qfsyncd.remotes.base import Item
from qfsyncd.saveset import manifest, paths
from qfsyncd.saveset.identity import Blob, Files
from qfsyncd.saveset.record import Record
from qfsyncd.sync.campaign import Campaign
from qfsyncd.sync.connection import Connection
from qfsyncd.sync.remote_state import RemoteState, not_whole, open_record


class Originals:
    """Finds the originals of a conflict copy. Every carrier begins a copy's name with the original's stem."""

    def __init__(self, listed: Iterable[str]) -> None:
        self._listed = set(listed)
        self._by_stem: dict[str, list[str]] | None = None  # most remotes never need it

    def of(self, path: str) -> list[str]:
        """Return the listed files that `path` could be a copy of. A listed file is a copy of none."""
        if path in self._listed:
            return []
        if self._by_stem is None:
            self._by_stem = defaultdict(list)
            for listed in sorted(self._listed):
                dot = listed.find(".", listed.rfind("/") + 2)
                self._by_stem[listed if dot < 0 else listed[:dot]].append(listed)
        stems = (path[:end] for end in range(path.rfind("/") + 2, len(path) + 1))
        return [original for stem in stems for original in self._by_stem.get(stem, ())]


@dataclass
class Contents:
    at: float  # when the checks began, on the steady clock
    blobs: dict[str, Blob | None] = field(default_factory=dict)  # None: no such file
    ids: dict[str, str] = field(default_factory=dict)
    directories: set[str] = field(default_factory=set)
    # A carrier's conflict copies, and litter in a file's way: part of no save, and tidied by the next push.
    clutter: dict[str, Blob] = field(default_factory=dict)

    @property
    def present(self) -> dict[str, Blob]:
        return {path: blob for path, blob in self.blobs.items() if blob}


def check(remote_state: RemoteState, wanted: Collection[str]) -> Contents:
    """Hash these paths, and note any other file at the root whose hash came with the listing."""
    campaign = remote_state.campaign
    connection = campaign.connection
    contents = Contents(
        remote_state.prefetched_at or system.elapsed(),
        directories={name for name, item in remote_state.root.items() if item.is_dir},
    )
    free = {
        name: item
        for name, item in remote_state.root.items()
        if (item.sha256 or item.oddity)
        and name not in wanted  # these may be overwritten, and a listing can describe an older version
        and campaign.kind.classify(name) == "canonical"
        and not paths.is_litter(name)
    }

    def one(path: str) -> None:
        _check_file(
            remote_state, contents, path, free.get(path) or connection.remote.stat(path), cached=False
        )

    connection.each(one, sorted({*wanted, *free}), "Checking")
    _check_folders_in_the_way(remote_state, contents, wanted)
    _find_conflict_copies(remote_state, contents, remote_state.root.values())
    return contents


def audit(remote_state: RemoteState, wanted: Collection[str], *, deep: bool = False) -> Contents:
    """Check these paths and every canonical file that is there. `deep` trusts no earlier reading."""
    campaign = remote_state.campaign
    connection, kind = campaign.connection, campaign.kind
    contents = Contents(remote_state.prefetched_at or system.elapsed())
    above = {parent for path in (*wanted, *kind.named_files) for parent in paths.parents(path)}

    beside: list[Item] = []

    def matters(item: Item) -> bool:
        if item.path in wanted or item.path in above:
            return True
        if not item.is_dir:
            beside.append(item)
        sample = f"{item.path}/file" if item.is_dir else item.path
        return kind.classify(sample) == "canonical" and not paths.is_litter(item.path)

    found = _respelled(connection, connection.walk(remote_state.root, matters), {*wanted, *above})
    contents.directories = {path for path, item in found.items() if item.is_dir}
    absent = _absent_folders(connection, [path for path in wanted if path not in found], found)

    def one(path: str) -> None:
        item = found.get(path)
        if not item and path.rpartition("/")[0] not in absent:  # "not listed" never proves absence
            item = connection.remote.stat(path)
        _check_file(remote_state, contents, path, item, cached=not deep)

    connection.each(one, sorted({*wanted, *found.keys() - contents.directories}), "Checking")
    _check_folders_in_the_way(remote_state, contents, wanted)
    _find_conflict_copies(remote_state, contents, beside)
    return contents


def listed_paths(remote_state: RemoteState) -> set[str]:
    """Return every path that the manifest lists, or that an unsettled push may have touched."""
    return {*(remote_state.save.files if remote_state.save else ()), *touched_paths(remote_state)}


def touched_paths(remote_state: RemoteState) -> set[str]:
    headers = [opened.header for opened, _ in remote_state.open_records.values()]
    return {path for header in headers for path in (*header.new, *header.replaced)}


def unexplained(remote_state: RemoteState, contents: Contents, known: Iterable[Files]) -> dict[str, Blob]:
    """Return the files whose bytes no save, no record and none of the `known` lists accounts for."""
    lists = [*known, *(save.files for save in remote_state.saves.values())]
    left = {
        path: blob
        for path, blob in contents.present.items()
        if all(files.get(path) != blob for files in lists)
        and not remote_state.campaign.history.once_held(path, blob)
    }
    if left:
        for opened in all_records(remote_state):
            for files in (opened.header.new, opened.header.replaced):
                left = {path: blob for path, blob in left.items() if files.get(path) != blob}
            if not left:
                break
    return left


def require_whole(remote_state: RemoteState, contents: Contents, known: Iterable[Files]) -> None:
    """Raise `NotWhole` if any file is unexplained, and note those files for the next check."""
    if strange := sorted(unexplained(remote_state, contents, known)):
        remote_state.require_unmoved()
        remote_state.sync_state.suspects = tuple(strange)
        head = remote_state.campaign.saved(remote_state.campaign.local().latest_stored)
        extra = [path for path in strange if head and path not in head.files]
        inner = Problem.of("remote-unexplained-files", files=File.each(strange))
        raise not_whole(remote_state.campaign, inner, extra)
    remote_state.sync_state.suspects = ()


def all_records(remote_state: RemoteState) -> Iterator[Record]:
    """Yield the open records, then the rest, newest first. Each is downloaded only when it is reached."""
    yield from (opened for opened, _ in remote_state.open_records.values())
    for name in sorted(
        remote_state.listing.keys() - remote_state.open_records.keys() - set(remote_state.damaged),
        reverse=True,
    ):
        if both := open_record(remote_state, name):
            yield both[0]


def _check_file(
    remote_state: RemoteState, contents: Contents, path: str, item: Item | None, *, cached: bool
) -> None:
    connection = remote_state.campaign.connection
    if item and item.size > manifest.MAX_FILE_BYTES:
        raise Held("remote-file-too-large", remote=connection.remote.address, file=File(path))
    if item and item.is_dir:  # a folder where a file is listed holds none of its bytes
        contents.directories.add(path)
    contents.blobs[path] = None if item and item.is_dir else connection.blob_of(item, cached=cached)
    if item:
        contents.ids[path] = item.remote_id


def _absent_folders(connection: Connection, unlisted: list[str], found: Collection[str]) -> set[str]:
    """Return those of these files' folders that a disk does not have. A bucket could not tell."""
    folders = {path.rpartition("/")[0] for path in unlisted}.difference(found, [""])
    return {
        folder for folder in sorted(folders) if connection.is_local and not connection.remote.stat(folder)
    }


def _respelled(connection: Connection, found: dict[str, Item], wanted: Collection[str]) -> dict[str, Item]:
    """Rename listed files to our Unicode form. HFS+ lists names decomposed, and answers to either form."""
    unlisted = {
        unicodedata.normalize("NFD", path): path for path in wanted if not (path.isascii() or path in found)
    }
    for listed in [path for path in found if unlisted and not (path.isascii() or path in wanted)]:
        ours = unlisted.get(unicodedata.normalize("NFD", listed))
        if ours and (item := connection.remote.stat(ours)):
            del found[listed]
            found[ours] = item
    return found


def _check_folders_in_the_way(remote_state: RemoteState, contents: Contents, wanted: Collection[str]) -> None:
    """Check all that is in a folder that has a file's name, since a push must empty it."""
    connection = remote_state.campaign.connection
    head = remote_state.campaign.saved(remote_state.campaign.local().latest_stored)
    for folder in sorted(contents.directories.intersection(wanted, head.files if head else ())):
        for path, item in connection.walk(connection.remote.list(folder), lambda item: True).items():
            if not (item.is_dir or path in contents.blobs):
                _check_file(remote_state, contents, path, item, cached=False)
                if paths.is_litter(path) and (blob := contents.blobs.pop(path)):
                    contents.clutter[path] = blob


def _find_conflict_copies(remote_state: RemoteState, contents: Contents, others: Iterable[Item]) -> None:
    """Move a carrier's conflict copies to `contents.clutter`. `others` were listed but not hashed."""
    campaign = remote_state.campaign
    kind, head = campaign.kind, campaign.saved(campaign.local().latest_stored)
    lists = [*(remote_state.saves[tip].files for tip in remote_state.tips), head.files if head else {}]
    unlisted = [
        path for path, blob in contents.blobs.items() if blob and all(path not in files for files in lists)
    ]
    unchecked = [
        item
        for item in others
        if not (item.is_dir or item.oddity or item.path in contents.blobs or paths.is_litter(item.path))
        and kind.classify(item.path) == "excluded"
        and item.size <= manifest.MAX_FILE_BYTES
    ]
    if not (unlisted or unchecked):
        return
    originals = Originals([kind.manifest_name, *(path for files in lists for path in files)])
    candidates = {path: contents.blobs[path] for path in unlisted}
    candidates |= {
        item.path: campaign.connection.blob_of(item, cached=True)
        for item in unchecked
        if originals.of(item.path)
    }
    for path, blob in candidates.items():
        if blob and any(_once_held(remote_state, original, path, blob) for original in originals.of(path)):
            contents.blobs.pop(path, None)
            contents.clutter[path] = blob


def _once_held(remote_state: RemoteState, original: str, copy: str, blob: Blob) -> bool:
    """Whether `original` once had the bytes that `copy` has."""
    campaign = remote_state.campaign
    if original != campaign.kind.manifest_name:
        return not unexplained(remote_state, Contents(0, {original: blob}), [])
    with suppress(Invalid):
        save = manifest.read_save(
            campaign.connection.get(copy, blob.size) or b"", campaign.kind.classify, copy
        )
        is_known = save.pair in campaign.history.lineage or any(
            save.pair == tip or save.pair in remote_state.ancestors(tip) for tip in remote_state.tips
        )
        return is_known and save.campaign_id == remote_state.campaign_id
    return False


def drop_aliases(campaign: Campaign, found: Contents, files: Files, listed: Files) -> None:
    """Count as absent a name that the remote folds onto another file. Raise `Held` if `files` needs both."""
    if all(path in files and path in listed for path in found.present):
        return
    folded = []
    for pair in paths.folding_pairs({*found.present, *files}):
        for name, twin in (pair, pair[::-1]):
            if found.blobs.get(name) and not _is_spelled(campaign, name) and _is_spelled(campaign, twin):
                found.blobs[name] = None
                folded += [pair] if name in files and twin in files else []
    _refuse_folded(campaign, folded)


def refuse_merged(campaign: Campaign, files: Files, added: Collection[str]) -> None:
    """Raise `Held` if writing `added` made two different files into one."""
    check = campaign.connection.check
    pairs = [pair for pair in paths.folding_pairs(files if added else ()) if not set(pair).isdisjoint(added)]
    _refuse_folded(
        campaign, [(a, b) for a, b in pairs if files[a] != files[b] and check(a) == check(b) is not None]
    )


def _is_spelled(campaign: Campaign, path: str) -> bool:
    steps = (step.rpartition("/") for step in (*paths.parents(path), path))
    return all(name in campaign.connection.remote.list(folder) for folder, _, name in steps)


def _refuse_folded(campaign: Campaign, pairs: list[tuple[str, str]]) -> None:
    if pairs:
        named = [Problem.of("push-name-pair", first=File(a), second=File(b)) for a, b in pairs]
        raise Held("push-names-fold", pairs=named, remote=campaign.config.remote, campaign=campaign.name)
