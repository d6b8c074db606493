"""Checks a run of seeds, and shrinks what fails."""

import random
import re
from collections import Counter
from dataclasses import dataclass, field
from itertools import cycle

from . import any_kernel, arguments, changing_types, compare, select_loop
from .shrink import shrink
from .writing import Program

GENERATORS = {
    "kernels": any_kernel.generate,
    "loops": select_loop.generate,
    "types": changing_types.generate,
}


def symptom(failure):
    """What must stay the same as a failure shrinks."""
    headline = "" if failure.kind == "mismatch" else " ".join(failure.detail.splitlines()[:1])
    return f"{failure.kind} {re.sub(r'`[^`]*`|[0-9]+', '_', headline)}".strip()


def shrunk(program, failure):
    """The text of a small module that fails in the same way, fit for tests/regressions."""

    def fails(candidate):
        nonlocal failure
        again = compare.isolated(candidate, [failure.settings], [failure.placement]).failure
        is_same = bool(again) and symptom(again) == symptom(failure)
        failure = again if is_same else failure
        return is_same

    small = shrink(Program(program.source, [program.calls[failure.call]]), fails)
    head = "".join(f"# {line}\n" for line in str(failure).splitlines())
    return f"{head}{small.source}\n\n{arguments.source_of(small.calls[0])}"


@dataclass
class Campaign:
    """Counts what generated programs reach, and keeps those that fail."""

    generator: str
    counts: Counter = field(default_factory=Counter)

    def program(self, seed):
        return GENERATORS[self.generator](random.Random(f"{self.generator} {seed}"))

    def check(self, seed):
        """The program of this seed, and its first failure or refusal if it has one."""
        program, rng = self.program(seed), random.Random(seed)
        placements = cycle(rng.sample(arguments.PLACEMENTS, len(arguments.PLACEMENTS)))
        report = compare.isolated(program, compare.builds(rng), placements)
        self.counts += report.counts + Counter(kernels=1)
        if report.failure:
            self.counts[symptom(report.failure)] += 1
        return program, report.failure

    def summary(self):
        return "\n".join(f"{count:9,} {what}" for what, count in sorted(self.counts.items()))
