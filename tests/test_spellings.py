"""Loops that must be vectorised however they are spelt, with what `explain` calls them."""

import random

import pytest
from differential import arguments, compare
from differential.writing import PRELUDE, Program

import terna

# The start, the body of a loop over `i` and `x = a[i]`, and the scheme.
SPELLINGS = [
    ("r = -1", "if ok[i] and (r < 0 or x < a[r]): r = i", "first minimum with payload"),
    ("r = s = 0", "if ok[i] and (not s or x > r): r, s = x, True", "maximum"),
    ("r = a[0]", "r = min(max(r, x), 100)", "clamp"),
    ("r = False", "if x > 3: r = not r", "xor"),
    ("r = 0", "if x != a[-1 - i]: return i", "early exit"),
    ("r = 0", "if ok[i] and r < 9: flat[r] = x; r += 1", "compaction"),
    ("r = 0", "if ok[i]: out[r, 0] = x; out[r, 1] = i; r += 1", "compaction"),
    ("r = 0", "if ok[i]:\n r += 1\n if r == 30: return i", "count"),
    ("r = 0", "flat[i] = max(a[i : i + 3])", "element-wise"),
    ("r = 0", "flat[i] = a[i : i + 2].min()", "element-wise"),
    ("r = 0", "flat[i] = a[i : i + 20].argmax()", "element-wise"),
    ("r = 0", "if ok[i]: out[r] = out[i]; r += 1", "compaction"),
    ("r = 0", "flat[i] = (x * x * x) // (i + 1)", "element-wise"),
    ("r = 0", "flat[i] = x % len(a)", "element-wise"),
    ("r = 0", "flat[i] = x * 0.75 % 2.5", "element-wise"),
    ("r = 0", "for j in range(4):\n if x < a[j]: break\nflat[i] = j", "element-wise"),
]


@pytest.mark.parametrize(("start", "body", "scheme"), SPELLINGS)
def test_spelling(start, body, scheme):
    loop = "for i, x in enumerate(a):\n " + body.replace("\n", "\n ")
    lines = f"{start}\n{loop}\nreturn r".replace("\n", "\n ")
    source = f"{PRELUDE}def kernel(a, ok, flat, out):\n {lines}\n"
    rng = random.Random(0)

    def call(n):
        shapes = [("int16", [n]), ("bool", [n]), ("int16", [n]), ("int16", [n, 2])]
        return tuple(arguments.array(rng, dtype, shape, "C") for dtype, shape in shapes)

    program = Program(source, [call(n) for n in (5, 64, 333)])
    assert compare.isolated(program, compare.builds(rng), arguments.PLACEMENTS).failure is None
    remarks = [text for _, text in terna.compile(source).explain(*call(5)).remarks]
    assert any(text.startswith("vectorised") and scheme in text for text in remarks), remarks
