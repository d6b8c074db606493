"""Compares Terna's simplifier and prover with Halide's, in size and in speed, on one core.

    pip install halide==21.0.0
    python bench/expressions/compare.py [CORPUS.tsv]... [--prove QUERIES.tsv]... [--fast-math]

A corpus has an expression in its first column. A file of queries also has z3's verdict in its
second. The default, pipelines.tsv, is what Halide simplifies while it compiles some pipelines.
"""

import argparse
import importlib.util
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import score

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent

# The programs take turns, so that a busy moment slows each alike.
ROUNDS = 7


def run(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, cwd=ROOT).stdout


def cargo_build(*target: str) -> Path:
    messages = run(
        "cargo", "build", "--release", "--message-format=json-render-diagnostics", *target
    )
    built = (json.loads(line).get("executable") for line in messages.splitlines())
    return Path([path for path in built if path][-1])


def build_halide_peer() -> Path:
    spec = importlib.util.find_spec("halide")
    if spec is None or spec.origin is None:
        sys.exit("error: Halide is missing; run: pip install halide==21.0.0")
    wheel, source = Path(spec.origin).parent, HERE / "halide_peer.cpp"
    library = wheel / "lib64" if (wheel / "lib64").is_dir() else wheel / "lib"
    peer = ROOT / "target" / "halide_peer"
    if not peer.exists() or peer.stat().st_mtime < source.stat().st_mtime:
        peer.parent.mkdir(exist_ok=True)
        linking = [f"-L{library}", "-lHalide", f"-Wl,-rpath,{library}"]
        run("c++", "-std=c++17", "-O2", "-isystem", wheel / "include", source, *linking, "-o", peer)
    return peer


def fastest(timers: Sequence[Callable[[], int]]) -> list[int]:
    rounds = [[timer() for timer in timers] for _ in range(ROUNDS)]
    return [min(times) for times in zip(*rounds, strict=True)]


class Comparison:
    def __init__(self, inputs: Path) -> None:
        self.inputs = inputs
        self.terna = cargo_build("--package", "terna-cli")
        self.library = cargo_build("--package", "terna-expr", "--bench", "corpus")
        self.halide = build_halide_peer()

    def load(self, corpus: Path) -> list[list[str]]:
        rows = [line.split("\t") for line in corpus.read_text(encoding="utf-8").splitlines()]
        self.inputs.write_text("".join(row[0] + "\n" for row in rows), encoding="utf-8")
        print(f"{corpus.name}: {len(rows)} cases")
        return rows

    def time_process(self, command: str) -> int:
        start = time.perf_counter_ns()
        run(self.terna, command, "--file", self.inputs)
        return time.perf_counter_ns() - start

    def report_speed(self, command: str, halide_mode: str, count: int) -> None:
        halide, library, process = fastest(
            [
                lambda: int(
                    json.loads(run(self.halide, halide_mode, self.inputs, "3"))["total_ns"]
                ),
                lambda: int(run(self.library, command, self.inputs, "3")),
                lambda: self.time_process(command),
            ]
        )
        print(f"  Halide's {halide_mode}: {halide / count / 1000:.2f} us a case")
        for name, taken in [("library", library), ("whole process", process)]:
            print(f"  Terna's {name}: {taken / count / 1000:.2f} us, {halide / taken:.2f}x as fast")

    def simplify(self, corpus: Path, options: Sequence[str]) -> int:
        """Prints sizes and speeds, and gives the number of wrong results."""
        rows = self.load(corpus)
        ours = run(self.terna, "simplify", "--file", self.inputs, *options).splitlines()
        theirs = [
            line.split("\t")[1] for line in run(self.halide, "print", self.inputs).splitlines()
        ]
        size = halide_size = larger = wrong = 0
        for row, result, reference in zip(rows, ours, theirs, strict=True):
            graph = score.Graph()
            before, after, halide = (graph.parse(text) for text in (row[0], result, reference))
            size, halide_size = size + graph.size(after), halide_size + graph.size(halide)
            larger += graph.size(after) > graph.size(halide)
            if score.agree(graph, before, after) is False:
                wrong += 1
                print(f"  wrong: {row[0]}  ->  {result}")
        print(f"  size: {size / halide_size:.3f} of Halide's, {larger / len(rows):.2%} larger")
        print(f"  wrong results: {wrong}")
        self.report_speed("simplify", "simplify", len(rows))
        return wrong

    def prove(self, corpus: Path) -> int:
        """Prints how many queries are decided and how fast, and gives the number of wrong ones."""
        expected = [row[1] for row in self.load(corpus)]
        ours = [
            line.split()[0] for line in run(self.terna, "prove", "--file", self.inputs).splitlines()
        ]
        theirs = run(self.halide, "decide", self.inputs).split()
        for name, verdicts in [("Terna", ours), ("Halide", theirs)]:
            settled = [
                got for got, want in zip(verdicts, expected, strict=True) if want != "contingent"
            ]
            shares = [1 - part.count("unknown") / len(part) for part in (verdicts, settled)]
            print(
                f"  decided by {name}: {shares[0]:.2%}, and {shares[1]:.2%} of the true and false"
            )
        wrong = sum(got not in (want, "unknown") for got, want in zip(ours, expected, strict=True))
        print(f"  verdicts against z3's: {wrong}")
        self.report_speed("prove", "can_prove", len(expected))
        return wrong


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("corpora", nargs="*", type=Path, default=[HERE / "pipelines.tsv"])
    parser.add_argument("--prove", action="append", type=Path, default=[])
    parser.add_argument(
        "--fast-math", action="store_true", help="size results as Halide treats floats"
    )
    arguments = parser.parse_args()
    sys.setrecursionlimit(100_000)
    with tempfile.TemporaryDirectory() as directory:
        comparison = Comparison(Path(directory) / "inputs.txt")
        if sys.platform == "linux":
            os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
        options = ["--fast-math"] if arguments.fast_math else []
        wrong = sum(comparison.simplify(corpus, options) for corpus in arguments.corpora)
        wrong += sum(comparison.prove(corpus) for corpus in arguments.prove)
    return int(wrong > 0)


if __name__ == "__main__":
    sys.exit(main())
