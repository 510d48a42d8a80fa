"""A job that wakes no thread of its own must still be run, and beside the others."""

import random
import threading
import time

import pytest

from runnerup.runtime.deciding.pool import Pool


@pytest.mark.parametrize("is_warm", [False, True])
@pytest.mark.parametrize("jobs", [2, 10, 100])
def test_a_burst_of_slow_jobs_runs_at_once(jobs, is_warm):
    pool, everyone, first = Pool(jobs, jobs), threading.Barrier(jobs + 1), threading.Event()
    if is_warm:
        pool.submit(first.set, urgent=False)
        first.wait(30)

    accepted = [pool.submit(everyone.wait, urgent=False) for _ in range(jobs)]

    assert all(accepted)
    everyone.wait(30)  # Raises unless every job is running.


@pytest.mark.parametrize("threads", [1, 4])
def test_no_job_is_stranded_whenever_it_arrives(threads):
    pool, draw = Pool(threads, 8), random.Random(0)
    for _ in range(100):
        done = [threading.Event() for _ in range(draw.randint(1, 3))]
        time.sleep(draw.choice([0, 0.001, 0.0045, 0.005, 0.0055]))  # Around a thread's pause.
        for event in done:
            pool.submit(event.set, urgent=draw.random() < 0.3)

        assert all(event.wait(30) for event in done)


def test_a_job_that_hangs_holds_up_no_other():
    pool, release, done = Pool(2, 8), threading.Event(), threading.Event()

    pool.submit(release.wait, urgent=False)
    pool.submit(done.set, urgent=False)

    assert done.wait(30)
    release.set()
