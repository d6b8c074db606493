"""Times Terna beside its peers, prints the tables and draws the chart.

    taskset -c 1 python bench/run.py --chart chart.svg
    python bench/run.py 'argm*' --sizes 16384 --patterns random --peers terna,clang

The first peer is the subject and the second the baseline. "best" is the fastest of clang, gcc,
numba and NumPy on each kernel. TERNA_BACKEND chooses Terna's back end.
"""

import argparse
import json
import sys
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from fnmatch import fnmatch
from pathlib import Path

import costs
import report
import speed
from cases import CASES, Case
from peers import PEERS


def words(text: str) -> list[str]:
    return text.split(",")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("names", nargs="*", default=["*"], help="kernels to run, with wildcards")
    add("--suites", type=words, default="kernels,varied", help="default: %(default)s")
    add("--groups", default="RESB", help="Recurrences, Element-wise, Scalar, Branch-free")
    add("--sizes", type=words, default="16384,16777216", help="default: %(default)s")
    add("--patterns", type=words, default="random,sorted,trend,coin", help="default: %(default)s")
    add("--peers", type=words, default="terna,clang,numba,gcc,numpy", help=", ".join(PEERS))
    add("--only", choices=["speed", "costs"], help="costs: first call, later calls, import, size")
    add("--cycles", type=int, default=100_000, help="compile-and-drop cycles, for memory")
    add("--chart", type=Path, help="draw the chart in this .svg or .png file")
    add("--json", type=Path, help="write the times to this file")
    options = parser.parse_args()
    if unknown := set(options.peers) - set(PEERS):
        parser.error(f"unknown peer {unknown.pop()}; choose from {', '.join(PEERS)}")
    if options.chart and len(options.peers) < 2:
        parser.error("a chart needs two peers")
    return options


def time_case(
    case: Case, n: int, patterns: Sequence[str], peers: Sequence[str]
) -> Iterator[report.Row]:
    size = min(n, case.max_n)
    for number, pattern in enumerate(patterns):
        runners = {peer: runner for peer in peers if (runner := PEERS[peer](case, pattern, size))}
        wrong = speed.disagreeing(case, runners) if number == 0 else set()
        if wrong - {"numba"}:
            sys.exit(f"{case.name}: {' and '.join(sorted(wrong))} and plain Python disagree")
        if wrong:
            print(f"{case.name}: numba and plain Python disagree", file=sys.stderr)
        times = speed.measure(case, runners, size, pattern)
        yield report.Row(case.name, case.suite, case.group, pattern, n, times)


def time_cases(cases: Sequence[Case], options: argparse.Namespace) -> list[report.Row]:
    rows, times = [], report.Times(options.peers)
    for n in map(int, options.sizes):
        print(f"### {n:,} elements, ns per element\n\n{times.header}")
        for case in cases:
            known = case.patterns if n <= 1 << 16 else case.patterns[:2]
            patterns = [pattern for pattern in known if pattern in options.patterns]
            for row in time_case(case, n, patterns, options.peers):
                print(times.line(row), flush=True)
                rows.append(row)
        print()
    return rows


def main() -> None:
    options = parse_arguments()
    cases = [
        case
        for case in CASES
        if case.suite in options.suites
        and case.group in options.groups
        and any(fnmatch(case.name, name) for name in options.names)
    ]
    if not cases:
        sys.exit("no kernel matches")
    if options.only != "costs":
        rows = time_cases(cases, options)
        if len(options.peers) > 1:
            print(f"### Geometric means\n\n{report.summary(rows, options.peers)}\n")
        if options.json:
            options.json.write_text(json.dumps([asdict(row) for row in rows], indent=1))
        if options.chart and rows:
            report.draw(rows, options.peers, options.chart)
    packages = [peer for peer in options.peers if peer in costs.DISTRIBUTIONS]
    if options.only != "speed" and packages:
        print(f"### Costs\n\n{costs.report(cases, packages, options.cycles)}")


if __name__ == "__main__":
    main()
