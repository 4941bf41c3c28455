"""This process: its clock, its console, and being told to stop."""

import ctypes
import errno
import io
import msvcrt
import os
import sys
from collections.abc import Callable
from ctypes.wintypes import BOOL, DWORD, HANDLE, LPCWSTR, LPVOID
from typing import Any

from qfsyncd.system.windows import api

assert sys.platform == "win32"

KEYRINGS = ("keyring.backends.Windows",)
SECRET_CHARACTERS = 1280  # a credential holds 2,560 bytes, and the keyring library writes UTF-16
_LONG_PATH_AWARE = 0x80
_VIRTUAL_TERMINAL = 0x4
_MODIFY_EVENT, _FOR_EVER = 0x2, 0xFFFFFFFF

_ticks = api.declared(api.kernel32, "GetTickCount64", ctypes.c_uint64)
_get_mode = api.declared(api.kernel32, "GetConsoleMode", BOOL, HANDLE, LPVOID)
_set_mode = api.declared(api.kernel32, "SetConsoleMode", BOOL, HANDLE, DWORD)
_create_event = api.declared(api.kernel32, "CreateEventW", HANDLE, LPVOID, BOOL, BOOL, LPCWSTR)
_open_event = api.declared(api.kernel32, "OpenEventW", HANDLE, DWORD, BOOL, LPCWSTR)
_set_event = api.declared(api.kernel32, "SetEvent", BOOL, HANDLE)
_process_block = api.declared(api.ntdll, "RtlGetCurrentPeb", ctypes.POINTER(ctypes.c_ubyte))

# On import, so that the hook and programs that use the API have them too.
# Lifts the limit of 260 characters, as Go's runtime does. Windows' own setting needs an administrator.
_process_block()[3] |= _LONG_PATH_AWARE
os.environ["NODEFAULTCURRENTDIRECTORYINEXEPATH"] = "1"  # or a campaign's own `rclone.exe` would be run


def elapsed() -> float:
    """Seconds on a steady clock that keeps counting during sleep and hibernation."""
    return float(_ticks()) / 1000


def prepare_process() -> None:
    # Windows PowerShell hands a program its `~` as typed.
    sys.argv[1:] = [os.path.expanduser(word) if word[:2] in ("~\\", "~/") else word for word in sys.argv[1:]]
    # A console takes Unicode whatever its code page. A pipe would get cp1252, which lacks most names.
    below = getattr(sys.stdout, "buffer", None)  # which is the file itself under PYTHONUNBUFFERED
    if isinstance(getattr(below, "raw", below), io.FileIO):
        sys.stdout = io.TextIOWrapper(
            io.BufferedWriter(_Output(sys.stdout.fileno(), "w", closefd=False)), "utf-8"
        )
    for stream in (sys.stdin, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors=stream.errors)


def share_one_heap() -> None:
    """Do nothing: on Windows, threads share one already."""


def trim_heap() -> None:
    """Do nothing: Windows takes freed memory back by itself."""


class _Output(io.FileIO):
    def write(self, data: Any, /) -> int:
        try:
            return super().write(data)
        except OSError as error:
            if error.errno == errno.EINVAL:  # how the C library reports a reader that has left
                raise BrokenPipeError(errno.EPIPE, os.strerror(errno.EPIPE)) from None
            raise


def on_stop(callback: Callable[[], object]) -> None:
    """Call this, instead of dying, on Ctrl-C, Ctrl-Break or `ask_to_stop`. Main thread only."""
    import signal
    import threading

    def wait() -> None:
        api.wait_for(event, _FOR_EVER)
        callback()

    # A handler interrupts the main thread, which may hold a lock that the callback needs.
    event = api.checked(_create_event(None, True, False, _stop_event(os.getpid())))
    for number in (signal.SIGINT, signal.SIGBREAK):
        signal.signal(number, lambda *_: _set_event(event))
    threading.Thread(target=wait, name="stop", daemon=True).start()


def ask_to_stop(pid: int) -> bool:
    """Windows has no SIGTERM. False if that process is gone, is none of ours, or is not listening yet."""
    if not (event := _open_event(_MODIFY_EVENT, False, _stop_event(pid))):
        return False
    with api.closing(event):
        return bool(_set_event(event))


def _stop_event(pid: int) -> str:
    return f"Global\\qfsyncd-stop-{pid}"


def has_browser() -> bool:
    return True


def shows_colour() -> bool:
    """A console obeys ANSI colour codes only once it is asked to."""
    if not sys.stdout.isatty():
        return False
    console, mode = msvcrt.get_osfhandle(sys.stdout.fileno()), DWORD()
    return bool(_get_mode(console, ctypes.byref(mode)) and _set_mode(console, mode.value | _VIRTUAL_TERMINAL))


def log_has_times() -> bool:
    return False


def tell_systemd(message: str) -> None:
    """There is none to tell."""


def watchdog_seconds() -> float | None:
    return None
