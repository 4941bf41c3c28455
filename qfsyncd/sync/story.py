"""The story, and the restores and resolves that set turns aside from it."""

from collections import Counter, defaultdict
from collections.abc import Callable, Container, Iterable, Mapping
from contextlib import suppress
from functools import cache, partial
from itertools import pairwise
from typing import NamedTuple

from qfsyncd.history.entry import Entry
from qfsyncd.history.sync_state import Local
from qfsyncd.problems import Damaged, Problem
from qfsyncd.saveset.facts import Facts, Operation
from qfsyncd.saveset.identity import SaveRef
from qfsyncd.saveset.manifest import Save
from qfsyncd.saveset.revision import HISTORY_PAIRS
from qfsyncd.sync import policy
from qfsyncd.sync.campaign import Campaign

_UNDONE_BY = {"restore": "undone-by-restore", "resolve": "undone-by-resolve"}


class Tree:
    """Every known save, joined to the one that it follows.

    `entries` are the saves whose files history has. `parent_id` reads a save's `parentSaveId`, which is
    slow, so it is asked only of a resolve, of a save that `may_go_back` to an old copy, and where the
    revision before has rival saves.
    """

    def __init__(
        self,
        lineage: Iterable[SaveRef],
        entries: Iterable[Entry],
        operations: Iterable[Operation],
        parent_id: Callable[[SaveRef], str | None],
        may_go_back: Container[SaveRef],
    ) -> None:
        self.entries: Mapping[SaveRef, Entry] = {entry.pair: entry for entry in entries if entry.pair}
        operations = list(operations)
        # The upgrade of an old history gives each losing save an operation that only sets that save aside.
        self.operations = {
            operation.pair: operation for operation in operations if operation.pair not in operation.aside
        }
        self._sides = [
            set(side)
            for operation in operations
            if operation.verb == "resolve"
            for side in (operation.aside, operation.kept)
        ]
        self._losers = {pair for operation in operations for pair in operation.aside}
        self._parent_id, self._may_go_back = cache(parent_id), may_go_back
        self._lineage = set(lineage)
        self._at: dict[int, list[SaveRef]] = defaultdict(list)
        for pair in sorted({*self._lineage, *self.entries}):
            self._at[pair.revision].append(pair)
        self._by_id = {pair.save_id: pair for pairs in self._at.values() for pair in pairs}
        revisions = list(self._at)
        self._revision_before = dict(zip(revisions[1:], revisions, strict=False))
        self._with_digest: dict[int, list[SaveRef]] = defaultdict(list)
        for pair, entry in self.entries.items():
            self._with_digest[entry.digest].append(pair)

    def story(self, present: SaveRef | None) -> list[SaveRef]:
        """Return the path that led to `present`, oldest first."""
        path: dict[SaveRef, None] = {}
        while present and present not in path:
            path[present] = None
            present = self.follows(present)
        return list(reversed(path))

    def follows(self, pair: SaveRef) -> SaveRef | None:
        """Return the save before this one in the story.

        A turn follows its parent, a restore the save it went back to, and a resolve the kept side.
        """
        operation, entry = self.operations.get(pair), self.entries.get(pair)
        is_stated = operation and operation.verb == "resolve" and pair in self._may_go_back
        is_held = entry and entry.origin == "resolve"
        if (is_stated or is_held) and (kept := self._by_id.get(self._parent_id(pair) or "")):
            return kept  # a resolve carries on the kept side's manifest
        if operation and operation.kept:
            return max(operation.kept, key=lambda one: (self._has_same_files(one, pair), one))
        if operation and operation.verb == "resolve":
            if operation.was and operation.was not in operation.aside:
                return operation.was  # the kept side had no save since the fork
            return self._before(pair, other_than=set(operation.aside))
        if operation or (entry and entry.origin in ("restore", "resolve")):
            return self._with_same_files(pair, operation) or self._before(pair)
        before = self._before(pair)
        if pair in self._may_go_back and not (before and self._has_same_files(before, pair)):
            return self._by_id.get(self._parent_id(pair) or "", before)
        return before

    def repeats(self, pair: SaveRef) -> bool:
        """Whether the save only repeats the one that it follows, as a restore or an export does."""
        before = self.follows(pair)
        if before is None or not self._has_same_files(before, pair):
            return False
        return self.entries[before].scene == self.entries[pair].scene

    def _has_same_files(self, one: SaveRef, other: SaveRef) -> bool:
        first, second = self.entries.get(one), self.entries.get(other)
        return bool(first and second and first.digest == second.digest)

    def _with_same_files(self, pair: SaveRef, operation: Operation | None) -> SaveRef | None:
        """Infer the save that a restore went back to, from its files.

        Histories from 1.0.0 do not record it, and those from 1.1.0 give only a revision.
        """
        entry = self.entries.get(pair)
        alike = self._with_digest[entry.digest] if entry else []
        earlier = [one for one in alike if one.revision < pair.revision]
        named = self._at.get(operation.after, []) if operation else []
        return self._likeliest([one for one in earlier if one in named] or earlier or named)

    def _before(self, pair: SaveRef, other_than: Container[SaveRef] = ()) -> SaveRef | None:
        revision, rivals = pair.revision, list[SaveRef]()
        while not rivals and (revision := self._revision_before.get(revision, 0)):
            rivals = [one for one in self._at[revision] if one not in other_than]
        if len(rivals) > 1:
            parent_id = self._parent_id(pair)
            stated = [one for one in rivals if one.save_id == parent_id]
            # A rival outside the lineage is another device's dead end, which none of our saves follows.
            rivals = [one for one in rivals if one in self._lineage] or rivals
            # If nobody has said, take the rival that was most often on its side of a conflict.
            shared = {one: sum(pair in side and one in side for side in self._sides) for one in rivals}
            rivals = stated or [one for one in rivals if shared[one] == max(shared.values())]
        return self._likeliest(rivals)

    def _likeliest(self, pairs: list[SaveRef]) -> SaveRef | None:
        return max(pairs, key=lambda pair: (pair.revision, pair not in self._losers, pair), default=None)


