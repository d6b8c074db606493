//! The operators that work across lanes, as slices, joins and lanewise operators.

use terna_ir::{Elem, Fold, Op, Type, Value, Values};

use super::expand::Expander;
use super::split::mask_elem;

impl Expander<'_> {
    pub fn rearrange(&mut self, op: Op, ty: Type, args: &[Value]) -> Option<Value> {
        let (a, from) = (args[0], self.ty(args[0]));
        let constant = self.builder.function.as_constant(a);
        // Every target can join masks, and cut them where registers would end.
        let is_aligned = match op {
            Op::Concat => args.iter().all(|&half| self.ty(half).lanes.is_multiple_of(2)),
            Op::Slice { start, stride: 1 } => {
                (start | ty.lanes | from.lanes).is_multiple_of(2) && start.is_multiple_of(ty.lanes)
            }
            _ => false,
        };
        match op {
            Op::MaskBits if !from.is_vector() => Some(self.cast(Op::UExtend, ty.elem, a)),
            Op::MaskBits => None,
            Op::Ramp => self.ramp(ty, a, args[1]),
            Op::Reduce(fold) => Some(self.reduce(fold, ty, a)),
            Op::Broadcast | Op::Slice { .. } | Op::Interleave(_) if let Some(bits) = constant => {
                Some(self.builder.function.constant(ty, bits))
            }
            Op::Interleave(parts) if parts == 1 || parts == ty.lanes => Some(a),
            Op::Broadcast | Op::Slice { start: 0, stride: 1 } if ty == from => Some(a),
            Op::Broadcast if from.is_vector() => {
                Some(self.join(&vec![a; usize::from(ty.lanes / from.lanes)]))
            }
            Op::Slice { .. } if !from.is_vector() => Some(self.typed(Op::Broadcast, ty, args)),
            _ if ty.is_bool() && !is_aligned => Some(self.rearrange_mask(op, ty, args)),
            _ => None,
        }
    }

    /// Rearranges booleans as the signs of integers.
    fn rearrange_mask(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        let lanes = ty.lanes.max(self.ty(args[0]).lanes);
        // Masks of odd length can only pass from one rearrangement to the next, as bytes.
        let is_odd = |ty: Type| ty.is_vector() && ty.lanes % 2 == 1;
        let may_be_odd = op == Op::Concat || is_odd(ty) || is_odd(self.ty(args[0]));
        let elem = if may_be_odd { Elem::Int(8) } else { mask_elem(self.target, lanes) };
        let mut signs = |mask: Value| match self.definition(mask) {
            Some((Op::Lt, sides))
                if self.ty(sides[0]).elem == elem
                    && self.builder.function.as_constant(sides[1]) == Some(0) =>
            {
                sides[0]
            }
            _ => self.builder.typed_op(Op::Extend, self.ty(mask).with_elem(elem), &[mask]),
        };
        let args: Values = args.iter().map(|&mask| signs(mask)).collect();
        let rearranged = self.typed(op, ty.with_elem(elem), &args);
        self.builder.op_with(Op::Lt, rearranged, 0)
    }

    /// `lanes` adjacent lanes of a vector.
    pub fn slice(&mut self, vector: Value, start: u16, lanes: u16) -> Value {
        self.typed(Op::Slice { start, stride: 1 }, self.ty(vector).with_lanes(lanes), &[vector])
    }

    /// The lanes of all the values, in order.
    pub fn join(&mut self, values: &[Value]) -> Value {
        if let [only] = *values {
            return only;
        }
        let (low, high) = values.split_at(values.len().next_power_of_two() / 2);
        let halves = [self.join(low), self.join(high)];
        self.op(Op::Concat, &halves)
    }

    /// A ramp is its base, plus its step times a ramp of constants.
    fn ramp(&mut self, ty: Type, base: Value, step: Value) -> Option<Value> {
        let (part, function) = (self.ty(base), &mut *self.builder.function);
        let one = if ty.is_float() { ty.elem.encode_float(1.0) } else { 1 };
        let [zero, one] = [0, one].map(|bits| function.constant(ty.lane(), bits));
        let is_constant =
            |value| part.is_int() && !part.is_vector() && function.as_constant(value).is_some();
        let (has_constant_base, has_constant_step) = (is_constant(base), is_constant(step));
        if ty.is_bool() {
            let bytes = [base, step].map(|x| self.cast(Op::Extend, Elem::Int(8), x));
            let ramp = self.typed(Op::Ramp, ty.with_elem(Elem::Int(8)), &bytes);
            return Some(self.cast(Op::Narrow, ty.elem, ramp));
        }
        if ty.is_vector() && has_constant_base && has_constant_step {
            return None;
        }
        let counts = match ty.with_lanes(ty.lanes / part.lanes) {
            counts if !counts.is_vector() => zero,
            counts => self.builder.typed_op(
                Op::Ramp,
                counts,
                &[zero, if has_constant_step { step } else { one }],
            ),
        };
        let repeated = self.typed(Op::Broadcast, ty, &[counts]);
        let mut offsets = self.typed(Op::Interleave(part.lanes), ty, &[repeated]);
        if !has_constant_step {
            let steps = self.typed(Op::Broadcast, ty, &[step]);
            offsets = self.op(Op::Mul, &[steps, offsets]);
        }
        let bases = self.typed(Op::Broadcast, ty, &[base]);
        Some(self.op(Op::Add, &[bases, offsets]))
    }

    fn reduce(&mut self, fold: Fold, ty: Type, vector: Value) -> Value {
        // With the runs interleaved, their halves are the halves of the whole.
        let mut vector = self.typed(Op::Interleave(ty.lanes), self.ty(vector), &[vector]);
        let mut run = self.ty(vector).lanes / ty.lanes;
        while run.is_multiple_of(2) {
            if ty == Type::BOOL
                && run <= 64
                && let Some(result) = self.reduce_mask(fold, vector)
            {
                return result;
            }
            run /= 2;
            let half = run * ty.lanes;
            let halves = [0, half].map(|start| self.slice(vector, start, half));
            vector = self.op(fold.op(), &halves);
        }
        let first = self.slice(vector, 0, ty.lanes);
        (1..run).fold(first, |so_far, position| {
            let next = self.slice(vector, position * ty.lanes, ty.lanes);
            self.op(fold.op(), &[so_far, next])
        })
    }

    /// Whether any lane is true, or all are.
    fn reduce_mask(&mut self, fold: Fold, mask: Value) -> Option<Value> {
        let (mask, compare) = match fold {
            Fold::Or => (mask, Op::Ne),
            Fold::And => (self.op(Op::Not, &[mask]), Op::Eq),
            _ => return None,
        };
        let bits = self.op(Op::MaskBits, &[mask]);
        Some(self.with(compare, bits, 0))
    }
}
