"""watchdog's source of file events on Windows, made prompt, and kept from opening the game's files."""

import os
import stat
import sys
from types import SimpleNamespace
from typing import Any

from watchdog.observers import read_directory_changes, winapi

from qfsyncd.system.windows import listing

assert sys.platform == "win32"

_GATHER_SECONDS = 0.005
_CANCEL_SECONDS = 0.01
_IDLE_SECONDS = 10  # also how long the thread of a stopped emitter may linger


class Emitter(read_directory_changes.WindowsApiEmitter):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        # Not told of reads, which our own scans make.
        wanted = winapi.WATCHDOG_FILE_NOTIFY_FLAGS & ~winapi.FILE_NOTIFY_CHANGE_LAST_ACCESS
        super().__init__(*arguments, **options, notify_filter=wanted)

    def queue_events(self, timeout: float) -> None:
        """Wait long for an event, and briefly for more. watchdog has one timeout for both, of a second."""
        if reader := self._reader:
            buffers = reader._buf_queue
            with buffers.not_empty:
                buffers.not_empty.wait_for(lambda: buffers.queue, _IDLE_SECONDS)
        super().queue_events(_GATHER_SECONDS)

    def on_thread_stop(self) -> None:
        """Cancel the read until it ends. watchdog cancels once, and hangs if the read had not yet begun."""
        if (reader := self._reader) and (thread := reader._reader_thread):
            reader._should_stop = True
            while thread.is_alive():
                with reader._lock:  # or the thread may close the handle meanwhile
                    if reader._handle is not None:
                        winapi._cancel_handle_io(reader._handle)
                thread.join(_CANCEL_SECONDS)
        super().on_thread_stop()


def _is_directory(path: str) -> bool:
    try:
        return stat.S_ISDIR(listing.lstat(path).st_mode)
    except OSError:
        return False


# watchdog asks `os.path.isdir` about each event's file, which opens it and can fail the game's save.
_without_opening = SimpleNamespace(**vars(os.path) | {"isdir": _is_directory})
vars(read_directory_changes)["os"] = SimpleNamespace(**vars(os) | {"path": _without_opening})
