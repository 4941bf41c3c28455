"""The exchange's decisions."""

import random

import pytest

from qfsyncd.saveset.attachments import Change
from qfsyncd.saveset.identity import blob_of
from qfsyncd.sync.attachments import policy
from qfsyncd.sync.attachments.policy import Copy

OLD, NEW, OTHER = map(blob_of, (b"old", b"new", b"other"))


def change(version, *replaces, device="laptop"):
    return Change("map.png", version, tuple(sorted(one.id for one in replaces)), device, 0.0)


def versions(*changes):
    orders = [random.Random(seed).sample(changes, len(changes)) for seed in range(5)]
    (found,) = {tuple(head.version for head in policy.present(order)) for order in orders}
    return set(found)


@pytest.mark.parametrize("device", ["desktop", ""])
@pytest.mark.parametrize("later", [NEW, None])
def test_a_second_record_of_the_same_bytes_is_no_rival(device, later):
    first, twin = change(OLD), change(OLD, device=device)
    assert versions(first, twin, change(later, first)) == {later}
    assert versions(first, twin, change(later, twin)) == {later}


def test_a_version_that_was_put_back_is_a_rival():
    first = change(OLD)
    second = change(NEW, first)
    assert versions(first, second, change(OLD, second), change(OTHER, second)) == {OLD, OTHER}


@pytest.mark.parametrize("later", [OTHER, None])
def test_the_winner_of_a_conflict_gives_way_to_what_replaced_it_meanwhile(later):
    rivals = policy.present([change(OLD), change(NEW, device="desktop")])
    *_, ended = policy.keep_both(rivals, {"map.png": rivals})
    assert versions(*rivals, ended, change(later, rivals[0], device="tablet")) == {later}


def test_a_file_found_before_its_change_hides_no_conflict():
    ours = change(OLD)
    assert versions(ours, change(NEW, ours, device=""), change(NEW, device="desktop")) == {OLD, NEW}


@pytest.mark.parametrize(
    ("copy", "action"),
    [
        (Copy(NEW, NEW), "nothing"),
        (Copy(NEW, OLD, is_news=True, may_be_on_its_way=True), "send"),
        (Copy(NEW, OLD, may_be_on_its_way=True), "wait"),
        (Copy(NEW, None), "mend"),
        (Copy(NEW, OLD, can_supply=False), "arriving"),
        (Copy(NEW, OTHER, is_known=False), "nothing"),
        (Copy(None, OTHER, is_known=False, is_news=True), "nothing"),
    ],
)
def test_what_happens_to_the_remotes_copy(copy, action):
    assert policy.decide(copy) == action


def test_merging_keeps_the_log_small_and_rewrites_little():
    sizes, rewritten = {}, 0
    for number in range(5000):
        sizes[f"new {number}"] = 2
        if names := policy.log_files_to_merge(sizes):
            sizes[f"merged {number}"] = total = sum(sizes.pop(name) for name in names)
            rewritten += total
    assert len(sizes) < 30 and rewritten < 10 * 10_000
