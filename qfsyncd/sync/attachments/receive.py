"""The exchange's way in: unknown media, conflicts, and putting present versions into the folder."""

from collections.abc import Collection, Mapping
from functools import partial

from qfsyncd import system
from qfsyncd.problems import ConcurrentChange, File, Problem
from qfsyncd.saveset import attachments, paths
from qfsyncd.saveset.attachments import EARLIER_RELEASE, Change, heads
from qfsyncd.saveset.identity import Blob, SaveRef
from qfsyncd.sync import story
from qfsyncd.sync.attachments import policy, rewind
from qfsyncd.sync.attachments.keep import keep
from qfsyncd.sync.attachments.place import place, place_new
from qfsyncd.sync.attachments.round import Round
from qfsyncd.sync.remote_files import Originals

_GROUP_FILES = 48  # placed with one commit


def wait_for_saves(run: Round) -> bool:
    """Return whether new media came with a save that we have yet to judge, and note those files as arriving.

    A carrier may bring a picture before its save, which may turn out to be in conflict with ours.
    A new clone has no save of its own, and does not wait.
    """
    history = run.campaign.history
    if not (history.attachments.lists_other_saves() and history.packs.newest_made_here()):
        return False
    index = history.attachments.index()
    news = {
        (path, head.version)
        for path, rivals in run.present.items()
        for head in rivals
        if head.version
        and paths.is_media(path)
        and (path not in index or index[path].version != head.version)
    }
    unjudged, judged = set[tuple[str, Blob | None]](), set[tuple[str, Blob | None]]()
    for listing in history.attachments.listings() if news else ():
        if listing.save and (listed := news & listing.changed.items()):
            (judged if listing.save in history.lineage else unjudged).update(listed)
    patience = run.campaign.settings.not_whole_seconds  # that save may never come
    early = [path for path, _ in unjudged - judged if not run.has_waited(path, patience)]
    for path in early:
        run.wait(path, "arriving")
    return bool(early)


def adopt_unknown_media(run: Round, *, receive: bool) -> None:
    """Record the remote's media that no change names. The cloud game and earlier releases draw too."""
    originals, store = Originals(run.graph), run.store
    known = {change.version for change in run.changes.values()}
    unsent = {path for path, (head, *_) in run.present.items() if head.id not in run.published}
    adopted: list[Change] = []

    def one(path: str) -> None:
        campaign, last_seen = run.campaign, store.last_seen(path)
        item = run.files.get(path)
        if item and (item.oddity or not system.can_name(path)):
            oddity = item.oddity or Problem.of("is-name-not-for-windows")
            return run.wait(path, "skipped", Problem.of("media-odd-on-remote", oddity=oddity))
        if item and path not in run.graph and not (last_seen or originals.of(path)):
            if not receive:
                return run.wait(path, "incoming")
            found = store.download_unknown(item)  # its one reading
        else:
            found = _look_by_download(run, path) if path in unread else store.look(path)
        if (
            not found
            or not found.size
            or run.is_known(path, found)
            or run.original_of(path, found, originals)
        ):
            return None
        wanted = run.wanted(path)
        was_ours = bool(wanted) and (last_seen == wanted or path not in unsent)
        if was_ours and path in unsent:
            return None  # the remote has gone back, and its log with it
        if not (receive or path in unsent):
            return run.wait(path, "incoming")
        if found not in known and _may_be_arriving(run, path, found, last_seen):
            return run.wait(path, "arriving")
        if not (campaign.history.blobs.has(found) or store.download(path, found)):
            return run.wait(path, "arriving")
        ours = heads(run.graph.get(path, ()))
        replaced = [head for head in ours if head.id in run.published or head.device == EARLIER_RELEASE]
        adopted.append(Change(path, found, tuple(sorted(head.id for head in replaced)), "", 0.0))
        return None

    names = sorted(filter(paths.is_media, {*run.files, *unsent, *_waiting(run)}))
    new = [path for path in names if path not in run.graph]
    refused = _refuse_beyond_limit(run, new, sum(1 for path in run.graph if run.wanted(path)))
    names = [path for path in names if path not in refused]
    unread = {path for path in names if receive and _is_unread_news(run, path)}
    # Each is written to the store and then the folder, and only the store minds the disk's reserve.
    if unread and not run.campaign.history.blobs.has_room(2 * sum(run.files[path].size for path in unread)):
        unread.clear()
    run.each(one, sorted(unread), "Fetching", at_once=run.copies_at_once(unread))
    run.each(one, [path for path in names if path not in unread])
    run.record(adopted + _retractions(run))


