//! Writes the instructions of a machine function, with the registers that they were given.

use iced_x86::{Code, Instruction, MemoryOperand, OpKind, Register};
use regalloc2::{Allocation, Block, Edit, InstOrEdit, Output, PReg, PRegSet};

use super::assemble::{Assembler, Label};
use super::condition::Condition;
use super::forms::{self, Form};
use super::machine::{Arg, GENERAL, MASK, Machine, Opcode, VECTOR};
use super::placement::Placement;
use super::registers::{CALL_CLOBBERS, CALLEE_SAVED, named};
use crate::code::Image;
use crate::{Error, LARGEST_FRAME};

/// Appends an instruction on real registers.
macro_rules! put {
    ($emitter:expr, $code:expr) => {
        $emitter.assembler.push(Ok(Instruction::with($code)))
    };
    ($emitter:expr, $code:expr, $a:expr) => {
        $emitter.assembler.push(Instruction::with1($code, $a))
    };
    ($emitter:expr, $code:expr, $a:expr, $b:expr) => {
        $emitter.assembler.push(Instruction::with2($code, $a, $b))
    };
}

// The frame, upwards from the stack pointer.
/// Where the results go.
const RESULTS: usize = 0;
/// The stack pointer before it was aligned.
const OLD_STACK: usize = 8;
/// Room to take one vector apart.
const LANES: usize = 32;
/// The spill slots. Above them are the scratch area, and the registers that a preserving call saves.
const SPILLS: usize = 64;

const PAGE: usize = 4096;

/// The code for a failed check, which comes after all the blocks.
struct Detour<'a> {
    label: Label,
    /// Where a negative index resumes.
    resume: Label,
    inst: regalloc2::Inst,
    places: &'a [Allocation],
}

struct Emitter<'a> {
    machine: &'a Machine,
    allocation: &'a Output,
    assembler: Assembler,
    /// Every register that the function names.
    used: PRegSet,
    frame_bytes: usize,
    detours: Vec<Detour<'a>>,
}

pub fn emit(machine: Machine, allocation: &Output) -> Result<Image, Error> {
    let moved = allocation.edits.iter().map(|(_, Edit::Move { to, .. })| to);
    let used = allocation.allocs.iter().chain(moved).filter_map(|place| place.as_reg()).collect();
    let mut emitter = Emitter {
        machine: &machine,
        allocation,
        assembler: Assembler::new(),
        used,
        frame_bytes: 0,
        detours: Vec::new(),
    };
    emitter.prologue()?;
    emitter.blocks(&Placement::new(&machine, allocation));
    emitter.detours();
    let assembler = emitter.assembler;
    let mut bytes = machine.pool;
    let (entry, origins) = assembler.finish(&mut bytes)?;
    Ok(Image { instructions: entry..bytes.len(), bytes, endings: machine.endings, origins })
}

fn frame(offset: usize) -> MemoryOperand {
    MemoryOperand::with_base_displ(Register::RSP, offset as i64)
}

fn slot_offset(place: Allocation) -> usize {
    SPILLS + 8 * place.index()
}

fn register(place: Allocation, bytes: u8) -> Register {
    named(place.as_reg().expect("the operand asked for a register"), bytes)
}

impl<'a> Emitter<'a> {
    fn saved_registers(&self) -> PRegSet {
        self.used & CALLEE_SAVED
    }

    fn scratch_area(&self) -> usize {
        (SPILLS + 8 * self.allocation.num_spillslots).next_multiple_of(64)
    }

    /// Where the save area of a preserving call begins.
    fn save_area(&self) -> usize {
        (self.scratch_area() + self.machine.scratch_bytes).next_multiple_of(64)
    }

    /// Whether the frame is aligned to a cache line, so that no spilled vector straddles two.
    fn is_realigned(&self) -> bool {
        self.machine.widest > 16 && self.allocation.num_spillslots > 0
    }

