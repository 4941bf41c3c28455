"""Campaign Mode's `.campaign/` folder. Its format is advisory: we read it to describe, never to refuse."""

from qfsyncd.campaigns.campaign_mode.kind import CampaignMode

__all__ = ["CampaignMode"]
