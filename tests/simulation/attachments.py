"""What the folders really held, noted as it happens, to check what qfsyncd does with attachments."""

from collections import defaultdict
from contextlib import contextmanager
from unittest.mock import patch

from qfsyncd.sync import restore
from qfsyncd.sync.attachments import remote
from tests.simulation.player import MANIFEST, PICTURES, Disk, listing_of, sha
from tests.simulation.scheduler import Violation


class Turn:
    """The pictures that a turn may list.

    They are listed some time after the turn is saved, so whatever the folder held until then will do.
    So will a picture of the save before, which may not have arrived, unless it was drawn over here.
    """

    def __init__(self, device, parent, held, drawn_over=()):
        self.device, self.parent, self.drawn_over = device, parent, drawn_over
        self.at_first, self.states, self.is_listed = held, [held], False


class Attachments:
    def __init__(self, world, start):
        self._world = world
        self.verified = set()  # (path, bytes) that a folder held while `status` said `synced`
        self._turns, self._rewinds = {}, {}  # by save ID. A rewind maps to the save whose media it has.
        self._from_drafts = {}  # the pictures of each save that a draft's restore made, by save ID
        self._drawn_over = defaultdict(set)  # (path, bytes), by device and the save that it had
        self._wholes = defaultdict(set)  # what each cut-off picture was cut from
        self._changes = defaultdict(list)  # who changed an attachment, by device
        self._kept = defaultdict(set)  # the hashes that each device's store has had
        self._displaced = set()  # (device, path, bytes) that qfsyncd took out of a folder
        for name, files in start.histories.items():
            self._kept[name] = {path.name for path in files if path.parent.suffix == ".blobs"}
        for save_id in start.saves:
            self._turns[save_id] = Turn(None, None, _media(start.folders["A"]))
            self._turns[save_id].is_listed = True

    # Watching

    def saved(self, device, save_id, parent):
        turn = Turn(device, parent, _media(device.disk.attachments()), self._drawn_over[device, parent])
        self._turns.setdefault(save_id, turn)

    def game_writes(self, device, path, data):
        old, (_, snapshot) = device.disk.get(path), listing_of(device.disk.get(MANIFEST) or _NO_SAVE)
        if old and data and old.startswith(data):
            self._wholes[data].add(old)
        else:
            self._drawn_over[device, snapshot["saveId"]].add((path, old))

    def changed(self, device):
        self._changes[device].append(self._world.scheduler.current)
        for turn in self._unlisted(device):
            turn.states.append(_media(device.disk.attachments()))

    def restored_draft(self, device, made):
        """Another device may make this very save with other pictures, since its ID does not cover them."""
        self._from_drafts[made.save_id] = _media(device.disk.attachments())

    def stored(self, device, name):
        self._kept[device.name].add(name)

    @contextmanager
    def saving(self, device):
        """By the end of a `save`, the turns from before it have their listings."""
        before = self._unlisted(device)
        yield
        for turn in before:
            turn.is_listed = True

    def shown_synced(self, device):
        for path, data in device.disk.attachments().items():
            if sha(data) not in device.cloud.attachments_seen:
                raise Violation(f"{device.name} says synced, but has not verified {path} on the remote")
            self.verified.add((path, data))
            self._world.counts["attachments verified"] += 1

    def judge_overwrite(self, device, path, old):
        if device.stored(sha(old)) != old:
            raise Violation(f"{device.name} replaced {path}, and history lacks that version")
        self._displaced.add((device, path, old))

    @contextmanager
    def rewinding(self, device, campaign):
        """Give a function to call after a restore or a resolve, with its target and the new revision."""
        before, changes, told = device.disk.attachments(), len(self._changes[device]), []
        logs = device.cloud.visible_logs()

        def check(target, made, *, is_resolve=False):
            turn = self._turns.get(target.save_id)
            is_listed = (
                campaign.history.attachments.files(target) is not None
                or (turn and turn.device is device and turn.is_listed)
                or (is_resolve and self._world.scheduler.calm and target.save_id.encode() in logs)
            )
            if is_listed and made.save_id != target.save_id and "save-predates-listings" not in told:
                self._rewinds[made.save_id] = target.save_id
            if set(self._changes[device][changes:]) - {self._world.scheduler.current}:
                return
            after = device.disk.attachments()
            if any(after.get(path) != before[path] for path in before.keys() - _media(before).keys()):
                raise Violation(f"{device.name} went back, and changed one of the player's own files")
            if is_listed and not ("save-predates-listings" in told and not self._world.scheduler.calm):
                named = self._unobtainable(device, campaign) if "attachments-not-put-back" in told else ()
                self._require_media_of(target.save_id, after, device.name, except_for=named)
                self._world.counts["rewinds that changed pictures"] += before != after

        with patch.object(campaign, "tell", lambda problem: told.append(problem.code)):
            yield check

    # Checking

    def check_remote_alone(self, newcomer, *, is_mended=False):
        """A new device can have every version that was verified. Until the devices have had a chance to
        mend it, the remote may lack what somebody else overwrote there.
        """
        world, history = self._world, newcomer.history
        for path, data in sorted(self.verified):
            holders = [device for device in world.devices if not device.is_lost and device.stored(sha(data))]
            if sha(data) in world.overwritten and not (is_mended and holders):
                continue
            named = [change.version for change in history.attachments.changes(path) if change.version]
            version = next((version for version in named if version.sha256 == sha(data)), None)
            if not version or remote.fetch(newcomer, {path: version}):
                raise Violation(f"a verified version of {path} cannot be had from the remote alone")
            assert b"".join(history.blobs.read(version)) == data
            world.counts["versions had from the remote alone"] += 1

    def check_copies(self, newcomer):
        """Once all are in step, a new device restores each save with its pictures."""
        world = self._world
        for entry in newcomer.history.entries():
            turn, listed = self._turns.get(entry.save_id), newcomer.history.attachments.files(entry)
            if listed is None:
                if turn and turn.is_listed and not (turn.device and turn.device.is_lost):
                    raise Violation(f"the remote does not say which pictures revision {entry.revision} had")
                continue
            copy = restore.restore_to(newcomer, entry, newcomer.root.with_name(f"copy-{entry.seq}"))
            left = [device for device in world.devices if not device.is_lost]
            gone = [path for path, blob in listed.items() if not any(one.stored(blob.sha256) for one in left)]
            self._require_media_of(entry.save_id, Disk(copy).attachments(), "a new device", except_for=gone)
            world.counts["saves restored with their pictures"] += 1

    def check_history(self, device):
        """No version has left the store, and a change names each whole one that qfsyncd displaced."""
        for name in self._kept[device.name]:
            if sha(device.stored(name)) != name:
                raise Violation(f"{device.name} lost a version that history had kept")
        for _, path, data in (row for row in self._displaced if row[0] is device):
            if sha(data) not in _named(device, path) and not self._wholes[data]:
                raise Violation(f"{device.name} replaced {path}, and no change names that version")

    def check_story(self, device):
        """A picture that came with a turn is gone from its name once that turn is set aside."""
        present = listing_of(device.disk.get(MANIFEST))[1]["saveId"]
        story = self._world.stories.story(present)
        for path, data in _media(device.disk.attachments()).items():
            came_with = [key for key, turn in self._turns.items() if turn.at_first.get(path) == data]
            if not story.isdisjoint(came_with) or self._may_list(present, path, data):
                continue
            if not all(self._went_with_its_device(key, device) for key in came_with):
                raise Violation(f"{device.name} ends with {path} from a turn that was set aside")

    def _went_with_its_device(self, save_id, survivor):
        """Whether a turn was lost before it got here. Nobody set it aside, so a picture sent ahead stays."""
        maker = self._turns[save_id].device
        if not (maker and maker.is_lost):
            return False
        return all(entry.save_id != save_id for entry in survivor.campaign("command").history.entries())

    def obtainable(self, files):
        """Leave out each path whose present version went with its device. Every folder keeps what it has."""
        left = [device for device in self._world.devices if not device.is_lost]
        lost = set().union(*(self._kept[one.name] for one in self._world.devices if one.is_lost))
        lost -= set(left[0].cloud.hashes.values()).union(*(self._kept[one.name] for one in left))
        heads = left[0].campaign("command").history.attachments.heads() if lost else {}
        gone = {path for path, (head, *_) in heads.items() if head.version and head.version.sha256 in lost}
        return {path: data for path, data in files.items() if path not in gone}

    def is_abandoned(self, device, path, data):
        """Whether this is an own file that a device uploaded, and was lost before the log named it.

        Nobody can tell it from a stranger's file, so it must be left alone.
        """
        lost = (one for one in self._world.devices if one.is_lost)
        was_theirs = any(sha(data) in self._kept[one.name] for one in lost)
        return was_theirs and not path.startswith(PICTURES) and sha(data) not in _named(device, path)

    def _require_media_of(self, save_id, found, who, except_for):
        paths = {path for turn in self._turns.values() for state in turn.states for path in state}
        for path in sorted({*paths, *_media(found)} - set(except_for)):
            if not self._may_list(save_id, path, found.get(path)):
                raise Violation(f"{who} got other pictures than the save had: {path} is {found.get(path)}")

    def _may_list(self, save_id, path, data):
        if save_id in self._rewinds:
            if save_id in self._from_drafts and self._from_drafts[save_id].get(path) == data:
                return True
            return self._may_list(self._rewinds[save_id], path, data)
        if not (turn := self._turns.get(save_id)):
            return True  # the cloud game's, or a rewind to a save whose listing had not arrived
        held = {state.get(path) for state in turn.states}
        if data in held or any(data in self._wholes[one] for one in held):
            return True
        first = turn.at_first.get(path)
        if first and held != {first} and sha(first) not in _named(turn.device, path):
            return True  # it was drawn over before it could be kept
        # A picture that was deleted and drawn again before anybody looked seems merely drawn over later.
        is_unseen_deletion = not first and held != {None} and not _names_deletion(turn.device, path)
        is_carried = turn.parent and (is_unseen_deletion or (path, data) not in turn.drawn_over)
        return bool(is_carried) and self._may_list(turn.parent, path, data)

    def _unlisted(self, device):
        return [turn for turn in self._turns.values() if turn.device is device and not turn.is_listed]

    def _unobtainable(self, device, campaign):
        """The paths whose wanted version is neither here nor, with no faults, on the remote."""
        there = set(device.cloud.hashes.values()) if self._world.scheduler.calm else ()
        return [
            path
            for path, change in campaign.history.attachments.wanted().items()
            if change.version and change.version.sha256 not in there
        ]


_NO_SAVE = b'{"storage": {"snapshot": {"saveId": null, "files": {}}}}'


def _named(device, path):
    """The hashes of the versions of `path` that this device's history names."""
    changes = device.campaign("command").history.attachments.changes(path)
    return {change.version.sha256 for change in changes if change.version}


def _names_deletion(device, path):
    return any(not change.version for change in device.campaign("command").history.attachments.changes(path))


def _media(files):
    return {path: data for path, data in files.items() if path.startswith(PICTURES)}
