"""An optimizing compiler for code full of conditionals.

`jit` compiles a plain Python loop over NumPy arrays to vector machine code, with plain Python's
answers. `simplify`, `prove` and `bounds` reason about integer and float expressions.
"""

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
