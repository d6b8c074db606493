"""The kernels of varied.c: other types, spellings and state than those of kernels.py.

They are spelt as NumPy users type them. The last argument is the trip count of the outer loop.
"""

import math
from math import inf

import numpy as np

# ---- R: select recurrences ----


def earliest_stamp_i64(stamps, n):
    best, at = inf, -1
    for i, stamp in enumerate(stamps[:n]):
        if stamp < best:
            best, at = stamp, i
    return at


def argmax_down_i16(a, n):
    best, at = -32769, -1
    for i in range(n - 1, -1, -1):
        at = i if a[i] > best else at
        best = max(best, a[i])
    return at


def cheapest_in_stock(price, stock, ids, n):
    best = 1e30
    choice = -1
    for i in range(n):
        if stock[i] == 0:
            continue
        if price[i] > 0:
            if not price[i] >= best:
                best = price[i]
                choice = ids[i]
    return choice


def argmin_read_back_f64(a, n):
    k = 0
    for i in range(1, n):
        if a[k] > a[i]:
            k = i
    return k


def peak_in_slot_u32(a, peak, n):
    for i in range(n):
        if a[i] > peak[0]:
            peak[0] = a[i]


def extent_i8(a, n):
    lo, hi = 127, -128
    for x in a[:n]:
        lo, hi = min(lo, x), max(hi, x)
    return int(hi) - int(lo)


def second_smallest_f32(a, n):
    first = second = inf
    for x in a[:n]:
        if x < first:
            first, second = x, first
        elif x < second:
            second = x
    return second


def closest_value_i32(a, target, n):
    gap, value = 2**62, 0
    i = 0
    while i < n:
        d = abs(int(a[i]) - target)
        if d <= gap:
            gap, value = d, a[i]
        i += 1
    return value


def largest_step_f64(a, n):
    previous, step, at = 0.0, 0.0, 0
    for i in range(n):
        if a[i] - previous > step:
            step, at = a[i] - previous, i
        previous = a[i]
    return at


def flagged_parity_u32(words, flags, n):
    parity, count = np.uint32(0), 0
    for word, flag in zip(words[:n], flags):
        if not flag & 4:
            continue
        parity ^= word
        count += 1
    return int(parity) + count


def common_prefix_u8(a, b, n):
    i = 0
    while i < n and a[i] == b[i]:
        i += 1
    return i


def is_sorted_f64(a, n):
    for i in range(1, n):
        if a[i - 1] > a[i]:
            return False
    return True


def left_channel_peak_i16(samples, n):
    peak = 0
    for i in range(0, 2 * n, 2):
        peak = max(peak, abs(int(samples[i])))
    return peak


def last_valid_f32(a, n):
    value = np.float32(0)
    for i in range(n):
        value = a[i] if a[i] == a[i] else value
    return value


def row_argmax_f32(scores, labels, columns, n):
    for i in range(n):
        best, label = scores[i, 0], 0
        for j in range(1, columns):
            if scores[i, j] > best:
                best, label = scores[i, j], j
        labels[i] = label


def farthest_point_f64(xyz, n):
    far, at = -1.0, -1
    for i in range(n):
        d = xyz[3 * i] ** 2 + xyz[3 * i + 1] ** 2 + xyz[3 * i + 2] ** 2
        if far < d:
            far, at = d, i
    return at


def count_blanks_u8(text, n):
    blanks = 0
    for c in text[:n]:
        blanks += c == 32 or 9 <= c <= 13
    return blanks


def summary_u16(a, out, n):
    lo, hi, lo_at, hi_at, total = 65536, -1, -1, -1, 0
    for i in range(n):
        x = int(a[i])
        total += x
        if x < lo:
            lo, lo_at = x, i
        if x >= hi:
            hi, hi_at = x, i
    out[0] = lo_at
    out[1] = hi_at
    return total


# ---- E: element-wise selects ----


def mix_i16(a, b, out, n):
    for i in range(n):
        out[i] = max(-32768, min(32767, int(a[i]) + int(b[i])))


def to_upper_u8(text, n):
    for i in range(n):
        if 97 <= text[i] <= 122:
            text[i] -= 32


