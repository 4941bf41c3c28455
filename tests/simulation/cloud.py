"""A remote in memory that fails, lags in its listings and loses replies, and watches who overwrites what."""

from pathlib import Path

from qfsyncd.problems import Offline
from qfsyncd.remotes.base import Item, Remote
from qfsyncd.saveset.identity import blob_of
from tests.simulation.player import DIRECTORIES, is_attachment, listing_of, sha
from tests.simulation.scheduler import Violation

CHECK_IS_GOOD_FOR = 10
BLOBS = ".qfsyncd/blobs/"


class Cloud:
    """The store. It is also the cloud-only game's disk."""

    def __init__(self, scheduler, files, manifest, seen, *, carried=False):
        """`seen` is every (path, hash) and save ID that any copy of the remote has had."""
        rng = scheduler.rng
        self.manifest, self.seen = manifest, seen
        self.scheduler = scheduler
        self.data = dict(files)
        self.hashes = {path: sha(data) for path, data in files.items()}
        self.attachments_seen = set(self.hashes.values())  # every hash that this copy has had
        self.changed = {}  # path: (step, who)
        self.hidden_until = {}
        self.gives_hashes = rng.random() < 0.7
        self.failure_rate = rng.choice([0, 0.01, 0.04])
        self.sleep_rate = rng.choice([0, 0.02, 0.06])
        self.lag = 0 if carried else rng.choice([0, 0, 40, 200])
        self.faults = self.sleeps = 0

    def get(self, path):
        return self.data.get(path)

    def files(self):
        return {
            path: data
            for path, data in self.data.items()
            if path != self.manifest and path[0] != "." and not is_attachment(path)
        }

    def visible_logs(self):
        """The bytes of the files that tell of attachments."""
        return b"".join(data for path, data in self.data.items() if path.startswith(".qfsyncd/attachments/"))

    def is_record_of_running_push(self, path):
        """Whether an operation that is still running wrote this record, and no manifest since."""
        step, who = self.changed.get(path, (0, None))
        if not (path.endswith(".save.zip") and who and who.in_operation and step >= who.began):
            return False
        listed_at, lister = self.changed.get(self.manifest, (0, None))
        return not (lister is who and listed_at >= step)

    def put(self, path, data, step, *, atomic=False, who=None):
        if data is None:
            self.data.pop(path, None)
            self.hashes.pop(path, None)
        else:
            if path not in self.data:
                self.hidden_until[path] = step + self.scheduler.rng.randint(0, self.lag)
            self.data[path], self.hashes[path] = data, sha(data)
            self.seen.add((path, self.hashes[path]))
            self.attachments_seen.add(self.hashes[path])
            if path == self.manifest and data:
                self.seen.add(listing_of(data)[1]["saveId"])
        self.changed[path] = step, who


