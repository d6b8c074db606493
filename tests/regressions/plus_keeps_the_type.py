# Unary plus widened an integer whose type depends on the path.
import numpy as np


def kernel(a):
    return +max(0, a[0])


def arguments():
    return (np.array([80], np.int16),)
