# A uint64 bound that no int64 holds raised, where Python clamps it.
import numpy as np


def kernel(a, b):
    return len(b[a[1] :]), len(b[: a[1]]), len(b[:: a[1]]), b[a[1] :: -1][0]


def arguments():
    return np.array([0, 2**63], np.uint64), np.arange(5)
