"""`tune` keeps results, leaves its arguments alone, and shows its figures."""

import numpy as np
import pytest

import terna

COUNTS = np.zeros(3, np.int64)


def tally(xs, out):
    k = 0
    for i in range(len(xs)):
        if xs[i] < 0.5:
            out[k] = xs[i] + out[i]
            k += 1
        else:
            COUNTS[i % 3] += 1
    return k


def test_arguments_and_global_arrays_are_untouched_and_results_kept():
    kernel = terna.jit(tally)
    data = np.random.default_rng(0).random(6000)
    whole = data.copy()
    COUNTS[:] = 0
    assert "before tuning" in kernel.tune(whole[::-2], out=whole[:3000])
    assert np.array_equal(whole, data)
    assert not COUNTS.any()
    assert "of 3000 tests" in kernel.explain(whole[::-2], whole[:3000])
    assert kernel(whole[::-2], whole[:3000]) == tally(data[::-2], data[:3000])
    assert np.array_equal(whole, data)


def test_tuning_is_for_one_set_of_types():
    kernel = terna.jit(tally)
    xs = np.linspace(0, 1, 1000)
    kernel.tune(xs, xs.copy())
    assert "tuned" in kernel.explain(xs, xs.copy())
    assert "tuned" not in kernel.explain(xs.astype(np.float32), xs.copy())


def test_an_exception_comes_through():
    out = np.zeros(2)
    with pytest.raises(IndexError):
        terna.jit(tally).tune(np.full(10, 0.25), out)
    assert not out.any()
