"""The oracle: CPython and NumPy, but for the table of differences in docs/kernels.md.

A module's text is rewritten so that its operators, casts and stores call the functions here, and
is then run by CPython. Everything that the table does not mention is left to CPython.
"""

import ast
import math
import operator
from functools import partial

import numpy as np

MAX_TRIPS = 100_000
INTEGERS = {int, bool, *(np.dtype(code).type for code in "?bhilqBHILQ")}
BINARY = {
    ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.FloorDiv: "floordiv", ast.Mod: "mod",
    ast.LShift: "lshift", ast.Pow: "pow",
}  # fmt: skip


class Unspecified(BaseException):
    """The run has no single right outcome, or takes too long."""


def wrapped(value, dtype):
    bits = 8 * np.dtype(dtype).itemsize
    return np.uint64(value % (1 << bits)).astype(dtype)


def in_64_bits(function, *operands):
    """Integer arithmetic is done in int64, or in uint64 if an operand is one, and wraps there."""
    types = set(map(type, operands))
    if np.uint64 in types:
        return np.uint64(function(*(int(np.uint64(x)) for x in operands)) % 2**64)
    integers = list(map(int, operands))
    if min(integers) < -(2**63) or max(integers) >= 2**63:
        raise Unspecified
    result = (function(*integers) + 2**63) % 2**64 - 2**63
    return result if types <= {int, bool} else np.int64(result)


def shift_left(value, count, is_python):
    """NumPy gives 0 for a negative count, where Python raises."""
    return value << min(count, 64) if count >= 0 or is_python else 0


def arithmetic(name, *operands):
    function = getattr(operator, name)
    if name == "pow" and type(operands[1]) is int and operands[1] == 2:
        return arithmetic("mul", operands[0], operands[0])
    if not INTEGERS.issuperset(map(type, operands)):
        return function(*operands)
    if name == "lshift":
        function = partial(shift_left, is_python=all(isinstance(x, int) for x in operands))
    elif name == "pow" and operands[1] >= 0:
        function = partial(pow, mod=2**64)
    elif name == "pow":
        raise Unspecified
    return in_64_bits(function, *operands)


def converted(dtype, value=0):
    """A NumPy integer wraps, a Python int must fit, and a float goes through `int`."""
    if not np.issubdtype(dtype, np.integer):
        return dtype(value)
    return wrapped(int(value), dtype) if isinstance(value, np.integer) else dtype(int(value))


class Stores:
    """Stands for an array on the left of an assignment."""

    def __init__(self, array, make_trips):
        self.array, self.make_trips = array, make_trips

    def __setitem__(self, index, value):
        array = self.array
        if isinstance(array, np.ndarray) and array.flags.writeable:
            target = array[index]  # a bad index is reported before a bad value
            if isinstance(target, np.ndarray):
                self.make_trips(target.size)
            if not isinstance(value, np.ndarray):
                value = converted(array.dtype.type, value)
        array[index] = value


def to_integer(function, *args):
    """Python's ints have no limit, and a kernel's have."""
    result = function(*args)
    if type(result) is int and not -(2**63) <= result < 2**63:
        raise OverflowError
    return result


def numpy_extremum(function, a, b):
    """Which of two zeros NumPy picks depends on the CPU."""
    if a == b == 0 and math.copysign(1, a) != math.copysign(1, b):
        raise Unspecified
    return function(a, b)


CALLS = {
    abs: partial(arithmetic, "abs"),
    divmod: lambda a, b: (arithmetic("floordiv", a, b), arithmetic("mod", a, b)),
    **{f: partial(to_integer, f) for f in (int, round, math.floor, math.ceil, math.trunc)},
    **{f: partial(numpy_extremum, f) for f in (np.minimum, np.maximum)},
    **{np.dtype(code).type: partial(converted, np.dtype(code).type) for code in "bhilBHIL"},
}


def call(name, *args):
    return ast.Call(ast.Name(name, ast.Load()), list(args), [])


def is_literal(node):
    return not any(isinstance(part, ast.Name) for part in ast.walk(node))


class Rewriter(ast.NodeTransformer):
    def visit_BinOp(self, node):
        if is_literal(node) or type(self.generic_visit(node).op) not in BINARY:
            return node
        return call("_arithmetic", ast.Constant(BINARY[type(node.op)]), node.left, node.right)

    def visit_UnaryOp(self, node):
        if is_literal(node) or type(self.generic_visit(node).op) is not ast.USub:
            return node
        return call("_arithmetic", ast.Constant("neg"), node.operand)

    def visit_Call(self, node):
        node.func = call("_modelled", self.generic_visit(node).func)
        return node

    def visit_Subscript(self, node):
        if isinstance(self.generic_visit(node).ctx, ast.Store):
            node.value = call("_Stores", node.value)
        return node

    def visit_AugAssign(self, node):
        """The target is evaluated twice, which no kernel in the tests can tell."""
        old = ast.parse(ast.unparse(node.target), mode="eval").body
        return self.visit(ast.Assign([node.target], ast.BinOp(old, node.op, node.value)))

    def visit_While(self, node):
        self.generic_visit(node).body.insert(0, ast.Expr(call("_trip")))
        return node

    visit_For = visit_While


def load(source, name="kernel"):
    """The function of this name in the module `source`, with a kernel's meaning."""
    trips = 0

    def make_trips(count=1):
        nonlocal trips
        trips += count
        if trips > MAX_TRIPS:
            raise Unspecified

    names = {
        "_arithmetic": arithmetic,
        "_modelled": lambda function: CALLS.get(function, function),
        "_Stores": partial(Stores, make_trips=make_trips),
        "_trip": make_trips,
    }
    tree = ast.fix_missing_locations(Rewriter().visit(ast.parse(source)))
    exec(compile(tree, "<model>", "exec"), names)

    def run(*args, **kwargs):
        nonlocal trips
        trips = 0
        with np.errstate(all="ignore"):
            return names[name](*args, **kwargs)

    return run
