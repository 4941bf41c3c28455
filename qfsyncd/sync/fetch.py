"""Bringing a remote's bytes into history, from its files or, after a cut-off push, from its records."""

from collections.abc import Iterable
from contextlib import suppress
from itertools import islice
from typing import Any

from qfsyncd.history.entry import Entry
from qfsyncd.problems import Damaged, File, Held, Invalid, Problem
from qfsyncd.saveset import paths, revision
from qfsyncd.saveset.identity import Blob, Files, blob_of, new_in
from qfsyncd.saveset.manifest import Save
from qfsyncd.sync import remote_files, snapshot, story
from qfsyncd.sync.connection import Connection
from qfsyncd.sync.metadata import as_pushed
from qfsyncd.sync.remote_state import RemoteState, not_whole

_BATCH_BYTES = 16 << 20
_BATCH_FILES = 256


def fetch_files(remote_state: RemoteState, files: Files, *, again: bool = False) -> list[str]:
    """Put these in history. Returns the paths whose bytes are nowhere. `again` replaces history's copies."""
    campaign = remote_state.campaign
    history = campaign.history
    in_order = sorted(files, key=paths.written_order)
    wanted = [(path, files[path]) for path in in_order if again or not history.has(files[path])]
    absent, done = [], 0
    for batch in _batches(wanted):
        found = campaign.connection.each(lambda item: _from_remote(remote_state, *item), batch)
        for index, (_, blob) in enumerate(batch):
            if found[index] is None:
                found[index] = _from_records(remote_state, blob)
        with campaign.writing():
            for (path, blob), data in zip(batch, found, strict=True):
                if data is None:
                    absent.append(path)
                else:
                    (history.mend if again else history.put)(path, blob, data)
        done += len(batch)
        campaign.connection.progress("Fetching", done, len(wanted))
    return [path for path in absent if again or not history.has(files[path])]


def fetch_save(remote_state: RemoteState, save: Save, **fields: Any) -> Entry:
    """Fetch and verify a whole save, and add it to history without making it the current one."""
    campaign = remote_state.campaign
    head, listed = campaign.saved(campaign.local().latest_stored), [*save.files, *save.media]
    if not (head and head.files.keys() >= set(listed)):  # those names have been in one folder already
        paths.check_tree(listed, campaign.kind.required_directories, Problem.of("the-remote-manifest"))
    if absent := fetch_files(remote_state, new_in(save.files, head.files if head else {})):
        remote_state.require_unmoved()
        raise not_whole(campaign, Problem.of("remote-lacks-files", files=File.each(absent)))
    if problem := campaign.kind.problem(campaign.view(save), revision.as_saved(save)):
        raise invalid_remote(remote_state, problem)
    with campaign.writing():
        story.record_distant_parent(campaign, save)
        entry = snapshot.add_save(campaign, save, "remote", device=remote_state.device(save.pair), **fields)
        return as_pushed(remote_state, entry, save)


def invalid_remote(remote_state: RemoteState, problem: Invalid) -> Held:
    campaign = remote_state.campaign
    return Held(
        "remote-invalid",
        inner=problem,
        actions=("keep-local",),
        remote=campaign.config.remote,
        campaign=campaign.name,
    )


def keep_replaced(
    remote_state: RemoteState, found: remote_files.Contents, replaced: Files, *, always: bool = False
) -> Entry | None:
    """Keep in history, as an entry of their own, the remote's files that are about to be overwritten."""
    campaign = remote_state.campaign
    history = campaign.history
    lacking = {path: blob for path, blob in replaced.items() if not history.has(blob)}
    if not lacking and not always:
        return None
    if fetch_files(remote_state, lacking):
        raise remote_state.moved()
    listed = remote_state.save
    state = {**(listed.files if listed else {}), **found.blobs}
    files = {path: blob for path, blob in state.items() if blob and history.has(blob)}
    if listed and files == listed.files:
        own = listed.pair in history.lineage
        return snapshot.add_save(
            campaign, listed, "remote", device=remote_state.device(listed.pair), own=own, protected=True
        )
    return snapshot.add_draft(
        campaign, files, remote_state.data, "replaced-on-remote", protected=True, device=""
    )


def _from_remote(remote_state: RemoteState, path: str, blob: Blob) -> bytes | None:
    data = None
    for opened, _ in remote_state.open_records.values():
        if data is None and blob in opened.blobs:
            with suppress(Damaged):
                data = opened.read(blob)
    if data is None:
        data = _get(remote_state.campaign.connection, path, blob)
    return data if data is not None and blob_of(data) == blob else None


def _from_records(remote_state: RemoteState, blob: Blob) -> bytes | None:
    for opened in remote_files.all_records(remote_state):
        if blob in opened.blobs:
            with suppress(Damaged):
                return opened.read(blob)
    return None


def _batches(wanted: list[tuple[str, Blob]]) -> Iterable[list[tuple[str, Blob]]]:
    """Split files into batches that fit in memory, so that history is never locked during a download."""
    start = 0
    while start < len(wanted):
        batch, size = list[tuple[str, Blob]](), 0
        for item in islice(wanted, start, start + _BATCH_FILES):
            if batch and size + item[1].size > _BATCH_BYTES:
                break
            batch.append(item)
            size += item[1].size
        start += len(batch)
        yield batch


def _get(connection: Connection, path: str, blob: Blob) -> bytes | None:
    try:
        return connection.get(path, blob.size)
    except Held:  # a folder may have the name still, or already
        if (item := connection.remote.stat(path)) and item.is_dir:
            return None
        raise
