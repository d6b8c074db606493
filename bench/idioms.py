"""Idiomatic NumPy for the kernels that have one, with the kernels' arguments.

These match the loops on ordinary data only: NaN and signed zeros may come out differently.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

f32 = np.float32


def store(out, value):
    out[:] = value


def iamax(a, out, n):
    k = np.abs(a).argmax()
    out[0] = abs(a[k])
    return k


def last_true(mask):
    k = mask[::-1].argmax()
    return mask.size - 1 - k if mask[-1 - k] else -1


def first_true(mask):
    k = mask.argmax()
    return k if mask[k] else -1


def piecewise(a, out, n):
    x = np.abs(a)
    inner = (1.5 * x - 2.5) * x * x + 1
    outer = ((-0.5 * x + 2.5) * x - 4) * x + 2
    out[:] = np.where(x < 1, inner, np.where(x < 2, outer, 0))


def median3(a, out, n):
    x, y, z = a[:-2], a[1:-1], a[2:]
    np.maximum(np.minimum(x, y), np.minimum(np.maximum(x, y), z), out=out)


def guarded_div(a, b, out, n):
    out[:] = 0
    np.divide(a, b, out=out, where=b != 0)


def max3x3(src, dst, w, h):
    p = np.pad(src.reshape(h, w), 1, mode="edge")
    p = np.maximum(np.maximum(p[:-2], p[1:-1]), p[2:])
    np.maximum(np.maximum(p[:, :-2], p[:, 1:-1]), p[:, 2:], out=dst.reshape(h, w))


def compact(a, out, t, n):
    kept = a[a > t]
    out[: kept.size] = kept
    return kept.size


def merge(a, b, out, n):
    np.concatenate((a, b), out=out)
    out.sort(kind="stable")


NUMPY: dict[str, Callable[..., Any]] = {
    "min_f32": lambda a, n: a.min(),
    "max_i32": lambda a, n: a.max(),
    "min_u64": lambda a, n: a.min(),
    "minmax_f64": lambda a, out, n: store(out, (a.min(), a.max())),
    "argmin_f32": lambda a, n: a.argmin(),
    "argmax_last_f64": lambda a, n: n - 1 - a[::-1].argmax(),
    "argmin_i32": lambda a, n: a.argmin(),
    "argmax_u8": lambda a, n: a.argmax(),
    "masked_min_f32": lambda a, mask, n: np.where(mask.view(bool), a, f32(np.inf)).min(),
    "nanmax_f64": lambda a, n: np.nanmax(a),
    "iamax_f32": iamax,
    "nearest_f32": lambda x, y, px, py, n: ((x - px) ** 2 + (y - py) ** 2).argmin(),
    "count_if_f32": lambda a, lo, hi, n: np.count_nonzero((a >= lo) & (a < hi)),
    "cond_sum_i32": lambda a, t, n: (a * (a > t)).sum(),
    "find_last_f32": lambda a, t, n: last_true(a > t),
    "any_all_f32": lambda a, t, n: int((a > t).any()) + 2 * int((a > 0).all()),
    "find_first_i32": lambda a, key, n: first_true(a == key),
    "bbox_f32": lambda xy, out, n: store(
        out, (xy[::2].min(), xy[1::2].min(), xy[::2].max(), xy[1::2].max())
    ),
    "clamp_f32": lambda a, out, lo, hi, n: np.clip(a, lo, hi, out=out),
    "leaky_relu_f32": lambda a, out, n: np.maximum(a, f32(0.01) * a, out=out),
    "piecewise_f32": piecewise,
    "threshold_u8": lambda a, out, t, n: np.multiply((a > t).view(np.uint8), 255, out=out),
    "sat_blend_u8": lambda a, b, out, alpha, n: store(
        out, np.minimum(a + (b.astype(np.uint16) * alpha >> 8), 255)
    ),
    "median3_f32": median3,
    "cond_store_f32": lambda a, out, t, n: np.copyto(out, a, where=a > t),
    "guarded_div_f64": guarded_div,
    "max3x3_u8": max3x3,
    "compact_f32": compact,
    "bsearch_i32": lambda table, q, out, m, n: store(out, np.searchsorted(table, q)),
    "merge_i32": merge,
}