def _is_unread_news(run: Round, path: str) -> bool:
    """Return whether a listed file seems to be a version that we lack, and only reading it can tell."""
    item, wanted = run.files.get(path), run.wanted(path)
    if not (item and wanted) or item.sha256 or item.size != wanted.size or run.store.last_seen(path):
        return False
    return not run.campaign.history.blobs.has(wanted)


def _look_by_download(run: Round, path: str) -> Blob | None:
    """Return what a file holds. If that is its present version, the one reading also puts it in the store."""
    if wanted := run.wanted(path):
        run.store.download(path, wanted)
    return run.store.last_seen(path) or run.store.look(path)


def _refuse_beyond_limit(run: Round, new: list[str], count: int) -> set[str]:
    """Name and return those of the new files that a campaign with `count` attachments has no room for."""
    limit = attachments.MAX_ATTACHMENTS
    refused = set(new[max(limit - count, 0) :])
    for path in refused:
        run.wait(path, "skipped", Problem.of("too-many-attachments", limit=limit))
    return refused


def _waiting(run: Round) -> list[str]:
    return [path for path in run.state.waits if paths.is_attachment(path)]


def _may_be_cut_off(run: Round, wanted: Blob, found: Blob) -> bool:
    """Return whether a file is shorter than a version that we do not hold, and so cannot compare it with."""
    return found.size < wanted.size and not run.campaign.history.blobs.has(wanted)


def _may_be_arriving(run: Round, path: str, found: Blob, last_seen: Blob | None) -> bool:
    """Return whether a file may be the first part of a longer one."""
    wanted, settings = run.wanted(path), run.campaign.settings
    if wanted and _may_be_cut_off(run, wanted, found):
        return not run.has_waited(path, settings.not_whole_seconds)
    is_still = found == last_seen and run.has_waited(path, settings.quiet_seconds)
    return run.unasked and run.campaign.connection.is_local and not is_still


def _retractions(run: Round) -> list[Change]:
    """Delete adopted files that a change has since shown to be a carrier's conflict copies."""
    found = [changes[0] for changes in run.graph.values() if not (changes[1:] or changes[0].device)]
    if not found:
        return []
    made = Originals(path for path, changes in run.graph.items() if any(change.device for change in changes))
    return [
        Change(change.path, None, (change.id,), "", 0.0)
        for change in found
        if change.version and run.original_of(change.path, change.version, made)
    ]


def compare_shorter(run: Round) -> None:
    """Fetch the versions that tell whether a picture from before the upgrade was cut off or redrawn."""
    campaign, tried = run.campaign, list[str]()
    rows = campaign.history.attachments.uncompared()

    def one(path: str) -> None:
        if (version := rows[path].version) and not campaign.history.blobs.has(version):
            run.store.download(path, version)
        tried.append(path)

    run.each(one, list(rows))
    if tried:
        kept = keep(campaign, tried, patient=run.unasked, is_fetched=True, lists_saves=False)
        run.record(kept.changes)
        run.carried.notes += kept.notes


def replace_stale(run: Round) -> None:
    """Let a newer version replace one that a device merely still had when it was upgraded."""
    made: list[Change] = []

    def one(path: str) -> None:
        made.extend(policy.replace_stale(run.present[path], run.store.look(path), run.versions(path)))

    contested = {path: rivals for path, rivals in run.present.items() if rivals[1:]}
    run.each(
        one,
        [
            path
            for path, rivals in contested.items()
            if any(head.device == EARLIER_RELEASE for head in rivals)
        ],
    )
    run.record(made)


