"""The inputs of each kernel. A case makes the arguments for about n elements of work.

Data patterns:

random  independent values; data-dependent conditions are unpredictable.
sorted  predictable conditions. For an extremum, every element improves on the last, which is the
        worst case for skipping.
trend   extrema only: noise on a slope, so that about 1 element in 45 improves, unpredictably.
coin    rare_arm_f64 only: the expensive arm is taken half of the time, at random.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import kernels as k
import numpy as np
import varied as v
from numpy import zeros
from numpy.typing import DTypeLike, NDArray

Args = tuple[Any, ...]
Array = NDArray[Any]

f32, f64 = np.float32, np.float64
u8, u16, u32, u64 = np.uint8, np.uint16, np.uint32, np.uint64
i8, i16, i32, i64 = np.int8, np.int16, np.int32, np.int64

G = 1 << 30
TWO = ("random", "sorted")
THREE = (*TWO, "trend")


@dataclass(frozen=True)
class Data:
    """A source of arrays for n elements of work, laid out by one pattern."""

    rng: np.random.Generator
    n: int
    pattern: str

    def rising(self, dtype: DTypeLike, lo: float = -1, hi: float = 1, times: int = 1) -> Array:
        """`times * n` values in [lo, hi), which rise unless the pattern is random."""
        n = times * self.n
        if self.pattern == "sorted":
            u = np.arange(n) / max(n, 1)
        elif self.pattern == "trend":
            slope = 8e-4
            u = (self.rng.random(n) + slope * np.arange(n)) / (1 + slope * n)
        else:
            u = self.rng.random(n)
        u *= hi - lo
        u += lo
        if np.issubdtype(dtype, np.integer):
            np.floor(u, out=u)
        return u.astype(dtype)

    def falling(self, dtype: DTypeLike, lo: float = -1, hi: float = 1) -> Array:
        return self.rising(dtype, lo, hi)[::-1].copy()

    def flags(self, share: float = 0.5) -> Array:
        """n booleans, this share of them true: scattered, or in one run if sorted."""
        if self.pattern == "sorted":
            return np.arange(self.n) < share * self.n
        return self.rng.random(self.n) < share

    def sized(self, n: int, pattern: str | None = None) -> "Data":
        return Data(self.rng, n, pattern or self.pattern)


@dataclass(frozen=True)
class Case:
    """A Python kernel, whose C twin has the same name, and its inputs."""

    group: str
    function: Callable[..., Any]
    result: type[Any] | None
    make: Callable[[Data], Args]
    patterns: tuple[str, ...] = TWO
    max_n: int = 1 << 24
    label: str = ""

    @property
    def name(self) -> str:
        return self.label or self.function.__name__

    @property
    def suite(self) -> str:
        return self.function.__module__

    def args(self, n: int, pattern: str = "random", seed: int = 0) -> Args:
        return self.make(Data(np.random.default_rng(seed), n, pattern))


def put(a: Array, where: Array | slice, value: float) -> Array:
    a[where] = value
    return a


@cache
def search_table(m: int) -> Array:
    """A sorted table over [0, G), read-only and shared between calls."""
    table = np.sort(np.random.default_rng(m).integers(0, G, m, dtype=i32))
    table.flags.writeable = False
    return table


def searches(d: Data, m: int) -> Args:
    # Sorted queries cover a window of n / 16 entries, so successive paths nearly repeat.
    span = min(G, G * max(d.n // 16, 1) // m) if d.pattern == "sorted" else G
    lo = int(d.rng.integers(0, G - span + 1))
    return search_table(m), d.rising(i32, lo, lo + span), zeros(d.n, i64), m, d.n


def sorted_pair(d: Data, dtype: DTypeLike, limit: int) -> Args:
    half = d.n // 2
    if d.pattern == "sorted":  # alternating runs of 1024
        a = np.arange(half) + np.arange(half) // 1024 * 1024
        b = a + 1024
    else:
        a, b = (np.sort(d.rng.integers(0, limit, half, dtype=i32)) for _ in range(2))
    return a.astype(dtype), b.astype(dtype), zeros(2 * half, dtype), half


def events(d: Data) -> Args:
    if d.pattern == "sorted":  # the eight events on the leftmost path take turns
        heap = np.full(255, G, i64)
        heap[(1 << np.arange(8)) - 1] = np.arange(8)
        return heap, np.full(d.n, 8, i32), 255, d.n
    return np.sort(d.rng.integers(0, 1 << 20, 255)), d.rising(i32, 0, 1 << 20), 255, d.n


def state_machine(d: Data) -> Args:
    key = d.sized(256, "random").rising(i32, 490_000, 510_000)
    left, right = (d.rng.permutation(256).astype(i32) for _ in range(2))
    return d.rising(i32, 0, 1_000_000), key, left, right, d.n


def strings(d: Data) -> Args:
    letters = 1 if d.pattern == "sorted" else 4  # sorted: no letter ever matches
    m = max(math.isqrt(d.n), 1)  # rows repeat b's match patterns, so a predictor learns a part
    a = d.rng.integers(0, letters, d.n // m, dtype=u8)
    b = d.rng.integers(0, letters, m, dtype=u8) + u8(d.pattern == "sorted")
    return a, b, zeros(m + 1, i32), m, d.n // m


def image(d: Data) -> Args:
    w = max(math.isqrt(d.n), 1)
    h = d.n // w
    return d.sized(w * h).rising(u8, 0, 256), zeros(w * h, u8), w, h


def points(d: Data) -> Args:
    if d.pattern == "random":
        return d.rising(f32), d.rising(f32), f32(0.25), f32(-0.5), d.n
    return d.falling(f32, 0, 1), d.falling(f32, 0, 1), f32(-0.25), f32(-0.5), d.n


def magnitudes(d: Data) -> Args:
    a = d.rising(f32, 0, 1)
    return np.where(d.rng.random(d.n) < 0.5, a, -a), zeros(1, f32), d.n


def equal_texts(d: Data) -> Args:
    text = d.rising(u8, 1, 256)
    return text, put(text.copy(), slice(-3, None), 0), d.n


def score_rows(d: Data) -> Args:
    columns = max(min(d.n, 256), 1)
    rows = d.n // columns
    scores = d.sized(rows * columns).rising(f32).reshape(rows, columns)
    return scores, zeros(rows, i32), columns, rows


def squares(d: Data, count: int, dtype: DTypeLike, side: int) -> Args:
    cells = d.sized(side * side)
    return *(cells.rising(dtype).reshape(side, side) for _ in range(count)), side, side


def decision_tree(d: Data) -> Args:
    levels = [(2 * np.arange(1 << depth) + 1) / (2 << depth) for depth in range(8)]
    return np.concatenate(levels).astype(f32), d.rising(f32, 0, 1), zeros(d.n, u8), d.n


# fmt: off
CASES = [
    Case("R", k.min_f32, f32, lambda d: (d.falling(f32), d.n), THREE),
    Case("R", k.max_i32, i32, lambda d: (d.rising(i32, -G, G), d.n), THREE),
    Case("R", k.min_u64, u64, lambda d: (d.falling(u64, 0, 1.8e19), d.n), THREE),
    Case("R", k.minmax_f64, None, lambda d: (d.falling(f64), zeros(2), d.n), THREE),
    Case("R", k.argmin_f32, i64, lambda d: (d.falling(f32), d.n), THREE),
    Case("R", k.argmax_last_f64, i64, lambda d: (d.rising(f64), d.n), THREE),
    Case("R", k.argmin_i32, i64, lambda d: (d.falling(i32, -G, G), d.n), THREE),
    # 255 never occurs, so stopping at the type's maximum gains nothing.
    Case("R", k.argmax_u8, i64, lambda d: (d.rising(u8, 0, 255), d.n), THREE),
    Case("R", k.masked_min_f32, f32, lambda d: (d.falling(f32), d.flags().astype(u8), d.n), THREE),
    Case("R", k.nanmax_f64, f64, lambda d: (put(d.rising(f64), d.flags(0.1), np.nan), d.n), THREE),
    Case("R", k.iamax_f32, i64, magnitudes, THREE),
    Case("R", k.nearest_f32, i64, points, THREE),
    Case("R", k.count_if_f32, i64, lambda d: (d.rising(f32), f32(-0.5), f32(0.5), d.n)),
    Case("R", k.cond_sum_i32, i64, lambda d: (d.rising(i32, -G, G), i32(0), d.n)),
    # Matches lie in the first 1/16 only, so scanning backwards gains almost nothing.
    Case("R", k.find_last_f32, i64, lambda d: (put(d.rising(f32), slice(d.n // 16, None), -1), f32(-0.95), d.n)),
    # Neither flag ever flips, so stopping early gains nothing.
    Case("R", k.any_all_f32, i32, lambda d: (d.rising(f32, 0.5, 1), f32(2), d.n)),
    Case("R", k.find_first_i32, i64, lambda d: (put(d.rising(i32, 0, G), slice(-3, None), -7), i32(-7), d.n)),
    Case("R", k.bbox_f32, None, lambda d: (d.rising(f32, times=2), zeros(4, f32), d.n), THREE),

    Case("E", k.clamp_f32, None, lambda d: (d.rising(f32), zeros(d.n, f32), f32(-0.4), f32(0.4), d.n)),
    Case("E", k.leaky_relu_f32, None, lambda d: (d.rising(f32), zeros(d.n, f32), d.n)),
    Case("E", k.piecewise_f32, None, lambda d: (d.rising(f32, -3, 3), zeros(d.n, f32), d.n)),
    Case("E", k.threshold_u8, None, lambda d: (d.rising(u8, 0, 256), zeros(d.n, u8), u8(127), d.n)),
    Case("E", k.sat_blend_u8, None, lambda d: (d.rising(u8, 0, 256), d.rising(u8, 0, 256), zeros(d.n, u8), u8(200), d.n)),
    Case("E", k.median3_f32, None, lambda d: (d.sized(d.n + 2).rising(f32), zeros(d.n, f32), d.n)),
    Case("E", k.cond_store_f32, None, lambda d: (d.rising(f32), np.full(d.n, 9, f32), f32(0), d.n)),
    Case("E", k.guarded_div_f64, None, lambda d: (d.rising(f64), put(d.rising(f64, 1, 2), d.flags(0.3), 0), zeros(d.n), d.n)),
    Case("E", k.max3x3_u8, None, image),
    Case("E", k.compact_f32, i64, lambda d: (d.rising(f32), np.full(d.n, 9, f32), f32(0), d.n)),

    Case("S", k.bsearch_i32, None, lambda d: searches(d, 1000), max_n=1 << 20, label="bsearch_small"),
    Case("S", k.bsearch_i32, None, lambda d: searches(d, 16_000_000), max_n=1 << 18, label="bsearch_large"),
    Case("S", k.merge_i32, None, lambda d: sorted_pair(d, i32, G)),
    Case("S", k.partition_i32, i64, lambda d: (d.falling(i32, -G, G), i32(0), d.n)),
    Case("S", k.heap_sift_i64, None, events, max_n=1 << 20),
    Case("S", k.rare_arm_f64, f64, lambda d: (d.rising(f64, 0, 1), f64(0.5 if d.pattern == "coin" else 0.99), d.n), (*TWO, "coin")),
    Case("S", k.select_load_i32, i64, state_machine),
    Case("S", k.kadane_i32, i64, lambda d: (d.rising(i32, -1200, 800), zeros(2, i64), d.n)),
    Case("S", k.edit_distance_u8, i32, strings),

    Case("R", v.earliest_stamp_i64, i64, lambda d: (d.falling(i64, 0, 1e15) + 17 * 10**17, d.n), THREE),
    Case("R", v.argmax_down_i16, i64, lambda d: (d.falling(i16, -30000, 30000), d.n), THREE),
    Case("R", v.cheapest_in_stock, i32, lambda d: (d.falling(f32, 1, 99), d.flags(0.7).astype(u16), d.rising(i32, 0, G), d.n), THREE),
    Case("R", v.argmin_read_back_f64, i64, lambda d: (d.falling(f64), d.n), THREE),
    Case("R", v.peak_in_slot_u32, None, lambda d: (d.rising(u32, 0, 4e9), zeros(1, u32), d.n), THREE),
    Case("R", v.extent_i8, i64, lambda d: (d.rising(i8, -120, 120), d.n), THREE),
    Case("R", v.second_smallest_f32, f32, lambda d: (d.falling(f32), d.n), THREE),
    Case("R", v.closest_value_i32, i32, lambda d: (d.rising(i32, -G, G), 12345, d.n), THREE),
    Case("R", v.largest_step_f64, i64, lambda d: (d.rising(f64), d.n)),
    Case("R", v.flagged_parity_u32, i64, lambda d: (d.rising(u32, 0, 4e9), d.rising(u8, 0, 8), d.n)),
    Case("R", v.common_prefix_u8, i64, equal_texts),
    Case("R", v.is_sorted_f64, np.bool_, lambda d: (np.sort(d.rising(f64)), d.n)),
    Case("R", v.left_channel_peak_i16, i64, lambda d: (d.rising(i16, -20000, 30000, times=2), d.n), THREE),
    Case("R", v.last_valid_f32, f32, lambda d: (put(d.rising(f32), d.flags(0.3), np.nan), d.n)),
    Case("R", v.row_argmax_f32, None, score_rows, THREE),
    Case("R", v.farthest_point_f64, i64, lambda d: (d.rising(f64, 0, 1, times=3), d.n), THREE),
    Case("R", v.count_blanks_u8, i64, lambda d: (d.rising(u8, 0, 48), d.n)),
    Case("R", v.summary_u16, i64, lambda d: (d.rising(u16, 0, 65535), zeros(2, i64), d.n), THREE),

    Case("E", v.mix_i16, None, lambda d: (d.rising(i16, -30000, 30000), d.rising(i16, -30000, 30000), zeros(d.n, i16), d.n)),
    Case("E", v.to_upper_u8, None, lambda d: (d.rising(u8, 64, 128), d.n)),
    Case("E", v.quantise_f32, None, lambda d: (d.rising(f32, -0.5, 1.5), zeros(d.n, u8), f32(255), d.n)),
    Case("E", v.fill_nan_f64, None, lambda d: (put(d.rising(f64), d.flags(0.1), np.nan), 0.0, d.n)),
    Case("E", v.positions_i32, i64, lambda d: (d.rising(i32, 0, 1000), zeros(d.n, i64), 200, 500, d.n)),
    Case("E", v.strip_blanks_u8, i64, lambda d: (d.rising(u8, 16, 128), zeros(d.n, u8), d.n)),
    Case("E", v.grade_i32, None, lambda d: (d.rising(i32, 20, 101), zeros(d.n, u8), d.n)),
    Case("E", v.look_up_f32, None, lambda d: (d.sized(1000).rising(f32), d.rising(i32, -200, 1200), zeros(d.n, f32), 1000, d.n)),
    Case("E", v.smooth_f32, None, lambda d: (d.rising(f32), zeros(d.n, f32), d.n)),
    Case("E", v.huber_f64, None, lambda d: (d.rising(f64), d.falling(f64), zeros(d.n), 0.6, d.n)),
    Case("E", v.green_screen_u8, None, lambda d: (d.rising(u8, 0, 256, times=3), zeros(d.n, u8), d.n)),
    Case("E", v.guarded_mod_i32, None, lambda d: (d.rising(i32, 0, G), d.rising(i32, -300, 700), zeros(d.n, i32), d.n)),

    Case("S", v.stock_level_i64, None, lambda d: (d.rising(i64, -120, 80), zeros(d.n, i64), d.n)),
    Case("S", v.hysteresis_f32, None, lambda d: (d.rising(f32), zeros(d.n, bool), f32(-0.3), f32(0.3), d.n)),
    Case("S", v.intersect_i64, i64, lambda d: sorted_pair(d, i64, 2 * d.n + 1)),
    Case("S", v.longest_run_f64, i64, lambda d: (d.rising(f64), d.n)),
    Case("S", v.tree_walk_f32, None, decision_tree, max_n=1 << 20),
    Case("S", v.histogram_f64, None, lambda d: (d.rising(f64, -0.5, 1.5), zeros(64, i64), d.n)),

    Case("B", v.dot_f64, f64, lambda d: (d.rising(f64), d.rising(f64), d.n), TWO[:1]),
    Case("B", v.axpy_f32, None, lambda d: (d.rising(f32), d.rising(f32), f32(0.3), d.n), TWO[:1]),
    Case("B", v.sum_u8, i64, lambda d: (d.rising(u8, 0, 256), d.n), TWO[:1]),
    Case("B", v.prefix_sum_i64, None, lambda d: (d.rising(i64, 0, G), d.n), TWO[:1]),
    Case("B", v.rolling_hash_u8, i64, lambda d: (d.rising(u8, 0, 256), d.n), TWO[:1]),
    Case("B", v.softplus_f64, None, lambda d: (d.rising(f64), zeros(d.n), d.n), TWO[:1], 1 << 20),
    Case("B", v.transpose_f32, None, lambda d: squares(d, 2, f32, math.isqrt(d.n)), TWO[:1]),
    Case("B", v.matmul_f64, None, lambda d: squares(d, 3, f64, round(d.n ** (1 / 3))), TWO[:1]),
]
# fmt: on