    fn prologue(&mut self) -> Result<(), Error> {
        let preserves =
            |inst: &super::machine::Inst| matches!(inst.opcode, Opcode::CallPreserving(_));
        let saves = if self.machine.insts.iter().any(preserves) { self.used.len() } else { 0 };
        // With the return address and the pushes, calls must find the stack aligned to 16.
        let padding = if self.saved_registers().len().is_multiple_of(2) { 8 } else { 0 };
        self.frame_bytes = self.save_area() + 64 * saves as usize + padding;
        if self.frame_bytes > LARGEST_FRAME {
            return Err(Error::FrameTooLarge(self.frame_bytes));
        }
        for saved in self.saved_registers() {
            put!(self, Code::Push_r64, named(saved, 8));
        }
        if self.is_realigned() {
            put!(self, Code::Mov_r64_rm64, Register::RAX, Register::RSP);
            put!(self, Code::And_rm64_imm8, Register::RSP, -64);
            self.frame_bytes -= padding;
        }
        // Touching each page in turn cannot step over the stack's guard page.
        for _ in 0..self.frame_bytes / PAGE {
            put!(self, Code::Sub_rm64_imm32, Register::RSP, PAGE as i32);
            put!(self, Code::Mov_rm64_r64, frame(0), Register::RAX);
        }
        put!(self, Code::Sub_rm64_imm32, Register::RSP, (self.frame_bytes % PAGE) as i32);
        if self.is_realigned() {
            put!(self, Code::Mov_rm64_r64, frame(OLD_STACK), Register::RAX);
        }
        put!(self, Code::Mov_rm64_r64, frame(RESULTS), Register::RSI);
        Ok(())
    }

    fn epilogue(&mut self) {
        self.clear_upper_halves();
        if self.is_realigned() {
            put!(self, Code::Mov_r64_rm64, Register::RSP, frame(OLD_STACK));
        } else {
            put!(self, Code::Add_rm64_imm32, Register::RSP, self.frame_bytes as i32);
        }
        for saved in self.saved_registers().into_iter().collect::<Vec<_>>().into_iter().rev() {
            put!(self, Code::Pop_r64, named(saved, 8));
        }
        put!(self, Code::Retnq);
    }

    /// Code without VEX prefixes runs slowly while the upper halves of vectors are in use.
    fn clear_upper_halves(&mut self) {
        if self.machine.widest > 16 {
            put!(self, Code::VEX_Vzeroupper);
        }
    }

    fn blocks(&mut self, placement: &Placement) {
        let machine = self.machine;
        let labels: Vec<Label> = machine.blocks.iter().map(|_| self.assembler.label()).collect();
        let mut loops = placement.inner_loops.iter().peekable();
        let mut open_loop = None;
        for (position, &number) in placement.order.iter().enumerate() {
            if let Some(span) = loops.next_if(|span| span.start == position) {
                let end = self.assembler.label();
                self.assembler.align_until(end);
                open_loop = Some((span.end, end));
            }
            self.assembler.bind(labels[number]);
            for step in self.allocation.block_insts_and_edits(machine, Block::new(number)) {
                match step {
                    InstOrEdit::Inst(inst) => self.inst(inst),
                    InstOrEdit::Edit(&Edit::Move { from, to }) => self.copy(from, to),
                }
            }

            let block = &machine.blocks[number];
            let next = placement.order.get(position + 1).copied();
            let mut targets = block.successors.iter().map(|to| placement.destinations[to.index()]);
            let (first, mut last) = (targets.clone().next(), targets.next_back());
            if let Opcode::Branch(holds) = machine.insts[block.insts.last().index()].opcode
                && let (Some(then), Some(otherwise)) = (first, last)
            {
                // Where neither follows, the one that stays in a loop gets the single jump.
                let is_flipped = next == first || next != last && otherwise < then;
                let (taken, other) = if is_flipped { (otherwise, then) } else { (then, otherwise) };
                self.assembler.jump_if(holds.holding(!is_flipped), labels[taken]);
                last = Some(other);
            }
            if let Some((_, end)) = open_loop.take_if(|(after, _)| *after == position + 1) {
                self.assembler.bind(end);
            }
            if let Some(target) = last.filter(|_| last != next) {
                self.assembler.jump(labels[target]);
            }
        }
    }

