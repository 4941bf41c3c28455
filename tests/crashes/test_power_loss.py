"""From a system-call trace: whatever a power cut could drop, nothing durable points to it yet."""

import re
from pathlib import Path

import pytest

from tests.crashes.operations import OPERATIONS, Pull, Push
from tests.support.game import MANIFEST, is_canonical


def events(trace):
    """Successful calls, as a verb and the paths that it names."""
    for line in trace:
        if found := re.fullmatch(r"(\w+)\((.*)\) += \d+", line):
            call, arguments = found.groups()
            verb = next((verb for verb in ("rename", "unlink", "mkdir", "sync") if verb in call), "write")
            pattern = "<(/[^>]*)>" if verb in ("write", "sync") else '"(/[^"]*)"'
            yield verb, [Path(path) for path in re.findall(pattern, arguments)]


def violations(trace, operation):
    """A file's bytes are durable once it is synced, and a name once its folder is."""
    folder, remote, home = operation.player.root, operation.table.remote, operation.player.home
    unsynced_bytes, unsynced_names, found = set(), set(), set()
    committed = recorded = False
    for verb, paths in events(trace):
        path = paths[-1]
        root = next((root for root in (folder, remote) if path.is_relative_to(root)), None)
        is_history = path.parent == home / "history" and not path.name.endswith("-shm")
        if verb == "write":
            if root or is_history:
                unsynced_bytes.add(path)
            if is_history and unsynced_names:
                found.add("history moves on before a name is durable")
        elif verb == "sync":
            committed |= is_history and path in unsynced_bytes
            recorded |= any(name.parent == path and name.suffix == ".zip" for name in unsynced_names)
            unsynced_bytes.discard(path)
            unsynced_names = {name for name in unsynced_names if name.parent != path}
        elif is_history:
            if unsynced_bytes - {path}:
                found.add("the log goes before history is durable")
            unsynced_bytes.discard(path)
        elif root and not path.name.endswith(".tmp"):
            name = path.relative_to(root).as_posix()
            if verb == "rename" and paths[0] in unsynced_bytes:
                found.add("a file is named before its bytes are durable")
            if name == MANIFEST and unsynced_names:
                found.add("the manifest comes before its files are durable")
            if verb != "mkdir" and is_canonical(name):
                if any(dirty.is_relative_to(home) for dirty in unsynced_bytes) or (
                    root == folder and not committed
                ):
                    found.add("a file is replaced before history is durable")
                if root == remote and not recorded:
                    found.add("a remote file is replaced before its record is durable")
            unsynced_names.add(path)
    if unsynced_names or unsynced_bytes:
        found.add("success is reported before all is durable")
    return found


def traced(forker, operation, sabotage=None):
    outcome = forker.run(operation.player, operation.arguments, sabotage=sabotage)
    assert outcome.code == 0, outcome.text
    return outcome.trace


@pytest.mark.parametrize("kind", OPERATIONS)
def test_data_is_durable_before_what_points_to_it(forker, tmp_path, kind):
    operation = kind(tmp_path)
    trace = traced(forker, operation)
    assert violations(trace, operation) == set()
    assert violations([line for line in trace if "sync(" not in line], operation)


@pytest.mark.parametrize(
    ("kind", "left_out", "noticed"),
    [
        (Pull, "file syncs", "a file is named before its bytes are durable"),
        (Pull, "folder syncs", "the manifest comes before its files are durable"),
        (Pull, "history syncs", "a file is replaced before history is durable"),
        (Push, "folder syncs", "a remote file is replaced before its record is durable"),
    ],
)
def test_the_check_notices_a_product_that_does_not_sync(forker, tmp_path, kind, left_out, noticed):
    operation = kind(tmp_path)
    assert noticed in violations(traced(forker, operation, left_out), operation)
