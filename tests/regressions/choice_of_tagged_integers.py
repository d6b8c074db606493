# A choice between two integers of several types kept only the types of one.
import numpy as np


def kernel(a, b, c, n):
    narrow = a[0] if n > 5 else b[0]
    wide = c[0] if n > 1 else a[0]
    one, other = (narrow, wide)[n > 0], (wide, narrow)[n < 0]
    return one / 2, other / 2


def arguments():
    return np.array([3], np.int8), np.array([4], np.uint8), np.array([70_000], np.int32), 2
