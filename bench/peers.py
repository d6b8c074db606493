"""The contenders: each turns a case into something that runs it."""

import ctypes
import os
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path
from time import perf_counter_ns
from typing import Any

import idioms
import numpy as np
from cases import Args, Case

HERE = Path(__file__).resolve().parent
CLANG = os.environ.get("CLANG") or shutil.which("clang-22") or "clang"
PROFDATA = os.environ.get("PROFDATA", "llvm-profdata-22")
TRAINING_SEED = 1 << 20
NATIVE = ("-O3", "-march=native")
STRICT = (*NATIVE, "-ffp-contract=off")  # both compilers would otherwise fuse a * b + c
COMPILERS = {
    "clang": (CLANG, *STRICT),
    "gcc": (os.environ.get("GCC", "gcc"), *STRICT),
    "fastmath": (CLANG, *NATIVE, "-ffast-math"),
    "keep-cmov": (CLANG, *STRICT, "-mllvm", "-x86-cmov-converter=false"),
    "terna-cc": (*shlex.split(os.environ.get("TERNA", "terna")), "cc", *STRICT),
}

Stopwatch = Callable[[], int]


class Runner:
    """A kernel that is called from Python."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function

    def __call__(self, *args: Any) -> Any:
        return self.function(*args)

    def stopwatch(self, calls: Sequence[Args]) -> Stopwatch:
        """A closure that makes these calls and returns the nanoseconds that they took."""
        function = self.function

        def run() -> int:
            start = perf_counter_ns()
            for args in calls:
                function(*args)
            return perf_counter_ns() - start

        return run


class CRunner(Runner):
    """A C kernel, called with the arguments of its Python twin."""

    def __call__(self, *args: Any) -> Any:
        return self.function(*map(to_c, args))

    def stopwatch(self, calls: Sequence[Args]) -> Stopwatch:
        timer = library((CLANG, "-O2"), "timer").nanoseconds
        timer.restype = ctypes.c_int64
        packed = b"".join(map(registers, calls))
        return partial(timer, self.function, packed, ctypes.c_int64(len(calls)))


def to_c(x: Any) -> Any:
    if isinstance(x, np.ndarray):
        return ctypes.c_void_p(x.ctypes.data)
    return np.ctypeslib.as_ctypes_type(np.asarray(x).dtype)(x)


def registers(args: Args) -> bytes:
    """The arguments as a `struct call` of timer.c."""
    integers, floats = b"", b""
    for x in args:
        if isinstance(x, float | np.floating):
            floats += np.asarray(x).tobytes().ljust(8, b"\0")
        else:
            integers += np.int64(x.ctypes.data if isinstance(x, np.ndarray) else x).tobytes()
    return integers.ljust(48, b"\0") + floats.ljust(32, b"\0")


@cache
def library(command: tuple[str, ...], stem: str) -> ctypes.CDLL:
    """Links without start files, so that -ffast-math cannot switch on flush-to-zero."""
    with tempfile.TemporaryDirectory() as folder:
        code, shared = Path(folder, "code.o"), Path(folder, "code.so")
        subprocess.run([*command, "-w", "-fPIC", "-c", HERE / f"{stem}.c", "-o", code], check=True)
        subprocess.run([CLANG, "-shared", "-nostartfiles", code, "-lm", "-o", shared], check=True)
        return ctypes.CDLL(str(shared))


def with_compiler(command: tuple[str, ...], case: Case, pattern: str, n: int) -> Runner:
    function = library(command, case.suite)[case.function.__name__]
    function.restype = case.result and np.ctypeslib.as_ctypes_type(case.result)
    return CRunner(function)


def with_pgo(case: Case, pattern: str, n: int) -> Runner:
    """Clang, guided by a profile of the data that `with_tuned_terna` is tuned on."""
    with tempfile.TemporaryDirectory() as folder:
        shared, raw, profile = (Path(folder, name) for name in ("code.so", "raw", "profile"))
        sources = [HERE / f"{case.suite}.c", HERE / "profile.c"]
        flags = ["-w", "-fPIC", "-shared", "-fprofile-generate", "-lm"]
        subprocess.run([*COMPILERS["clang"], *sources, *flags, "-o", shared], check=True)
        training = ctypes.CDLL(str(shared))
        CRunner(training[case.function.__name__])(*case.args(n, pattern, TRAINING_SEED))
        training.save_profile(bytes(raw))
        subprocess.run([PROFDATA, "merge", raw, "-o", profile], check=True)
        return with_compiler((*COMPILERS["clang"], f"-fprofile-use={profile}"), case, pattern, n)


def with_terna(case: Case, pattern: str, n: int) -> Runner:
    import terna

    return Runner(terna.jit(case.function))


def with_tuned_terna(case: Case, pattern: str, n: int) -> Runner:
    """Tuned on data of the same pattern, from a seed that is never timed."""
    import terna

    kernel = terna.jit(case.function)
    kernel.tune(*case.args(n, pattern, TRAINING_SEED))
    return Runner(kernel)


@cache
def numba_function(function: Callable[..., Any]) -> Any:
    import numba

    return numba.njit(function)


def with_numba(case: Case, pattern: str, n: int) -> Runner:
    return Runner(numba_function(case.function))


def with_numpy(case: Case, pattern: str, n: int) -> Runner | None:
    idiom = idioms.NUMPY.get(case.function.__name__)
    return Runner(idiom) if idiom else None


PEERS: dict[str, Callable[[Case, str, int], Runner | None]] = {
    "terna": with_terna,
    "tuned": with_tuned_terna,
    **{name: partial(with_compiler, command) for name, command in COMPILERS.items()},
    "pgo": with_pgo,
    "numba": with_numba,
    "numpy": with_numpy,
}
