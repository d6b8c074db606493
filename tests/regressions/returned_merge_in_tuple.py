# Seed 2451, crash with {'backend': 'interpreter', 'skip': every pass}, placed at start:
# thread '<unnamed>' (1550) panicked at crates/terna/src/kernel/mod.rs:124:9:
# assertion `left == right` failed: fn kernel(v0: ptr, v1: ptr, v2: i64 in [0, 72057594037927936], v3: i64, v4: f64, v5: i64) {
#     v6: i64 = mul v2, 8:i64
#     v7: ptr = buffer v1, 0:i64, v6
#     jump -> b1
# b1:
#     jump -> b2(0:i64, 0:i64)
# b2(v8: i64, v9: i64):
#     v10: bool = lt v9, v5
#     branch v10 -> b3, b7
# b3:
#     v11: bool = ne v4, 0.0:f64
#     branch v11 -> b4, b5
# b4:
#     v12: i64 = index.0 v9, v2
#     v13: i64 = mul v12, 8:i64
#     v14: ptr = offset v7, v13
#     v15: f64 = load v14
#     v16: f64 = to_float v8
#     v17: bool = lt v15, v16
#     v18: i32 = select v17, 0:i32, 1:i32
#     v19: bool = eq v18, 0:i32
#     v20: i32 = select v19, 0:i32, 1:i32
#     jump -> b6
# b5:
#     jump -> b6
# b6:
#     return 0:i64, v18, v8, v15, 1:i64, 1:i64, v9
# b7:
#     return 1:i64
# }
#
#   left: Err(VerifyError { block: 6, message: "an operand of the exit is not defined on every path" })
#  right: Ok(())
# stack backtrace:
#    0: __rustc::rust_begin_unwind
#    1: core::panicking::panic_fmt
#    2: core::panicking::assert_failed_inner
#    3: core::panicking::assert_failed
#    4: terna::kernel::Unit::of
#    5: terna::kernel::Kernel::compile
#    6: _terna::host::Program::translate
#    7: _terna::dispatch::Dispatcher::compile
#    8: _terna::dispatch::Dispatcher::__pymethod___call____
#    9: pyo3::impl_::trampoline::ternaryfunc
#   10: _PyObject_Call
#              at /tmp/python-build.20260509073455.222/Python-3.11.7/Objects/call.c:343:19
#   11: _PyObject_Cal
import math
from math import inf, nan

import numpy as np

import terna


def kernel(b1, t5, n):
    best2 = 0
    tag3 = 1
    total7 = 1
    for i in range(n):
        if t5:
            best2 = max(b1[i], best2)
        at11 = i
        return (best2, tag3, total7, at11)


def arguments():
    m0 = np.array([], np.float64)
    return (
        np.ndarray((0,), np.float64, m0, 0, (0,)),
        85.0,
        0,
    )
