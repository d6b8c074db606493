//! Chooses machine instructions.
//!
//! It walks backwards, so that it meets each value after all its uses. A value that they have
//! folded into themselves was never asked for in a register, and gets no code.

mod flags;
mod halves;
mod integer;
mod isolate;
mod mask;
mod memory;
mod operand;
mod shuffle;
mod vector;

use std::ops::Range;

use cranelift_entity::SecondaryMap;
use cranelift_entity::packed_option::PackedOption;
use iced_x86::Code;
use regalloc2::{InstRange, PReg, RegClass, VReg};
use smallvec::SmallVec;
use terna_ir::{
    Block, Exit, Function, Kind, Loop, Math, Op, Origin, Service, Target, Trap, Type, Value,
};

use super::forms::Form;
use super::machine::{
    Address, Arg, GENERAL, Inst, MASK, Machine, MachineBlock, MachineLoop, Opcode, VECTOR,
};
use super::registers::{RAX, RDI};
use crate::Error;
use crate::code::Ending;
use crate::layout::Layout;
use crate::patterns::{check_types, fits_register, unsupported};
use crate::runtime::{math_address, service_address};
use halves::Pairs;
use isolate::Isolation;
use operand::Constants;

/// What is known of a value.
#[derive(Clone, Copy, Default)]
struct Note {
    uses: u32,
    /// Two instructions share an epoch if they are in one block with no write between them.
    epoch: u32,
    home: PackedOption<Loop>,
    /// The block parameter that it is on its way to.
    feeds: PackedOption<Value>,
    /// Whether the flags that computing it would set could spare a `test`.
    is_tested: bool,
    /// Its register, once something has asked for one.
    vreg: Option<VReg>,
}

struct Selector<'a> {
    function: &'a Function,
    layout: &'a Layout,
    target: &'a Target,
    machine: Machine,
    notes: SecondaryMap<Value, Note>,
    /// For each virtual register, the one that really holds its value.
    aliases: Vec<VReg>,
    constants: Constants,
    pairs: Pairs,
    isolation: Isolation,
    /// The instructions so far, the last to run first.
    reversed: Vec<Inst>,
    // Where the instruction in hand is.
    block: Block,
    epoch: u32,
    origin: Origin,
}

/// The code of a block.
#[derive(Clone, Default)]
struct Selected {
    /// A range of [`Selector::reversed`].
    insts: Range<usize>,
    passes: SmallVec<[VReg; 4]>,
}

pub fn select(function: &Function, layout: &Layout, target: &Target) -> Result<Machine, Error> {
    check_types(function, &layout.order, target)?;
    let mut selector = Selector {
        function,
        layout,
        target,
        machine: Machine::default(),
        notes: function.side_table(),
        aliases: Vec::new(),
        constants: Constants::default(),
        pairs: Pairs::new(),
        reversed: Vec::new(),
        isolation: Isolation::new(function, layout),
        block: Function::ENTRY,
        epoch: 0,
        origin: Origin::NONE,
    };
    selector.machine.widest = 16;
    let last_epochs = selector.take_notes();
    let mut selected = SecondaryMap::with_capacity(function.blocks().len());
    for &block in layout.order.iter().rev() {
        (selector.block, selector.epoch) = (block, last_epochs[block]);
        selected[block] = selector.select_block()?;
    }
    Ok(selector.finish(&selected))
}

impl<'a> Selector<'a> {
    /// Fills in the notes, and gives the epoch at the end of each block.
    fn take_notes(&mut self) -> SecondaryMap<Block, u32> {
        let function = self.function;
        let (mut last_epochs, mut epoch) = (SecondaryMap::new(), 0);
        for &block in &self.layout.order {
            epoch += 1;
            for &value in function[block].params.iter().chain(&function[block].insts) {
                let inst = &function[value];
                self.notes[value].epoch = epoch;
                self.notes[value].home = self.layout.loops.of(block).into();
                epoch += u32::from(inst.kind.writes_memory());
            }
            function.uses(block).for_each(|value| self.notes[value].uses += 1);
            last_epochs[block] = epoch;
        }
        last_epochs
    }

