"""The daemon's one way to do work in the background.

Jobs share pools of threads, which last only while there is work. So an idle campaign has none.
"""

import logging
import math
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from typing import Generic, TypeVar

from qfsyncd.problems import ConcurrentChange

log = logging.getLogger(__name__)
Result = TypeVar("Result")


class Pool:
    """Runs functions on at most `size` threads, not counting those that are stuck.

    Nothing can interrupt a call to a mount that hangs. So if work waits, and none has begun for `patience`
    seconds, the running threads are left to end by themselves, and new ones take their places.
    """

    def __init__(self, size: int, patience: float = 0.25) -> None:
        self._size, self._patience = size, patience
        self._mutex = threading.Lock()
        self._waiting: deque[Callable[[], None]] = deque()
        self._threads: set[threading.Thread] = set()
        self._began_at = 0.0

    def add(self, work: Callable[[], None]) -> None:
        with self._mutex:
            self._waiting.append(work)
            self._start_threads(1)

    def put_first(self, work: Callable[[], None]) -> None:
        """Move `work` to the front, if it is waiting."""
        with self._mutex:
            if work in self._waiting:
                self._waiting.remove(work)
                self._waiting.appendleft(work)

    def _start_threads(self, wanted: int) -> None:
        with suppress(RuntimeError):  # the system has no thread to spare just now
            while wanted and len(self._threads) < self._size:
                thread = threading.Thread(target=self._serve, name="job", daemon=True)
                thread.start()
                self._threads.add(thread)
                self._began_at, wanted = time.monotonic(), wanted - 1
        if wanted:
            when = max(self._began_at + self._patience, time.monotonic() + self._patience / 10)
            _timer.call_at(when, self._replace_stuck)

    def _replace_stuck(self) -> None:
        with self._mutex:
            if self._waiting and time.monotonic() - self._began_at >= self._patience:
                self._threads.clear()
            self._start_threads(len(self._waiting))

    def _serve(self) -> None:
        thread = threading.current_thread()
        while True:
            with self._mutex:
                if not (self._waiting and thread in self._threads):
                    self._threads.discard(thread)
                    return
                work, self._began_at = self._waiting.popleft(), time.monotonic()
            work()


# Apart, so that a save never waits its turn behind a remote.
LOCAL, REMOTE, OTHER = Pool(4), Pool(4), Pool(4)


class Job(Generic[Result]):
    """A function that runs on request, never twice at once. Requests that wait together share one run."""

    def __init__(self, name: str, work: Callable[[], Result], pool: Pool = OTHER) -> None:
        self._name, self._work, self._pool = name, work, pool
        self._changed = threading.Condition()
        self._due: float | None = None
        self._futures: list[Future[Result]] = []
        self._is_stopped = self._is_held = self._is_hurried = False
        self.runs = 0
        self.busy_since: float | None = None  # by `time.monotonic`, from when it joined the pool's queue

    @property
    def busy_seconds(self) -> float:
        """How long the present run has taken, or 0 if there is none."""
        since = self.busy_since
        return 0 if since is None else time.monotonic() - since

    def request(self, delay: float = 0) -> None:
        """Run within `delay` seconds. A request made during a run gets another run."""
        due = time.monotonic() + delay
        with self._changed:
            if not self._is_stopped and (self._due is None or due < self._due):
                self._due = due
                self._dispatch()

    def hurry(self) -> None:
        """Put the next run ahead of the others that wait for a thread, since a player is waiting for it."""
        with self._changed:
            self._is_hurried = self._due is not None
            self._pool.put_first(self._run)

    @contextmanager
    def held(self) -> Iterator[None]:
        """Start no run meanwhile. The requests that fall due share one run afterwards."""
        self._is_held = True
        try:
            yield
        finally:
            self._is_held = False
            self._dispatch()

    def submit(self, delay: float = 0) -> Future[Result]:
        """Request a run, and return the result of the first one that begins after this call."""
        future = Future[Result]()
        with self._changed:
            self._futures.append(future)
            if self._is_stopped:
                self._fail_futures()
            self.request(delay)
        return future

    def stop(self) -> None:
        """Start no more runs. Futures that still wait for one fail with `ConcurrentChange`."""
        with self._changed:
            self._is_stopped, self._due = True, None
            self._fail_futures()
            _timer.cancel(self._dispatch)

    def join(self, deadline: float | None) -> bool:
        """Wait until the job is not running, and return whether that came before the deadline."""
        timeout = None if deadline is None else max(0, deadline - time.monotonic())
        with self._changed:
            return self._changed.wait_for(lambda: self.busy_since is None, timeout)

    def _fail_futures(self) -> None:
        while self._futures:
            self._futures.pop().set_exception(ConcurrentChange("job-stopped"))

    def _dispatch(self) -> None:
        """Start a run if one is due, or else set the timer for it."""
        with self._changed:
            if self._due is None or self.busy_since is not None or self._is_held:
                return
            if self._due > time.monotonic():
                _timer.call_at(self._due, self._dispatch)
                return
            _timer.cancel(self._dispatch)
            self.busy_since = time.monotonic()
            self._pool.add(self._run)
            if self._is_hurried:
                self._pool.put_first(self._run)

    def _run(self) -> None:
        with self._changed:
            futures, self._futures, self._due = self._futures, [], None
            is_stopped, self._is_hurried = self._is_stopped, False
        if not is_stopped:
            self._work_for(futures)
        with self._changed:
            self.busy_since, self.runs = None, self.runs + 1
            self._dispatch()
            self._changed.notify_all()

    def _work_for(self, futures: list[Future[Result]]) -> None:
        try:
            result = self._work()
        except Exception as error:  # a fault of ours in one campaign must not stop the others
            log.exception("%s failed unexpectedly", self._name)
            for future in futures:
                future.set_exception(error)
        else:
            for future in futures:
                future.set_result(result)


class _Timer:
    """One thread that waits on behalf of every job. The callbacks must return at once."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._times: dict[Callable[[], None], float] = {}
        self._thread: threading.Thread | None = None

    def call_at(self, when: float, callback: Callable[[], None]) -> None:
        with self._changed:
            if when < min(self._times.values(), default=math.inf):
                self._changed.notify()
            self._times[callback] = when
            if not (self._thread and self._thread.is_alive()):
                self._thread = threading.Thread(target=self._run, name="timer", daemon=True)
                self._thread.start()

    def cancel(self, callback: Callable[[], None]) -> None:
        with self._changed:
            self._times.pop(callback, None)

    def _run(self) -> None:
        while True:
            self._wait_for_next()()

    def _wait_for_next(self) -> Callable[[], None]:
        with self._changed:
            while True:
                first = min(self._times, key=self._times.__getitem__, default=None)
                if first is None:
                    self._changed.wait()
                elif (left := self._times[first] - time.monotonic()) > 0:
                    self._changed.wait(left)
                else:
                    del self._times[first]
                    return first


_timer = _Timer()
