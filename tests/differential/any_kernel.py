"""Generates kernels from the whole language: nests, branches, mixed types, views, exceptions."""

from contextlib import contextmanager

from . import arguments
from .arguments import FLOATS, SIGNED, UNSIGNED
from .writing import PRELUDE, Program, Writer, block, function

INTEGERS = [0, 0, 1, 1, 2, 3, 5, 7, 8, 16, 100, -1, -2, -7]
EDGES = [127, 128, 255, 256, -128, -129, 32767, 65535, 2**31 - 1, -(2**31), 2**32, 2**53 + 1]
REALS = ["0.0", "1.0", "0.5", "2.0", "-1.0", "0.1", "-0.0", "3.5", "1e30", "inf", "-inf", "nan"]
LAYOUTS = {"C": 12, "F": 2, "reversed": 1, "strided": 2, "padded": 1, "broadcast": 0.3}
KINDS = ("int", "float", "bool")


def kind_of(dtype):
    return dtype.rstrip("123468").removeprefix("u")


class KernelWriter(Writer):
    """Expressions have a kind (int, float or bool). Their exact types fall where they may."""

    def __init__(self, rng):
        super().__init__(rng)
        # Arithmetic on uint64 and a signed type is refused, so they seldom meet.
        integers = UNSIGNED if self.chance(0.08) else SIGNED + UNSIGNED[:3]
        self.dtypes = rng.sample([*integers, *FLOATS, *FLOATS, "bool"], rng.randint(1, 3))
        self.scalars = {}  # name: kind
        self.mutable = []
        self.arrays = {}  # name: (dtype, dimensions)
        self.counters = []  # names that usually make a valid index
        self.loops = 0
        self.helpers = []
        self.result_kinds = []

    @contextmanager
    def scope(self):
        saved = dict(self.scalars), list(self.mutable), dict(self.arrays), list(self.counters)
        yield
        self.scalars, self.mutable, self.arrays, self.counters = saved

    def dtype(self, kind):
        near = [dtype for dtype in self.dtypes if kind_of(dtype) == kind]
        if near and self.chance(0.8):
            return self.pick(*near)
        return self.pick(*{"int": SIGNED + UNSIGNED[:3], "float": FLOATS, "bool": ["bool"]}[kind])

    def kind(self):
        return kind_of(self.pick(*self.dtypes)) if self.chance(0.6) else self.pick(*KINDS)

    def constant(self, kind):
        if kind == "int":
            return f"({self.pick(*(EDGES if self.chance(0.08) else INTEGERS))})"
        return f"({self.pick(*(REALS if kind == 'float' else [True, False]))})"

    def index(self, name, axis):
        size = f"{name}.shape[{axis}]" if axis or self.chance(0.2) else f"len({name})"
        i = self.pick(*self.counters) if self.counters else self.pick("0", "1", "-1")
        return self.weighted(
            {
                lambda: i: 14,
                lambda: self.pick("0", "-1", f"{i} - 1", f"-{i}", f"{size} - 1 - {i}"): 4,
                lambda: self.pick(f"{i} + 1", f"2 * {i}", f"{i} // 2", f"{i} >> 1"): 1,
                lambda: f"{self.expression('int', 1)} % {size}": 1.5,
                lambda: f"min(max({i} + {self.constant('int')}, 0), {size} - 1)": 1,
                lambda: f"int({self.expression('int', 1)})": 0.3,
            }
        )()

    def element(self, name):
        indices = [self.index(name, axis) for axis in range(self.arrays[name][1])]
        return f"{name}[{self.pick(', ', ', ', '][').join(indices)}]"

    def leaf(self, kind):
        names = [name for name, its in self.scalars.items() if its == kind]
        arrays = [name for name, (dtype, _) in self.arrays.items() if kind_of(dtype) == kind]
        if arrays and self.chance(0.4):
            return self.element(self.pick(*arrays))
        if names and self.chance(0.7):
            return self.pick(*names)
        if kind == "int" and self.arrays and self.chance(0.15):
            name = self.pick(*self.arrays)
            return self.pick(f"len({name})", f"{name}.size", f"{name}.shape[-1]", f"{name}.ndim")
        return self.constant(kind)

    def expression(self, kind, depth=2):
        if depth == 0 or self.chance(0.1 if kind == "bool" else 0.25):
            return self.leaf(kind)
        number = self.pick("int", "float") if self.chance(0.4) else self.kind()

        def sub(kind=kind):
            return self.expression(kind, depth - 1)

        def mixed():
            return sub(self.kind() if kind == "float" and self.chance(0.3) else kind)

        def relation():
            return self.pick("<", "<=", ">", ">=", "==", "!=")

        common = {lambda: f"({sub()} if {sub('bool')} else {sub()})": 2}
        numeric = {
            lambda: f"({sub()} {self.pick('+', '+', '-', '*')} {mixed()})": 6,
            lambda: f"{self.pick('min', 'max')}({sub()}, {sub()})": 2,
            lambda: f"{self.pick('min', 'max')}({sub()}, {sub()}, {sub()})": 0.3,
            lambda: f"np.{self.pick('minimum', 'maximum')}({sub()}, {sub()})": 0.4,
            lambda: f"{self.pick('abs', '-', '+')}({sub()})": 1.5,
            lambda: f"np.{self.dtype(kind)}({sub(number if self.chance(0.3) else kind)})": 1.5,
            lambda: f"{kind}({sub(number)})": 0.7,
            lambda: f"({sub()} {self.pick('//', '%')} {mixed()})": 0.7,
            lambda: f"({sub()} ** 2)": 0.3,
            lambda: f"({sub()} {self.pick('and', 'or')} {sub()})": 0.2,
            lambda: f"np.sign({sub()})": 0.2,
            lambda: f"divmod({sub()}, {sub()})[{self.pick(0, 1)}]": 0.2,
            lambda: f"({sub()}, {sub()})[int({sub('bool')})]": 0.2,
            lambda: self.call(kind, depth): 0.3,
        }
        special = {
            "int": {
                lambda: f"({sub()} {self.pick('&', '|', '^')} {sub()})": 2,
                lambda: f"({sub()} {self.pick('//', '%')} {self.pick(2, 3, 7, 8, 10, -4, -5)})": 1,
                lambda: f"({sub()} {self.pick('<<', '>>')} {self.pick(1, 3, 7, 8, 31, 63)})": 1,
                lambda: f"({sub()} {self.pick('<<', '>>')} ({sub()} & {self.pick(7, 127)}))": 0.4,
                lambda: f"(~{sub()})": 0.4,
                lambda: f"({sub()} ** {self.pick(0, 1, 3)})": 0.2,
                lambda: f"({sub()} {self.pick('+', '-', '*')} {sub('bool')})": 0.7,
                lambda: f"{self.pick('math.floor', 'math.ceil', 'round')}({sub('float')})": 0.3,
            },
            "float": {
                lambda: f"({sub(number)} / {sub(number)})": 1.5,
                lambda: f"{self.pick('math', 'np')}.sqrt(abs({sub()}))": 0.4,
                lambda: f"np.{self.pick('floor', 'ceil', 'trunc', 'rint', 'abs')}({sub()})": 0.5,
                lambda: f"math.{self.pick('fabs', 'sqrt')}({sub()})": 0.2,
            },
            "bool": {
                lambda: f"({sub(number)} {relation()} {sub(number)})": 12,
                lambda: f"({sub('int')} {relation()} {sub('float')})": 1,
                lambda: f"({sub(number)} < {sub(number)} {relation()} {sub(number)})": 1,
                lambda: (
                    f"({sub()} {self.pick('and', 'or', 'and', 'or', '&', '|', '^')} {sub()})"
                ): 4,
                lambda: f"(not {sub(self.kind())})": 1.5,
                lambda: f"bool({sub(number)})": 0.3,
                lambda: f"({sub('int')} {self.pick('in', 'not in')} (1, 3, {sub('int')}))": 0.3,
                lambda: f"math.{self.pick('isnan', 'isinf', 'isfinite')}({sub('float')})": 0.7,
            },
        }
        return self.weighted(common | (numeric if kind != "bool" else {}) | special[kind])()

    def call(self, kind, depth):
        """A call of a new function, which has a default argument."""
        name = self.fresh("helper")
        with self.scope():
            self.scalars, self.arrays, self.counters = {"p": kind, "q": kind}, {}, []
            body = block(f"if {self.expression('bool', 1)}", [f"return {self.expression(kind, 1)}"])
            body.append(f"return {self.expression(kind, 1)}")
        self.helpers.append(function(name, ["p", f"q={self.constant(kind)}"], body))
        second = self.pick("", f", {self.leaf(kind)}", f", q={self.leaf(kind)}")
        return f"{name}({self.expression(kind, depth - 1)}{second})"

    def condition(self):
        return self.expression("bool" if self.chance(0.93) else self.kind())

    def define(self):
        name, kind = self.fresh("v"), self.kind()
        start = self.constant(kind)
        value = self.pick(start, start, self.expression(kind), self.expression(kind, 1))
        self.scalars[name] = kind
        self.mutable.append(name)
        return [f"{name} = {value}"]

    def update(self, target, kind):
        operators = {"int": "+ + - * ^ | &", "float": "+ + - * /", "bool": "| & ^"}[kind].split()
        if self.chance(0.3):
            return [f"{target} {self.pick(*operators)}= {self.expression(kind)}"]
        return [f"{target} = {self.expression(kind if self.chance(0.95) else self.kind(), 3)}"]

    def assign(self):
        name = self.pick(*self.mutable)
        other = self.pick(*self.mutable)
        if self.chance(0.15):
            value = name if self.scalars[name] == self.scalars[other] else other
            return [f"{name}, {other} = {self.expression(self.scalars[name])}, {value}"]
        return self.update(name, self.scalars[name])

    def store(self):
        name = self.pick(*self.arrays)
        return self.update(self.element(name), kind_of(self.arrays[name][0]))

    def slice(self):
        ends = ["", "", "", "1", "-1", "n", "2", "-3", self.leaf("int")]
        step = self.pick("", "", "", ":2", ":-1", ":-2", ":3")
        return f"{self.pick(*ends)}:{self.pick(*ends)}{step}"

    def view(self, name, dimensions):
        """Spells a view of the array that has this many dimensions."""
        axes = range(self.arrays[name][1])
        kept = self.rng.sample(axes, dimensions)
        parts = [self.slice() if axis in kept else self.index(name, axis) for axis in axes]
        return f"{name}[{', '.join(parts)}]"

    def new_array(self):
        name, model = self.fresh("w"), self.pick(*self.arrays)
        dtype, dimensions = self.arrays[model]
        if self.chance(0.6):
            dimensions = self.rng.randint(1, dimensions)
            value = self.view(model, dimensions)
        else:
            value = self.pick(
                f"np.zeros({model}.shape, np.{dtype})",
                f"np.ones_like({model})",
                f"{model}.copy()",
                f"{model}.T",
                f"np.full({model}.shape, 1, dtype={model}.dtype)",
            )
        self.arrays[name] = dtype, dimensions
        return [f"{name} = {value}"]

    def store_many(self):
        """Fills a view, or copies another view of the same array, which may overlap it."""
        name = self.pick(*self.arrays)
        a, b = self.pick(("1:", ":-1"), (":-1", "1:"), (":", "::-1"), ("2:", "1:-1"), ("0", "-1"))
        value = self.expression(kind_of(self.arrays[name][0]), 1)
        return [self.pick(f"{name}[{a}] = {name}[{b}]", f"{name}[{self.slice()}] = {value}")]

    def suite(self, depth):
        with self.scope():
            return [line for _ in range(self.pick(1, 1, 2, 3)) for line in self.statement(depth)]

    def branch(self, depth):
        lines = block(f"if {self.condition()}", self.suite(depth - 1))
        while self.chance(0.2):
            lines += block(f"elif {self.condition()}", self.suite(depth - 1))
        return lines + (block("else", self.suite(depth - 1)) if self.chance(0.4) else [])

    def iterated(self, x):
        """Spells a one-dimensional array whose elements `x` takes."""
        name = self.pick(*self.arrays)
        dtype, dimensions = self.arrays[name]
        text = name if dimensions == 1 and self.chance(0.7) else self.view(name, 1)
        return (f"reversed({text})" if self.chance(0.15) else text), {x: kind_of(dtype)}

    def loop(self, depth):
        i, x, y = self.fresh("i"), self.fresh("x"), self.fresh("y")
        n = self.pick("n", "n", "n", f"len({self.pick(*self.arrays)})", "3", *self.counters)
        before, step, bound = [], [], {i: "int"}
        (xs, element), (ys, other) = self.iterated(x), self.iterated(y)
        match self.weighted({"range": 6, "while": 2, "array": 1, "enumerate": 1, "zip": 1}):
            case "range":
                span = self.pick(n, n, n, f"1, {n}", f"{n} - 1, -1, -1", f"0, {n}, 2", f"-2, {n}")
                head = f"for {i} in {self.pick('', '', '', 'reversed')}(range({span}))"
            case "while":
                before, step = [f"{i} = -1"], [f"{i} += {self.pick(1, 1, 2)}"]
                also = f" and {self.condition()}" if self.chance(0.3) else ""
                limit = self.pick(f"{n} - 1", f"min({self.element(self.pick(*self.arrays))}, 5)")
                head = f"while {i} < {limit}{also}"
            case "array":
                head, bound = f"for {x} in {xs}", element
            case "enumerate":
                head, bound = f"for {i}, {x} in enumerate({xs})", bound | element
            case "zip":
                head, bound = f"for {x}, {y} in zip({xs}, {ys})", element | other
        with self.scope():
            self.scalars |= bound
            self.counters += [i] * (i in bound)
            self.loops += 1
            lines = before + block(head, step + self.suite(depth - 1))
            self.loops -= 1
        if self.chance(0.05):
            self.scalars |= bound
        return lines + (block("else", self.assign()) if self.chance(0.04) else [])

    def leave(self):
        results = ", ".join(self.expression(kind, 1) for kind in self.result_kinds)
        exits = [f"return {results}", "raise ValueError('no')", f"assert {self.condition()}"]
        exits += ["break", "continue", "continue"] * 2 * (self.loops > 0)
        return block(f"if {self.condition()}", [self.pick(*exits)])

    def statement(self, depth):
        nested = {lambda: self.branch(depth): 4, lambda: self.loop(depth): 2 * (self.loops < 3)}
        simple = {self.assign: 6, self.store: 4, self.define: 1.5, self.new_array: 0.6}
        return self.weighted(
            simple | {self.leave: 1, self.store_many: 0.4} | (nested if depth > 0 else {})
        )()

    def program(self):
        rng = self.rng
        arrays = {
            name: (self.pick(*self.dtypes), self.pick(1, 1, 1, 1, 1, 2, 2, 3))
            for name in "abc"[: rng.randint(1, 3)]
        }
        scalars = {
            name: self.pick("int", "float", *self.dtypes) for name in "st"[: rng.randint(0, 2)]
        }
        self.arrays = dict(arrays)
        self.scalars = {"n": "int"} | {name: kind_of(dtype) for name, dtype in scalars.items()}
        body = [line for _ in range(rng.randint(1, 3)) for line in self.define()]
        results = list(self.mutable)
        self.result_kinds = [self.scalars[name] for name in results]
        for _ in range(rng.randint(1, 3)):
            body += self.loop(3) if self.chance(0.6) else self.statement(2)
        if self.chance(0.3) and not any("return" in line for line in body):
            results.append(self.pick(*self.arrays))
        body.append(f"return {', '.join(results)}")
        kernel = function("kernel", [*arrays, *scalars, "n"], body)
        layouts = [self.weighted(LAYOUTS) for _ in arrays]

        def call():
            flat = all(dimensions == 1 for _, dimensions in arrays.values())
            n = self.pick(0, 1, 2, 3, 4, 5, 6, *([9, 17, 40] if flat else []))
            args = tuple(
                arguments.array(
                    rng, dtype, [n + self.pick(0, 0, 1, 2) for _ in range(axes)], layout
                )
                for (dtype, axes), layout in zip(arrays.values(), layouts, strict=True)
            )
            args += (*(arguments.scalar(rng, dtype) for dtype in scalars.values()), n)
            return arguments.overlapped(rng, args) if self.chance(0.2) else args

        return Program(PRELUDE + "\n\n".join([*self.helpers, kernel]), [call() for _ in range(5)])


def generate(rng):
    return KernelWriter(rng).program()
