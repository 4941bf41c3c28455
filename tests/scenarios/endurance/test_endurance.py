"""Three real daemons play for an hour, through kills, stops and full disks. Then a new device has it all.

QFSYNCD_TEST_MINUTES sets the length, though a run goes on until it has had every activity and trouble.
QFSYNCD_TEST_SEED fixes what is played and which troubles strike, but not how the processes interleave.
After a failure, the test's folder has the daemons' logs, and a copy of the disks in `wreck/`.
"""

import itertools
import os
import random
import shutil
import subprocess
import time
from contextlib import ExitStack

import pytest

from qfsyncd.api import QfError
from tests.scenarios import volumes
from tests.scenarios.endurance import vitals
from tests.scenarios.endurance.machine import Machine, eventually
from tests.scenarios.endurance.play import ACTIVITIES, TROUBLES, Play, differences, hashes, sha256
from tests.support.game import Game

MINUTES = float(os.environ.get("QFSYNCD_TEST_MINUTES", 60))
SEED = os.environ.get("QFSYNCD_TEST_SEED", "0")
CORES = 0.2  # on average, so that the rest of `make soak` can run beside it
DISK_BYTES = 2 << 30  # mostly unused: attachments are kept only while 1 GB stays free


@pytest.fixture
def disks(tmp_path):
    """Yields a function that mounts a disk, and gives its path."""
    (place := tmp_path / "disks").mkdir()
    with ExitStack() as stack:

        def mount(name):
            stack.enter_context(volumes.small_disk(place / name, DISK_BYTES))
            return place / name

        yield mount


@pytest.mark.soak
@pytest.mark.timeout(MINUTES * 60 + 3600)
def test_three_daemons_for_an_hour(tmp_path, disks):
    base = disks("remote")
    *machines, newcomer = (
        Machine(disks(name), disks(f"{name}-games"), tmp_path / f"{name}.log")
        for name in ("a", "b", "c", "new")
    )
    try:
        play, samples = play_on(machines, base)
        for machine in machines:
            print(machine, vitals.by_quarter(samples[machine]))
        reported = set().union(*(machine.reported | machine.saves().keys() for machine in machines))
        require_restorable(newcomer, play, reported)
    except BaseException:
        subprocess.run(["cp", "-a", base.parent, tmp_path / "wreck"])
        raise
    print(f"\nSeed {SEED}: {len(reported)} reported saves were restored, after {dict(play.counts)}.")
    for machine in machines:
        log = machine.log.read_text()
        assert "Traceback" not in log and "SPOILERMARK" not in log, machine.log
    assert not vitals.growing(samples[machines[0]])
    for machine in machines[1:]:  # their processes are of all ages, but their files are as old as the run
        assert "state files" not in vitals.growing(samples[machine])
    # What a kill cuts off is cleared only after an hour or a day.
    assert len(left := vitals.temporaries(base.parent)) <= play.counts["kill"], left


def play_on(machines, base):
    """Returns the play, and each machine's vitals after each episode."""
    Game.new(machines[0].root)
    with ExitStack() as stack:
        for machine in machines:
            machine.api.watch(machine.games, str(base), auto_pull=True)
            machine.root = machine.api.campaign().path
            machine.start()
            stack.callback(machine.kill)
        play, samples = Play(machines, base), {machine: [] for machine in machines}
        play.settle()
        began, used = time.monotonic(), vitals.cpu_seconds(machines)
        for number, episode in enumerate(zip(deal(ACTIVITIES), deal(TROUBLES), strict=True)):
            play.episode(random.Random(f"{SEED} {number}"), *episode)
            time.sleep(max(0, began + (vitals.cpu_seconds(machines) - used) / CORES - time.monotonic()))
            for machine in machines:
                samples[machine].append(vitals.measure(machine, play.remote))
            if time.monotonic() - began > MINUTES * 60 and play.counts.keys() >= {*ACTIVITIES, *TROUBLES}:
                break

        def has_sent_all():
            return all(machine.report().get("savesNotOnRemote") == 0 for machine in machines)

        eventually(has_sent_all, lambda: [machine.report() for machine in machines])
    return play, samples


def deal(cards):
    """Shuffle the pack again and again, so that every kind comes soon."""
    pack, dice = (
        [card for card, copies in cards.items() for _ in range(copies)],
        random.Random(f"{SEED} {cards}"),
    )
    return itertools.chain.from_iterable(dice.sample(pack, len(pack)) for _ in itertools.count())


def require_restorable(newcomer, play, reported):
    """With only the remote to go by."""
    newcomer.api.clone(str(play.remote), newcomer.root)
    assert not differences(hashes(newcomer.root), play.expected)
    known, copy, wrong = newcomer.saves(), newcomer.games / "copy", {}
    assert not reported - known.keys()
    for save_id in reported:
        entry, _ = newcomer.api.restore_to(None, known[save_id], copy)
        assert Game(copy).is_whole() and Game(copy).manifest()["storage"]["snapshot"]["saveId"] == save_id
        files = dict(hashes(copy).items() - play.drawn_next.get(save_id, set()))
        if save_id in play.saves and (found := differences(files, play.saves[save_id])):
            wrong[entry.name] = found
        shutil.rmtree(copy)
    assert not wrong, wrong
    for path in {path for path, _ in play.own_versions}:
        rows = newcomer.api.log(file=path)
        shown = {version_in(newcomer, row["id"], path) for row in rows}
        assert {sha for name, sha in play.own_versions if name == path} <= shown, path


def version_in(machine, entry, path):
    try:
        return sha256(b"".join(machine.api.stream(None, entry, path, spoilers=True)[2]))
    except QfError:  # the entry that deleted it
        return None