    fn inst(&mut self, id: regalloc2::Inst) {
        let inst = &self.machine.insts[id.index()];
        let (args, places) = (self.machine.args(inst), self.allocation.inst_allocs(id));
        self.assembler.set_origin(inst.origin);
        match inst.opcode {
            Opcode::Plain(Code::Mov_r64_rm64)
                if matches!(args[1], Arg::Source(..)) && places[0] == places[1] => {}
            Opcode::Plain(code) | Opcode::TestResult(code) => self.encode(code, args, places),
            Opcode::Vector(form, bytes) => {
                let is_masked = args.iter().any(|arg| matches!(arg, Arg::Mask { .. }));
                let registers = places.iter().filter_map(|place| place.as_reg());
                self.encode(choose(form, bytes, is_masked, registers), args, places);
            }
            Opcode::Call(address) => self.call(address),
            Opcode::CallPreserving(address) => self.call_preserving(address, places[0]),
            Opcode::Check { holds, .. } => self.leave_unless(holds, id),
            Opcode::Index { .. } => {
                self.encode(Code::Cmp_r64_rm64, args, places);
                self.leave_unless(Condition::BELOW, id);
            }
            Opcode::StoreLanes { lane_bytes, lanes, is_packed } => {
                self.store_lanes(lane_bytes, lanes, is_packed, places);
            }
            Opcode::Return { ending } => {
                self.report(ending, places);
                self.epilogue();
            }
            Opcode::Scratch(offset) => {
                let place = frame(self.scratch_area() + offset);
                put!(self, Code::Lea_r64_m, register(places[0], 8), place);
            }
            Opcode::Unreachable => put!(self, Code::Ud2),
            Opcode::Enter | Opcode::Jump | Opcode::Branch(_) => {}
        }
    }

    fn encode(&mut self, code: Code, args: &[Arg], places: &[Allocation]) {
        let mut instruction = Instruction::new();
        instruction.set_code(code);
        let mut places = places.iter().copied();
        let mut place = || places.next().expect("each operand has a place");
        let mut operand = 0;
        let mut result = Ok(());
        for &arg in args {
            let kind = match arg {
                Arg::Def(_, bytes) | Arg::Use(_, bytes) | Arg::Source(_, bytes) => {
                    set_place(&mut instruction, operand, place(), bytes)
                }
                Arg::Update { bytes, .. } => {
                    place();
                    set_place(&mut instruction, operand, place(), bytes)
                }
                Arg::Again => {
                    instruction.set_op_register(operand, instruction.op0_register());
                    OpKind::Register
                }
                Arg::Memory(address) => {
                    let base = register(place(), 8);
                    if let Some((_, scale)) = address.index {
                        instruction.set_memory_index(register(place(), 8));
                        instruction.set_memory_index_scale(scale.into());
                    }
                    set_memory(&mut instruction, base, address.displacement.into())
                }
                Arg::Pool(offset) => set_memory(&mut instruction, Register::RIP, offset.into()),
                Arg::Immediate(kind, value) => {
                    instruction.set_op_kind(operand, kind);
                    result = instruction.try_set_immediate_i64(operand, value);
                    kind
                }
                Arg::Mask { zeroing, .. } => {
                    instruction.set_op_mask(register(place(), 8));
                    instruction.set_zeroing_masking(zeroing);
                    continue;
                }
                Arg::Implicit(_) => {
                    place();
                    continue;
                }
            };
            instruction.set_op_kind(operand, kind);
            operand += 1;
        }
        self.assembler.push(result.map(|()| instruction));
    }

    /// Moves a whole register or spill slot, and leaves the flags alone.
    fn copy(&mut self, from: Allocation, to: Allocation) {
        match (from.as_reg(), to.as_reg()) {
            (Some(from), Some(to)) => {
                let (load, _, bytes) = self.moves([from, to]);
                put!(self, load, named(to, bytes), named(from, bytes));
            }
            (Some(from), None) => self.spill(from, slot_offset(to)),
            (None, Some(to)) => self.reload(to, slot_offset(from)),
            (None, None) => unreachable!("the allocator moves nothing from stack to stack"),
        }
    }

