"""What the author of a simple loop tries next. CALLS pairs each function with its arguments."""

import math
from math import floor, pi, sqrt

import numpy as np

import terna

WEIGHTS = np.array([0.25, 0.5, 0.25])
STEPS = ((0, 1), (1, 0), (0, -1), (-1, 0))
MASK = 2**64 - 1


def annotated(xs: np.ndarray, scale: float = 2.0, *, shift: int = 1) -> float:
    """A docstring, annotations and defaults."""
    total: float = 0.0
    for x in xs:
        total += x * scale + shift
    return total


def calls_with_keywords(xs):
    return annotated(xs, shift=3) + annotated(scale=0.5, xs=xs[::2])


def optional_output(xs, out=None):
    if out is None:
        out = np.empty_like(xs)
    for i in range(xs.size):
        out[i] = -xs[i]
    return out


def kept(xs, limit):
    out = np.empty(len(xs), xs.dtype)
    k = 0
    for x in xs:
        if x < limit:
            out[k] = x
            k += 1
    return out[:k]


def row_extents(m):
    rows, _ = m.shape
    lo, hi = np.full(rows, np.inf), np.full(rows, -np.inf)
    for r, row in enumerate(m):
        for x in row:
            lo[r] = np.minimum(lo[r], x)
            hi[r] = np.maximum(hi[r], x)
    return lo, hi


def column_sums(m):
    out = np.zeros(m.shape[1], dtype=np.float64)
    for j in range(m.shape[1]):
        for x in m[:, j]:
            out[j] += x
    return out


def transposed(m):
    out = np.empty((m.shape[1], m.shape[0]), dtype=m.dtype)
    for i in range(m.shape[0]):
        for j in range(m.shape[1]):
            out[j][i] = m[i][j]
    return out


def eight_dimensions(a):
    return a[1, 0, 1, 0, 1, 0, 1, -1], a.ndim, a.size, a[1, 1, 1].shape


def smoothed(xs):
    out = np.zeros_like(xs, dtype=np.float64)
    for i in range(1, len(xs) - 1):
        for k in range(len(WEIGHTS)):
            out[i] += WEIGHTS[k] * xs[i + k - 1]
    return out


def peaks(m):
    count = 0
    h, w = m.shape
    for y in range(h):
        for x in range(w):
            for dy, dx in STEPS:
                if 0 <= y + dy < h and 0 <= x + dx < w and m[y + dy, x + dx] >= m[y, x]:
                    break
            else:
                count += 1
    return count


def insertion_sort(xs):
    for i in range(1, len(xs)):
        j = i
        while j > 0 and xs[j - 1] > xs[j]:
            xs[j - 1], xs[j] = xs[j], xs[j - 1]
            j -= 1


def reversed_pairs(xs, ys):
    total = 0
    for i, (x, y) in enumerate(zip(reversed(xs), ys), start=1):
        total += i if x > y else -1
    return total


def limits(xs):
    best = np.iinfo(xs.dtype).max
    for x in xs:
        best = min(best, x)
    return best, np.finfo(np.float32).eps, np.iinfo(np.int8).min


def floor_division(a, b):
    return a // b, a % b, divmod(a, b), -a // b, a % -b


def bit_tricks(xs):
    total = 0
    for x in xs:
        v = int(x)
        while v > 0:
            v &= v - 1
            total += 1
    return total << 2 | 1, ~total ^ 5


def fnv(data):
    h = np.uint64(14695981039346656037)
    for byte in data:
        h = ((h ^ np.uint64(byte)) * np.uint64(1099511628211)) & MASK
    return h


def rounding(x):
    return floor(x), math.ceil(x), math.trunc(x), round(x), np.floor(x), np.sign(x), abs(x)


def geometry(x, y):
    return sqrt(x * x + y * y), np.sqrt(np.float32(abs(x))), math.copysign(pi, y), math.fabs(y)


def checked(xs, n):
    assert len(xs) > 0, "empty"
    if n > len(xs):
        raise ValueError("too many")
    for i in range(n):
        xs[i] = 10 // (i - 2)


