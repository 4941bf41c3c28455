"""Secrets: kept in the OS keyring, or supplied by the user's `token_command`. There is no third place.

The keyring library has no timeout and can block for ever, so each call runs this module as a child process
with a deadline. Secrets travel on pipes, and nothing that a child printed is ever put in a message.
"""

import json
import os
import select
import signal
import subprocess
import sys
import time
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from qfsyncd.errors import KeyringUnavailable

if TYPE_CHECKING:
    from qfsyncd.config import Settings

_SERVICE = "qfsyncd"
_UNATTENDED_SECONDS = 20.0
_ATTENDED_SECONDS = 120.0  # time to type a password into the keyring's own dialog
_MOST_BYTES = 1 << 16
# The others keep nothing, or keep a plain file.
_BACKENDS = tuple(f"keyring.backends.{name}" for name in ("macOS", "SecretService", "libsecret", "kwallet"))
_PROBLEMS = {
    "locked": ("The keyring is locked.", "Unlock it; qfsyncd then carries on by itself."),
    "absent": (
        "There is no OS keyring in this session.",
        "Start one, such as GNOME Keyring, or set `token_command` (see docs/google-drive.md).",
    ),
    "unsafe": (
        "The chosen keyring backend is not an OS keyring, so qfsyncd will not use it.",
        "Unset PYTHON_KEYRING_BACKEND or correct keyringrc.cfg, or set `token_command`.",
    ),
    "silent": ("The keyring does not answer.", "Answer its dialog if one is open, or restart it."),
    "failed": ("The keyring refused the request.", "Check that it has a default collection, and unlock it."),
}


def read(settings: "Settings", name: str, *, attended: bool = False) -> str | None:
    """The secret, or None if there is none. Only an `attended` call may open an unlock dialog."""
    if not settings.token_command:
        return _keyring(settings, attended, action="get", name=name)
    output = _shell("`token_command`", settings.token_command, b"", _seconds(settings, attended))
    return output.decode("utf-8-sig", "replace").strip() or None


def store(settings: "Settings", name: str, secret: str) -> None:
    if _keyring(settings, True, action="set", name=name, secret=secret) != secret:
        raise KeyringUnavailable(*_PROBLEMS["failed"])


def store_with(command: str, secret: str) -> None:
    """Hand the secret to the user's own secret manager, on its standard input."""
    _shell("The --store-with command", command, f"{secret}\n".encode(), _ATTENDED_SECONDS)


def forget(settings: "Settings", name: str) -> None:
    _keyring(settings, True, action="delete", name=name)


def check(settings: "Settings") -> None:
    """Raise `KeyringUnavailable` unless the daemon could read a secret now."""
    read(settings, "check")


def _seconds(settings: "Settings", attended: bool) -> float:
    return _ATTENDED_SECONDS if attended else min(_UNATTENDED_SECONDS, settings.request_seconds)


def _keyring(settings: "Settings", attended: bool, **request: str) -> str | None:
    # -P: the working directory may be a campaign, whose files must not be importable.
    command = [sys.executable, "-P", "-m", __name__]
    message = json.dumps({**request, "attended": attended}).encode()
    try:
        code, output = _run(command, message, _seconds(settings, attended))
    except TimeoutError:
        raise KeyringUnavailable(*_PROBLEMS["silent"]) from None
    reply = {"problem": "failed"} if code else json.loads(output)
    if "problem" in reply:
        raise KeyringUnavailable(*_PROBLEMS[reply["problem"]])
    return reply["secret"]


def _shell(what: str, command: str, message: bytes, seconds: float) -> bytes:
    advice = "Run it by hand to see why; it must work without asking anything in the terminal."
    try:
        code, output = _run(["/bin/sh", "-c", command], message, seconds)
    except TimeoutError:
        raise KeyringUnavailable(f"{what} did not finish in {seconds:g} seconds.", advice) from None
    if len(output) > _MOST_BYTES:
        raise KeyringUnavailable(f"{what} printed more than 64 KiB.", "Make it print only the secret.")
    if code:
        raise KeyringUnavailable(f"{what} failed with exit code {code}.", advice)
    return output


def _run(command: list[str], message: bytes, seconds: float) -> tuple[int, bytes]:
    """A child's exit code and output. One that overruns is killed, with all that it started."""
    deadline = time.monotonic() + seconds
    pipe = subprocess.PIPE
    with subprocess.Popen(
        command, bufsize=0, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, start_new_session=True
    ) as child:
        assert child.stdin and child.stdout
        try:
            with suppress(BrokenPipeError), child.stdin:
                child.stdin.write(message)
            output = b""
            waiting = select.poll()
            waiting.register(child.stdout, select.POLLIN)
            while len(output) <= _MOST_BYTES:
                if not waiting.poll(max(0, deadline - time.monotonic()) * 1000):
                    raise TimeoutError
                if not (chunk := child.stdout.read(_MOST_BYTES)):
                    return child.wait(max(0, deadline - time.monotonic())), output
                output += chunk
            return 1, output
        except subprocess.TimeoutExpired:
            raise TimeoutError from None
        finally:
            if child.returncode is None:
                with suppress(OSError):
                    os.killpg(child.pid, signal.SIGKILL)


def _serve(action: str, name: str, attended: bool, secret: str = "") -> dict[str, str | None]:
    """The child's side."""
    import keyring.errors

    chosen: Any = keyring.get_keyring()
    offered = getattr(chosen, "backends", [chosen])  # a chain, where several are installed
    backend = next((one for one in offered if type(one).__module__ in _BACKENDS), None)
    if backend is None:
        return {"problem": "absent" if type(chosen).__module__ == "keyring.backends.fail" else "unsafe"}
    if not attended and type(backend).__module__.endswith("SecretService") and _is_locked():
        return {"problem": "locked"}  # or every retry of the daemon would open a dialog
    try:
        if action == "set":
            backend.set_password(_SERVICE, name, secret)
        elif action == "delete" and backend.get_password(_SERVICE, name) is not None:
            backend.delete_password(_SERVICE, name)
        return {"secret": backend.get_password(_SERVICE, name)}
    except keyring.errors.KeyringLocked:
        return {"problem": "locked"}


def _is_locked() -> bool:
    import importlib

    secretstorage = importlib.import_module("secretstorage")  # installed only on Linux
    return bool(secretstorage.Collection(secretstorage.dbus_init()).is_locked())


if __name__ == "__main__":
    json.dump(_serve(**json.load(sys.stdin)), sys.stdout)
