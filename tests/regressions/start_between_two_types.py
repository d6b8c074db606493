# A start value took each of two types in turn, and the loop was refused.
import numpy as np


def kernel(a, floor):
    level = np.float32(50)
    for x in a:
        level = max(min(level, x), floor)
    return level


def arguments():
    return np.array([60, 40, 1, 70], np.float32), 2.5
