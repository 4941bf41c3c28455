"""What one run of the page knows, and the way from an address to a campaign."""

import hashlib
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from flask import current_app

from qfsyncd import config
from qfsyncd.config import CampaignConfig, Settings
from qfsyncd.errors import Invalid
from qfsyncd.history.entry import Entry
from qfsyncd.home import Home
from qfsyncd.sync import status, timeline
from qfsyncd.sync.campaign import Campaign
from qfsyncd.sync.status import Report


class Gone(Invalid):
    """The address names something that is not there."""


class Daemon(NamedTuple):
    status: Callable[[], dict[str, Any] | None]  # None if no daemon answers
    wake: Callable[[str], object]


class Notice(NamedTuple):
    """How an action ended, for the page that follows it."""

    text: str
    failed: bool = False


class Live(NamedTuple):
    reports: dict[str, Report]  # by campaign key
    daemon: dict[str, Any] | None

    @property
    def pulse(self) -> str:
        """Changes when a page that shows these reports is out of date."""
        shown = ("name", "state", "reason", "shown", "verifiedAt", "remote", "warnings")
        facts = [[report[key] for key in shown] for report in self.reports.values()]
        return hashlib.sha256(ascii((facts, self.daemon is None)).encode()).hexdigest()[:16]


@dataclass
class Site:
    home: Home
    daemon: Daemon
    spoilers: bool = False
    notices: list[Notice] = field(default_factory=list)
    # One action at a time, so that the second of two clicks is judged after the first has acted.
    acting: threading.Lock = field(default_factory=threading.Lock)

    def open(self, key: str) -> Campaign:
        (entry,), settings = self._listed(key)
        return Campaign(self.home, entry, settings)

    def live(self, key: str | None = None) -> Live:
        """One campaign or all: the daemon's word where it has one, else a scan of our own."""
        entries, settings = self._listed(key)
        answer = self.daemon.status() or {"daemon": None, "campaigns": []}
        told = {(report["name"], report["path"]): report for report in answer["campaigns"]}
        reports = {
            entry.key: told.get((entry.name, str(entry.path))) or status.of_entry(self.home, entry, settings)
            for entry in entries
        }
        return Live(reports, answer["daemon"])

    def _listed(self, key: str | None) -> tuple[list[CampaignConfig], Settings]:
        loaded = config.load(self.home)
        entries = [entry for entry in loaded.campaigns if key in (None, entry.key)]
        if key and not entries:
            raise Gone("This campaign is not on this device's list.", "It may have been removed.")
        return entries, loaded.settings


def site() -> Site:
    found: Site = current_app.extensions["site"]
    return found


def entry_of(campaign: Campaign, wanted: str) -> Entry:
    try:
        return timeline.find(campaign, wanted)
    except Invalid as error:
        raise Gone(error.cause, "Choose a save from the timeline.") from error
