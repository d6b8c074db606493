"""Runs a function of LLVM IR before and after a change, on the same random arguments."""

import ctypes
import multiprocessing
import os
import re
import signal
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

CLANG = os.environ.get("CLANG", "clang-22")
TRIALS = 12
ELEMENTS = 1 << 17
DTYPES = {
    "i1": np.bool_,
    "i8": np.int8,
    "i16": np.int16,
    "i32": np.int32,
    "i64": np.int64,
    "float": np.float32,
    "double": np.float64,
}
# Every call's arrays are rows of this, so that two of them can be the ends of a range.
MEMORY = np.zeros((8, ELEMENTS * 8), np.uint8)
TYPE = r"\b(ptr|void|float|double|i\d+)\b"


def library(module: str, level: str) -> ctypes.CDLL | None:
    """The module as a shared library, unless it needs something from outside."""
    # Some tests read beyond their globals.
    room = rf"\1global [{ELEMENTS} x i64] zeroinitializer"
    module = re.sub(r"(?m)^(@\S+ = )(external|common) .*global .*$", room, module)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "module.so")
        flags = [level, "-w", "-march=native", "-fPIC", "-shared", "-lm", "-o", str(path)]
        command = [CLANG, "-x", "ir", "-", *flags]
        subprocess.run(command, input=module.encode(), capture_output=True, check=False)
        try:
            return ctypes.CDLL(str(path), mode=os.RTLD_LAZY)
        except OSError:
            return None


def outcome(code: ctypes.CDLL, name: str, body: str, seed: int) -> Iterator[bytes]:
    """The result of one call, and its arrays after it."""
    heading, parameters = re.split(r"@[\w.$-]+\(", body[: body.index("{")], maxsplit=1)
    rng = np.random.default_rng(seed)
    loaded = re.search(rf"load {TYPE}", body)
    dtype = DTYPES.get(loaded[1] if loaded else "", np.int64)
    # Few distinct values make ties. Flags that forbid NaN, -0 or wrapping are obeyed.
    pool = np.arange(-3.0, 9.0) + 0.5 if seed % 3 else np.arange(-500.0, 500.0) + 0.5
    if np.issubdtype(dtype, np.floating) and not re.search("fast|nnan|nsz|#", body) and seed % 2:
        pool = np.append(pool, [np.nan, 0.0, -0.0, np.inf])
    if "nuw i8" in body:
        pool = np.arange(50.0)
    MEMORY[:] = 0
    arrays: list[NDArray[Any]] = []
    arguments: list[Any] = []
    for kind in re.findall(TYPE, parameters):
        if kind == "ptr":
            arrays.append(MEMORY[len(arrays)].view(dtype)[:ELEMENTS])
            arrays[-1][:] = rng.choice(pool, ELEMENTS).astype(dtype)
            arguments.append(ctypes.c_void_p(arrays[-1][ELEMENTS // 2 :].ctypes.data))
        else:
            number = rng.integers(2 if kind == "i1" else 100 if kind == "i8" else 700)
            arguments.append(np.ctypeslib.as_ctypes_type(DTYPES[kind])(number))
    function, kind = code[name], re.findall(TYPE, heading)[-1]
    function.restype = np.ctypeslib.as_ctypes_type(DTYPES.get(kind, np.int64))
    result = function(*arguments)
    if kind == "i1":
        result = bool(result)
    # A sum that may be reordered is compared roughly.
    is_loose = isinstance(result, float) and re.search("fast|reassoc", body)
    yield b"" if kind == "void" else (f"{result:.3g}" if is_loose else repr(result)).encode()
    yield from (array.tobytes() for array in arrays)


def agree(before: ctypes.CDLL, after: ctypes.CDLL, name: str, body: str) -> bool | None:
    """Whether the two agree wherever the first one runs. Many tests are not meant to run."""
    context = multiprocessing.get_context("fork")
    verdict = context.Value("i", 0)

    def trials() -> None:
        os.close(2)  # the loader complains of each function that is only declared
        for seed in range(TRIALS):
            signal.alarm(2)
            expected = list(outcome(before, name, body, seed))
            verdict.value = -1
            if list(outcome(after, name, body, seed)) != expected:
                return
            verdict.value = 1

    child = context.Process(target=trials)
    child.start()
    child.join()
    return None if verdict.value == 0 else bool(verdict.value > 0)
