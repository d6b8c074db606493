"""Arguments for generated kernels: awkward values, awkward layouts, and guarded memory.

An array argument is a view of a one-dimensional buffer, which other arguments may share.
"""

import ctypes
import math
import mmap
from functools import cache

import numpy as np

SIGNED = ["int8", "int16", "int32", "int64"]
UNSIGNED = ["uint8", "uint16", "uint32", "uint64"]
FLOATS = ["float32", "float64"]
PLACEMENTS = ["start", "end", "unaligned"]


def special_values(dtype):
    if dtype in FLOATS:
        limits = np.finfo(dtype)
        finite = [0.0, -0.0, 1.0, -1.0, 0.5, limits.max, limits.min, limits.smallest_subnormal]
        return np.array([np.nan, np.inf, -np.inf, *finite, 2.0**24, 2.0**31], dtype)
    limits = np.iinfo(dtype)
    middle = (limits.max + limits.min) // 2
    near = [limits.min, limits.min + 1, limits.max - 1, limits.max, middle, middle + 1]
    return np.array([0, 1, *near], dtype)


def values(rng, dtype, n):
    """n values: tied or spread, in some order, and mixed with special ones."""
    source = np.random.default_rng(rng.getrandbits(32))
    if dtype == "bool":
        return source.random(n) < rng.choice([0, 0.02, 0.5, 0.5, 0.98, 1])
    spread = rng.choice([1, 3, 10, 100, 100, None, None])
    if spread:
        data = source.integers(0 if dtype in UNSIGNED else -spread, spread + 1, n).astype(dtype)
    elif dtype in FLOATS:
        data = (source.standard_normal(n) * rng.choice([1, 1, 100, 1e9])).astype(dtype)
    else:
        data = source.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, n, dtype, endpoint=True)
    order = rng.choice(["random", "random", "random", "sorted", "trend", "flat"])
    if order in ("sorted", "trend"):
        noise = source.random(n) * (40 if order == "trend" else 0)
        data = np.sort(data)[np.argsort(np.arange(n) + noise)][:: rng.choice([1, -1])].copy()
    elif order == "flat" and n:
        data[source.random(n) > 2 / n] = data[0]
    share = rng.choice([0, 0, 0, 2 / max(n, 1), 0.1, 1])
    specials = special_values(dtype)
    pool = specials[3:5] if rng.random() < 0.2 else source.choice(specials, rng.randint(1, 4))
    chosen = source.random(n) < share
    data[chosen] = source.choice(pool, chosen.sum())
    return data


def scalar(rng, kind):
    """A value of a NumPy type, or of Python's "int" or "float"."""
    if kind == "int":
        return int(values(rng, rng.choice(["int8", "int8", "int32", "int64"]), 1)[0])
    if kind == "float":
        return float(values(rng, "float64", 1)[0])
    return values(rng, kind, 1)[0]


def array(rng, dtype, shape, layout="C"):
    """A new array. A buffer holds the array and nothing else, unless the layout has gaps."""
    size = math.prod(shape)
    match layout:
        case "F":
            return values(rng, dtype, size).reshape(shape[::-1]).T
        case "reversed":
            return values(rng, dtype, size).reshape(shape)[..., ::-1]
        case "strided":
            step = rng.choice([2, 3, -2])
            return values(rng, dtype, size * abs(step))[::step].reshape(shape)
        case "padded":
            padded = (*shape[:-1], shape[-1] + 2)
            return values(rng, dtype, math.prod(padded)).reshape(padded)[..., 1:-1]
        case "broadcast":
            return np.broadcast_to(
                values(rng, dtype, math.prod(shape[1:])).reshape(shape[1:]), shape
            )
    return values(rng, dtype, size).reshape(shape)


def overlapped(rng, args):
    """The arguments with two arrays of one type made to share memory, if there are two."""
    places = [k for k, x in enumerate(args) if isinstance(x, np.ndarray) and x.size]
    pairs = [(j, k) for j in places for k in places if j != k and args[j].dtype == args[k].dtype]
    if not pairs:
        return args
    j, k = rng.choice(pairs)
    a, b = args[j], args[k]
    shift = rng.choice([0, 0, 1, 1, 2, 3, 7, 8, 31, 32, 33, a.size - 1, a.size, a.size // 2])
    buffer = values(rng, a.dtype.name, max(a.size, shift + b.size))
    shared = {
        j: buffer[: a.size].reshape(a.shape),
        k: buffer[shift : shift + b.size][:: rng.choice([1, 1, 1, -1])].reshape(b.shape),
    }
    return tuple(shared.get(place, x) for place, x in enumerate(args))


def buffer_of(view):
    while isinstance(view.base, np.ndarray):
        view = view.base
    return view


def buffers(args):
    """The distinct buffers behind the arguments."""
    owners = [buffer_of(x) for x in args if isinstance(x, np.ndarray)]
    return list({id(buffer): buffer for buffer in owners}.values())


def offset(view):
    return view.ctypes.data - buffer_of(view).ctypes.data if view.size else 0


def moved(args, copies):
    """The same views of `copies`, which stand for `buffers(args)`."""
    copy_of = {id(buffer): copy for buffer, copy in zip(buffers(args), copies, strict=True)}

    def move(x):
        view = np.ndarray(x.shape, x.dtype, copy_of[id(buffer_of(x))], offset(x), x.strides)
        view.flags.writeable = x.flags.writeable
        return view

    return tuple(move(x) if isinstance(x, np.ndarray) else x for x in args)


ARENA_BYTES = 1 << 20


@cache
def arena(number):
    """Memory with an unreadable megabyte on each side. It is private to a process that forks."""
    whole = np.frombuffer(mmap.mmap(-1, 3 * ARENA_BYTES, mmap.MAP_PRIVATE), np.uint8)
    for guard in (0, 2 * ARENA_BYTES):
        address = ctypes.c_void_p(whole.ctypes.data + guard)
        assert ctypes.CDLL(None).mprotect(address, ctypes.c_size_t(ARENA_BYTES), 0) == 0
    return whole[ARENA_BYTES : 2 * ARENA_BYTES]


def guarded_copy(buffer, number, placement):
    """A copy that touches a guard page, or nearly does if it is unaligned."""
    last = ARENA_BYTES - buffer.nbytes
    start = {"start": 0, "end": last, "unaligned": last - 1}[placement]
    copy = arena(number)[start : start + buffer.nbytes].view(buffer.dtype)
    copy[:] = buffer.ravel("K")
    return copy


def source_of(args):
    """The text of a function `arguments` that makes these arguments."""
    names = {id(buffer): f"m{number}" for number, buffer in enumerate(buffers(args))}

    def spell(x):
        if not isinstance(x, np.ndarray):
            return f"np.{x.dtype}({x.item()!r})" if isinstance(x, np.generic) else repr(x)
        buffer = buffer_of(x)
        text = name = names[id(buffer)]
        if (x.shape, x.strides) != ((buffer.size,), (x.itemsize,)):
            text = f"np.ndarray({x.shape}, np.{x.dtype}, {name}, {offset(x)}, {x.strides})"
        return text if x.flags.writeable else f"np.broadcast_to({text}, {x.shape})"

    lines = [
        f"{names[id(buffer)]} = np.array({buffer.ravel('K').tolist()}, np.{buffer.dtype})"
        for buffer in buffers(args)
    ]
    lines.append(f"return ({''.join(f'{spell(x)}, ' for x in args)})")
    return "def arguments():\n" + "".join(f"    {line}\n" for line in lines)
