"""Times `terna.simplify` from Python beside TVM's analyser and SymPy.

    pip install apache-tvm sympy
    python bench/expressions/from_python.py [CORPUS.tsv] [--count N]

It takes the first scalar integer expressions of the corpus. Each library's own objects are built
beforehand, and only the call that simplifies them is timed. SymPy is given `floor(a / b)` for a
quotient, and a call that it has not finished in two seconds counts as two seconds.
"""

import argparse
import operator
import re
import signal
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from statistics import geometric_mean, median
from time import perf_counter
from typing import Any

import score
import sympy
import tvm

import terna

Operators = Mapping[str, Callable[..., Any]]

PATIENCE = 2.0
COMMON: Operators = {"+": operator.add, "-": operator.sub, "*": operator.mul, "<": operator.lt}
TVM: Operators = {
    **COMMON,
    "/": tvm.tirx.floordiv,
    "%": tvm.tirx.floormod,
    "min": tvm.tirx.Min,
    "max": tvm.tirx.Max,
    "select": tvm.tirx.Select,
    "name": lambda name: tvm.tirx.Var(name, "int32"),
    "number": lambda number: tvm.tirx.IntImm("int32", number),
}
SYMPY: Operators = {
    **COMMON,
    "/": lambda a, b: sympy.floor(a / b),
    "%": sympy.Mod,
    "min": sympy.Min,
    "max": sympy.Max,
    "select": lambda condition, a, b: sympy.Piecewise((a, condition), (b, True)),
    "name": lambda name: sympy.Symbol(name, integer=True),
    "number": sympy.Integer,
}


def build(text: str, operators: Operators) -> Any:
    """The expression as a library's objects, or a KeyError for an operator that is not listed."""
    graph = score.Graph()
    built: dict[int, Any] = {}
    root = graph.parse(text)
    for node in graph.below(root):
        op, _, operands = graph.nodes[node]
        if operands:
            built[node] = operators[op](*(built[operand] for operand in operands))
        elif re.fullmatch(r"-?\d+", op):
            built[node] = operators["number"](int(op))
        else:
            built[node] = operators["name"](op)
    return built[root]


def give_up(*_: object) -> None:
    raise TimeoutError


def seconds(simplify: Callable[[Any], object], expression: Any, repeats: int) -> float:
    best = PATIENCE
    with suppress(TimeoutError):
        signal.setitimer(signal.ITIMER_REAL, PATIENCE)
        for _ in range(repeats):
            start = perf_counter()
            simplify(expression)
            best = min(best, perf_counter() - start)
    signal.setitimer(signal.ITIMER_REAL, 0)
    return best


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("corpus", nargs="?", default=Path(__file__).with_name("pipelines.tsv"))
    parser.add_argument("--count", type=int, default=100)
    options = parser.parse_args()
    signal.signal(signal.SIGALRM, give_up)
    lines = Path(options.corpus).read_text(encoding="utf-8").splitlines()
    times: list[dict[str, float]] = []
    for text in (line.split("\t")[0] for line in lines):
        if len(times) == options.count:
            break
        if re.search(r"int\d|float\d|\.\d", text):
            continue
        with suppress(KeyError):
            for_tvm, for_sympy = build(text, TVM), build(text, SYMPY)
            times.append({
                "Terna, on an Expr": seconds(terna.simplify, terna.Expr(text), 5),
                "Terna, on text": seconds(terna.simplify, text, 5),
                "TVM": seconds(tvm.sym.Analyzer().simplify, for_tvm, 5),
                "SymPy": seconds(sympy.simplify, for_sympy, 1),  # it remembers its results
            })  # fmt: skip
    for name in times[0]:
        middle = median(row[name] for row in times) * 1e6
        ratio = geometric_mean(row[name] / row["Terna, on an Expr"] for row in times)
        print(f"{name}: median {middle:.1f} us, {ratio:.1f} times Terna's as a geometric mean")


if __name__ == "__main__":
    main()
