"""Compaction: thinning history by the retention policy, then freeing what only thinned entries used."""

from typing import NamedTuple

from qfsyncd import system
from qfsyncd.history import retention
from qfsyncd.sync.campaign import Campaign


class Compacted(NamedTuple):
    removed: int
    kept: int
    bytes_before: int
    bytes_after: int


def is_due(campaign: Campaign) -> bool:
    """Also when the last run seems to be in the future: the clock was wrong then."""
    last = campaign.history.note("compacted")
    return last is None or abs(system.now() - last) >= campaign.settings.compact_hours * 3600


def compact(campaign: Campaign) -> Compacted:
    history, settings = campaign.history, campaign.settings
    # A transfer holds fetched content that no entry names yet, so it must not be running.
    with campaign.lock("transfer"), campaign.lock("folder"):
        history.db.shrink()
        before = history.db.path.stat().st_size
        with campaign.writing():
            state, link = campaign.local(), campaign.link()
            in_use = [state.head, state.sound, link.verified, *(side["seq"] for side in link.theirs)]
            if state.intent:
                in_use += [state.intent.target, state.intent.before]
            entries = history.entries()
            dropped = retention.thinned(
                entries, system.now(), settings.keep_days, settings.keep_saves, set(filter(None, in_use))
            )
            history.drop(dropped)
            history.set_note("compacted", system.now())
        history.db.shrink(vacuum=True)
        return Compacted(len(dropped), len(entries) - len(dropped), before, history.db.path.stat().st_size)
