//! Replaces each operator that the target lacks with others, which are replaced in turn.

use smallvec::SmallVec;
use terna_expr::eval;
use terna_ir::{
    Block, Builder, Elem, Flags, Function, Kind, Op, Replacements, Target, Type, Value, Values,
};

pub fn run(function: &mut Function, blocks: &[Block], target: &Target) {
    let mut replacements = Replacements::default();
    for &block in blocks {
        let insts = std::mem::take(&mut function[block].insts);
        function[block].insts.reserve(insts.len());
        let mut expander = Expander { builder: Builder::new(function, block), target };
        for value in insts {
            let inst = &mut expander.builder.function[value];
            inst.args.iter_mut().for_each(|arg| *arg = replacements.resolve(*arg));
            let (kind, ty, args) = (inst.kind, inst.ty, inst.args.clone());
            let is_in_range =
                kind == Kind::Pure(Op::ToInt) && inst.flags.contains(Flags::NO_SIGNED_WRAP);
            expander.builder.origin = inst.origin;
            let expansion = match kind {
                _ if is_in_range => expander.float_in_range_to_integer(ty, args[0]),
                Kind::Pure(op) => expander.expand(op, ty, &args),
                _ => None,
            };
            match expansion {
                Some(expansion) => replacements.insert(value, expansion),
                None => expander.builder.function[block].insts.push(value),
            }
        }
        function[block].exit.uses_mut().for_each(|arg| *arg = replacements.resolve(*arg));
    }
}

/// A builder of instructions that the target has.
pub struct Expander<'a> {
    /// Appends instructions as they are.
    pub builder: Builder<'a>,
    pub target: &'a Target,
}

