"""Loops, branches, calls and exceptions."""

import numpy as np
from numpy import array

LIMIT = 2 * 5
LOW, HIGH = -LIMIT, np.int8(LIMIT)
STEPS = ((0, 1), (1, 0), (-1, -1))
WIDE = np.int64


def ranged(start, stop, step):
    """
    >>> print(ranged(0, 10, 3))
    (4, 9, 4)
    >>> print(ranged(10, 0, -3))
    (4, 1, 4)
    >>> print(ranged(5, 5, 1))
    (0, None, 0)
    >>> print(ranged(0, 1, 0))
    Traceback (most recent call last):
    ValueError: range() arg 3 must not be zero
    >>> print(ranged(2**63 - 5, 2**63 - 1, 3))
    (2, 9223372036854775806, 2)
    >>> print(ranged(-(2**63), 2**63 - 1, 2**62))
    (4, 4611686018427387904, 4)
    """
    count, last = 0, None
    for i in range(start, stop, step):
        count, last = count + 1, i
    return count, last, len(range(start, stop, step))


def near_the_top(start, stop):
    """
    >>> print(near_the_top(2**63 - 4, 2**63 - 1))
    2
    """
    count = 0
    for _ in range(start, stop, 2):
        count += 1
    return count


def iterators(xs, ys):
    """
    >>> print(iterators(array([1, 2, 3]), array([4.0, 5.0])))
    1418210.0
    """
    total = 0.0
    for i, (x, y, k) in enumerate(zip(reversed(xs), ys, range(7, 99, 2)), start=1):
        total = 100 * total + i * x + y + k
    for i in reversed(range(3)):
        total = 10 * total + i
    for dx, dy in STEPS:
        total += dx - 2 * dy
    return total


def strict(xs, ys):
    """
    >>> print(strict(array([1, 2]), array([3, 4])))
    11
    >>> print(strict(array([1, 2]), array([3])))  # doctest: +SKIP
    Traceback (most recent call last):
    ValueError: zip() argument 2 is not as long as argument 1
    >>> print(strict(array([0, 2]), array([3])))
    0
    """
    total = 0
    for x, y in zip(xs, ys, strict=True):
        if x == 0:
            break
        total += x * y
    return total


def search(xs, key):
    """
    >>> print(search(array([1, -1, 2]), 2))
    2
    >>> print(search(array([1, -2, 3]), 2))
    absent
    """
    for i in range(len(xs)):
        if xs[i] < 0:
            continue
        if xs[i] == key:
            break
    else:
        return "absent"
    return i


def collatz(n):
    """
    >>> print(collatz(27))
    111
    >>> print(collatz(1))
    0
    """
    steps = 0
    while n != 1:
        n = 3 * n + 1 if n % 2 else n // 2
        steps += 1
    return steps


def long_while(n):
    """
    >>> print(long_while(70000))
    0
    """
    i = total = 0
    while (i := i + 1) < n:
        total ^= i
    return total


def counter_is_a_copy(n):
    """
    >>> print(counter_is_a_copy(3))
    33
    """
    total = 0
    for i in range(n):
        i += 10
        n = 0
        total += i
    return total


def short_circuits(xs, i):
    """
    >>> print(short_circuits(array([0, 5]), 1))
    (np.int64(5), np.int64(5), False)
    >>> print(short_circuits(array([0, 5]), 0))
    (np.int64(0), 2.5, True)
    >>> print(short_circuits(array([0, 5]), 9))
    (False, True, True)
    """
    return 0 <= i < len(xs) and xs[i], i > 1 or xs[i] or 2.5, not (i < 2 and xs[i] > 0)


def unbound(n):
    """
    >>> print(unbound(2))
    1
    >>> print(unbound(0))
    Traceback (most recent call last):
    UnboundLocalError: cannot access local variable 'last' where it is not associated with a value
    """
    for i in range(n):
        last = i
    return last


def clamp(x, low=LOW, *, high=HIGH):
    if x < low:
        return low
    return high if x > high else x


def calls(x):
    """
    >>> print(calls(-99))
    (-10, 0, -10)
    >>> print(calls(0.5))
    (0.5, 0.5, 0.5)
    >>> print(calls(99))  # doctest: +SKIP
    (10, 10, 50)
    """
    return clamp(x), clamp(x, 0), clamp(high=WIDE(50), x=x)


def optional(x, scale=None):
    """
    >>> print(optional(3))
    3
    >>> print(optional(3, 0.5))
    1.5
    """
    return x if scale is None else x * scale


def by_rank(xs):
    """
    >>> print(by_rank(array([4])))
    4
    >>> print(by_rank(array([[5]])))
    5
    """
    return xs[0] if xs.ndim == 1 else xs[0, 0]


class TooSmallError(ValueError):
    pass


def raises(xs, n):
    """
    >>> print(raises(array([1.5]), 0))
    Traceback (most recent call last):
    AssertionError
    >>> print(raises(array([1.5]), 1))
    Traceback (most recent call last):
    AssertionError: one
    >>> print(raises(array([1.5]), 2))
    Traceback (most recent call last):
    ValueError: 1.5 at 2 of (1,) {}
    >>> print(raises(array([1.5]), 3))
    Traceback (most recent call last):
    NotImplementedError
    >>> print(raises(array([1.5]), 4))  # doctest: +SKIP
    Traceback (most recent call last):
    TooSmallError
    """
    assert n != 0
    assert n != 1, "one"
    if n == 2:
        raise ValueError(f"{xs[0]} at {n} of {xs.shape} {{}}")
    raise NotImplementedError if n == 3 else TooSmallError


def shadowed(xs):
    """
    >>> print(shadowed(array([3, 4])))
    8
    """
    len = max = xs[1]
    return len + max


def over_tuples(xs, n):
    """
    >>> print(over_tuples(array([1, 5], np.int8), 2))
    (1.0, -2)
    >>> print(over_tuples(array([1, 5], np.int8), 0))
    (0.0, 2)
    >>> print(over_tuples(array([0]), 2))
    (np.float64(0.0), 1)
    """
    found, count = None, 0
    for k, (item, scale) in enumerate(((xs, 2), (n, 0.5), (None, 1))):
        for _ in ():
            count += 100
        if item is None:
            continue
        found = item[-1] * float(scale) if k == 0 else item * scale
        count += 1
        if found == 0:
            break
    else:
        count = -count
    return found, count


def unbound_comes_first(xs, n):
    """
    >>> print(unbound_comes_first(array([1]), 0))
    Traceback (most recent call last):
    UnboundLocalError: cannot access local variable 'total' where it is not associated with a value
    >>> print(unbound_comes_first(array([1]), 1))
    Traceback (most recent call last):
    IndexError: index 5 is out of bounds for axis 0 with size 1
    """
    if n:
        total = 0
    return total + xs[5]
