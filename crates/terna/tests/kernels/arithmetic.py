"""Operators, conversions and comparisons."""

import numpy as np
from numpy import array, float32, float64, inf, int8, int32, int64, nan, uint8, uint64


def ring(a, b):
    """
    >>> print(ring(7, -3))
    (4, 10, -21)
    >>> print(ring(True, True))
    (2, 0, 1)
    >>> print(ring(2.5, 4))
    (6.5, -1.5, 10.0)
    >>> print(ring(float32(0.1), 0.2))
    (np.float32(0.3), np.float32(-0.1), np.float32(0.020000001))
    >>> print(ring(float32(0.1), int8(3)))
    (np.float32(3.1), np.float32(-2.9), np.float32(0.3))
    >>> print(ring(float32(0.1), int32(3)))
    (np.float64(3.100000001490116), np.float64(-2.899999998509884), np.float64(0.30000000447034836))
    >>> print(ring(int64(5), 2))
    (np.int64(7), np.int64(3), np.int64(10))
    >>> print(ring(uint64(5), 2))
    (np.uint64(7), np.uint64(3), np.uint64(10))
    >>> print(ring(uint8(1), uint8(2)))  # doctest: +SKIP
    (np.int64(3), np.int64(-1), np.int64(2))
    >>> print(ring(np.True_, np.True_))  # doctest: +SKIP
    (np.int64(2), np.int64(0), np.int64(1))
    >>> print(ring(2**62, 4))  # doctest: +SKIP
    (4611686018427387908, 4611686018427387900, 0)
    >>> print(ring(uint64(1), uint8(2)))  # doctest: +SKIP
    (np.uint64(3), np.uint64(18446744073709551615), np.uint64(2))
    >>> print(ring(uint64(5), -2))
    Traceback (most recent call last):
    OverflowError: Python integer -2 out of bounds for uint64
    """
    return a + b, a - b, a * b


def floored(a, b):
    """
    >>> print(floored(7, 2))
    (3, 1)
    >>> print(floored(-7, 2))
    (-4, 1)
    >>> print(floored(7, -2))
    (-4, -1)
    >>> print(floored(-7, -2))
    (3, -1)
    >>> print(floored(6, -2))
    (-3, 0)
    >>> print(floored(7, 0))
    Traceback (most recent call last):
    ZeroDivisionError: integer division or modulo by zero
    >>> print(floored(uint64(2**64 - 1), uint64(10)))
    (np.uint64(1844674407370955161), np.uint64(5))
    >>> print(floored(7.5, -2))
    (-4.0, -0.5)
    >>> print(floored(-7.5, 2))
    (-4.0, 0.5)
    >>> print(floored(-0.0, 3.0))
    (-0.0, 0.0)
    >>> print(floored(6.0, -2.0))
    (-3.0, -0.0)
    >>> print(floored(-1.0, inf))
    (-1.0, inf)
    >>> print(floored(float32(1), float32(0.1)))
    (np.float32(9.0), np.float32(0.09999999))
    >>> print(floored(float64(1), 0))
    (np.float64(inf), np.float64(nan))
    >>> print(floored(int64(7), int64(0)))  # doctest: +SKIP
    Traceback (most recent call last):
    ZeroDivisionError: integer division or modulo by zero
    >>> print(floored(-(2**63), -1))  # doctest: +SKIP
    (-9223372036854775808, 0)
    >>> print(floored(1.0, 0))  # doctest: +SKIP
    Traceback (most recent call last):
    ZeroDivisionError: float floor division by zero
    """
    return a // b, a % b


