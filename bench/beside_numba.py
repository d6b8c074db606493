"""Times the loops of everyday.py under Terna and numba, calls included.

    taskset -c 1 python bench/beside_numba.py [NAME]...

A figure is the mean over twelve sets of arguments, in the best of eight turns.
"""

import sys
from collections.abc import Callable, Sequence
from fnmatch import fnmatch
from statistics import geometric_mean, mean
from typing import Any

import numba
import numpy as np
from cases import Args
from everyday import KERNELS
from peers import Runner
from report import figure, table

import terna


def fresh(x: object) -> object:
    """A copy that the kernel may change. Copying a strided array would make it contiguous."""
    return x.copy() if isinstance(x, np.ndarray) and x.flags.c_contiguous else x


def microseconds(kernel: Callable[..., Any], sets: Sequence[Args]) -> float:
    return mean(Runner(kernel).stopwatch([tuple(map(fresh, args))])() for args in sets) / 1e3


def main(patterns: Sequence[str]) -> None:
    rows, ratios = [], []
    for function, make_arguments in KERNELS.items():
        if not any(fnmatch(function.__name__, pattern) for pattern in patterns):
            continue
        sets = [make_arguments() for _ in range(12)]
        kernels = [terna.jit(function), numba.njit(function)]
        turns = [[microseconds(kernel, sets) for kernel in kernels] for _ in range(8)]
        ours, theirs = map(min, zip(*turns, strict=True))
        ratios.append(theirs / ours)
        rows.append([function.__name__, figure(ours), figure(theirs), figure(ratios[-1], "x")])
    print(table(["kernel", "terna, us", "numba, us", "vs numba"], rows))
    print(f"\nGeometric mean: {figure(geometric_mean(ratios), 'x')}")


if __name__ == "__main__":
    main(sys.argv[1:] or ["*"])
