"""Kill, a full disk and an I/O error at each write, sync, rename and removal of a real process."""

import re
import signal
from collections import Counter

import pytest

from tests.crashes.operations import OPERATIONS

# A full disk stays full; an I/O error happens once.
FAULTS = {"kill": "signal=KILL:when={}", "ENOSPC": "error=ENOSPC:when={}+", "EIO": "error=EIO:when={}"}


def points(forker, operation):
    """Each call of an undisturbed run, as its name and its number among calls of that name."""
    outcome = forker.run(operation.player, operation.arguments)
    assert outcome.code == 0, outcome.text
    operation.check(reported_done=True)
    seen, found = Counter(), []
    for call in filter(None, (re.match(r"(\w+)\(.*= (-?)\d", line) for line in outcome.trace)):
        name, failed = call.groups()
        seen[name] += 1
        if not failed:  # such as making a folder that is there
            found.append((name, seen[name]))
    return found


def strike(forker, operation, fault, call, number):
    """Returns whether the fault landed: random IDs can change the number of SQLite's writes by a few."""
    operation.reset()
    inject = f"{call}:{FAULTS[fault].format(number)}"
    outcome = forker.run(operation.player, operation.arguments, inject=inject)
    hit = next((line for line in outcome.trace if line.endswith(("(INJECTED)", "= ?"))), None)
    try:
        assert "Traceback" not in outcome.text
        assert outcome.code in ((-signal.SIGKILL,) if fault == "kill" and hit else (0, 1))
        if outcome.code == 1:
            assert "disk" in outcome.text
        operation.check(reported_done=outcome.code == 0)
    except Exception as error:
        error.add_note(f"{inject} at {hit}\nexit {outcome.code}: {outcome.text}")
        raise
    return hit is not None


@pytest.mark.parametrize("kind", OPERATIONS)
def test_a_spread_of_faults(forker, tmp_path, kind):
    operation = kind(tmp_path)
    found = points(forker, operation)
    renames = [point for point in found if point[0].startswith("rename")]
    chosen = [*found[len(found) // 7 :: len(found) // 6], *renames[len(renames) // 2 :][:1] * 3]
    landed = [strike(forker, operation, list(FAULTS)[at % 3], *point) for at, point in enumerate(chosen)]
    assert sum(landed) >= len(chosen) - 1


@pytest.mark.soak
@pytest.mark.timeout(1800)
@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("kind", OPERATIONS)
def test_a_fault_at_every_point(forker, tmp_path, kind, fault):
    operation = kind(tmp_path)
    found = points(forker, operation)
    landed = Counter(call for call, number in found if strike(forker, operation, fault, call, number))
    print(f"\n{kind.__name__}, {fault}: {landed.total()} faults at {len(found)} points, {dict(landed)}")
    assert landed.total() >= 0.9 * len(found)
