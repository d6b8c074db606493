"""What a just-in-time compiler costs apart from its code: waiting, calls, disk and memory."""

import gc
import importlib
import json
import resource
import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import geometric_mean, median
from time import perf_counter
from typing import Any

from cases import CASES, Case
from peers import Runner
from report import figure, table

DISTRIBUTIONS = {"terna": ["terna"], "numba": ["numba", "llvmlite"]}


def decorator(package: str) -> Callable[[Callable[..., Any]], Any]:
    jit: Callable[[Callable[..., Any]], Any] = importlib.import_module(package).jit
    return jit


def first_call(package: str, case: Case) -> float:
    """Seconds to decorate a function and call it once on a tiny input."""
    jit, args = decorator(package), case.args(8)
    start = perf_counter()
    jit(case.function)(*args)
    return perf_counter() - start


def later_call(package: str, case: Case) -> float:
    """Seconds for each further call with no trips."""
    watch = Runner(decorator(package)(case.function)).stopwatch([(*case.args(8)[:-1], 0)] * 200)
    return min(watch() for _ in range(50)) / 200e9


def in_fresh_process(package: str, cases: Sequence[Case]) -> list[float]:
    """Seconds for the import after NumPy's, then for each first call."""
    command = [sys.executable, __file__, package, *(case.name for case in cases)]
    times: list[float] = json.loads(subprocess.check_output(command))
    return times


def installed_bytes(package: str) -> int:
    """The package's own folder and, for numba, that of llvmlite."""
    modules = map(importlib.import_module, DISTRIBUTIONS[package])
    files = (file for module in modules for file in Path(module.__path__[0]).rglob("*"))
    return sum(file.stat().st_size for file in files if file.is_file())


def resident_bytes() -> int:
    gc.collect()
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize()


def memory_growth(cases: Sequence[Case], cycles: int) -> int:
    """How much the process grows over this many compile-and-drop cycles, after a warm-up."""
    jit, calls = decorator("terna"), [(case.function, case.args(8)) for case in cases]

    def cycle(count: int) -> int:
        for number in range(count):
            function, args = calls[number % len(calls)]
            jit(function)(*args)
        return resident_bytes()

    before = cycle(max(cycles // 100, len(calls)))
    return cycle(cycles) - before


def report(cases: Sequence[Case], packages: Sequence[str], cycles: int) -> str:
    """Each first call is the best of three fresh processes, in which the kernels run in order."""
    columns, first_calls = [], []
    for package in packages:
        runs = [in_fresh_process(package, cases) for _ in range(3)]
        importing, *firsts = map(min, zip(*runs, strict=True))
        slowest, name = max(zip(firsts, (case.name for case in cases), strict=True))
        later = [later_call(package, case) for case in cases]
        first_calls.append(firsts)
        columns.append({
            "first call, geometric mean": figure(geometric_mean(firsts) * 1e3, " ms"),
            "first call, slowest": f"{figure(slowest * 1e3, ' ms')} ({name})",
            "later call, median": figure(median(later) * 1e9, " ns"),
            "later call, slowest": figure(max(later) * 1e9, " ns"),
            "import after NumPy": figure(importing * 1e3, " ms"),
            "installed size": figure(installed_bytes(package) / 1e6, " MB"),
        })  # fmt: skip
    each = [
        [case.name, *(figure(firsts[number] * 1e3) for firsts in first_calls)]
        for number, case in enumerate(cases)
    ]
    totals = [[title, *(column[title] for column in columns)] for title in columns[0]]
    parts = [table(["first call, ms", *packages], each), table(["", *packages], totals)]
    if "terna" in packages and cycles:
        growth = memory_growth(cases, cycles) / 1e6
        parts.append(f"Memory grows by {growth:.2f} MB over {cycles:,} compile-and-drop cycles.")
    return "\n\n".join(parts)


def main(package: str, *names: str) -> None:
    start = perf_counter()
    importlib.import_module(package)
    times = [perf_counter() - start]
    times += [first_call(package, case) for case in CASES if case.name in names]
    print(json.dumps(times))


if __name__ == "__main__":
    main(*sys.argv[1:])
