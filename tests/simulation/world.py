"""One schedule from start to end, and the stand-ins that put the real code under the scheduler."""

import os
import random
import re
import shutil
import tempfile
from collections import Counter
from contextlib import ExitStack, nullcontext, suppress
from functools import partial
from itertools import cycle
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

from qfsyncd import campaigns, system
from qfsyncd.campaigns.campaign_mode import kind as quests
from qfsyncd.campaigns.folder import Folder
from qfsyncd.campaigns.questforge import changes, rules
from qfsyncd.config import CampaignConfig, Settings
from qfsyncd.history import database
from qfsyncd.history.database import Database
from qfsyncd.history.remote_attachments import ExchangeState
from qfsyncd.home import Home
from qfsyncd.registry import clone
from qfsyncd.saveset import pack
from qfsyncd.sync import campaign, records
from qfsyncd.sync.attachments import policy as attachment_policy
from qfsyncd.sync.connection import MARKER_PATH
from qfsyncd.sync.packs import policy, write
from tests.simulation import device as devices
from tests.simulation.attachments import Attachments
from tests.simulation.carrier import Carrier
from tests.simulation.cloud import Cloud, CloudRemote
from tests.simulation.player import (
    DIRECTORIES,
    MANIFEST,
    OWN_FILES,
    OWN_FOLDER,
    PICTURES,
    QUEST_MANIFEST,
    Disk,
    Player,
    Questing,
    first_files,
    first_quest,
    is_attachment,
    is_played_with,
    listing_of,
    sha,
)
from tests.simulation.scheduler import Actor, Crash, Scheduler, Violation
from tests.simulation.stories import Stories

NAMES = ("A", "B", "C")
_ROUNDS = 6
# What a process remembers of files, and so does not read again.
_PARSED = (quests._parsed, changes._tables, rules._known, campaigns.named("questforge")._valid_states)


class _Start(NamedTuple):
    """An empty remote; three devices in step; one device a turn ahead; or several turns on."""

    remote: dict
    folders: dict
    histories: dict  # by device: each file of its history, by its path in the state folder
    makers: str = ""  # who has played what the others lack
    saves: frozenset = frozenset()  # the IDs that have been on the remote
    is_quest: bool = False
    has_media: bool = False
    is_long: bool = False  # its oldest saves are only in packs


class Failure(AssertionError):
    def __init__(self, seed, cause, trace):
        super().__init__(f"{cause}. Replay it with: python -m tests.simulation --seed {seed}")
        self.seed, self.cause, self.trace = seed, cause, trace


