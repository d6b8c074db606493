//! Spells Terna's operators and accesses in LLVM IR. Given exact operands, none gives poison.

use std::fmt::{self, Display, Formatter};

use terna_ir::{Elem, Flags, Fold, Inst, Kind, Op, Type};

use super::Additions;
use super::names::FreshNames;
use crate::read::INTRINSICS;

/// A value as the text spells it. [`Display`] puts its type before it.
#[derive(Clone)]
pub struct Operand {
    ty: Type,
    pub text: String,
    /// The bits in every lane of a constant.
    bits: Option<u64>,
}

impl Operand {
    pub fn named(ty: Type, text: String) -> Operand {
        Operand { ty, text, bits: None }
    }

    pub fn constant(ty: Type, bits: u64) -> Operand {
        let text = match ty.elem {
            _ if ty.is_vector() && bits == 0 => "zeroinitializer".into(),
            _ if ty.is_vector() => format!("splat ({})", Operand::constant(ty.lane(), bits)),
            Elem::Int(1) => (bits & 1 == 1).to_string(),
            Elem::Int(65..) => bits.to_string(),
            Elem::Ptr if bits == 0 => "null".into(),
            Elem::Ptr => format!("inttoptr (i64 {bits} to ptr)"),
            Elem::Float(16) => format!("0xH{bits:04X}"),
            // A `float` is spelt as a `double`, and converting a NaN could change its payload.
            Elem::Float(32) if ty.elem.decode_float(bits).is_nan() => {
                format!("0x{:016X}", bits >> 31 << 63 | 0x7FF << 52 | (bits & 0x7F_FFFF) << 29)
            }
            Elem::Float(_) => format!("0x{:016X}", ty.elem.decode_float(bits).to_bits()),
            _ => ty.elem.signed(bits).to_string(),
        };
        Operand { ty, text, bits: Some(bits) }
    }

    /// The vector whose lanes have these bits.
    fn lanes(ty: Type, bits: impl Fn(u64) -> u64) -> Operand {
        let lane = |at: u16| Operand::constant(ty.lane(), bits(at.into())).to_string();
        let lanes: Vec<String> = (0..ty.lanes).map(lane).collect();
        Operand::named(ty, format!("<{}>", lanes.join(", ")))
    }
}

impl Display for Operand {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", spell(self.ty), self.text)
    }
}

pub fn spell(ty: Type) -> impl Display {
    fmt::from_fn(move |f| match ty.elem {
        _ if ty.is_vector() => write!(f, "<{} x {}>", ty.lanes, spell(ty.lane())),
        Elem::Float(16) => f.write_str("half"),
        Elem::Float(32) => f.write_str("float"),
        Elem::Float(_) => f.write_str("double"),
        Elem::Ptr => f.write_str("ptr"),
        Elem::Void => f.write_str("void"),
        _ => write!(f, "i{}", ty.bits()),
    })
}

/// The part of an intrinsic's name that says for which type it is.
fn suffix(ty: Type) -> String {
    match ty.elem {
        _ if ty.is_vector() => format!("v{}{}", ty.lanes, suffix(ty.lane())),
        Elem::Float(bits) => format!("f{bits}"),
        Elem::Ptr => "p0".into(),
        _ => format!("i{}", ty.bits()),
    }
}

/// The instruction that is this operator, wherever it is not poison.
fn opcode(op: Op, operand: Type, result: Type) -> Option<&'static str> {
    Some(match (op, operand.is_float()) {
        (Op::Add, true) => "fadd",
        (Op::Sub, true) => "fsub",
        (Op::Mul, true) => "fmul",
        (Op::Div, true) => "fdiv",
        (Op::Eq, true) => "fcmp oeq",
        (Op::Ne, true) => "fcmp une",
        (Op::Lt, true) => "fcmp olt",
        (Op::Le, true) => "fcmp ole",
        (Op::Add | Op::Sub | Op::Mul | Op::And | Op::Or | Op::Xor | Op::UDiv | Op::Shl, _) => {
            op.name()
        }
        (Op::Quot, _) => "sdiv",
        (Op::Rem, _) => "srem",
        (Op::UMod, _) => "urem",
        (Op::Shr, _) => "ashr",
        (Op::UShr, _) => "lshr",
        (Op::Neg, _) => "fneg",
        (Op::Eq, _) => "icmp eq",
        (Op::Ne, _) => "icmp ne",
        (Op::Lt, _) => "icmp slt",
        (Op::Le, _) => "icmp sle",
        (Op::ULt, _) => "icmp ult",
        (Op::ULe, _) => "icmp ule",
        (Op::Narrow, _) => "trunc",
        (Op::Extend, _) => "sext",
        (Op::UExtend, _) => "zext",
        (Op::ToFloat, _) => "sitofp",
        (Op::UToFloat, _) => "uitofp",
        (Op::Convert, _) if result.bits() > operand.bits() => "fpext",
        (Op::Convert, _) => "fptrunc",
        (Op::Bitcast, _) if operand.elem == Elem::Ptr => "ptrtoint",
        (Op::Bitcast, _) if result.elem == Elem::Ptr => "inttoptr",
        (Op::Bitcast, _) => "bitcast",
        _ => return None,
    })
}

