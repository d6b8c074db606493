"""Loops as people write them give what CPython gives, for every element type and layout."""

import inspect
import math
import random
from functools import cache, partial
from textwrap import indent

import next_loops
import numpy as np
import pytest
import speed
import user_loops
from cases import CASES
from differential import arguments, model
from differential.compare import contents, observe

import terna

NUMBERS = arguments.SIGNED + arguments.UNSIGNED + arguments.FLOATS
LAYOUTS = ["F", "reversed", "strided", "padded", "broadcast"]


def named(value):
    return getattr(value, "__name__", "")


@cache
def oracle(function):
    return model.load(inspect.getsource(inspect.getmodule(function)), function.__name__)


def assert_same(function, args, placement="end"):
    expected = observe(oracle(function), args).untyped()
    assert observe(terna.jit(function), args, placement).untyped().difference(expected) is None


def with_arrays(args, change):
    return tuple(change(x) if isinstance(x, np.ndarray) else x for x in args)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_benchmark_kernels(case):
    assert not speed.disagreeing(case, {"terna": terna.jit(case.function)})


@pytest.mark.parametrize(("function", "args", "answer"), user_loops.CASES, ids=named)
def test_users_loops(function, args, answer):
    assert np.array_equal(terna.jit(function)(*args), answer)


@pytest.mark.parametrize("dtype", NUMBERS)
@pytest.mark.parametrize(("function", "args", "answer"), user_loops.CASES, ids=named)
def test_users_loops_for_every_type(function, args, answer, dtype):
    rng = random.Random(dtype)

    def random_like(x, n):
        is_keys = function is user_loops.guarded_load and x is args[1]
        array = arguments.array(rng, "int8" if is_keys else dtype, [n, *x.shape[1:]])
        # With no finite distance, `assign` leaves a label as np.empty made it.
        return np.nan_to_num(array).clip(-1e9, 1e9) if x.ndim == 2 and "float" in dtype else array

    for n in (0, 1, 70):
        assert_same(function, with_arrays(args, partial(random_like, n=n)))


@pytest.mark.parametrize(("function", "args"), next_loops.CALLS, ids=named)
def test_what_users_try_next(function, args):
    assert_same(function, args)
    assert_same(function, args, "unaligned")
    for layout in LAYOUTS:

        def laid_out(x, layout=layout):
            array = arguments.array(random.Random(0), x.dtype.name, x.shape, layout)
            if array.flags.writeable:
                array[...] = x
            return array

        if any(isinstance(x, np.ndarray) for x in args):
            assert_same(function, with_arrays(args, laid_out))


MATH = "exp expm1 log log2 log10 log1p sin cos tan sinh cosh tanh cbrt exp2 sqrt".split()


@pytest.mark.parametrize("name", [*MATH, "asin", "acos", "atan", "erf", "erfc", "gamma", "lgamma"])
def test_math_functions_and_their_errors(name):
    kernel = terna.compile(f"def f(x): return math.{name}(x)")
    for x in (0.3, 7, -0.6, -2.0, 0.0, 1e4, math.inf, math.nan, np.float32(0.1)):
        try:
            expected = kernel.py_func(x)
        except (ValueError, OverflowError) as error:
            with pytest.raises(type(error)):
                kernel(x)
        else:
            assert kernel(x) == pytest.approx(expected, rel=1e-14, nan_ok=True)


@pytest.mark.parametrize("name", [*MATH, "arcsin", "arccos", "arctan"])
def test_numpy_twins(name):
    kernel = terna.compile(f"def f(x): return np.{name}(x)")
    for x in (0.3, 7, -2.0, math.inf, np.float32(0.1)):
        with np.errstate(all="ignore"):
            expected = kernel.py_func(x)
        assert type(kernel(x)) is type(expected)
        assert kernel(x) == pytest.approx(
            expected, rel=4 * float(np.finfo(expected).eps), nan_ok=True
        )


