//! Cuts each vector into equal parts that fit the target's registers.
//!
//! Without mask registers, the parts of a vector of booleans are integers that are all ones or
//! all zeros, as wide as what was compared. They are resized for each use that needs another width.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};
use terna_expr::eval;
use terna_ir::{Block, Builder, Elem, Function, Inst, Kind, Op, Target, Type, Value, Values};

/// The integers in which this many booleans come nearest to filling one register.
pub fn mask_elem(target: &Target, lanes: u16) -> Elem {
    Type::int((8 * target.vector_bytes / u32::from(lanes).next_power_of_two()).clamp(8, 64)).elem
}

/// Gives the blocks that work on vectors of several parts.
pub fn run(function: &mut Function, blocks: &[Block], target: &Target) -> Vec<Block> {
    let has_vectors = |&block: &Block| {
        let defined = function[block].params.iter().chain(&function[block].insts).copied();
        defined.chain(function.uses(block)).any(|value| function.ty(value).is_vector())
    };
    if !blocks.iter().any(has_vectors) {
        return Vec::new();
    }
    let parts = function.side_table();
    let builder = Builder::new(function, Function::ENTRY);
    let mut splitter = Splitter {
        builder,
        target,
        parts,
        recuts: FxHashMap::default(),
        slices: FxHashMap::default(),
    };
    let widest_uses = splitter.widest_uses(blocks);
    let params: SecondaryMap<Block, Vec<Value>> =
        blocks[1..].iter().map(|&block| (block, splitter.split_params(block))).collect();
    let mut crowded = Vec::new();
    for &block in blocks {
        splitter.builder.block = block;
        splitter.recuts.clear();
        splitter.slices.clear();
        let insts = std::mem::take(&mut splitter.builder.function[block].insts);
        for &value in &insts {
            splitter.parts[value] = splitter.split(value, widest_uses[value]);
        }
        splitter.split_exit(&params);
        crowded.extend(insts.iter().any(|&value| splitter.parts[value].len() > 1).then_some(block));
    }
    crowded
}

struct Splitter<'a> {
    builder: Builder<'a>,
    target: &'a Target,
    /// What stands for each old value. One with no parts stands for itself.
    parts: SecondaryMap<Value, Values>,
    /// The parts of other types that values were cut into in this block.
    recuts: FxHashMap<(Value, Type), Values>,
    /// The slices of parts in this block, by their first lane and their length.
    slices: FxHashMap<(Value, u16, u16), Value>,
}