class Undone(NamedTuple):
    revision: int  # that undid them
    turns: int
    last: Entry  # restoring this brings them back
    problem: Problem


def record_restore(campaign: Campaign, made: Entry, before: Entry, back_to: Entry, device: str) -> None:
    """Record that `made` took the place of `before`, and follows `back_to` in the story."""
    assert made.pair and before.pair and back_to.pair
    revision = back_to.pair.revision
    operation = Operation(
        made.pair, "restore", device, revision, before.pair, before.pair, kept=(back_to.pair,)
    )
    campaign.history.packs.add_facts(Facts(operations=(operation,)))


def as_shared(campaign: Campaign, save: Entry) -> Entry:
    """Return the save that other devices know in place of this one.

    A quest takes the remote's campaign ID when it joins, and an equal save replaces the one that it had.
    """
    history = campaign.history
    if campaign.kind.manifest_in_folder or history.save(save.seq).campaign_id == campaign.local().campaign_id:
        return save
    return history.own_save_of(history.files(save.seq), other_than=save.seq) or save


def latest_operation(campaign: Campaign) -> Operation | None:
    """Return the newest restore or resolve in our lineage."""
    history = campaign.history
    return next((one for one in reversed(history.packs.operations()) if one.pair in history.lineage), None)


def draw_line(campaign: Campaign) -> None:
    """Recompute which saves are in the story. Call it after adding lineage or an operation."""
    history = campaign.history
    with campaign.writing():
        operations = [
            operation for operation in history.packs.operations() if operation.pair in history.lineage
        ]
        history.packs.draw_line(policy.set_aside(operations, history.lineage), campaign.local().latest_stored)
        lasts = [history.entry_of(operation.last) for operation in operations if operation.last]
        if found := undone(campaign):
            lasts.append(found.last)
        for last in lasts:
            if last and not last.protected:
                history.update(last.seq, protected=True)


def pulled_over(campaign: Campaign, local: Local) -> tuple[SaveRef, ...]:
    """Return `local.pulled_over` as it is after a pull, without saves from which play simply went on."""
    return (*_left_behind(campaign, local), *filter(None, [local.latest_revision]))


def undone(campaign: Campaign) -> Undone | None:
    """Find the turns played here that a pull took out of the story, until they are back or we play on."""
    local = campaign.local()
    if not (left := _left_behind(campaign, local)):
        return None
    tree = story_tree(campaign)
    present = set(tree.story(local.latest_revision))
    lost = {had: _played_here(campaign, tree, had) - present for had in left}
    latest = next((had for had in reversed(left) if lost[had]), None)
    if latest is None:
        return None
    # After several pulls that each went further back, the earliest save brings back the most.
    fullest = max(
        (had for had in reversed(left) if lost[had] >= lost[latest]), key=lambda had: len(lost[had])
    )
    turns = lost[fullest]
    held = [tree.entries[one] for one in (fullest, *sorted(turns, reverse=True)) if one in tree.entries]
    if not held:
        return None
    operation = _first_without(campaign, tree, max(lost[latest]), latest)
    problem = Problem.of(
        _UNDONE_BY[operation.verb] if operation else "undone-by-save",
        device=(operation and operation.device) or Problem.of("another-device"),
        turns=len(turns),
        campaign=campaign.name,
        id=held[0].id,
    )
    revision = operation.pair.revision if operation else latest.revision + 1
    return Undone(revision, len(turns), held[0], problem)


def _played_here(campaign: Campaign, tree: Tree, had: SaveRef) -> set[SaveRef]:
    """Return this device's turns in the story of a save."""
    packs = campaign.history.packs
    made = {*packs.played_here(0), *packs.thinned_made_here()} - tree.operations.keys()
    turns, is_ours = set[SaveRef](), False
    for pair in reversed(tree.story(had)):
        # Saves whose files were gone before we read them were played here if the save after them was.
        is_ours = pair in made or (is_ours and pair not in tree.entries and not packs.is_taken(pair))
        if is_ours and pair not in tree.operations and not tree.repeats(pair):
            turns.add(pair)
    return turns


