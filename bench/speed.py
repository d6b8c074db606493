"""Checks that the peers agree with plain Python, and times them in ns per element.

Up to 64 Ki elements, 32 data sets take turns in one set of aligned buffers, so that the data is in
cache but the branch predictor cannot learn it. The figure is the mean over data sets of the best
time on each. Below 4 Ki one call is too short for the clock, so a data set is a batch of calls on
different data. At larger sizes the figure is the best of several calls. The cost of a call with no
trips is subtracted, except for NumPy, whose overhead and temporaries are part of using it.
"""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from cases import Args, Array, Case
from peers import Runner

SPECIAL_VALUES = [
    [np.nan, 0.0, -0.0, 1.0],
    [np.nan, 0.0, -0.0, -1.0],
    [np.nan, np.inf],
    [np.nan, -np.inf],
    [np.nan],
    [np.nan, np.inf, -np.inf, 0.0, -0.0, 0.5],
]


def is_buffer(x: object) -> bool:
    return isinstance(x, np.ndarray) and x.flags.writeable


def aligned(a: Array, slot: int) -> Array:
    """A copy of `a` on a cache line, staggered by `slot` against 4 KiB aliasing."""
    raw = np.empty(a.nbytes + 8192, np.uint8)
    start = -raw.ctypes.data % 4096 + slot * 832 % 4096
    copy = raw[start : start + a.nbytes].view(a.dtype).reshape(a.shape)
    copy[...] = a
    return copy


def measure(case: Case, runners: Mapping[str, Runner], n: int, pattern: str) -> dict[str, float]:
    """Nanoseconds per element for each of the runners."""
    in_cache = n <= 1 << 16
    batch = max(1, min(4096 // n, 128))
    count = max(4, 32 // batch) if in_cache else 1
    sets = [[case.args(n, pattern, s * batch + b) for b in range(batch)] for s in range(count)]
    calls = [
        tuple(aligned(x, b * len(args) + j) if is_buffer(x) else x for j, x in enumerate(args))
        for b, args in enumerate(sets[0])
    ]
    refills = [
        [
            (buffer, data)
            for call, args in zip(calls, fresh, strict=True)
            for buffer, data in zip(call, args, strict=True)
            if is_buffer(buffer)
        ]
        for fresh in sets
    ]
    idle_calls = [(*args[:-1], 0) for args in calls]
    watches = {name: runner.stopwatch(calls) for name, runner in runners.items()}
    idle_watches = {
        name: runner.stopwatch(idle_calls) for name, runner in runners.items() if name != "numpy"
    }
    best = {name: [math.inf] * count for name in runners}
    idle = dict.fromkeys(idle_watches, math.inf)
    spent = dict.fromkeys(runners, 0)
    least_turns, most_turns, budget = (3, 15, 40e6) if in_cache else (3, 7, 150e6)
    for turn in range(most_turns):  # peers take turns, so that noise hits them alike
        for name, watch in watches.items():
            if turn >= least_turns and spent[name] > budget:
                continue
            for s, refill in enumerate(refills):
                for buffer, data in refill:
                    np.copyto(buffer, data)
                if name in idle:
                    idle_watches[name]()  # the copying has evicted the code that makes the call
                time = watch()
                spent[name] += time
                best[name][s] = min(best[name][s], time)
            if name in idle:
                idle[name] = min(idle[name], *(idle_watches[name]() for _ in range(16)))
    # A call takes at least a nanosecond, however the noise of the subtraction falls.
    return {
        name: max((sum(times) / count - idle.get(name, 0)) / batch, 1) / n
        for name, times in best.items()
    }


def outcome(case: Case, function: Callable[..., Any], args: Args) -> list[bytes]:
    """The bits of the result and of every writable array after the call."""
    args = tuple(x.copy() if is_buffer(x) else x for x in args)
    with np.errstate(all="ignore"):
        result = function(*args)
    arrays = [x for x in args if is_buffer(x)]
    if case.result:
        arrays.append(np.array([result], case.result))
    # IEEE leaves the sign and payload of a computed NaN open.
    return [(np.where(x != x, np.nan, x) if x.dtype.kind == "f" else x).tobytes() for x in arrays]


def with_special_values(args: Args, seed: int) -> Args:
    """The arguments with NaN, infinities, signed zeros and ties mixed into the float arrays."""
    rng = np.random.default_rng(seed)
    pool, share = SPECIAL_VALUES[seed % 6], (1.0, 0.1)[seed // 6 % 2]
    return tuple(
        np.where(rng.random(x.shape) < share, rng.choice(pool, x.shape), x).astype(x.dtype)
        if is_buffer(x) and x.dtype.kind == "f"
        else x
        for x in args
    )


def disagreeing(case: Case, runners: Mapping[str, Runner]) -> set[str]:
    """The peers that do not match plain Python bit for bit.

    NumPy's idioms are held to ordinary data only, and fast-math C to nothing.
    """
    ordinary = [case.args(n, pattern, n) for n in (4, 37, 1000) for pattern in case.patterns]
    special = [with_special_values(case.args(300, "random", seed), seed) for seed in range(12)]
    wrong = set()
    for number, args in enumerate([*ordinary, *special, case.args(0)]):
        expected = outcome(case, case.function, args)
        for name, runner in runners.items():
            is_held = name != "fastmath" and (name != "numpy" or number < len(ordinary))
            if is_held and outcome(case, runner, args) != expected:
                wrong.add(name)
    return wrong
