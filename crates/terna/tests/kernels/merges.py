"""Variables whose type depends on the path. Only a constant ever takes another type."""

from math import inf

from numpy import array, float32, int8, int32, uint8, uint64, zeros


def argmin(xs):
    """
    >>> print(argmin(array([2**60 + 1, 2**60, 2**60 + 2])))
    (np.int64(1152921504606846976), 1)
    >>> print(argmin(zeros(0, int32)))
    (inf, -1)
    >>> print(argmin(array([2.5, 0.1], float32)))
    (np.float32(0.1), 1)
    >>> print(argmin(zeros(0, float32)))  # doctest: +SKIP
    (np.float32(inf), -1)
    """
    best, at = inf, -1
    for i, x in enumerate(xs):
        if x < best:
            best, at = x, i
    return best, at


def below(xs, best):
    """
    >>> print(below(array([3, 0.1], float32), 1e30))
    (np.float32(0.1), np.float32(0.010000001))
    >>> print(below(array([3, 0.1], float32), 0.01))
    (0.01, 0.001)
    >>> print(below(array([9, 7], uint8), 300))
    (np.uint8(7), np.float64(0.7000000000000001))
    >>> print(below(array([9, 7], uint8), -1))
    (-1, -0.1)
    """
    for x in xs:
        best = min(best, x)
    return best, best * 0.1


def box(points):
    """
    >>> print(box(array([[2**60 + 1, 5], [2**60, 7], [2**60 + 3, 6]])))
    (np.int64(1152921504606846976), np.int64(1152921504606846979), np.int64(5), np.int64(7))
    >>> print(box(zeros((0, 2), int8)))
    (inf, -inf, inf, -inf)
    """
    x0 = y0 = inf
    x1 = y1 = -inf
    for x, y in points:
        if x < x0:
            x0 = x
        if x > x1:
            x1 = x
        y0, y1 = min(y0, y), max(y1, y)
    return x0, x1, y0, y1


def nested(grid):
    """
    >>> print(nested(array([[5, 3], [2, 4]], int8)))
    3
    >>> print(nested(zeros((2, 0), int8)))
    inf
    """
    worst = -inf
    for row in grid:
        best = inf
        for x in row:
            best = min(best, x)
        worst = max(worst, best)
    return worst


def total(xs):
    """
    >>> print(total(array([0.1, 0.2], float32)))
    (np.float32(0.3),)
    >>> print(total(array([2**63, 1], uint64)))
    (np.uint64(9223372036854775809),)
    >>> print(total(zeros(0, float32)))  # doctest: +SKIP
    (np.float32(0.0),)
    """
    result = 0
    for x in xs:
        result += x
    return (result,)


def python_sum_first(xs):
    """
    >>> print(python_sum_first(array([0, 0, 0], float32)))
    (0.30000000000000004,)
    >>> print(python_sum_first(array([0, 0, 1, 0], float32)))
    (np.float32(1.3000001),)
    """
    result = 0.0
    for x in xs:
        if x > 0:
            result += x
        else:
            result += 0.1
    return (result,)


def kadane(xs):
    """
    >>> print(kadane(array([2, -9, 4], int32)))
    (np.int32(4),)
    >>> print(kadane(array([2, -1, 4], int32)))  # doctest: +SKIP
    (np.int64(5),)
    """
    best = here = xs[0]
    for x in xs[1:]:
        here = max(x, here + x)
        best = max(best, here)
    return (best,)


def root(parents, node):
    """
    >>> print(root(array([0, 0, 1], uint8), 2))
    (np.uint8(0), np.uint8(255), np.float32(0.0))
    >>> print(root(array([0, 0, 1], uint8), 0))
    (0, -1, np.float32(0.0))
    """
    while parents[node] != node:
        node = parents[node]
    return node, ~node, node * float32(0.5)


