"""Subscripts, views and new arrays."""

import numpy as np
from numpy import arange, array


def element(xs, i):
    """
    >>> print(element(array([5, 6, 7]), -1))
    7
    >>> print(element(array([5, 6, 7]), 3))
    Traceback (most recent call last):
    IndexError: index 3 is out of bounds for axis 0 with size 3
    >>> print(element(array([5, 6, 7]), -4))
    Traceback (most recent call last):
    IndexError: index -4 is out of bounds for axis 0 with size 3
    >>> print(element(array([True, False]), np.uint8(0)))
    True
    >>> print(element(array([[1, 2], [3, 4]]), 1))
    [3 4]
    """
    return xs[i]


def grid(xs, i, j):
    """
    >>> print(grid(array([[1, 2, 3], [4, 5, 6]]), 1, -1))
    (np.int64(6), np.int64(6), np.int64(6), array([3, 6]), array([6, 5, 4]), (2, 3), 6, 2)
    >>> print(grid(array([[1, 2, 3], [4, 5, 6]]), 1, 3))
    Traceback (most recent call last):
    IndexError: index 3 is out of bounds for axis 1 with size 3
    """
    return xs[i, j], xs[i][j], xs.T[j, i], xs[:, j], xs[i, ::-1], xs.shape, xs.size, xs.ndim


def sliced(xs, start, stop, step):
    """
    >>> print(sliced(arange(6), 1, 4, 1))
    [1 2 3]
    >>> print(sliced(arange(6), -2, 99, None))
    [4 5]
    >>> print(sliced(arange(6), None, None, -2))
    [5 3 1]
    >>> print(sliced(arange(6), 4, -99, -3))
    [4 1]
    >>> print(sliced(arange(6), 99, 1, -1))
    [5 4 3 2]
    >>> print(sliced(arange(6), 4, 1, 2))
    []
    >>> print(sliced(arange(6), 0, 6, 0))
    Traceback (most recent call last):
    ValueError: slice step cannot be zero
    >>> print(sliced(arange(6), -(2**63), 2**63 - 1, 2**63 - 1))
    [0]
    >>> print(sliced(arange(0), None, None, -1))
    []
    """
    return xs[start:stop:step]


def through_views(xs):
    """
    >>> print(through_views(array([[1, 2, 3], [4, 5, 6], [7, 8, 9]])))
    [[-1 17  7]
     [-1 11  6]
     [-1  0  3]]
    """
    corner = xs[1:, 1:]
    for row in corner:
        row[0] += row[-1]
    xs[0] = xs[2, ::-1]
    xs[:, 0] = -1
    xs[2, 1:] = 0.5, 3
    return xs


def overlapping(xs, count):
    """
    >>> print(overlapping(arange(6), 5))
    [0 0 1 2 3 4]
    >>> print(overlapping(arange(6), 1))
    [0 0 0 0 0 0]
    >>> print(overlapping(arange(6), 2))
    Traceback (most recent call last):
    ValueError: could not broadcast input array from shape (2,) into shape (5,)
    """
    xs[1:] = xs[:count]
    return xs


def created(xs, n):
    """
    >>> print(created(array([1, 2], np.uint8), 2))
    (array([0., 0.]), array([[1, 1]], dtype=uint8), array([7, 7]), array([3, 3], dtype=uint8))
    >>> print(created(array([1.5], np.float32), 0))
    (array([], dtype=float64), array([], shape=(1, 0), dtype=float32), array([], dtype=int64), array([3.], dtype=float32))
    >>> print(created(array([1]), -1))
    Traceback (most recent call last):
    ValueError: negative dimensions are not allowed
    """
    return np.zeros(n), np.ones((1, n), xs.dtype), np.full(n, 7), np.full_like(xs, 3)


def converted(xs):
    """
    >>> print(converted(array([[1, 2], [3, 4]])))
    (array([1., 3.], dtype=float32), array([False, False]), True)
    """
    copy = xs.T.copy()
    xs.fill(0)
    return copy.astype("f4")[0], np.zeros_like(xs, dtype=bool)[0], xs.dtype == np.int64


