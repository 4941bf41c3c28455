"""The true story of each save, noted as it is made, to check what `status` says about undone turns."""

import json
from collections import defaultdict
from pathlib import Path
from unittest.mock import patch

from qfsyncd.registry import reports
from qfsyncd.saveset import revision
from qfsyncd.sync import checkout, resolve, restore, snapshot, story
from qfsyncd.sync.attachments import rewind
from tests.simulation import player
from tests.simulation.scheduler import Violation


class Stories:
    """It watches what each device does, and reads no deed and no lineage."""

    def __init__(self, world):
        self._world = world
        self._at_start = {}, {}, set()
        self.reset()

    def keep_as_start(self):
        self._at_start = self.follows, self.content, self.played

    def reset(self):
        # By save ID: the save that it follows, and its files and scene. Then each (device, save ID) played.
        self.follows, self.content, self.played = (known.copy() for known in self._at_start)
        self.undone = defaultdict(set)  # by device
        self._pulled, self._under, self._first, self._back_to = set(), {}, {}, {}
        self._folder_saves = set()  # each (device, save ID) that qfsyncd made of changed files
        # By (device, save ID). Two devices that restore equal saves make one ID, each with its own target.
        self._restored = {}
        self._moves = 0

    def patches(self):
        for owner, name, watcher in (
            (player.Player, "_put", self._game_writes),
            (revision, "next_save", self._next_save),
            (snapshot, "add_draft", self._add_draft),
            (rewind, "add_draft", self._add_draft),
            (restore, "rewind_to_entry", self._to_entry),
            (resolve._Resolution, "_apply", self._resolve),
            (checkout, "begin", self._begin),
            (snapshot, "advance", self._advance),
            (reports, "of_campaign", self._status),
        ):
            yield patch.object(owner, name, _around(getattr(owner, name), watcher))

    def story(self, save_id, device=None):
        path = set()
        while save_id and save_id not in path:
            path.add(save_id)
            save_id = self._restored.get((device, save_id)) or self.follows.get(save_id)
        return path

    def _note(self, snapshot, follows):
        self.follows[snapshot["saveId"]] = follows
        self.content[snapshot["saveId"]] = snapshot["files"], snapshot["scene"]

    def _game_writes(self, real, game, path, data, atomic=False):
        if path == player.MANIFEST and atomic:
            snapshot = json.loads(data)["storage"]["snapshot"]
            self._note(snapshot, snapshot["parentSaveId"])
            if isinstance(game.disk, player.Disk) and self._is_new(snapshot["saveId"]):
                self.played.add((Path(game.disk.root), snapshot["saveId"]))
        real(game, path, data, atomic)

    def _is_new(self, save_id):
        return self.content.get(save_id) != self.content.get(self.follows.get(save_id))

    def _next_save(self, real, *arguments, **options):
        made = real(*arguments, **options)
        actor = self._world.scheduler.current
        if self._back_to.get(actor) == made.pair.save_id:
            return made  # restoring the save of an unfinished restore makes it again, with the same target
        self._note(made.snapshot, self._back_to.get(actor, made.parent_id))
        if actor in self._back_to:
            self._restored[Path(options["root"]), made.pair.save_id] = self._back_to[actor]
        if "media" in options:  # only a save of the folder chooses a profile
            self._follow_own_line(made, arguments[0], options.get("also_after"))
            if self._is_new(made.pair.save_id):
                self._folder_saves.add((Path(options["root"]), made.pair.save_id))
            if self._world.has_media:
                self._world.attachments.saved(actor.device, made.pair.save_id, made.parent_id)
        return made

    def _follow_own_line(self, made, document, own_line):
        """If only the manifest went back, a forced save repeats our latest, whatever its parent."""
        listed = document.get("storage", {}).get("snapshot")
        if own_line and listed and listed["revision"] < own_line[-1].revision:
            latest, new = own_line[-1].save_id, made.pair.save_id
            if self.content.get(latest) == self.content[new] != self.content.get(made.parent_id):
                self.follows[new] = latest

    def _add_draft(self, real, campaign, *arguments, **options):
        draft = real(campaign, *arguments, **options)
        head = campaign.history.entry(campaign.local().latest_stored)
        self._under[campaign.root, draft.seq] = head and head.save_id
        return draft

    def _to_entry(self, real, present, entry, *arguments, **options):
        actor = self._world.scheduler.current
        root = present.campaign.root
        # A draft from before a device's first save is a part of that save's turns.
        target = entry.save_id or self._under[root, entry.seq] or self._first.get(root)
        held = (save for save in present.campaign.history.entries() if target and save.save_id == target)
        self._back_to[actor] = next(
            (story.as_shared(present.campaign, save).save_id for save in held), target
        )
        try:
            return real(present, entry, *arguments, **options)
        finally:
            self._back_to.pop(actor, None)

    def _resolve(self, real, resolution, present, made, kept, *arguments):
        """Files that were found on the remote, and are no save's, follow the manifest that lay with them."""
        side = (kept or present.local.latest_revision).save_id
        if self.content.get(side, [None])[0] == made.snapshot["files"]:
            self.follows[made.pair.save_id] = side
        return real(resolution, present, made, kept, *arguments)

    def _begin(self, real, present, target, lineage, reason, *arguments, **options):
        if reason == "before-pull":
            self._pulled.add((present.campaign.root, target.save_id))
        return real(present, target, lineage, reason, *arguments, **options)

    def _advance(self, real, campaign, local, entry, *arguments, **options):
        device, before, after = (
            campaign.root,
            local.latest_revision and local.latest_revision.save_id,
            entry.save_id,
        )
        real(campaign, local, entry, *arguments, **options)
        self._moves += 1
        self._first.setdefault(device, after)
        if before == after:
            return
        if (device, after) in self._pulled:
            self._restored.pop((device, after), None)  # our own attempt at it never finished
            mine = {one for one in self.story(before, device) if (device, one) in self.played}
            self.undone[device] = (self.undone[device] | mine) - self.story(after, device)
        elif not campaign.history.packs.is_taken(entry.pair):
            self.undone[device] = set()
            # A save that repeats one whose files were never kept cannot be told from a turn.
            save = campaign.history.save(entry.seq)
            # A quest that joins an equal save may be several revisions above that parent, so go by its ID.
            has_parent = any(one.pair and one.save_id == save.parent_id for one in campaign.history.entries())
            is_turn = self._is_new(after) or (self.follows.get(after) == save.parent_id and not has_parent)
            if entry.origin in ("game", "qfsyncd") and is_turn:
                self.played.add((device, after))
            # The game may have played on from a save that a crash kept out of history.
            skipped = self.story(after, device) - self.story(before, device) - {after}
            self.played |= {(device, one) for one in skipped} & self._folder_saves
        else:  # a quest took the remote's equal save
            self.undone[device] -= self.story(after, device)

    def _status(self, real, campaign, *arguments, **options):
        moves = self._moves
        report = real(campaign, *arguments, **options)
        if moves == self._moves:
            name, turns, told = campaign.root.name, len(self.undone[campaign.root]), report["undone"]
            if told and not turns:
                raise Violation(f"{name} was told of undone turns, though no pull took any out of the story")
            if turns and not told:
                raise Violation(f"{name} was not told that a pull took its turns out of the story")
            if told:
                self._check_advice(campaign, told)
        return report

    def _check_advice(self, campaign, told):
        self._world.counts["undone turns told"] += 1
        advised = campaign.history.entry(int(told["id"][1:]))
        back = self.undone[campaign.root] & self.story(advised.save_id, campaign.root)
        if len(back) != told["turns"]:
            raise Violation(f"{told['turns']} undone turns were told, and the advice brings back {len(back)}")


def _around(real, watcher):
    return lambda *arguments, **options: watcher(real, *arguments, **options)
