"""Reading a remote's manifest and records, to learn which saves it holds. Every transfer begins here."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from qfsyncd import system
from qfsyncd.history.sync_state import LinkState, Verified
from qfsyncd.problems import (
    ConcurrentChange,
    Damaged,
    File,
    Held,
    Invalid,
    NotWhole,
    Offline,
    Problem,
    TooNew,
)
from qfsyncd.remotes.base import Item
from qfsyncd.saveset import manifest, record, revision, verdict
from qfsyncd.saveset.facts import Facts, joined
from qfsyncd.saveset.identity import SaveRef, blob_of, differing
from qfsyncd.saveset.manifest import Save
from qfsyncd.saveset.record import Record
from qfsyncd.sync import notes
from qfsyncd.sync.cache import once
from qfsyncd.sync.campaign import Campaign
from qfsyncd.sync.connection import Connection, HashingSink, read_marker
from qfsyncd.sync.policy import Graph


def prefetch(campaign: Campaign, sync_state: LinkState, room: int) -> list[Callable[[], None]]:
    """Return up to `room` calls that warm the provider's cache for the files that a push will check."""
    remote, verified = campaign.connection.remote, sync_state.verified.seq
    if (
        remote.can_foresee
        and verified
        and not sync_state.outcome.condition
        and (head := campaign.local().latest_stored)
    ):
        with suppress(Damaged):
            changed = differing(campaign.history.files(verified), campaign.history.files(head))
            if len(changed) <= room:
                return [partial(remote.foresee, path) for path in sorted(changed)]
    return []


@dataclass
class RemoteState:
    campaign: Campaign
    sync_state: LinkState
    root: dict[str, Item]
    listing: dict[str, Item]  # of records
    notes: list[str] = field(default_factory=list)  # that say that the campaign has moved
    data: bytes | None = None  # the manifest
    save: Save | None = None
    fault: Invalid | None = None
    campaign_id: str | None = None
    # Records that we have not yet seen a verified save follow. A rollup has no save.
    open_records: dict[str, tuple[Record, Save | None]] = field(default_factory=dict)
    damaged: list[str] = field(default_factory=list)
    prefetched_at: float | None = None  # when the first checks of files really began

    @once
    def saves(self) -> dict[SaveRef, Save]:
        found = [*(save for _, save in self.open_records.values()), self.save]
        return {save.pair: save for save in found if save}

    @once
    def graph(self) -> Graph:
        stated = defaultdict[SaveRef, set[SaveRef]](set)
        for opened, _ in self.open_records.values():
            stated[opened.header.pair].update(opened.header.lineage)
        for save in self.saves.values():
            stated[save.pair].update(save.lineage)
        return Graph(self.save.pair if self.save else None, self.saves.keys(), stated)

    def ancestors(self, pair: SaveRef) -> set[SaveRef]:
        return self.graph.ancestors(pair)

    @once
    def tips(self) -> list[SaveRef]:
        return self.graph.tips()

    def foreign(self) -> list[SaveRef]:
        """Return the tips that are not in our lineage."""
        return [pair for pair in self.tips if pair not in self.campaign.history.lineage]

    def header(self, pair: SaveRef) -> record.Header | None:
        """Return the header of the record that pushed a save, or None if the game wrote it there."""
        return next(
            (opened.header for opened, save in self.open_records.values() if save and save.pair == pair), None
        )

    def device(self, pair: SaveRef) -> str:
        return header.device if (header := self.header(pair)) else ""

    def manifest_of(self, pair: SaveRef) -> bytes:
        """Return the manifest for a folder that takes this save, without any session begun since."""
        if self.data and self.save and self.save.pair == pair:
            return revision.render(revision.as_saved(self.save)) if self.save.has_moved_on else self.data
        return next(
            opened.staged() for opened, save in self.open_records.values() if save and save.pair == pair
        )

    @property
    def has_files(self) -> bool:
        return self.data is not None or self.campaign.kind.is_recognised(self.root)

    def require_unmoved(self) -> None:
        """Raise `ConcurrentChange` if a push came meanwhile. Call it before calling the remote broken."""
        connection = self.campaign.connection
        if list_records(connection).keys() - self.listing.keys():
            raise self.moved()
        self.require_same_manifest()

    def require_same_manifest(self) -> None:
        found = self.campaign.connection.check(self.campaign.kind.manifest_name)
        if found != (None if self.data is None else blob_of(self.data)):
            raise self.moved()

    def moved(self) -> ConcurrentChange:
        return ConcurrentChange("remote-keeps-changing", remote=self.campaign.config.remote)