def divide(a, b):
    """
    >>> print(divide(1, 3))
    0.3333333333333333
    >>> print(divide(0, -5))
    -0.0
    >>> print(divide(1, 0))
    Traceback (most recent call last):
    ZeroDivisionError: division by zero
    >>> print(divide(2**53 + 1, 3))
    3002399751580331.0
    >>> print(divide(-(2**63), 2**53 + 1))
    -1023.9999999999999
    >>> print(divide(9007199254740993, 9007199254740995))
    0.9999999999999998
    >>> print(divide(5, -(2**63)))
    -5.421010862427522e-19
    >>> print(divide(2**63 - 1, 10**9 + 7))
    9223371972.291172
    >>> print(divide(0, 2**60))
    0.0
    >>> print(divide(int8(1), int8(3)))
    0.3333333333333333
    >>> print(divide(int8(1), 0))
    inf
    >>> print(divide(float32(1), 3))
    0.33333334
    >>> print(divide(uint8(3), -300))
    -0.01
    """
    return a / b


def power(a, b):
    """
    >>> print(power(3, 5))
    243
    >>> print(power(2, 40))
    1099511627776
    >>> print(power(2, -2))
    0.25
    >>> print(power(int64(3), 4))
    81
    >>> print(power(int64(3), -1))
    Traceback (most recent call last):
    ValueError: Integers to negative integer powers are not allowed.
    >>> print(power(2.0, 10))
    1024.0
    >>> print(power(float32(1.5), 2))
    2.25
    >>> print(power(float64(-8), 0.5))
    nan
    >>> print(power(0.0, -1))
    Traceback (most recent call last):
    ZeroDivisionError: 0.0 cannot be raised to a negative power
    >>> print(power(10.0, 400))  # doctest: +SKIP
    Traceback (most recent call last):
    OverflowError: math range error
    >>> print(power(-8.0, 0.5))  # doctest: +SKIP
    Traceback (most recent call last):
    ValueError: a negative number has no real fractional power
    """
    return a**b


def constant_powers(x):
    """
    >>> print(constant_powers(4))
    (1, 16, 64, 2.0)
    >>> print(constant_powers(2.25))
    (1.0, 5.0625, 11.390625, 1.5)
    >>> print(constant_powers(-0.0))
    (1.0, 0.0, -0.0, 0.0)
    >>> print(constant_powers(float64(-inf)))
    (np.float64(1.0), np.float64(inf), np.float64(-inf), np.float64(inf))
    """
    return x**0, x**2, x**3, x**0.5


def bits(a, b):
    """
    >>> print(bits(12, 2))
    (0, 14, 14, 3)
    >>> print(bits(uint8(200), uint8(3)))
    (np.uint8(0), np.uint8(203), np.uint8(203), np.uint8(25))
    >>> print(bits(int8(-100), 3))
    (np.int8(0), np.int8(-97), np.int8(-97), np.int8(-13))
    >>> print(bits(uint8(200), int8(1)))
    (np.int16(0), np.int16(201), np.int16(201), np.int16(100))
    >>> print(bits(np.True_, np.False_))
    (np.False_, np.True_, np.True_, np.int8(1))
    >>> print(bits(True, False))
    (False, True, True, 1)
    >>> print(bits(uint8(1), 300))
    Traceback (most recent call last):
    OverflowError: Python integer 300 out of bounds for uint8
    >>> print(bits(-5, 70))
    (66, -1, -67, -1)
    >>> print(bits(1, -1))
    Traceback (most recent call last):
    ValueError: negative shift count
    """
    return a & b, a | b, a ^ b, a >> b


def invert(a):
    """
    >>> print(invert(5))
    -6
    >>> print(invert(uint8(5)))
    250
    >>> print(invert(np.True_))
    False
    """
    return ~a


def shift(a, b):
    """
    >>> print(shift(3, 4))
    48
    >>> print(shift(1, -1))
    Traceback (most recent call last):
    ValueError: negative shift count
    >>> print(shift(int64(1), 64))
    0
    >>> print(shift(uint8(255), 8))  # doctest: +SKIP
    65280
    """
    return a << b


