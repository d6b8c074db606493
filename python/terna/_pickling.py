"""The stored form of a kernel: source and options, and never machine code.

A pickle calls `restore(version, functions, options)`. In version 1, `functions` lists the kernel's
function and then those that it reaches, each as a dictionary:

    text, path, first_line   its source
    defaults, kwdefaults     its default values, as references
    names                    its globals and closure variables, as references

A reference is ("module", a library's name), ("function", a place in the list), ("value", any
object) or ("namespace", references by name). The last holds those attributes of a module or a class
that the function names, since another process may have bound them otherwise.
"""

import dis
import importlib
import pickle
from types import CodeType, FunctionType, ModuleType, SimpleNamespace
from typing import Any

from . import _objects, _source
from ._kernel import Kernel

VERSION = 1

Reference = tuple[str, Any]


def reduce(function: FunctionType, options: dict[str, Any]) -> tuple[Any, ...]:
    """What `Kernel.__reduce__` returns."""
    functions = [function]

    def refer(value: object, attributes: tuple[str, ...]) -> Reference:
        if isinstance(value, ModuleType) and value.__name__ in _objects.LIBRARIES:
            return "module", value.__name__
        if _objects.library_name(value):
            return "value", value
        if callee := _objects.plain_function(value):
            if callee not in functions:
                functions.append(callee)
            return "function", functions.index(callee)
        if _objects.is_namespace(value):
            return "namespace", {
                name: refer(getattr(value, name), attributes[:place] + attributes[place + 1 :])
                for place, name in enumerate(attributes)
                if hasattr(value, name)
            }
        return "value", value

    records = []
    for each in functions:  # grows as callees are met
        source = _source.of(each)
        code = _code(source)
        attributes = _operands(code, "LOAD_ATTR", "LOAD_METHOD")
        names = _objects.free_values(each, _operands(code, "LOAD_GLOBAL"))
        keywords = each.__kwdefaults__ or {}
        records.append(
            {
                **source._asdict(),
                "defaults": [refer(value, attributes) for value in each.__defaults__ or ()],
                "kwdefaults": {k: refer(value, attributes) for k, value in keywords.items()},
                "names": {k: refer(value, attributes) for k, value in names.items()},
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
        if kind == "namespace":
            return SimpleNamespace(**{name: resolve(each) for name, each in value.items()})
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


def _operands(code: CodeType, *opnames: str) -> tuple[str, ...]:
    """The distinct names that these instructions read."""
    parts = (code, *_source.nested_code(code))
    instructions = (op for part in parts for op in dis.get_instructions(part))
    return tuple(dict.fromkeys(op.argval for op in instructions if op.opname in opnames))