/// Appends lines to a body.
pub struct Emitter<'e, 'm, 'a> {
    pub text: String,
    /// The attachment that the steps of an expression are given.
    pub location: String,
    pub fresh: FreshNames,
    pub additions: &'e mut Additions<'m, 'a>,
}

impl Emitter<'_, '_, '_> {
    pub fn line(&mut self, name: Option<&str>, instruction: &str, attachments: &str) {
        self.text.push_str("  ");
        self.text.extend(name.into_iter().flat_map(|name| [name, " = "]));
        self.text.extend([instruction, attachments, "\n"]);
    }

    fn step(&mut self, ty: Type, instruction: &str) -> Operand {
        let (name, location) = (self.fresh.next(), self.location.clone());
        self.line(Some(&name), instruction, &location);
        Operand::named(ty, name)
    }

    fn apply(&mut self, op: Op, ty: Type, args: &[&Operand]) -> Operand {
        let args: Vec<Operand> = args.iter().copied().cloned().collect();
        let instruction = self.expression(op, ty, &args);
        self.step(ty, &instruction)
    }

    fn binary(&mut self, op: Op, a: &Operand, b: &Operand) -> Operand {
        self.apply(op, if op.is_comparison() { a.ty.condition() } else { a.ty }, &[a, b])
    }

    /// Writes any steps towards an operator's result, and gives the instruction that makes it.
    pub fn expression(&mut self, op: Op, ty: Type, args: &[Operand]) -> String {
        let (a, b) = (&args[0], &args[args.len().min(2) - 1]);
        let number = |value: i64| Operand::constant(ty, value as u64);
        match op {
            Op::Min | Op::Max if ty.is_float() => {
                let (low, high) = if op == Op::Min { (b, a) } else { (a, b) };
                select(&self.binary(Op::Lt, low, high), b, a)
            }
            Op::Quot | Op::Rem | Op::UDiv | Op::UMod => self.truncated_division(op, a, b),
            Op::Div | Op::Mod if ty.is_int() => self.euclidean_division(op, a, b),
            Op::Shl | Op::Shr | Op::UShr if b.bits.is_none_or(|n| n >= ty.bits().into()) => {
                let last = number(i64::from(ty.bits()) - 1);
                if op == Op::Shr {
                    return plain(op, ty, &[a, &self.binary(Op::UMin, b, &last)]);
                }
                let shifted = self.step(ty, &plain(op, ty, &[a, b]));
                select(&self.binary(Op::ULe, b, &last), &shifted, &number(0))
            }
            Op::MulHigh | Op::UMulHigh => {
                let wide = ty.with_elem(Elem::Int(2 * ty.bits() as u8));
                let extend = if op == Op::MulHigh { Op::Extend } else { Op::UExtend };
                let [a, b] = [a, b].map(|factor| self.apply(extend, wide, &[factor]));
                let product = self.binary(Op::Mul, &a, &b);
                let count = Operand::constant(wide, ty.bits().into());
                plain(Op::Narrow, ty, &[&self.binary(Op::UShr, &product, &count)])
            }
            Op::Not => plain(Op::Xor, ty, &[a, &number(-1)]),
            Op::Select => select(a, b, &args[2]),
            Op::ToInt => self.call("fptosi.sat", &[ty, a.ty], ty, &[a]),
            Op::UToInt => self.call("fptoui.sat", &[ty, a.ty], ty, &[a]),
            Op::Bitcast if !ty.is_int() && !a.ty.is_int() => {
                plain(op, ty, &[&self.apply(op, ty.with_elem(Elem::Int(64)), &[a])])
            }
            Op::Offset => format!("getelementptr i8, {a}, {b}"),
            Op::Abs if ty.is_float() => self.call("fabs", &[ty], ty, &[a]),
            // The flag asks for a result, not poison, for zero or for the most negative number.
            Op::Abs | Op::LeadingZeros | Op::TrailingZeros => {
                self.call(intrinsic(op), &[ty], ty, &[a, &Operand::constant(Type::BOOL, 0)])
            }
            _ if !op.is_lanewise() => self.across_lanes(op, ty, a, b),
            _ if opcode(op, a.ty, ty).is_some() => plain(op, ty, &args.iter().collect::<Vec<_>>()),
            _ => self.call(intrinsic(op), &[ty], ty, &args.iter().collect::<Vec<_>>()),
        }
    }

    fn call(&mut self, stem: &str, overloads: &[Type], result: Type, args: &[&Operand]) -> String {
        let (name, result) = (intrinsic_name(stem, overloads), spell(result));
        let list = |show: fn(&Operand) -> String| {
            args.iter().map(|arg| show(arg)).collect::<Vec<_>>().join(", ")
        };
        let types = || list(|arg| spell(arg.ty).to_string());
        self.additions.declare(&name, || format!("declare {result} @{name}({})", types()));
        format!("call {result} @{name}({})", list(Operand::to_string))
    }

    /// LLVM's division is undefined for a zero divisor, and for a quotient that overflows.
    fn truncated_division(&mut self, op: Op, a: &Operand, b: &Operand) -> String {
        let (ty, is_signed) = (a.ty, matches!(op, Op::Quot | Op::Rem));
        let [zero, one, minus_one] = [0, 1, ty.elem.mask()].map(|bits| Operand::constant(ty, bits));
        if b.bits.is_some_and(|bits| bits != 0 && (bits != ty.elem.mask() || !is_signed)) {
            return plain(op, ty, &[a, b]);
        } else if ty.is_bool() {
            return plain(
                Op::And,
                ty,
                &[a, if matches!(op, Op::Quot | Op::UDiv) { b } else { &zero }],
            );
        }
        let mut is_special = self.binary(Op::Eq, b, &zero);
        if is_signed {
            let is_minus_one = self.binary(Op::Eq, b, &minus_one);
            is_special = self.binary(Op::Or, &is_special, &is_minus_one);
        }
        let divisor = self.step(ty, &select(&is_special, &one, b));
        if matches!(op, Op::Rem | Op::UMod) {
            return plain(op, ty, &[a, &divisor]);
        }
        // Dividing by 0 or by -1 gives what multiplying does.
        let quotient = self.step(ty, &plain(op, ty, &[a, &divisor]));
        select(&is_special, &self.binary(Op::Mul, a, b), &quotient)
    }

    fn euclidean_division(&mut self, op: Op, a: &Operand, b: &Operand) -> String {
        let zero = Operand::constant(a.ty, 0);
        let remainder = self.binary(Op::Rem, a, b);
        let (truncated, step) = match op {
            Op::Mod => (remainder.clone(), self.apply(Op::Abs, a.ty, &[b])),
            _ => {
                let [up, down] = [1, u64::MAX].map(|bits| Operand::constant(a.ty, bits));
                let is_negative = self.binary(Op::Lt, b, &zero);
                (self.binary(Op::Quot, a, b), self.step(a.ty, &select(&is_negative, &up, &down)))
            }
        };
        let adjusted = self.binary(Op::Add, &truncated, &step);
        select(&self.binary(Op::Lt, &remainder, &zero), &adjusted, &truncated)
    }

    fn across_lanes(&mut self, op: Op, ty: Type, a: &Operand, b: &Operand) -> String {
        let (count, given) = (i64::from(ty.lanes), i64::from(a.ty.lanes));
        match op {
            Op::Broadcast => self.shuffle(ty, a, |at| at % given),
            Op::Slice { start, stride } => {
                self.shuffle(ty, a, |at| i64::from(start) + at * i64::from(stride))
            }
            Op::Interleave(parts) => {
                let parts = i64::from(parts);
                self.shuffle(ty, a, |at| at % parts * (count / parts) + at / parts)
            }
            Op::Concat if a.ty == b.ty && a.ty.is_vector() => {
                format!("shufflevector {a}, {b}, {}", indices(ty, |at| at))
            }
            Op::Concat => {
                let [a, b] =
                    [a, b].map(|part| self.pick(ty, part, |at| at % i64::from(part.ty.lanes)));
                let index = |at| if at < given { at } else { at - given + count };
                format!("shufflevector {a}, {b}, {}", indices(ty, index))
            }
            Op::Ramp => {
                let [base, step] = [a, b].map(|part| self.apply(Op::Broadcast, ty, &[part]));
                let steps = |at: u64| match at / given as u64 {
                    steps if ty.is_float() => ty.elem.encode_float(steps as f64),
                    steps => steps,
                };
                let steps = if ty.is_vector() {
                    Operand::lanes(ty, steps)
                } else {
                    Operand::constant(ty, 0)
                };
                plain(Op::Add, ty, &[&base, &self.binary(Op::Mul, &step, &steps)])
            }
            Op::MaskBits if given == 64 => format!("bitcast {a} to i64"),
            Op::MaskBits => {
                let bits = self.step(Type::int(given as u32), &format!("bitcast {a} to i{given}"));
                format!("zext {bits} to i64")
            }
            Op::Reduce(fold) => self.reduce(fold, ty, a),
            _ => unreachable!("{op} works lane by lane"),
        }
    }

    /// The instruction that takes lane `index(n)` of `a` for each lane `n`.
    fn shuffle(&mut self, ty: Type, a: &Operand, index: impl Fn(i64) -> i64) -> String {
        match (a.ty.is_vector(), ty.is_vector()) {
            (false, false) => copy(a),
            (true, false) => format!("extractelement {a}, i64 {}", index(0)),
            (true, true) => {
                format!("shufflevector {a}, {} poison, {}", spell(a.ty), indices(ty, index))
            }
            (false, true) => {
                let first =
                    self.step(ty, &format!("insertelement {} poison, {a}, i64 0", spell(ty)));
                format!(
                    "shufflevector {first}, {0} poison, {1}",
                    spell(ty),
                    Operand::constant(ty.with_elem(Elem::Int(32)), 0)
                )
            }
        }
    }

    fn pick(&mut self, ty: Type, a: &Operand, index: impl Fn(i64) -> i64) -> Operand {
        let instruction = self.shuffle(ty, a, index);
        self.step(ty, &instruction)
    }

    fn reduce(&mut self, fold: Fold, ty: Type, a: &Operand) -> String {
        let (op, is_associative) = (fold.op(), !matches!(fold, Fold::AddSat | Fold::UAddSat));
        if ty.is_int() && is_associative && !ty.is_vector() && a.ty.is_vector() {
            let name = if opcode(op, ty, ty).is_some() { op.name() } else { intrinsic(op) };
            return self.call(&format!("vector.reduce.{name}"), &[a.ty], ty, &[a]);
        }
        let (mut runs, mut length) = (a.clone(), i64::from(a.ty.lanes / ty.lanes));
        while length % 2 == 0 {
            length /= 2;
            let half = runs.ty.with_lanes(runs.ty.lanes / 2);
            let [low, high] = [0, length].map(|start| {
                self.pick(half, &runs, |at| at / length * 2 * length + at % length + start)
            });
            runs = self.binary(op, &low, &high);
        }
        let mut result = self.pick(ty, &runs, |at| at * length);
        for lane in 1..length {
            let next = self.pick(ty, &runs, |at| at * length + lane);
            result = self.binary(op, &result, &next);
        }
        copy(&result)
    }

    /// Packs a register at a time, by a shuffle from a table. Without AVX-512, LLVM would make a
    /// branch for each lane of its own packed store.
    fn pack_overrunning(&mut self, address: &Operand, value: &Operand, mask: &Operand) -> String {
        // AVX2 shuffles a lane of 64 bits as two of 32.
        if value.ty.bits() == 64 && value.ty.elem != Elem::Ptr {
            let halves = Type::I32.with_lanes(2 * value.ty.lanes);
            let value = self.step(halves, &format!("bitcast {value} to {}", spell(halves)));
            let mask = self.pick(halves.condition(), mask, |at| at / 2);
            return self.pack_overrunning(address, &value, &mask);
        }
        let (count, size) = (value.ty.lanes.min(8), value.ty.lane().bytes());
        let (mut address, mut last) = (address.clone(), String::new());
        for start in (0..value.ty.lanes).step_by(count.into()) {
            let [value, mask] = [value, mask].map(|whole| {
                self.pick(whole.ty.with_lanes(count), whole, |at| at + i64::from(start))
            });
            let bits = self.apply(Op::MaskBits, Type::I64, &[&mask]);
            let table = self.additions.packings();
            let entry = self.step(Type::PTR, &format!("getelementptr i32, ptr {table}, {bits}"));
            // LLVM would load a vector of numbers one by one, and miss that this is a shuffle.
            let (digits, ty) =
                (self.step(Type::I32, &format!("load i32, {entry}")), Type::I32.with_lanes(count));
            let digits = self.apply(Op::Broadcast, ty, &[&digits]);
            let numbers =
                self.step(ty, &plain(Op::UShr, ty, &[&digits, &Operand::lanes(ty, |at| 4 * at)]));
            let numbers = self.binary(Op::And, &numbers, &Operand::constant(ty, 7));
            let mut packed = Operand::constant(value.ty, 0);
            for lane in 0..count {
                let number = self.step(Type::I32, &format!("extractelement {numbers}, i32 {lane}"));
                let chosen =
                    self.step(value.ty.lane(), &format!("extractelement {value}, {number}"));
                packed =
                    self.step(value.ty, &format!("insertelement {packed}, {chosen}, i32 {lane}"));
            }
            if start > 0 {
                self.line(None, &last, &self.location.clone());
            }
            last = format!("store {packed}, {address}, align 1");
            let stored = self.apply(Op::CountOnes, Type::I64, &[&bits]);
            let bytes = self.binary(Op::Mul, &stored, &Operand::constant(Type::I64, size.into()));
            address = self.binary(Op::Offset, &address, &bytes);
        }
        last
    }

    /// The instruction for anything but an operator, if LLVM has one.
    pub fn access(&mut self, inst: &Inst, args: &[Operand]) -> Option<String> {
        let ty = inst.ty;
        Some(match (inst.kind, args) {
            (Kind::Load, [address]) => format!("load {}, {address}, align 1", spell(ty)),
            (Kind::MaskedLoad, [address, mask]) => {
                self.masked("masked.load", ty, ty, &[address], &[mask, &Operand::constant(ty, 0)])
            }
            (Kind::Store, [address, value]) => format!("store {value}, {address}, align 1"),
            (Kind::MaskedStore, [address, value, mask]) => {
                self.masked("masked.store", value.ty, ty, &[value, address], &[mask])
            }
            (Kind::PackedStore, [address, value, mask])
                if inst.flags.contains(Flags::OVERRUNS) && value.ty.lanes.is_power_of_two() =>
            {
                self.pack_overrunning(address, value, mask)
            }
            (Kind::PackedStore, [address, value, mask]) => {
                self.call("masked.compressstore", &[value.ty], ty, &[value, address, mask])
            }
            (Kind::Scratch(bytes), []) => format!("alloca [{bytes} x i8], align 8"),
            (Kind::Buffer, [address, ..]) => copy(address),
            _ => return None,
        })
    }

    /// Calls a masked intrinsic. LLVM 22 has dropped the alignment from between `before` and
    /// `after`, but reads the old form unless the module declares the new one.
    fn masked(
        &mut self,
        stem: &str,
        data: Type,
        result: Type,
        before: &[&Operand],
        after: &[&Operand],
    ) -> String {
        let (overloads, alignment) = ([data, Type::PTR], Operand::constant(Type::I32, 1));
        let declared = self.additions.parameters_of(&intrinsic_name(stem, &overloads));
        let is_old = declared.is_none_or(|parameters| parameters.matches(',').count() >= 3);
        let alignment: &[&Operand] = if is_old { &[&alignment] } else { &[] };
        self.call(stem, &overloads, result, &[before, alignment, after].concat())
    }
}

/// The operator's own instruction, with no flags and no guards.
fn plain(op: Op, ty: Type, args: &[&Operand]) -> String {
    let opcode = opcode(op, args[0].ty, ty).expect("the operator is an instruction");
    match args {
        [a] if op.is_cast() => format!("{opcode} {a} to {}", spell(ty)),
        [a, b] => format!("{opcode} {a}, {}", b.text),
        _ => format!("{opcode} {}", args[0]),
    }
}

fn select(condition: &Operand, a: &Operand, b: &Operand) -> String {
    format!("select {condition}, {a}, {b}")
}

fn copy(a: &Operand) -> String {
    format!("bitcast {a} to {}", spell(a.ty))
}

fn indices(ty: Type, index: impl Fn(i64) -> i64) -> Operand {
    Operand::lanes(ty.with_elem(Elem::Int(32)), |at| index(at as i64) as u64)
}

fn intrinsic(op: Op) -> &'static str {
    INTRINSICS.iter().find(|entry| entry.1 == op).expect("the operator is an intrinsic").0
}

fn intrinsic_name(stem: &str, overloads: &[Type]) -> String {
    overloads.iter().fold(format!("llvm.{stem}"), |name, &ty| name + "." + &suffix(ty))
}
