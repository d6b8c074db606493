"""Runs a long campaign: `python -m differential loops --count 50000`, from tests/."""

import argparse
import math
import sys
import time
from pathlib import Path

from .campaign import GENERATORS, Campaign, shrunk, symptom


def main():
    parser = argparse.ArgumentParser(prog="python -m differential", description=__doc__)
    parser.add_argument("generator", choices=GENERATORS)
    parser.add_argument("--seed", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=1000, help="how many kernels")
    parser.add_argument("--minutes", type=float, default=math.inf, help="stop after this long")
    parser.add_argument("--shrink", type=int, default=3, help="cases to shrink for each symptom")
    parser.add_argument("--refusals", action="store_true", help="shrink refused kernels too")
    parser.add_argument("--save", type=Path, help="a folder for the shrunk cases")
    options = parser.parse_args()

    campaign, has_failed = Campaign(options.generator), False
    deadline = time.monotonic() + 60 * options.minutes
    for seed in range(options.seed, options.seed + options.count):
        if time.monotonic() > deadline:
            break
        program, failure = campaign.check(seed)
        if not failure or (failure.kind == "refusal" and not options.refusals):
            continue
        has_failed = True
        if campaign.counts[symptom(failure)] <= options.shrink:
            text = f"# Seed {seed}, {shrunk(program, failure).removeprefix('# ')}"
            print(text, flush=True)
            if options.save:
                (options.save / f"{options.generator}_{seed}.py").write_text(text)
    print(campaign.summary())
    return int(has_failed)


if __name__ == "__main__":
    sys.exit(main())
