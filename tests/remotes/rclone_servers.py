"""Real rclone servers on loopback, and a scratch rclone config that knows only them."""

import os
import re
import shlex
import subprocess
from contextlib import contextmanager

from tests.support import needs
from tests.support.device import until


def rclone_path():
    """QFSYNCD_TEST_RCLONE names another build to test."""
    return needs.program(os.environ.get("QFSYNCD_TEST_RCLONE", "rclone"))


@contextmanager
def serving(log, protocol, what, *flags):
    """Yield the port of `rclone serve`."""
    command = [rclone_path(), "--config=/dev/null", f"--cache-dir={log.parent}/cache", "serve", protocol]
    with log.open("w") as output:
        server = subprocess.Popen([*command, str(what), "--addr=127.0.0.1:0", *flags], stderr=output)
    try:
        yield int(
            until(lambda: re.search(r"127\.0\.0\.1:([1-9]\d*)", log.read_text()), what=log.read_text)[1]
        )
    finally:
        server.kill()
        server.wait()


def obscured(password):
    command = [rclone_path(), "--config=/dev/null", "obscure", password]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()


def command_for(config, *flags, **remotes):
    """Write `remotes` to a config file, and return the `rclone_command` that uses it."""
    sections = (
        f"[{name}]\n" + "".join(f"{key} = {value}\n" for key, value in options.items())
        for name, options in remotes.items()
    )
    config.write_text("\n".join(sections))
    return shlex.join([rclone_path(), f"--config={config}", *flags])


def webdav(port):
    return {"type": "webdav", "url": f"http://127.0.0.1:{port}"}
