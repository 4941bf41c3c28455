"""Recording stand-ins for the macOS programs."""

import os


def recording(name, directory, monkeypatch, script=""):
    """Put a program on PATH that notes its arguments and runs `script`. Returns a reader of the calls."""
    (directory / "bin").mkdir()
    program, record = directory / "bin" / name, directory / "bin/calls"
    program.write_text(f'#!/bin/sh\ncd "$(dirname "$0")"\nprintf "%s\\0" "$@" END >>calls\n{script}\n')
    program.chmod(0o755)
    record.touch()
    monkeypatch.setenv("PATH", f"{program.parent}:{os.environ['PATH']}")
    return lambda: [call.split("\0") for call in record.read_text().split("\0END\0")[:-1]]
