"""File events, as hints. A folder that was replaced, or could not be watched, is watched anew."""

import os
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from watchdog import events
from watchdog.observers import Observer
from watchdog.observers.api import ObservedWatch

# Not opens and reads, which our own scans cause.
_EVENTS: list[type[events.FileSystemEvent]] = [
    events.FileCreatedEvent,
    events.FileModifiedEvent,
    events.FileDeletedEvent,
    events.FileMovedEvent,
    events.FileAttribEvent,
    events.DirCreatedEvent,
    events.DirDeletedEvent,
    events.DirMovedEvent,
    events.DirAttribEvent,
    events.EventsLostEvent,
]
_RETRY_SECONDS = 60


class Watcher:
    def __init__(self) -> None:
        self.observer = Observer()
        self.observer.start()
        self.users: dict[ObservedWatch, int] = {}  # watchdog gives two campaigns on one remote the same watch

    def stop(self) -> None:
        self.observer.stop()


class Watch(events.FileSystemEventHandler):
    """`hint` gets a path relative to the root, or "" for anything at all. It must only note it."""

    def __init__(self, watcher: Watcher, root: Path, hint: Callable[[str], None], *, recursive: bool) -> None:
        self._watcher, self._root, self._hint, self._recursive = watcher, root, hint, recursive
        self._watch: ObservedWatch | None = None
        self._identity: tuple[int, int] | None = None
        self._prefix = ""
        self._tried_at = 0.0
        self._lost = False
        self.failure = ""

    def patrol(self) -> None:
        """A root that is renamed or unmounted sends no event, so its identity is compared on a timer."""
        try:
            found = os.stat(self._root)
            identity = found.st_dev, found.st_ino
        except OSError:
            identity = None
        retry = self.failure and time.monotonic() - self._tried_at > _RETRY_SECONDS
        if identity != self._identity or self._lost or retry:
            self.close()
            self._identity, self._lost = identity, False
            if identity:
                self._schedule()
            self._hint("")

    def dispatch(self, event: events.FileSystemEvent) -> None:
        paths = [os.fsdecode(path) for path in (event.src_path, event.dest_path) if path]
        if isinstance(event, events.EventsLostEvent) or (
            isinstance(event, events.DirDeletedEvent) and f"{paths[0]}/" == self._prefix
        ):
            self._lost = True  # a new folder can get the old one's inode number
            paths = [""]
        for path in paths:
            self._hint(path.removeprefix(self._prefix) if path.startswith(self._prefix) else "")

    def close(self) -> None:
        watcher, watch = self._watcher, self._watch
        self._watch, self.failure = None, ""
        if watch:
            watcher.users[watch] -= 1
            with suppress(KeyError, OSError):
                if watcher.users[watch]:
                    watcher.observer.remove_handler_for_watch(self, watch)
                else:
                    del watcher.users[watch]
                    watcher.observer.unschedule(watch)

    def _schedule(self) -> None:
        real = os.path.realpath(self._root)
        self._prefix, self._tried_at = f"{real}/", time.monotonic()
        try:
            self._watch = self._watcher.observer.schedule(
                self, real, recursive=self._recursive, event_filter=_EVENTS
            )
            self._watcher.users[self._watch] = self._watcher.users.get(self._watch, 0) + 1
        except OSError as error:
            self.failure = (
                f"Cannot watch {self._root} ({error.strerror}), so changes are found only by the regular"
                " scan. Run `qfsyncd doctor`."
            )
