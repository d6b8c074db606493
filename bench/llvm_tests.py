"""Compares what Terna and LLVM transform in a folder of LLVM's own test files.

The folder's expected.tsv says, for each function and each of five behaviours, whether LLVM
applies it. Every file also goes through all of Terna's passes, and LLVM verifies each output.
A function that only Terna changes is run before and after, if it can be run.
TERNA, CLANG and OPT name the programs.
"""

import argparse
import csv
import os
import re
import shlex
import subprocess
import sys
from collections import Counter
from functools import cache
from pathlib import Path

import llvm_runs

TERNA = shlex.split(os.environ.get("TERNA", "terna"))
OPT = os.environ.get("OPT", "opt-22")
library = cache(llvm_runs.library)
PASSES = {
    "a": "vectorize",
    "b": "select-to-branch",
    "c": "reuse-compare",
    "d": "sink-addresses",
    "e": "promote-extensions",
}


@cache
def bodies(module: str) -> dict[str, str]:
    """The text of each function."""
    pattern = r"^define [^@]*@([\w.$-]+)\(.*?^}"
    return {match[1]: match[0] for match in re.finditer(pattern, module, re.M | re.S)}


@cache
def optimise(path: Path, *options: str) -> tuple[str, str]:
    """The module after `terna opt`, and its remarks."""
    command = [*TERNA, "opt", str(path), "--target-cpu=x86-64-v3", "--remarks", *options]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode:
        sys.exit(result.stderr)
    verify = [OPT, "-passes=verify", "-disable-output"]
    check = subprocess.run(verify, input=result.stdout, capture_output=True, text=True, check=False)
    if check.returncode:
        sys.exit(f"{shlex.join(command)} wrote invalid IR:\n{check.stderr[:600]}")
    return result.stdout, result.stderr


def run_both(original: str, changed: str, function: str) -> str:
    # Unoptimised code gives the plainest meaning to an overflow that the IR leaves undefined.
    before, after = library(original, "-O0"), library(changed, "-O1")
    verdict = (
        before and after and llvm_runs.agree(before, after, function, bodies(original)[function])
    )
    return (
        "cannot be run" if verdict is None else "runs the same" if verdict else "RUNS DIFFERENTLY"
    )


def compare(folder: Path, rows: list[dict[str, str]], name: str, force: bool) -> None:
    column, options = ("applied", ["--force"]) if force else ("applied_by_default", [])
    theirs, both, notes, extras = 0, 0, [], Counter[str]()
    for row in rows:
        path, function = folder / row["file"], row["function"]
        original = path.read_text()
        changed, remarks = optimise(path, f"--passes={name}", *options)
        by_terna = bodies(changed)[function] != bodies(original)[function]
        by_llvm = row[column] == "yes"
        theirs += by_llvm
        both += by_llvm and by_terna
        why = "; ".join(re.findall(rf"@{re.escape(function)}: (.*)", remarks))
        if by_llvm and not by_terna:
            notes.append(f"    only LLVM  {path.name} {function}: {why}")
        elif by_terna and not by_llvm:
            verdict = run_both(original, changed, function)
            extras[verdict] += 1
            notes.append(f"    only Terna {path.name} {function}: {verdict}. {why}")
    print(f"{name}: {both} of LLVM's {theirs}, and {extras.total()} more {dict(extras)}")
    print(*sorted(notes), sep="\n", end="\n" if notes else "")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--unforced", action="store_true", help="let both cost models decide")
    arguments = parser.parse_args()
    files = sorted(arguments.folder.rglob("*.ll"))
    for path in files:
        optimise(path, "--passes=all", "--force", "--rewrite-all")
    print(f"{len(files)} files go through every pass and verify")
    with (arguments.folder / "expected.tsv").open(newline="") as table:
        rows = [row for row in csv.DictReader(table, delimiter="\t") if row["method"] != "llc-cmov"]
    for behaviour, name in PASSES.items():
        chosen = [row for row in rows if row["behaviour"] == behaviour]
        compare(arguments.folder, chosen, name, force=not arguments.unforced)


if __name__ == "__main__":
    main()
