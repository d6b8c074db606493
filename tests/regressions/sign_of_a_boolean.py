import numpy as np


def kernel(a):
    last = 0
    for x in a:
        last = np.sign(last) < x
    return last


def arguments():
    return (np.array([1, 2, 3], np.int32),)
