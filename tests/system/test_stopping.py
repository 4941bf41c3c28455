"""A request to stop ends the process, whatever its main thread was doing."""

import subprocess
import sys

# A signal can come while `Event.wait` holds the lock that `Event.set` needs. Here it always does.
WAITER = """
import signal, threading
from qfsyncd import system
lock, stopped = threading.Lock(), threading.Event()
def stop():
    with lock:
        stopped.set()
system.on_stop(stop)
with lock:
    signal.raise_signal(signal.SIGINT)
    signal.raise_signal(signal.SIGINT)
stopped.wait()
print("Stopped")
"""


def test_a_stop_is_heard_while_the_main_thread_holds_the_lock_that_it_needs():
    done = subprocess.run([sys.executable, "-c", WAITER], capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stdout, done.stderr) == (0, "Stopped\n", "")