    fn select_block(&mut self) -> Result<Selected, Error> {
        let (function, start) = (self.function, self.reversed.len());
        let block = &function[self.block];
        self.origin = block.origin;
        let passes = self.in_order(|this| this.exit(&block.exit))?;
        self.in_order(Self::load_hoisted_constants);
        self.in_order(Self::copy_into_loop);
        for &value in block.insts.iter().rev() {
            let (inst, note) = (&function[value], self.notes[value]);
            (self.epoch, self.origin) = (note.epoch, inst.origin);
            if inst.kind == Kind::Load {
                self.in_order(|this| this.load_pairs(value));
            }
            if note.vreg.is_some() || inst.kind.has_effect() {
                let result = self.in_order(|this| this.inst(value));
                let result = result.ok_or_else(|| unsupported(inst))?;
                if let Some(asked) = note.vreg {
                    self.aliases[asked.vreg()] = result;
                }
            }
        }
        self.in_order(Self::copy_out_of_loop);
        if self.block == Function::ENTRY {
            self.origin = Origin::NONE;
            self.in_order(Self::enter);
        }
        Ok(Selected { insts: start..self.reversed.len(), passes })
    }

    /// Lets `select` emit a group of instructions in the order in which they run.
    fn in_order<T>(&mut self, select: impl FnOnce(&mut Self) -> T) -> T {
        let start = self.reversed.len();
        let result = select(self);
        self.reversed[start..].reverse();
        result
    }

    fn enter(&mut self) {
        let arguments = self.fresh(GENERAL);
        self.emit(Opcode::Enter, &[Arg::fixed_def(arguments, RDI)]);
        for (position, &param) in self.function.params().iter().enumerate() {
            if let Some(asked) = self.notes[param].vreg {
                let ty = if self.ty(param).is_float() { Type::F64 } else { Type::I64 };
                self.aliases[asked.vreg()] =
                    self.load(ty, Address::at(arguments, 8 * position as i32));
            }
        }
    }

    /// Selects a block's exit, and gives the registers that it passes on.
    fn exit(&mut self, exit: &Exit) -> Result<SmallVec<[VReg; 4]>, Error> {
        let mut passes = SmallVec::new();
        match exit {
            Exit::Jump(edge) => {
                for (&arg, &param) in edge.args.iter().zip(&self.function[edge.target].params) {
                    self.notes[arg].feeds = param.into();
                    passes.push(self.passed(arg, edge.target));
                }
                self.emit(Opcode::Jump, &[]);
            }
            Exit::Branch(condition, ..) => {
                let holds = self.test(*condition);
                self.emit(Opcode::Branch(holds), &[]);
            }
            Exit::Return(values) => {
                let (ending, args) = self.ending(None, values);
                self.emit(Opcode::Return { ending }, &args);
            }
            Exit::Unreachable => self.emit(Opcode::Unreachable, &[]),
            Exit::Opaque(..) => return Err(Error::Unsupported("an opaque exit".into())),
        }
        Ok(passes)
    }

    /// Selects an instruction, if there is code for it, and gives the register of its result.
    fn inst(&mut self, value: Value) -> Option<VReg> {
        let inst = &self.function[value];
        match (inst.kind, &inst.args[..]) {
            (Kind::Pure(op), args) => return self.pure(value, op, args),
            (Kind::Buffer, &[address, ..]) => return Some(self.reg(address)),
            (Kind::Scratch(bytes), []) => return Some(self.scratch(bytes)),
            (Kind::Index(trap), &[index, length]) => return Some(self.index(trap, index, length)),
            (Kind::Call(service), args) => return Some(self.call_service(service, args)),
            (Kind::Load, &[address]) => {
                let address = self.address(address);
                return Some(self.load(inst.ty, address));
            }
            (Kind::Store, &[address, stored]) => self.store(address, stored),
            (Kind::MaskedStore | Kind::PackedStore, _) => self.store_some(inst),
            (Kind::Check(trap), [condition, details @ ..]) => self.check(trap, *condition, details),
            _ => return None,
        }
        Some(VReg::invalid())
    }

    fn pure(&mut self, value: Value, op: Op, args: &[Value]) -> Option<VReg> {
        let (ty, operand) = (self.ty(value), self.ty(args[args.len() - 1]));
        let is_mask = |ty: Type| ty.is_bool() && ty.is_vector();
        match op {
            _ if !fits_register(ty, self.target) => None,
            Op::Math(function) if ty == Type::F64 => Some(self.call_math(function, args)),
            _ if is_mask(ty) || is_mask(operand) => self.on_masks(op, ty, args),
            _ if op.is_comparison() => Some(self.boolean(value)),
            Op::Slice { .. } | Op::Interleave(_) => Some(self.rearrange(value)),
            _ if self.class(ty) == GENERAL && self.class(operand) == GENERAL => {
                self.on_integers(value, op, args)
            }
            _ => self.on_vectors(op, ty, args),
        }
    }

