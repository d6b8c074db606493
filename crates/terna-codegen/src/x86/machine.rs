//! x86 instructions on virtual registers, in the form that the register allocator reads.

use std::ops::Range;

use iced_x86::{Code, OpKind};
use regalloc2::{Block, InstRange, Operand, PReg, PRegSet, RegClass, VReg};
use smallvec::SmallVec;
use terna_ir::Origin;

use super::condition::Condition;
use super::forms::Form;
use super::registers::CALL_CLOBBERS;
use crate::code::Ending;

/// The class of the general registers.
pub const GENERAL: RegClass = RegClass::Int;
/// The class of the vector registers, which hold floats too.
pub const VECTOR: RegClass = RegClass::Float;
/// The class of AVX-512's mask registers.
pub const MASK: RegClass = RegClass::Vector;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Address {
    pub base: VReg,
    /// A register, and the 1, 2, 4 or 8 that it is multiplied by.
    pub index: Option<(VReg, u8)>,
    pub displacement: i32,
}

impl Address {
    pub fn at(base: VReg, displacement: i32) -> Address {
        Address { base, index: None, displacement }
    }
}

/// An operand. The number beside a register is how many of its bytes the instruction names.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Arg {
    /// A register that is written.
    Def(VReg, u8),
    /// A register that is read.
    Use(VReg, u8),
    /// A register that is read, or its spill slot.
    Source(VReg, u8),
    /// A register that holds `old` before and `new` after.
    Update {
        new: VReg,
        old: VReg,
        bytes: u8,
    },
    /// The instruction's first register once more.
    Again,
    Memory(Address),
    /// The constant at this offset in the pool.
    Pool(u32),
    Immediate(OpKind, i64),
    /// The lanes to write. The others are cleared if `zeroing`, and otherwise kept.
    Mask {
        lanes: VReg,
        zeroing: bool,
    },
    /// A register that the instruction uses without naming it.
    Implicit(Operand),
}

impl Arg {
    pub fn byte(value: u8) -> Arg {
        Arg::Immediate(OpKind::Immediate8, value.into())
    }

    pub fn fixed_use(vreg: VReg, register: PReg) -> Arg {
        Arg::Implicit(Operand::reg_fixed_use(vreg, register))
    }

    pub fn fixed_def(vreg: VReg, register: PReg) -> Arg {
        Arg::Implicit(Operand::reg_fixed_def(vreg, register))
    }

    /// Lets `rename` change each register.
    pub fn rename(&mut self, rename: impl Fn(VReg) -> VReg) {
        match self {
            Arg::Def(vreg, _)
            | Arg::Use(vreg, _)
            | Arg::Source(vreg, _)
            | Arg::Mask { lanes: vreg, .. } => *vreg = rename(*vreg),
            Arg::Update { new, old, .. } => (*new, *old) = (rename(*new), rename(*old)),
            Arg::Memory(address) => {
                address.base = rename(address.base);
                address.index = address.index.map(|(index, scale)| (rename(index), scale));
            }
            Arg::Implicit(old) => {
                *old = Operand::new(rename(old.vreg()), old.constraint(), old.kind(), old.pos());
            }
            Arg::Again | Arg::Pool(_) | Arg::Immediate(..) => {}
        }
    }

    /// Appends what the allocator must place, in the order in which the emitter takes it.
    fn add_operands(self, operands: &mut Vec<Operand>, first: usize) {
        match self {
            Arg::Def(vreg, _) => operands.push(Operand::reg_def(vreg)),
            Arg::Use(vreg, _) | Arg::Mask { lanes: vreg, .. } => {
                operands.push(Operand::reg_use(vreg))
            }
            Arg::Source(vreg, _) => operands.push(Operand::any_use(vreg)),
            Arg::Update { new, old, .. } => {
                let tied = operands.len() - first + 1;
                operands.extend([Operand::reg_reuse_def(new, tied), Operand::reg_use(old)]);
            }
            Arg::Memory(address) => {
                operands.push(Operand::reg_use(address.base));
                operands.extend(address.index.map(|(index, _)| Operand::reg_use(index)));
            }
            Arg::Implicit(operand) => operands.push(operand),
            Arg::Again | Arg::Pool(_) | Arg::Immediate(..) => {}
        }
    }
}

/// What an instruction does. An `ending` is a position in [`Machine::endings`], and the operands
/// of an opcode that has one finish with the values that it writes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Opcode {
    /// An instruction with one encoding.
    Plain(Code),
    /// An instruction on vectors of this many bytes, whose encoding depends on its registers.
    Vector(&'static Form, u8),
    /// A `test` of a register with itself, for only its sign and whether it is zero.
    TestResult(Code),
    /// Defines the address of the arguments.
    Enter,
    /// Defines the address of this offset in the frame's scratch area.
    Scratch(usize),
    /// Calls the routine at this address.
    Call(u64),
    /// As `Call`, but changes no register other than its result.
    CallPreserving(u64),
    /// Traps unless the flags meet the condition.
    Check {
        holds: Condition,
        ending: u32,
    },
    /// `index, length`: adds the length to a negative index, and traps if it is out of range.
    Index {
        ending: u32,
    },
    /// `lane bits, address, vector, two temporaries`: stores the chosen lanes one at a time.
    StoreLanes {
        lane_bytes: u8,
        lanes: u8,
        is_packed: bool,
    },
    /// Goes to the block's successor.
    Jump,
    /// Goes to the first successor if the flags meet the condition, else to the second.
    Branch(Condition),
    Return {
        ending: u32,
    },
    Unreachable,
}

