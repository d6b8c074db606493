"""The position of the smallest element, or -1 if there is none.

terna run examples/argmin.py random:float32:1000000 --time
"""

from math import inf


def argmin(xs):
    best, at = inf, -1
    for i in range(len(xs)):
        if xs[i] < best:
            best, at = xs[i], i
    return at
