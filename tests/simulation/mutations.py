"""Safety steps, each broken on purpose, to show that the simulation notices."""

from contextlib import contextmanager
from dataclasses import replace
from types import SimpleNamespace
from unittest.mock import patch

import msgspec

from qfsyncd import system
from qfsyncd.saveset import pack, receipts, revision
from qfsyncd.saveset.attachments import Change
from qfsyncd.sync import (
    checkout,
    compact,
    connection,
    policy,
    push,
    remote_files,
    report,
    resolve,
    snapshot,
    status,
)
from qfsyncd.sync.attachments import log, place, progress, rewind
from qfsyncd.sync.attachments.remote import RemoteStore
from qfsyncd.sync.packs.index import PackIndex
from qfsyncd.sync.story import Tree


def manifest_first():
    write_files = push._Push._write_files

    def broken(self, *arguments):
        staged = revision.render(receipts.stage(self.save, receipts.Target("simulated", "cloud"), 0))
        self.connection.put_bytes(self.campaign.kind.manifest_name, staged)
        write_files(self, *arguments)

    return patch.object(push._Push, "_write_files", broken)


def no_check_before_overwriting():
    def unchecked(remote_state, wanted, **_):
        listed = remote_state.save.files if remote_state.save else {}
        return remote_files.Contents(system.elapsed(), {path: listed.get(path) for path in wanted})

    return patch.multiple(remote_files, check=unchecked, audit=unchecked)


@contextmanager
def no_draft_before_a_restore():
    keep_draft = snapshot.keep_draft

    def forgetful(worktree, reason, **options):
        if reason == "before-restore":
            return worktree.campaign.history.entry(worktree.local.latest_stored)
        return keep_draft(worktree, reason, **options)

    # Without the draft, unsaved play would look like a change in mid-restore, which is a second guard.
    with (
        patch.object(snapshot, "keep_draft", forgetful),
        patch.object(checkout, "_require_only_ours", lambda *_: None),
    ):
        yield


def a_check_that_never_expires():
    return patch.object(connection, "CHECK_SECONDS", float("inf"))


@contextmanager
def no_lineage_check():
    with (
        patch.object(policy, "compare", lambda *_: policy.Comparison("ours")),
        patch.object(receipts, "check_data", lambda *_: None),
    ):
        yield


def no_finishing_after_a_crash():
    def forget(campaign):
        campaign.history.sync_state.set_local(replace(campaign.local(), intent=None))

    return patch.object(checkout, "recover", forget)


def status_without_a_scan():
    decide = report.decide_state
    return patch.object(status, "decide_state", lambda facts: decide(replace(facts, changed=False)))


@contextmanager
def conflict_copies_enter_a_resolve():
    with (
        patch.object(remote_files, "_find_conflict_copies", lambda *_: None),
        patch.object(resolve._Resolution, "_is_shown", lambda *_: False),
    ):
        yield


def no_look_before_placing_an_attachment():
    return patch.object(place, "hash_file", lambda target: None)


def replaced_versions_are_not_archived():
    def remove(self, path):
        self._remote.remove(path)
        self._note(path, None)

    return patch.object(RemoteStore, "_set_aside", remove)


def status_ignores_attachments():
    return patch.object(progress, "waiting", lambda *_: [])


def a_merge_of_the_log_keeps_only_heads():
    def encode(file, **options):
        if isinstance(file, log._LogFile):
            replaced = {key for change in file.changes for key in change.replaces}
            file.changes = [change for change in file.changes if change.id not in replaced]
        return msgspec.json.encode(file, **options)

    broken = SimpleNamespace(**vars(msgspec))
    broken.json = SimpleNamespace(encode=encode, decode=msgspec.json.decode)
    return patch.object(log, "msgspec", broken)


def a_restore_leaves_later_pictures():
    targets = rewind.targets

    def broken(*arguments, **options):
        return {path: version for path, version in targets(*arguments, **options).items() if version}

    return patch.object(rewind, "targets", broken)


def a_rewind_replaces_no_change():
    def broken(path, version, replaces, device, time):
        return Change(path, version, (), device, time)

    return patch.object(rewind, "Change", broken)


def compaction_drops_earlier_versions():
    real = compact.compact

    def broken(campaign):
        history = campaign.history
        present = {row.version for row in history.attachments.index().values()}
        for version in set(history.blobs.all()) - present:
            history.blobs.path(version).unlink()
        return real(campaign)

    return patch.object(compact, "compact", broken)


def packs_removed_before_their_merge_is_written():
    upload = PackIndex.upload

    def broken(self, index, frames):
        if index.merges:
            for name in self.opened:
                self.connection.remote.remove(f"{pack.DIRECTORY}/{name}")
        upload(self, index, frames)

    return patch.object(PackIndex, "upload", broken)


def _follows_what_the_folder_had(verb):
    follows = Tree.follows

    def broken(self, pair):
        operation = self.operations.get(pair)
        return operation.was if operation and operation.verb == verb else follows(self, pair)

    return patch.object(Tree, "follows", broken)


def a_restore_sets_nothing_aside():
    return _follows_what_the_folder_had("restore")


def a_resolve_follows_its_own_side():
    return _follows_what_the_folder_had("resolve")