def magnitude(a):
    """
    >>> print(magnitude(-3))
    (3, 3)
    >>> print(magnitude(-0.0))
    (0.0, 0.0)
    >>> print(magnitude(float32(-2)))
    (np.float32(2.0), np.float32(2.0))
    >>> print(magnitude(True))
    (1, -1)
    >>> print(magnitude(int8(-128)))  # doctest: +SKIP
    (np.int64(128), np.int64(128))
    >>> print(magnitude(uint8(1)))  # doctest: +SKIP
    (np.int64(1), np.int64(-1))
    """
    return abs(a), -a


def order(a, b):
    """
    >>> print(order(1, 2))
    (1, 1, 0, 1, 0)
    >>> print(order(nan, nan))
    (0, 0, 0, 1, 0)
    >>> print(order(int64(-1), uint64(2**64 - 1)))
    (1, 1, 0, 1, 0)
    >>> print(order(uint64(2**63), int8(-1)))
    (0, 0, 0, 1, 1)
    >>> print(order(uint8(200), -56))
    (0, 0, 0, 1, 1)
    >>> print(order(2**53 + 1, 2.0**53))
    (0, 0, 0, 1, 1)
    >>> print(order(2.0**63, 2**63 - 1))
    (0, 0, 0, 1, 1)
    >>> print(order(int64(2**53 + 1), 2.0**53))
    (0, 1, 1, 0, 0)
    >>> print(order(float32(0.1), 0.1))
    (0, 1, 1, 0, 0)
    >>> print(order(float32(0.1), float64(0.1)))
    (0, 0, 0, 1, 1)
    """
    return int(a < b), int(a <= b), int(a == b), int(a != b), int(a > b)


def long_literals(x):
    """
    >>> print(long_literals(uint64(3)))
    (np.uint64(1), np.True_, np.True_, 18446744073709551615, np.float64(1.6263032587282567e-19))
    """
    return x & 0xFFFF_FFFF_FFFF_FFF1, x < 2**64, x > -(2**70), (1 << 64) - 1, x * 1.0 / 2**64


def store(out, value):
    """
    >>> print(store(array([0], uint8), 255))
    [255]
    >>> print(store(array([0], uint8), 256))
    Traceback (most recent call last):
    OverflowError: Python integer 256 out of bounds for uint8
    >>> print(store(array([0], uint8), -0.9))
    [0]
    >>> print(store(array([0], int32), nan))
    Traceback (most recent call last):
    ValueError: cannot convert float NaN to integer
    >>> print(store(array([0], uint64), 1e19))
    [10000000000000000000]
    >>> print(store(array([0], bool), 0.5))
    [ True]
    >>> print(store(array([0], float32), 2**60 + 2**36 + 1))
    [1.1529215e+18]
    >>> print(store(array([0], int8), int64(300)))  # doctest: +SKIP
    [44]
    >>> print(store(array([0], uint8), float32(256)))  # doctest: +SKIP
    Traceback (most recent call last):
    OverflowError: cannot convert float 256.0 to uint8
    """
    out[0] = value
    return out


def casts(x):
    """
    >>> print(casts(2.7))
    (2, 2.7, True, np.int32(2), np.float32(2.7))
    >>> print(casts(float32(-2.5)))
    (-2, -2.5, True, np.int32(-2), np.float32(-2.5))
    >>> print(casts(int64(2**32 + 3)))
    (4294967299, 4294967299.0, True, np.int32(3), np.float32(4.2949673e+09))
    >>> print(casts(True))
    (1, 1.0, True, np.int32(1), np.float32(1.0))
    >>> print(casts(2**31))
    Traceback (most recent call last):
    OverflowError: Python integer 2147483648 out of bounds for int32
    """
    return int(x), float(x), bool(x), int32(x), float32(x)


def tuples(a, b):
    """
    >>> print(tuples(1, 2))
    (True, False, True, (1, 0))
    >>> print(tuples(2, 2))
    (True, True, False, (2, 0))
    >>> print(tuples(3, 1.5))
    (False, False, False, (1.5, 1))
    """
    return (a, 1) < (b, 2), (a, b) == (2, 2), a in (1, 5), min((a, 0), (b, 1))
