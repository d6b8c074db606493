"""What Python's objects are to a kernel. The native part asks these questions as it compiles."""

import builtins
import math
import sys
from collections.abc import Iterable
from contextlib import suppress
from types import FunctionType, ModuleType, SimpleNamespace
from typing import Any, cast

import numpy as np

from . import _hints, _source
from ._errors import CompileError
from ._terna import Definition, Dispatcher

LIBRARIES = {"builtins": builtins, "math": math, "numpy": np, "terna": _hints}
MAX_DIMENSIONS = 8

# What to pass in place of an array or a scalar whose dtype is of this kind.
DTYPE_FIXES = {
    "f": "convert it with .astype(np.float32) or .astype(np.float64)",
    "c": "pass its .real and .imag",
    "M": "pass its .view(np.int64)",
    "m": "pass its .view(np.int64)",
    "S": "pass its .view(np.uint8)",
    "U": "pass its .view(np.uint32)",
    "V": "pass each field as an array of its own",
}


def definition(function: FunctionType) -> Definition:
    """The function's parsed source."""
    return Definition(*_source.of(function))


def library_name(value: object) -> str | None:
    """The name by which the front end knows a member of builtins, math, NumPy or Terna."""
    if isinstance(value, type) and value.__module__ == "numpy" and issubclass(value, np.longlong):
        return "numpy.int64"
    name = getattr(value, "__name__", "") if callable(value) else ""
    if name and (random := sys.modules.get("numpy.random")) and vars(random).get(name) is value:
        return f"numpy.random.{name}"
    # A function that was patched into a library is not the library's.
    home = value.__module__ or "" if isinstance(value, FunctionType) else None
    for library, module in LIBRARIES.items():
        if vars(module).get(name) is value and (home is None or home.startswith(library)):
            return f"{library}.{name}"
    return None


def plain_function(value: object) -> FunctionType | None:
    """The Python function that a call of `value` amounts to."""
    value = value.py_func if isinstance(value, Dispatcher) else value
    is_library = isinstance(value, FunctionType) and _package(value) in ("numpy", "numba")
    return value if isinstance(value, FunctionType) and not is_library else None


def is_namespace(value: object) -> bool:
    """Whether the attributes of `value` may be read as constants."""
    if isinstance(value, type) and issubclass(value, BaseException):
        return False
    is_record = hasattr(type(value), "__dataclass_fields__") or hasattr(type(value), "_fields")
    is_container = isinstance(value, ModuleType | SimpleNamespace | type) or is_record
    return is_container and _package(value) != "numba"


def places(scope: object, name: str) -> list[tuple[object, str]]:
    """Where a function's free name, or a namespace's attribute, may be: items or attributes."""
    if isinstance(scope, FunctionType):
        cells = dict(zip(scope.__code__.co_freevars, scope.__closure__ or (), strict=True))
        if name in cells:
            return [(cells[name], "cell_contents")]
        return [(scope.__globals__, name), (cast(Any, scope).__builtins__, name)]
    return [(vars(scope) if type(scope) is ModuleType and name in vars(scope) else scope, name)]


def free_values(function: FunctionType, names: Iterable[str]) -> dict[str, object]:
    """The values of those names that are bound closure variables or globals."""
    values = {}
    for name in names:
        owner, key = places(function, name)[0]
        with suppress(KeyError, ValueError):
            values[name] = owner[key] if isinstance(owner, dict) else getattr(owner, key)
    return values


def read_callees(function: FunctionType) -> None:
    """Reads the source of what the function may call, before their files can change."""
    functions = [function]
    for each in functions:  # grows as callees are met
        code = each.__code__
        scopes = [each.__globals__]
        for scope in scopes:
            for value in map(scope.get, code.co_names):
                if type(value) is ModuleType and value.__name__ not in LIBRARIES:
                    scopes += [] if any(vars(value) is s for s in scopes) else [vars(value)]
                elif (
                    type(value) is FunctionType and value not in functions and plain_function(value)
                ):
                    with suppress(CompileError):
                        _source.of(value)
                        functions.append(value)


