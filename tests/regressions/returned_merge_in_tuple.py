# A number of two possible types, returned in a tuple, was read where it was not defined.
import numpy as np


def kernel(b, t, n):
    best = 0
    for i in range(n):
        if t:
            best = max(b[i], best)
        return best, 1, i


def arguments():
    return np.array([2.5]), 0.0, 1
