//! The routines that compiled code calls.

#![allow(unsafe_code)]

use std::alloc::{self, Layout};
use std::sync::{PoisonError, RwLock};

use terna_expr::{Math, Routine};
use terna_ir::Service;

/// What every allocation is aligned to: a cache line, and the widest vector.
const ALIGNMENT: usize = 64;

/// Up to this size, zeroing by hand is faster: glibc's `calloc` passes over its per-thread cache.
const SMALL: usize = 1024;

/// Stands just before each allocation, and says how to free it.
struct Header {
    start: *mut u8,
    layout: Layout,
}

static INTERRUPT_HOOK: RwLock<fn() -> bool> = RwLock::new(|| false);

/// Sets, for the whole process, what answers [`Service::Interrupted`]. It must not panic.
pub fn set_interrupt_hook(hook: fn() -> bool) {
    *INTERRUPT_HOOK.write().unwrap_or_else(PoisonError::into_inner) = hook;
}

/// Frees memory that compiled code got from [`Service::Allocate`] or [`Service::AllocateZeroed`].
///
/// # Safety
///
/// The address must be 0, or one that those services gave and that is not yet freed.
pub unsafe extern "C" fn release(address: u64) {
    if address != 0 {
        // SAFETY: `allocate` wrote the header there, with what the allocator needs.
        unsafe {
            let header = (address as *const Header).sub(1).read();
            alloc::dealloc(header.start, header.layout);
        }
    }
}

extern "C" fn allocate<const ZEROED: bool>(bytes: u64) -> u64 {
    // Aligning by hand lets the allocator hand out fresh zero pages without writing to them.
    let size = (bytes as usize).saturating_add(size_of::<Header>() + ALIGNMENT);
    let Ok(layout) = Layout::from_size_align(size, align_of::<Header>()) else { return 0 };
    let is_zeroed = ZEROED && size > SMALL;
    // SAFETY: The size is not zero.
    let start =
        unsafe { if is_zeroed { alloc::alloc_zeroed(layout) } else { alloc::alloc(layout) } };
    if start.is_null() {
        return 0;
    }
    let address = (start as usize + size_of::<Header>()).next_multiple_of(ALIGNMENT);
    // SAFETY: The allocation has room for the header, the padding and the bytes asked for.
    unsafe {
        (address as *mut Header).sub(1).write(Header { start, layout });
        if ZEROED && !is_zeroed {
            (address as *mut u8).write_bytes(0, bytes as usize);
        }
    }
    address as u64
}

extern "C" fn interrupted() -> u64 {
    let hook = *INTERRUPT_HOOK.read().unwrap_or_else(PoisonError::into_inner);
    hook().into()
}

/// The address of a service's routine, which takes and gives 64-bit integers.
pub fn service_address(service: Service) -> u64 {
    (match service {
        Service::Allocate => allocate::<false> as *const (),
        Service::AllocateZeroed => allocate::<true> as *const (),
        Service::Release => release as *const (),
        Service::Interrupted => interrupted as *const (),
    }) as u64
}

/// The address of a library function's routine, which takes and gives 64-bit floats.
pub fn math_address(function: Math) -> u64 {
    (match function.routine() {
        Routine::Unary(routine) => routine as *const (),
        Routine::Binary(routine) => routine as *const (),
    }) as u64
}
