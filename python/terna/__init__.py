"""An optimizing compiler for code full of conditionals.

`jit` compiles a plain Python loop over NumPy arrays to vector machine code, with plain Python's
answers. `simplify`, `prove` and `bounds` reason about integer and float expressions.
"""

from typing import TYPE_CHECKING as _TYPE_CHECKING

from ._errors import CompileError, ExpressionError
from ._hints import likely, unlikely, unpredictable
from ._kernel import Kernel, compile, jit
from ._terna import VERSION as _VERSION
from ._terna import Bounds, Explanation, Expr, Verdict, bounds, prove, simplify

__version__ = _VERSION

__all__ = [
    "Bounds",
    "CompileError",
    "Explanation",
    "Expr",
    "ExpressionError",
    "Kernel",
    "Verdict",
    "bounds",
    "compile",
    "jit",
    "likely",
    "prove",
    "simplify",
    "unlikely",
    "unpredictable",
]

if not _TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        fixes = {"njit": "; write terna.jit", "prange": "; write range"}
        raise AttributeError(f"module 'terna' has no attribute {name!r}{fixes.get(name, '')}")
