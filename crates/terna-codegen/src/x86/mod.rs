//! The x86-64 back end, for AVX2 and AVX-512.
//!
//! [`select`] turns the IR into a [`machine`] function on virtual registers, regalloc2 gives
//! them real ones, [`emit`] encodes each block, and [`assemble`] joins the blocks with jumps.

mod assemble;
mod condition;
mod edges;
mod emit;
mod forms;
mod machine;
mod placement;
mod registers;
mod select;

use terna_ir::{Function, Isa, Target};

use crate::Error;
use crate::code::Image;
use crate::layout::Layout;

/// Whether the CPU and the operating system support all that this back end uses for `isa`.
pub fn cpu_has(isa: Isa) -> bool {
    macro_rules! has {
        ($($feature:tt)*) => { $(std::arch::is_x86_feature_detected!($feature))&&* };
    }
    has!("avx2" "bmi1" "bmi2" "lzcnt" "popcnt")
        && (isa == Isa::Avx2
            || has!("avx512f" "avx512bw" "avx512cd" "avx512dq" "avx512vl")
                && has!("avx512vbmi" "avx512vbmi2" "avx512bitalg" "avx512vpopcntdq"))
}

pub fn compile(function: &Function, target: &Target) -> Result<Image, Error> {
    let function = edges::split_edges(function);
    let layout = Layout::new(&function);
    let machine = select::select(&function, &layout, target)?;
    let allocation = registers::allocate(&machine, target)?;
    emit::emit(machine, &allocation)
}
