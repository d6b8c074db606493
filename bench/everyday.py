"""Loops as numba's users write them, many with no select. `beside_numba.py` times them."""

import math
from math import inf

import numpy as np

N = 16384
KERNELS = {}
rng = np.random.default_rng(0)


def floats(n=N, dtype=np.float64):
    return rng.uniform(-1, 1, n).astype(dtype)


def integers(limit, dtype=np.int64, n=N, least=0):
    return rng.integers(least, limit, n).astype(dtype)


def zeros(dtype=np.float64, n=N):
    return np.zeros(n, dtype)


def on(make_arguments):
    def register(function):
        KERNELS[function] = make_arguments
        return function

    return register


@on(lambda: (floats(), zeros(), 0.1))
def moving_average(x, y, a):
    y[0] = x[0]
    for i in range(1, len(x)):
        y[i] = a * x[i] + (1 - a) * y[i - 1]


@on(lambda: (floats(), zeros()))
def running_max(x, y):
    y[0] = x[0]
    for i in range(1, len(x)):
        y[i] = max(y[i - 1], x[i])


@on(lambda: (floats(), zeros()))
def running_sum(x, y):
    for i in range(1, len(x)):
        y[i] = y[i - 1] + x[i]


@on(lambda: (np.where(floats() > 0.8, np.nan, floats()),))
def fill_forward(x):
    for i in range(1, len(x)):
        if np.isnan(x[i]):
            x[i] = x[i - 1]


@on(lambda: (floats(), zeros()))
def two_pole_filter(x, y):
    for i in range(2, len(x)):
        y[i] = x[i] + 0.5 * y[i - 1] - 0.25 * y[i - 2]


@on(
    lambda: (integers(4, np.uint8, 128), integers(4, np.uint8, 128), np.zeros((129, 129), np.int32))
)
def common_subsequence(a, b, t):
    for i in range(1, len(a) + 1):
        for j in range(1, len(b) + 1):
            if a[i - 1] == b[j - 1]:
                t[i, j] = t[i - 1, j - 1] + 1
            else:
                t[i, j] = max(t[i - 1, j], t[i, j - 1])


@on(lambda: (floats(128), floats(128), np.zeros((129, 129))))
def time_warp(a, b, t):
    for i in range(1, len(a) + 1):
        for j in range(1, len(b) + 1):
            t[i, j] = abs(a[i - 1] - b[j - 1]) + min(t[i - 1, j], t[i, j - 1], t[i - 1, j - 1])


@on(lambda: (integers(50, n=16, least=1), integers(100, n=16), zeros(np.int64, 1024)))
def knapsack(w, v, dp):
    for i in range(len(w)):
        for c in range(len(dp) - 1, w[i] - 1, -1):
            dp[c] = max(dp[c], dp[c - w[i]] + v[i])


@on(lambda: (np.abs(floats(32 * 32)).reshape(32, 32),))
def shortest_paths(d):
    n = d.shape[0]
    for m in range(n):
        for i in range(n):
            for j in range(n):
                if d[i, m] + d[m, j] < d[i, j]:
                    d[i, j] = d[i, m] + d[m, j]


def matrices():
    return tuple(x.reshape(64, 64) for x in (floats(4096), floats(4096), zeros(n=4096)))


@on(matrices)
def matmul_ikj(a, b, c):
    for i in range(a.shape[0]):
        for m in range(a.shape[1]):
            for j in range(b.shape[1]):
                c[i, j] += a[i, m] * b[m, j]


@on(matrices)
def matmul_ijk(a, b, c):
    for i in range(a.shape[0]):
        for j in range(b.shape[1]):
            s = 0.0
            for m in range(a.shape[1]):
                s += a[i, m] * b[m, j]
            c[i, j] = s


@on(lambda: (floats().reshape(128, 128), zeros().reshape(128, 128)))
def laplace(a, out):
    for i in range(1, a.shape[0] - 1):
        for j in range(1, a.shape[1] - 1):
            out[i, j] = 0.25 * (a[i - 1, j] + a[i + 1, j] + a[i, j - 1] + a[i, j + 1])