impl Splitter<'_> {
    fn ty(&self, value: Value) -> Type {
        self.builder.ty(value)
    }

    /// The largest part that `ty` divides into.
    fn part(&self, ty: Type) -> Type {
        let fit = (self.target.vector_bytes / ty.lane().bytes().max(1)) as u16;
        ty.with_lanes(fit.min(1 << ty.lanes.trailing_zeros()))
    }

    /// The type in which booleans are held that are compared from, or choose between, `data`.
    fn mask_for(&self, data: Type) -> Type {
        if self.target.has_mask_registers() {
            data.condition()
        } else {
            data.with_elem(Type::int(data.bits()).elem)
        }
    }

    /// The part for a value of this type that nothing else decides.
    fn usual_part(&self, ty: Type) -> Type {
        let is_mask = ty.is_bool() && ty.is_vector() && !self.target.has_mask_registers();
        self.part(if is_mask { ty.with_elem(mask_elem(self.target, ty.lanes)) } else { ty })
    }

    /// The type of the parts that `value` is in. A constant is in none.
    fn current_part(&self, value: Value) -> Option<Type> {
        let is_constant = self.builder.function.as_constant(value).is_some();
        (!is_constant).then(|| self.ty(self.parts[value].first().copied().unwrap_or(value)))
    }

    /// A part that suits all of `values`, which have one type of lane, at the least cost.
    fn common_part(&self, values: &[Value]) -> Type {
        let part = |&value: &Value| self.current_part(value);
        let shared =
            |a: Type, b: Type| a.with_elem(a.elem.max(b.elem)).with_lanes(a.lanes.min(b.lanes));
        let common = values.iter().filter_map(part).reduce(shared);
        let common = common.unwrap_or_else(|| self.usual_part(self.ty(values[0])));
        let divisor =
            values.iter().fold(common.lanes, |lanes, &value| lanes | self.ty(value).lanes);
        self.part(common.with_lanes(divisor))
    }

    /// For each value, the most lanes that a use takes at once. A load that is only ever widened
    /// is best done in the same parts as the widening.
    fn widest_uses(&self, blocks: &[Block]) -> SecondaryMap<Value, u16> {
        let function = &*self.builder.function;
        let mut widest = function.side_table();
        for &block in blocks {
            for inst in function[block].insts.iter().map(|&value| &function[value]) {
                let is_cast = matches!(inst.kind, Kind::Pure(op) if op.is_cast());
                let lanes = if is_cast { self.part(inst.ty).lanes } else { u16::MAX };
                inst.args.iter().for_each(|&arg| widest[arg] = lanes.max(widest[arg]));
            }
            function[block].exit.uses().for_each(|value| widest[value] = u16::MAX);
        }
        widest
    }

    /// Gives the block a parameter for each part, and gives the old parameters.
    fn split_params(&mut self, block: Block) -> Vec<Value> {
        let old = std::mem::take(&mut self.builder.function[block].params);
        for &param in &old {
            let (ty, part) = (self.ty(param), self.usual_part(self.ty(param)));
            if ty == part {
                self.builder.function[block].params.push(param);
            } else {
                let add = |_| self.builder.function.add_param(block, part);
                self.parts[param] = (0..ty.lanes / part.lanes).map(add).collect();
            }
        }
        old
    }

    fn split_exit(&mut self, params: &SecondaryMap<Block, Vec<Value>>) {
        let block = self.builder.block;
        self.builder.origin = self.builder.function[block].origin;
        let mut exit = std::mem::take(&mut self.builder.function[block].exit);
        exit.uses_mut()
            .filter(|value| !self.ty(**value).is_vector())
            .for_each(|value| *value = self.scalar(*value));
        for edge in exit.edges_mut() {
            let cut =
                |(&arg, &param): (&Value, &Value)| self.cut(arg, self.usual_part(self.ty(param)));
            edge.args = edge.args.iter().zip(&params[edge.target]).flat_map(cut).collect();
        }
        self.builder.function[block].exit = exit;
    }

    fn scalar(&self, value: Value) -> Value {
        self.parts[value].first().copied().unwrap_or(value)
    }

    /// The old `value` in parts of the type `part`.
    fn cut(&mut self, value: Value, part: Type) -> Values {
        let ty = self.ty(value);
        if let Some(bits) = self.builder.function.as_constant(value) {
            let bits = if ty.is_bool() { bits.wrapping_neg() } else { bits };
            return smallvec![self.builder.function.constant(part, bits); usize::from(ty.lanes / part.lanes)];
        }
        let mut parts =
            if self.parts[value].is_empty() { smallvec![value] } else { self.parts[value].clone() };
        if self.ty(parts[0]) == part {
            return parts;
        }
        if let Some(known) = self.recuts.get(&(value, part)) {
            return known.clone();
        }
        let (held, wanted) = (self.ty(parts[0]), ty.with_elem(part.elem));
        if held.bits() > part.bits() {
            parts = self.narrow(parts, wanted, true);
        } else if held.bits() < part.bits() {
            let wide = self.part(wanted);
            parts = self.regroup(&parts, wide.lanes);
            parts
                .iter_mut()
                .for_each(|each| *each = self.builder.typed_op(Op::Extend, wide, &[*each]));
        }
        parts = self.regroup(&parts, part.lanes);
        self.recuts.insert((value, part), parts.clone());
        parts
    }

    /// The old `mask` as conditions for parts of the type `data`.
    fn conditions(&mut self, mask: Value, data: Type) -> Values {
        self.cut(mask, self.mask_for(data)).into_iter().map(|part| self.condition(part)).collect()
    }

    /// The booleans that a part of a mask holds.
    fn condition(&mut self, part: Value) -> Value {
        let ty = self.ty(part);
        match self.builder.function.as_pure(part) {
            _ if ty.is_bool() => part,
            Some((Op::Extend, &[condition])) if self.ty(condition).is_bool() => condition,
            _ => self.builder.typed_op(Op::Narrow, ty.condition(), &[part]),
        }
    }

    /// The same lanes in parts of another length.
    fn regroup(&mut self, parts: &[Value], lanes: u16) -> Values {
        let total = self.ty(parts[0]).lanes * parts.len() as u16;
        (0..total / lanes).map(|position| self.window(parts, position * lanes, lanes)).collect()
    }

    /// `lanes` lanes from `start`, which is a multiple of that.
    fn window(&mut self, parts: &[Value], start: u16, lanes: u16) -> Value {
        let ty = self.ty(parts[0]);
        let (parts, start) = (&parts[usize::from(start / ty.lanes)..], start % ty.lanes);
        if lanes >= ty.lanes {
            return self.join(&parts[..usize::from(lanes / ty.lanes)]);
        }
        let start = match self.builder.function.as_pure(parts[0]) {
            Some((Op::Concat, &[low, high])) if self.ty(low) == self.ty(high) => {
                return self.window(&[low, high], start, lanes);
            }
            Some((Op::Broadcast, _)) => 0,
            _ => start,
        };
        // Lanes are reached by way of their 16 bytes, which their neighbours will want too.
        let chunk = 16 / ty.lane().bytes() as u16;
        if !ty.is_bool() && lanes < chunk && start >= chunk {
            let around = self.window(&parts[..1], start / chunk * chunk, chunk);
            return self.window(&[around], start % chunk, lanes);
        }
        let slice = || {
            self.builder.typed_op(Op::Slice { start, stride: 1 }, ty.with_lanes(lanes), &parts[..1])
        };
        *self.slices.entry((parts[0], start, lanes)).or_insert_with(slice)
    }

    fn join(&mut self, parts: &[Value]) -> Value {
        if let [only] = *parts {
            return only;
        }
        let (low, high) = parts.split_at(parts.len().next_power_of_two() / 2);
        let halves = [self.join(low), self.join(high)];
        self.builder.op(Op::Concat, &halves)
    }

    /// Narrows as many parts at once as fill one part of the type `ty`.
    fn narrow(&mut self, mut parts: Values, ty: Type, is_mask: bool) -> Values {
        // Only AVX-512 has instructions that narrow 64 bits by more than half.
        if self.ty(parts[0]).bits() == 64 && ty.bits() < 32 && !self.target.has_mask_registers() {
            parts = self.narrow(parts, ty.with_elem(Elem::Int(32)), is_mask);
        }
        if is_mask {
            // Saying that these are masks lets the back end use instructions that saturate.
            for part in &mut parts {
                let condition = self.condition(*part);
                *part = self.builder.typed_op(Op::Extend, self.ty(*part), &[condition]);
            }
        }
        let narrow = self.part(ty);
        let joined = self.regroup(&parts, narrow.lanes);
        joined.into_iter().map(|wide| self.builder.typed_op(Op::Narrow, narrow, &[wide])).collect()
    }

    /// Builds the parts of an instruction.
    fn split(&mut self, value: Value, widest_use: u16) -> Values {
        let Inst { kind, ty, ref args, origin, .. } = self.builder.function[value];
        let args = args.clone();
        self.builder.origin = origin;
        let lanes = args.iter().fold(ty.lanes, |lanes, &arg| lanes.max(self.ty(arg).lanes));
        match (kind, &args[..]) {
            (Kind::Pure(op @ (Op::Eq | Op::Ne)), &[bits, zero])
                if let Some((Op::MaskBits, &[mask])) = self.builder.function.as_pure(bits)
                    && self.parts[mask].len() > 1
                    && self.builder.function.as_constant(zero) == Some(0) =>
            {
                let parts = self.parts[mask].clone().into_iter();
                let any = parts.reduce(|a, b| self.builder.op(Op::Or, &[a, b])).unwrap_or(mask);
                let any = self.condition(any);
                let bits = self.builder.op(Op::MaskBits, &[any]);
                smallvec![self.builder.op(op, &[bits, zero])]
            }
            (Kind::Pure(Op::Concat), _) => {
                let part = self.common_part(&args);
                let parts: Values = args.iter().flat_map(|&half| self.cut(half, part)).collect();
                self.regroup(&parts, self.part(ty.with_elem(part.elem)).lanes)
            }
            (Kind::Pure(op @ (Op::Slice { .. } | Op::Interleave(_))), &[a]) => {
                self.rearrange(op, ty, a)
            }
            _ if lanes == 1 => self.keep(value),
            (Kind::Pure(Op::Broadcast), &[scalar]) => {
                let (part, mut each) = (self.part(ty), self.scalar(scalar));
                if part.is_vector() {
                    each = self.builder.typed_op(Op::Broadcast, part, &[each]);
                }
                smallvec![each; usize::from(ty.lanes / part.lanes)]
            }
            (Kind::Pure(Op::Ramp), &[base, step]) => self.ramp(ty, base, step),
            (Kind::Pure(_) | Kind::MaskedStore | Kind::PackedStore, _) if lanes % 2 == 1 => {
                self.keep(value)
            }
            (Kind::Pure(Op::MaskBits), &[mask]) => smallvec![self.mask_bits(mask)],
            (Kind::Pure(op), _) => self.lanewise(op, ty, &args),
            (Kind::Load, &[address]) => {
                let part = self.part(ty).with_lanes(self.part(ty).lanes.min(widest_use.max(2)));
                let offsets = (0..ty.bytes()).step_by(part.bytes() as usize);
                let load = |offset| {
                    let address = self.advance(self.scalar(address), offset);
                    self.builder.load(part, address)
                };
                offsets.map(load).collect()
            }
            (Kind::Store | Kind::MaskedStore | Kind::PackedStore, _) => {
                self.store(value, &args);
                Values::new()
            }
            _ => self.keep(value),
        }
    }

    /// Keeps an instruction whole. Unless it is scalar, the back end will refuse it.
    fn keep(&mut self, value: Value) -> Values {
        for position in 0..self.builder.function[value].args.len() {
            let arg = self.builder.function[value].args[position];
            if !self.parts[arg].is_empty() {
                let whole = self.join(&self.parts[arg].clone());
                let whole = if self.ty(arg).is_bool() { self.condition(whole) } else { whole };
                self.builder.function[value].args[position] = whole;
            }
        }
        self.builder.function[self.builder.block].insts.push(value);
        Values::new()
    }

    fn lanewise(&mut self, op: Op, ty: Type, args: &[Value]) -> Values {
        let operand = self.ty(args[args.len() - 1]);
        let widest = self.part(if operand.bits() > ty.bits() { operand } else { ty });
        let (input, output) = match op {
            Op::Narrow => {
                let parts = self.cut(args[0], widest);
                return self.narrow(parts, ty, false);
            }
            Op::Extend if operand.is_bool() && !self.target.has_mask_registers() => {
                return self.cut(args[0], widest);
            }
            _ if widest.is_bool() => (self.common_part(args), self.common_part(args)),
            _ => (operand.with_lanes(widest.lanes), ty.with_lanes(widest.lanes)),
        };
        let mut cut = |(position, &arg): (usize, &Value)| match (op, position) {
            (Op::Select, 0) => self.conditions(arg, input),
            (Op::Offset, 0) => self.cut(arg, output),
            _ => self.cut(arg, input),
        };
        let operands: SmallVec<[Values; 3]> = args.iter().enumerate().map(&mut cut).collect();
        let apply = |position: usize| {
            let args: Values = operands.iter().map(|parts| parts[position]).collect();
            let result = self.builder.typed_op(op, output, &args);
            match self.mask_for(input) {
                held if op.is_comparison() && held != output => {
                    self.builder.typed_op(Op::Extend, held, &[result])
                }
                _ => result,
            }
        };
        let results: Values = (0..operands[0].len()).map(apply).collect();
        if ty.is_bool() { results } else { self.regroup(&results, self.part(ty).lanes) }
    }

    fn rearrange(&mut self, op: Op, ty: Type, vector: Value) -> Values {
        let held = self.common_part(&[vector]);
        let (parts, part) = (self.cut(vector, held), self.part(ty.with_elem(held.elem)));
        let starts = (0..ty.lanes).step_by(part.lanes.into());
        let (whole, start, stride) = match op {
            Op::Slice { start, stride }
                if part.lanes == 1 || stride == 1 && start.is_multiple_of(part.lanes) =>
            {
                let first = |at: u16| start.wrapping_add(at.wrapping_mul(stride as u16));
                return starts.map(|at| self.window(&parts, first(at), part.lanes)).collect();
            }
            Op::Slice { start, stride } => (self.join(&parts), start, stride),
            _ => {
                let whole = self.join(&parts);
                (self.builder.op(op, &[whole]), 0, 1)
            }
        };
        let slice = |at: u16| Op::Slice {
            start: start.wrapping_add(at.wrapping_mul(stride as u16)),
            stride,
        };
        starts.map(|at| self.builder.typed_op(slice(at), part, &[whole])).collect()
    }

    /// A ramp of constants. If they are floats it counts from 0, so its parts are exact.
    fn ramp(&mut self, ty: Type, base: Value, step: Value) -> Values {
        let (part, function) = (self.part(ty), &*self.builder.function);
        let [from, by] =
            [base, step].map(|value| [function.as_constant(value).unwrap_or_default()]);
        let lanes =
            eval::apply(Op::Ramp, ty, &[(ty.lane(), &from), (ty.lane(), &by)]).unwrap_or_default();
        let ramp = |&first: &u64| {
            let base = self.builder.function.constant(ty.lane(), first);
            if part.is_vector() {
                self.builder.typed_op(Op::Ramp, part, &[base, step])
            } else {
                base
            }
        };
        lanes.iter().step_by(part.lanes.into()).map(ramp).collect()
    }

    fn mask_bits(&mut self, mask: Value) -> Value {
        let part = if self.target.has_mask_registers() {
            self.part(self.ty(mask))
        } else {
            self.common_part(&[mask])
        };
        let mut all = None;
        for (position, each) in self.cut(mask, part).into_iter().enumerate() {
            let condition = self.condition(each);
            let bits = self.builder.op(Op::MaskBits, &[condition]);
            all = Some(all.map_or(bits, |lower| {
                let bits =
                    self.builder.op_with(Op::Shl, bits, position as i64 * i64::from(part.lanes));
                self.builder.op(Op::Or, &[lower, bits])
            }));
        }
        all.expect("a mask has a part")
    }

    fn store(&mut self, store: Value, args: &[Value]) {
        let Inst { kind, flags, .. } = self.builder.function[store];
        let (mut address, part) = (self.scalar(args[0]), self.part(self.ty(args[1])));
        let values = self.cut(args[1], part);
        let masks = args.get(2).map(|&mask| self.conditions(mask, part)).unwrap_or_default();
        let start = address;
        for (position, value) in values.into_iter().enumerate() {
            if kind != Kind::PackedStore {
                address = self.advance(start, position as u32 * part.bytes());
            } else if position > 0 {
                let stored = self.builder.op(Op::MaskBits, &[masks[position - 1]]);
                let count = self.builder.op(Op::CountOnes, &[stored]);
                let bytes = self.builder.op_with(Op::Mul, count, part.lane().bytes().into());
                address = self.builder.op(Op::Offset, &[address, bytes]);
            }
            let args: Values =
                [address, value].into_iter().chain(masks.get(position).copied()).collect();
            let part = self.builder.inst(kind, Type::VOID, &args);
            self.builder.function[part].flags = flags;
        }
    }

    fn advance(&mut self, address: Value, bytes: u32) -> Value {
        if bytes == 0 { address } else { self.builder.op_with(Op::Offset, address, bytes.into()) }
    }
}