def test_infinity_over_timestamps_stays_exact():
    stamps = np.array([2**62 + 2, 2**62 + 1, 2**62 + 2])
    assert terna.jit(user_loops.argmin_down)(stamps) == (2**62 + 1, 1)
    assert terna.jit(user_loops.argmin_down)(stamps[:0]) == (math.inf, -1)


def test_a_constant_takes_the_type_that_it_merges_with():
    total = terna.compile("def f(xs):\n s = 0.0\n for x in xs: s += x\n return s")
    assert type(total(np.zeros(0, np.float32))) is np.float32


def test_narrow_integers_do_not_overflow():
    subtract = terna.compile("def f(a, b): return a - b")
    assert subtract(np.uint8(1), np.uint8(2)) == -1
    assert subtract(-(2**63), 1) == 2**63 - 1


def test_nests_whose_variables_change_type_do_not_multiply():
    def size(depth):
        body = "u = min(u, x) if v < w else 0.5\nv = max(v, w, n)\nw = min(w, x, u)\n"
        for _ in range(depth):
            body = f"u, v, w = v, 0.5, n\nfor x in xs:\n{indent(body, ' ')}u = min(u, v, w)\n"
        kernel = terna.compile(f"def f(xs, n):\n v = n\n{indent(body, ' ')} return u + v + w")
        assert kernel(np.int32([3, 1, 2]), 2) == 3
        _, first_form = kernel.explain(np.int32([]), 2).stages[0]
        return len(first_form)

    assert size(4) < 2 * size(1)


@pytest.mark.parametrize("dtype", arguments.FLOATS)
def test_remainders_and_quotients_of_floats_are_exact(dtype):
    kernel = terna.compile(
        "def f(a, b, out):\n for i in range(len(a)): out[0, i], out[1, i] = divmod(a[i], b[i])"
    )
    rng, limits, n = np.random.default_rng(0), np.finfo(dtype), 200_000
    with np.errstate(all="ignore"):
        scales = np.exp2(
            rng.integers(limits.minexp - limits.nmant, limits.maxexp, n, endpoint=True)
        )
        b = (rng.uniform(-1, 1, n) * np.where(rng.random(n) < 0.8, 1, scales)).astype(dtype)
        # Quotients of every size, most of them within a rounding of a whole number.
        quotients = np.trunc(np.exp2(np.sort(rng.uniform(-1, 30, n)))) + (rng.random(n) < 0.3) * 0.4
        a = np.nextafter(
            (b * quotients).astype(dtype), b * rng.choice([-1, 2**40], n).astype(dtype)
        )
        a[::3] = (b * quotients * rng.choice([-1, 1], n))[::3]
        expected = np.array(np.divmod(a, b))
    kernel(a, b, out := np.empty_like(expected))
    assert contents(out) == contents(expected)


def test_assignment_reads_all_of_its_source_first():
    kernel, rng = terna.compile("def f(a, b): a[:] = b"), random.Random(0)
    for _ in range(3000):
        shape = rng.choice([(5,), (1,), (4, 3), (2, 2)])
        count = math.prod(shape)

        def view(memory, start, step, shape=shape, count=count):
            return memory[start : start + count * abs(step)][::step].reshape(shape)

        places = [(rng.randrange(30), rng.choice([1, 1, -1, 2, -2])) for _ in range(2)]
        ours, numpys = np.arange(60), np.arange(60)
        kernel(*(view(ours, *place) for place in places))
        view(numpys, *places[0])[:] = view(numpys, *places[1]).copy()
        assert np.array_equal(ours, numpys), (shape, places)


def test_a_short_row_is_assigned_without_a_new_array():
    kernel = terna.compile("def f(a, b): a[0], a[1] = b[0], (b[1, 2], 7, b[1, 0])")
    memory = np.arange(8.0)
    a, b = memory[1:7].reshape(2, 3), memory[:6].reshape(2, 3)
    kernel(a, b)
    assert memory.tolist() == [0, 0, 1, 2, 5, 7, 3, 7]
    assert "allocate" not in kernel.explain(a, b).stages[0][1]