@on(lambda: (np.abs(floats(dtype=np.float32)), zeros(np.float32)))
def sqrt_f32(x, y):
    for i in range(len(x)):
        y[i] = math.sqrt(x[i])


@on(lambda: (floats(), zeros()))
def exp_f64(x, y):
    for i in range(len(x)):
        y[i] = math.exp(x[i])


@on(lambda: (floats(), zeros()))
def sin_times_cos(x, y):
    for i in range(len(x)):
        y[i] = math.sin(x[i]) * math.cos(x[i])


@on(lambda: (floats(dtype=np.float32), zeros(np.float32)))
def tanh_f32(x, y):
    for i in range(len(x)):
        y[i] = np.tanh(x[i])


@on(lambda: (integers(256, np.uint8), zeros(np.int64, 256)))
def bincount(x, h):
    for v in x:
        h[v] += 1


@on(lambda: (integers(100), floats(), zeros(n=100)))
def group_max(g, x, out):
    for i in range(len(x)):
        if x[i] > out[g[i]]:
            out[g[i]] = x[i]


@on(lambda: (integers(N), floats(), zeros()))
def take(ix, x, out):
    for i in range(len(ix)):
        out[i] = x[ix[i]]


@on(lambda: (2000,))
def collatz(n):
    best = 0
    for s in range(1, n):
        c = 0
        while s != 1:
            s = s // 2 if s % 2 == 0 else 3 * s + 1
            c += 1
        best = max(best, c)
    return best


@on(lambda: (np.zeros((48, 48), np.int32),))
def mandelbrot(out):
    for y in range(out.shape[0]):
        for x in range(out.shape[1]):
            cr = x / 24 - 1.5
            ci = y / 24 - 1.0
            zr = zi = 0.0
            n = 0
            while n < 50 and zr * zr + zi * zi < 4:
                zr, zi = zr * zr - zi * zi + cr, 2 * zr * zi + ci
                n += 1
            out[y, x] = n


@on(lambda: (np.ones(N, np.bool_),))
def sieve(p):
    for i in range(2, len(p)):
        if p[i]:
            for j in range(i * i, len(p), i):
                p[j] = False


@on(lambda: (floats(300),))
def insertion_sort(a):
    for i in range(1, len(a)):
        v = a[i]
        j = i - 1
        while j >= 0 and a[j] > v:
            a[j + 1] = a[j]
            j -= 1
        a[j + 1] = v


@on(lambda: (floats(3 * 2048).reshape(-1, 3), floats(3 * 8).reshape(-1, 3), zeros(np.int64, 2048)))
def nearest_centre(p, c, out):
    for i in range(p.shape[0]):
        best = inf
        at = 0
        for j in range(c.shape[0]):
            d = 0.0
            for m in range(p.shape[1]):
                d += (p[i, m] - c[j, m]) ** 2
            if d < best:
                best = d
                at = j
        out[i] = at


@on(lambda: (floats(), zeros(), 10))
def window_max(x, out, w):
    for i in range(len(x) - w + 1):
        m = x[i]
        for j in range(1, w):
            if x[i + j] > m:
                m = x[i + j]
        out[i] = m


@on(lambda: (floats(), floats(7), zeros()))
def convolve(x, h, out):
    for i in range(len(x) - len(h)):
        s = 0.0
        for j in range(len(h)):
            s += x[i + j] * h[j]
        out[i] = s


@on(lambda: (floats(2 * N)[::2],))
def argmin_strided(x):
    b = inf
    at = -1
    for i in range(len(x)):
        if x[i] < b:
            b = x[i]
            at = i
    return at


@on(lambda: (floats().reshape(128, 128), zeros(np.int64, 128)))
def column_argmin(a, out):
    for j in range(a.shape[1]):
        b = inf
        at = -1
        for i in range(a.shape[0]):
            if a[i, j] < b:
                b = a[i, j]
                at = i
        out[j] = at