class World:
    """Use as a context manager, then `play` any number of seeds. Each starts from one of `_starts`."""

    def __enter__(self):
        self._stack = ExitStack()
        fast = "/dev/shm" if os.access("/dev/shm", os.W_OK) else None
        self.place = Path(self._stack.enter_context(tempfile.TemporaryDirectory(dir=fast))).resolve()
        self.settings = {
            name: Settings(keep_days=0, keep_saves=2, device_name=name) for name in (*NAMES, "newcomer")
        }
        self.counts = Counter()
        self._stand_in()
        self.stories = Stories(self)
        for watching in self.stories.patches():
            self._stack.enter_context(watching)
        empty = _Start(
            {MARKER_PATH: b'{"format": 1, "id": "cloud"}'}, dict.fromkeys(NAMES, first_files()), {}
        )
        quest = empty._replace(folders=dict.fromkeys(NAMES, first_quest()), is_quest=True)
        painted = first_files() | {f"{PICTURES}/map.png": b"the first map", OWN_FILES[0]: b"the first note"}
        media = empty._replace(folders=dict.fromkeys(NAMES, painted), has_media=True)
        self._starts, self._weights = [empty], [1]
        for start, weight in ((empty, 3.5), (quest, 0.8), (media, 0.8)):
            in_step = self._start_after(start, "ABC", plays="")
            self._starts += [in_step, self._start_after(in_step, "A", plays="A")]
            self._weights += [weight, weight * 0.8]
        long = self._starts[2]
        for _ in range(3):
            long = self._start_after(long, "A", plays="A")
        self._starts.append(self._start_after(long, "BC", plays="")._replace(is_long=True, makers="A"))
        self._weights.append(0.6)
        self.stories.keep_as_start()
        self.counts.clear()
        return self

    def __exit__(self, *_):
        self._stack.close()

    def play(self, seed):
        self.stories.reset()
        self._begin(seed)
        try:
            self.scheduler.run(self._cast())
            self.is_ending = True
            self._calmly(self._check_remote_alone)
            self._calmly(self._converge)
        except (Violation, Exception) as cause:
            raise Failure(seed, f"{type(cause).__name__}: {cause}", self.scheduler.trace) from cause
        finally:
            for device in self.devices:
                device.close()
        scheduler, clouds = self.scheduler, {device.cloud for device in self.devices}
        self.counts.update(
            schedules=1, steps=scheduler.steps, switches=scheduler.switches, crashes=scheduler.crashes
        )
        for cloud in clouds:
            self.counts.update({"remote faults": cloud.faults, "sleeps": cloud.sleeps})
        self.counts.update(quests=int(self.is_quest), carried=int(bool(self.carrier)))
        self.counts["with history off"] += self.is_history_off
        if self.carrier:
            self.counts.update(
                {"deliveries": self.carrier.deliveries, "conflict copies": self.carrier.conflicts}
            )
        return scheduler.trace

    def _start_after(self, start, syncs, plays):
        """After some devices have played and synced with no faults."""
        self._begin(0, start)
        for device in self.devices:
            if not start.histories:  # as `link` does
                linked = ExchangeState(device.entry.remote, sends_own_files=True)
                self._calmly(partial(self._as, device, _link, device, linked))
            if device.name in plays:
                self._calmly(self._player("earlier", device.disk).turn)
            for operation in [("sync",), ("history", "sync")] * (device.name in syncs):
                self._calmly(partial(self._as, device, device.perform, "command", *operation))
            device.close()
        manifests = {
            device: {} if self.is_quest else {MANIFEST: device.disk.get(MANIFEST)} for device in self.devices
        }
        return start._replace(
            remote=self.devices[0].cloud.data,
            folders={
                device.name: device.disk.files() | device.disk.attachments() | manifests[device]
                for device in self.devices
            },
            histories={device.name: _history_files(device.home) for device in self.devices},
            makers=plays,
            saves=frozenset(seen for seen in self.devices[0].cloud.seen if isinstance(seen, str)),
        )

    def _begin(self, seed, start=None):
        rng = self.rng = random.Random(seed)
        self._ids = random.Random(f"{seed} {len(self._starts)}")
        for remembered in _PARSED:
            remembered.clear()
        is_start = start is not None
        carried = not is_start and rng.random() < 0.35
        start = self._start = start or self._choose_start(seed, rng)
        self.scheduler = Scheduler(rng)
        self.is_quest, self.has_media, self.makers = start.is_quest, start.has_media, set(start.makers)
        self.has_cloud_game = self.checks_packs = self.was_rolled_back = self.is_ending = False
        self.was_push_rolled_back = False
        self.attachments = Attachments(self, start)
        self.overwritten = set()  # the hashes of attachments that a race or a backup took off the remote
        seen = {
            (path, sha(data))
            for folder in start.folders.values()
            for path, data in folder.items()
            if start.histories
        }
        manifest = QUEST_MANIFEST if start.is_quest else MANIFEST
        seen |= start.saves
        clouds = [
            Cloud(self.scheduler, start.remote, manifest, seen, carried=carried)
            for _ in NAMES[: 3 if carried else 1]
        ]
        self.carrier = Carrier(self.scheduler, clouds) if carried else None
        self.saves, self.promised, self.last_local_write, self.devices = {}, {}, {}, []
        for name, cloud in zip(NAMES, cycle(clouds)):
            root, home = self.place / name, Home.at(self.place / f"home-{name}")
            self._reset(root, start.folders[name], home, start.histories.get(name))
            kind = "campaign-mode" if start.is_quest else "questforge"
            entry = CampaignConfig(
                name="c", id="c", path=root, kind=kind, remote="simulated:", auto_pull=rng.random() < 0.5
            )
            self.devices.append(devices.Device(name, self, home, entry, cloud))
        self.is_history_off = not is_start and random.Random(f"{seed} history").random() < 0.1
        if self.is_history_off:  # just chosen, so no device knows yet
            clouds[0].put(f"{pack.DIRECTORY}/history-1.off", b'{"format": 1}', 0)

    def _choose_start(self, seed, rng):
        start = rng.choices(self._starts, self._weights)[0]
        # By dice of its own, so that a seed of a quest or a long campaign stays the schedule that it was.
        if start in self._starts[1:3] and random.Random(f"{seed} media").random() < 0.25:
            return next(one for one in self._starts if one.has_media and one.makers == start.makers)
        return start

    def _player(self, name, disk):
        return (Questing if self.is_quest else Player)(name, disk, self.scheduler)

    def _reset(self, root, files, home, history):
        disk = Disk(root)
        for folder in (PICTURES, OWN_FOLDER):
            shutil.rmtree(root / folder, ignore_errors=True)
        for folder in ("", *DIRECTORIES):
            os.makedirs(f"{root}/{folder}", exist_ok=True)
            for entry in os.scandir(f"{root}/{folder}"):
                if entry.is_file() and f"{folder}/{entry.name}".lstrip("/") not in files:
                    os.unlink(entry)
        for path, data in files.items():
            disk.put(path, data)
        shutil.rmtree(home.state / "history", ignore_errors=True)
        for path, data in (history or {}).items():
            (home.state / path).parent.mkdir(parents=True, exist_ok=True)
            (home.state / path).write_bytes(data)

    def _cast(self):
        """Who plays, and what each device does meanwhile."""
        rng, actors = self.rng, []
        busy = rng.sample(self.devices, rng.choice([1, 1, 2, 2, 2, 3]))
        commands = devices.COMMANDS_WITH_ATTACHMENTS if self.has_media else devices.COMMANDS
        for device in busy:
            player = self._player(device.name, device.disk)
            play = player.play if self.has_media else player.turn
            for _ in range(1 + self.has_media):
                if rng.random() < 0.5:  # already played, so that there is something to fight over
                    self.makers.add(device.name)
                    self._calmly(play)
                    if self.carrier and rng.random() < 0.5:  # while the carrier was off
                        self._calmly(partial(self._as, device, device.perform, "command", "sync"))
            if rng.random() < (0.5 if self.has_media else 0.35):
                self.makers.add(device.name)
                actors.append(Actor(f"game {device.name}", partial(_repeat, play, rng.randint(1, 2))))
            daemon = (devices.DAEMON_WITH_ATTACHMENTS, 4) if self.has_media else (devices.DAEMON, 2)
            for process, weights, most in (("command", commands, 3), ("daemon", *daemon)):
                if process == "command" or rng.random() < 0.35:
                    chosen = rng.choices(list(weights), list(weights.values()), k=rng.randint(1, most))
                    actors.append(
                        Actor(f"{device.name} {process}", partial(_operate, device, process, chosen), device)
                    )
        return [*actors, *self._others(busy)]

    def _others(self, busy):
        """The carrier, the cloud game, a backup that is put back, and a thief."""
        rng, cloud = self.rng, self.devices[0].cloud
        if self.carrier:
            yield Actor("carrier", partial(_repeat, self.carrier.run, 1))
        elif rng.random() < 0.3 and MANIFEST in cloud.data:
            self.has_cloud_game = True
            self.makers.add("cloud")
            player = Player("cloud", cloud, self.scheduler)
            play = player.play if self.has_media else player.turn
            yield Actor("cloud game", partial(_repeat, play, rng.randint(1, 2)))
        roll = 1 if self._start.is_long else rng.random()
        if roll < 0.08 and self._start.histories and not self.has_cloud_game:
            yield Actor("backup", partial(_repeat, partial(self._after_a_while, self._roll_back), 1))
        elif roll > (0.8 if self.has_media else 0.9):
            self.checks_packs = True
            if self._start.is_long:
                self.devices[0].promise(self.devices[0].campaign("command"))
            yield Actor(
                "thief", partial(_repeat, partial(self._after_a_while, self._steal, rng.choice(busy)), 1)
            )

    def _after_a_while(self, operation, *arguments):
        self.scheduler.current.asleep_for = self.rng.choice([10, 40, 100, 200, 10**9])
        self.scheduler.give_way()
        self.scheduler.trace.append((self.scheduler.current.name, "STRIKES"))
        operation(*arguments)

    def _roll_back(self):
        """To the start, or to a turn before it."""
        earlier = self._starts[self._starts.index(self._start) - bool(self._start.makers)]
        cloud = self.rng.choice(self.devices).cloud
        # A carrier may have brought the log before the files that it names.
        self.overwritten.update(re.findall("[0-9a-f]{64}", cloud.visible_logs().decode()))
        for path in sorted({path for path, _ in cloud.data.items() ^ earlier.remote.items()}):
            self.was_push_rolled_back |= cloud.is_record_of_running_push(path)
            cloud.put(path, earlier.remote.get(path), self.scheduler.steps)
        self.overwritten |= cloud.attachments_seen
        self.counts["rollbacks"] += 1
        self.was_rolled_back = True

    def _steal(self, device):
        device.is_lost = True
        for actor in self.scheduler.actors:
            actor.killed |= actor.device is device and actor.in_operation
        self.counts["devices lost"] += 1

    def _check_remote_alone(self):
        self._deliver()
        if (self.promised or self.attachments.verified) and not self.is_history_off:
            self.counts["saves had from the remote alone"] += len(self.promised)
            device = self.devices[0]
            # A backup put into one copy removes a record, but not its files that were still on their way.
            may_be_mixed = self.has_cloud_game or (self.was_rolled_back and bool(self.carrier))
            # Nor does it stop a push whose record it removes. With no conditional write, that push cannot
            # keep its next file or its manifest from landing among the backup's files.
            may_be_mixed |= self.was_push_rolled_back
            self._as(device, device.check_remote_alone, self.promised, may_be_mixed)

    def _deliver(self):
        if self.carrier:
            self.carrier.flush()

    def _calmly(self, work):
        self.scheduler.calm = True
        self.scheduler.run([Actor("calm", work)])
        self.scheduler.calm = False

    def _as(self, device, work, *arguments):
        actor = self.scheduler.current
        actor.device, actor.name = device, f"{device.name} afterwards"
        return work(*arguments)

    def _converge(self):
        """With no more faults, the commands that `status` names must bring every device into step."""
        left = [device for device in self.devices if not device.is_lost]
        waiting = self.rng.sample(left, len(left))
        waiting.sort(key=lambda device: not device.disk.written)  # players first, which takes fewer rounds
        for _ in range(_ROUNDS * len(NAMES)):
            if not waiting:
                break
            device = waiting.pop(0)
            before = device.cloud.hashes.get(device.cloud.manifest)
            self._as(device, self._settle, device)
            if device.cloud.hashes.get(device.cloud.manifest) != before:
                waiting += [other for other in left if other is not device and other not in waiting]
        else:
            raise Violation("the devices never came into step")
        if self.has_media:
            self._converge_attachments(left)
        for device in left:
            if self._differing(device):
                raise Violation(f"{device.name} says synced, but differs from the remote")
            self._as(device, device.check_history)

    def _converge_attachments(self, left):
        """`sync`, and `pull` where it is not automatic, must leave the same attachments everywhere."""
        for attempt in range(_ROUNDS):
            self._deliver()
            folders = [self.attachments.obtainable(device.disk.attachments()) for device in left]
            are_alike = all(one == folders[0] for one in folders)
            # A transfer that pulled a rewind is half a cycle. The daemon and `sync` go on to attachments.
            is_round_due = self.was_rolled_back or self.overwritten or any(map(_has_rewind_to_follow, left))
            is_round_due = is_round_due or left != self.devices  # to hear a lost device's last news
            if are_alike and (attempt or not is_round_due) and self._is_as_remote(left[0]):
                break
            for device in left:
                self._deliver()
                if attempt >= 3:  # for a save that never comes
                    device.clock += self.settings[device.name].not_whole_seconds
                for operation in ("sync", *["pull"] * (not device.entry.auto_pull)):
                    self._as(device, device.perform, "command", operation)
        else:
            raise Violation(f"the attachments never came into step: {folders}")
        device = self.rng.choice(left)
        self._as(device, self._settle, device)
        self._as(device, device.perform, "command", "compact")
        self.attachments.check_story(device)
        if not self.is_history_off:
            with device.cloned() as newcomer:
                if self.attachments.obtainable(Disk(newcomer.root).attachments()) != folders[0]:
                    raise Violation("a clone has other attachments than the devices")
                self.attachments.check_remote_alone(newcomer, is_mended=True)
                self.attachments.check_copies(newcomer)

    def _is_as_remote(self, device):
        """The remote may also hold files that no change names, such as a carrier's copies."""
        held, there = map(self.attachments.obtainable, (device.disk.attachments(), device.cloud.data))
        return all(
            there.get(path) == held.get(path) or self.attachments.is_abandoned(device, path, there.get(path))
            for path in {*held, *filter(is_played_with, there)}
        )

    def _settle(self, device):
        device.perform("command", "transfer", "idle")
        for attempt in range(_ROUNDS + 2):
            self._deliver()
            report = device.perform("command", "status")
            if report["state"] == "pending" and self.has_media and attempt >= 3:
                device.clock += self.settings[device.name].not_whole_seconds  # for a file that never comes
            if report["state"] != "synced":
                device.follow_advice(report)
            elif self._game_left_files(device):  # a push checks what it changes, and the audit the rest
                device.perform("command", "transfer", "idle")
            else:
                return
        raise Violation(f"{device.name} stays {report['state']}: {report['reason']}")

    def _game_left_files(self, device):
        return any(
            device.cloud.changed.get(path, (0, "start"))[1] is None for path in self._differing(device)
        )

    def _differing(self, device):
        paths = {path for path, _ in device.cloud.files().items() ^ device.disk.files().items()}
        if not self.was_rolled_back:
            return paths
        # A backup can leave a carrier's copies from a save that nobody knows. Those are rightly kept.
        stem, kind = device.cloud.manifest.removesuffix(".json"), campaigns.named(device.entry.kind)
        return {path for path in paths if not (path.startswith(stem) or kind.classify(path) == "excluded")}

    def _stand_in(self):
        rename, remove, exchange, merge = system.rename, system.remove, system.exchange, write.merge
        write_temporary, read, transaction = system.write_temporary, Folder.read, Database.transaction
        scandir, put = system.scandir, Disk.put

        def in_folder(place):
            device = self.scheduler.current.device
            path = system.relative(str(place), device.disk.root)
            return None if not path or "/." in f"/{path}" else path

        def changing(real, *places):
            path, device = in_folder(places[-1]), self.scheduler.current.device
            before = device.disk.get(path) if path and is_attachment(path) else None
            self.scheduler.point(f"{real.__name__} {path or 'another file'}")
            if path:
                staged = places[0].read_bytes() if len(places) > 1 else None
                if path != MANIFEST or (path, sha(staged)) not in device.disk.written:
                    device.judge_overwrite(path, staged, before)
                self.last_local_write[device.name] = self.scheduler.steps
            if path and len(places) > 1:
                device.disk.stamp(places[0])
            try:
                result = real(*places)
            finally:  # `rename_new` can crash after the file has its new name
                if path and is_attachment(path):
                    self.attachments.changed(device)
            if len(places) > 1 and places[1].parent == device.home.state / devices.BLOBS:
                self.attachments.stored(device, places[1].name)
            return result

        def game_writing(disk, path, data, *arguments, **options):
            """Tell `attachments` of each picture and each turn, at the moment when it is written."""
            device = next((one for one in self.devices if one.disk is disk), None) if self.has_media else None
            if device and is_attachment(path):
                self.attachments.game_writes(device, path, data)
            put(disk, path, data, *arguments, **options)
            if device and is_attachment(path):
                self.attachments.changed(device)
            elif device and path == MANIFEST and options.get("atomic"):
                snapshot = listing_of(data)[1]
                self.attachments.saved(device, snapshot["saveId"], snapshot["parentSaveId"])

        def writing(*arguments, **options):
            self.scheduler.point("stage a file")
            return write_temporary(*arguments, **options)

        def reading(folder, path, *arguments):
            self.scheduler.point(f"reads {path}", games_only=True)
            data = self.scheduler.current.seen["local", path] = read(folder, path, *arguments)
            return data

        def transacting(database, *, write=False):
            if write and not database._depth:
                self.scheduler.point("history write")
            return transaction(database, write=write)

        def counted_merge(pack_index):
            before = len(pack_index.seen)
            merge(pack_index)
            self.counts["merges"] += len(pack_index.seen) < before

        def scanning(directory):
            """A real folder's order depends on the schedules that came before."""
            with scandir(directory) as entries:
                return nullcontext(sorted(entries, key=attrgetter("name")))

        def clock():
            return self.scheduler.current.device.clock

        for owner, name, value in (
            (system, "rename", partial(changing, rename)),
            (system, "rename_new", partial(changing, system.rename_new)),
            (Disk, "put", game_writing),
            (database, "_inode", lambda path: 1),  # no schedule replaces an open history, so spare the check
            (system, "remove", partial(changing, remove)),
            (system, "exchange", partial(changing, exchange)),
            (system, "write_temporary", writing),
            (system, "locked", lambda path, wait=True: self.scheduler.locked(path)),
            (system, "scandir", scanning),
            (os, "urandom", lambda size: self._ids.randbytes(size)),
            (system, "elapsed", clock),
            (system, "now", lambda: self.scheduler.current.device.now()),
            (system, "is_settled", lambda stat: True),
            (system, "sync_directory", lambda path: None),  # power loss is tested from a trace, not here
            (Folder, "read", reading),
            (Database, "transaction", transacting),
            (campaign, "open_remote", lambda *_: CloudRemote(self)),
            (clone, "open_remote", lambda *_: CloudRemote(self)),
            (records, "KEPT_RECORDS", 2),  # so that short schedules roll up and remove records too
            (policy, "_FAN_IN", 2),
            (attachment_policy, "_MAX_SMALL_FILES", 4),
            (policy, "MOST_DEPENDENT", 3),
            (write, "merge", counted_merge),
        ):
            self._stack.enter_context(patch.object(owner, name, value))


def _history_files(home):
    files = (path for path in (home.state / "history").rglob("*") if path.is_file())
    return {path.relative_to(home.state): path.read_bytes() for path in files}


def _has_rewind_to_follow(device):
    history = device.campaign("command").history
    return bool(history.packs.operations(history.remote_attachments.state(device.entry.remote).followed))


def _link(device, state):
    device.campaign("command").history.remote_attachments.reset(state)


def _repeat(turn, times):
    with suppress(Crash):  # only thrown at a game once the run is over
        for _ in range(times):
            turn()


def _operate(device, process, operations):
    for operation in operations:
        if not (device.world.scheduler.over or device.is_lost):
            device.perform(process, operation)
