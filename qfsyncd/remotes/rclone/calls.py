"""Asking rclone to do one thing, with a deadline, one login renewal at a time, and our own errors.

rclone renews a token when it finds that it has run out, with no lock between processes, nor between two
folders in one process. Box takes each refresh token once, and Jottacloud ends the login if one comes twice.
But rclone looks in its config first, so whoever comes second finds the new token there.
"""

import json
import math
import posixpath
import re
import selectors
import socket
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from datetime import datetime
from http.client import HTTPResponse
from typing import Any, BinaryIO
from urllib.parse import quote, unquote

from qfsyncd import system
from qfsyncd.config import Settings
from qfsyncd.home import Home
from qfsyncd.problems import File, Offline, Problem
from qfsyncd.remotes.rclone.process import LINE_FAILURES, NotStarted, Process, shared_server
from qfsyncd.system.children import Ended, split_command

_LOG_PREFIX = re.compile(r"^(\d{4}/\d\d/\d\d [\d:.]+ )?(<\d>)?([A-Z]+ *: )?")
_URL_SECRETS = re.compile(r"(?<=://)[^/\s@]*@|\?[^\s\"?]*")
# What rclone says, and our code for it.
_COMPLAINTS = {
    "didn't find section in config": "rclone-remote-unknown",
    "ask for password": "rclone-config-encrypted",
    "unknown flag": "rclone-flag-unknown",
    "invalid_grant": "rclone-login-expired",
}
Options = Callable[[str], dict[str, str]]  # a remote's section of rclone's config

_RENEWS_SECONDS = 9  # rclone renews within ten seconds of the end
_MARGIN_SECONDS = 15  # a call that starts later could still be running by then
_RECHECK_SECONDS = 60
Fields = dict[str, Any]

BRIEF = {"noModTime": True, "noMimeType": True}  # each can cost a request for every file
_LISTING_BYTES = 64 << 20
_PIECE_BYTES = 1 << 18
_TICK_SECONDS = 0.2
# rclone reads ahead of what it sends, so its count does not show a stalled upload. Its own --timeout ends
# one; our deadline is the backstop, and assumes a very slow line.
_SLOWEST_BYTES_PER_SECOND = 16 << 10
# We choose where a file is staged, and verify it. rclone's own check would delete a live file that failed.
_PLAIN_COPY = {"NoCheckDest": True, "Inplace": True, "IgnoreChecksum": True, "IgnoreSize": True}
# rclone spells a control character in a name as its Unicode picture.
CONTROLS = {0x2400 + code: code for code in range(1, 0x20)} | {0x2421: 0x7F}
_PICTURES = {control: picture for picture, control in CONTROLS.items()}


class Refused(Offline):
    """rclone answered, with an error."""


class Absent(Refused):
    """rclone found no such file or folder."""


class Occupied(Refused):
    """A WebDAV server did not rename over a file. Before 1.63, rclone tells it not to."""


def refusal(name: str, status: int, error: str) -> Refused:
    kind = Refused
    if status == 404 or "not a directory" in error:
        kind = Absent
    elif "412 Precondition Failed" in error:
        kind = Occupied
    return kind(_explain(name, error.partition("\ngoroutine")[0], error))


def silence(name: str, seconds: float) -> Offline:
    return Offline("rclone-silent", name=name, seconds=seconds)


def ending(name: str, program: str, outcome: Ended | OSError | None) -> Offline:
    """Explain why rclone is not there to answer."""
    if isinstance(outcome, OSError):
        return Offline("rclone-not-runnable", program=program, why=outcome.strerror)
    if outcome is None or outcome.code == 0:
        return Offline("not-rclone", program=program)
    if outcome.code < 0 or not outcome.complaint.strip():
        return Offline("rclone-stopped", name=name)
    return Offline(_explain(name, outcome.complaint.strip().splitlines()[-1], outcome.complaint))


def _explain(name: str, gist: str, complaint: str) -> Problem:
    """Classify rclone's `complaint`, and quote its `gist`."""
    # Errors quote URLs, and those can hold a password or a signature.
    said = " ".join(_URL_SECRETS.sub("", _LOG_PREFIX.sub("", gist)).split())[-300:].rstrip(".")
    code = next((code for sign, code in _COMPLAINTS.items() if sign in complaint), "rclone-failed")
    # Nothing shows where a quoted path ends, so all that follows the start of a secret one is hidden.
    for word in re.finditer(r"\w+", said):
        rest = said[word.start() :]
        quoted = File(re.split(r'(?<=\.md)[:"]', rest)[0])
        if quoted.without_spoilers() != quoted:
            return Problem.of(code, name=name, said=said[: word.start()], secret=File(rest))
    return Problem.of(code, name=name, said=said, secret="")