def list_records(connection: Connection) -> dict[str, Item]:
    return _records(connection.remote.list(record.DIRECTORY))


def _records(listing: dict[str, Item]) -> dict[str, Item]:
    return {name: item for name, item in listing.items() if record.parse_name(name) and not item.is_dir}


def read_remote_state(campaign: Campaign, sync_state: LinkState) -> RemoteState:
    connection = campaign.connection
    remote, began = connection.remote, system.elapsed()
    early = prefetch(campaign, sync_state, remote.parallel)
    calls: list[Callable[[], Any]] = [partial(remote.list, ""), partial(remote.list, record.DIRECTORY)]
    # With a turn to send, the manifest is most likely the one that we know, so its hash will do.
    hashes_manifest = bool(early) and not remote.lists_hashes
    if hashes_manifest:
        calls.append(partial(remote.examine, campaign.kind.manifest_name))
    calls += early
    root, listing, *more = connection.together(*calls)
    if hashes_manifest and (item := more[0]) and item.path in root:
        root[item.path] = item
    moved, listing = notes.standing(listing), _records(listing)
    if connection.is_local:  # elsewhere only an audit pays for it: a newer release's records tell us too
        read_marker(connection)
    remote_state = RemoteState(
        campaign, sync_state, root, listing, moved, prefetched_at=began if early else None
    )
    _read_manifest(remote_state)
    if not remote_state.has_files and (sync_state.in_use or not root):
        code = "remote-emptied" if sync_state.in_use else "remote-empty"
        raise Offline(code, remote=campaign.config.remote, campaign=campaign.name)
    connection.cache.keep_records(listing)
    unsettled = sorted(listing.keys() - set(sync_state.verified.settled))
    opened = connection.each(partial(open_record, remote_state), unsettled)
    found = {name: both for name, both in zip(unsettled, opened, strict=True) if both}
    owners = [both[0].header.campaign_id for both in found.values()]
    remote_state.campaign_id = (
        remote_state.save.campaign_id if remote_state.save else min(owners, default=None)
    )
    remote_state.open_records = {
        name: both for name, both in found.items() if both[0].header.campaign_id == remote_state.campaign_id
    }
    return remote_state


def open_record(remote_state: RemoteState, name: str) -> tuple[Record, Save | None] | None:
    """Download and parse a record. Return None if it is damaged, or was removed since the listing."""
    connection = remote_state.campaign.connection
    if name not in connection.cache.records:
        connection.refuse_odd(remote_state.listing[name])
        file = connection.spool()
        if not connection.stream(
            f"{record.DIRECTORY}/{name}", remote_state.listing[name].size, HashingSink(file)
        ):
            file.close()
            return None
        try:
            opened = connection.cache.open_record(name, file)
            save = (
                None
                if opened.is_rollup
                else opened.save(remote_state.campaign.kind.classify, remote_state.save)
            )
        except Damaged:
            remote_state.damaged.append(name)
            return None
        connection.cache.records[name] = opened, save
    return connection.cache.records[name]


