"""`jit`, `compile`, and the kernels that they make."""

import builtins
import io
import math
import sys
from collections.abc import Callable
from functools import update_wrapper
from types import CodeType, FunctionType, MethodType
from typing import TYPE_CHECKING, Any, Generic, ParamSpec, Self, TypeVar, Unpack, overload

import numpy as np

from . import _objects, _options, _source
from ._errors import CompileError
from ._options import Options
from ._terna import Dispatcher, Settings

P = ParamSpec("P")
R = TypeVar("R")

CO_VARARGS, CO_VARKEYWORDS = 0x4, 0x8


class Kernel(Dispatcher, Generic[P, R]):
    """A Python function that is compiled when it is first called with each set of types.

    Make one with `terna.jit` or `terna.compile`. It may be called from many threads, and pickled.
    """

    __module__ = "terna"
    __name__: str
    __qualname__: str
    _binder: tuple[object, CodeType, FunctionType] | None = None

    def __new__(cls, function: FunctionType, **settings: Any) -> Self:
        code = function.__code__
        if code.co_flags & (CO_VARARGS | CO_VARKEYWORDS):
            raise CompileError(
                f"{code.co_filename}:{code.co_firstlineno}: {code.co_name}() cannot have "
                "*args or **kwargs; name each parameter, or pass a tuple"
            )
        arity = None if code.co_kwonlyargcount else code.co_argcount
        return super().__new__(cls, function, Settings(**settings), arity)

    def __init__(self, function: FunctionType, **settings: Any) -> None:
        _source.of(function)  # before the file can change
        _objects.read_callees(function)
        update_wrapper(self, function, updated=())
        self._settings = settings

    if TYPE_CHECKING:

        def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R: ...

    @property
    def _bind(self) -> Callable[..., tuple[object, ...]]:
        """A function with the same parameters that returns them. It is its own default values.

        Python then binds keywords, at its own speed and with its own error messages.
        """
        function = self.py_func
        code, defaults, keywords = function.__code__, function.__defaults__, function.__kwdefaults__
        shape = id(code), defaults and len(defaults), keywords and [*keywords]
        if self._binder and self._binder[0] == shape:
            return self._binder[2]
        names = ", ".join(code.co_varnames[: code.co_argcount + code.co_kwonlyargcount])
        bind: FunctionType = eval(f"lambda {names}: ({names and names + ','})", {})
        bind.__code__ = bind.__code__.replace(
            co_argcount=code.co_argcount,
            co_posonlyargcount=code.co_posonlyargcount,
            co_kwonlyargcount=code.co_kwonlyargcount,
        )
        bind.__qualname__ = function.__qualname__
        bind.__defaults__ = (bind,) * len(function.__defaults__ or ())
        bind.__kwdefaults__ = dict.fromkeys(function.__kwdefaults__ or (), bind)
        self._binder = shape, code, bind
        return bind

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else MethodType(self, instance)

    def __reduce__(self) -> tuple[Any, ...]:
        from . import _pickling

        return _pickling.reduce(self.py_func, self._settings)

    def __repr__(self) -> str:
        return f"<terna.Kernel {self.__qualname__}>"


@overload
def jit(function: Callable[P, R], /, **options: Unpack[Options]) -> Kernel[P, R]: ...
@overload
def jit(**options: Unpack[Options]) -> Callable[[Callable[P, R]], Kernel[P, R]]: ...
def jit(function: object = None, /, **options: Unpack[Options]) -> object:
    """Compiles a function over NumPy arrays and numbers. Use it as `@jit` or `@jit(...)`.

    The kernel gives what the plain function gives, with checked indices, except that integer
    arithmetic is done in 64 bits. What cannot be compiled raises `CompileError`.

    Args:
        nogil: Release the GIL while the kernel runs.
        fastmath: Let float sums and products be reordered, so that they run in vectors.
    """
    _options.check(options)
    if function is None:
        return lambda function: jit(function, **options)
    if isinstance(function, Kernel):
        function = function.py_func
    if isinstance(function, FunctionType):
        return Kernel(function, **options)
    if hasattr(function, "py_func"):
        raise CompileError("this function is already compiled by numba; pass its .py_func")
    if isinstance(function, str | list | tuple) or type(function).__module__.startswith("numba"):
        raise CompileError(
            "remove the signature: types come from the arguments of each call "
            "(to compile a function's text, use terna.compile)"
        )
    raise CompileError(f"terna.jit takes a function that was made by `def`, not {function!r}")


def compile(source: str, name: str | None = None, **options: Unpack[Options]) -> Kernel[..., Any]:
    """Compiles a function from the text of a module, with the options of `jit`.

    The text is run as `exec` would run it, to make its imports, constants and functions. `math`,
    `np` and `terna` are already imported.

    Args:
        source: Python source, which may be indented.
        name: The function to compile. By default it is the last that the text defines.
    """
    _options.check(options)
    if not isinstance(source, str):
        raise CompileError(f"terna.compile takes text, not {source!r}; for a function, use jit")
    names = _run_module(source)
    functions = {
        key: function
        for key, value in names.items()
        if (function := _objects.plain_function(value)) and function.__globals__ is names
    }
    if not functions:
        raise CompileError("the text defines no function")
    name = name or max(functions, key=lambda key: functions[key].__code__.co_firstlineno)
    if name not in functions:
        raise CompileError(f"the text has no function `{name}`, only {', '.join(functions)}")
    chosen = names[name]
    return chosen if isinstance(chosen, Kernel) and not options else jit(chosen, **options)


def _run_module(source: str) -> dict[str, Any]:
    import textwrap

    text = textwrap.dedent(io.StringIO(source.removeprefix("\ufeff"), newline=None).read())
    lines = io.StringIO(text).readlines()
    try:
        code = builtins.compile(text, "<text>", "exec", dont_inherit=True)
    except SyntaxError as error:
        import traceback

        raise CompileError("".join(traceback.format_exception_only(error)).strip()) from None
    except (ValueError, RecursionError, MemoryError) as error:
        raise CompileError(
            f"Python cannot parse the text: {error or 'it nests too deeply'}"
        ) from None
    names = {"__name__": "<text>", "math": math, "np": np, "terna": sys.modules["terna"]}
    names[_source.LINES] = lines
    exec(code, names)
    return names
