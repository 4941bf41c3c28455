"""Which notifications a campaign's status calls for, and their wording. The clock is passed in."""

import time
from dataclasses import replace

import msgspec

from qfsyncd import messages
from qfsyncd.chat.policy import with_reason
from qfsyncd.config import Settings
from qfsyncd.daemon.events import Event, event
from qfsyncd.history.sync_state import Told
from qfsyncd.problems import Problem
from qfsyncd.saveset.revision import timestamp
from qfsyncd.sync.report import UNPROTECTED, Report, problem_of

_FOLDER_KINDS = ("missing", "invalid", "failing")


def worded(problem: Problem) -> str:
    return messages.word(problem, "notification", daemon_runs=True).text


def notice(kind: str, report: Report, problem: Problem | None) -> Event:
    message = worded(problem) if problem else None
    return event(kind, report["name"], message=message, path=report["path"], state=report["state"])


def folder_trouble(report: Report) -> str | None:
    """Return the kind of notice for trouble that a folder also shows briefly as it is written or renamed."""
    if report["state"] in ("missing", "invalid", "held"):
        return report["state"]
    if report["savingFails"]:
        return "failing"
    return "incomplete" if _lacks_only_attachments(report) else None


def _lacks_only_attachments(report: Report) -> bool:
    reason = problem_of(report)
    return reason is not None and reason.code == UNPROTECTED


def notices(report: Report, told: Told, settings: Settings, now: float) -> tuple[list[Event], Told]:
    """Return the notices that are due, and what the player will then have been told."""
    due, now_told = _trouble_notices(report, told, settings, now)
    undone = report.get("undone")
    if undone and undone["revision"] != told.undone:
        due.append(notice("undone", report, msgspec.convert(undone["problem"], Problem)))
        now_told = replace(now_told, undone=undone["revision"])
    return due, now_told


def _trouble_notices(report: Report, told: Told, settings: Settings, now: float) -> tuple[list[Event], Told]:
    """Return a notice for each new trouble, again on each later day of play, and one when all are over."""
    current = _troubles(report, settings, now)
    kinds = set(told.kinds)
    today = time.strftime("%Y-%m-%d", time.localtime(now))
    mark = report["shown"]["ours"] if report["shown"] else ""
    day, seen = (told.day, told.mark) if told.day else (today, mark)
    is_new_day_of_play = bool(current and mark) and mark != seen and day != today
    due = [
        notice(kind, report, problem)
        for kind, problem in current.items()
        if kind not in kinds or is_new_day_of_play
    ]
    lasting = {kind for kind in kinds if not _is_over(kind, report)}.union(current)
    if not lasting:
        # Being behind stops no protection.
        due = [notice("recovered", report, _all_well(report))] if kinds - {"behind"} else []
        return due, Told(undone=told.undone)
    # Play between two troubles must not use up the day's reminder.
    if mark and (due or day == today):
        seen = mark
    return due, Told(tuple(sorted(lasting)), today if due else day, seen, told.undone)


def _troubles(report: Report, settings: Settings, now: float) -> dict[str, Problem | None]:
    state, since, reason = report["state"], report["unpushedSince"], problem_of(report)
    current: dict[str, Problem | None] = {}
    if kind := folder_trouble(report):
        current[kind] = reason
    if state in ("conflict", "behind"):
        current[state] = reason
    if report.get("remoteCondition") == "login" and state == "offline":
        current["login"] = reason
    if since and state != "paused" and now - since >= settings.unpushed_seconds:
        current["unpushed"] = with_reason(Problem.of("saves-unpushed", since=timestamp(since)), report)
    return current


def _is_over(kind: str, report: Report) -> bool:
    """Return whether a trouble has ended. Being `pending` or `offline` ends no conflict or hold."""
    if kind == "unpushed":
        return bool(report["shown"]) and not report["unpushedSince"]
    if kind in _FOLDER_KINDS and report["saved"] and report["state"] not in ("pending", "syncing"):
        return True
    return report["state"] in ("synced", "local", "conflict", "behind") or _lacks_only_attachments(report)


def _all_well(report: Report) -> Problem:
    if report["state"] == "synced":
        return Problem.of("recovered-and-synced")
    return with_reason(Problem.of("recovered"), report)
