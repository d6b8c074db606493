"""Generates kernels whose variables keep changing type: among numbers, None, tuples and arrays.

The values are small and exact in every type, so that the paths and the lifetimes of arrays decide
the outcome, and not the arithmetic.
"""

import numpy as np

from .writing import PRELUDE, Program, Writer, block, function

NUMBERS, PAIRS, ARRAYS = "uvw", "pq", "rs"
DTYPES = ["int8", "uint8", "int32", "int64", "float32", "float64"]
HELPERS = """\
def either(c, x, y):
    if c:
        return x
    return y


def shifted(xs, x):
    out = np.empty_like(xs)
    for i in range(len(xs)):
        out[i - 1] = xs[i]
    out[0] = x > 1
    return out


"""


class ChangingWriter(Writer):
    def __init__(self, rng):
        super().__init__(rng)
        self.counters = []

    def index(self):
        return self.pick("0", *self.counters, *self.counters)

    def condition(self):
        name = self.pick(*NUMBERS, *PAIRS, *ARRAYS)
        return self.weighted(
            {
                lambda: f"{self.pick('a', 'b')}[{self.index()}] > {self.pick(0, 1, 2)}": 4,
                lambda: f"{self.number(0)} < {self.number(0)}": 3,
                lambda: f"{name} is {self.pick('', 'not ')}None": 1,
                lambda: f"{self.index()} == {self.pick(0, 1, 'n')}": 1,
            }
        )()

    def choice(self, value):
        return self.pick(
            f"({value()} if {self.condition()} else {value()})",
            f"either({self.condition()}, {value()}, {value()})",
        )

    def number(self, depth=2):
        def sub():
            return self.number(depth - 1)

        leaves = {
            lambda: self.pick(*NUMBERS): 5,
            lambda: f"{self.pick('a', 'b', 'a', 'b', *ARRAYS)}[{self.index()}]": 4,
            lambda: self.pick("0", "2", "-1", "0.5", "1.0", "300", "inf", "np.int16(1)"): 3,
            lambda: self.pick("n", "t", self.index()): 1,
            lambda: f"{self.pick(*PAIRS)}[{self.pick(0, 1, f'{self.index()} & 1')}]": 1,
        }
        others = {
            lambda: f"{self.pick('min', 'max')}({sub()}, {sub()})": 4,
            lambda: f"({sub()} {self.pick('+', '-')} {self.number(0)})": 2,
            lambda: self.choice(sub): 2,
        }
        return self.weighted(leaves | (others if depth else {}))()

    def pair(self, depth=1):
        def sub():
            return self.pair(depth - 1)

        leaves = {lambda: f"({self.number(1)}, {self.number(0)})": 3, lambda: self.pick(*PAIRS): 2}
        others = {lambda: f"min({sub()}, {sub()})": 1, lambda: self.choice(sub): 1}
        return self.weighted(leaves | (others if depth else {}))()

    def array(self, depth=2):
        def sub():
            return self.array(depth - 1)

        others = {
            lambda: f"shifted({sub()}, {self.number(0)})": 3,
            lambda: f"{sub()}[::-1]": 1,
            lambda: f"{sub()}.copy()": 1,
            lambda: self.choice(sub): 1,
        }
        leaves = {lambda: self.pick("a", "b", *ARRAYS, *ARRAYS): 4}
        return self.weighted(leaves | (others if depth else {}))()

    def suite(self, depth):
        return [line for _ in range(self.pick(1, 2, 3)) for line in self.statement(depth)]

    def loop(self, depth):
        i = self.fresh("i")
        self.counters.append(i)
        body = self.suite(depth - 1)
        self.counters.pop()
        if self.chance(0.8):
            return block(f"for {i} in range({self.pick('n', 'n', 3, self.index())})", body)
        return [f"{i} = -1", *block(f"while {i} < n - 1", [f"{i} += 1", *body])]

    def statement(self, depth):
        u, v = self.rng.sample(NUMBERS, 2)
        exits = [f"return {u}, p, r", *(["break", "continue"] * 2 if self.counters else [])]
        simple = {
            lambda: [f"{u} = {self.number()}"]: 6,
            lambda: [f"{self.pick(*PAIRS)} = {self.pair()}"]: 2,
            lambda: [f"{self.pick(*ARRAYS)} = {self.array()}"]: 3,
            lambda: [f"{u}, {v} = {self.pair()}"]: 1,
            lambda: [self.pick("r, s = s, r", f"{u}, {v} = {v}, {u}")]: 1,
            lambda: [f"{self.pick(*ARRAYS)}[{self.index()}] = {self.pick(0, 1, 3)}"]: 1,
            lambda: block(f"if {self.condition()}", [self.pick(*exits)]): 1,
        }
        nested = {
            lambda: block(f"if {self.condition()}", self.suite(depth - 1)): 5,
            lambda: self.loop(depth): 4,
        }
        return self.weighted(simple | (nested if depth else {}))()

    def program(self):
        starts = dict.fromkeys(NUMBERS, ("0", "inf", "t", "a[0]", "0.5"))
        starts |= dict.fromkeys(PAIRS, ("(inf, -1)", "(b[0], n)"))
        starts |= dict.fromkeys(ARRAYS, ("a", "a", "b", "a.copy()"))
        body = []
        for name, values in starts.items():
            start = f"{name} = {self.pick(*values)}"
            if self.chance(0.9):
                body.append(start)
            else:
                body += self.pick([], [f"{name} = None"]) + block("if n != 1", [start])
        body += self.loop(3) + self.suite(2)
        results = self.rng.sample(list(starts), self.pick(1, 3, len(starts)))
        body.append(f"return {', '.join(results)}")
        dtypes = self.rng.choices(DTYPES, k=2)

        def call():
            arrays = [np.array(self.rng.choices(range(4), k=5), dtype) for dtype in dtypes]
            return (*arrays, self.pick(0.25, 1.5), self.pick(0, 1, 2, 4, 5, 5))

        kernel = function("kernel", ["a", "b", "t", "n"], body)
        return Program(PRELUDE + HELPERS + kernel, [call() for _ in range(5)])


def generate(rng):
    return ChangingWriter(rng).program()