    /// Tests the parts of a conjunction one by one, since none is expected to fail.
    fn check(&mut self, trap: Trap, condition: Value, details: &[Value]) {
        let (ending, args) = self.ending(Some(trap), details);
        let mut claims: SmallVec<[(Value, bool); 4]> = SmallVec::from_elem((condition, true), 1);
        while let Some((claim, is_true)) = claims.pop() {
            match (self.absorbable(claim), is_true) {
                (Some((Op::Not, &[inner])), _) => claims.push((inner, !is_true)),
                (Some((Op::And, &[a, b])), true) | (Some((Op::Or, &[a, b])), false) => {
                    claims.extend([(b, is_true), (a, is_true)]);
                }
                _ => {
                    let holds = self.test(claim).holding(is_true);
                    self.emit(Opcode::Check { holds, ending }, &args);
                }
            }
        }
    }

    fn index(&mut self, trap: Trap, index: Value, length: Value) -> VReg {
        let (ending, _) = self.ending(Some(trap), &[index, length]);
        let (old, new) = (self.reg(index), self.fresh(GENERAL));
        let length = Arg::Source(self.reg(length), 8);
        self.emit(Opcode::Index { ending }, &[Arg::Update { new, old, bytes: 8 }, length]);
        new
    }

    /// Records a way to end, and gives its number and the operands that it writes.
    fn ending(&mut self, trap: Option<Trap>, values: &[Value]) -> (u32, SmallVec<[Arg; 4]>) {
        let ending = Ending::new(self.function, trap, values);
        let args =
            ending.written().map(|at| Arg::Source(self.local(values[at], false), 8)).collect();
        self.machine.endings.push(ending);
        (self.machine.endings.len() as u32 - 1, args)
    }

    fn call_service(&mut self, service: Service, args: &[Value]) -> VReg {
        let (address, result) = (service_address(service), self.fresh(GENERAL));
        match *args {
            [arg] => {
                let arg = Arg::fixed_use(self.reg(arg), RDI);
                self.emit(Opcode::Call(address), &[Arg::fixed_def(result, RAX), arg]);
            }
            // Polls sit in hot loops and seldom run, so they must not cost those loops registers.
            _ => self.emit(Opcode::CallPreserving(address), &[Arg::Def(result, 8)]),
        }
        result
    }

    fn call_math(&mut self, function: Math, args: &[Value]) -> VReg {
        let result = self.fresh(VECTOR);
        let mut operands: SmallVec<[Arg; 3]> = SmallVec::new();
        operands.push(Arg::fixed_def(result, PReg::new(0, VECTOR)));
        for (number, &arg) in args.iter().enumerate() {
            operands.push(Arg::fixed_use(self.owned(arg), PReg::new(number, VECTOR)));
        }
        self.emit(Opcode::Call(math_address(function)), &operands);
        result
    }

    fn ty(&self, value: Value) -> Type {
        self.function.ty(value)
    }

    fn class(&self, ty: Type) -> RegClass {
        match ty.is_vector() {
            true if ty.is_bool() && self.target.has_mask_registers() => MASK,
            false if !ty.is_float() => GENERAL,
            _ => VECTOR,
        }
    }

    fn fresh(&mut self, class: RegClass) -> VReg {
        let vreg = VReg::new(self.aliases.len(), class);
        self.aliases.push(vreg);
        vreg
    }

    fn emit(&mut self, opcode: Opcode, args: &[Arg]) {
        let start = self.machine.args.len() as u32;
        self.machine.args.extend_from_slice(args);
        let args = start..self.machine.args.len() as u32;
        self.reversed.push(Inst { opcode, args, origin: self.origin });
        if let Opcode::Vector(_, bytes) = opcode {
            self.machine.widest = self.machine.widest.max(bytes);
        }
    }

    /// Emits an instruction that writes `bytes` bytes of a new register, named before `args`.
    fn define(&mut self, opcode: Opcode, class: RegClass, bytes: u8, args: &[Arg]) -> VReg {
        let result = self.fresh(class);
        let mut all: SmallVec<[Arg; 5]> = SmallVec::from_elem(Arg::Def(result, bytes), 1);
        all.extend_from_slice(args);
        self.emit(opcode, &all);
        result
    }

