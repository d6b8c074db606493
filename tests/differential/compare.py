"""Runs a program on CPython and on each build of it by Terna, and finds the first difference."""

import mmap
import os
import pickle
import re
import signal
import traceback
import warnings
from collections import Counter
from dataclasses import dataclass, field

import numpy as np

import terna
from terna import _terna

from . import arguments, model

CPU_SECONDS = 10
PASSES = list(dict.fromkeys(_terna.pass_names()))
UNOPTIMISED = {"backend": "interpreter", "skip": PASSES}


@dataclass(frozen=True)
class Outcome:
    """All that a call did. Floats are held as text or bytes, with every NaN alike."""

    result: object
    memory: tuple

    def untyped(self):
        """The same, but for the types of the numbers returned."""

        def strip(value):
            if isinstance(value, Number):
                return value.exact
            return tuple(map(strip, value)) if isinstance(value, tuple) else value

        return Outcome(strip(self.result), self.memory)

    def difference(self, expected):
        if self.result != expected.result:
            return f"gives {self.result}, not {expected.result}"[:600]
        for number, (got, want) in enumerate(zip(self.memory, expected.memory, strict=True)):
            if got != want:
                a, b = (np.frombuffer(data, dtype) for dtype, data in (got, want))
                k = next(k for k in range(a.size) if a[k].tobytes() != b[k].tobytes())
                return f"leaves m{number}[{k}] = {a[k]}, not {b[k]}"
        return None


@dataclass(frozen=True)
class Number:
    type: str
    exact: str

    def __repr__(self):
        return f"{self.type}({self.exact})"


def contents(array):
    if array.dtype.kind == "f":
        array = np.where(array != array, np.nan, array)
    return array.dtype.name, array.tobytes()


def frozen(value):
    if isinstance(value, tuple):
        return tuple(map(frozen, value))
    if isinstance(value, np.ndarray):
        return value.shape, *contents(value)
    if isinstance(value, int | float | np.generic):
        is_whole = np.isfinite(float(value)) and value == int(value) and str(value) != "-0.0"
        name = f"np.{value.dtype}" if isinstance(value, np.generic) else type(value).__name__
        return Number(name, str(int(value) if is_whole else float(value)))
    return value


def observe(function, args, placement="end"):
    """Calls the function on copies of the arguments that lie against guard pages."""
    buffers = enumerate(arguments.buffers(args))
    copies = [arguments.guarded_copy(buffer, number, placement) for number, buffer in buffers]
    try:
        result = frozen(function(*arguments.moved(args, copies)))
    except terna.CompileError:
        raise
    except Exception as error:
        result = "TypeError" if isinstance(error, TypeError) else type(error).__name__
    return Outcome(result, tuple(map(contents, copies)))


@dataclass(frozen=True)
class Failure:
    """`kind` is mismatch, crash or refusal. `settings` are those of the build at fault."""

    kind: str
    detail: str
    settings: dict
    call: int
    placement: str

    def __str__(self):
        settings = str(self.settings).replace(str(PASSES), "every pass")
        return f"{self.kind} with {settings}, placed at {self.placement}:\n{self.detail}"


@dataclass
class Report:
    failure: Failure | None = None
    counts: Counter = field(default_factory=Counter)


def builds(rng):
    """Settings that cover every back end, and the passes on, off and forced."""
    backends = _terna.backend_names()
    return [
        UNOPTIMISED | {"exact_merges": True},
        {"exact_merges": True},
        {"backend": "interpreter", "force": True},
        *({"backend": name} for name in backends if name != "interpreter"),
        {"backend": rng.choice(backends), "force": True},
        {"backend": rng.choice(backends), "skip": rng.sample(PASSES, min(1, len(PASSES)))},
        {"backend": rng.choice(backends), "skip": [p for p in PASSES if rng.random() < 0.5]},
    ]


def coverage(kernel, args):
    """The passes that changed the kernel, and the vectoriser's verdicts."""
    explanation = kernel.explain(*args)
    reached = {f"pass {name}" for name in explanation.passes}
    for _, verdict in explanation.remarks:
        if schemes := re.match(r"vectorised \((.*);", verdict):
            reached |= {"vectorised", *(f"scheme {name}" for name in schemes[1].split(", "))}
    return reached


def check(program, all_settings, placements, progress):
    """Compares each build with CPython. `progress` is told of each call before it is made.

    Where paths merge, a constant may take another type, and the model does not follow that. So
    builds with `exact_merges` answer to CPython, and the rest to the unoptimised interpreter.
    """
    report = Report()
    oracle = model.load(program.source)
    function = terna.compile(program.source, "kernel").py_func
    reference = terna.Kernel(function, **UNOPTIMISED)
    kernels = [terna.Kernel(function, **settings) for settings in all_settings]

    def run(kernel, settings):
        progress(Failure("crash", "", settings, number, placement))
        report.counts["runs"] += 1
        try:
            return observe(kernel, args, placement)
        except terna.CompileError as error:
            report.failure = Failure("refusal", str(error), settings, number, placement)

    for number, (args, placement) in enumerate(zip(program.calls, placements, strict=False)):
        try:
            expected = observe(oracle, args)
        except model.Unspecified:
            report.counts["calls with no single right outcome"] += 1
            continue
        report.counts[
            "calls that raise" if type(expected.result) is str else "calls that return"
        ] += 1
        if not (merged := run(reference, UNOPTIMISED)):
            return report
        if merged.untyped() != expected.untyped():
            report.counts["calls that the rule for merges changes"] += 1
        for kernel, settings in zip(kernels, all_settings, strict=True):
            outcome = run(kernel, settings)
            if outcome and (
                detail := outcome.difference(expected if "exact_merges" in settings else merged)
            ):
                report.failure = Failure("mismatch", detail, settings, number, placement)
                return report
        if number == 0 and len(kernels) > 1:
            report.counts.update(coverage(terna.Kernel(function), args))
    return report


def isolated(program, all_settings, placements):
    """`check` in a child process, so that a crash or a hang is one more kind of failure."""
    with mmap.mmap(-1, 1 << 16) as page, warnings.catch_warnings(action="ignore"):

        def send(message):
            page.seek(0)
            pickle.dump(message, page)

        send(Failure("crash", "", {}, 0, "end"))
        errors, child_errors = os.pipe()
        if not (child := os.fork()):
            try:
                os.dup2(child_errors, 2)
                signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS)
                send(check(program, all_settings, placements, send))
            except BaseException:
                os.write(2, traceback.format_exc(-3).encode())
            finally:
                os._exit(0)
        os.close(child_errors)
        with open(errors, errors="replace") as stream:
            output = stream.read().strip()
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        message = pickle.loads(page)
    if isinstance(message, Report):
        return message
    cause = {0: "", -signal.SIGPROF: "hang"}.get(status, f"status {status}")
    detail = "\n".join(filter(None, [cause, output]))[:1500]
    return Report(Failure("crash", detail, message.settings, message.call, message.placement))
