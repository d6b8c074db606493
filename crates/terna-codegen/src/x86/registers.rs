//! The registers, their roles in the System V convention, and their allocation.

use std::cell::RefCell;

use iced_x86::Register;
use regalloc2::checker::Checker;
use regalloc2::{Ctx, MachineEnv, Output, PReg, PRegSet, RegClass, RegallocOptions};
use terna_ir::Target;

use super::machine::{GENERAL, MASK, Machine, VECTOR};
use crate::Error;

pub const RAX: PReg = PReg::new(0, GENERAL);
pub const RDX: PReg = PReg::new(2, GENERAL);
pub const RDI: PReg = PReg::new(7, GENERAL);

/// The registers of `class` whose numbers are the set bits, added to `set`.
const fn with(mut set: PRegSet, class: RegClass, mut numbers: u32) -> PRegSet {
    while numbers != 0 {
        set.add(PReg::new(numbers.trailing_zeros() as usize, class));
        numbers &= numbers - 1;
    }
    set
}

const NONE: PRegSet = PRegSet::empty();
/// rax, rcx, rdx, rsi, rdi, and r8 to r11.
const CALLER_SAVED: PRegSet = with(NONE, GENERAL, 0x0fc7);
/// rbx, rbp, and r12 to r15.
pub const CALLEE_SAVED: PRegSet = with(NONE, GENERAL, 0xf028);
/// k0 cannot mask an instruction.
const MASKS: u32 = 0xfe;
pub const CALL_CLOBBERS: PRegSet = with(with(CALLER_SAVED, VECTOR, u32::MAX), MASK, MASKS);

/// The name of the low `bytes` bytes of a register.
pub fn named(register: PReg, bytes: u8) -> Register {
    let number = register.hw_enc() as u32;
    match (register.class(), bytes) {
        (GENERAL, 1) if number >= 4 => Register::SPL + (number - 4),
        (GENERAL, 1) => Register::AL + number,
        (GENERAL, 2) => Register::AX + number,
        (GENERAL, 4) => Register::EAX + number,
        (GENERAL, _) => Register::RAX + number,
        (VECTOR, 64) => Register::ZMM0 + number,
        (VECTOR, 32) => Register::YMM0 + number,
        (VECTOR, _) => Register::XMM0 + number,
        (MASK, _) => Register::K0 + number,
    }
}

thread_local! {
    /// The allocator's buffers. Keeping them saves a tenth of the time for a small function.
    static WORKSPACE: RefCell<Ctx> = RefCell::default();
}

/// A function with more instructions than this leaves no buffers behind.
const SMALL_FUNCTION: usize = 2000;

/// Gives each virtual register a place. Debug builds have the result checked.
pub fn allocate(machine: &Machine, target: &Target) -> Result<Output, Error> {
    let (upper_vectors, masks) =
        if target.has_mask_registers() { (!0xffff, MASKS) } else { (0, 0) };
    let environment = MachineEnv {
        preferred_regs_by_class: [
            CALLER_SAVED,
            with(NONE, VECTOR, 0xffff),
            with(NONE, MASK, masks),
        ],
        non_preferred_regs_by_class: [CALLEE_SAVED, with(NONE, VECTOR, upper_vectors), NONE],
        scratch_by_class: [None; 3],
        fixed_stack_slots: Vec::new(),
    };
    let options = RegallocOptions { validate_ssa: cfg!(debug_assertions), ..Default::default() };
    let run = |workspace: &mut Ctx| {
        regalloc2::run_with_ctx(machine, &environment, &options, workspace).cloned()
    };
    let output = if machine.insts.len() <= SMALL_FUNCTION {
        WORKSPACE.with_borrow_mut(run)
    } else {
        run(&mut Ctx::default())
    };
    let output =
        output.map_err(|error| Error::Internal(format!("register allocation failed: {error}")))?;
    if cfg!(debug_assertions) {
        let mut checker = Checker::new(machine, &environment);
        checker.prepare(&output);
        checker.run().map_err(|errors| Error::Internal(format!("{errors:?}")))?;
    }
    Ok(output)
}