    /// Emits an instruction that changes its first register from `old` to the result.
    fn update(&mut self, opcode: Opcode, old: VReg, bytes: u8, args: &[Arg]) -> VReg {
        let new = self.fresh(old.class());
        let mut all: SmallVec<[Arg; 5]> = SmallVec::from_elem(Arg::Update { new, old, bytes }, 1);
        all.extend_from_slice(args);
        self.emit(opcode, &all);
        new
    }

    /// Defines a general register.
    fn general(&mut self, code: Code, bytes: u8, args: &[Arg]) -> VReg {
        self.define(Opcode::Plain(code), GENERAL, bytes, args)
    }

    /// Defines a vector register of the instruction's own size.
    fn vector(&mut self, form: &'static Form, bytes: u8, args: &[Arg]) -> VReg {
        self.define(Opcode::Vector(form, bytes), VECTOR, bytes, args)
    }

    /// Puts the instructions in order, with their final registers and without repeated compares.
    fn finish(mut self, selected: &SecondaryMap<Block, Selected>) -> Machine {
        let (function, layout) = (self.function, self.layout);
        let mut numbers = SecondaryMap::with_capacity(function.blocks().len());
        layout.order.iter().enumerate().for_each(|(number, &block)| numbers[block] = number);
        let numbered = |block: Block| regalloc2::Block::new(numbers[block]);
        let params: Vec<SmallVec<[VReg; 4]>> = (layout.order.iter())
            .map(|&block| if block == Function::ENTRY { &[][..] } else { &function[block].params })
            .map(|params| params.iter().map(|&param| self.original(param)).collect())
            .collect();

        let Selector { mut machine, mut aliases, reversed, .. } = self;
        machine.vregs = renumber(&mut aliases);
        let rename = |vreg: VReg| aliases[vreg.vreg()];
        machine.args.iter_mut().for_each(|arg| arg.rename(rename));

        let mut flags_after = vec![None; layout.order.len()];
        for (&block, params) in layout.order.iter().zip(params) {
            let predecessors = layout.cfg.predecessors(block);
            let mut flags =
                if let [only] = *predecessors { flags_after[numbers[only]] } else { None };
            let first = regalloc2::Inst::new(machine.insts.len());
            for inst in reversed[selected[block].insts.clone()].iter().rev() {
                if !flags::is_repeated(&machine, inst, &mut flags) {
                    machine.push(inst.clone());
                }
            }
            flags_after[numbers[block]] = flags;
            machine.blocks.push(MachineBlock {
                insts: InstRange::new(first, regalloc2::Inst::new(machine.insts.len())),
                params: params.into_iter().map(rename).collect(),
                passes: selected[block].passes.iter().copied().map(rename).collect(),
                successors: function[block]
                    .exit
                    .edges()
                    .iter()
                    .map(|e| numbered(e.target))
                    .collect(),
                predecessors: predecessors.iter().copied().map(numbered).collect(),
                is_cold: layout.is_cold(block),
                is_rare: layout.is_rare(block),
            });
        }
        machine.loops.extend(layout.loops.iter().map(|id| {
            let (data, first) = (&layout.loops[id], numbers[layout.loops[id].header]);
            MachineLoop {
                blocks: first..first + data.blocks.len(),
                is_innermost: data.is_innermost,
            }
        }));
        machine
    }
}

/// Numbers the registers that are no aliases afresh, gives each alias the new name of the end of
/// its chain, and counts the names.
fn renumber(aliases: &mut [VReg]) -> usize {
    for start in 0..aliases.len() {
        let mut end = aliases[start];
        while aliases[end.vreg()] != end {
            end = aliases[end.vreg()];
        }
        let mut link = start;
        while aliases[link] != end {
            link = std::mem::replace(&mut aliases[link], end).vreg();
        }
    }
    let (mut numbers, mut count) = (Vec::with_capacity(aliases.len()), 0);
    for (old, end) in aliases.iter().enumerate() {
        numbers.push(count);
        count += usize::from(end.vreg() == old);
    }
    aliases.iter_mut().for_each(|end| *end = VReg::new(numbers[end.vreg()], end.class()));
    count
}
