"""Makes a failing program small, a step at a time, for as long as it still fails."""

import ast
import copy
import warnings

import numpy as np

from . import arguments
from .writing import PRELUDE, Program


def simpler_nodes(node):
    """What might stand in for a node. For a statement, that is a list of statements."""
    if isinstance(node, ast.stmt):
        yield []
        if isinstance(node, ast.If | ast.For | ast.While):
            yield node.body
            yield node.orelse
    elif isinstance(node, ast.expr) and not isinstance(node, ast.Name | ast.Attribute):
        operands = node.args if isinstance(node, ast.Call) else ast.iter_child_nodes(node)
        yield from (operand for operand in operands if isinstance(operand, ast.expr))
        if not isinstance(node, ast.Constant):
            yield from map(ast.Constant, (0, 1))


def simpler_trees(node):
    """Copies of the tree with one node made simpler, the outermost first."""

    def with_field(name, value):
        changed = copy.copy(node)
        setattr(changed, name, value)
        return changed

    for alternatives in (simpler_nodes, simpler_trees):
        for name, field in ast.iter_fields(node):
            if isinstance(field, ast.AST):
                yield from (with_field(name, new) for new in alternatives(field))
            elif isinstance(field, list):
                for k, child in enumerate(field):
                    for new in alternatives(child) if isinstance(child, ast.AST) else ():
                        middle = new if isinstance(new, list) else [new]
                        yield with_field(name, field[:k] + middle + field[k + 1 :])


def simpler_sources(program):
    for tree in simpler_trees(ast.parse(program.source.removeprefix(PRELUDE))):
        source = PRELUDE + ast.unparse(tree) + "\n"
        try:
            with warnings.catch_warnings(action="error"):
                compile(source, "", "exec")
        except SyntaxError:
            continue
        yield Program(source, program.calls)


def without_unused_parameters(program):
    tree = ast.parse(program.source.removeprefix(PRELUDE))
    kernel = tree.body[-1]
    used = {node.id for node in ast.walk(kernel) if isinstance(node, ast.Name)}
    kept = [k for k, parameter in enumerate(kernel.args.args) if parameter.arg in used]
    if len(kept) < len(kernel.args.args):
        kernel.args.args = [kernel.args.args[k] for k in kept]
        calls = [tuple(args[k] for k in kept) for args in program.calls]
        yield Program(PRELUDE + ast.unparse(tree) + "\n", calls)


def simpler_arguments(args):
    """Shorter arrays, plainer layouts, and more zeros. A last argument `n` shrinks with them."""
    arrays = {k: x for k, x in enumerate(args) if isinstance(x, np.ndarray)}

    def replaced(changes):
        return tuple(changes.get(k, x) for k, x in enumerate(args))

    longest = max(map(len, arrays.values()), default=0)
    for cut in (longest >> shift for shift in range(1, longest.bit_length())):
        count = {len(args) - 1: max(args[-1] - cut, 0)} if type(args[-1]) is int else {}
        for part in (slice(cut, None), slice(None, -cut)):
            yield replaced({k: x[part] for k, x in arrays.items()} | count)
    for k, x in arrays.items():
        if not x.flags.c_contiguous or arguments.buffer_of(x).size != x.size:
            yield replaced({k: x.copy()})
    buffers = [buffer.ravel("K") for buffer in arguments.buffers(args)]
    for k, buffer in enumerate(buffers):
        for parts in (1, 2, 4, 16):
            for part in np.array_split(np.arange(buffer.size), parts):
                if buffer[part].any():
                    cleared = buffer.copy()
                    cleared[part] = 0
                    yield arguments.moved(args, [*buffers[:k], cleared, *buffers[k + 1 :]])


def simpler_calls(program):
    return (Program(program.source, [args]) for args in simpler_arguments(program.calls[0]))


def shrink(program, fails):
    """Shrinks a program of one call."""
    is_shrinking = True
    while is_shrinking:
        is_shrinking = False
        for candidates in (simpler_calls, simpler_sources, without_unused_parameters):
            # Each search resumes where the last succeeded, so that a pass is linear.
            tried = 0
            while True:
                rest = enumerate(list(candidates(program))[tried:], tried)
                found = next(((k, smaller) for k, smaller in rest if fails(smaller)), None)
                if not found:
                    break
                (tried, program), is_shrinking = found, True
    return program
