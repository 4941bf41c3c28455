"""Saving, syncing, going back, and upkeep of what is saved."""

import threading
from contextlib import suppress
from pathlib import Path

from qfsyncd import client
from qfsyncd.api.session import Done, Session
from qfsyncd.history.entry import Entry
from qfsyncd.problems import FAILURES
from qfsyncd.registry import moving, reports
from qfsyncd.saveset.manifest import Save
from qfsyncd.sync import archive, compact, cycle, pull, resolve, restore, save, verify
from qfsyncd.sync.attachments.exchange import allow_own_files
from qfsyncd.sync.campaign import real_path
from qfsyncd.sync.compact import Compacted
from qfsyncd.sync.cycle import Synced
from qfsyncd.sync.packs.exchange import take_announcement
from qfsyncd.sync.report import Shown
from qfsyncd.sync.resolve import Resolved, Side
from qfsyncd.sync.restore import Undoable
from qfsyncd.sync.verify import Verified
from qfsyncd.sync.worktree import read_worktree
from qfsyncd.timeline import log, names

_NOTE_SECONDS = 10


class Saves(Session):
    def save(
        self, campaign: str | None = None, *, force: bool = False, shown: Shown | None = None
    ) -> Done[Entry | None]:
        """Save the folder now. The result is the new save, if anything had changed."""
        with self._changing(campaign) as opened:
            return Done(save.save(opened, force=force, shown=shown), reports.of_campaign(opened))

    def sync(self, campaign: str | None = None) -> Done[Synced]:
        """Save, then push; or pull, where the user gave standing consent."""
        with self._changing(campaign) as opened:
            synced = cycle.sync(opened)
            if moving.is_unfinished(opened) and not client.wake(self.home, opened.name):  # a daemon does this
                self._follow_up_move(opened.name)
            if self._tell and (announcement := take_announcement(opened)):
                opened.tell(announcement)
            return Done(synced, reports.of_campaign(opened), synced.media)

    def send_own_files(self, campaign: str | None = None) -> Done[Synced]:
        """Agree that the player's own files go to a remote that an earlier release linked, and sync."""
        with self._changing(campaign) as opened:
            allow_own_files(opened)
        return self.sync(campaign)

    def pull(self, campaign: str | None = None, *, shown: Shown | None = None) -> Done[Entry | None]:
        """Take the remote's newer save. The result is that save, if there was one."""
        with self._changing(campaign) as opened:
            pulled = pull.pull(opened, shown=shown)
            carried = cycle.after_pull(opened)
            if carried.failure:
                raise carried.failure
            return Done(pulled, reports.of_campaign(opened), carried)

    def resolve(self, campaign: str | None, keep: Side, *, shown: Shown | None = None) -> Done[Resolved]:
        """End a conflict by keeping one side, and push. The other stays in history."""
        with self._changing(campaign) as opened:
            resolved = resolve.resolve(opened, keep, shown=shown)
            carried = cycle.after_resolve(opened)
            return Done(resolved, reports.of_campaign(opened), carried, can_undo=resolved.made is not None)

    def restore(
        self, campaign: str | None, wanted: str, *, shown: Shown | None = None, file: str | None = None
    ) -> Done[tuple[Entry, Entry]]:
        """Go back to an entry, or bring back just its `file`. The result is the entry and the newest save."""
        with self._changing(campaign) as opened:
            reports.refuse_if_renamed(opened)
            entry, present = log.find(opened, wanted), read_worktree(opened)
            last = restore.undoable(opened)
            made = (
                restore.restore(opened, entry, shown=shown)
                if file is None
                else restore.restore_file(
                    opened, entry, names.file_to_restore(opened, entry, file), shown=shown
                )
            )
            now = restore.undoable(opened)
            # Restoring what the folder holds does nothing, and `undo` would take back an earlier step.
            mended = file is None and present is not None and present.changed and bool(present.files)
            acted = (
                now is not None
                and not now.played
                and (mended or last is None or now.step.seq != last.step.seq)
            )
            return Done((entry, made), reports.of_campaign(opened), can_undo=acted)

    def undoable(self, campaign: str | None = None) -> Undoable | None:
        """Return what `undo` would take back, if anything."""
        with self.open(campaign) as opened:
            return restore.undoable(opened)

    def undo(self, campaign: str | None = None, *, shown: Shown | None = None) -> Done[tuple[Entry, Entry]]:
        """Take back the latest restore, resolve or undo. The result is as for `restore`."""
        with self._changing(campaign) as opened:
            reports.refuse_if_renamed(opened)
            return Done(restore.undo(opened, shown=shown), reports.of_campaign(opened), can_undo=True)

    def latest_save_id(self, campaign: str | None = None) -> str | None:
        """Return the newest save's ID, after taking in any save that the game has made since."""
        with self.open(campaign) as opened, opened.lock("folder"):
            save.catch_up(opened)
            tip = opened.local().latest_revision
        return tip.save_id if tip else None

    def poll_in_daemon(self, name: str) -> None:
        """Have the daemon poll a campaign's remote, or poll it here if none runs."""
        if not client.delegate(self.home, "look", {"campaign": name}):
            self._poll_remotes(name)

    def take_in_daemon(self, name: str, shown: Shown | None, keep: Side | None = None) -> None:
        """Have the daemon pull, or with `keep` resolve. With none running, do it here.

        This is for a process with a bare environment, which may not reach the keyring itself.
        """
        order = {"campaign": name, "shown": shown}
        if keep is None:
            if not client.delegate(self.home, "pull", order):
                self.pull(name, shown=shown)
        elif not client.delegate(self.home, "resolve", {**order, "keep": keep}):
            self.resolve(name, keep, shown=shown)

    def verify(self, campaign: str | None = None, *, repair: bool = False) -> Verified:
        """Rehash history and the remote. Damage is in the result, and is not raised."""
        with self._changing(campaign) as opened:
            return verify.verify(opened, repair=repair)

    def compact(self, campaign: str | None = None) -> Compacted:
        with self.open(campaign) as opened:
            return compact.compact(opened)

    def export(self, campaign: str | None, target: Path, *, with_media: bool = False) -> Save:
        """Save, then write the game's portable ZIP."""
        with self._changing(campaign) as opened:
            return archive.export(opened, real_path(target), with_media=with_media)

    def _follow_up_move(self, name: str) -> None:
        """Follow up a move in the old remotes, and wait `_NOTE_SECONDS` at most: an old remote may hang."""

        def leave() -> None:
            with suppress(*FAILURES), self.open(name) as opened:
                moving.follow_up(opened)

        thread = threading.Thread(target=leave, name="notes", daemon=True)
        thread.start()
        thread.join(_NOTE_SECONDS)
