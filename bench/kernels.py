"""The kernels of kernels.c as plain Python that numba.njit also accepts.

Arguments match the C functions one for one. Casts are explicit wherever C, numba and
CPython would otherwise disagree on a width.
"""

import math

import numpy as np

# ---- R: select recurrences ----


def min_f32(a, n):
    m = np.float32(np.inf)
    for i in range(n):
        m = a[i] if a[i] < m else m
    return m


def max_i32(a, n):
    m = np.int32(-2147483648)
    for i in range(n):
        if a[i] > m:
            m = a[i]
    return m


def min_u64(a, n):
    m = np.uint64(0xFFFFFFFFFFFFFFFF)
    for i in range(n):
        m = a[i] if a[i] < m else m
    return m


def minmax_f64(a, out, n):
    lo = np.inf
    hi = -np.inf
    for i in range(n):
        if a[i] < lo:
            lo = a[i]
        if a[i] > hi:
            hi = a[i]
    out[0] = lo
    out[1] = hi


def argmin_f32(a, n):
    m = np.float32(np.inf)
    k = -1
    for i in range(n):
        if a[i] < m:
            m = a[i]
            k = i
    return k


def argmax_last_f64(a, n):
    m = -np.inf
    k = -1
    for i in range(n):
        if a[i] >= m:
            m = a[i]
            k = i
    return k


def argmin_i32(a, n):
    m = np.int32(2147483647)
    k = 0
    for i in range(n):
        if a[i] < m:
            m = a[i]
            k = i
    return k


def argmax_u8(a, n):
    m = np.uint8(0)
    k = 0
    for i in range(n):
        if a[i] > m:
            m = a[i]
            k = i
    return k


def masked_min_f32(a, mask, n):
    m = np.float32(np.inf)
    for i in range(n):
        if mask[i] and a[i] < m:
            m = a[i]
    return m


def nanmax_f64(a, n):
    m = -np.inf
    for i in range(n):
        if math.isnan(a[i]):
            continue
        if a[i] > m:
            m = a[i]
    return m


def iamax_f32(a, out, n):
    m = np.float32(-1.0)
    k = -1
    for i in range(n):
        v = abs(a[i])
        if v > m:
            m = v
            k = i
    out[0] = m
    return k


def nearest_f32(x, y, px, py, n):
    m = np.float32(np.inf)
    k = -1
    for i in range(n):
        dx = x[i] - px
        dy = y[i] - py
        d = dx * dx + dy * dy
        if d < m:
            m = d
            k = i
    return k


def count_if_f32(a, lo, hi, n):
    c = 0
    for i in range(n):
        if a[i] >= lo and a[i] < hi:
            c += 1
    return c


def cond_sum_i32(a, t, n):
    s = np.int64(0)
    for i in range(n):
        if a[i] > t:
            s += a[i]
    return s


def find_last_f32(a, t, n):
    k = -1
    for i in range(n):
        if a[i] > t:
            k = i
    return k


def any_all_f32(a, t, n):
    any_ = np.int32(0)
    all_ = np.int32(1)
    for i in range(n):
        if a[i] > t:
            any_ = np.int32(1)
        if not a[i] > np.float32(0.0):
            all_ = np.int32(0)
    return np.int32(any_ + 2 * all_)


def find_first_i32(a, key, n):
    for i in range(n):
        if a[i] == key:
            return i
    return -1


def bbox_f32(xy, out, n):
    x0 = np.float32(np.inf)
    y0 = np.float32(np.inf)
    x1 = np.float32(-np.inf)
    y1 = np.float32(-np.inf)
    for i in range(n):
        x = xy[2 * i]
        y = xy[2 * i + 1]
        if x < x0:
            x0 = x
        if x > x1:
            x1 = x
        if y < y0:
            y0 = y
        if y > y1:
            y1 = y
    out[0] = x0
    out[1] = y0
    out[2] = x1
    out[3] = y1


# ---- E: element-wise selects ----


def clamp_f32(a, out, lo, hi, n):
    for i in range(n):
        out[i] = lo if a[i] < lo else hi if a[i] > hi else a[i]


def leaky_relu_f32(a, out, n):
    for i in range(n):
        out[i] = a[i] if a[i] > np.float32(0.0) else np.float32(0.01) * a[i]