@on(lambda: (floats().reshape(128, 128), zeros(n=128), zeros(np.int64, 128)))
def column_argmin_by_rows(a, b, out):
    for i in range(a.shape[0]):
        for j in range(a.shape[1]):
            if a[i, j] < b[j]:
                b[j] = a[i, j]
                out[j] = i


@on(lambda: (floats(2 * N)[::2], zeros(n=2 * N)[::2]))
def scale_strided(x, out):
    for i in range(len(x)):
        out[i] = 2 * x[i] + 1


@on(lambda: (floats(),))
def new_relu(x):
    out = np.empty_like(x)
    for i in range(len(x)):
        out[i] = x[i] if x[i] > 0 else 0.0
    return out


@on(lambda: (floats(8),))
def new_small(x):
    out = np.zeros(len(x))
    for i in range(len(x)):
        out[i] = x[i] * 2
    return out


@on(lambda: (floats(),))
def new_positives(x):
    out = np.empty_like(x)
    n = 0
    for v in x:
        if v > 0:
            out[n] = v
            n += 1
    return out[:n]


@on(lambda: (integers(1000, np.int16), zeros(np.int16)))
def filter_i16(x, out):
    n = 0
    for v in x:
        if v > 500:
            out[n] = v
            n += 1
    return n


@on(lambda: (floats(),))
def clip_in_place(x):
    for i in range(len(x)):
        if x[i] < -0.5:
            x[i] = -0.5
        elif x[i] > 0.5:
            x[i] = 0.5


@on(lambda: (integers(1 << 30), integers(1 << 30)))
def gcds(a, b):
    t = 0
    for i in range(2000):
        x, y = a[i], b[i]
        while y:
            x, y = y, x % y
        t += x
    return t


@on(lambda: (integers(1 << 30, np.int32),))
def sum_i32(a):
    t = 0
    for v in a:
        t += v
    return t


@on(lambda: (integers(30000, np.int16), integers(30000, np.int16)))
def dot_i16(a, b):
    t = 0
    for i in range(len(a)):
        t += int(a[i]) * int(b[i])
    return t


@on(lambda: (integers(256, np.uint8), integers(256, np.uint8)))
def distance_u8(a, b):
    t = 0
    for i in range(len(a)):
        t += abs(int(a[i]) - int(b[i]))
    return t


@on(lambda: (integers(1 << 40), zeros(np.int64)))
def digits(a, out):
    for i in range(len(a)):
        out[i] = a[i] % 7 + a[i] // 10


@on(lambda: (floats(), zeros(np.int64)))
def to_int(a, out):
    for i in range(len(a)):
        out[i] = int(a[i] * 100)


@on(
    lambda: (integers(256, np.uint8, 3 * N).reshape(128, 128, 3), zeros(np.uint8).reshape(128, 128))
)
def gray(p, out):
    for y in range(p.shape[0]):
        for x in range(p.shape[1]):
            out[y, x] = (77 * int(p[y, x, 0]) + 150 * int(p[y, x, 1]) + 29 * int(p[y, x, 2])) >> 8


@on(lambda: (np.arange(0, N + 1, 8), integers(2048), floats(), floats(2048), zeros(n=2048)))
def sparse_product(p, ix, v, x, y):
    for r in range(len(p) - 1):
        s = 0.0
        for j in range(p[r], p[r + 1]):
            s += v[j] * x[ix[j]]
        y[r] = s


@on(lambda: (floats(128 * 3).reshape(-1, 3),))
def potential(p):
    e = 0.0
    for i in range(len(p)):
        for j in range(i + 1, len(p)):
            e += 1 / math.sqrt(
                (p[i, 0] - p[j, 0]) ** 2 + (p[i, 1] - p[j, 1]) ** 2 + (p[i, 2] - p[j, 2]) ** 2
            )
    return e


@on(lambda: (floats(), floats() > 0))
def masked_argmax(x, m):
    b = -inf
    at = -1
    for i in range(len(x)):
        if m[i] and x[i] > b:
            b = x[i]
            at = i
    return at


@on(lambda: (floats(),))
def drawdown(x):
    peak = x[0]
    w = 0.0
    for v in x:
        peak = max(peak, v)
        w = max(w, peak - v)
    return w
