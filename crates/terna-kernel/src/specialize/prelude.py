# The operations that need loops or branches, written in the kernel language itself.
#
# They are inlined like any function. Recursion on `ndim` ends while compiling.

import math

import numpy as np

import terna


def fill(target, value):
    for i in range(len(target)):
        if target.ndim == 1:
            target[i] = value
        else:
            fill(target[i], value)


def fill_range(target, numbers):
    for i, number in enumerate(numbers):
        target[i] = np.int64(number)


def copy(target, source):
    for i in range(len(target)):
        if target.ndim == 1:
            target[i] = source[i]
        else:
            copy(target[i], source[i])


def assign(target, source, is_apart):
    if terna.likely(is_apart):
        copy(target, source)
    else:
        copy(target, source.copy())


def fmod(a, b):
    """Is exact, and makes no call unless the quotient is large."""
    x, y = abs(np.float64(a)), abs(np.float64(b))
    quotient = np.trunc(x / y)
    # Each half of the divisor has 26 bits, so its product with the quotient is not rounded.
    scaled = y * (2**27 + 1)
    high = scaled - (scaled - y)
    rest = x - quotient * high - quotient * (y - high)
    if terna.likely((quotient < 2**27) & (abs(rest) < y)):
        return a.dtype.type(np.copysign(rest + y if rest < 0 else rest, a))
    return np.fmod(a, b)


def float_remainder(a, b):
    remainder = fmod(a, b)
    if remainder == 0:
        return np.copysign(remainder, b)
    return remainder + b if (b < 0) != (remainder < 0) else remainder


def float_quotient(a, b):
    if b == 0:
        return a / b
    remainder = fmod(a, b)
    quotient = (a - remainder) / b
    if remainder != 0 and (b < 0) != (remainder < 0):
        quotient -= 1
    if quotient == 0:
        return np.copysign(quotient, a / b)
    whole = np.floor(quotient)
    return whole + 1 if quotient - whole > 0.5 else whole


def true_divide(a, b):
    """Divides two ints and rounds once, even where a float cannot hold them."""
    rough = float(np.float64(a) / b)
    if terna.likely(np.uint64(np.int64(abs(a) | abs(b))) < 2**53):
        return rough
    # Scale both to 63 bits, and take 56 bits of the quotient in two steps. A float estimates
    # each, so well that the remainder fits although its terms wrap.
    a_shift, b_shift = max(63 - a.bit_length(), 0), max(63 - b.bit_length(), 0)
    a, b = abs(a) << a_shift, abs(b) << b_shift
    scale = 2.0**28 / abs(np.float64(b))
    high = round(abs(float(a)) * scale)
    rest = (a << 28) - high * b
    low = round(rest * scale)
    rest = (rest << 28) - low * b
    quotient = 2 * ((high << 28) + low) + (rest > 0) - (rest < 0)
    return math.copysign(
        np.float64(quotient) * 2.0**-57 * (1 << b_shift) / abs(np.float64(1 << a_shift)), rough
    )


def integer_power(base, exponent):
    power = base**0
    while exponent != 0:
        if exponent & 1:
            power *= base
        base *= base
        exponent >>= 1
    return power


def int_power(base, exponent):
    if terna.unlikely(exponent < 0):
        return float(base) ** exponent
    return 1 << exponent if base == 2 else integer_power(base, exponent)


def gcd(a, b):
    while b != 0:
        a, b = b, a % b
    return abs(a)


def isqrt(n):
    if n < 0:
        raise ValueError("isqrt() argument must be nonnegative")
    root = int(math.sqrt(n))
    return root - (root * root > n)


def isclose(a, b, relative, absolute):
    a, b, relative, absolute = float(a), float(b), float(relative), float(absolute)
    if relative < 0 or absolute < 0:
        raise ValueError("tolerances must be non-negative")
    if a == b or math.isinf(a) or math.isinf(b):
        return a == b
    return abs(a - b) <= max(relative * max(abs(a), abs(b)), absolute)


def sign(x):
    if isinstance(x, np.bool):
        raise TypeError("np.sign does not take a boolean")
    number = x.dtype.type
    return number(1) if x > 0 else x if x != x else number(np.int64(0) - (x < 0))


def python_sum(items, total=0):
    for item in items:
        total = total + item
    return total


def python_any(items):
    for item in items:
        if item:
            return True
    return False


def python_all(items):
    for item in items:
        if not item:
            return False
    return True


def first_of(items):
    if len(items) == 0:
        raise ValueError("an empty sequence has no extreme")
    return items[0]


def python_min(items):
    least = first_of(items)
    for item in items:
        least = min(least, item)
    return least


def python_max(items):
    greatest = first_of(items)
    for item in items:
        greatest = max(greatest, item)
    return greatest


def numpy_sum(items):
    return python_sum(items, np.uint64(0) if items.dtype.kind == "u" else np.int64(0))


def numpy_any(items):
    return np.bool(python_any(items))


def numpy_all(items):
    return np.bool(python_all(items))


def numpy_argmin(items):
    least, at = first_of(items), 0
    for i, item in enumerate(items):
        if np.isnan(item):
            return np.int64(i)
        if item < least:
            least, at = item, i
    return np.int64(at)


def numpy_argmax(items):
    greatest, at = first_of(items), 0
    for i, item in enumerate(items):
        if np.isnan(item):
            return np.int64(i)
        if item > greatest:
            greatest, at = item, i
    return np.int64(at)


def numpy_min(items):
    least = first_of(items)
    for item in items:
        if np.isnan(item):
            return item
        least = min(least, item)
    return least


def numpy_max(items):
    greatest = first_of(items)
    for item in items:
        if np.isnan(item):
            return item
        greatest = max(greatest, item)
    return greatest
