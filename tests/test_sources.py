"""A kernel is always the function as it is now, wherever that was defined."""

import importlib
import linecache
import math
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

import terna

SCALED = """
    import terna

    SCALE = 2

    def scaled(x, extra=0):
        return SCALE * x + extra

    @terna.jit
    def kernel(x):
        return abs(scaled(x))
"""


def edit(module, old, new):
    path = Path(module.__file__)
    path.write_text(path.read_text().replace(old, new))
    linecache.clearcache()


def test_rebound_globals_callees_and_builtins(module):
    m = module(SCALED)
    assert m.kernel(-3) == 6
    m.SCALE = 0.5
    assert m.kernel(-3) == 1.5
    m.scaled.__defaults__ = (-1,)
    assert m.kernel(-3) == 2.5
    m.abs = math.floor
    assert m.kernel(-3) == -3
    del m.abs
    assert m.kernel(-3) == 2.5
    m.scaled.__code__ = module("def f(x, extra=0): return x * 100").f.__code__
    assert m.kernel(-3) == 300
    m.scaled = terna.compile("def f(x): return 7")
    assert m.kernel(-3) == 7
    assert len(m.kernel.signatures) == 1


def test_a_name_that_is_defined_later(module):
    m = module("import terna\n@terna.jit\ndef kernel(): return LATER")
    with pytest.raises((terna.CompileError, NameError), match="LATER"):
        m.kernel()
    m.LATER = 4
    assert m.kernel() == 4


def test_closure_values_and_attributes(module):
    config = module("LIMIT = 5\nclass Inner:\n    STEP = 1")

    @dataclass
    class Settings:
        gain: float

    offset, settings = 10, Settings(1)

    @terna.jit
    def kernel():
        return (config.LIMIT + config.Inner.STEP + offset) * settings.gain

    assert kernel() == 16
    offset = 20
    assert kernel() == 26
    config.LIMIT = 0
    assert kernel() == 21
    config.Inner.STEP = 2
    assert kernel() == 22
    settings.gain = 0.5
    assert kernel() == 11


def test_a_patched_library(monkeypatch):
    kernel = terna.compile("def f(x): return math.sqrt(x) + math.pi")
    assert kernel(4) == 2 + math.pi
    monkeypatch.setattr(math, "pi", 3)
    monkeypatch.setattr(math, "sqrt", terna.compile("def sqrt(x): return -x").py_func)
    assert kernel(4) == -1


def test_global_arrays_are_passed_by_reference():
    table = np.zeros(4)

    @terna.jit
    def bump():
        table[0] += 1
        return table.shape[0], table[-1]

    bump()
    table[3] = 9
    assert bump() == (4, 9) and table[0] == 2
    table.flags.writeable = False
    with pytest.raises(ValueError, match="read-only"):
        bump()
    table = np.ones(2, np.int8)
    assert bump() == (2, 1) and table[0] == 2


def test_an_unsupported_global_is_named():
    weights = [1, 2]

    @terna.jit
    def kernel():
        return weights[0]

    with pytest.raises(terna.CompileError, match=r"(?s)a list.*np.asarray.*weights"):
        kernel()


def test_an_edit_after_import_is_ignored(module):
    m = module(SCALED)
    edit(m, "SCALE * x", "SCALE - x + 0")
    edit(m, "abs(", "-abs(")
    assert m.kernel(-3) == 6


@pytest.mark.parametrize("new", ["x + 2", "x + 1.0", "x - 1", "x +", "y + 1"])
def test_an_edit_before_decoration_is_refused(module, new):
    m = module("def f(x): return x + 1")
    edit(m, "x + 1", new)
    with pytest.raises(terna.CompileError, match="has changed since `f` was defined"):
        terna.jit(m.f)


