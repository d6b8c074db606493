"""Lengths that fill the blocks of vector code, and that CPython would take too long over."""

import numpy as np
import pytest

import terna
from terna import _terna

BACKENDS = [name for name in _terna.backend_names() if name != "interpreter"]
LENGTH = (1 << 21) + 77


def total(xs):
    result = 0
    for x in xs:
        result += x
    return result


def positives(xs, values, places):
    count = 0
    for i, x in enumerate(xs):
        if x > 0:
            values[count], places[count] = x, i
            count += 1
    return count


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16", "uint16", "int32", "uint32"])
def test_narrow_lanes_of_a_sum_lose_nothing(backend, dtype):
    kernel, limits = terna.Kernel(total, backend=backend), np.iinfo(dtype)
    for value in (limits.min, limits.max, limits.max if limits.min == 0 else -1):
        assert kernel(np.full(LENGTH, value, dtype)) == LENGTH * value


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("dtype", ["int8", "int16", "float32", "int64"])
@pytest.mark.parametrize("share", [0, 0.01, 0.5, 1])
def test_compaction_writes_just_what_is_chosen(backend, dtype, share):
    rng = np.random.default_rng(0)
    xs = (rng.integers(1, 99, 9001) * (rng.random(9001) < share)).astype(dtype)
    values, places = np.full_like(xs, -1), np.full(xs.size, -1)
    count = terna.Kernel(positives, backend=backend)(xs, values, places)
    assert np.array_equal(places[:count], np.flatnonzero(xs))
    assert np.array_equal(values[:count], xs[xs > 0])
    assert (values[count:] == -1).all() and (places[count:] == -1).all()


def total_from(xs, i):
    result = 0
    while i + 1000 < len(xs):
        result += xs[i]
        i += 1
    return result


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("start", [2**63 - 1, 2**63 - 950, -(2**63), -(2**62)])
def test_an_index_that_wraps_the_count_of_trips_is_checked(backend, start):
    with pytest.raises(IndexError):
        terna.Kernel(total_from, backend=backend)(np.ones(100, np.int64), start)