    fn spill(&mut self, from: PReg, offset: usize) {
        let (_, store, bytes) = self.moves([from, from]);
        put!(self, store, frame(offset), named(from, bytes));
    }

    fn reload(&mut self, to: PReg, offset: usize) {
        let (load, _, bytes) = self.moves([to, to]);
        put!(self, load, named(to, bytes), frame(offset));
    }

    /// The load and the store that suit both registers, and their size.
    fn moves(&self, registers: [PReg; 2]) -> (Code, Code, u8) {
        let widest = self.machine.widest;
        let vector = |form| choose(form, widest, false, registers.into_iter());
        match registers[0].class() {
            GENERAL => (Code::Mov_r64_rm64, Code::Mov_rm64_r64, 8),
            VECTOR => (vector(forms::VMOVUPS), vector(forms::VMOVUPS_STORE), widest),
            MASK => (Code::VEX_Kmovq_kr_km64, Code::VEX_Kmovq_m64_kr, 8),
        }
    }

    fn call(&mut self, address: u64) {
        self.clear_upper_halves();
        put!(self, Code::Mov_r64_imm64, Register::RAX, address);
        put!(self, Code::Call_rm64, Register::RAX);
    }

    fn call_preserving(&mut self, address: u64, result: Allocation) {
        let area = (self.save_area()..).step_by(64);
        let saves = (self.used & CALL_CLOBBERS).into_iter().filter(|&r| Some(r) != result.as_reg());
        let saves: Vec<(PReg, usize)> = saves.zip(area).collect();
        saves.iter().for_each(|&(saved, offset)| self.spill(saved, offset));
        self.call(address);
        put!(self, Code::Mov_r64_rm64, register(result, 8), Register::RAX);
        saves.iter().for_each(|&(saved, offset)| self.reload(saved, offset));
    }

    fn leave_unless(&mut self, holds: Condition, inst: regalloc2::Inst) {
        let (label, resume) = (self.assembler.label(), self.assembler.label());
        self.assembler.jump_if(holds.negated(), label);
        self.assembler.bind(resume);
        self.detours.push(Detour {
            label,
            resume,
            inst,
            places: self.allocation.inst_allocs(inst),
        });
    }

    /// The detours share an epilogue, which follows the first.
    fn detours(&mut self) {
        let epilogue = self.assembler.label();
        for (position, detour) in std::mem::take(&mut self.detours).into_iter().enumerate() {
            self.detour(detour);
            if position == 0 {
                self.assembler.bind(epilogue);
                self.epilogue();
            } else {
                self.assembler.jump(epilogue);
            }
        }
    }

    fn detour(&mut self, Detour { label, resume, inst, places }: Detour<'_>) {
        let inst = &self.machine.insts[inst.index()];
        self.assembler.bind(label);
        self.assembler.set_origin(inst.origin);
        match inst.opcode {
            Opcode::Check { ending, .. } => self.report(ending, places),
            Opcode::Index { ending } => {
                // An index that is the length itself is not negative.
                if places[0] != places[2] {
                    // The sum carries exactly when a negative index is in range.
                    self.encode(Code::Add_r64_rm64, self.machine.args(inst), places);
                    self.assembler.jump_if(Condition::BELOW, resume);
                    self.encode(Code::Sub_r64_rm64, self.machine.args(inst), places);
                }
                let written = self.machine.endings[ending as usize].written();
                self.report(ending, &written.map(|at| places[1 + at]).collect::<Vec<_>>());
            }
            _ => unreachable!("only checks have detours"),
        }
    }

