"""Other programs, run with a deadline. A `kill -9` of this process ends them and their children too."""

import os
import selectors
import shlex
import signal
import subprocess
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from qfsyncd.errors import Invalid

_PIPE_BYTES = 1 << 16
_KEPT_ERROR_BYTES = 4096


@dataclass(frozen=True)
class Ended:
    code: int  # 0 too if the receiver had enough
    complaint: str  # the end of its standard error


def split_command(line: str, setting: str) -> list[str]:
    """The words of a command in a setting. Quotes and a leading `~` work; no shell is involved."""
    try:
        words = shlex.split(line)
    except ValueError as error:
        raise Invalid(f"`{setting}` cannot be read: {error}.", "Correct it in config.toml.") from None
    if not words or "\0" in line:
        raise Invalid(f"`{setting}` is not a command.", "Correct it in config.toml.")
    return [os.path.expanduser(word) for word in words]


class Children:
    """Runs programs, from any thread."""

    def __init__(self) -> None:
        self._lifelines: set[subprocess.Popen[bytes]] = set()

    def run(
        self,
        command: Sequence[str],
        seconds: float,
        *,
        feed: Iterable[bytes] = (),
        receive: Callable[[bytes], bool] | None = None,
        env: Mapping[str, str] | None = None,
    ) -> Ended:
        """Run `command`, or raise `subprocess.TimeoutExpired` after `seconds`.

        Output goes to `receive`, which returns whether it wants more. Each piece renews the deadline.
        """
        with (
            self._group() as group,
            subprocess.Popen(
                command,
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE if receive else subprocess.DEVNULL,
                stderr=subprocess.PIPE,
                env=env,
                process_group=group,
            ) as process,
        ):
            try:
                return _pump(process, seconds, iter(feed), receive)
            finally:
                if process.poll() is None:
                    os.killpg(group, signal.SIGKILL)
                    process.kill()  # in case it left the group

    def stop(self) -> None:
        """End whatever is running now."""
        for lifeline in list(self._lifelines):
            with suppress(OSError, ValueError):  # it has just ended
                assert lifeline.stdin
                lifeline.stdin.write(b"\n")

    @contextmanager
    def _group(self) -> Iterator[int]:
        """A process group whose leader kills it when our end of a pipe closes, however we die."""
        script = ["/bin/sh", "-c", "read line; kill -s KILL 0"]
        with subprocess.Popen(script, bufsize=0, stdin=subprocess.PIPE, process_group=0) as lifeline:
            self._lifelines.add(lifeline)
            try:
                yield lifeline.pid
            finally:
                self._lifelines.discard(lifeline)
                lifeline.kill()


def _pump(
    process: subprocess.Popen[bytes],
    seconds: float,
    feed: Iterator[bytes],
    receive: Callable[[bytes], bool] | None,
) -> Ended:
    assert process.stdin and process.stderr
    deadline = time.monotonic() + seconds
    unsent, complaint = memoryview(b""), b""
    os.set_blocking(process.stdin.fileno(), False)
    with selectors.DefaultSelector() as pipes:
        pipes.register(process.stdin, selectors.EVENT_WRITE)
        for pipe in filter(None, (process.stdout, process.stderr)):
            pipes.register(pipe, selectors.EVENT_READ)
        while pipes.get_map():
            if time.monotonic() > deadline:
                raise subprocess.TimeoutExpired(process.args, seconds)
            ended = process.poll() is not None
            ready = pipes.select(0 if ended else 0.2)
            if ended and not ready:
                break  # something that it started in the background holds the pipes
            for key, _ in ready:
                if key.fileobj is process.stdin:
                    unsent = unsent or memoryview(next(feed, b""))
                    try:
                        sent = os.write(key.fd, unsent)
                    except BrokenPipeError:
                        sent = 0
                    unsent = unsent[sent:]
                    if not sent:
                        pipes.unregister(process.stdin)
                        process.stdin.close()
                elif not (piece := os.read(key.fd, _PIPE_BYTES)):
                    pipes.unregister(key.fileobj)
                elif key.fileobj is process.stderr:
                    complaint = (complaint + piece)[-_KEPT_ERROR_BYTES:]
                elif receive and receive(piece):
                    deadline = time.monotonic() + seconds
                else:
                    return Ended(0, "")
    return Ended(process.wait(max(0.1, deadline - time.monotonic())), complaint.decode(errors="replace"))
