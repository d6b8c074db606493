"""Threads, signals and other processes."""

import copy
import pickle
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import terna

TABLE = np.array([10, 20, 30])


def entry(i, shift=1):
    return TABLE[(i + shift) % 3]


@terna.jit(nogil=True)
def running_max(xs):
    out = np.empty_like(xs)
    best = -np.inf
    for i, x in enumerate(xs):
        best = max(best, x)
        out[i] = best
    return out


def collatz(n):
    """Never returns: the sequence cycles through 4, 2, 1."""
    while n:
        n = 3 * n + 1 if n % 2 else n // 2


def sweep(xs):
    """Runs for years, in an inner loop that is vectorised."""
    for r in range(2**62):
        for i in range(len(xs)):
            xs[i] = max(xs[i], r)


def test_many_threads_compile_and_call_at_once():
    kernel = terna.jit(running_max.py_func, nogil=True)
    inputs = [np.random.default_rng(k).permutation(999).astype("ilfd"[k % 4]) for k in range(200)]
    with ThreadPoolExecutor(8) as pool:
        for xs, out in zip(inputs, pool.map(kernel, inputs)):
            assert np.array_equal(out, np.maximum.accumulate(xs))


def test_nogil_lets_another_thread_run():
    @terna.jit(nogil=True)
    def count(progress, n):
        for i in range(n):
            progress[progress[0] & 1] = 2 * i + 2

    progress, n = np.zeros(2, np.int64), 100_000_000
    worker = threading.Thread(target=count, args=(progress, n))
    worker.start()
    while not (seen := progress[0]):
        pass
    worker.join()
    assert seen < progress[0] == 2 * n


@pytest.mark.parametrize("nogil", [False, True])
@pytest.mark.parametrize(("function", "argument"), [(collatz, 27), (sweep, np.zeros(5000))])
def test_ctrl_c_stops_a_long_call(function, argument, nogil):
    previous = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            signal.setitimer(signal.ITIMER_VIRTUAL, 0.1)
            terna.jit(function, nogil=nogil)(argument)
    finally:
        signal.signal(signal.SIGVTALRM, previous)


def test_a_handler_runs_during_a_call_and_its_exception_stops_it():
    ticks = []

    def tick(*_):
        ticks.append(running_max(np.ones(2))[0])
        if len(ticks) == 2:
            raise TimeoutError

    previous = signal.signal(signal.SIGVTALRM, tick)
    try:
        with pytest.raises(TimeoutError):
            signal.setitimer(signal.ITIMER_VIRTUAL, 0.05, 0.05)
            terna.jit(collatz)(27)
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, previous)


def make_kernel(scale):
    @terna.jit(nogil=True)
    def kernel(i, *, extra=0.5):
        return scale * np.abs(entry(i)) + extra

    return kernel


def test_a_pickle_carries_callees_constants_and_options():
    kernel = make_kernel(2)
    before = pickle.dumps(kernel)
    assert kernel(0) == 40.5
    assert pickle.dumps(kernel) == before
    for clone in (pickle.loads(before), copy.deepcopy(pickle.loads(before))):
        assert clone(0) == clone.py_func(0) == 40.5 and clone(1, extra=0) == 60
        assert clone.__reduce__()[1][2] == {"nogil": True}


def test_a_pickle_carries_the_attributes_that_it_reads(module):
    config = module("import xml.dom\nK = 1\nclass Inner:\n    STEP = 1")

    @terna.jit
    def kernel():
        return config.K, config.Inner.STEP, config.xml.dom.INDEX_SIZE_ERR

    config.K = config.Inner.STEP = 5
    stored = pickle.dumps(kernel)
    config.K = config.Inner.STEP = 1
    assert pickle.loads(stored)() == (5, 5, 1)


def test_a_kernel_from_text_pickles():
    assert pickle.loads(pickle.dumps(terna.compile("K = 3\ndef f(x): return K * x")))(2) == 6


def test_a_stored_pickle_still_loads():
    stored = Path(__file__).with_name("kernel_format_1.pickle").read_bytes()
    assert pickle.loads(stored)(0) == 40.5


def test_a_later_format_is_refused():
    restore, (version, *state) = running_max.__reduce__()
    with pytest.raises(pickle.UnpicklingError, match="upgrade Terna"):
        restore(version + 1, *state)


def test_dask_on_a_cluster_of_processes(tmp_path):
    import dask.array as da
    from dask.distributed import Client, LocalCluster

    xs = np.random.default_rng(0).random((4, 1000))
    place = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": tmp_path}
    with LocalCluster(n_workers=2, threads_per_worker=2, **place) as cluster, Client(cluster):
        out = da.from_array(xs.ravel(), chunks=1000).map_blocks(running_max).compute()
    assert np.array_equal(out, np.maximum.accumulate(xs, axis=1).ravel())