def largest_step(xs):
    """
    >>> print(largest_step(array([1, 4, 2])))
    3
    >>> print(largest_step(array([1])))
    None
    """
    previous = step = None
    for i, x in enumerate(xs):
        if i > 0 and (step is None or x - previous > step):
            step = x - previous
        previous = x
    return step


def used_too_soon(xs):
    """
    >>> print(used_too_soon(array([1, 0])))
    1
    >>> print(used_too_soon(zeros(0, int8)))  # doctest: +SKIP
    Traceback (most recent call last):
    IndexError: an index must be an integer, not a float
    """
    at = inf
    for x in xs:
        at = min(at, x)
    return xs[at]


def cycle(xs):
    """
    >>> print(cycle(array([1, 2, 3, 4], float32)))
    (np.float32(6.0), np.float32(1.0995116e+12), np.float32(3.1), np.float32(1.0333333))
    >>> print(cycle(array([1, 2, 3], float32)))
    (np.float32(3.1), np.float32(2.0), np.float32(1.0995116e+12), np.float32(3.665039e+11))
    """
    a, b, c = 0.1, xs[0], 2**40 + len(xs)
    for x in xs:
        a, b, c = b + x, c, a
    return a, b, c, c / 3


def best_pair(xs):
    """
    >>> print(best_pair(array([7, 3, 3], int8)))
    (np.int8(3), 1)
    """
    best = (inf, -1)
    for i, x in enumerate(xs):
        best = min(best, (x, i))
    return best


def clamp(xs, low, high):
    """
    >>> print(clamp(array([-1, 0.5, 2], float32), 0.1, 0.9))
    [0.1 0.5 0.9]
    >>> print(clamp(array([1, 5, 9], uint8), 2, 300))
    [2 5 9]
    """
    for i, x in enumerate(xs):
        xs[i] = max(low, min(x, high))
    return xs


def three_ways(a, b, c):
    """
    >>> print(three_ways(3, float32(2), int8(1)))
    (np.int8(1), 3)
    >>> print(three_ways(0.5, float32(2), int8(1)))
    (0.5, np.float32(2.0))
    >>> print(three_ways(3, float32(0.5), int8(1)))
    (np.float32(0.5), 3)
    """
    return min(a, b, c), max(a, b, c)


def huge_start(xs):
    """
    >>> print(huge_start(array([2**64 - 2], uint64)))
    (np.uint64(18446744073709551614),)
    >>> print(huge_start(array([5], int8)))
    (np.int8(5),)
    >>> print(huge_start(zeros(0, int8)))
    (18446744073709551615,)
    """
    least = 2**64 - 1
    for x in xs:
        least = min(least, x)
    return (least,)


def pair_after_a_merge(xs, flag):
    """
    >>> print(pair_after_a_merge(array([2.5]), True))
    (np.float64(2.5), True)
    >>> print(pair_after_a_merge(array([2.5]), False))
    (1, False)
    """
    best = len(xs)
    if flag:
        best = max(xs[0], best)
    return best, flag


def store_either(out, xs, other, i):
    """
    >>> print(store_either(array([0], uint8), array([300]), 7, 0))
    [44]
    >>> print(store_either(array([0], uint8), array([1]), 300, 0))
    Traceback (most recent call last):
    OverflowError: Python integer 300 out of bounds for uint8
    >>> print(store_either(array([0], uint8), array([1]), 300, 1))
    Traceback (most recent call last):
    IndexError: index 1 is out of bounds for axis 0 with size 1
    >>> print(store_either(array([0], uint8), array([1]), 7.5, 0))
    [7]
    """
    out[i] = max(xs[0], other)
    return out


def order_with_none(a, b):
    """
    >>> print(order_with_none(1, 2))
    (True, None)
    >>> print(order_with_none(2, 2))
    (False, False)
    >>> print(order_with_none(2, 3))  # doctest: +SKIP
    Traceback (most recent call last):
    TypeError: None has no order
    """
    return (a, None) < (b, None), (a, None) <= (b - 1, 0) if a == 2 else None
