"""A job runs on request, never twice at once, and has a thread only while it runs."""

import itertools
import threading
from concurrent.futures import wait

import pytest

from qfsyncd.daemon.jobs import Job, Pool
from qfsyncd.problems import ConcurrentChange


def blocked_job():
    """Return a job that is inside its first run, and the event that lets it go on."""
    began, release, runs = threading.Event(), threading.Event(), itertools.count(1)
    job = Job("blocked", lambda: (began.set(), release.wait(30), next(runs))[-1])
    job.request()
    assert began.wait(30)
    return job, release


def test_waiting_jobs_hold_no_threads():
    jobs = [Job("waiting", print) for _ in range(50)]
    before = set(threading.enumerate())
    for job in jobs:
        job.request(3600)
    assert {thread.name for thread in set(threading.enumerate()) - before} <= {"timer"}
    for job in jobs:
        job.stop()


def test_requests_during_a_run_share_the_next_one():
    job, release = blocked_job()
    futures = [job.submit(), job.submit(3600)]
    release.set()
    assert [future.result(30) for future in futures] == [2, 2]


def test_the_earliest_request_counts_and_a_hung_job_delays_no_other():
    hung, release = blocked_job()
    hung.request(0.01)
    job = Job("other", lambda: "done")
    future = job.submit(3600)
    job.request(0.02)
    job.request(3600)
    assert future.result(30) == "done"
    assert not hung.join(0)
    release.set()


def test_a_pool_keeps_to_its_size_and_a_hurried_job_goes_first():
    pool, release, ran = Pool(1, patience=3600), threading.Event(), []
    jobs = [
        Job("queued", lambda n=n: (release.wait(30), ran.append((n, threading.current_thread()))), pool)
        for n in range(5)
    ]
    futures = [job.submit() for job in jobs[:4]]
    jobs[4].request()
    jobs[4].stop()
    jobs[3].hurry()
    release.set()
    assert not wait(futures, 30).not_done and jobs[4].join(None)
    assert [n for n, _ in ran if n] == [3, 1, 2] and len({thread for _, thread in ran}) == 1


def test_requests_while_a_job_is_held_share_one_run_afterwards():
    runs = itertools.count(1)
    job = Job("held", lambda: next(runs))
    with job.held():
        futures = [job.submit(), job.submit()]
        assert (job.busy_since, job.runs) == (None, 0)
    assert [future.result(30) for future in futures] == [1, 1]


def test_a_job_that_is_hurried_while_held_goes_first():
    pool, release, ran = Pool(1, patience=3600), threading.Event(), []
    jobs = [Job("queued", lambda n=n: (release.wait(30), ran.append(n)), pool) for n in range(3)]
    with jobs[2].held():
        futures = [job.submit() for job in jobs]
        jobs[2].hurry()
    release.set()
    assert not wait(futures, 30).not_done and [n for n in ran if n] == [2, 1]


def test_more_hung_jobs_than_a_pool_has_threads_stop_no_other():
    pool, release = Pool(2, patience=0.01), threading.Event()
    for _ in range(7):
        Job("hung", release.wait, pool).request()
    try:
        assert Job("other", lambda: "done", pool).submit().result(30) == "done"
    finally:
        release.set()


def test_a_stopped_job_completes_its_futures():
    job, release = blocked_job()
    before = job.submit()
    job.stop()
    for future in (before, job.submit()):
        assert isinstance(future.exception(0), ConcurrentChange)
    release.set()
    assert job.join(None)


def test_a_fault_reaches_the_future_and_the_job_runs_again():
    divisors = iter([0, 1])
    job = Job("faulty", lambda: 1 / next(divisors))
    with pytest.raises(ZeroDivisionError):
        job.submit().result(30)
    assert job.submit().result(30) == 1
