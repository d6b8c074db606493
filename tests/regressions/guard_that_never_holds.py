# A guard that narrowing made false was taken for no guard at all.
import numpy as np


def kernel(a, t):
    best = 1000
    for i in range(len(a)):
        x = int(a[i])
        if t > 1 << 32 and x < best:
            best = x
        t += 1
    return best


def arguments():
    return np.zeros(200, np.int8), 0
