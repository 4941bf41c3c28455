"""OS-specific calls: clocks, durable writes, kernel locks and readiness notices.

Callers go through the module (`system.rename(...)`), so that the simulation can stand in for any of them.
"""

import errno
import fcntl
import functools
import os
import socket
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

MACOS = sys.platform == "darwin"
TEMP_PREFIX = ".qfsyncd-"
TEMP_SUFFIX = ".tmp"
CHUNK = 1 << 20
_SYNCS_AT_ONCE = 16
_M_ARENA_MAX = -8
_DATALESS = 0x40000000
_UNSUPPORTED = (errno.EINVAL, errno.ENOTSUP, errno.ENOSYS)


def now() -> float:
    """Wall time: for showing and for retention, never for deciding which save is ahead."""
    return time.time()


def elapsed() -> float:
    """Seconds on a steady clock that keeps counting during suspend."""
    return time.clock_gettime(getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC))


def fsync(descriptor: int) -> None:
    if full := getattr(fcntl, "F_FULLFSYNC", None):  # macOS's plain fsync leaves data in the drive's cache
        with suppress(OSError):
            fcntl.fcntl(descriptor, full)
            return
    os.fsync(descriptor)


def sync_files(paths: Iterable[str]) -> None:
    """Several at once, so that the file system commits them together while the next are being written."""
    from concurrent.futures import ThreadPoolExecutor

    def sync(path: str) -> None:
        with open_regular(path) as file:
            fsync(file.fileno())

    with ThreadPoolExecutor(_SYNCS_AT_ONCE) as pool:
        list(pool.map(sync, paths))


def sync_directory(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY | os.O_DIRECTORY)
    try:
        fsync(descriptor)
    except OSError as error:
        if error.errno not in _UNSUPPORTED:  # some network and FUSE volumes cannot sync a folder
            raise
    finally:
        os.close(descriptor)


def make_directories(path: Path) -> None:
    """Like `mkdir -p`, with each new name made durable."""
    try:
        path.mkdir()  # not asked first: FUSE and NFS may still remember a folder that is gone
    except FileNotFoundError:
        make_directories(path.parent)
        path.mkdir(exist_ok=True)
    except OSError:
        if path.is_dir():
            return
        raise
    sync_directory(path.parent)


