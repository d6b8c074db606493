//! Emits instructions. Constants are folded here because they decide types, and which code is
//! compiled at all; every other simplification is left to the passes.

use smallvec::SmallVec;
use terna_expr::eval;
use terna_ir::{Block, Edge, Exit, Function, Hint, Op, Trap, Type, Value};

use super::Specializer;
use super::value::{Number, Val};
use crate::interface::Piece;
use crate::syntax::code::Form;
use crate::{ExceptionClass, Object, Raise, Scalar};

impl Specializer<'_> {
    pub fn int(&mut self, value: i64) -> Value {
        self.ir.int(Type::I64, value)
    }

    pub fn bool(&mut self, value: bool) -> Value {
        self.ir.int(Type::BOOL, value.into())
    }

    pub fn scalar(&mut self, scalar: Scalar) -> Number {
        Number::new(scalar.ty(), self.ir.function.constant(scalar.ty().dtype().ir(), scalar.bits()))
    }

    /// The signed value of an integer constant. True is -1.
    pub fn known(&self, value: Value) -> Option<i64> {
        self.ir.function.as_constant(value).map(|bits| self.ir.ty(value).elem.signed(bits))
    }

    /// The value of an `i64` that is a few operations on constants, and that the passes will fold.
    pub fn foreseen(&self, value: Value) -> Option<i64> {
        fn bits(function: &Function, value: Value, depth: u32) -> Option<u64> {
            function.as_constant(value).or_else(|| {
                let (op, operands) = function.as_pure(value).filter(|_| depth > 0)?;
                let args: SmallVec<[u64; 3]> = operands
                    .iter()
                    .map(|&it| bits(function, it, depth - 1))
                    .collect::<Option<_>>()?;
                eval::lane(op, function.ty(value).elem, function.ty(operands[0]).elem, &args)
            })
        }
        bits(self.ir.function, value, 6).map(u64::cast_signed)
    }

    pub fn known_scalar(&self, number: Number) -> Option<Scalar> {
        self.ir.function.as_constant(number.value).map(|bits| Scalar::from_bits(number.ty, bits))
    }

    /// Applies an operator whose operands decide its type.
    pub fn op(&mut self, op: Op, args: &[Value]) -> Value {
        let types: SmallVec<[Type; 3]> = args.iter().map(|&arg| self.ir.ty(arg)).collect();
        let ty = op.result_type(&types).expect("the operands decide the type");
        self.identity(op, args).unwrap_or_else(|| self.typed_op(op, ty, args))
    }

    /// Applies a binary operator whose second operand is a constant of the first one's type.
    pub fn op_with(&mut self, op: Op, a: Value, b: i64) -> Value {
        let b = self.like(a, b);
        self.op(op, &[a, b])
    }

    /// The constant `value`, in the type of `model`.
    pub fn like(&mut self, model: Value, value: i64) -> Value {
        let ty = self.ir.ty(model);
        if ty.is_float() { self.ir.float(ty, value as f64) } else { self.ir.int(ty, value) }
    }

    pub fn typed_op(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        let constants: Option<SmallVec<[u64; 3]>> =
            args.iter().map(|&arg| self.ir.function.as_constant(arg)).collect();
        match constants.and_then(|it| eval::lane(op, ty.elem, self.ir.ty(args[0]).elem, &it)) {
            Some(bits) => self.ir.function.constant(ty, bits),
            None => self.ir.typed_op(op, ty, args),
        }
    }

    /// The operand that an operation gives back as it is, if it plainly does.
    fn identity(&self, op: Op, args: &[Value]) -> Option<Value> {
        let known = |value: Value| self.known(value).filter(|_| self.ir.ty(value).is_int());
        match *args {
            [_, a, b] if a == b => Some(a),
            [condition, a, b] => known(condition).map(|holds| if holds != 0 { a } else { b }),
            [a, b] => match (op, known(a), known(b)) {
                (Op::Add | Op::Sub | Op::Offset | Op::Or, _, Some(0)) => Some(a),
                (Op::Mul, _, Some(1)) | (Op::And, _, Some(-1)) => Some(a),
                (Op::Mul | Op::And, Some(0), _) | (Op::Or, Some(-1), _) => Some(a),
                (Op::Add | Op::Or, Some(0), _) | (Op::Mul, Some(1), _) => Some(b),
                (Op::And, Some(-1), _) | (Op::Mul | Op::And, _, Some(0)) => Some(b),
                (Op::Or, _, Some(-1)) => Some(b),
                _ => None,
            },
            _ => None,
        }
    }

    pub fn select(&mut self, condition: Value, then: Value, otherwise: Value) -> Value {
        self.op(Op::Select, &[condition, then, otherwise])
    }

    pub fn not(&mut self, condition: Value) -> Value {
        self.op(Op::Not, &[condition])
    }

    /// `0 <= value`
    pub fn is_not_negative(&mut self, value: Value) -> Value {
        let zero = self.like(value, 0);
        self.op(Op::Le, &[zero, value])
    }

    /// Widens or narrows an integer.
    pub fn resize(&mut self, value: Value, is_signed: bool, to: Type) -> Value {
        match self.ir.ty(value).bits() {
            bits if bits == to.bits() => value,
            bits if bits > to.bits() => self.typed_op(Op::Narrow, to, &[value]),
            _ => self.typed_op(if is_signed { Op::Extend } else { Op::UExtend }, to, &[value]),
        }
    }

    /// Ends the block with a branch to two new ones, the first for when `condition` holds.
    pub fn fork(&mut self, condition: Value, hint: Hint) -> [Block; 2] {
        let blocks = [self.ir.add_block([]), self.ir.add_block([])];
        self.ir.exit(Exit::Branch(condition, blocks.map(|block| Edge::new(block, &[])), hint));
        blocks
    }

    pub fn trap(&mut self, class: ExceptionClass, pieces: Vec<Piece>) -> Trap {
        self.interface.add_raise(Raise::new(class, pieces, self.ir.origin))
    }

    /// Raises an exception unless `condition` holds.
    pub fn check(&mut self, condition: Value, class: &'static str, message: &'static str) {
        self.check_with(condition, class, message, &[]);
    }

    /// As [`check`](Self::check), where each `{}` in the message stands for one of `details`.
    pub fn check_with(
        &mut self,
        condition: Value,
        class: &'static str,
        message: &'static str,
        details: &[Val],
    ) {
        if self.known(condition) == Some(-1) {
            return;
        }
        let (mut pieces, mut values) = (Vec::new(), Vec::new());
        let mut details = details.iter();
        for text in message.split("{}") {
            pieces.push(Piece::Text(text.into()));
            details.next().into_iter().for_each(|it| describe(it, &mut pieces, &mut values));
        }
        let trap = self.trap(ExceptionClass::Builtin(class), pieces);
        self.ir.check(condition, trap, &values);
    }

    /// Ends the block by raising an exception.
    pub fn raise(&mut self, class: ExceptionClass, pieces: Vec<Piece>, details: &[Value]) {
        let (never, trap) = (self.bool(false), self.trap(class, pieces));
        self.ir.check(never, trap, details);
        self.ir.exit(Exit::Unreachable);
    }
}

/// Appends what `str(value)` gives to a message, and the IR values that this needs to `details`.
pub fn describe(value: &Val, pieces: &mut Vec<Piece>, details: &mut Vec<Value>) {
    let mut text = |text: String| pieces.push(Piece::Text(text.into()));
    match value {
        Val::Static(Object::Str(string)) => text(string.to_string()),
        Val::Static(Object::Integer(integer)) => text(integer.to_string()),
        Val::Static(Object::DType(dtype)) => text(dtype.to_string()),
        Val::Number(number) => {
            pieces.push(Piece::Detail(number.ty));
            details.push(number.value);
        }
        Val::Mixed(mixed) => describe(&Val::int(mixed.value), pieces, details),
        Val::Compound(Form::Text, parts) => {
            parts.iter().for_each(|it| describe(it, pieces, details))
        }
        Val::Compound(Form::Tuple, items) => {
            for (position, item) in items.iter().enumerate() {
                pieces.push(Piece::Text(if position == 0 { "(" } else { ", " }.into()));
                describe(item, pieces, details);
            }
            pieces.push(Piece::Text(["()", ",)", ")"][items.len().min(2)].into()));
        }
        other => text(other.to_string()),
    }
}
