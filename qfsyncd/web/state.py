"""Where campaigns stand now, in the player's words, with the buttons for each state."""

import hashlib
from pathlib import PurePath
from typing import Any, NamedTuple

import msgspec

from qfsyncd import api
from qfsyncd.api import DaemonReport, Gap, Problem, Report, Shown
from qfsyncd.messages import Wording
from qfsyncd.web.context import site, spoilers, word

_SHOWN = (
    "name",
    "title",
    "state",
    "reason",
    "shown",
    "verifiedAt",
    "remote",
    "warnings",
    "savesNotOnRemote",
    "savesWithoutContent",
)


class State(NamedTuple):
    label: str
    tone: str  # good, busy, warn or bad
    choice: str = ""  # the link to the page where the user decides


STATES = {
    "synced": State("Synced", "good"),
    "local": State("Saved here", "good"),
    "pending": State("Pending", "busy"),
    "syncing": State("Syncing", "busy"),
    "behind": State("Behind", "warn", "See the newer save"),
    "conflict": State("Conflict", "bad", "Choose a side"),
    "held": State("On hold", "bad", "Decide what to do"),
    "invalid": State("Invalid", "bad"),
    "missing": State("Folder missing", "bad"),
    "offline": State("Offline", "warn"),
    "paused": State("Paused", "warn"),
}


# The actions that choose between saves, or give something up. They are offered on the page for a decision.
CHOICES = ("keep-local", "keep-remote", "pull", "force", "unlink")


def side_names(both: dict[str, Any] | None) -> dict[str, str]:
    """Name a conflict's sides by device, unless that would not tell them apart."""
    ours, theirs = (((both or {}).get(side, {}).get("device") or "")[:60] for side in ("local", "remote"))
    if not theirs or theirs == ours:
        return {"local": "this device", "remote": "the other device" if theirs else "the cloud folder"}
    return {"local": ours or "this device", "remote": theirs}


def trouble(report: Report) -> str:
    """Return the state, unless ordinary play passes through it."""
    return report["state"] if STATES[report["state"]].tone in ("warn", "bad") else ""


def last_good(report: Report) -> str | None:
    """Return the id of the save whose restoring would mend the folder."""
    return next((one["arguments"][-1] for one in report["actions"] if one["name"] == "restore"), None)


def worded(told: dict[str, Any] | None) -> Wording:
    """Word a problem that a status gives as JSON."""
    return word(msgspec.convert(told, Problem)) if told else Wording("", "")


def warnings(report: Report) -> list[Problem]:
    """List a report's warnings. Undone play is left out, since it has a banner of its own."""
    undone = report["undone"] and report["undone"]["problem"]
    return [msgspec.convert(told, Problem) for told in report["warningProblems"] if told != undone]


def choices(report: Report) -> list[str]:
    """List the actions that end a conflict, a `behind` or a hold."""
    names = [action["name"] for action in report["actions"]]
    return names if STATES[report["state"]].choice or set(names) & set(CHOICES) else []


def marks(report: Report) -> Shown:
    """Return the marks with which a form says which saves it was shown with."""
    return report["shown"] or Shown(ours="", theirs="")


class Live(NamedTuple):
    reports: dict[str, Report]  # by campaign key
    daemon: DaemonReport | None
    problem: str | None
    gaps: list[Gap]
    history: object  # for one campaign: what its timeline shows and its report does not

    @property
    def pulse(self) -> dict[str, str]:
        """Return marks that change when the page, a choice on offer, or a notice is out of date."""
        reports = self.reports.values()
        facts = [[report.get(key) for key in _SHOWN] for report in reports]
        return {
            "page": _mark(facts, self.daemon is None, self.gaps, self.history),
            "choice": _mark(*((trouble(report), report["shown"]) for report in reports)),
            "notice": _mark(*((trouble(report), report["saveId"]) for report in reports)),
        }


def now(key: str | None = None) -> Live:
    """Read the status of one campaign, or of all."""
    entries, client = site().listed(key), site().client
    overview = client.status(entries[0].name if key else None)
    told = {report["name"]: report for report in overview["campaigns"]}
    reports = {entry.key: _with_names(told.get(entry.name) or client.report(entry.name)) for entry in entries}
    history = client.history_version(entries[0].name) if key else None
    return Live(reports, overview["daemon"], overview["daemonProblem"], _own_gaps(overview), history)


def state_context(key: str) -> dict[str, Any]:
    """Read a campaign's status for a template. Call it first, so that a button's marks are never too new."""
    live = now(key)
    return {"key": key, "live": live, "report": live.reports[key]}


def _own_gaps(overview: api.Overview) -> list[Gap]:
    """List the gaps, less those that a campaign's state tells: its own problem, or a remote that is away."""
    away = [
        PurePath(one["remote"] or "").parent for one in overview["campaigns"] if one["state"] == "offline"
    ]
    folders = [one for one in overview.get("watched", []) if PurePath(one["remote"] or "/") in away]
    told = {place for one in folders for place in (one["path"], one["remote"])}
    shown = [(one["path"], one["problem"]["code"]) for one in overview["campaigns"] if one["problem"]]
    gaps = (gap for gap in overview.get("gaps", []) if gap["path"] not in told)
    return [gap for gap in gaps if (gap["path"], gap["problem"]["code"]) not in shown]


def _with_names(report: Report) -> Report:
    """With spoilers on, report afresh from the folder if the status hid a name."""
    problems = [*filter(None, [api.problem_of(report)]), *api.warnings_of(report)]
    if not (spoilers() and any(problem.has_secret_name() for problem in problems)):
        return report
    plain = site().client.status(report["name"], spoilers=True)["campaigns"][0]
    return plain if plain["state"] == report["state"] else report


def _mark(*facts: object) -> str:
    return hashlib.sha256(ascii(facts).encode()).hexdigest()[:16]