def piecewise_f32(a, out, n):
    for i in range(n):
        x = abs(a[i])
        if x < np.float32(1.0):
            out[i] = (np.float32(1.5) * x - np.float32(2.5)) * x * x + np.float32(1.0)
        elif x < np.float32(2.0):
            p = np.float32(-0.5) * x + np.float32(2.5)
            out[i] = (p * x - np.float32(4.0)) * x + np.float32(2.0)
        else:
            out[i] = np.float32(0.0)


def threshold_u8(a, out, t, n):
    for i in range(n):
        out[i] = 255 if a[i] > t else 0


def sat_blend_u8(a, b, out, alpha, n):
    for i in range(n):
        v = np.int32(a[i]) + ((np.int32(b[i]) * np.int32(alpha)) >> 8)
        out[i] = 255 if v > 255 else v


def median3_f32(a, out, n):
    for i in range(n):
        x = a[i]
        y = a[i + 1]
        z = a[i + 2]
        if x < y:
            out[i] = y if y < z else z if x < z else x
        else:
            out[i] = x if x < z else z if y < z else y


def cond_store_f32(a, out, t, n):
    for i in range(n):
        if a[i] > t:
            out[i] = a[i]


def guarded_div_f64(a, b, out, n):
    for i in range(n):
        out[i] = a[i] / b[i] if b[i] != 0.0 else 0.0


def max3x3_u8(src, dst, w, h):
    for y in range(h):
        for x in range(w):
            m = np.uint8(0)
            for dy in range(-1, 2):
                for dx in range(-1, 2):
                    yy = y + dy
                    xx = x + dx
                    yy = 0 if yy < 0 else h - 1 if yy > h - 1 else yy
                    xx = 0 if xx < 0 else w - 1 if xx > w - 1 else xx
                    if src[yy * w + xx] > m:
                        m = src[yy * w + xx]
            dst[y * w + x] = m


def compact_f32(a, out, t, n):
    k = 0
    for i in range(n):
        if a[i] > t:
            out[k] = a[i]
            k += 1
    return k


# ---- S: scalar loops where select versus branch matters ----


def bsearch_i32(table, q, out, m, n):
    for i in range(n):
        lo = 0
        hi = m
        while lo < hi:
            mid = (lo + hi) >> 1
            if table[mid] < q[i]:
                lo = mid + 1
            else:
                hi = mid
        out[i] = lo


def merge_i32(a, b, out, n):
    i = 0
    j = 0
    k = 0
    while i < n and j < n:
        if a[i] <= b[j]:
            out[k] = a[i]
            i += 1
        else:
            out[k] = b[j]
            j += 1
        k += 1
    while i < n:
        out[k] = a[i]
        i += 1
        k += 1
    while j < n:
        out[k] = b[j]
        j += 1
        k += 1


def partition_i32(a, pivot, n):
    k = 0
    for i in range(n):
        if a[i] < pivot:
            t = a[i]
            a[i] = a[k]
            a[k] = t
            k += 1
    return k


def heap_sift_i64(heap, delay, m, n):
    for i in range(n):
        v = heap[0] + delay[i]
        p = 0
        while 2 * p + 1 < m:
            c = 2 * p + 1
            if c + 1 < m and heap[c + 1] < heap[c]:
                c += 1
            if v <= heap[c]:
                break
            heap[p] = heap[c]
            p = c
        heap[p] = v


def rare_arm_f64(a, t, n):
    s = 0.0
    for i in range(n):
        s = s / (1.0 + a[i]) if a[i] > t else s + a[i]
    return s


def select_load_i32(a, key, left, right, n):
    s = np.int64(0)
    total = np.int64(0)
    for i in range(n):
        s = np.int64(left[s] if a[i] < key[s] else right[s])
        total += s
    return total


def kadane_i32(a, out, n):
    best = np.int64(-9223372036854775807 - 1)
    cur = np.int64(0)
    start = 0
    first = 0
    last = -1
    for i in range(n):
        if cur <= 0:
            cur = np.int64(a[i])
            start = i
        else:
            cur += a[i]
        if cur > best:
            best = cur
            first = start
            last = i
    out[0] = first
    out[1] = last
    return best


def edit_distance_u8(a, b, row, m, n):
    for j in range(m + 1):
        row[j] = j
    for i in range(n):
        diag = row[0]
        left = np.int32(i + 1)
        row[0] = left
        for j in range(m):
            up = row[j + 1]
            if a[i] == b[j]:
                v = diag
            else:
                v = up if up < diag else diag
                v = np.int32((left if left < v else v) + 1)
            row[j + 1] = v
            left = v
            diag = up
    return row[m]