impl Expander<'_> {
    pub fn ty(&self, value: Value) -> Type {
        self.builder.ty(value)
    }

    /// The operator and operands of a pure instruction.
    pub fn definition(&self, value: Value) -> Option<(Op, Values)> {
        self.builder.function.as_pure(value).map(|(op, args)| (op, args.into()))
    }

    /// The integer constant of the same type as `like`.
    pub fn int(&mut self, like: Value, value: i64) -> Value {
        self.builder.int(self.ty(like), value)
    }

    pub fn typed(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        self.expand(op, ty, args).unwrap_or_else(|| self.builder.typed_op(op, ty, args))
    }

    /// Applies an operator whose operands decide its type.
    pub fn op(&mut self, op: Op, args: &[Value]) -> Value {
        let types: SmallVec<[Type; 3]> = args.iter().map(|&arg| self.ty(arg)).collect();
        self.typed(op, op.result_type(&types).expect("the operands decide the type"), args)
    }

    /// Applies a binary integer operator whose second operand is a constant.
    pub fn with(&mut self, op: Op, a: Value, b: i64) -> Value {
        let b = self.int(a, b);
        self.op(op, &[a, b])
    }

    /// Converts each lane to `elem`, unless it is that already.
    pub fn cast(&mut self, op: Op, elem: Elem, value: Value) -> Value {
        let ty = self.ty(value);
        if ty.elem == elem { value } else { self.typed(op, ty.with_elem(elem), &[value]) }
    }

    pub fn negate(&mut self, value: Value) -> Value {
        let zero = self.int(value, 0);
        self.op(Op::Sub, &[zero, value])
    }

    /// `a` where the comparison of `x` with the constant holds, else `b`.
    pub fn choose(&mut self, (op, x, constant): (Op, Value, i64), a: Value, b: Value) -> Value {
        let condition = self.with(op, x, constant);
        self.op(Op::Select, &[condition, a, b])
    }

    /// Builds what stands for an instruction, or gives `None` if the target has it.
    pub fn expand(&mut self, op: Op, ty: Type, args: &[Value]) -> Option<Value> {
        use Op::*;
        let (a, b) = (args[0], args[args.len() - 1]);
        let operand = self.ty(b);
        match op {
            _ if !op.is_lanewise() => self.rearrange(op, ty, args),
            _ if ty.is_vector() && ty.lanes % 2 == 1 => self.by_lanes(op, ty, args),
            _ if op.is_cast() => self.expand_cast(op, ty, a),
            Select => self.select(a, args[1], b),
            Not => self.definition(a).filter(|(inner, _)| *inner == Not).map(|(_, args)| args[0]),
            And | Or | Xor => self.logic(op, a, b).or_else(|| self.logic(op, b, a)),
            _ if operand.is_bool() => Some(self.truth_table(op, a, b)),
            Div | Mod | Quot | Rem | UDiv | UMod if ty.is_int() => Some(self.divide(op, a, b)),
            Mul if let Some(product) = self.multiply(a, b).or_else(|| self.multiply(b, a)) => {
                Some(product)
            }
            Add if let Some(sum) = self.count(a, b).or_else(|| self.count(b, a)) => Some(sum),
            Shl | Shr | UShr => self.shift(op, a, b),
            _ if self.target.has(op, ty, operand) => None,
            Math(_) if !ty.is_vector() => {
                let args: Values =
                    args.iter().map(|&x| self.cast(Convert, Elem::Float(64), x)).collect();
                let result = self.op(op, &args);
                Some(self.cast(Convert, ty.elem, result))
            }
            _ => self.expand_integer(op, a, b).or_else(|| self.by_lanes(op, ty, args)),
        }
    }

    /// Applies an operator to each lane of vectors in turn.
    pub fn by_lanes(&mut self, op: Op, ty: Type, args: &[Value]) -> Option<Value> {
        ty.is_vector().then(|| {
            let mut apply = |lane| {
                let args: Values = args.iter().map(|&arg| self.slice(arg, lane, 1)).collect();
                self.typed(op, ty.lane(), &args)
            };
            let lanes: Vec<Value> = (0..ty.lanes).map(&mut apply).collect();
            self.join(&lanes)
        })
    }

    /// Applies an operator to operands that are extended to `bits`.
    pub fn widened(&mut self, op: Op, extend: Op, bits: u32, args: &[Value]) -> Value {
        let args: Values =
            args.iter().map(|&x| self.cast(extend, Type::int(bits).elem, x)).collect();
        self.op(op, &args)
    }

    fn select(&mut self, condition: Value, a: Value, b: Value) -> Option<Value> {
        let ty = self.ty(a);
        if let Some(holds) = self.builder.function.as_constant(condition) {
            return Some(if holds == 1 { a } else { b });
        }
        if self.ty(condition) != ty.condition() {
            let mask = self.typed(Op::Broadcast, ty.condition(), &[condition]);
            return Some(self.op(Op::Select, &[mask, a, b]));
        }
        match self.definition(condition) {
            Some((Op::Not, inner)) => Some(self.op(Op::Select, &[inner[0], b, a])),
            Some((Op::Lt, sides)) if ty.is_float() && sides[..] == [a, b] => {
                Some(self.op(Op::Min, &[b, a]))
            }
            Some((Op::Lt, sides)) if ty.is_float() && sides[..] == [b, a] => {
                Some(self.op(Op::Max, &[b, a]))
            }
            _ if ty.is_bool() && ty.is_vector() => {
                let otherwise = self.op(Op::Not, &[condition]);
                let arms = [[condition, a], [otherwise, b]].map(|pair| self.op(Op::And, &pair));
                Some(self.op(Op::Or, &arms))
            }
            // Where a mask is all ones, it can stand for an arm that is.
            _ if ty.is_vector() && ty.is_int() && !self.target.has_mask_registers() => {
                let is_ones = |arm| self.builder.function.as_constant(arm) == Some(ty.elem.mask());
                let (mask, other) = match (is_ones(a), is_ones(b)) {
                    (true, _) => (condition, b),
                    (_, true) => (self.op(Op::Not, &[condition]), a),
                    _ => return None,
                };
                let ones = self.cast(Op::Extend, ty.elem, mask);
                Some(self.op(Op::Or, &[ones, other]))
            }
            _ => None,
        }
    }

    /// Expansions often make a bitwise operator whose operand `b` has no bits set, or all.
    fn logic(&mut self, op: Op, a: Value, b: Value) -> Option<Value> {
        let bits = self.builder.function.as_constant(b)?;
        match (op, bits) {
            (Op::And, 0) => Some(b),
            (_, 0) => Some(a),
            _ if bits != self.ty(b).elem.mask() => None,
            (Op::And, _) => Some(a),
            (Op::Or, _) => Some(b),
            _ => Some(self.op(Op::Not, &[a])),
        }
    }

    /// Any operator on booleans is an exclusive or of some of `1`, `a`, `b` and `a & b`.
    fn truth_table(&mut self, op: Op, a: Value, b: Value) -> Value {
        let elem = Type::BOOL.elem;
        let at = |x, y| eval::lane(op, elem, elem, &[x, y]) == Some(1);
        let (none, only_a, only_b) = (at(0, 0), at(1, 0), at(0, 1));
        let both = (none ^ only_a ^ only_b ^ at(1, 1)).then(|| self.op(Op::And, &[a, b]));
        let terms = [(none ^ only_a).then_some(a), (none ^ only_b).then_some(b), both];
        let sum = terms.into_iter().flatten().reduce(|x, y| self.op(Op::Xor, &[x, y]));
        let sum = sum.unwrap_or_else(|| self.int(a, 0));
        if none { self.op(Op::Not, &[sum]) } else { sum }
    }

    /// Adding 1 in the lanes of a mask is taking away the mask, whose lanes are -1.
    fn count(&mut self, total: Value, ones: Value) -> Option<Value> {
        let (ty, function) = (self.ty(total), &*self.builder.function);
        let (Op::Select, &[mask, one, zero]) = function.as_pure(ones)? else { return None };
        let is_count = [one, zero].map(|arm| function.as_constant(arm)) == [Some(1), Some(0)];
        (is_count && ty.is_int() && ty.is_vector()).then(|| {
            let minus_ones = self.cast(Op::Extend, ty.elem, mask);
            self.op(Op::Sub, &[total, minus_ones])
        })
    }

    /// A product with an integer constant `b`, where a shift and at most one sum are quicker.
    fn multiply(&mut self, a: Value, b: Value) -> Option<Value> {
        let ty = self.ty(a);
        let factor = self.builder.function.as_constant(b).filter(|_| ty.is_int())?;
        let power = |n: u64| n.is_power_of_two().then(|| i64::from(n.ilog2()));
        if let Some(count) = power(factor) {
            return Some(self.with(Op::Shl, a, count));
        }
        // Address modes take small factors apart, and words and doublewords multiply at full rate.
        let is_quick = if ty.is_vector() { matches!(ty.bits(), 16 | 32) } else { factor < 10 };
        if is_quick {
            return None;
        }
        let above = || Some((Op::Add, power(factor.wrapping_sub(1))?));
        let (op, count) = above().or_else(|| Some((Op::Sub, power(factor.wrapping_add(1))?)))?;
        let shifted = self.with(Op::Shl, a, count);
        Some(self.op(op, &[shifted, a]))
    }

    fn shift(&mut self, op: Op, a: Value, count: Value) -> Option<Value> {
        let ty = self.ty(a);
        let (bits, last) = (ty.bits(), i64::from(ty.bits() - 1));
        let has = |bits| {
            let ty = ty.with_elem(Type::int(bits).elem);
            self.target.has(op, ty, ty)
        };
        let constant = self.builder.function.as_constant(count);
        let by_constant = ty.is_vector() && constant.is_some();
        Some(match constant {
            Some(0) => a,
            Some(count) if count >= bits.into() && op == Op::Shr => self.with(op, a, last),
            Some(count) if count >= bits.into() => self.int(a, 0),
            Some(_) if has(bits) || by_constant && (op != Op::Shr || matches!(bits, 16 | 32)) => {
                return None;
            }
            None if has(bits) && (ty.is_vector() || self.is_below(count, bits)) => return None,
            None if has(bits) && op == Op::Shr => {
                let count = self.with(Op::UMin, count, last);
                self.builder.op(op, &[a, count])
            }
            None if has(bits) => {
                let (shifted, zero) = (self.builder.op(op, &[a, count]), self.int(a, 0));
                self.choose((Op::ULe, count, last), shifted, zero)
            }
            _ if !by_constant
                && let Some(wide) = [16, 32].into_iter().find(|&w| w > bits && has(w)) =>
            {
                let count = self.cast(Op::UExtend, Type::int(wide).elem, count);
                let extend = if op == Op::Shr { Op::Extend } else { Op::UExtend };
                let shifted = self.widened(op, extend, wide, &[a, count]);
                self.cast(Op::Narrow, ty.elem, shifted)
            }
            // A negative number shifts as its complement does.
            _ if op == Op::Shr && (by_constant || self.target.has(Op::UShr, ty, ty)) => {
                let negative = self.with(Op::Lt, a, 0);
                let sign = self.cast(Op::Extend, ty.elem, negative);
                if constant == Some(last as u64) {
                    return Some(sign);
                }
                let flipped = self.op(Op::Xor, &[a, sign]);
                let shifted = self.op(Op::UShr, &[flipped, count]);
                self.op(Op::Xor, &[shifted, sign])
            }
            _ => self.by_lanes(op, ty, &[a, count])?,
        })
    }

    /// Whether the instruction that gives `value` keeps it below `limit`.
    fn is_below(&self, value: Value, limit: u32) -> bool {
        let function = &self.builder.function;
        let is_small =
            |&arg: &Value| function.as_constant(arg).is_some_and(|bits| bits < limit.into());
        matches!(function.as_pure(value), Some((Op::And | Op::UMin, args)) if args.iter().any(is_small))
    }

    fn expand_integer(&mut self, op: Op, a: Value, b: Value) -> Option<Value> {
        use Op::*;
        let ty = self.ty(a);
        let (bits, lowest) = (ty.bits(), -1 << (ty.bits() - 1));
        Some(match op {
            ULt | ULe if ty.elem == Elem::Ptr => {
                let integers = [a, b].map(|x| self.cast(Bitcast, Elem::Int(64), x));
                self.op(op, &integers)
            }
            ULe if self.target.has(UMin, ty, ty) => {
                let least = self.op(UMin, &[a, b]);
                self.op(Eq, &[least, a])
            }
            ULt if !self.target.has(UMin, ty, ty) => {
                let shifted = [a, b].map(|x| self.with(Xor, x, lowest));
                self.op(Lt, &shifted)
            }
            Ne | Le | ULt | ULe => {
                let opposite =
                    [(Ne, Eq), (Le, Lt), (ULt, ULe), (ULe, ULt)].iter().find(|o| o.0 == op)?.1;
                let fails = self.op(opposite, &[b, a]);
                self.op(Not, &[fails])
            }
            Min | Max | UMin | UMax => {
                let is_less = self.op(if matches!(op, Min | Max) { Lt } else { ULt }, &[a, b]);
                let (then, otherwise) = if matches!(op, Min | UMin) { (a, b) } else { (b, a) };
                self.op(Select, &[is_less, then, otherwise])
            }
            Abs => {
                let negated = self.negate(a);
                self.choose((Lt, a, 0), negated, a)
            }
            UAddSat => {
                let room = self.op(Not, &[a]);
                let added = self.op(UMin, &[room, b]);
                self.op(Add, &[a, added])
            }
            USubSat => {
                let larger = self.op(UMax, &[a, b]);
                self.op(Sub, &[larger, b])
            }
            // Adding a negative number must make `a` smaller, and no other may.
            AddSat | SubSat => {
                let wrapped = self.op(if op == AddSat { Add } else { Sub }, &[a, b]);
                let moved = self.op(Lt, &if op == AddSat { [wrapped, a] } else { [a, wrapped] });
                let is_negative = self.with(Lt, b, 0);
                let overflows = self.op(Xor, &[moved, is_negative]);
                let [low, high] = [lowest, !lowest].map(|limit| self.int(a, limit));
                let limit = self.choose((Lt, a, 0), low, high);
                self.op(Select, &[overflows, limit, wrapped])
            }
            Mul | MulHigh | UMulHigh if bits < 64 => {
                let product = self.widened(
                    Mul,
                    if op == MulHigh { Extend } else { UExtend },
                    2 * bits,
                    &[a, b],
                );
                let half = self.with(UShr, product, if op == Mul { 0 } else { bits.into() });
                self.cast(Narrow, ty.elem, half)
            }
            CountOnes | LeadingZeros | TrailingZeros => self.count_bits(op, a),
            _ => return None,
        })
    }

    fn count_bits(&mut self, op: Op, a: Value) -> Value {
        let ty = self.ty(a);
        let bits = i64::from(ty.bits());
        let doublings =
            |from: i64| (0..6).map(move |power| from << power).take_while(move |&n| n < bits);
        let ones = match op {
            Op::CountOnes | Op::LeadingZeros if !ty.is_vector() => {
                let count = self.widened(op, Op::UExtend, 32, &[a]);
                let count = self.cast(Op::Narrow, ty.elem, count);
                return if op == Op::CountOnes {
                    count
                } else {
                    self.with(Op::Sub, count, 32 - bits)
                };
            }
            Op::TrailingZeros => {
                let below_and_others = [self.with(Op::Sub, a, 1), self.op(Op::Not, &[a])];
                self.op(Op::And, &below_and_others)
            }
            Op::LeadingZeros => {
                let smeared = doublings(1).fold(a, |x, by| self.with_shifted(Op::Or, x, by));
                self.op(Op::Not, &[smeared])
            }
            // Sums of ever longer fields, side by side.
            _ => {
                let fields = [(1, 0x55), (2, 0x33), (4, 0x0f)]
                    .map(|(by, mask)| (by, i64::from_le_bytes([mask; 8])));
                let bytes = fields.into_iter().fold(a, |x, (by, mask)| {
                    let high = self.with(Op::UShr, x, by);
                    let halves = [x, high].map(|half| self.with(Op::And, half, mask));
                    self.op(Op::Add, &halves)
                });
                let total = doublings(8).fold(bytes, |x, by| self.with_shifted(Op::Add, x, by));
                return self.with(Op::And, total, 0x7f);
            }
        };
        self.op(Op::CountOnes, &[ones])
    }

    /// Combines a value with itself shifted right.
    fn with_shifted(&mut self, op: Op, value: Value, by: i64) -> Value {
        let shifted = self.with(Op::UShr, value, by);
        self.op(op, &[value, shifted])
    }
}
