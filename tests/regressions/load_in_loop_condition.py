# An invariant load was hoisted above the check of its index.
import numpy as np


def kernel(a, k):
    i = 0
    while i < a[k]:
        i += 3
    return i


def arguments():
    return np.arange(4), 1 << 40
