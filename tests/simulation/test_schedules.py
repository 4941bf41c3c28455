"""The promises hold in every schedule, and stop holding when a safety step is broken."""

import os
import subprocess
import sys

import pytest

from tests.simulation import mutations
from tests.simulation.runs import run_seeds
from tests.simulation.scheduler import Violation
from tests.simulation.world import Failure, World
from tests.support.needs import PROJECT

EXERCISED = (
    "crashes",
    "remote faults",
    "sleeps",
    "pull",
    "resolve",
    "restore",
    "undo",
    "compact",
    "synced shown",
    "quests",
    "deliveries",
    "conflict copies",
    "attachments carried",
    "attachments verified",
    "versions had from the remote alone",
    "rewinds that changed pictures",
    "saves restored with their pictures",
    "rollbacks",
    "devices lost",
    "merges",
    "undone turns told",
    "saves had from the remote alone",
    "resolves to a side that was shown",
)
ONCE_FAILED = [
    402,
    453,
    574,
    2828,
    3013,
    3602,
    5404,
    5532,
    5688,
    6545,
    6939,
    7102,
    8571,
    9089,
    9577,
    9735,
    10711,
    11825,
    11991,
    12317,
    12611,
    13919,
    14818,
    16055,
    17981,
    21074,
    23061,
    23081,
    24968,
    27039,
    27573,
    28751,
    28800,
    28819,
    32642,
    33282,
    36928,
    37387,
    40419,
    41942,
    42736,
    44241,
    50465,
    55162,
    55473,
    56504,
    57939,
    61692,
    72081,
    80218,
    86231,
    96805,
]
# Each with the check that must catch it, and where to start looking: some need a rare schedule.
BROKEN = [
    (mutations.manifest_first, "wrote a manifest before its file", 0),
    (mutations.no_check_before_overwriting, "overwrote the remote's", 11),
    (mutations.no_draft_before_a_restore, "no save or draft holds its bytes", 693),
    (mutations.a_check_that_never_expires, "on a stale check", 1120),
    (mutations.no_lineage_check, "does not descend from", 29),
    (mutations.no_finishing_after_a_crash, "saved a mixture", 992),
    (mutations.status_without_a_scan, "says synced", 13),
    (mutations.conflict_copies_enter_a_resolve, "that was shown", 412),
    (mutations.packs_removed_before_their_merge_is_written, "cannot be had", 8),
    (mutations.a_restore_sets_nothing_aside, "was not told", 116),
    (mutations.a_resolve_follows_its_own_side, "was told of undone turns", 9),
    (mutations.no_look_before_placing_an_attachment, "history lacks that version", 170),
    (mutations.replaced_versions_are_not_archived, "destroyed the remote's only copy", 1),
    (mutations.status_ignores_attachments, "has not verified", 33),
    (mutations.a_merge_of_the_log_keeps_only_heads, "cannot be had from the remote alone", 1),
    (mutations.a_restore_leaves_later_pictures, "other pictures than the save had", 6),
    (mutations.a_rewind_replaces_no_change, "from a turn that was set aside", 6),
    (mutations.compaction_drops_earlier_versions, "lost a version", 1),
]


@pytest.mark.parametrize("first", range(0, 200, 100))
def test_a_hundred_schedules(first):
    counts, failures = run_seeds(range(first, first + 100))
    assert failures == []
    assert all(counts[what] for what in EXERCISED), counts


def test_schedules_that_once_failed():
    assert run_seeds(ONCE_FAILED)[1] == []


@pytest.mark.parametrize(("broken", "complaint", "first"), BROKEN, ids=[row[0].__name__ for row in BROKEN])
def test_a_broken_safety_step_is_caught(broken, complaint, first):
    with World() as world:
        for seed in range(first, first + 1500):
            try:
                with broken():
                    world.play(seed)
            except Failure as failure:
                # Any other failure may be a mistake in the broken step itself, which would prove nothing.
                if not (isinstance(failure.__cause__, Violation) and complaint in failure.cause):
                    raise
                assert f"--seed {seed}" in str(failure)
                world.play(seed)  # the same seed passes with the step in place
                return
    pytest.fail("No schedule caught it.")


def test_a_seed_replays_the_same_schedule_in_another_process():
    def trace(seed, hash_seed):
        command = [sys.executable, "-m", "tests.simulation", "--seed", str(seed)]
        env = os.environ | {"PYTHONHASHSEED": hash_seed}
        return subprocess.run(command, cwd=PROJECT, env=env, check=True, capture_output=True).stdout

    assert trace(872, "1") == trace(872, "2") != trace(873, "1")


def test_a_schedule_does_not_depend_on_those_before_it():
    def traces(seeds):
        with World() as world:
            return {seed: str(world.play(seed)).replace(str(world.place), "") for seed in seeds}

    assert traces(range(15)) == traces(reversed(range(15)))
