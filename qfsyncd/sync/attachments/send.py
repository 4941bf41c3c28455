"""The exchange's way out. Bytes go first, and the log names a version only once the remote has it."""

from contextlib import suppress

from qfsyncd.problems import File, Invalid, Problem
from qfsyncd.saveset import manifest, paths
from qfsyncd.saveset.attachments import Change, Listing
from qfsyncd.saveset.identity import Blob
from qfsyncd.sync.attachments import log, policy
from qfsyncd.sync.attachments.remote import BLOBS, blob_path
from qfsyncd.sync.attachments.round import Round
from qfsyncd.sync.cache import once
from qfsyncd.sync.connection import upgrade_marker
from qfsyncd.sync.packs.index import known_choice
from qfsyncd.sync.remote_files import Originals


def _by_id(listings: list[Listing]) -> dict[str, Listing]:
    """Return the listings of saves. Those of drafts stay on the device."""
    return {one.id: one for one in listings if one.save}


class Sender:
    def __init__(self, run: Round, *, may_write: bool, is_apart: bool, is_audit: bool) -> None:
        """While saves are in conflict we are apart, and write only blobs and listings.

        An audit looks at every file, and not only at those that may differ.
        """
        self.run, self.campaign, self.store = run, run.campaign, run.store
        self.may_write, self.is_apart, self.is_audit = may_write, is_apart, is_audit
        self.keeps_past = not known_choice(self.campaign).is_off
        self.unsent = {change.path for key, change in run.changes.items() if key not in run.published}
        self.tables = self.campaign.history.attachments
        if run.state.sends_own_files:
            self.listings = _by_id(self.tables.unsent_listings())
        else:
            self.listings = policy.without_own_files(_by_id(self.tables.listings()), run.published)
        self.done: set[str] = set()  # paths whose changes may be published

    def send(self) -> None:
        run = self.run
        names = sorted(filter(self._needs_look, run.graph), key=self._size)
        has_news = names or self.listings.keys() - run.published
        if self.may_write and has_news and (self.is_audit or not run.published):
            upgrade_marker(self.campaign.connection, self.campaign.link_state().folder_ref)
        if self.may_write:
            strays = [path for path in run.blobs if len(path) != len(BLOBS) + 65]
            run.each(self._file_away, strays)
        # Removals go first: a renamed file is then a copy from `blobs/`, and its old name is free.
        run.each(self._send, [path for path in names if not run.wanted(path)])
        small = [path for path in names if 0 <= self._size(path) < policy.LARGE_BYTES]
        run.each(self._send, small, "Sending", at_once=self._copies_at_once(small))
        self._publish()  # so that no picture waits for a video
        if large := [path for path in names if self._size(path) >= policy.LARGE_BYTES]:
            run.each(self._send, large, "Sending")
            self._publish()
        if self.may_write and not self.is_apart:
            self._archive_conflict_copies()
            if not self.keeps_past and names:
                self._remove_past()

    def _size(self, path: str) -> int:
        return wanted.size if (wanted := self.run.wanted(path)) else -1

    def _copies_at_once(self, names: list[str]) -> int:
        """Only new files go together: a replaced one may take its folder along, and twins share a name."""
        due = [path for path in names if self.store.last_seen(path) != self.run.wanted(path)]
        return (
            1
            if not due or self._twins or any(map(self.store.last_seen, due))
            else self.run.copies_at_once(due)
        )

    def _needs_look(self, path: str) -> bool:
        run = self.run
        if not (run.state.sends_own_files or paths.is_media(path)):
            return False
        is_unsettled = path in self.unsent or path in run.state.waits
        return self.is_audit or is_unsettled or self.store.last_seen(path) != run.wanted(path)

    def _send(self, path: str) -> None:
        """Put a path's present version at its name, and see that the remote has the others that we hold."""
        is_right = not self.is_apart and self._put_present(path)
        if self._put_earlier(path, is_right) and is_right:
            self.done.add(path)
        elif (before := self.run.state.waits.get(path)) and before.cause == "failed":
            self.run.waits[path] = before  # it was not tried, so its backoff goes on

    def _put_present(self, path: str) -> bool:
        """Return whether nothing about the remote's file stands in the way of publishing its changes."""
        run, store, wanted = self.run, self.store, self.run.wanted(path)
        if self.is_audit and not (
            wanted or path in run.files or store.last_seen(path) or path in self.unsent
        ):
            return True
        if (twin := self._twins.get(path)) and self._is_folded(path):
            run.wait(path, "skipped", Problem.of("media-names-fold", twin=File(twin)))
            return False
        is_news = run.present[path][0].id not in run.published
        found = store.look(path)
        # Another version of the same size may be there if ours seems sent already, or another's seems unsent.
        if found and wanted and found.size == wanted.size and (found == wanted) == is_news:
            found = store.look(path, trusts_size=False)
        if found == wanted:
            return True
        is_archived = bool(wanted and not is_news and store.look(blob_path(wanted)) == wanted)
        copy = policy.Copy(
            wanted,
            found,
            is_news=is_news,
            is_known=bool(found and run.is_known(path, found)),
            can_supply=bool(wanted and (self.campaign.history.blobs.has(wanted) or store.has(wanted))),
            # An archived file may be one that another device is replacing just now.
            may_be_on_its_way=self._must_wait(path, is_archived),
        )
        match action := policy.decide(copy):
            case "nothing":
                return True
            case "arriving":
                run.wait(path, "arriving")
                return True
            case _ if action == "wait" or not self.may_write:
                if not is_news:
                    run.wait(path, "unmended")
                return False
            case _ if self._is_listed_otherwise(path, wanted):
                run.wait(path, "listed")
                return False
        if not wanted:
            store.archive(path)
            return True
        if not found:
            store.supply(path, wanted, path)
        elif (old := store.replace(path, wanted)) and (action == "mend" or old not in run.versions(path)):
            run.note(path, Problem.of("media-mended-on-remote", file=File(path), kept=blob_path(old)))
        run.carried.sent.append(path)
        return True

    def _put_earlier(self, path: str, is_right: bool) -> bool:
        """Send to `blobs/` each version that we hold and the remote lacks. Return whether none is left."""
        run, store = self.run, self.store
        news = {change.version for change in run.graph[path] if change.id not in run.published}
        is_complete = True
        if self.is_apart:
            store.look(path)
        for version in sorted(run.versions(path) if self.keeps_past else self._in_use(path)):
            target = blob_path(version)
            if version == store.last_seen(path):
                continue
            if not self.campaign.history.blobs.has(version):
                if store.is_deep and store.look(target) != version and not store.has(version):
                    run.wait(path, "unread", Problem.of("media-blob-missing", campaign=self.campaign.name))
                continue
            if version == run.wanted(path) and not (is_right or self.is_apart):
                continue  # it goes to its own name, and once only
            if store.has(version) and not (self.is_audit and store.last_seen(target)):
                continue
            if (found := store.look(target)) == version:
                continue
            if not self.may_write or (version not in news and self._must_wait(path, is_archived=False)):
                is_complete = False
                if version not in news:
                    run.wait(path, "unmended")
                continue
            if found:
                store.archive(target)
            store.supply(target, version, path)
            run.carried.sent.append(path)
        return is_complete

    def _in_use(self, path: str) -> set[Blob]:
        """Return a path's present versions, and the folder's while what replaces that cannot be had."""
        versions = [head.version for head in self.run.present[path]]
        if self._is_awaited(path):
            versions += [row.version for row in self.tables.index([path]).values()]
        return set(filter(None, versions))

    def _is_awaited(self, path: str) -> bool:
        """Return whether only another device has a path's present version."""
        wanted = self.run.wanted(path)
        return bool(wanted and not (self.store.has(wanted) or self.campaign.history.blobs.has(wanted)))

    def _must_wait(self, path: str, is_archived: bool) -> bool:
        run = self.run
        may_be_late = run.unasked and (self.campaign.connection.is_local or is_archived)
        has_failed = path in run.state.waits and run.state.waits[path].cause == "failed"
        return may_be_late and not (
            has_failed or run.has_waited(path, self.campaign.settings.not_whole_seconds)
        )

    def _publish(self) -> None:
        run = self.run
        if not self.may_write:
            return
        items: dict[str, Change | Listing] = {**run.changes, **self.listings}
        new = {
            key: item
            for key, item in items.items()
            if key not in run.published and (isinstance(item, Listing) or item.path in self.done)
        }
        if new:
            # Those that stand in for listings with own files are new to history too.
            self.tables.add_listings(one for one in new.values() if isinstance(one, Listing))
            log.publish(self.campaign, new)
            run.published.update(new)
            log.merge(self.campaign, items | _by_id(self.tables.listings()))

    def _file_away(self, stray: str) -> None:
        """Name a blob whose move was cut off, or that a carrier renamed. It may be another device's."""
        if self.run.unasked and not self.run.has_waited(stray, self.campaign.settings.not_whole_seconds):
            self.run.wait(stray, "stray")
        else:
            self.store.file_away(stray)

    def _archive_conflict_copies(self) -> None:
        run, originals = self.run, Originals(self.run.graph)

        def one(path: str) -> None:
            sizes = {version.size for other in originals.of(path) for version in run.versions(other)}
            found = self.store.look(path) if run.files[path].size in sizes else None
            if found and run.original_of(path, found, originals):
                self.store.archive(path)

        run.each(one, [path for path, item in run.files.items() if originals.of(path) and not item.oddity])

    def _remove_past(self) -> None:
        """For `link --no-history`: remove the earlier versions from `blobs/`, once this device holds them."""
        run, store, blobs = self.run, self.store, self.campaign.history.blobs
        run.list_blobs()
        past = {blob_path(change.version): change for change in run.changes.values() if change.version}
        for path, rivals in run.present.items():
            for head in rivals:
                if head.version and head.version != store.last_seen(path):
                    past.pop(blob_path(head.version), None)
            for version in run.versions(path) if self._is_awaited(path) else ():  # some folder still has one
                past.pop(blob_path(version), None)

        def one(place: str) -> None:
            path, version = past[place].path, past[place].version
            if version and (blobs.is_sound(version) or store.download(path, version)):
                store.remove_blob(version)

        run.each(one, sorted(past.keys() & {*run.blobs, *store.verified}))

    @once
    def _twins(self) -> dict[str, str]:
        """Each name that some disks take for an earlier one, with that one."""
        return {name: first for first, name in paths.folding_pairs(filter(self.run.wanted, self.run.graph))}

    def _is_folded(self, path: str) -> bool:
        """Return whether the remote answers to `path` with a file that it spells otherwise."""
        remote = self.campaign.connection.remote
        steps = (step.rpartition("/") for step in (*paths.parents(path), path))
        return bool(remote.stat(path)) and not all(name in remote.list(folder) for folder, _, name in steps)

    @once
    def _complete_saves(self) -> list[manifest.Save]:
        """The remote's save, and ours too, since a push of it may be under way."""
        campaign, kind = self.campaign, self.campaign.kind
        saves = [campaign.saved(campaign.local().latest_stored)]
        data = campaign.connection.get(kind.manifest_name, manifest.MAX_MANIFEST_BYTES)
        with suppress(Invalid):  # the push tells of it
            saves.append(manifest.read_save(data or b"", kind.classify, kind.manifest_name, saves[0]))
        return [save for save in saves if save and save.media]

    def _is_listed_otherwise(self, path: str, wanted: Blob | None) -> bool:
        is_replaced = paths.is_media(path) and len(self.run.graph[path]) > 1
        return is_replaced and any(save.media.get(path, wanted) != wanted for save in self._complete_saves)