def finish_rewind(run: Round) -> None:
    """Fetch and place the versions that a restore or a resolve here could not get at the time."""
    wanted = run.campaign.history.attachments.wanted()

    def one(path: str) -> None:
        version = wanted[path].version
        if version and not run.campaign.history.blobs.has(version) and not run.store.download(path, version):
            run.wait(path, "arriving")

    if wanted:
        run.each(one, list(wanted), "Fetching")
        keep(run.campaign, (), lists_saves=False)


def follow_pulled_rewind(run: Round) -> None:
    """After pulling a restore or a resolve, take back the media that we drew and its device never saw.

    What we drew in turns that are still in the story stays.
    """
    history = run.campaign.history
    made = [one.pair for one in history.packs.operations(run.state.followed) if one.pair in history.lineage]
    if not made:
        return
    step = max(made)
    if history.attachments.lacks_kept_side(step):
        return  # its device will list it again
    pulled = (
        history.entry_of(pair)
        for pair in history.lineage.after(step.revision - 1)
        if history.packs.is_taken(pair)
    )
    listed = (
        entry for entry in pulled if entry and entry.own and history.attachments.files(entry) is not None
    )
    if history.packs.is_taken(step) or not history.entry_of(step):
        if not (entry := next(listed, None)):
            return  # it has not arrived
        _take_back(run, step, rewind.moment_of(run.campaign, entry, history.files(entry.seq)))
    run.state.followed = step.revision


def _take_back(run: Round, step: SaveRef, moment: rewind.Moment) -> None:
    """Replace the media that we drew in the turns which `step` set aside. `moment` is its device's."""
    history, device = run.campaign.history, run.campaign.settings.device_name
    played = [pair for pair in history.packs.played_here(0) if pair < step]
    in_story = set(story.story_tree(run.campaign).story(step)).intersection(played)
    newest = (history.entry_of(max(pairs)) if pairs else None for pairs in (played, in_story))
    ours, kept = ((entry and history.attachments.files(entry)) or {} for entry in newest)
    taken_back, made_here = [], history.attachments.ours()
    for path in filter(paths.is_media, run.present):
        rivals, listed = run.present[path], (moment.listed or {}).get(path)
        others = [head for head in rivals if head.id not in made_here or head.version == listed]
        is_contested = listed and any(head.version == listed for head in others)
        drawn = [
            head for head in rivals if head not in others and (is_contested or head.version == ours.get(path))
        ]
        if not drawn:
            continue
        version = listed
        if path in kept and not is_contested and _had_since(drawn[0], kept[path], listed, made_here):
            version = kept[path]
        if version == drawn[0].version or (not version and moment.is_named(path)):
            continue
        replaces = tuple(sorted(one.id for one in drawn))
        taken_back.append(Change(path, None if others else version, replaces, device, system.now()))
    run.record(taken_back, are_ours=True)


def _had_since(head: Change, version: Blob, since: Blob | None, ours: Mapping[str, Change]) -> bool:
    """Return whether our changes up to `head` gave a path `version` after it last held `since`."""
    change: Change | None = head
    while change and change.version not in (version, since):
        change = next((ours[key] for key in change.replaces if key in ours), None)
    return change is not None and change.version == version


