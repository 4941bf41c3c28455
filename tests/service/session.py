"""A real `systemd --user` for the user nobody, in a mount namespace and a cgroup of its own."""

import os
import subprocess
import sys
from pathlib import Path

from tests.service.installs import DEPENDENCIES, call
from tests.support import needs
from tests.support.device import Device, until

_BOOT = """set -e
mount --bind "$1" /sys/fs/cgroup
mount -t tmpfs tmpfs /run
mkdir -p /run/systemd/system /run/dependencies
mount --bind -o ro "$3" /run/dependencies
install -d -m700 -o nobody /run/user
echo $$ >"/sys/fs/cgroup/${2##*/}/cgroup.procs"
shift 3
exec "$@" /usr/lib/systemd/systemd --user"""
_NOBODY = ["setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups"]


def public_python():
    """This version of Python, somewhere that nobody may run it."""
    for python in (Path(sys.executable).resolve(), Path("/usr/bin/python{}.{}".format(*sys.version_info))):
        if python.exists() and all(folder.stat().st_mode & 0o001 for folder in python.parents):
            return python
    return needs.lacking("needs this version of Python outside a private folder")


class Session(Device):
    """Inside it, the test environment's packages are at /run/dependencies."""

    def __init__(self, user_home, python, qfsyncd_home):
        super().__init__(qfsyncd_home)
        self._python = python
        self._as_user = [*_NOBODY, "env", "-i", f"HOME={user_home}", "XDG_RUNTIME_DIR=/run/user"]
        self._as_user += ["PATH=/usr/bin:/bin", "LANG=C.UTF-8"]

    def __enter__(self):
        groups = call("findmnt", "-nt", "cgroup2", "-o", "TARGET").split()[0]
        self._group = Path(groups, f"qfsyncd-test-{os.urandom(4).hex()}")
        self._group.mkdir()
        call("chown", "-R", "nobody", self._group)
        boot = ["unshare", "-m", "sh", "-c", _BOOT, "boot", groups, self._group, DEPENDENCIES, *self._as_user]
        self._systemd = subprocess.Popen(boot, stdin=subprocess.DEVNULL, cwd="/")
        self._inside = ["nsenter", "-m", "-t", str(self._systemd.pid), *self._as_user]
        try:
            until(self._is_up)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self._systemd.terminate()
        self._systemd.wait(60)
        for folder, _, _ in os.walk(self._group, topdown=False):
            os.rmdir(folder)

    def command(self, *arguments):
        own = [f"QFSYNCD_HOME={self.home}", str(self._python), "-m", "qfsyncd"]
        return [*self._inside, *own, *map(str, arguments)]

    def call(self, *command):
        return call(*self._inside, *command)

    def unit(self, name):
        return self.call("systemctl", "--user", "show", "--value", "-p", name, "qfsyncd").strip()

    def _is_up(self):
        assert self._systemd.poll() is None, "systemd did not start"
        return Path(f"/proc/{self._systemd.pid}/root/run/user/systemd/private").exists()