def quantise_f32(a, out, scale, n):
    for i in range(n):
        v = a[i] * scale
        out[i] = 255 if v >= 255 else int(v) if v > 0 else 0


def fill_nan_f64(a, fill, n):
    for i in range(n):
        if math.isnan(a[i]):
            a[i] = fill


def positions_i32(a, out, lo, hi, n):
    k = 0
    for i, x in enumerate(a[:n]):
        if lo <= x < hi:
            out[k] = i
            k += 1
    return k


def strip_blanks_u8(text, out, n):
    k = 0
    for c in text[:n]:
        if c <= 32:
            continue
        out[k] = c
        k += 1
    return k


def grade_i32(score, out, n):
    for i in range(n):
        if score[i] >= 90:
            out[i] = 65
        elif score[i] >= 75:
            out[i] = 66
        elif score[i] >= 50:
            out[i] = 67
        else:
            out[i] = 70


def look_up_f32(table, keys, out, size, n):
    for i in range(n):
        out[i] = table[keys[i]] if 0 <= keys[i] < size else -1


def smooth_f32(a, out, n):
    for i in range(n):
        out[i] = 0.25 * a[max(i - 1, 0)] + 0.5 * a[i] + 0.25 * a[min(i + 1, n - 1)]


def huber_f64(a, b, out, delta, n):
    for i in range(n):
        r = abs(a[i] - b[i])
        out[i] = 0.5 * r * r if r <= delta else delta * (r - 0.5 * delta)


def green_screen_u8(rgb, alpha, n):
    for i in range(n):
        r, g, b = rgb[3 * i], rgb[3 * i + 1], rgb[3 * i + 2]
        alpha[i] = 0 if g > 100 and g > r and g > b else 255


def guarded_mod_i32(a, b, out, n):
    for i in range(n):
        if b[i] > 0:
            out[i] = a[i] % b[i]


# ---- S: scalar loops where select versus branch matters ----


def stock_level_i64(changes, out, n):
    level = 0
    for i in range(n):
        level = max(level + changes[i], 0)
        out[i] = level


def hysteresis_f32(a, out, lo, hi, n):
    on = False
    for i in range(n):
        if on and a[i] < lo:
            on = False
        elif not on and a[i] > hi:
            on = True
        out[i] = on


def intersect_i64(a, b, out, n):
    i = j = k = 0
    while i < n and j < n:
        if a[i] < b[j]:
            i += 1
        elif a[i] > b[j]:
            j += 1
        else:
            out[k] = a[i]
            i, j, k = i + 1, j + 1, k + 1
    return k


def longest_run_f64(a, n):
    run = longest = 0
    for x in a[:n]:
        run = run + 1 if x > 0 else 0
        longest = max(longest, run)
    return longest


def tree_walk_f32(splits, xs, leaves, n):
    for i in range(n):
        node = 0
        while node < 255:
            node = 2 * node + 1 if xs[i] < splits[node] else 2 * node + 2
        leaves[i] = node - 255


def histogram_f64(a, counts, n):
    for x in a[:n]:
        if x < 0:
            counts[0] += 1
        elif x < 1:
            counts[1 + int(x * 62)] += 1
        else:
            counts[63] += 1


# ---- B: loops with no select ----


def dot_f64(a, b, n):
    total = 0.0
    for i in range(n):
        total += a[i] * b[i]
    return total


def axpy_f32(x, y, scale, n):
    for i in range(n):
        y[i] += scale * x[i]


def sum_u8(a, n):
    total = 0
    for x in a[:n]:
        total += int(x)
    return total


def prefix_sum_i64(a, n):
    for i in range(1, n):
        a[i] += a[i - 1]


def rolling_hash_u8(text, n):
    h = 0
    for c in text[:n]:
        h = (h * 257 + int(c)) % 1000000007
    return h


def softplus_f64(a, out, n):
    for i in range(n):
        out[i] = math.log1p(math.exp(a[i]))


def transpose_f32(a, out, side, n):
    for i in range(n):
        for j in range(side):
            out[j, i] = a[i, j]


def matmul_f64(a, b, c, side, n):
    for i in range(n):
        for k in range(side):
            for j in range(side):
                c[i, j] += a[i, k] * b[k, j]