def prefer_kept_side(run: Round) -> None:
    """Give each name that both sides of the latest resolve drew under to the side that it kept.

    The other side's picture may be heard of late. Keeping both would leave it in every folder.
    """
    history, tables = run.campaign.history, run.campaign.history.attachments
    contested = [path for path, rivals in run.present.items() if rivals[1:] and paths.is_media(path)]
    if not (contested and (step := story.latest_operation(run.campaign))):
        return

    def listed(pair: SaveRef | None) -> dict[str, Blob]:
        entry = history.entry_of(pair) if pair else None
        return (entry and tables.files(entry)) or {}

    won, lost = listed(step.pair), [listed(pair) for pair in step.aside]
    if tables.lacks_kept_side(step.pair):  # its device will list it again
        won, lost = {}, [*lost, won]
    won = won or listed(story.story_tree(run.campaign).follows(step.pair))
    for path in filter(won.get, contested):
        rivals = run.present[path]
        kept = next((head for head in rivals if head.version == won[path]), None)
        others = {head.version for head in rivals} - {won[path]}
        if kept and others and others <= {side[path] for side in lost if path in side}:
            replaces = tuple(sorted(head.id for head in rivals))
            change = Change(path, kept.version, replaces, kept.device, kept.time)
            run.record([change], are_ours=kept.id in tables.ours(path))


def mend_cut_off(run: Round) -> set[str]:
    """End each conflict that a cut-off copy of a picture or sound has caused, and return their paths.

    `keep` took it for a new file, since its device did not know of the whole one, as in a copied folder.
    """
    campaign, mends = run.campaign, list[Change]()
    blobs = campaign.history.blobs

    def is_cut_off(path: str, head: Change) -> bool:
        by_id = {change.id: change for change in run.graph[path]}
        # Shortening a version that the device did know took `save --force`.
        unknown = run.versions(path) - {by_id[key].version for key in policy.ancestors(head, by_id)}
        return any(
            (blobs.has(whole) or run.store.download(path, whole)) and blobs.begins_with(whole, head.version)
            for whole in sorted(unknown)
            if head.version and head.version.size < whole.size
        )

    def one(path: str) -> None:
        cut = [head for head in run.present[path] if is_cut_off(path, head)]
        if cut and (kept := next((head for head in run.present[path] if head not in cut), None)):
            replaces = tuple(sorted(head.id for head in (*cut, kept)))
            mends.append(Change(path, kept.version, replaces, kept.device, kept.time))
            if kept.version:
                run.note(path, Problem.of("attachment-mended", file=File(path), campaign=campaign.name))

    contested = (path for path, rivals in run.present.items() if len({one.version for one in rivals}) > 1)
    run.each(one, list(filter(paths.is_picture_or_sound, contested)))
    run.record(mends)
    return {change.path for change in mends}


def refuse_cut_off(run: Round) -> None:
    """Keep our whole picture or sound where a change that no device vouches for would cut it off.

    The device that made that change did not have the whole one to compare with.
    """
    campaign, mends = run.campaign, list[Change]()
    unchecked = [path for path, rivals in run.present.items() if not rivals[0].device]
    for path, row in campaign.history.attachments.index(
        list(filter(paths.is_picture_or_sound, unchecked))
    ).items():
        cut, whole = run.present[path][0], row.version
        if not (whole and cut.version and cut.version.size < whole.size and row.change in cut.replaces):
            continue
        if campaign.history.blobs.begins_with(whole, cut.version):
            mends.append(Change(path, whole, (cut.id,), campaign.settings.device_name, system.now()))
            run.note(path, Problem.of("attachment-mended", file=File(path), campaign=campaign.name))
    run.record(mends)


def keep_both(run: Round) -> set[str]:
    """Where two devices changed one file, give the version with the higher hash a name of its own.

    Returns the paths of the conflicts that this device is a side of, and of their copies.
    """
    index, ours = run.campaign.history.attachments.index, set[str]()
    for path in [path for path, changes in run.graph.items() if changes[1:]]:
        rivals = run.present[path]
        run.record(changes := policy.keep_both(rivals, run.graph))
        if changes:  # our version is still ours under its new change
            drawn = {one.version for one in rivals if one.id in run.campaign.history.attachments.ours(path)}
            run.record([one for one in changes if one.version in drawn], are_ours=True)
        held = index([path]).get(path) if rivals[1:] else None
        if not held or all(held.change != one.id for one in rivals):
            continue
        for beside in changes[:-1]:
            run.note(path, Problem.of("media-kept-twice", file=File(path), beside=File(beside.path)))
            ours |= {path, beside.path}
        if rivals[0].version and not held.version:
            run.note(path, Problem.of("media-edit-beats-deletion", file=File(path)))
            ours.add(path)
    return ours