def describe(value: object) -> str:
    """Names something that a kernel cannot use, and the way out."""
    what, fix = _diagnose(value)
    return f"{what} (outside the kernel, {fix})" if fix else what


def refusal(function: FunctionType, place: int, value: object) -> str:
    """The message for a value in the argument at this place."""
    code = function.__code__
    what, fix = _diagnose(value)
    fix = fix or "a kernel takes NumPy arrays, numbers, tuples of them, None, dtypes and strings"
    return f"{code.co_name}() cannot take {what} for `{code.co_varnames[place]}`; {fix}"


def _package(value: object) -> str:
    return str(getattr(value, "__module__", "")).partition(".")[0]


def _diagnose(value: Any) -> tuple[str, str]:
    kind = type(value)
    name = kind.__name__ if _package(kind) == "builtins" else f"{_package(kind)}.{kind.__name__}"
    what = f"{'an' if name[0] in 'aeiou' else 'a'} {name}"
    if isinstance(value, np.ndarray):
        return _diagnose_array(value, what)
    if isinstance(value, np.generic):
        return what, DTYPE_FIXES.get(value.dtype.kind, "")
    if kind is int:
        if 0 <= value < 2**64:
            return "a Python int beyond int64", "pass it as np.uint64(...)"
        return "a Python int beyond 64 bits", "pass it as a float"
    if isinstance(value, int | float):
        return what, f"convert it with {'int' if isinstance(value, int) else 'float'}(...)"
    if isinstance(value, tuple) and kind is not tuple:
        return f"a named tuple ({kind.__name__})", "pass its fields, or tuple(...)"
    if isinstance(value, tuple):
        return "a tuple that is nested so deeply", "flatten it"
    if isinstance(value, bytes | bytearray):
        return what, "wrap it with np.frombuffer(..., np.uint8)"
    if _package(kind) == "numba" or _package(value) == "numba":
        return _diagnose_numba(value)
    if hasattr(kind, "to_numpy"):
        return what, "pass its .to_numpy()"
    if isinstance(value, list):
        return what, "convert it with np.asarray(...) or tuple(...)"
    if isinstance(value, range | memoryview) or hasattr(kind, "__array__"):
        return what, "convert it with np.asarray(...)"
    if callable(value) and hasattr(value, "__name__"):
        return f"the {'class' if isinstance(value, type) else 'function'} {value.__name__}", ""
    return what, ""


def _diagnose_array(array: np.ndarray[Any, Any], what: str) -> tuple[str, str]:
    masked = sys.modules.get("numpy.ma")
    if masked and isinstance(array, masked.MaskedArray):
        return "a masked array", "pass its .filled(value), or its .data and np.ma.getmaskarray(...)"
    if type(array) not in (np.ndarray, np.memmap):
        return f"{what}, a subclass of ndarray,", "convert it with np.asarray(...)"
    if not array.dtype.isnative:
        fix = 'convert it with a.astype(a.dtype.newbyteorder("="))'
        return f"an array in non-native byte order ({array.dtype.str})", fix
    if array.ndim == 0:
        return "a 0-dimensional array", "pass the scalar a[()], or a.reshape(1)"
    if array.ndim > MAX_DIMENSIONS:
        return f"an array of {array.ndim} dimensions", f"reshape it to at most {MAX_DIMENSIONS}"
    fix = DTYPE_FIXES.get(array.dtype.kind, "convert it to a numeric dtype with .astype")
    return f"an array of {array.dtype}", fix


def _diagnose_numba(value: Any) -> tuple[str, str]:
    if hasattr(value, "py_func"):
        return "a numba function", "decorate it with terna.jit, or not at all"
    if getattr(value, "__name__", "") == "prange":
        return "numba's prange", "write range, and run the kernel on threads with nogil=True"
    return "a part of numba", "use NumPy's types and arrays"
