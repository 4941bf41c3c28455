"""A real GNOME Keyring on a private D-Bus."""

import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

from tests.support import needs
from tests.support.device import until

# No service directories, so nothing can be started on this bus but by us.
_BUS = """<busconfig><type>session</type><listen>unix:path={}</listen><policy context="default">
<allow send_destination="*" eavesdrop="true"/><allow eavesdrop="true"/><allow own="*"/>
</policy></busconfig>"""


class Keyring:
    """Starts unlocked and empty. Put `env` into the environment of whatever should use it."""

    def __enter__(self):
        bus_program, self._program = needs.program("dbus-daemon"), needs.program("gnome-keyring-daemon")
        self.directory = Path(tempfile.mkdtemp(prefix="keyring-"))  # short enough for a socket's path
        (self.directory / "bus.conf").write_text(_BUS.format(self.directory / "bus"))
        command = [bus_program, "--nofork", "--print-address", f"--config-file={self.directory}/bus.conf"]
        self._bus = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True)
        self._daemon = None
        try:
            self.env = {"DBUS_SESSION_BUS_ADDRESS": self._bus.stdout.readline().strip()}
            self.unlock()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self._stop()
        self._bus.kill()
        self._bus.communicate()
        shutil.rmtree(self.directory)

    def unlock(self):
        """With no dialog to type into, the password is given to a new daemon, as at login."""
        self._stop()
        until(lambda: not self._is_serving())
        private = {"HOME": str(self.directory), "XDG_RUNTIME_DIR": str(self.directory)}
        self._daemon = subprocess.Popen(
            [self._program, "--foreground", "--unlock", "--components=secrets"],
            env={"PATH": os.environ["PATH"], **private, **self.env},
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        with self._daemon.stdin as password:
            password.write(b"test password")
        until(self._is_serving)

    def lock(self):
        with self._collection() as collection:
            collection.lock()

    def secrets(self):
        with self._collection() as collection:
            return [item.get_secret().decode() for item in collection.get_all_items()]

    @contextmanager
    def frozen(self):
        self._daemon.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self._daemon.send_signal(signal.SIGCONT)

    def _stop(self):
        if self._daemon:
            self._daemon.kill()
            self._daemon.wait()

    def _connect(self):
        from jeepney.io.blocking import open_dbus_connection

        return closing(open_dbus_connection(self.env["DBUS_SESSION_BUS_ADDRESS"]))

    def _is_serving(self):
        from jeepney.bus_messages import message_bus

        with self._connect() as connection:
            return connection.send_and_get_reply(message_bus.NameHasOwner("org.freedesktop.secrets")).body[0]

    @contextmanager
    def _collection(self):
        import secretstorage

        with self._connect() as connection:
            yield secretstorage.Collection(connection)