def incoming(run: Round) -> list[Change]:
    """Return the changes that the folder has yet to take: deletions, then the newest first."""
    index = run.campaign.history.attachments.index()
    changes = [
        rivals[0]
        for path, rivals in run.present.items()
        if not _is_held(rivals, index[path][:2] if path in index else (None, None))
    ]
    return sorted(changes, key=lambda change: (bool(change.version), -change.time, change.path))


def _is_held(rivals: list[Change], held: tuple[Blob | None, str | None]) -> bool:
    """The index must name a present change too, since the folder's next edit replaces that one."""
    version, change_id = held
    return version == rivals[0].version and (not version or any(one.id == change_id for one in rivals))


def put_into_folder(run: Round, only: Collection[str] | None = None) -> None:
    """Give the folder the present versions, or `only` some, and name the rest as waiting for a pull."""
    changes = incoming(run)
    if only is not None:
        index = run.campaign.history.attachments.index([change.path for change in changes])
        for change in changes:
            held = index[change.path].version if change.path in index else None
            if change.path not in only and change.version != held:
                run.wait(change.path, "incoming")
        changes = [change for change in changes if change.path not in run.waits]
    one = partial(_receive, run)
    run.each(one, [change.path for change in changes if not change.version])
    tables, names = run.campaign.history.attachments, [change.path for change in changes if change.version]
    index = tables.index(names)
    held_now = {path for path, row in index.items() if row.version}
    new = sorted((path for path in names if path not in held_now), key=lambda path: not paths.is_media(path))
    refused = _refuse_beyond_limit(run, new, tables.count()) if new else set()
    placed = _receive_in_groups(run, [path for path in new if path not in refused and path not in index])
    names = [path for path in names if path not in refused and path not in placed]
    run.each(one, names, "Receiving", at_once=run.copies_at_once(names))


def _receive_in_groups(run: Round, new: list[str]) -> set[str]:
    """Place the new files that the store has already, many to a commit. Return those that were placed."""
    campaign, placed = run.campaign, set[str]()
    changes = [
        change
        for change in (run.present[path][0] for path in new if path not in run.state.waits)
        if change.version and change.version.size < policy.LARGE_BYTES
        if campaign.history.blobs.has(change.version)
    ]
    for start in range(0, len(changes), _GROUP_FILES):
        group = {change.path: change for change in changes[start : start + _GROUP_FILES]}
        campaign.consent.require()
        place_new(campaign, group.values(), run.copies_at_once(group))
        index = campaign.history.attachments.index(group)
        arrived = [path for path, row in index.items() if row.change == group[path].id]
        run.carried.received += arrived
        placed.update(arrived)
        campaign.progress("Receiving", start + len(group), len(changes))
    return placed


def _receive(run: Round, path: str) -> None:
    campaign, change = run.campaign, run.present[path][0]
    blobs, held = campaign.history.blobs, campaign.history.attachments.index([path]).get(path)
    if not system.can_name(path):
        oddity = Problem.of("is-name-not-for-windows")
        return run.wait(path, "skipped", Problem.of("media-odd-on-remote", oddity=oddity))
    if held and held.change not in run.changes:
        return None  # changed here since the round began
    if change.version and not (blobs.is_sound(change.version) or run.store.download(path, change.version)):
        return run.wait(path, "arriving")
    try:
        place(campaign, change)
    except ConcurrentChange:  # once that edit is a change, the next round keeps both
        keep(campaign, [path], patient=run.unasked, lists_saves=False)
        return run.wait(path, "arriving")
    if change.version != (held.version if held else None):
        run.carried.received.append(path)
    return None