    /// Writes the results and the number of the ending. Going through the stack needs no free
    /// register, however many values there are.
    fn report(&mut self, ending: u32, places: &[Allocation]) {
        for (pushed, &place) in places.iter().enumerate() {
            match place.as_reg() {
                None => put!(self, Code::Push_rm64, frame(8 * pushed + slot_offset(place))),
                Some(from) if from.class() == GENERAL => put!(self, Code::Push_r64, named(from, 8)),
                Some(from) => {
                    let store = choose(forms::VMOVSD_STORE, 16, false, [from].into_iter());
                    put!(self, Code::Push_r64, Register::RAX);
                    put!(self, store, frame(0), named(from, 16));
                }
            }
        }
        if !places.is_empty() {
            put!(self, Code::Mov_r64_rm64, Register::RAX, frame(8 * places.len() + RESULTS));
        }
        for position in self.machine.endings[ending as usize].written().rev() {
            put!(self, Code::Pop_r64, Register::RCX);
            let result = MemoryOperand::with_base_displ(Register::RAX, 8 * position as i64);
            put!(self, Code::Mov_rm64_r64, result, Register::RCX);
        }
        put!(self, Code::Mov_r32_imm32, Register::EAX, ending);
    }

    /// Stores the whole vector if every lane is chosen, and otherwise loops over the set bits.
    fn store_lanes(&mut self, lane_bytes: u8, lanes: u8, is_packed: bool, places: &[Allocation]) {
        let &[bits, _, address, vector, lane, value, cursor] = places else {
            unreachable!("the selector gives these operands")
        };
        let (bits, address, cursor) =
            (register(bits, 4), register(address, 8), register(cursor, 8));
        let (bytes, scale) = (lane_bytes * lanes, u32::from(lane_bytes));
        let [partial, again, done] = [(); 3].map(|()| self.assembler.label());
        let store = forms::VMOVUPS_STORE.code(bytes.max(16), false);
        if bytes >= 16 {
            put!(self, Code::Cmp_rm32_imm32, bits, u32::MAX >> (32 - lanes));
            self.assembler.jump_if(Condition::NOT_EQUAL, partial);
            put!(self, store, MemoryOperand::with_base(address), register(vector, bytes));
            self.assembler.jump(done);
        }
        self.assembler.bind(partial);
        put!(self, Code::Test_rm32_r32, bits, bits);
        self.assembler.jump_if(Condition::EQUAL, done);
        put!(self, store, frame(LANES), register(vector, bytes));
        if is_packed {
            put!(self, Code::Mov_r64_rm64, cursor, address);
        }

        self.assembler.bind(again);
        put!(self, Code::Tzcnt_r32_rm32, register(lane, 4), bits);
        let (lane, size) = (register(lane, 8), lane_bytes.ilog2() as usize);
        let from = MemoryOperand::with_base_index_scale_displ_size(
            Register::RSP,
            lane,
            scale,
            LANES as i64,
            1,
        );
        put!(self, forms::MOVZX[size], register(value, lane_bytes.max(4)), from);
        if is_packed {
            put!(
                self,
                forms::STORE[size],
                MemoryOperand::with_base(cursor),
                register(value, lane_bytes)
            );
            put!(self, Code::Add_rm64_imm8, cursor, scale);
        } else {
            let to = MemoryOperand::with_base_index_scale(address, lane, scale);
            put!(self, forms::STORE[size], to, register(value, lane_bytes));
        }
        put!(self, Code::VEX_Blsr_r32_rm32, bits, bits);
        self.assembler.jump_if(Condition::NOT_EQUAL, again);
        self.assembler.bind(done);
    }
}

/// The shortest encoding that can name these registers.
fn choose(
    form: &Form,
    bytes: u8,
    is_masked: bool,
    mut registers: impl Iterator<Item = PReg>,
) -> Code {
    form.code(bytes, is_masked || registers.any(|register| register.hw_enc() >= 16))
}

fn set_place(instruction: &mut Instruction, operand: u32, place: Allocation, bytes: u8) -> OpKind {
    match place.as_reg() {
        Some(register) => {
            instruction.set_op_register(operand, named(register, bytes));
            OpKind::Register
        }
        None => set_memory(instruction, Register::RSP, slot_offset(place) as i64),
    }
}

fn set_memory(instruction: &mut Instruction, base: Register, displacement: i64) -> OpKind {
    instruction.set_memory_base(base);
    instruction.set_memory_displacement64(displacement as u64);
    // A size of 1 lets the encoder choose the shortest.
    instruction.set_memory_displ_size((displacement != 0).into());
    OpKind::Memory
}
