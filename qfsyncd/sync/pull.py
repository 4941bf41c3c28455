"""Pulling: taking the remote's newer save into a folder that has nothing of its own to lose."""

from qfsyncd.errors import Moved
from qfsyncd.history.entry import Entry
from qfsyncd.saveset.identity import Pair
from qfsyncd.sync import apply, fetch, findings, joining, media, push, standing
from qfsyncd.sync import save as saving
from qfsyncd.sync import survey as surveys
from qfsyncd.sync.campaign import Campaign
from qfsyncd.sync.look import Look, missing
from qfsyncd.sync.state import Link
from qfsyncd.sync.survey import Survey


def pull(campaign: Campaign, *, shown: str | None = None) -> Entry | None:
    """Returns the save that was pulled, or None if the remote has nothing newer."""
    with standing.transferring(campaign) as link:
        return pull_locked(campaign, link, by_hand=True, shown=shown)


def follow(ahead: Survey, link: Link) -> Entry | None:
    """Under standing consent, take the save that a push has just found ahead of ours."""
    try:
        pulled = _take(ahead, link, ahead.foreign()[0])
    except Moved:
        return pull_locked(ahead.campaign, link, by_hand=False)
    verify_pulled(ahead.campaign, link)
    return pulled


def pull_locked(campaign: Campaign, link: Link, *, by_hand: bool, shown: str | None = None) -> Entry | None:
    def attempt() -> Entry | None:
        with campaign.lock("folder"):
            saving.catch_up(campaign)
        survey = joining.surveyed(campaign, link)
        surveys.require_readable(survey, link)
        standing.require_shown(shown, survey, link)
        try:
            standing.require_ours(survey, link)
        except standing.Behind:
            if link.by_hand and not by_hand:
                raise
        else:
            if by_hand:
                require_whole(survey, link)
            return None
        if by_hand:
            require_whole(survey, link)
        return _take(survey, link, survey.foreign()[0])

    pulled = saving.retrying(attempt)
    verify_pulled(campaign, link)
    return pulled


def require_whole(survey: Survey, link: Link) -> None:
    wanted = {
        *findings.listed_paths(survey),
        *(path for tip in survey.tips for path in survey.saves[tip].files),
    }
    findings.require_whole(survey, link, findings.audit(survey, wanted), [])


def verify_pulled(campaign: Campaign, link: Link) -> None:
    """Without writing: the push that brought this save may still be running, and needs no rival."""
    standing.clear(link, unsure=True)
    campaign.store(link)
    try:
        push.push_locked(campaign, link, write=False)
    except (standing.Behind, Moved) as error:  # it has moved on again, which takes nothing from this pull
        standing.note(link, error)


def _take(survey: Survey, link: Link, tip: Pair) -> Entry:
    campaign, save = survey.campaign, survey.saves[tip]
    entry = fetch.fetch_save(survey, save)
    media.fetch_listed(survey, save)
    with campaign.lock("folder"):
        present = _require_clean(campaign, link)
        apply.check(present, save)
        apply.begin(present, entry, survey.ancestors(tip), "before a pull", survey.manifest_of(tip))
        apply.finish(campaign, present)
    return entry


def _require_clean(campaign: Campaign, link: Link) -> Look:
    present = saving.catch_up(campaign)
    if present is None:
        raise missing(campaign)
    if present.trouble:
        raise present.trouble
    if present.changed or not present.state.tip or present.state.tip.save_id != link.judged:
        raise Moved(f"{campaign.name} was played during the pull.", "Try again.")
    return present