def _left_behind(campaign: Campaign, local: Local) -> list[SaveRef]:
    """List the saves that pulls replaced since our last own save, where the story may have branched."""
    if not local.pulled_over:
        return []
    history = campaign.history
    newest = history.packs.newest_made_here()
    made_here = history.entry_of(newest) if newest else None

    def is_since_ours(had: SaveRef) -> bool:
        if not newest or had.revision >= newest.revision:
            return True
        # A quest takes the remote's equal save even if its revision is lower.
        entry = history.entry_of(had)
        return bool(entry and made_here and (entry.rank, entry.seq) > (made_here.rank, made_here.seq))

    def may_have_branched(had: SaveRef, then: SaveRef) -> bool:
        revisions = [one.revision for one in history.lineage.after(had.revision - 1)]
        between = [revision for revision in revisions if revision <= then.revision]
        turning = [*(one.pair for one in history.packs.operations(had.revision)), *history.packs.parents()]
        return len(between) > len(set(between)) or any(
            had.revision < one.revision <= then.revision for one in turning
        )

    steps = pairwise([*local.pulled_over, *filter(None, [local.latest_revision])])
    return [had for had, then in steps if is_since_ours(had) and had != then and may_have_branched(had, then)]


def _first_without(campaign: Campaign, tree: Tree, turn: SaveRef, since: SaveRef) -> Operation | None:
    """Find the first restore or resolve after `since` whose story lacks the turn."""
    later = (
        operation
        for operation in campaign.history.packs.operations(since.revision)
        if operation.pair in campaign.history.lineage
    )
    return next((operation for operation in later if turn not in tree.story(operation.pair)), None)


def record_old_copy(campaign: Campaign, copy: Save, made: Save) -> None:
    """Store the parents along an old copy's line, which `made` has joined to ours.

    The manifest of `made` lists both lines, so it cannot tell which turn followed which.
    """
    line = [*copy.recent, made.pair]
    rivals = Counter(pair.revision for pair in line)
    parents = {pair: before.save_id for before, pair in pairwise(line) if rivals[before.revision] == 1}
    history = campaign.history
    history.packs.add_parents({pair: parents[pair] for pair in parents if pair not in history.lineage})


def record_distant_parent(campaign: Campaign, save: Save) -> None:
    """Store the parent of a fetched save that does not follow the revision before it, as a resolve may not.

    Its record says so too, but that may come later than its manifest.
    """
    for pair in save.recent:
        if pair.save_id == save.parent_id and pair.revision < save.pair.revision - 1:
            campaign.history.packs.add_parents({save.pair: pair.save_id})


def unclear_parents(campaign: Campaign, saves: Iterable[SaveRef]) -> dict[SaveRef, str]:
    """Return the parent's ID for each of `saves` whose parent the revision before it does not give away.

    A record carries these. Without them, a device that lacks those saves' manifests would have to guess.
    """
    history = campaign.history
    with history.db.transaction():
        stated = history.packs.parents()
        unclear = (
            pair for pair in sorted(saves) if pair in stated or history.lineage.at(pair.revision - 1)[1:]
        )
        return {pair: parent for pair in unclear if (parent := _parent_id(campaign, stated, pair))}


def _parent_id(campaign: Campaign, stated: Mapping[SaveRef, str], pair: SaveRef) -> str | None:
    """Return a save's `parentSaveId`: from its manifest, or else from a record or a later manifest."""
    if entry := campaign.history.entry_of(pair):
        with suppress(Damaged):
            return campaign.history.save(entry.seq).parent_id
    return stated.get(pair) or _parent_in_later_manifest(campaign, pair)


def _parent_in_later_manifest(campaign: Campaign, pair: SaveRef) -> str | None:
    """Find a save's parent in the `storage.history` of its nearest descendant that has a manifest.

    If the game saved again before we read a save, no device ever has that save's own manifest.
    """
    history = campaign.history
    for revision in range(pair.revision + 1, pair.revision + HISTORY_PAIRS - 1):
        for entry in filter(None, map(history.entry_of, history.lineage.at(revision))):
            with suppress(Damaged):
                if pair in (ancestors := history.save(entry.seq).recent):
                    parents = {one.save_id for one in ancestors if one.revision == pair.revision - 1}
                    return parents.pop() if len(parents) == 1 else None
    return None


def story_tree(campaign: Campaign) -> Tree:
    history = campaign.history
    with history.db.transaction():
        stated, entries = history.packs.parents(), history.entries()
        # An old copy brings an old manifest, and only a save of ours can number itself above the later turns.
        ours = [one.pair for one in entries if one.pair and one.origin == "qfsyncd"]
        may_go_back = {*stated, *(ours if campaign.kind.manifest_in_folder else ())}
        parent_id = partial(_parent_id, campaign, stated)
        return Tree(history.lineage.after(0), entries, history.packs.operations(), parent_id, may_go_back)
