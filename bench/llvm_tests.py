"""Compares what Terna and LLVM transform in a folder of LLVM's own test files.

The folder's expected.tsv says, for each function and each of five behaviours, whether LLVM
applies it. Every file also goes through all of Terna's passes, and LLVM verifies each output.
TERNA and OPT name the programs.
"""

import argparse
import csv
import os
import re
import shlex
import subprocess
import sys
from functools import cache
from pathlib import Path

TERNA = shlex.split(os.environ.get("TERNA", "terna"))
OPT = os.environ.get("OPT", "opt-22")
PASSES = {
    "a": "vectorize",
    "b": "select-to-branch",
    "c": "reuse-compare",
    "d": "sink-addresses",
    "e": "promote-extensions",
}
FLOAT_SUM = re.compile(
    r"(%[\w.]+) = phi (?:float|double).*?f(?:add|sub|mul) ([a-z ]+)[^\n]*\1\b", re.S
)


def bodies(module: str) -> dict[str, str]:
    """The text of each function."""
    pattern = r"^define [^@]*@([\w.$-]+)\(.*?^}"
    return {match[1]: match[0] for match in re.finditer(pattern, module, re.M | re.S)}


@cache
def optimise(path: Path, *options: str) -> tuple[dict[str, str], str]:
    """The functions after `terna opt`, and its remarks."""
    command = [*TERNA, "opt", str(path), "--target-cpu=x86-64-v3", "--remarks", *options]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode:
        sys.exit(result.stderr)
    verify = [OPT, "-passes=verify", "-disable-output"]
    check = subprocess.run(verify, input=result.stdout, capture_output=True, text=True, check=False)
    if check.returncode:
        sys.exit(f"{shlex.join(command)} wrote invalid IR:\n{check.stderr[:600]}")
    return bodies(result.stdout), result.stderr


def needs_reordering(body: str) -> bool:
    """Whether a loop sums floats with no leave to reorder, which only a forced width gives."""
    code = re.sub(r";.*", "", body)
    return any(not {"fast", "reassoc"} & set(m[2].split()) for m in FLOAT_SUM.finditer(code))


def compare(folder: Path, rows: list[dict[str, str]], name: str, force: bool) -> None:
    column, options = ("applied", ["--force"]) if force else ("applied_by_default", [])
    theirs, both, left_out, notes = 0, 0, 0, []
    for row in rows:
        path, function = folder / row["file"], row["function"]
        before = bodies(path.read_text())[function]
        after, remarks = optimise(path, f"--passes={name}", *options)
        by_terna, by_llvm = after[function] != before, row[column] == "yes"
        if by_llvm and not by_terna and name == "vectorize" and needs_reordering(before):
            left_out += 1
            continue
        theirs += by_llvm
        both += by_llvm and by_terna
        if by_llvm != by_terna:
            why = "; ".join(re.findall(rf"@{re.escape(function)}: (.*)", remarks))
            notes.append(f"    only {'LLVM ' if by_llvm else 'Terna'} {path.name} {function} {why}")
    extra = sum("only Terna" in note for note in notes)
    aside = f", leaving out {left_out} strict float sums" if left_out else ""
    print(f"{name}: {both} of LLVM's {theirs}{aside}, and {extra} more")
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
