"""Loops in the shapes that people report as slow or wrong elsewhere, spelt as they would type them.

Each must compile unchanged, for every element type that makes sense, and match the plain function.
CASES pairs each with a small input and the right answer.
"""

from math import inf, nan

import numpy as np


def guarded_max(xs, limit):
    best = -(2**31)
    for x in xs:
        if x < limit:
            best = max(best, x)
    return best


def argmin_down(xs):
    best, at = inf, -1
    for i in range(len(xs) - 1, -1, -1):
        if xs[i] < best:
            best, at = xs[i], i
    return best, at


def last_argmax(xs):
    best, at = xs[0], 0
    for i, x in enumerate(xs):
        if x >= best:
            best, at = x, i
    return best, at


def all_below(xs, n):
    for x in xs:
        if x >= n:
            return False
    return True


def count_below(xs, key):
    lo, hi = 0, len(xs)
    while lo < hi:
        mid = (lo + hi) // 2
        lo, hi = (mid + 1, hi) if xs[mid] < key else (lo, mid)
    return lo


def skip_nan_min(xs):
    low = inf
    for x in xs:
        low = x if x < low else low
    return low


def extent(xs):
    lo = hi = xs[0]
    for x in xs[1:]:
        lo, hi = min(lo, x), max(hi, x)
    return lo, hi


def stock(changes):
    level, out = 0, np.empty_like(changes)
    for i in range(changes.size):
        level = max(level + changes[i], 0)
        out[i] = level
    return out


def share_inside(xs, ys):
    hits = 0
    for x, y in zip(xs, ys):
        hits += abs(x) + abs(y) < 5
    return 100 * hits // len(xs)


def guarded_load(table, keys):
    out = np.zeros(len(keys), dtype=table.dtype)
    for i, k in enumerate(keys):
        out[i] = table[k] if 0 <= k < len(table) else -1
    return out


def distance(points, i, centres, j):
    total = 0.0
    for d in range(points.shape[1]):
        total += (points[i, d] - centres[j, d]) ** 2
    return total


def assign(points, centres):  # the inner step of k-means
    n, _ = points.shape
    labels = np.empty(n, np.int32)
    for i in range(n):
        best = np.inf
        for j in range(centres.shape[0]):
            d = distance(points, i, centres, j)
            if d < best:
                best, labels[i] = d, j
    return labels


a = np.array
CASES = [
    (guarded_max, (a([4, 12, 7, -3, 10]), 10), 7),
    (argmin_down, (a([2.0, 0.5, nan, 0.5, 3.0]),), (0.5, 3)),
    (last_argmax, (a([3, 8, 1, 8, 2]),), (8, 3)),
    (all_below, (a([1, 5, 2]), 5), False),
    (count_below, (a([1, 3, 3, 6, 9]), 4), 3),
    (skip_nan_min, (a([nan, 4.0, nan, 2.5]),), 2.5),
    (extent, (a([3, -4, 9, 0]),), (-4, 9)),
    (stock, (a([5, -2, -9, 4, 1]),), [5, 3, 0, 4, 5]),
    (share_inside, (a([1, -4, 0, 2]), a([2, 3, -4, 3])), 50),
    (guarded_load, (a([7, 8]), a([1, 10**9, 0])), [8, -1, 7]),
    (assign, (a([[0.0, 1.0], [9.0, 9.0], [1.0, 0.0]]), a([[8.0, 8.0], [0.0, 0.0]])), [1, 0, 1]),
]
