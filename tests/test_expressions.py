"""simplify, prove and bounds, on text and on Expr values."""

import operator
import pickle
import subprocess
import sys

import numpy as np
import pytest

import terna
from terna import Expr

x, y = Expr("x"), Expr("y")


def test_text_gives_text_and_values_give_values():
    assert terna.simplify("(n + 63) / 64 * 64", assume=["n % 64 == 0"]) == "n"
    assert repr(terna.simplify((x + 63) // 64 * 64, assume=x % 64 == 0)) == 'Expr("x")'
    assert terna.simplify("max(x, 0)", "x >= 0") == "x"


def test_nothing_is_remembered_between_queries():
    assert terna.simplify("(float32)x - (float32)x", fastmath=True).startswith("0")
    assert "x" in terna.simplify("(float32)x - (float32)x")
    assert terna.prove("x > 0", assume=(f"x > {k}" for k in range(3)))
    assert not terna.prove("x > 0")


@pytest.mark.parametrize(
    "name", "add sub mul floordiv mod and_ or_ xor lshift rshift lt le eq ne gt ge".split()
)
def test_operators_agree_with_python(name):
    op = getattr(operator, name)
    for a, b in [(-17, 5), (3, 3)]:
        for result in (op(Expr(a), b), op(a, Expr(b)), op(Expr(a), np.int16(b))):
            assert terna.simplify(result).value == op(a, b)


def test_conditions_and_functions():
    clamped = Expr.select((x < 0) | ~(x < 8), 0, x)
    assert terna.prove((clamped >= 0) & (clamped <= 7))
    assert terna.prove(x.min(y) + x.max(y) == x - -y)
    assert terna.prove(Expr.call("absd", x, 0) == abs(x))
    assert terna.bounds(Expr("u", "uint8")).max == 255


def test_verdicts():
    assert [terna.prove(c).kind for c in ("x < x + 1", "x < x", "x < 3")] == [
        "true",
        "false",
        "contingent",
    ]
    verdict = terna.prove(x * 2 < y, assume=[y == 9])
    assert not verdict and str(verdict).startswith("contingent")
    assert verdict.holds["x"] * 2 < 9 <= verdict.fails["x"] * 2
    assert terna.prove("x < x").holds is None


def test_bounds():
    bounds = terna.bounds(4 * x + 1, assume=[x >= 0, "x < 8"])
    assert (bounds.min, bounds.max, bounds.modulus, bounds.remainder) == (1, 29, 4, 1)
    assert str(bounds) == "[1, 29], 1 mod 4"


def test_pythons_own_logic_never_guesses():
    assert x + 1 > x and not x != x
    for misuse in (lambda: 0 <= x < 8, lambda: min(x, y), lambda: 1 if x == y else 2):
        with pytest.raises(TypeError, match="chained comparisons"):
            misuse()


def test_an_expression_pickles():
    assert str(pickle.loads(pickle.dumps(Expr("u", "uint8") + 1))) == "(uint8)u + 1"


def test_long_and_shared_expressions():
    total = doubled = x
    for _ in range(100_000):
        total = total + 1
    for _ in range(60):
        doubled = doubled.max(doubled)
    assert str(terna.simplify(total)) == "x + 100000"
    assert str(terna.simplify(doubled)) == "x"


@pytest.mark.parametrize(
    ("query", "words"),
    [
        (lambda: terna.simplify("x + * 2"), r"x \+ \* 2\n.*\^"),
        (lambda: terna.simplify("x", assume=["x > 1", "x < 0"]), "contradicts"),
        (lambda: terna.prove("x + 1"), "x \\+ 1"),
        (lambda: terna.simplify(Expr("u", "uint8") + Expr("f", "float32")), "float32"),
        (lambda: Expr("x", "int7x"), "unknown type"),
        (lambda: Expr.call("frobnicate", x), "frobnicate"),
    ],
)
def test_bad_expressions(query, words):
    with pytest.raises(terna.ExpressionError, match=words):
        query()


@pytest.mark.parametrize("value", [None, [x], 2**64])
def test_what_is_no_expression(value):
    with pytest.raises(TypeError, match="an expression is text"):
        terna.simplify(value)


def test_the_command():
    def run(*args):
        return subprocess.run(
            [sys.executable, "-m", "terna", *args], capture_output=True, text=True
        )

    assert run("simplify", "x + 1 - x").stdout == "1\n"
    assert (run("simplify", "x +").returncode, run("frobnicate").returncode) == (1, 2)