def compact(xs):
    """
    >>> print(compact(array([3, -1, 4, -1, 5])))
    [3 4 5]
    """
    out, k = np.empty(len(xs), xs.dtype), 0
    for x in xs:
        if x > 0:
            out[k] = x
            k += 1
    return out[:k]


def pascal(n):
    """
    >>> print(pascal(0))
    (array([1]), array([1]))
    >>> print(pascal(6))
    (array([1]), array([ 1,  6, 15, 20, 15,  6,  1]))
    """
    row = np.ones(1, np.int64)
    first = row
    for size in range(2, n + 2):
        previous, row = row, np.ones(size, np.int64)
        for i in range(1, size - 1):
            row[i] = previous[i - 1] + previous[i]
    return first, row


def doubled(xs):
    out = np.empty_like(xs)
    for i, x in enumerate(xs):
        out[i] = 2 * x
    return out


def keep_one(xs, n, kept):
    """
    >>> print(keep_one(array([1, 2]), 6, 2))
    (array([16]), array([ 64, 128]))
    >>> print(keep_one(array([1, 2]), 6, 9))
    (None, array([ 64, 128]))
    """
    best = None
    for i in range(n):
        xs = doubled(xs)
        if i == kept:
            best = xs[1:]
    return best, xs


def swapped(a, b, n):
    """
    >>> print(swapped(array([1, 0, 0]), array([0, 0, 0, 0]), 3))
    (array([0, 1, 2, 0]), array([1, 1, 0]))
    """
    for _ in range(n):
        for i in range(1, 3):
            b[i] = a[i - 1] + a[i]
        a, b = b, a[::-1]
    return a, b


def unpacked(points):
    """
    >>> print(unpacked(array([[1, 2], [3, 4]])))
    14
    >>> print(unpacked(array([[1, 2, 3]])))  # doctest: +SKIP
    Traceback (most recent call last):
    ValueError: cannot unpack 3 values into 2
    """
    total = 0
    for x, y in points:
        total += x * y
    return total


def too_large(n):
    """
    >>> print(too_large(2**40))  # doctest: +SKIP
    Traceback (most recent call last):
    ValueError: array is too big
    >>> print(too_large(2**27))  # doctest: +SKIP
    Traceback (most recent call last):
    MemoryError: unable to allocate 144115188075855872 bytes
    """
    return np.empty((n, n))


def reshaped(xs, rows):
    """
    >>> print(reshaped(array([[1, 2, 3], [4, 5, 6]], np.uint8), 3))
    (array([5, 6], dtype=uint8), array([1, 4, 0, 5, 3, 6], dtype=uint8), (1, 2, 3), np.uint8(5))
    >>> print(reshaped(array([[1.0, 2, 3], [4, 5, 6]]), 1))
    (array([1., 0., 3., 4., 5., 6.]), array([1., 4., 0., 5., 3., 6.]), (1, 2, 3), np.float64(5.0))
    >>> print(reshaped(array([[1, 2, 3]]), 2))  # doctest: +SKIP
    Traceback (most recent call last):
    ValueError: cannot reshape array of size 3 into shape (2, -1)
    >>> print(reshaped(array([[1, 2]]), 0))  # doctest: +SKIP
    Traceback (most recent call last):
    ValueError: cannot reshape array of size 2 into shape (0, -1)
    """
    xs.ravel()[1] = 0
    return xs.reshape(rows, -1)[-1], xs.T.flatten(), xs.reshape((1,) + xs.shape).shape, xs.flat[4]


def least(xs):
    """
    >>> print(least(array([4, 2, 3])))
    (np.int64(2), array([[0., 0.]]))
    >>> print(least(arange(0)))
    (array([], shape=(1, 0), dtype=int64), array([[0., 0.]]))
    """
    at = None
    for i in range(len(xs)):
        if at is None or xs[i] < xs[at]:
            at = i
    return xs[at], np.zeros((1, 2), order="F")[None, 0]
