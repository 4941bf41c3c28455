"""`sync`: save, then push; or pull, where the user gave standing consent."""

from dataclasses import dataclass, field

from qfsyncd.history.entry import Entry
from qfsyncd.sync import media, pull, push, standing
from qfsyncd.sync import save as saving
from qfsyncd.sync.campaign import Campaign


@dataclass
class Synced:
    saved: Entry | None = None
    pulled: Entry | None = None
    pushed: push.Pushed = field(default_factory=push.Pushed)
    media: "media.Carried" = field(default_factory=media.Carried)


def sync(campaign: Campaign) -> Synced:
    saved = saving.save(campaign)
    if not campaign.config.remote:
        return Synced(saved)
    result = transfer(campaign, "idle")
    if result.pulled:  # it may have come from a push that was cut off, which is now ours to finish
        result.pushed = push.push(campaign)
    result.saved = saved
    result.media = media.carry(campaign, receive=campaign.config.auto_pull)
    return result


def transfer(campaign: Campaign, audit: push.Audit) -> Synced:
    with standing.transferring(campaign) as link:
        try:
            return Synced(pushed=push.push_locked(campaign, link, audit))
        except standing.Behind as behind:
            if not campaign.config.auto_pull or link.by_hand:
                raise
            ahead = behind.survey
        return Synced(pulled=pull.follow(ahead, link))
