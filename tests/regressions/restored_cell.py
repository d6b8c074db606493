# A store that a later one undoes was left out of the test for overlap.
import numpy as np


def kernel(x, k, h, out):
    for i in range(len(h)):
        old = x[k]
        x[k] = h[i]
        out[i] = x[0] * x[1]
        x[k] = old


def arguments():
    return np.array([2.0, 3.0]), 0, np.arange(100.0), np.zeros(100)
