"""The stored form of a kernel: source and options, and never machine code.

A pickle calls `restore(version, functions, options)`. In version 1, `functions` lists the kernel's
function and then those that it reaches, each as a dictionary:

    text, path, first_line   its source
    defaults, kwdefaults     its default values, as references
    names                    its globals and closure variables, as references

A reference is ("module", name), ("function", place in the list) or ("value", any object).
"""

import dis
import importlib
import pickle
from types import CodeType, FunctionType, ModuleType
from typing import Any

from . import _objects, _source
from ._kernel import Kernel

VERSION = 1

Reference = tuple[str, Any]


def reduce(function: FunctionType, options: dict[str, Any]) -> tuple[Any, ...]:
    """What `Kernel.__reduce__` returns."""
    functions = [function]

    def refer(value: object) -> Reference:
        if isinstance(value, ModuleType):
            return "module", value.__name__
        if _objects.library_name(value) or not (callee := _objects.plain_function(value)):
            return "value", value
        if callee not in functions:
            functions.append(callee)
        return "function", functions.index(callee)

    records = []
    for each in functions:  # grows as callees are met
        source = _source.of(each)
        records.append(
            {
                **source._asdict(),
                "defaults": [refer(value) for value in each.__defaults__ or ()],
                "kwdefaults": {k: refer(value) for k, value in (each.__kwdefaults__ or {}).items()},
                "names": {k: refer(value) for k, value in _free_values(each, source).items()},
            }
        )
    return restore, (VERSION, records, options)


def restore(version: int, *state: Any) -> Kernel[..., Any]:
    """Rebuilds a kernel. Stored pickles name this function."""
    if version != VERSION:
        raise pickle.UnpicklingError(
            f"this kernel was pickled in format {version}, and this version of Terna reads "
            f"format {VERSION}; upgrade Terna"
        )
    records, options = state
    sources = [_source.Source(r["text"], r["path"], r["first_line"]) for r in records]
    functions = [FunctionType(_code(source), {"__name__": "<pickled>"}) for source in sources]

    def resolve(reference: Reference) -> Any:
        kind, value = reference
        if kind == "module":
            return importlib.import_module(value)
        return functions[value] if kind == "function" else value

    for function, source, record in zip(functions, sources, records, strict=True):
        function.__globals__.update({k: resolve(value) for k, value in record["names"].items()})
        function.__defaults__ = tuple(map(resolve, record["defaults"])) or None
        function.__kwdefaults__ = {k: resolve(v) for k, v in record["kwdefaults"].items()} or None
        _source.remember(function, source)
    return Kernel(functions[0], **options)


def _code(source: _source.Source) -> CodeType:
    """The function's code with every free name a global, made without running its decorators."""
    candidates = _source.nested_code(_source.code_of(source))
    return next(
        code for code in candidates if code.co_name[0] != "<" and code.co_name != "__annotate__"
    )


def _free_values(function: FunctionType, source: _source.Source) -> dict[str, object]:
    code = _code(source)
    values = {}
    for part in (code, *_source.nested_code(code)):
        for name in (op.argval for op in dis.get_instructions(part) if op.opname == "LOAD_GLOBAL"):
            owner, key = _objects.places(function, name)[0]
            try:
                values[name] = owner[key] if isinstance(owner, dict) else getattr(owner, key)
            except (KeyError, ValueError):
                continue  # a builtin, or not yet bound
    return values
