"""The inner step of k-means: the nearest centre to each point.

terna run examples/kmeans.py random:float32:100000x4 random:float32:16x4 --time
"""

import numpy as np


def distance(a, b):
    total = 0.0
    for x, y in zip(a, b):
        total += (x - y) ** 2
    return total


def kmeans(points, centres):
    labels = np.empty(len(points), np.int32)
    for i, point in enumerate(points):
        nearest = np.inf
        for j, centre in enumerate(centres):
            d = distance(point, centre)
            if d < nearest:
                nearest, labels[i] = d, j
    return labels
