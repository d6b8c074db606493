"""The builtins, `math`, and NumPy's functions."""

import math
import sys

import numpy as np
from numpy import array, float32, inf, int8, int16, nan, uint8


def rounded(x):
    """
    >>> print(rounded(2.5))
    (2, 2, 3, np.float64(2.0), np.float64(2.0), np.float64(2.0))
    >>> print(rounded(float32(-3.5)))
    (-4, -4, -3, np.float32(-3.0), np.float32(-4.0), np.float32(-4.0))
    >>> print(rounded(int8(3)))
    (3, 3, 3, np.int8(3), np.int8(3), np.int8(3))
    >>> print(rounded(nan))
    Traceback (most recent call last):
    ValueError: cannot convert float NaN to integer
    """
    return round(x), math.floor(x), math.ceil(x), np.trunc(x), np.floor(x), np.round(x)


def roots(x):
    """
    >>> print(roots(16))
    (4.0, 4.0, 4.0, 16.0, 4.0)
    >>> print(roots(float32(4)))
    (2.0, 2.0, 2.0, 4.0, 2.0)
    >>> print(roots(-1))  # doctest: +SKIP
    Traceback (most recent call last):
    ValueError: math domain error
    >>> print(roots(0))  # doctest: +SKIP
    Traceback (most recent call last):
    ValueError: math domain error
    """
    return math.sqrt(x), math.log2(x), math.log(x, 2), math.hypot(x, 0), math.pow(x, 0.5)


def exponential(x):
    """
    >>> print(exponential(0))
    1.0
    >>> print(exponential(inf))
    inf
    >>> print(exponential(1000))
    Traceback (most recent call last):
    OverflowError: math range error
    """
    return math.exp(x)


def arcsine(x):
    """
    >>> print(arcsine(0))
    0.0
    >>> print(arcsine(nan))
    nan
    >>> print(arcsine(2))  # doctest: +SKIP
    Traceback (most recent call last):
    ValueError: math domain error
    """
    return math.asin(x)


def gamma(x):
    """
    >>> print(gamma(5))
    24.0
    >>> print(gamma(200))
    Traceback (most recent call last):
    OverflowError: math range error
    >>> print(gamma(-2))  # doctest: +SKIP
    Traceback (most recent call last):
    ValueError: math domain error
    """
    return math.gamma(x)


def quiet(x):
    """
    >>> print(quiet(-1))
    (np.float64(nan), np.float64(nan), np.float64(-2.0), np.float64(-0.0))
    >>> print(quiet(float32(0)))
    (np.float32(0.0), np.float32(-inf), np.float32(2.0), np.float32(0.0))
    >>> print(quiet(int16(1)))
    (np.float32(1.0), np.float32(0.0), np.float32(2.0), np.float64(0.0))
    """
    return np.sqrt(x), np.log(x), np.copysign(2, x), np.radians(x * 0.0)


def classes(x):
    """
    >>> print(classes(nan))
    (True, False, np.False_, np.float64(nan))
    >>> print(classes(float32(-inf)))
    (False, True, np.False_, np.float32(-1.0))
    >>> print(classes(3))
    (False, False, np.True_, np.int64(1))
    """
    return math.isnan(x), math.isinf(x), np.isfinite(x), np.sign(x)


def extremes(a, b):
    """
    >>> print(extremes(1, 2))
    (1, 2, np.int64(1), np.int64(2))
    >>> print(extremes(nan, 1.0))
    (nan, nan, np.float64(nan), np.float64(1.0))
    >>> print(extremes(1.0, nan))
    (1.0, 1.0, np.float64(nan), np.float64(1.0))
    >>> print(extremes(float32(1), 2))
    (np.float32(1.0), 2, np.float32(1.0), np.float32(2.0))
    >>> print(extremes(uint8(1), int8(-1)))
    (np.int8(-1), np.uint8(1), np.int16(-1), np.int16(1))
    """
    return min(a, b), max(a, b), np.minimum(a, b), np.fmax(a, b)


def clip(x, low, high):
    """
    >>> print(clip(5, 1, 3))
    (np.int64(3),)
    >>> print(clip(uint8(4), -1, 300))
    (np.uint8(4),)
    >>> print(clip(uint8(4), 5, 6.5))
    (np.float64(5.0),)
    >>> print(clip(nan, 0, 1))
    (np.float64(nan),)
    >>> print(clip(float32(-2), 0, None))
    (np.float32(0.0),)
    """
    return (np.clip(x, low, high),)


def integers(a, b):
    """
    >>> print(integers(12, -18))
    (6, 3, (-1, -6), 5, 2)
    >>> print(integers(2**62 - 1, 1))
    (1, 2147483647, (4611686018427387903, 0), 1, 62)
    >>> print(integers(0, 5))
    (5, 0, (0, 0), 3, 0)
    """
    return math.gcd(a, b), math.isqrt(a), divmod(a, b), b.bit_length(), a.bit_count()


def limits(xs):
    """
    >>> print(limits(array([1], int8)))
    (-128, 18446744073709551615, np.float32(1.1920929e-07), 9223372036854775807)
    """
    return np.iinfo(xs.dtype).min, np.iinfo(np.uint64).max, np.finfo(float32).eps, sys.maxsize


def spelt_out():
    """
    >>> print(spelt_out())
    (-inf, 6.283185307179586, True, 2)
    """
    return float("-inf"), math.tau, math.isclose(0.1 + 0.2, 0.3), np.dtype("u2").itemsize


def whole(xs):
    """
    >>> print(whole(array([3, 1, 7, 1], int8)))
    (np.int8(1), np.int64(1), np.int64(2), np.int64(12), np.True_, True, np.int8(7))
    >>> print(whole(array([0, 2], np.uint64)))
    (np.uint64(0), np.int64(0), np.int64(1), np.uint64(2), np.False_, True, np.uint64(2))
    """
    return xs.min(), np.argmin(xs), xs.argmax(), np.sum(xs), xs.all(), any(xs), max(xs)


def with_nan(xs):
    """
    >>> print(with_nan(array([1.0, nan, 0.0])))
    (np.float64(nan), np.int64(1), np.float64(0.0), np.float64(nan))
    """
    return xs.min(), xs.argmax(), min(xs), sum(xs)


def kinds(x):
    """
    >>> print(kinds(1))
    (True, False, False)
    >>> print(kinds(np.float64(1)))
    (False, True, False)
    >>> print(kinds(int8(1)))
    (False, True, False)
    >>> print(kinds(array([1])))
    (False, False, True)
    """
    return isinstance(x, int), isinstance(x, (float, np.integer)), isinstance(x, np.ndarray)


def digits(x):
    """
    >>> print(digits(np.float64(2.675)))
    (np.float64(2.68), np.float64(0.0), np.float64(2.0))
    >>> print(digits(float32(1234.5678)))
    (np.float32(1234.57), np.float32(1230.0), np.float64(2.0))
    """
    return round(x, 2), np.round(x, -1), np.round(2.5, decimals=0)