class Login:
    def __init__(self, name: str, home: Home, seconds: float) -> None:
        self._name, self._home, self._seconds = name, home, seconds
        self._good_until = 0.0

    def keep_fresh(self, options: Options, use: Callable[[], None]) -> None:
        """Renew the token if it is about to run out. `use` makes a small request to the storage."""
        if system.now() < self._good_until or self._is_good(expiry(self._name, options)):
            return
        with self._locked():
            ends = expiry(self._name, options)
            if system.now() < self._good_until or self._is_good(ends):
                return
            time.sleep(max(0, ends - _RENEWS_SECONDS - system.now()))
            use()
            if not self._is_good(expiry(self._name, options)):  # a token that rclone does not use or keep
                self._good_until = system.now() + _RECHECK_SECONDS

    def _is_good(self, ends: float) -> bool:
        now = system.now()
        if ends - _MARGIN_SECONDS <= now:
            return False
        self._good_until = min(ends - _MARGIN_SECONDS, now + _RECHECK_SECONDS)
        return True

    @contextmanager
    def _locked(self) -> Iterator[None]:
        deadline = system.elapsed() + self._seconds + _MARGIN_SECONDS
        with ExitStack() as held:
            while True:
                with suppress(BlockingIOError):
                    held.enter_context(system.locked(self._home.lock("rclone-login"), wait=False))
                    break
                if system.elapsed() > deadline:
                    raise Offline("rclone-renewing")
                time.sleep(0.05)
            yield


def expiry(name: str, options: Options) -> float:
    """Return when the first token runs out, of this remote and any that it wraps, as `crypt` does."""
    ends, names = math.inf, [name]
    for name in names:
        section = options(name)
        with suppress(KeyError, TypeError, ValueError):
            moment = datetime.fromisoformat(json.loads(section["token"])["expiry"])
            if moment.year > 1:  # Go's zero time: it never runs out
                ends = min(ends, moment.timestamp())
        for wrapped in _wrapped(section):
            if wrapped not in names:
                names.append(wrapped)
    return ends


def _wrapped(section: dict[str, str]) -> list[str]:
    single = re.findall(r"^([^:,]+)[:,]", section.get("remote", ""))
    return single + re.findall(r"([\w.+@-]+):", section.get("upstreams", ""))


