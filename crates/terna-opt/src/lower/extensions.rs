//! Moves an extension up through the operators that feed it, to where it is free.
//!
//! ```text
//! l = load p                 l = load p
//! s = add !nuw l, 2     =>   w = uextend l      ; part of the load
//! e = uextend s              e = add w, 2
//! ```
//!
//! It is free on a constant, on a load and on another extension. One that is not free is still
//! worth moving if it lets an address mode absorb a constant.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use terna_expr::eval;
use terna_ir::{Cfg, Flags, Function, Inst, Kind, Op, Replacements, Type, Value};

use super::Insertions;
use crate::{Context, clean};

/// How many operators an extension may pass.
const DEPTH: u32 = 4;

/// Extending, signed or not, to a type.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Extension {
    op: Op,
    to: Type,
}

/// How the wide form of a value is made.
enum Step {
    Constant(u64),
    /// The load extends as it reads.
    Load,
    /// The value is itself an extension of this one, by this operator.
    Merge(Op, Value),
    /// The operator works on the wide forms of its operands, from this one on.
    Through(usize),
    /// The extension stays an instruction.
    Stop,
}

pub fn run(function: &mut Function, context: &mut Context<'_>) {
    let cfg = Cfg::new(function);
    let insts = || cfg.order().iter().flat_map(|&block| &function[block].insts).copied();
    let extensions: Vec<Value> =
        insts().filter(|&value| extension(function, value).is_some()).collect();
    if extensions.is_empty() {
        return;
    }
    let (indices, homes) = (indices(function, insts()), function.homes(cfg.order()));
    let mut promoter = Promoter {
        function,
        wide: FxHashMap::default(),
        added: Insertions::default(),
        replacements: Replacements::default(),
    };
    for value in extensions {
        let Some((extension, narrow)) = extension(promoter.function, value) else { continue };
        let pays = match promoter.step(narrow, extension, DEPTH) {
            Step::Stop | Step::Constant(_) => continue,
            Step::Load if homes[narrow] == homes[value] => continue,
            _ => match promoter.cost(narrow, extension, DEPTH) {
                0 => true,
                1 => indices[value] && promoter.adds_constant(narrow),
                _ => false,
            },
        };
        if pays || context.options.force {
            let wide = promoter.widen(narrow, extension, DEPTH, value);
            promoter.replacements.insert(value, wide);
        }
    }
    promoter.finish(&cfg);
}

fn extension(function: &Function, value: Value) -> Option<(Extension, Value)> {
    let (op @ (Op::Extend | Op::UExtend), &[narrow]) = function.as_pure(value)? else {
        return None;
    };
    let to = function.ty(value);
    (!to.is_vector()).then_some((Extension { op, to }, narrow))
}

/// The values that addresses are indexed by.
fn indices(function: &Function, insts: impl Iterator<Item = Value>) -> SecondaryMap<Value, bool> {
    let mut indices = SecondaryMap::new();
    for value in insts {
        if let Some((Op::Offset, &[_, bytes])) = function.as_pure(value) {
            indices[bytes] = true;
            if let Some((Op::Mul | Op::Shl, &[index, _])) = function.as_pure(bytes) {
                indices[index] = true;
            }
        }
    }
    indices
}

struct Promoter<'a> {
    function: &'a mut Function,
    wide: FxHashMap<(Value, Extension), Value>,
    added: Insertions,
    replacements: Replacements,
}