@contextmanager
def temporary(
    directory: Path, mode: int = 0o666, prefix: str = TEMP_PREFIX
) -> Iterator[tuple[Path, BinaryIO]]:
    """A new file that is synced when the block ends, or removed if the block fails."""
    path = directory / f"{prefix}{os.urandom(8).hex()}{TEMP_SUFFIX}"
    try:
        with open(path, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            yield path, file
            file.flush()
            fsync(file.fileno())
    except BaseException as error:
        with suppress(OSError):
            path.unlink()
        if isinstance(error, OSError) and error.errno and not error.filename:
            error.filename = str(directory)
        raise


def write_temporary(
    directory: Path, chunks: Iterable[bytes], mode: int = 0o666, prefix: str = TEMP_PREFIX
) -> Path:
    with temporary(directory, mode, prefix) as (path, file):
        file.writelines(chunks)
    return path


def is_temporary(name: str) -> bool:
    return name.startswith(TEMP_PREFIX) and name.endswith(TEMP_SUFFIX)


def rename(source: Path, target: Path) -> None:
    os.replace(source, target)


def remove(path: Path) -> None:
    path.unlink(missing_ok=True)


def mode_of(path: Path) -> int:
    """The permissions for a file that replaces `path`."""
    try:
        return path.stat().st_mode & 0o777
    except FileNotFoundError:
        return 0o666


def write_durably(path: Path, data: bytes, mode: int | None = None) -> None:
    """Replace `path` so that a crash leaves the old bytes or the new."""
    staged = write_temporary(path.parent, [data], mode_of(path) if mode is None else mode)
    try:
        rename(staged, path)
    finally:
        remove(staged)
    sync_directory(path.parent)


@functools.cache
def _libc() -> Any:
    import ctypes

    return ctypes.CDLL(None, use_errno=True)


def use_one_heap() -> None:
    """glibc gives each thread a heap, and keeps most of what is freed there."""
    if hasattr(_libc(), "mallopt"):
        _libc().mallopt(_M_ARENA_MAX, 1)


def give_back_memory() -> None:
    if hasattr(_libc(), "malloc_trim"):
        _libc().malloc_trim(0)


@functools.cache
def _exchange_call() -> Callable[[bytes, bytes], int] | None:
    import ctypes

    libc = _libc()
    if hasattr(libc, "renamex_np"):
        return lambda a, b: libc.renamex_np(a, b, 2) and ctypes.get_errno()
    if hasattr(libc, "renameat2"):
        return lambda a, b: libc.renameat2(-100, a, -100, b, 2) and ctypes.get_errno()
    return None


def exchange(first: Path, second: Path) -> bool:
    """Swap two files in one step. False where the volume cannot."""
    call = _exchange_call()
    code = call(os.fsencode(first), os.fsencode(second)) if call else errno.ENOSYS
    if code and code not in _UNSUPPORTED:
        raise OSError(code, os.strerror(code), str(second))
    return not code


def open_regular(path: Path | str) -> BinaryIO:
    """Open for reading, without following a link or blocking on a pipe."""
    return open(path, "rb", opener=lambda name, flags: os.open(name, flags | os.O_NOFOLLOW | os.O_NONBLOCK))


def chunks(file: BinaryIO) -> Iterator[bytes]:
    return iter(lambda: file.read(CHUNK), b"")


def stamp(stat: os.stat_result) -> str:
    """Changes whenever the file does. Only ctime shows an edit whose mtime was put back."""
    return f"{stat.st_mtime_ns}:{stat.st_ctime_ns}:{stat.st_size}:{stat.st_ino}"


def stat_children(directory: str) -> list[tuple[str, os.stat_result | None]]:
    """None for a folder. Going by descriptor spares the kernel a walk of the whole path for each file."""
    descriptor = os.open(directory, os.O_RDONLY | os.O_DIRECTORY)
    try:
        return [
            (entry.name, None if entry.is_dir(follow_symlinks=False) else entry.stat(follow_symlinks=False))
            for entry in os.scandir(descriptor)
        ]
    finally:
        os.close(descriptor)


def is_settled(stat: os.stat_result) -> bool:
    """Whether another write is sure to change the stamp: coarse file clocks tick as slowly as 2 s."""
    return abs(time.time() - stat.st_ctime) > 2


def is_placeholder(stat: os.stat_result) -> bool:
    """A cloud file on macOS whose bytes have not been downloaded."""
    return bool(getattr(stat, "st_flags", 0) & _DATALESS)


def folds(directory: Path, first: str, second: str) -> bool:
    """Whether this volume takes two names for the same file."""
    prefix = f"{TEMP_PREFIX}{os.urandom(4).hex()}"
    probe = directory / f"{prefix}{first}{TEMP_SUFFIX}"
    probe.touch()
    try:
        return (directory / f"{prefix}{second}{TEMP_SUFFIX}").exists()
    finally:
        probe.unlink()


@contextmanager
def locked(path: Path, *, wait: bool = True) -> Iterator[None]:
    """Hold a kernel lock, which dies with its owner. Without `wait`, a held one raises BlockingIOError."""
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        yield
    finally:
        os.close(descriptor)


def tell_systemd(message: str) -> None:
    if address := os.environ.get("NOTIFY_SOCKET"):
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel, suppress(OSError):
            channel.sendto(message.encode(), "\0" + address[1:] if address[0] == "@" else address)


def watchdog_seconds() -> float | None:
    """How long systemd waits for a sign of life, if it is waiting for one."""
    micros = os.environ.get("WATCHDOG_USEC", "")
    return int(micros) / 1e6 if micros.isdigit() else None