class Rclone:
    """The calls to one rclone remote. Paths are relative to `root`."""

    def __init__(self, name: str, root: str, settings: Settings, home: Home) -> None:
        self._name = name
        self._seconds = settings.request_seconds
        # A "]" would end the folder's name in a download's URL, so from there on the root goes with the path.
        root = root and posixpath.normpath(root)
        cut = root.rfind("/", 0, root.index("]")) + 1 if "]" in root else len(root)
        self._folder, self._prefix = f"{name}:{root[:cut]}", root[cut:]
        command = (
            *split_command(settings.rclone_command, "rclone_command"),
            "--ask-password=false",
            "--low-level-retries=3",
            f"--timeout={self._seconds:f}s",
            f"--contimeout={self._seconds:f}s",
        )
        self._program = command[0]
        self._server = shared_server(command, home)
        self._login = Login(name, home, self._seconds)
        self._lines: set[socket.socket] = set()

    def call(self, operation: str, path: str, *, size: int = 0, **fields: Any) -> Fields:
        """Run one operation. `size` is how many bytes the storage must go through first."""
        fields |= {"fs": self._folder, "remote": self._place(path)}
        with self._working() as process:
            return self._ask(process, f"operations/{operation}", fields, size)

    def copy(self, source: str, target: str, *, size: int) -> None:
        self._transfer("copyfile", source, target, size, delete_first=False)

    def move(self, source: str, target: str, *, size: int = 0, delete_first: bool = False) -> None:
        self._transfer("movefile", source, target, size, delete_first=delete_first)

    def upload(self, path: str, source: BinaryIO, size: int) -> None:
        """Upload through a temporary file: rclone takes a stream that is cut short for a whole one."""
        with self._working(is_upload=True) as process:
            spool = process.spare_file()

            def follow() -> None:
                """Reading on from where rclone is lets the source show progress, or stop the transfer."""
                source.seek(min(size, self._ask(process, "core/stats", {"group": spool.name})["bytes"]))
                source.read(0)

            fields = {
                "srcFs": str(spool.parent.absolute()),
                "srcRemote": spool.name,
                "dstFs": self._folder,
                "dstRemote": self._place(path),
                "_config": _PLAIN_COPY,
                "_group": spool.name,
            }
            try:
                with spool.open("xb") as file:
                    file.writelines(system.chunks(source))
                self._ask(process, "operations/copyfile", fields, size, follow)
            finally:
                with suppress(OSError):
                    system.remove(spool)

    def download(self, path: str) -> Generator[bytes, None, None]:
        """Yield a file's bytes. Raise `Refused` if it ends before the size that rclone saw."""
        target = quote(f"[{self._folder}]/{self._place(path)}", errors="surrogateescape")
        with self._working() as process, self._reply(process, target, None) as reply:
            while True:
                with self._translating(process, self._seconds):
                    piece = reply.read1(_PIECE_BYTES)
                if not piece:
                    break
                yield piece
            if reply.length:
                raise Refused("rclone-read-cut-off", file=File(path), name=self._name)

    def close(self) -> None:
        """Release the process. Calls that are under way fail."""
        for line in list(self._lines):
            with suppress(OSError):
                line.shutdown(socket.SHUT_RDWR)
        self._server.release(self)

    def _transfer(self, operation: str, source: str, target: str, size: int, *, delete_first: bool) -> None:
        """Run `movefile` or `copyfile`. rclone leaves it to the storage if that can do it."""
        fields = {
            "srcFs": self._folder,
            "srcRemote": self._place(source),
            "dstFs": self._folder,
            "dstRemote": self._place(target),
            "_config": {"IgnoreTimes": True, "NoCheckDest": not delete_first},
        }
        with self._working() as process:
            self._ask(process, f"operations/{operation}", fields, size)

    def _place(self, path: str) -> str:
        return "/".join(filter(None, (self._prefix, path.translate(_PICTURES))))

    @contextmanager
    def _working(self, *, is_upload: bool = False) -> Iterator[Process]:
        def options(name: str) -> Fields:
            return self._ask(process, "config/get", {"name": name})

        def use() -> None:
            fields = {"fs": self._folder, "remote": self._place(""), "opt": BRIEF}
            with suppress(Absent):
                self._ask(process, "operations/list", fields)

        try:
            with self._server.working(self, is_upload=is_upload) as process:
                self._login.keep_fresh(options, use)
                yield process
        except NotStarted as error:
            raise ending(self._name, self._program, error.outcome) from None

    def _ask(
        self,
        process: Process,
        method: str,
        fields: Fields,
        size: int = 0,
        meanwhile: Callable[[], None] | None = None,
    ) -> Fields:
        with (
            self._reply(process, method, fields, size, meanwhile) as reply,
            self._translating(process, self._seconds),
        ):
            answer = reply.read(_LISTING_BYTES)
            if len(answer) == _LISTING_BYTES:
                raise Offline("rclone-too-many-files", remote=self._folder)
            return dict(json.loads(answer))

    @contextmanager
    def _reply(
        self,
        process: Process,
        target: str,
        fields: Fields | None,
        size: int = 0,
        meanwhile: Callable[[], None] | None = None,
    ) -> Iterator[HTTPResponse]:
        """Yield a successful reply. What the caller or `meanwhile` raises comes out as it is."""
        seconds = self._seconds + size / _SLOWEST_BYTES_PER_SECOND
        with ExitStack() as stack:
            with self._translating(process, self._seconds):
                connection = stack.enter_context(closing(process.send(target, fields, seconds)))
            self._lines.add(connection.sock)
            stack.callback(self._lines.discard, connection.sock)
            is_late = meanwhile is not None and not _await_reply(connection.sock, seconds, meanwhile)
            with self._translating(process, seconds):
                if is_late:
                    raise TimeoutError
                reply = stack.enter_context(connection.getresponse())
                if reply.status != 200:
                    raise _refusal_in(self._name, reply, target)
            yield reply

    @contextmanager
    def _translating(self, process: Process, seconds: float) -> Iterator[None]:
        try:
            yield
        except TimeoutError:
            self._server.doubt(process, self._seconds)
            raise silence(self._name, seconds) from None
        except (*LINE_FAILURES, ValueError):
            self._server.doubt(process, self._seconds)
            if process.is_running:
                raise Offline("rclone-call-cut-off", name=self._name) from None
            raise ending(self._name, self._program, process.outcome) from None


def _await_reply(line: socket.socket, seconds: float, meanwhile: Callable[[], None]) -> bool:
    deadline = time.monotonic() + seconds
    with selectors.DefaultSelector() as waiting:
        waiting.register(line, selectors.EVENT_READ)
        while not waiting.select(_TICK_SECONDS):
            if time.monotonic() > deadline:
                return False
            meanwhile()
    return True


def _refusal_in(name: str, reply: HTTPResponse, target: str) -> Refused:
    """Read an error reply. A download that cannot be opened is refused in plain text, with no reason."""
    text = reply.read(1 << 20).decode(errors="replace")
    if text.startswith("{"):
        return refusal(name, reply.status, str(json.loads(text).get("error")))
    kind = Absent if reply.status == 404 else Refused
    return kind("rclone-cannot-open", name=name, file=File(unquote(target).partition("]/")[2]))