def escape_time(cr, ci, limit):
    zr = zi = 0.0
    for n in range(limit):
        zr, zi = zr * zr - zi * zi + cr, 2 * zr * zi + ci
        if zr**2 + zi**2 > 4:
            return n
    return limit


def moving_mean(xs, window):
    out = np.full(xs.shape, np.nan)
    total = 0.0
    for i in range(len(xs)):
        total += xs[i]
        if i >= window:
            total -= xs[i - window]
        if i + 1 >= window:
            out[i] = total / window
    return out


def first_or_nan(xs):
    for x in xs:
        if x > 5:
            return x
    return np.nan


def index_or_none(xs, key):
    for i in range(len(xs)):
        if xs[i] == key:
            return i
    return None


def clipped(xs, bounds):
    lo, hi = bounds
    mask = np.zeros(len(xs), dtype=bool)
    for i in range(len(xs)):
        if terna.unlikely(not lo <= xs[i] <= hi):
            mask[i] = True
            xs[i] = min(max(xs[i], lo), hi)
    return mask


def primes(n):
    sieve = np.ones(n, dtype=np.bool_)
    sieve[:2] = False
    for p in range(2, int(n**0.5) + 1):
        if sieve[p]:
            for q in range(p * p, n, p):
                sieve[q] = False
    return sieve


def double_buffered(xs, rounds):
    a, b = xs.copy(), np.zeros_like(xs)
    for _ in range(rounds):
        for i in range(len(a)):
            b[i] = max(a[i], a[i - 1])
        a, b = b, a
    return a


def scratch_in_loop(m):
    best = 0
    for row in m:
        seen = np.zeros(4, np.int32)
        for x in row:
            seen[int(x) % 4] += 1
            best = max(best, seen[int(x) % 4])
    return best


def by_mode(xs, mode="min", dtype=np.float32):
    out = np.empty(1, dtype)
    out[0] = xs[0]
    for x in xs:
        out[0] = min(out[0], x) if mode == "min" else max(out[0], x)
    return out


ints = np.array([4, -7, 9, 0, 9, 2, -1, 6])
reals = np.array([0.5, -2.25, 8.0, 3.0, -0.0, 7.5, 1.0], np.float32)
grid = (np.arange(20.0) * 7 % 11).reshape(4, 5)

CALLS = [
    (annotated, (reals,)),
    (annotated, (ints, 3)),
    (calls_with_keywords, (ints,)),
    (optional_output, (reals,)),
    (optional_output, (ints, np.zeros(8, np.int8))),
    (kept, (reals, 3)),
    (row_extents, (grid,)),
    (column_sums, (grid,)),
    (transposed, (grid,)),
    (eight_dimensions, (np.arange(256).reshape((2,) * 8),)),
    (smoothed, (ints,)),
    (peaks, (grid,)),
    (insertion_sort, (reals,)),
    (reversed_pairs, (ints, reals)),
    (limits, (ints.astype(np.int16),)),
    (floor_division, (-7, 2)),
    (floor_division, (7.5, -2)),
    (floor_division, (1, 0)),
    (bit_tricks, (ints,)),
    (fnv, (np.arange(40, dtype=np.uint8),)),
    (rounding, (-2.5,)),
    (rounding, (math.nan,)),
    (geometry, (3.0, -4)),
    (checked, (ints, 2)),
    (checked, (ints, 5)),
    (checked, (ints, 50)),
    (checked, (ints[:0], 0)),
    (escape_time, (-0.75, 0.1, 100)),
    (moving_mean, (reals, 3)),
    (first_or_nan, (ints,)),
    (first_or_nan, (ints[:2],)),
    (index_or_none, (ints, 9)),
    (index_or_none, (ints, 5)),
    (clipped, (reals, (0, 3.5))),
    (primes, (50,)),
    (double_buffered, (ints, 3)),
    (scratch_in_loop, (grid,)),
    (by_mode, (ints,)),
    (by_mode, (ints, "max", np.int16)),
]