class CloudRemote(Remote):
    provider = "simulated"
    address = "simulated:"
    folder_ref = "cloud"

    def __init__(self, world):
        self._world = world
        self.directory = Path("/simulated") if world.carrier else None

    @property
    def _cloud(self):
        return self._world.scheduler.current.device.cloud

    def prepare(self, *, create):
        self._call("prepare", "", lambda: None)

    def make_directory(self, path):
        self._call("mkdir", path, lambda: None)

    def list(self, directory):
        def listing():
            cloud, scheduler = self._cloud, self._world.scheduler
            folders = (".qfsyncd", *(DIRECTORIES if "game-state.json" in cloud.data else ()))
            items = {} if directory else {name: Item(name, is_dir=True) for name in folders}
            prefix = f"{directory}/" if directory else ""
            for path in [path for path in cloud.data if path.startswith(prefix)]:
                name, below, _ = path.removeprefix(prefix).partition("/")
                if below:
                    items[name] = items.get(name) or Item(prefix + name, is_dir=True)
                elif scheduler.calm or cloud.hidden_until.get(path, 0) <= scheduler.steps:
                    items[name] = self._item(path)
            return items

        return self._call("list", directory, listing)

    def stat(self, path):
        return self._call("stat", path, lambda: self._item(path))

    def read(self, path, sink, limit):
        def reading():
            self._saw(path)
            return self._cloud.data.get(path)

        data = self._call("read", path, reading)
        if data is not None:
            sink.write(data[: limit + 1])
        return data is not None

    def write(self, path, source, size):
        return self._change("write", path, source.read())

    def remove(self, path):
        self._change("remove", path, None)

    def copy(self, source, target):
        return self._relocate("copy", source, target)

    def move(self, source, target):
        return self._relocate("move", source, target)

    def _relocate(self, verb, source, target):
        """The provider's own copy or move, which takes one step."""
        actor = self._world.scheduler.current
        asked_at = actor.device.clock

        def relocating():
            cloud, step = self._cloud, self._world.scheduler.steps
            if (data := cloud.get(source)) is None:
                return False
            self._judge_attachment(actor, target, data, asked_at)
            cloud.put(target, data, step, who=actor)
            if verb == "move":
                cloud.put(source, None, step, who=actor)
            return True

        return self._call(verb, f"{source} to {target}", relocating)

    def _judge_attachment(self, actor, path, data, asked_at):
        """A version may leave its name only if the remote has it under another, or keeps no history."""
        cloud, old = self._cloud, self._cloud.hashes.get(path)
        if old in (None, sha(data)) or list(cloud.hashes.values()).count(old) > 1:
            return
        seen, seen_at = actor.seen.get(("remote", path), (old, asked_at))
        if seen != old and asked_at - seen_at <= CHECK_IS_GOOD_FOR:  # the one gap
            self._world.overwritten.add(old)
        elif not (self._world.is_history_off and actor.device.stored(old)):
            raise Violation(f"{actor.name} destroyed the remote's only copy of {path}")

    def _change(self, verb, path, data):
        actor = self._world.scheduler.current
        asked_at = actor.device.clock

        def changing():
            if is_attachment(path) or path.startswith(BLOBS):
                self._judge_attachment(actor, path, data, asked_at)
            elif path[0] != ".":
                self._judge_overwrite(actor, path, data, asked_at)
            self._cloud.put(path, data, self._world.scheduler.steps, who=actor)
            return self._item(path)

        return self._call(verb, path, changing)

    def _judge_overwrite(self, actor, path, data, asked_at):
        cloud = self._cloud
        old = cloud.data.get(path)
        seen, seen_at = actor.seen.get(("remote", path), (sha(old), asked_at))
        if seen != sha(old):
            # Someone wrote between our last check and our write: the one gap, if that check was recent.
            if asked_at - seen_at > CHECK_IS_GOOD_FOR and old not in (None, data):
                raise Violation(f"{actor.name} overwrote the remote's {path} on a stale check")
        elif path == cloud.manifest:
            pass
        elif old not in (None, data) and not actor.campaign.history.has(blob_of(old)):
            raise Violation(f"{actor.name} overwrote the remote's {path}, and history lacks its bytes")
        if path == cloud.manifest:
            self._judge_manifest(actor, old, data, raced=seen != sha(old))

    def _judge_manifest(self, actor, old, new, raced):
        cloud = self._cloud
        before, snapshot = listing_of(old) if old else ({}, None)
        if (
            snapshot
            and not raced
            and not actor.campaign.history.lineage.at(snapshot["revision"]).count(
                (snapshot["revision"], snapshot["saveId"])
            )
        ):
            raise Violation(f"{actor.name} replaced a save on the remote that it does not descend from")
        for path, listed in listing_of(new)[0].items():
            step, who = cloud.changed.get(path, (0, None))
            interfered = who is not actor and step >= actor.began
            if listed not in (before.get(path), cloud.hashes.get(path)) and not interfered and not raced:
                raise Violation(f"{actor.name} wrote a manifest before its file {path}")

    def _item(self, path):
        cloud = self._cloud
        if cloud.gives_hashes or path not in cloud.data:
            self._saw(path)
        if path not in cloud.data:
            return None
        return Item(path, len(cloud.data[path]), cloud.hashes[path] if cloud.gives_hashes else None, path)

    def _saw(self, path):
        actor = self._world.scheduler.current
        actor.seen["remote", path] = self._cloud.hashes.get(path), actor.device.clock

    def _call(self, verb, path, effect):
        cloud, scheduler = self._cloud, self._world.scheduler
        scheduler.point(f"{verb} {path}")
        if scheduler.calm:
            return effect()
        roll = scheduler.rng.random()
        if roll < cloud.failure_rate / 2:
            self._fail("fails")
        result = effect()
        if roll < cloud.failure_rate:
            self._fail("loses the reply")
        if roll > 1 - cloud.sleep_rate:
            cloud.sleeps += 1
            scheduler.trace.append((scheduler.current.name, "SLEEPS"))
            scheduler.current.device.clock += 3600
            scheduler.sleep()
        return result

    def _fail(self, how):
        self._cloud.faults += 1
        self._world.scheduler.trace.append(("remote", how.upper()))
        raise Offline("remote-folder-missing", remote=f"simulated, which {how}")
