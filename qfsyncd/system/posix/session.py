"""This process and its session: the clock, signals, the desktop and systemd."""

import os
import resource
import sys
import time
from collections.abc import Callable
from contextlib import suppress

from qfsyncd import system
from qfsyncd.system.posix.api import libc

assert sys.platform != "win32"

_M_ARENA_MAX = -8
_CAPPED_STACK_BYTES = 2 << 20
SECRET_CHARACTERS = 1 << 16
# The keyring library's other backends keep nothing, or keep a plain file.
KEYRINGS = tuple(f"keyring.backends.{name}" for name in ("macOS", "SecretService", "libsecret", "kwallet"))


def elapsed() -> float:
    """Seconds on a steady clock that keeps counting during suspend."""
    return time.clock_gettime(getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC))


def prepare_process() -> None:
    """Make file names UTF-8 in any locale, restarting Python if need be, and fit a cap on memory."""
    if sys.getfilesystemencoding() != "utf-8":
        options = ["-X", "utf8", "-X", f"terminal={sys.getfilesystemencoding()}"]
        os.execv(sys.executable, [sys.executable, *options, *sys.orig_argv[1:]])
    if resource.getrlimit(resource.RLIMIT_AS)[0] != resource.RLIM_INFINITY:
        import threading

        # Each thread reserves 8 MB for its stack, and with glibc 64 MB for a heap. The cap counts both.
        threading.stack_size(_CAPPED_STACK_BYTES)
        share_one_heap()


def share_one_heap() -> None:
    """Have threads that start from now on allocate from one heap.

    glibc makes up to eight for each core, and each keeps much of the most that it ever held.
    """
    if mallopt := getattr(libc(), "mallopt", None):
        mallopt(_M_ARENA_MAX, 1)


def trim_heap() -> None:
    """Give freed memory back to the system. By itself, glibc gives back only the heap's top."""
    if malloc_trim := getattr(libc(), "malloc_trim", None):
        malloc_trim(0)


def on_stop(callback: Callable[[], object]) -> None:
    """Call this, instead of dying, when the user or the service manager says stop. Main thread only."""
    import signal
    import threading
    from queue import SimpleQueue

    def wait() -> None:
        requests.get()
        callback()

    # A handler interrupts the main thread, which may hold a lock that the callback needs. `put` takes none.
    requests = SimpleQueue[None]()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: requests.put(None))
    threading.Thread(target=wait, name="stop", daemon=True).start()


def ask_to_stop(pid: int) -> bool:
    """Have that process's `on_stop` called. False if it is gone."""
    import signal

    with suppress(ProcessLookupError):
        os.kill(pid, signal.SIGTERM)
        return True
    return False


def has_browser() -> bool:
    """Whether there is a graphical browser. With no desktop, `webbrowser` would start a text browser."""
    return system.MACOS or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER")))


def shows_colour() -> bool:
    """Whether standard output obeys ANSI colour codes."""
    return sys.stdout.isatty()


def log_has_times() -> bool:
    """Whether whatever takes our standard error stamps each line itself, as the journal does."""
    return "JOURNAL_STREAM" in os.environ


def tell_systemd(message: str) -> None:
    if address := os.environ.get("NOTIFY_SOCKET"):
        import socket

        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel, suppress(OSError):
            channel.sendto(message.encode(), "\0" + address[1:] if address[0] == "@" else address)


def watchdog_seconds() -> float | None:
    """How long systemd waits for a sign of life, if it is waiting for one."""
    micros = os.environ.get("WATCHDOG_USEC", "")
    return int(micros) / 1e6 if micros.isdigit() else None