def test_a_reloaded_module_is_read_again(module, monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    m = module(SCALED)
    assert m.kernel(1) == 2
    edit(m, "SCALE * x", "SCALE * x * 10")
    monkeypatch.syspath_prepend(Path(m.__file__).parent)
    assert importlib.reload(m).kernel(1) == 20


def test_no_source():
    names = {}
    exec("def f(x): return x", names)
    with pytest.raises(terna.CompileError, match=r"no source for `f`.*terna.compile"):
        terna.jit(names["f"])


def test_pytest_rewrites_assertions():
    @terna.jit
    def kernel(x):
        assert np.abs(x) > 1
        return x

    assert kernel(2) == 2
    with pytest.raises(AssertionError):
        kernel(0)


@pytest.mark.parametrize(
    "content",
    [
        b"def f(x):\r\n    return x + 1\r\n",
        b"def f(x):\r    return x + 1\r",
        b"\xef\xbb\xbfdef f(x):\n\treturn x + 1",
        "def f(größe):  # 大小\n    return größe + 1\n".encode(),
        "# coding: latin-1\ndef f(é):\n    return é + 1\n".encode("latin-1"),
        b"\x0c\ndef f(x):\n# margin\n\n    return (x +\n1\n)\nf.other = 1\n",
        b"def f(x):\n    return x + \\\n1\n    '''\ndead\n'''\ny = 2\n",
        b"if True:\n  def f(\n    x,\n):\n    '''\ndoc\n'''\n    return x + 1\nelse:\n  pass\n",
        b"class C:\n    def f(x): return x + 1\nf = C.f\n",
        b"from __future__ import annotations\ndef f(x: Missing) -> Missing:\n    return x + 1\n",
        b"same = lambda f: f\n@same\n@(\nsame)\ndef f(x):\n    return x + 1\n",
        b"def f(x): return 0\ndef f(x): return x + 1\n",
    ],
)
def test_files_as_people_save_them(module, content):
    assert terna.jit(module(content).f)(1) == 2


def test_a_wrapper_is_not_mistaken_for_what_it_wraps(module):
    m = module("""
        import functools

        def plain(x): return x

        @functools.wraps(plain)
        def doubled(x): return 2 * plain(x)
    """)
    assert terna.jit(m.doubled)(4) == 8


def test_a_notebook(tmp_path):
    cells = [
        "import numpy as np, terna\n@terna.jit\ndef f(x):\n    return np.abs(x)",
        "def g(x):\n    return f(x) + 1",
        "print(terna.jit(g)(-2))",
        "def f(x):\n    return 10 * x",
        "print(terna.jit(g)(-2))",
    ]
    script = (
        "from IPython.core.interactiveshell import InteractiveShell\n"
        f"for cell in {cells}: InteractiveShell.instance().run_cell(cell, True).raise_error()"
    )
    command = [sys.executable, "-c", f"import os; os.environ['IPYTHONDIR'] = '.'\n{script}"]
    assert subprocess.check_output(command, cwd=tmp_path, text=True).split() == ["3", "-19"]


def test_compile_takes_a_module():
    text = """
        from math import floor
        STEP = 4
        def down(x): return floor(x / STEP) * STEP
        def up(x): return -down(-x)
    """
    assert (terna.compile(text)(5), terna.compile(text, "down")(5)) == (8, 4)
    assert terna.compile("\ufeffdef f():\r\n\treturn 1")() == 1


@pytest.mark.parametrize(
    ("args", "words"),
    [
        (("def f(:",), r"def f\(:\n +\^"),
        (("x = 1",), "defines no function"),
        (("def f(): pass", "g"), "no function `g`, only f"),
        (("def f(*xs): pass",), "name each parameter"),
        (("def f(): return " + "-" * 100_000 + "1",), "Python cannot parse"),
        ((len,), "use jit"),
    ],
)
def test_compile_refuses(args, words):
    with pytest.raises(terna.CompileError, match=words):
        terna.compile(*args)


def test_a_callee_in_another_file_is_read_early(module):
    helpers = module("def inner(x): return x + 1\ndef outer(x): return inner(x)")
    m = module(f"import terna, {helpers.__name__} as h\n@terna.jit\ndef f(x): return h.outer(x)")
    edit(helpers, "x + 1", "x + 2")
    assert m.f(1) == 2


def test_keywords_follow_replaced_code(module):
    kernel = terna.jit(module("def f(a, b): return a - b").f)
    assert kernel(a=3, b=1) == 2
    kernel.py_func.__code__ = module("def f(b, a): return a - 2 * b").f.__code__
    assert kernel(a=3, b=1) == 1


def test_the_last_function_of_a_text():
    assert terna.compile("def b(): return 1\ndef a(): return 2\ndef b(): return 3")() == 3


def test_a_global_named_tuple():
    text = (
        "import collections\nS = collections.namedtuple('S', 'lo hi')(1, 5)\ndef f(): return S.hi"
    )
    assert terna.compile(text)() == 5
