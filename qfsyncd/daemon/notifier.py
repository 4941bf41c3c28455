"""Delivering notifications: to the desktop, and to the player's `on_event` command."""

import json
import logging
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from qfsyncd.config import Settings
from qfsyncd.daemon.jobs import Job
from qfsyncd.daemon.notifications import worded
from qfsyncd.home import Home
from qfsyncd.problems import Problem
from qfsyncd.service import page
from qfsyncd.system import desktop
from qfsyncd.system.children import Children, split_command
from qfsyncd.text import plain

log = logging.getLogger(__name__)

WAITING_EVENTS = 100
_CLOSING_SECONDS = 3
_DAY_SECONDS = 86400
_HEADLINES = {
    "conflict": "two different saves",
    "held": "needs a decision",
    "behind": "a newer save is waiting",
    "undone": "another device undid your turns",
    "history": "history is on the remote",
    "login": "log in again",
    "unpushed": "saves are not on the remote yet",
    "missing": "its folder is missing",
    "invalid": "turns are not being saved",
    "failing": "turns are not being kept",
    "incomplete": "some files are not protected",
    "unprotected": "something is not protected",
    "recovered": "protected again",
    "stopped": "your message was not sent",
}
_URGENT = ("invalid", "failing", "unprotected")  # turns are not being kept


def announce_failed_start(home: Home, problem: Problem) -> None:
    """Tell the desktop why the daemon cannot start. A service manager keeps trying, so this is once a day."""
    stamp = home.state / "start-failed"
    with suppress(OSError):
        if not stamp.exists() or abs(time.time() - stamp.stat().st_mtime) >= _DAY_SECONDS:
            stamp.touch()
            desktop.show(f"qfsyncd: {_HEADLINES['failing']}", plain(worded(problem)), is_urgent=True)


class Notifier:
    def __init__(self) -> None:
        self._children = Children()
        # Apart, so that a slow command never delays a notification.
        self._desktop = _Outbox("A desktop notification")
        self._command = _Outbox("`on_event`")

    def send(self, event: dict[str, Any], settings: Settings) -> None:
        """Queue an event. Failures are only logged: they must not disturb saving."""
        if settings.notifications:
            self._desktop.add(partial(self._show, dict(event)))
        if settings.on_event.strip():
            self._command.add(partial(self._run_hook, dict(event), settings))

    def close(self) -> None:
        """Give waiting events a moment, then end whatever still runs."""
        deadline = time.monotonic() + _CLOSING_SECONDS
        for outbox in (self._desktop, self._command):
            outbox.close(deadline)
        self._children.stop()

    def _show(self, event: dict[str, Any]) -> None:
        title = plain(f"{event['campaign'] or 'qfsyncd'}: {_HEADLINES.get(event['event'], event['event'])}")
        is_urgent = event["event"] in _URGENT
        desktop.show(
            title,
            plain(event["message"]),
            is_urgent=is_urgent,
            children=self._children,
            on_click=page.open_for_click,
        )

    def _run_hook(self, event: dict[str, Any], settings: Settings) -> None:
        command = split_command(settings.on_event, "on_event")
        desktop.run(self._children, command, settings.request_seconds, json.dumps(event).encode() + b"\n")


class _Outbox:
    """Deliveries that wait their turn, in order."""

    def __init__(self, what: str) -> None:
        self._what = what
        self._waiting: deque[Callable[[], None]] = deque()
        self._job = Job("notifying", self._deliver)

    def add(self, delivery: Callable[[], None]) -> None:
        if len(self._waiting) < WAITING_EVENTS:
            self._waiting.append(delivery)
            self._job.request()
        else:
            log.warning("%s was skipped: %d events are already waiting.", self._what, WAITING_EVENTS)

    def close(self, deadline: float) -> None:
        self._job.join(deadline)
        self._job.stop()

    def _deliver(self) -> None:
        if not self._waiting:
            return
        try:
            self._waiting.popleft()()
        except Exception as error:
            log.warning("%s failed: %s", self._what, plain(str(error) or type(error).__name__))
        self._job.request()