def absorb(remote_state: RemoteState) -> None:
    """Add to history what the open records say of the story, and the ancestors that they give our saves."""
    headers = [opened.header for opened, _ in remote_state.open_records.values()]
    packs = remote_state.campaign.history.packs
    packs.add_facts(joined(Facts(operations=header.operations) for header in headers))
    packs.add_parents({pair: parent for header in headers for pair, parent in header.parents})
    lineage = remote_state.campaign.history.lineage
    ours = [pair for pair in remote_state.graph.ancestry if pair in lineage]
    lineage.add(lineage.lacking(verdict.ancestors(ours, remote_state.graph.ancestry)))


def require_readable(remote_state: RemoteState) -> None:
    """Raise if the manifest is bad, or missing with no record, or a damaged record may hide a save."""
    campaign = remote_state.campaign
    if remote_state.fault or (remote_state.has_files and not remote_state.save and not remote_state.listing):
        fault = remote_state.fault
        inner = fault.problem if fault else Problem.of("remote-no-manifest", remote=campaign.config.remote)
        if remote_state.sync_state.in_use and not isinstance(fault, manifest.LegacySchema):
            raise not_whole(campaign, inner)
        raise Held("remote-unusable", inner=inner, actions=("keep-local",))
    for name in remote_state.damaged:
        parsed = record.parse_name(name)
        assert parsed
        known = [
            *campaign.history.lineage.at(parsed.revision),
            *remote_state.saves,
            *verdict.ancestors(remote_state.saves, remote_state.graph.ancestry),
        ]
        if not any(parsed.is_for(pair) for pair in known):
            raise not_whole(campaign, Problem.of("remote-record-damaged", name=name))


def not_whole(campaign: Campaign, inner: Problem, extra: Sequence[str] = ()) -> NotWhole:
    """Make the error for a remote that is not whole. Keeping our side would remove the `extra` files."""
    return NotWhole(
        "remote-not-whole-extra-files" if extra else "remote-not-whole",
        remote=campaign.config.remote,
        campaign=campaign.name,
        inner=inner,
        extra=File.each(extra),
        actions=("keep-local", "keep-remote"),
    )


def _rebuild_manifest(campaign: Campaign, verified: Verified, item: Item) -> bytes | None:
    """Rebuild the last verified manifest from history, if the provider's hash says that it is still there."""
    if not item.sha256 or not (save := _verified_save(campaign, verified)):
        return None
    data = revision.render(revision.with_storage(revision.as_saved(save), cloud=verified.cloud))
    return data if blob_of(data).sha256 == item.sha256 else None


def _read_manifest(remote_state: RemoteState) -> None:
    campaign = remote_state.campaign
    connection, name = campaign.connection, campaign.kind.manifest_name
    where = Problem.of("file-on-remote", name=name, remote=campaign.config.remote)
    item = remote_state.root.get(name) or connection.remote.stat(name)  # a listing may lag
    if item is None:
        return
    connection.refuse_odd(item)
    manifest.check_manifest(item.size, where)
    known = connection.cache.manifest
    if known and item.sha256 == blob_of(known[0]).sha256:
        remote_state.data = known[0]
    else:
        remote_state.data = _rebuild_manifest(
            campaign, remote_state.sync_state.verified, item
        ) or connection.get(name, manifest.MAX_MANIFEST_BYTES)
    if known and remote_state.data == known[0]:
        remote_state.save = known[1]
    elif (ours := campaign.local_cache.parsed) and ours.save and remote_state.data == ours.data:
        remote_state.save = ours.save  # as after every push, so one copy in memory serves both sides
        connection.cache.manifest = ours.data, ours.save
    elif remote_state.data is not None:
        try:
            remote_state.save = manifest.read_save(
                remote_state.data,
                campaign.kind.classify,
                where,
                _verified_save(campaign, remote_state.sync_state.verified),
            )
            connection.cache.manifest = remote_state.data, remote_state.save
        except TooNew as error:
            raise Held(error.problem) from None
        except Invalid as fault:
            remote_state.fault = fault


def _verified_save(campaign: Campaign, verified: Verified) -> Save | None:
    """Return the last verified save, or None if it is damaged: it only saves work."""
    with suppress(Damaged):
        return campaign.saved(verified.seq)
    return None
