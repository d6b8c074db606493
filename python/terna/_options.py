"""The options of `jit`, and what to tell someone who passes numba's."""

from collections.abc import Mapping
from typing import TypedDict

from ._errors import CompileError


class Options(TypedDict, total=False):
    """What `jit` and `compile` accept."""

    nogil: bool
    fastmath: bool


NUMBA_OPTIONS = {
    "nopython": "Terna always compiles the whole function",
    "forceobj": "Terna has no object mode, so leave such a function undecorated",
    "looplift": "Terna has no object mode, so put the loop in a function of its own",
    "cache": "Terna compiles in about a millisecond and needs no cache",
    "parallel": "write range for prange, and call the kernel from threads with nogil=True",
    "boundscheck": "indices are always checked",
    "error_model": "division by zero raises for integers and Python floats, as in plain Python",
    "inline": "calls are always inlined",
    "forceinline": "calls are always inlined",
    "locals": "give a variable a type with a cast, such as np.float32(0)",
    "debug": "use .explain(...) to see what was done, and .py_func to step through the function",
    "signature": "types come from the arguments of each call",
    "signature_or_function": "types come from the arguments of each call",
}


def check(options: Mapping[str, object]) -> None:
    """Raises a CompileError unless these are `Options`."""
    for name, value in options.items():
        if name in NUMBA_OPTIONS:
            raise CompileError(f"remove numba's option `{name}`: {NUMBA_OPTIONS[name]}")
        if name not in Options.__annotations__:
            raise CompileError(f"there is no option `{name}`; the options are nogil and fastmath")
        if not isinstance(value, bool):
            raise CompileError(f"the option `{name}` is True or False, not {value!r}")
