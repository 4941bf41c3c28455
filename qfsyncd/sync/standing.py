"""Judging the remote's tips against our line, and remembering the verdict for `status`."""

import hashlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

from qfsyncd import system
from qfsyncd.errors import Held, LoginNeeded, Moved, NeedsDecision, NotWhole, QfError, from_os
from qfsyncd.history.entry import Entry
from qfsyncd.saveset.identity import Pair
from qfsyncd.sync import fetch
from qfsyncd.sync.campaign import Campaign
from qfsyncd.sync.look import look
from qfsyncd.sync.state import Condition, Link
from qfsyncd.sync.survey import Survey


class Behind(NeedsDecision):
    """The remote's tip descends from our save."""

    def __init__(self, cause: str, advice: str, survey: Survey) -> None:
        super().__init__(cause, advice)
        self.survey = survey  # so that a pull that follows at once need not look again


class Conflict(NeedsDecision):
    """Lineage cannot decide."""


class Declined(QfError):
    """A transfer that was not made, for a reason that says nothing about the remote."""


_CONDITIONS: tuple[tuple[type[QfError], Condition], ...] = (
    (Behind, "ahead"),
    (Conflict, "conflict"),
    (NotWhole, "not-whole"),
    (Held, "held"),
    (LoginNeeded, "login"),
    (QfError, "offline"),
)


@contextmanager
def transferring(campaign: Campaign) -> Iterator[Link]:
    """Hold the transfer lock, and store how the transfer ended."""
    if campaign.config.paused:
        raise Declined(
            f"{campaign.name} is paused, so nothing was transferred.", f"Run `qfsyncd resume {campaign.ref}`."
        )
    with campaign.lock("transfer"):
        link = campaign.link()
        if not link.folder_ref and link.verified is None:
            campaign.history.lineage.mark_all_unshared()
        try:
            yield link
        except (QfError, OSError) as raised:
            error = from_os(raised, campaign.root) if isinstance(raised, OSError) else raised
            if error.is_about_folder:
                link.unsure = True  # it may have stopped us from taking a newer save
            elif not isinstance(error, Declined) and campaign.root.is_dir():
                note(link, error)
            with suppress(QfError):  # with a full disk, the first error is the one to tell
                if link.verified is None or campaign.history.entry(
                    link.verified
                ):  # or history started afresh
                    campaign.store(link)
            raise error from raised.__cause__
        campaign.store(link)


def note(link: Link, error: QfError) -> None:
    if isinstance(error, Moved):  # no verdict at all: what was known before may no longer hold
        clear(link, unsure=True)
        return
    condition = next(name for kind, name in _CONDITIONS if isinstance(error, kind))
    if link.condition != condition:
        link.since = system.now()
    link.condition, link.cause, link.advice = condition, error.cause, error.advice


def clear(link: Link, *, unsure: bool = False) -> None:
    """`unsure`: nothing is wrong, but our newest save has not just been seen whole on the remote."""
    link.unsure = unsure
    link.condition, link.cause, link.advice, link.theirs, link.by_hand = "", "", "", [], False


def require_same_campaign(survey: Survey) -> None:
    campaign = survey.campaign
    ours = campaign.local().campaign_id
    if survey.campaign_id and ours and survey.campaign_id != ours:
        raise Held(
            f"{campaign.config.remote} holds another campaign.",
            f"Run `qfsyncd link {campaign.ref} REMOTE` with a folder of its own,"
            f" or `qfsyncd unlink {campaign.ref}`.",
        )


def require_ours(survey: Survey, link: Link) -> None:
    """Go on only if every tip is ours. Otherwise raise `Behind` or `Conflict`, with both sides noted."""
    campaign = survey.campaign
    state, lineage = campaign.local(), campaign.history.lineage
    foreign = survey.foreign()
    if not foreign:
        return
    ours, tip = state.tip, foreign[0]
    shared = [pair.revision for pair in survey.ancestors(tip) if pair in lineage]
    link.parted, link.judged = max(shared, default=None), ours.save_id if ours else ""
    head, verified = campaign.saved(state.head), campaign.history.entry(link.verified)
    link.by_hand = False
    if len(foreign) == 1:
        descends = ours is None or ours in survey.ancestors(tip) or (head is not None and not head.files)
        link.by_hand = not descends and bool(
            ours and verified and verified.pair == ours and survey.is_beyond(tip, ours)
        )
        if (descends or link.by_hand) and not _has_unsaved_play(campaign):
            link.theirs = [side(survey, tip, None)]
            doubt = " Its lineage is too short to show that it follows ours." if link.by_hand else ""
            raise Behind(
                f"The remote has a newer save, revision {tip.revision}.{doubt}",
                f"Run `qfsyncd pull {campaign.ref}`.",
                survey,
            )
    link.theirs = [side(survey, pair, keep_side(survey, pair, link.parted)) for pair in foreign]
    raise conflict(campaign, link)


def _has_unsaved_play(campaign: Campaign) -> bool:
    present = look(campaign)
    return present is not None and present.changed and not present.trouble


def conflict(campaign: Campaign, link: Link) -> Conflict:
    revisions = " and ".join(str(theirs["revision"]) for theirs in link.theirs)
    parted = (
        f"They parted after revision {link.parted}" if link.parted else "They share no save that we know of"
    )
    return Conflict(
        f"This folder and the remote were both played. {parted}, and the remote is at revision {revisions}.",
        f"Compare them with `qfsyncd diff {campaign.ref}`, then run"
        f" `qfsyncd resolve {campaign.ref} --keep local` or `--keep remote`.",
    )


def keep_side(survey: Survey, pair: Pair, parted: int | None) -> Entry | None:
    """The other side of a conflict, in history, if it can be had whole."""
    history = survey.campaign.history
    with suppress(NotWhole, Held):
        entry = history.entry_of(pair) or fetch.fetch_save(survey, survey.saves[pair])
        if not entry.protected or entry.parted != parted:
            history.update(entry.seq, protected=True, parted=parted, note="the other side of a conflict")
        return replace(entry, parted=parted)
    return None


def mark(save_ids: Iterable[str]) -> str:
    """A short stand-in for the saves that were shown to someone."""
    return hashlib.sha256("\n".join(sorted(save_ids)).encode()).hexdigest()[:16]


def require_shown(shown: str | None, survey: Survey, link: Link) -> None:
    """`shown` is the `theirs` mark from a status that the user acted on."""
    if shown is not None and shown != mark(pair.save_id for pair in survey.foreign()):
        try:
            require_ours(survey, link)
            clear(link, unsure=True)
        except NeedsDecision as verdict:
            note(link, verdict)
        raise moved_on()


def moved_on() -> Declined:
    return Declined(
        "The saves have moved on since they were shown, so nothing was changed.", "Look at them again."
    )


def side(survey: Survey, pair: Pair, entry: Entry | None) -> dict[str, object]:
    save = survey.saves[pair]
    session, scene = save.position
    return {
        "id": entry and entry.id,
        "seq": entry and entry.seq,
        "revision": pair.revision,
        "saveId": pair.save_id,
        "savedAt": str(save.snapshot.get("savedAt") or ""),
        "session": session,
        "scene": {key: str(scene.get(key) or "") for key in ("id", "label")},
        "device": survey.device(pair),
    }
