"""Folders with no manifest of their own can also travel by other means, such as git.

So they take the campaign ID of the first remote that they meet, and equal files are never a conflict.
"""

from qfsyncd import system
from qfsyncd.saveset import revision
from qfsyncd.saveset.identity import Pair
from qfsyncd.saveset.manifest import Document
from qfsyncd.sync import keep, standing
from qfsyncd.sync import save as saving
from qfsyncd.sync import survey as surveys
from qfsyncd.sync.campaign import Campaign
from qfsyncd.sync.look import Look
from qfsyncd.sync.state import Link
from qfsyncd.sync.survey import Survey


def surveyed(campaign: Campaign, link: Link) -> Survey:
    """A survey of a remote that holds this campaign, or nothing."""
    if campaign.local().tip is None:  # a history that has started afresh must first know the folder's save
        with campaign.lock("folder"):
            saving.catch_up(campaign)
    survey = surveys.take(campaign, link)
    travels = not campaign.kind.manifest_in_folder
    if travels and link.verified is None and survey.campaign_id not in (None, campaign.local().campaign_id):
        _take_identity(survey)
    standing.require_same_campaign(survey)
    surveys.absorb(survey)
    if travels and survey.foreign():
        _adopt_if_equal(survey)
    return survey


def _take_identity(survey: Survey) -> None:
    campaign = survey.campaign
    with campaign.lock("folder"):
        look = saving.catch_up(campaign)
        if look and look.head and not look.trouble:
            if _equal_tips(survey, look):
                look.state.campaign_id = survey.campaign_id or ""
                campaign.store(look.state)
            else:
                _save(look, look.head.document | {"campaignId": survey.campaign_id}, [])


def _adopt_if_equal(survey: Survey) -> None:
    campaign = survey.campaign
    with campaign.lock("folder"):
        look = saving.catch_up(campaign)
        if look is None or look.problem or not (tips := _equal_tips(survey, look)):
            return
        theirs = survey.saves[tips[0]]
        behind = [step for tip in tips for step in (tip, *survey.ancestors(tip))]
        ours = look.state.tip
        keep.keep_files(campaign, campaign.folder.view(look.scan, dict(theirs.files)), {})
        if len(survey.tips) == 1:
            with campaign.writing():
                entry = keep.add_save(campaign, theirs, "remote", device=survey.device(theirs.pair))
                keep.advance(campaign, look.state, entry, behind)
        else:  # other devices must see one save that follows all of them
            _save(look, theirs.document, [*behind, *([ours] if ours else []), *survey.tips])


def _equal_tips(survey: Survey, look: Look) -> list[Pair]:
    """The foreign tips, if the folder equals every one."""
    foreign = survey.foreign()
    return foreign if all(survey.saves[tip].files == look.files for tip in foreign) else []


def _save(look: Look, document: Document, after: list[Pair]) -> None:
    campaign = look.campaign
    made = revision.next_save(
        document, look.files, look.position(), when=system.now(), root=str(campaign.root), also_after=after
    )
    with campaign.writing():
        keep.keep_files(campaign, look.view, {})
        keep.advance(campaign, look.state, keep.add_save(campaign, made, "qfsyncd"), after)
