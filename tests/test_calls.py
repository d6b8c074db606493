"""How values go into a kernel and come out, and what is refused."""

import array
import collections
import enum
import gc
import html
import inspect
import weakref

import numpy as np
import pandas as pd
import pytest

import terna


@terna.jit
def identity(x):
    return x


@terna.jit
def total(xs):
    """Adds up."""
    s = 0
    for x in xs:
        s += x
    return s


@terna.jit
def digits(a, /, b, c=3, *, d=4):
    return 1000 * a + 100 * b + 10 * c + d


def test_a_kernel_looks_like_its_function():
    assert (total.__name__, total.__doc__, total.__module__) == ("total", "Adds up.", __name__)
    assert inspect.signature(digits) == inspect.signature(digits.py_func)
    assert total.py_func([1, 2]) == 3
    assert repr(total) == "<terna.Kernel total>"


@pytest.mark.parametrize(
    "value",
    [True, -(2**63), 2**63 - 1, -0.0, None, "text", (1, (2.5, None)), (), np.dtype("int8")]
    + [np.dtype(code).type(1) for code in "?bhilBHILfd"]
    + [np.int8(-1), np.uint64(2**64 - 1), np.float32(0.1)],
    ids=repr,
)
def test_values_come_back_with_their_types(value):
    assert repr(identity(value)) == repr(value)


def test_each_signature_is_compiled_once():
    kernel = terna.jit(total.py_func)
    for xs in (np.arange(3), np.arange(9), np.ones(2), np.arange(9)[::2], np.ones(3, np.longlong)):
        assert kernel(xs) == xs.sum()
    assert kernel.signatures == [["int64[:]"], ["float64[:]"], ["strided int64[:]"]]


def test_keywords_and_defaults():
    assert [digits(1, 2), digits(1, 2, 5), digits(1, d=7, b=2)] == [1234, 1254, 1237]
    assert total(xs=np.arange(4)) == 6


@pytest.mark.parametrize(
    ("args", "kwargs"), [((1,), {}), ((1, 2, 3, 4), {}), ((1, 2), {"b": 2}), ((), {"a": 1, "b": 2})]
)
def test_a_bad_call_gets_pythons_message(args, kwargs):
    with pytest.raises(TypeError) as expected:
        digits.py_func(*args, **kwargs)
    with pytest.raises(TypeError) as error:
        digits(*args, **kwargs)
    assert str(error.value) == str(expected.value)


def test_returned_views_share_memory_and_keep_it_alive():
    xs = np.arange(6)
    assert identity(xs) is xs
    tail = terna.compile("def f(xs): return xs[4:0:-2]")(xs)
    tail[0] = 40
    assert xs[4] == 40
    alive = weakref.ref(xs)
    del xs
    assert alive() is not None and tail.tolist() == [40, 2]


def test_returned_arrays_outlive_the_kernel():
    whole, part = terna.compile("def f(n):\n a = np.ones((n, 3))\n return a, a[1:, 2]")(4)
    gc.collect()
    part[:] = 5
    assert whole.sum() == 24 and whole.flags.c_contiguous and whole.flags.aligned


def test_read_only_arrays_stay_so():
    xs = np.frombuffer(bytes(8), np.uint8)
    assert not terna.compile("def f(xs): return xs[1:]")(xs).flags.writeable
    with pytest.raises(ValueError, match="read-only"):
        terna.compile("def f(xs): xs[0] = 1")(xs)


def test_memory_mapped_arrays(tmp_path):
    np.save(tmp_path / "xs.npy", np.arange(100))
    assert total(np.load(tmp_path / "xs.npy", mmap_mode="r")) == 4950


def test_a_field_of_packed_records():
    records = np.zeros(50, [("tag", "u1"), ("value", "f8")])
    records["value"] = np.arange(50)
    assert total(records["value"]) == 1225


def test_exceptions_have_numpys_message_and_the_line():
    with pytest.raises(
        IndexError, match="index 7 is out of bounds for axis 0 with size 3"
    ) as error:
        terna.compile("def f(xs, i):\n\n return xs[i]")(np.zeros(3), 7)
    assert "3" in error.value.__notes__[0]


def test_own_exception_classes():
    class EmptyError(Exception):
        pass

    @terna.jit
    def first(xs):
        if not len(xs):
            raise EmptyError("no data")
        return xs[0]

    with pytest.raises(EmptyError, match="no data"):
        first(np.zeros(0))


