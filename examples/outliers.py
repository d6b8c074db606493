"""The readings outside a band, in their order. A NaN is in no band and is left out.

terna run examples/outliers.py random:float32:1000000 0.05 0.95 --time
"""

import numpy as np


def outliers(readings, low, high):
    found, count = np.empty_like(readings), 0
    for x in readings:
        if x < low or x > high:
            found[count] = x
            count += 1
    return found[:count]
