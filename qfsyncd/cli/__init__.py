"""The `qfsyncd` command."""

import atexit
import gc
import io
import os
import sys


def main() -> None:
    # Imports and manifests make many objects and few cycles, so collecting often, or at exit, is wasted time.
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    arguments = sys.argv[1:]
    try:
        # Prompts and monitors run `status` all day, so with a daemon it skips loading the rest.
        if arguments[:1] == ["status"] and set(arguments[1:]) <= {"--json", "--check"}:
            from qfsyncd.cli import client, glance
            from qfsyncd.home import Home

            if answer := client.status(Home.find()):
                sys.exit(glance.show(answer, as_json="--json" in arguments, check="--check" in arguments))
        from qfsyncd.cli.app import app

        app(prog_name="qfsyncd")
    except BrokenPipeError:
        os._exit(1)
