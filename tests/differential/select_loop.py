"""Generates loops for the vectoriser: its schemes mixed freely, in every spelling."""

from . import arguments
from .arguments import FLOATS, SIGNED, UNSIGNED
from .writing import PRELUDE, Program, Writer, block, function

SWAPPED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "==": "==", "!=": "!="}
NEGATED = {"<": ">=", "<=": ">", ">": "<=", ">=": "<", "==": "!=", "!=": "=="}
DTYPES = [*SIGNED, *UNSIGNED, *FLOATS * 3, "int32", "uint8"]


class LoopWriter(Writer):
    """One loop over `i`. Each feature adds state, lines of the body and results."""

    def __init__(self, rng):
        super().__init__(rng)
        self.main = self.pick(*DTYPES)
        self.arrays = {}  # name: (dtype, length or shape as a function of n)
        self.scalars = {}  # name: type
        self.before, self.after, self.results = [], [], []
        self.input = self.array("a", self.main)
        self.x = "a[i]"

    def array(self, name, dtype, length=lambda n: n):
        self.arrays[name] = dtype, length
        return name

    def other_dtype(self):
        if self.main == "uint64" or self.chance(0.6):
            return self.main
        return self.pick(*(dtype for dtype in DTYPES if dtype != "uint64"))

    def state(self, stem, start):
        name = self.fresh(stem)
        self.before.append(f"{name} = {start}")
        self.results.append(name)
        return name

    def threshold(self, dtype):
        if self.chance(0.4):
            return self.pick("0", "1", "3", "50", "0.5" if dtype in FLOATS else "100")
        name = self.fresh("t")
        self.scalars[name] = self.pick(dtype, dtype, "float" if dtype in FLOATS else "int")
        return name

    def load(self):
        """An element that is read in step with the loop, and its type."""
        if self.chance(0.6):
            return self.x, self.main
        name, dtype = self.fresh("b"), self.other_dtype()
        if self.chance(0.08):
            width = self.pick(2, 3, 4, 5)
            self.array(name, dtype, lambda n: (n, width))
            return f"{name}[i, {self.rng.randrange(-1, width)}]", dtype
        if self.chance(0.06):
            edges = ["[i - 1] if i > 0", "[i - 2] if i >= 2", "[i + 1] if i + 1 < n"]
            return f"({self.array(name, dtype)}{self.pick(*edges)} else 0)", dtype
        if self.chance(0.05):
            previous = self.state("previous", self.pick("0", f"np.{self.main}(3)"))
            self.after.append(f"{previous} = {self.x}")
            return previous, self.main
        index, length = self.weighted(
            {
                ("i", lambda n: n): 10,
                ("i + 1", lambda n: n + 1): 1,
                ("i - 1", lambda n: n): 1,
                (self.pick("n - 1 - i", "-1 - i", "~i", "-i"), lambda n: n): 1.5,
                (f"2 * i + {self.pick(0, 1)}", lambda n: 2 * n): 1,
                (f"3 * i + {self.pick(0, 1, 2)}", lambda n: 3 * n): 0.5,
                (self.pick("max(i - 1, 0)", "min(i + 2, n - 1)", "i - 1 if i else 0"), int): 1,
            }
        )
        return f"{self.array(name, dtype, length)}[{index}]", dtype

    def value(self):
        """A number that depends on no state, and its type, or the nearest to it."""
        x, dtype = self.load()
        if self.chance(0.6):
            return x, dtype
        y, other = self.load() if self.chance(0.75) else (self.threshold(dtype), dtype)
        if dtype in FLOATS or other in FLOATS:
            forms = [f"({x} * {y})", f"({x} - {y})", f"({x} * 0.5 + {y})", f"({x} - {y}) ** 2"]
            wide = "float64" if "float64" in (dtype, other) else "float32"
            return self.pick(*forms, f"abs({x} - {y})", f"(-{x} * 2.0)"), wide
        forms = [f"({x} + {y})", f"abs({x} - {y})", f"({x} * {y} >> 4)", f"({x} ^ {y})"]
        forms += [f"({x} % 7)", f"({x} // 4)", f"({x} * 3)", f"({x} & 15)", f"min({x}, {y})"]
        return self.pick(*forms), "uint64" if dtype == "uint64" else "int64"

    def compare(self, a, op, b):
        """`a op b` in some spelling. A negated one differs on NaN, which is as good a test."""
        if self.chance(0.3):
            a, op, b = b, SWAPPED[op], a
        return f"not {a} {NEGATED[op]} {b}" if self.chance(0.15) else f"{a} {op} {b}"

    def test(self):
        x, dtype = self.value()
        t = self.threshold(dtype)
        text = self.weighted(
            {
                lambda: self.compare(x, self.pick(*SWAPPED), t): 8,
                lambda: self.compare(x, self.pick(*SWAPPED), self.load()[0]): 1,
                lambda: f"{t} <= {x} < {self.threshold(dtype)}": 1,
                lambda: f"{self.array(self.fresh('mask'), self.pick('bool', 'uint8'))}[i] != 0": 1,
                lambda: f"{self.array(self.fresh('mask'), 'bool')}[i]": 1,
                lambda: self.pick(f"{x} == {x}", f"not math.isnan({x})"): dtype in FLOATS,
                lambda: self.pick(
                    "i % 3 == 0", "i & 1 == 1", "i > 20", "i != n // 2", "i >> 32"
                ): 0.5,
                lambda: f"({self.test()}) {self.pick('and', 'or', '&', '|')} ({self.test()})": 1.5,
            }
        )()
        return (
            f"terna.{self.pick('likely', 'unlikely', 'unpredictable')}({text})"
            if self.chance(0.03)
            else text
        )

    def when(self, test, updates):
        """Spells assignments, as (target, value) pairs, that are made if `test` holds."""
        targets, values = (", ".join(map(str, part)) for part in zip(*updates, strict=True))
        assignments = [f"{target} = {value}" for target, value in updates]
        match self.weighted({"if": 5, "tuple": 1, "else": 1, "select": 2, "pair": 0.5}):
            case "if":
                return block(f"if {test}", assignments)
            case "tuple":
                return block(f"if {test}", [f"{targets} = {values}"])
            case "else":
                return block(f"if not ({test})", []) + block("else", assignments)
            case "pair":
                return [f"{targets} = ({values}) if {test} else ({targets})"]
        return [f"{target} = {value} if {test} else {target}" for target, value in updates[::-1]]

    def guarded(self, lines, probability=0.3):
        while self.chance(probability):
            lines, probability = block(f"if {self.test()}", lines), 0.15
        return lines

    def worst(self, dtype, is_min):
        """A start value for an extremum, as people write them."""
        sign, end = ("", "max") if is_min else ("-", "min")
        limits = "finfo" if dtype in FLOATS else "iinfo"
        typed = f"{sign}inf" if dtype in FLOATS else f"np.iinfo(np.{dtype}).{end}"
        starts = [f"{sign}inf", f"{sign}1e30", f"np.{limits}(np.{dtype}).{end}", "0", f"{sign}1000"]
        starts += [f"np.{dtype}({typed})"] * 3 + ["a[0]"] * 2 * (dtype == self.main)
        return self.pick(*starts, *["nan"] * (dtype in FLOATS), self.threshold(dtype))

    def payloads(self, least=0):
        def payload():
            if self.chance(0.65):
                return self.state("at", self.pick(-1, 0, "n")), self.pick("i", "i", "i", "i + 1")
            value, dtype = self.value()
            return self.state("tag", self.pick("0", f"np.{dtype}(1)")), value

        return [payload() for _ in range(max(least, self.pick(0, 1, 1, 1, 2, 3)))]

    def monoid(self):
        x, dtype = self.value()
        if self.chance(0.3):
            count = self.state("count", 0)
            return self.pick([f"{count} += {self.test()}"], self.guarded([f"{count} += 1"], 1))
        op = "+" if dtype in FLOATS else self.pick(*"+++-*&|^")
        start = self.pick(0, 1, 7)
        total = self.state("total", self.pick(start, f"np.{dtype}({start})"))
        if dtype not in FLOATS and self.chance(0.15):
            wrap = self.pick("& 0xFFFF", "& 255", "% 65536", "% 65521", "& 0x7FFFFFFF")
            return self.guarded([f"{total} = ({total} {op} {x}) {wrap}"])
        if self.chance(0.1):
            return self.guarded(
                [f"{total} = {self.pick('-', '~' * (dtype not in FLOATS))}{total}"], 1
            )
        if self.chance(0.3):
            return self.when(self.test(), [(total, f"{total} {op} {x}")])
        return self.guarded([f"{total} {op}= {x}"], 0.5)

    def flag(self):
        start = self.pick(True, False)
        flag = self.state("flag", start)
        logic, bits = ("and", "&") if start else ("or", "|")
        test = self.test()
        spellings = [[f"{flag} = {flag} {logic} ({test})"], [f"{flag} {bits}= {test}"]]
        return self.pick(*spellings, self.when(test, [(flag, self.pick(not start, f"not {flag}"))]))

    def clamp(self):
        level = self.state("level", self.pick("0", "a[0]", f"np.{self.main}(50)"))
        lines = []
        for _ in range(self.pick(1, 1, 2)):
            chain = level
            for call in self.rng.sample(["min", "max", "min", "max"], self.pick(2, 2, 3)):
                bound = self.pick(self.load()[0], self.value()[0], self.threshold(self.main))
                chain = f"{call}({chain}, {bound})"
            reset = f"{self.x} if {self.test()} else {chain}"
            lines += self.guarded([f"{level} = {self.pick(chain, chain, reset)}"])
        return lines

    def extremum(self):
        key, dtype = self.value()
        lines = []
        if self.chance(0.4):
            lines, key = [f"{(name := self.fresh('key'))} = {key}"], name
        op = self.pick("<", "<", "<=", ">", ">", ">=")
        is_min = op[0] == "<"
        if self.chance(0.08):
            best = f"{self.array(self.fresh('slot'), dtype, lambda n: 2)}[{self.pick(0, 1)}]"
        else:
            best = self.state("best", self.worst(dtype, is_min))
        payloads, test = self.payloads(), self.compare(key, op, best)
        if self.chance(0.05):
            payloads.append((found := self.state("found", False), True))
            test = f"(not {found} or {test})"
        elif self.chance(0.15):
            is_unset = f"{payloads[0][0]} < 0" if payloads else f"{best} != {best}"
            test = f"({self.pick(is_unset, is_unset, f'math.isnan({best})')} or {test})"
        if self.chance(0.3):
            library = self.pick("", "", "", "np.")
            call = library + ("min" if is_min else "max") + "imum" * bool(library)
            operands = self.pick(f"{best}, {key}", f"{key}, {best}")
            update = [
                *(self.when(test, payloads) if payloads else []),
                f"{best} = {call}({operands})",
            ]
        else:
            if self.chance(0.2):
                test = " and ".join(self.rng.sample([f"({self.test()})", test], 2))
            update = self.when(test, [(best, key), *payloads])
        return lines + self.guarded(update)

    def read_back(self):
        at = self.state("at", 0)
        return self.when(
            self.compare(self.x, self.pick("<", "<=", ">", ">="), f"a[{at}]"), [(at, "i")]
        )

    def find_last(self):
        return self.when(self.test(), self.payloads(least=1))

    def dependent_state(self):
        x, dtype = self.load()
        first, second = (self.state("best", f"np.{dtype}({self.pick(0, 9, 99)})") for _ in range(2))
        count = self.state("count", 0)
        op = self.pick("<", ">", "<=")
        better = f"if {x} {op} {first}"
        return self.pick(
            block(better, [f"{first}, {second} = {x}, {first}"])
            + block(f"elif {x} {op} {second}", [f"{second} = {x}"]),
            block(better, [f"{first}, {count} = {x}, 1"])
            + block(f"elif {x} == {first}", [f"{count} += 1"]),
            block(better, [f"{first} = {x}", f"{count} += i"]),
            [*block(f"if {x} != {first}", [f"{count} += 1"]), f"{first} = {x}"],
            block(f"if {count} < 3 and ({self.test()})", [f"{count} += 1", f"{second} = {x}"]),
            [f"{count} = {count} + 1 if {self.test()} else 0"],
        )

    def early_exit(self):
        x, dtype = self.load()
        rare = self.pick(f"{x} == {self.threshold(dtype)}", f"{x} > {self.threshold(dtype)}")
        leave = self.pick("break", "break", "return RESULTS", "raise ValueError('found')")
        return block(
            f"if {self.pick(rare, rare, self.test())}", [f"{self.state('at', -1)} = i", leave]
        )

    def skip(self):
        return block(f"if {self.test()}", ["CONTINUE"])

    def stored(self):
        """A value to store, and an element type for it."""
        x, dtype = self.value()
        if dtype in FLOATS and self.chance(0.15):
            forms = [f"int({x}) if 0 < {x} < 100 else 0", f"int(min(max({x}, 0), 255))", x]
            forms += [f"max(0, min(99, round({x}))) if abs({x}) < 1e18 else 0"]
            forms += [f"int(99 if {x} > 99 else -9 if {x} < -9 else {x})"]
            forms += [f"math.floor({x} * 1e9) if -1e9 < {x} < 1e9 else 0"]
            return self.pick(*forms, f"round(max(-99, min(99, {x})))"), self.pick(*SIGNED, "uint8")
        if dtype in FLOATS and self.chance(0.1):
            double = f"np.float64({x}) {self.pick(*'+-*/')} np.float64({self.x})"
            return self.pick(double, f"math.sqrt({x})", f"math.sqrt(abs({x}))"), "float32"
        if dtype not in FLOATS and self.chance(0.4):
            narrow = self.pick("uint8", "int8", "int16", "uint16", "int32")
            lo, hi = (f"np.iinfo(np.{narrow}).{end}" for end in ("min", "max"))
            clamps = (
                f"max({lo}, min({hi}, {x}))",
                f"{lo} if {x} < {lo} else {hi} if {x} > {hi} else {x}",
            )
            bounded = f"min(max({x}, {self.threshold(dtype)}), {self.threshold(dtype)})"
            return self.pick(*clamps, bounded, x), narrow
        y = self.threshold(dtype)
        forms = [x, f"{x} if {self.test()} else {y}", f"max({x}, {y})", f"min({y}, {x})"]
        forms += [f"1 if {self.test()} else 2 if {self.test()} else {x}"]
        division = self.pick("//", "%", *["/", "/"] * (dtype in FLOATS))
        forms += [f"{x} {division} {by} if {by} != 0 else 0" for by in (self.x, y)]
        return self.pick(*forms), self.pick(
            dtype, dtype, self.main if dtype not in FLOATS else "float32"
        )

    def store(self):
        value, dtype = self.stored()
        if self.chance(0.15):
            return self.guarded([f"a[i] = {value}"], 0.5)
        index, length = self.pick(*[("i", int)] * 8, ("n - 1 - i", int), ("2 * i", lambda n: 2 * n))
        target = f"{self.array(self.fresh('out'), dtype, length)}[{index}]"
        if self.chance(0.2):
            return block(f"if {self.test()}", [f"{target} = {value}"]) + block(
                "else", [f"{target} = 1"]
            )
        return self.guarded([f"{target} {self.pick('=', '=', '=', '+=')} {value}"], 0.4)

    def interleaved_store(self):
        width, (value, dtype) = self.pick(2, 3, 4), self.stored()
        is_flat = self.chance(0.5)
        out = self.array(self.fresh("out"), dtype, lambda n: width * n if is_flat else (n, width))
        lines = []
        for k in self.rng.sample(range(width), self.pick(width, width, width - 1)):
            index = f"{width} * i + {k}" if is_flat else f"i, {k}"
            lines += self.guarded([f"{out}[{index}] = {self.pick(value, self.x, k)}"], 0.1)
        return self.guarded(lines, 0.2)

    def row_total(self):
        width, d, total = self.pick(2, 3, 4, 9), self.fresh("d"), self.fresh("total")
        rows = self.array(self.fresh("rows"), self.main, lambda n: (n, width))
        inner = block(f"for {d} in range({rows}.shape[1])", [f"{total} += {rows}[i, {d}] ** 2"])
        best = self.state("best", "inf")
        update = self.when(f"{total} < {best}", [(best, total), *self.payloads()])
        return [f"{total} = 0", *inner, *update]

    def fixed_cell(self):
        """An element whose address does not move, which other loads may or may not see."""
        cells = self.pick("a", self.array(self.fresh("cells"), self.main, lambda n: 3))
        self.scalars[k := self.fresh("t")] = "int"
        cell, old = f"{cells}[{self.pick(0, 1, -1, f'{k} % 3', k)}]", self.fresh("old")
        out = self.array(self.fresh("out"), self.main)
        change = self.pick(f"{cell} = {self.x}", f"{cell} = max({cell}, {self.x})", f"{cell} += 1")
        lines = [f"{old} = {cell}", *self.guarded([change])]
        lines += [f"{out}[i] = {cells}[{self.pick(0, 1, 2)}]"] * self.pick(0, 1, 1)
        return lines + [f"{cell} = {old}"] * self.pick(0, 1)

    def running(self):
        """Elements that are made from earlier ones, which another store may overlap."""
        out = self.pick("a", *[self.array(self.fresh("out"), self.main, lambda n: n + 2)] * 3)
        now, before = self.pick(
            *[("i", "i - 1")] * 3, ("i + 1", "i"), ("i", "i + 1"), ("i", "i - 2"), ("-i", "1 - i")
        )
        now, before = f"{out}[{now}]", f"{out}[{before}]"
        update = self.pick(f"max({before}, {self.x})", f"{before} + {self.x}", before)
        return self.pick(
            self.guarded([f"{now} = {update}"]),
            self.when(self.test(), [(now, update)]),
            block(f"if {now} < {before}", [f"{now} = {update}"]),
            block(f"if {self.test()}", [f"{now} = {update}"]) + block("else", [f"{now} = 1"]),
        )

    def look_up(self):
        table = self.array(self.fresh("table"), self.main, lambda n: 60)
        key = f"{self.array(self.fresh('keys'), self.pick('int8', 'uint8', 'int32', 'int64'))}[i]"
        load = f"{table}[{key}]"
        load = self.pick(
            f"{load} if 0 <= {key} < len({table}) else 0", f"{table}[{key} & 31]", load
        )
        return [f"{self.array(self.fresh('out'), self.main)}[i] = {load}"]

    def window(self):
        j, m, out = self.fresh("j"), self.fresh("m"), self.array(self.fresh("out"), self.main)
        span, near = self.pick(
            (f"range(-1, {self.pick(2, 3)})", f"a[min(max(i + {j}, 0), n - 1)]"),
            ("range(max(0, i - 1), min(n, i + 2))", f"a[{j}]"),
            (self.pick("a[i : i + 3]", "a[i - 1 : i + 2]", "a[i - 2 : i]", "a[i : i + 18]"), j),
        )
        update = self.pick(f"{m} = max({m}, {near})", f"{m} = {near} if {near} < {m} else {m}")
        leave = block(
            f"if {near} > {self.threshold(self.main)}", [self.pick("", f"{m} = 0; ") + "break"]
        )
        inner = block(
            f"for {j} in {span}", self.pick([update], [update], [*leave, update], [update, *leave])
        )
        return [f"{m} = {self.x}", *inner, f"{out}[i] = {m}"]

    def compaction(self):
        """A guarded count, which may place stores and may have a limit."""
        k, width = self.state("k", self.pick(0, 0, 0, 1)), self.pick(1, 1, 1, 1, 2, 3, 4)
        step, lines = self.pick(1, width), []
        for _ in range(self.pick(0, 1, 1, 1, 1, 2)):
            value, dtype = self.pick(self.value, self.value, lambda: ("i", "int64"))()
            rows = self.pick(*[lambda n: n + 1] * 4, lambda n: n // 2, lambda n: 5)

            def shape(n, rows=rows):
                return rows(n) * width if step == width else (rows(n), width)

            is_in_place = step == width and self.chance(0.1)
            out = "a" if is_in_place else self.array(self.fresh("out"), dtype, shape)
            for slot in self.rng.sample(range(width), width):
                index = f"{k} + {slot}" if step == width else f"{k}, {slot}"
                lines.append(
                    f"{out}[{index}] = {self.pick(value, value, self.load()[0]) if slot else value}"
                )
        test, limit = self.test(), self.pick(3, 40, "n // 3", self.threshold("int64"))
        leave = block(f"if {k} {self.pick('==', '>=', '>')} {limit}", ["break"])
        moving = [f"{k} += {step}"]
        return self.weighted(
            {
                lambda: [*lines, f"{k} += {step} * ({test})"]: 2,
                lambda: self.guarded([*lines, *moving], 1): 6,
                lambda: block(f"if ({test}) and {k} < {limit}", [*lines, *moving]): 1,
                lambda: block(
                    f"if {test}", self.pick(leave + lines + moving, lines + moving + leave)
                ): 2,
                lambda: (
                    self.pick(leave, block(f"if {test}", leave))
                    + lines
                    + block(f"if {test}", moving)
                ): 1,
            }
        )()

    def loop_head(self):
        """The lines before the loop, its first line, and the lines that end a trip."""
        counted = {"n": 8, "len(a)": 2, "1, n": 1, "n - 1, -1, -1": 2, "0, n, 2": 1, "1, n, 3": 0.5}
        match self.weighted({"range": 8, "enumerate": 2, "reversed": 0.5, "up": 1.5, "down": 0.5}):
            case "range":
                return [], f"for i in range({self.weighted(counted)})", []
            case "enumerate":
                self.x = "x"
                return [], f"for i, x in enumerate({self.pick('a', 'a[:n]')})", []
            case "reversed":
                return [], "for i in reversed(range(n))", []
            case "up":
                return ["i = 0"], f"while {self.pick('i < n', 'i != n', 'n - 1 >= i')}", ["i += 1"]
        return ["i = n - 1"], "while i >= 0", ["i -= 1"]

    def length(self):
        """Mostly near a multiple of a vector or a block."""
        unit = self.weighted({4: 2, 8: 3, 16: 3, 32: 4, 64: 3, 128: 2, 256: 1, 512: 0.4, 1024: 0.2})
        if self.chance(0.3):
            return self.rng.randrange(3 * unit)
        return unit * self.pick(1, 1, 2, 3, 4) + self.pick(-1, 0, 1, 2, unit - 1)

    def program(self):
        start, head, step = self.loop_head()
        features = {
            self.extremum: 8,
            self.monoid: 3,
            self.store: 5,
            self.compaction: 3.5,
            self.clamp: 1,
            self.early_exit: 2,
            self.dependent_state: 2,
            self.find_last: 1.5,
            self.flag: 1,
            self.read_back: 1,
            self.look_up: 0.5,
            self.window: 1,
            self.interleaved_store: 1,
            self.row_total: 0.4,
            self.fixed_cell: 1,
            self.running: 1.5,
        }
        body = self.skip() if self.chance(0.15) else []
        for _ in range(self.pick(1, 1, 1, 2, 2, 3, 4)):
            body += self.weighted(features)()
        lines = start + block(head, body + self.after + step)
        if self.chance(0.1):
            lines = block("for row in range(2)", lines)
        body = [*self.before, *lines, "return RESULTS"]
        text = function("kernel", [*self.arrays, *self.scalars, "n"], body)
        text = text.replace("RESULTS", ", ".join(self.results) or "None")
        text = text.replace("CONTINUE", "; ".join([*step, "continue"]))
        return Program(PRELUDE + text, [self.call() for _ in range(6)])

    def call(self):
        rng, n = self.rng, self.length()
        layouts = {"C": 1} if self.chance(0.9) else {"C": 2, "strided": 1, "reversed": 1}
        shortfall = {0: 1} if self.chance(0.92) else {0: 2, 1: 1, n // 3: 1}

        def array(dtype, shape):
            first, *rest = shape if isinstance(shape, tuple) else [shape]
            shape = [max(first - self.weighted(shortfall), 0), *rest]
            return arguments.array(rng, dtype, shape, self.weighted(layouts))

        args = tuple(array(dtype, shape(n)) for dtype, shape in self.arrays.values())
        if self.chance(0.15):
            args = arguments.overlapped(rng, args)

        def scalar(dtype):
            if dtype == self.main and args[0].size and self.chance(0.7):
                return self.pick(rng.choice(args[0]), args[0].max())
            return arguments.scalar(rng, dtype)

        return (*args, *map(scalar, self.scalars.values()), n)


def generate(rng):
    return LoopWriter(rng).program()
