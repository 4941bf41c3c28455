"""The calls that `hook` makes, with next to no imports, since it runs in every chat."""

import _socket
import io
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from qfsyncd.system.channels import Channel

HOME_OUTSIDE_STORE = os.path.join("~", ".qfsyncd-data")  # on Windows: see `home`
_SOCKET_PATH_BYTES = 103  # as in `posix.sockets`, which has a way round for longer ones


def likely_home() -> tuple[str, str]:
    """Guess the config and state directories. If they do not exist, ask `Home.find`."""
    if chosen := os.environ.get("QFSYNCD_HOME"):
        return (os.path.abspath(os.path.expanduser(chosen)),) * 2
    if sys.platform == "win32":
        if os.path.isdir(outside := os.path.expanduser(HOME_OUTSIDE_STORE)):
            return outside, outside
        return (os.path.join(os.environ.get("LOCALAPPDATA", ""), "qfsyncd"),) * 2
    usual = (
        ["~/Library/Application Support"] * 2 if sys.platform == "darwin" else ["~/.config", "~/.local/state"]
    )
    config, state = (
        os.path.join(os.environ.get(variable) or os.path.expanduser(place), "qfsyncd")
        for variable, place in zip(("XDG_CONFIG_HOME", "XDG_STATE_HOME"), usual, strict=True)
    )
    return config, state


def overwrite(path: "str | os.PathLike[str]", data: bytes) -> None:
    """Replace a file's content in place, without waiting for the disk.

    The file is not emptied first. After that, ext4 writes it out at once, and the next emptying waits for it.
    """
    with open(path, "wb", opener=lambda name, flags: os.open(name, flags & ~os.O_TRUNC, 0o666)) as file:
        file.write(data)
        file.truncate()


def connect(state: str, timeout: float | None) -> "Channel | _Socket":
    """Connect to the daemon of that state directory, as `system.connect` does."""
    path = os.path.join(state, "qfsyncd.sock")
    if sys.platform == "win32" or len(os.fsencode(path)) > _SOCKET_PATH_BYTES:
        from pathlib import Path

        from qfsyncd import system

        return system.connect(system.socket_in(Path(state)), timeout)
    channel = _Socket(_socket.AF_UNIX)
    try:
        channel.settimeout(timeout)
        channel.connect(path)
    except BaseException:
        channel.close()
        raise
    return channel


class _Socket(_socket.socket):
    """A socket that can be read as a file, without the `socket` module, which is slow to import."""

    def makefile(self, mode: str) -> "Any":
        return io.BufferedReader(_Reader(self))


class _Reader(io.RawIOBase):
    def __init__(self, channel: _socket.socket) -> None:
        self._channel = channel

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: "Any", /) -> int:
        return self._channel.recv_into(buffer)
