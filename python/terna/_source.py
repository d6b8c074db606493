"""Finds a function's text, and checks that the text still is the function.

A file can change after it is imported. So text counts only if it compiles to the very code
object that the function runs.
"""

import __future__

import ast
import linecache
import sys
from collections.abc import Iterator
from contextlib import suppress
from operator import itemgetter
from types import CodeType, FunctionType, ModuleType
from typing import NamedTuple
from weakref import WeakKeyDictionary

from ._errors import CompileError

# The global that holds the lines of a module which has no file.
LINES = "__terna_lines__"
CO_NESTED = 0x10

# For each file, the lines that last matched a function. They outlast edits of the file.
_matched: dict[str, list[str]] = {}


class Source(NamedTuple):
    """The text of one function, with its decorators, and where it stands."""

    text: str
    path: str
    first_line: int


_found: WeakKeyDictionary[FunctionType, tuple[CodeType, Source]] = WeakKeyDictionary()


def of(function: FunctionType) -> Source:
    """The function's source, or a CompileError that says why there is none."""
    code, source = _found.get(function, (None, None))
    if source is None or code is not function.__code__:
        remember(function, source := _find(function))
    return source


def remember(function: FunctionType, source: Source) -> None:
    """Records the source from which a function was just made."""
    _found[function] = function.__code__, source


def _find(function: FunctionType) -> Source:
    code, path = function.__code__, function.__code__.co_filename
    if code.co_name == "<lambda>":
        raise CompileError(f"{path}:{code.co_firstlineno}: a lambda cannot be compiled; use `def`")
    has_text = False
    for lines in _versions(function):
        has_text = True
        if source := _match(function, lines):
            if LINES not in function.__globals__:
                _matched[path] = lines
            return source
    if has_text:
        raise CompileError(
            f"{path} has changed since `{code.co_name}` was defined, so its text is no longer "
            "that function; reload the module, or restart Python"
        )
    raise CompileError(
        f"Python has no source for `{code.co_name}`, which was defined in {path}; "
        "define it in a file or a notebook, or pass its text to terna.compile"
    )


def code_of(source: Source, free_names: tuple[str, ...] = (), flags: int = 0) -> CodeType:
    """Compiles a module that holds just this function, at its own line and column."""
    enclosure = f"def _({', '.join(free_names)}):" if flags & CO_NESTED else "if 1:"
    head = f"{enclosure}\n" if source.text[0] in " \t" else ""
    padding = "\n" * (source.first_line - 1 - bool(head))
    return _compile(padding + head + source.text, source.path, flags)


def nested_code(code: CodeType) -> Iterator[CodeType]:
    """The code of every function that is defined in `code`, outermost first."""
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield constant
            yield from nested_code(constant)


def _versions(function: FunctionType) -> Iterator[list[str]]:
    """The texts that the function's file is known to have had, cheapest first."""
    path, names = function.__code__.co_filename, function.__globals__
    if LINES in names:
        yield names[LINES]
    if path in _matched:
        yield _matched[path]
    if cached := linecache.getlines(path, names):
        yield cached
    linecache.checkcache(path)
    if (current := linecache.getlines(path, names)) and current is not cached:
        yield current


def _match(function: FunctionType, lines: list[str]) -> Source | None:
    """The function's source, if these lines have it."""
    code = function.__code__
    for text in _cuts(lines, code):
        source = Source(text, code.co_filename, code.co_firstlineno)
        try:
            modules = _compilations(function, source, lines)
            return source if any(code in nested_code(module) for module in modules) else None
        except SyntaxError:
            continue  # the cut fell inside brackets, a string or the decorators
    return None


def _cuts(lines: list[str], code: CodeType) -> Iterator[str]:
    """The texts that start at the function, hold all its instructions, and end at its margin."""
    start = code.co_firstlineno - 1
    least = max(filter(None, map(itemgetter(2), code.co_lines())))
    if least > len(lines):
        return
    margin = len(lines[start]) - len(lines[start].lstrip())
    for end in range(least, len(lines)):
        rest = lines[end].lstrip()
        if rest and rest[0] != "#" and len(lines[end]) - len(rest) <= margin:
            yield "".join(lines[start:end]).rstrip() + "\n"
    yield "".join(lines[start:]).rstrip() + "\n"


def _compile(text: str | ast.Module, path: str, flags: int) -> CodeType:
    future = flags & __future__.annotations.compiler_flag
    code: CodeType = compile(text, path, "exec", future, dont_inherit=True)
    return code


def _compilations(function: FunctionType, source: Source, lines: list[str]) -> Iterator[CodeType]:
    """The ways in which Python may have compiled the function, cheapest first."""
    code, names = function.__code__, function.__globals__
    # `np.f(x)` has other bytecode if the module imports `np`, unless it is a notebook's cell.
    modules = [name for name in code.co_names if isinstance(names.get(name), ModuleType)]
    imports = "".join(f"import {name}\n" for name in modules if name.isidentifier())
    for ending in dict.fromkeys([imports, ""]):
        yield code_of(Source(source.text + ending, *source[1:]), code.co_freevars, code.co_flags)
    with suppress(SyntaxError):
        yield _compile("".join(lines), source.path, code.co_flags)
        if "@pytest_ar" in names:
            tree = _with_pytest_assertions("".join(lines), function)
            yield _compile(tree, source.path, code.co_flags)


def _with_pytest_assertions(text: str, function: FunctionType) -> ast.Module:
    tree, path = ast.parse(text), function.__code__.co_filename
    config = getattr(function.__globals__.get("__loader__"), "config", None)
    sys.modules["_pytest.assertion.rewrite"].rewrite_asserts(tree, text.encode(), path, config)
    return tree
