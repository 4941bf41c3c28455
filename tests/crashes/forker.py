"""Runs commands under strace, each in a fork of one process that has imported qfsyncd already."""

import contextlib
import ctypes
import gc
import importlib
import io
import json
import os
import socket
import subprocess
import sys
import traceback
from typing import NamedTuple

from tests.support import needs

CALLS = "write,pwrite64,ftruncate,fsync,fdatasync,?rename,?renameat,renameat2,?unlink,unlinkat,?mkdir,mkdirat"
_PR_SET_PTRACER = 0x59616D61


class Outcome(NamedTuple):
    code: int  # negative for a signal
    text: str
    trace: list[str]


class Forker:
    def __init__(self):
        needs.program("strace")
        self._server = subprocess.Popen(
            [sys.executable, "-m", __name__],
            cwd=needs.PROJECT,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def run(self, device, arguments, *, inject=None, sabotage=None):
        trace = device.home.with_name("trace")
        strace = ["strace", "-y", "-s0", "-o", str(trace), "-e", f"trace={CALLS}"]
        strace += ["-e", f"inject={inject}"] if inject else []
        job = {"env": device.env, "arguments": arguments, "strace": strace, "sabotage": sabotage}
        print(json.dumps(job), file=self._server.stdin, flush=True)
        code, text = json.loads(self._server.stdout.readline())
        return Outcome(code, text, trace.read_text().splitlines())

    def close(self):
        self._server.communicate()


def _sabotage(what):
    """Leave out one kind of sync, to show that the power-loss check notices."""
    from qfsyncd import system
    from qfsyncd.history.database import Database

    if what == "file syncs":
        system.fsync = lambda descriptor: os.path.isdir(descriptor) and os.fsync(descriptor)
    elif what == "folder syncs":
        system.sync_directory = lambda path: None
    elif what == "history syncs":
        reopen = Database._reopen
        Database._reopen = lambda self: reopen(self).execute("PRAGMA synchronous=NORMAL").connection


def _child(app, job, channel):
    ctypes.CDLL(None).prctl(_PR_SET_PTRACER, os.getppid(), 0, 0, 0)
    os.environ.update(job["env"])
    _sabotage(job["sabotage"])
    output = io.StringIO()
    channel.sendall(b".")
    channel.recv(1)
    code = 70
    try:
        with contextlib.redirect_stdout(output), contextlib.redirect_stderr(output):
            app(job["arguments"], prog_name="qfsyncd")
    except SystemExit as leaving:
        code = leaving.code
    except BaseException:
        output.write(traceback.format_exc())
    channel.sendall(output.getvalue().encode())  # not a `write`, so no fault lands on it
    os._exit(code)


def _serve():
    from qfsyncd import config
    from qfsyncd.cli.app import app

    for module in ("cli.transfer", "cli.history", "cli.upkeep", "remotes.folder"):
        importlib.import_module(f"qfsyncd.{module}")
    config.Settings()
    gc.freeze()
    sys.dont_write_bytecode = True
    for line in sys.stdin:
        job = json.loads(line)
        ours, theirs = socket.socketpair()
        if not (pid := os.fork()):
            _child(app, job, theirs)
        theirs.close()
        ours.recv(1)
        with ours, subprocess.Popen([*job["strace"], "-p", str(pid)], stderr=subprocess.PIPE) as tracer:
            greeting = tracer.stderr.readline()
            assert b"attached" in greeting, greeting
            ours.sendall(b".")
            text = ours.makefile().read()
            code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        print(json.dumps([code, text]), flush=True)


if __name__ == "__main__":
    _serve()