#[derive(Clone, Debug)]
pub struct Inst {
    pub opcode: Opcode,
    /// A range of [`Machine::args`].
    pub args: Range<u32>,
    pub origin: Origin,
}

pub struct MachineBlock {
    pub insts: InstRange,
    pub params: SmallVec<[VReg; 4]>,
    /// The values for the parameters of its one successor.
    pub passes: SmallVec<[VReg; 4]>,
    pub successors: SmallVec<[Block; 2]>,
    pub predecessors: SmallVec<[Block; 2]>,
    /// Whether it belongs out of line.
    pub is_cold: bool,
    /// Whether it runs far less often than the rest of its loop.
    pub is_rare: bool,
}

/// A loop, whose blocks are consecutive and begin with its header.
pub struct MachineLoop {
    pub blocks: Range<usize>,
    pub is_innermost: bool,
}

#[derive(Default)]
pub struct Machine {
    pub blocks: Vec<MachineBlock>,
    /// Each loop before those inside it.
    pub loops: Vec<MachineLoop>,
    pub insts: Vec<Inst>,
    pub args: Vec<Arg>,
    pub vregs: usize,
    /// The most bytes of a vector register that any instruction names.
    pub widest: u8,
    pub scratch_bytes: usize,
    pub pool: Vec<u8>,
    pub endings: Vec<Ending>,
    operands: Vec<Operand>,
    /// Where the operands of each instruction end.
    operand_ends: Vec<u32>,
}

impl Machine {
    pub fn args(&self, inst: &Inst) -> &[Arg] {
        &self.args[inst.args.start as usize..inst.args.end as usize]
    }

    /// Appends an instruction whose arguments are final.
    pub fn push(&mut self, inst: Inst) {
        let first = self.operands.len();
        for at in inst.args.clone() {
            self.args[at as usize].add_operands(&mut self.operands, first);
        }
        self.operand_ends.push(self.operands.len() as u32);
        self.insts.push(inst);
    }
}

impl regalloc2::Function for Machine {
    fn num_insts(&self) -> usize {
        self.insts.len()
    }

    fn num_blocks(&self) -> usize {
        self.blocks.len()
    }

    fn num_vregs(&self) -> usize {
        self.vregs
    }

    fn entry_block(&self) -> Block {
        Block::new(0)
    }

    fn block_insns(&self, block: Block) -> InstRange {
        self.blocks[block.index()].insts
    }

    fn block_succs(&self, block: Block) -> &[Block] {
        &self.blocks[block.index()].successors
    }

    fn block_preds(&self, block: Block) -> &[Block] {
        &self.blocks[block.index()].predecessors
    }

    fn block_params(&self, block: Block) -> &[VReg] {
        &self.blocks[block.index()].params
    }

    fn branch_blockparams(&self, block: Block, _: regalloc2::Inst, _: usize) -> &[VReg] {
        &self.blocks[block.index()].passes
    }

    fn is_block_cold(&self, block: Block) -> bool {
        self.blocks[block.index()].is_rare
    }

    fn is_ret(&self, inst: regalloc2::Inst) -> bool {
        matches!(self.insts[inst.index()].opcode, Opcode::Return { .. } | Opcode::Unreachable)
    }

    fn is_branch(&self, inst: regalloc2::Inst) -> bool {
        matches!(self.insts[inst.index()].opcode, Opcode::Jump | Opcode::Branch(_))
    }

    fn inst_operands(&self, inst: regalloc2::Inst) -> &[Operand] {
        let start = inst.index().checked_sub(1).map_or(0, |before| self.operand_ends[before]);
        &self.operands[start as usize..self.operand_ends[inst.index()] as usize]
    }

    fn inst_clobbers(&self, inst: regalloc2::Inst) -> PRegSet {
        if !matches!(self.insts[inst.index()].opcode, Opcode::Call(_)) {
            return PRegSet::empty();
        }
        let mut clobbers = CALL_CLOBBERS;
        for operand in self.inst_operands(inst) {
            if let regalloc2::OperandConstraint::FixedReg(register) = operand.constraint()
                && operand.kind() == regalloc2::OperandKind::Def
            {
                clobbers.remove(register);
            }
        }
        clobbers
    }

    /// In units of 8 bytes.
    fn spillslot_size(&self, class: RegClass) -> usize {
        if class == VECTOR { usize::from(self.widest) / 8 } else { 1 }
    }
}