@pytest.mark.parametrize(
    ("value", "words"),
    [
        (np.ma.array([1, 2], mask=[0, 1]), "a masked array.*filled"),
        (np.arange(3, dtype=">i4"), "non-native byte order.*newbyteorder"),
        (np.zeros(3, np.float16), "an array of float16.*astype"),
        (np.zeros(3, np.longdouble), "an array of float128.*astype"),
        (np.zeros(3, complex), "an array of complex128.*real"),
        (np.zeros(3, "M8[ns]"), r"datetime64\[ns\].*view"),
        (np.zeros(3, object), "an array of object"),
        (np.zeros((2, 2)).view(np.matrix), "numpy.matrix.*asarray"),
        (np.array(1), "0-dimensional"),
        (np.zeros((1,) * 9), "9 dimensions"),
        (np.float16(1), "numpy.float16"),
        (np.timedelta64(1, "s"), "timedelta64"),
        ([1, 2], "a list.*asarray"),
        ((1, [2]), "a list"),
        (collections.namedtuple("Span", "lo hi")(1, 2), "a named tuple .Span."),
        (b"ab", "bytes.*frombuffer"),
        (array.array("d"), "array.array"),
        (2**63, "beyond int64.*uint64"),
        (-(2**70), "beyond 64 bits"),
        (enum.IntEnum("Mode", "A").A, r"int\(...\)"),
        (pd.Series([1, 2]), "pandas.Series.*to_numpy"),
        (len, "the function len"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_unsupported_arguments_are_refused_by_name(value, words):
    with pytest.raises(terna.CompileError, match=f"total.. cannot take .*{words}") as error:
        total(value)
    assert "`xs`" in str(error.value)


def test_deep_tuples_are_refused():
    nest = ()
    for _ in range(10_000):
        nest = (nest,)
    with pytest.raises(terna.CompileError, match="nested"):
        identity(nest)


def test_a_method_is_given_its_instance():
    class Shape:
        @terna.jit
        def area(self, x):
            return x

        @staticmethod
        @terna.jit
        def square(x):
            return x * x

    assert Shape().square(3) == 9
    with pytest.raises(terna.CompileError, match=r"Shape.*`self`"):
        Shape().area(1)


@pytest.mark.parametrize(
    ("args", "options", "words"),
    [
        ((), {"nopython": True}, "remove numba's option `nopython`"),
        ((), {"cache": True}, "needs no cache"),
        ((), {"parallel": True}, "nogil=True"),
        ((), {"fastmath": {"reassoc"}}, "True or False"),
        ((), {"nogill": True}, "the options are nogil and fastmath"),
        (("float64(float64[:])",), {}, "remove the signature"),
        ((["int32(int32)"],), {"nopython": True}, "remove numba's option"),
        ((len,), {}, "made by `def`"),
        ((lambda x: x,), {}, "use `def`"),
    ],
)
def test_bad_uses_of_the_decorator(args, options, words):
    with pytest.raises(terna.CompileError, match=words):
        terna.jit(*args, **options)


def test_an_unsupported_line_is_shown_with_a_caret():
    @terna.jit
    def squares(xs):
        return {x: x * x for x in xs}

    with pytest.raises(terna.CompileError) as error:
        squares(np.ones(2))
    line = squares.py_func.__code__.co_firstlineno + 2
    assert f"test_calls.py:{line}:" in str(error.value)
    assert "return {x: x * x for x in xs}" in str(error.value) and "^" in str(error.value)


def test_explain_does_not_run_the_function():
    xs = np.zeros(3)
    explanation = terna.compile("def f(xs):\n for i in range(9): xs[i] = 1").explain(xs)
    assert "vectorised" in explanation and not xs.any()


def test_a_kernel_in_a_cycle_is_collected():
    kernel = terna.compile("K = 2\n@terna.jit\ndef f(x): return K * x")
    assert kernel(2) == 4
    alive = weakref.ref(kernel.py_func)
    del kernel
    gc.collect()
    assert alive() is None


def test_a_notebook_gets_the_page_with_source_as_text():
    explanation = terna.compile('def f(x):\n return x  # <b>"bold"</b>').explain(1)
    frame = explanation._repr_html_()
    assert frame.count("<") == 2 and html.escape(explanation.html) in frame
    assert "bold" in explanation.html and '<b>"' not in explanation.html


def test_numbas_names_point_to_ours():
    with pytest.raises(AttributeError, match=r"write terna\.jit"):
        _ = terna.njit