impl Promoter<'_> {
    fn step(&self, value: Value, wanted: Extension, depth: u32) -> Step {
        let (function, inst) = (&*self.function, &self.function[value]);
        let is_signed = wanted.op == Op::Extend;
        let no_wrap = if is_signed { Flags::NO_SIGNED_WRAP } else { Flags::NO_UNSIGNED_WRAP };
        // What has been extended with zeros has no sign to copy.
        let merge = |inner: Value| {
            let (Extension { op, .. }, source) = extension(function, inner)?;
            let fits = function.ty(source).bits() < inst.ty.bits();
            (fits && (is_signed || op == Op::UExtend)).then_some(Step::Merge(op, source))
        };
        match inst.kind {
            Kind::Constant(bits) => Step::Constant(bits),
            Kind::Load => Step::Load,
            Kind::Pure(op) if depth > 0 && !inst.ty.is_bool() => match op {
                Op::Extend | Op::UExtend => merge(value).unwrap_or(Step::Stop),
                Op::Narrow => merge(inst.args[0]).unwrap_or(Step::Stop),
                Op::Add | Op::Sub | Op::Mul if inst.flags.contains(no_wrap) => Step::Through(0),
                Op::Shl if inst.flags.contains(no_wrap) && self.is_short_shift(inst) => {
                    Step::Through(0)
                }
                Op::Shr if is_signed && self.is_short_shift(inst) => Step::Through(0),
                Op::UShr if !is_signed => Step::Through(0),
                Op::And | Op::Or | Op::Xor => Step::Through(0),
                Op::Select => Step::Through(1),
                _ => Step::Stop,
            },
            _ => Step::Stop,
        }
    }

    fn is_short_shift(&self, shift: &Inst) -> bool {
        self.function.as_constant(shift.args[1]).is_some_and(|count| count < shift.ty.bits().into())
    }

    /// How many extensions would be left as instructions of their own.
    fn cost(&self, value: Value, wanted: Extension, depth: u32) -> u32 {
        match self.step(value, wanted, depth) {
            _ if self.wide.contains_key(&(value, wanted)) => 0,
            Step::Constant(_) | Step::Load | Step::Merge(..) => 0,
            Step::Through(first) => {
                let operands = self.function[value].args[first..].iter();
                operands.map(|&operand| self.cost(operand, wanted, depth - 1)).sum()
            }
            Step::Stop => 1,
        }
    }

    fn adds_constant(&self, value: Value) -> bool {
        matches!(self.function.as_pure(value), Some((Op::Add | Op::Sub, &[_, amount]))
            if self.function.as_constant(amount).is_some())
    }

    /// The wide form of `value`, for the instruction `user`.
    fn widen(&mut self, value: Value, wanted: Extension, depth: u32, user: Value) -> Value {
        if let Some(&wide) = self.wide.get(&(value, wanted)) {
            return wide;
        }
        let (step, narrow) = (self.step(value, wanted, depth), self.function[value].clone());
        let extend = |op, operand| Inst {
            origin: narrow.origin,
            ..Inst::new(Kind::Pure(op), wanted.to, &[operand])
        };
        let inst = match step {
            Step::Constant(bits) => {
                let bits = eval::lane(wanted.op, wanted.to.elem, narrow.ty.elem, &[bits]);
                return self.function.constant(wanted.to, bits.expect("extension is total"));
            }
            Step::Stop => {
                let origin = self.function[user].origin;
                return self.added.add(
                    self.function,
                    user,
                    Inst { origin, ..extend(wanted.op, value) },
                );
            }
            Step::Load => extend(wanted.op, value),
            Step::Merge(op, source) => extend(op, source),
            Step::Through(first) => {
                let mut args = narrow.args.clone();
                for arg in &mut args[first..] {
                    *arg = self.widen(*arg, wanted, depth - 1, value);
                }
                Inst { ty: wanted.to, args, flags: Flags::NONE, ..narrow }
            }
        };
        let wide = self.added.add(self.function, value, inst);
        self.wide.insert((value, wanted), wide);
        // Narrowing is free, so the value's other users need not have it computed twice.
        if matches!(step, Step::Through(_)) && self.replacements.resolve(value) == value {
            let low = Inst::new(Kind::Pure(Op::Narrow), narrow.ty, &[wide]);
            let low = self.added.add(self.function, value, Inst { origin: narrow.origin, ..low });
            self.replacements.insert(value, low);
        }
        wide
    }

    fn finish(self, cfg: &Cfg) {
        let Promoter { function, added, replacements, .. } = self;
        if added.is_empty() {
            return;
        }
        added.place(function, cfg);
        function.replace_uses(&replacements);
        clean::remove_dead_code(function);
    }
}
