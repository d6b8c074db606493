//! Reads one statement, and says what it means in Terna's terms.

use cranelift_entity::PrimaryMap;
use smallvec::SmallVec;
use terna_ir::{Block, Elem, Op, Type};

use super::body::{Local, LocalData, LocalKind, Statement};
use super::cursor::Cursor;
use super::lex::{Span, TokenKind};
use super::opcodes::{
    Comparison, Extremum, INTRINSICS, Syntax, comparison, extremum, is_call, read_flags,
    skip_to_type, syntax,
};
use super::types::{Shape, Ty, Types};
use crate::{Error, Result};

/// What a statement does with its operands.
pub enum Meaning {
    /// An operator that gives the same result wherever LLVM's is not poison.
    Op(Op),
    Compare(Comparison),
    Extremum(Extremum),
    Freeze,
    /// A pointer, plus each further operand times its stride, plus a constant.
    Address {
        strides: SmallVec<[u64; 2]>,
        offset: u64,
    },
    Load,
    /// The operands are the address and the value.
    Store,
    /// The block that each operand comes from, in ascending order.
    Phi(Vec<Block>),
    Jump,
    Branch,
    /// Debug information, which does nothing.
    Record,
    Unknown,
}

#[derive(Clone, Copy)]
pub struct Operand {
    pub term: Term,
    pub span: Span,
    pub ty: Ty,
    pub ty_span: Span,
    /// Terna's type for it.
    pub model: Type,
}

#[derive(Clone, Copy)]
pub enum Term {
    Local(Local),
    Constant(u64),
    /// A constant that is known only by its text: a global, `poison`, an expression.
    Literal,
}

/// A type, and the place where it is spelt.
type Typed = (Ty, Span);

/// Fills in the meaning of the statement at the cursor, and gives its type if the text tells.
pub fn read<'a>(
    statement: &mut Statement,
    cursor: Cursor<'_, 'a>,
    types: &mut Types<'a>,
    referents: &[Option<Local>],
    locals: &PrimaryMap<Local, LocalData<'a>>,
) -> Result<Option<Typed>> {
    let mut reader = Reader { statement, cursor, types, referents, locals };
    let (meaning, ty) = reader.statement()?;
    let is_modelled = |operand: &Operand| operand.model.elem != Elem::Opaque;
    if matches!(meaning, Meaning::Phi(_))
        || reader.statement.operands.iter().all(is_modelled)
            && ty.is_none_or(|(ty, _)| reader.types.model(ty).elem != Elem::Opaque)
    {
        reader.statement.meaning = meaning;
    }
    Ok(ty)
}

struct Reader<'r, 'a> {
    statement: &'r mut Statement,
    cursor: Cursor<'r, 'a>,
    types: &'r mut Types<'a>,
    referents: &'r [Option<Local>],
    locals: &'r PrimaryMap<Local, LocalData<'a>>,
}

impl Reader<'_, '_> {
    fn statement(&mut self) -> Result<(Meaning, Option<Typed>)> {
        let opcode = self.cursor.word();
        let is_disjoint = self.cursor.spelling() == "disjoint";
        let flags = read_flags(&mut self.cursor);
        let read = match (opcode, syntax(opcode)) {
            (_, Some(Syntax::Binary(op, allows))) => {
                self.statement.flags = flags;
                self.binary(if is_disjoint { Op::Add } else { op }, allows)?
            }
            (_, Some(Syntax::Cast(op))) => self.cast(op)?,
            ("icmp" | "fcmp", _) => self.compare(opcode)?,
            ("fneg", _) => {
                let ty = self.typed_operand()?;
                (self.op(Op::Neg, ty), Some(ty))
            }
            ("freeze", _) => (Meaning::Freeze, Some(self.typed_operand()?)),
            ("select", _) => {
                let (_, ty, _) =
                    (self.typed_operand()?, self.next_operand()?, self.next_operand()?);
                (self.op(Op::Select, ty), Some(ty))
            }
            ("phi", _) => self.phi()?,
            ("getelementptr", _) => self.address()?,
            ("load" | "store", _) => self.access(opcode)?,
            ("br", _) if self.cursor.eat("label") => self.label().map(|_| (Meaning::Jump, None))?,
            ("br", _) => self.branch()?,
            ("ret", _) if self.cursor.eat("void") => (Meaning::Unknown, None),
            ("ret", _) => self.typed_operand().map(|_| (Meaning::Unknown, None))?,
            ("unreachable", _) => (Meaning::Unknown, None),
            ("callbr" | "catchswitch" | "catchpad" | "cleanuppad", _) => {
                return Err(Error::Unmodelled("it has `asm goto` or Windows exception handling"));
            }
            _ if is_call(opcode) => return self.call(opcode),
            _ if opcode.starts_with('#') => return Ok((Meaning::Record, None)),
            _ => return Ok((Meaning::Unknown, None)),
        };
        if self.cursor.is_done() { Ok(read) } else { Err(self.cursor.expected("an instruction")) }
    }

    fn ty(&mut self) -> Result<Typed> {
        let first = self.cursor.peek();
        Ok((self.types.parse(&mut self.cursor)?, self.cursor.since(first)))
    }

    fn typed_operand(&mut self) -> Result<Typed> {
        let ty = self.ty()?;
        self.operand(ty).map(|()| ty)
    }

    fn next_operand(&mut self) -> Result<Typed> {
        self.cursor.expect(",")?;
        self.typed_operand()
    }

    /// Reads two operands that share a type.
    fn pair(&mut self) -> Result<Typed> {
        let ty = self.typed_operand()?;
        self.cursor.expect(",")?;
        self.operand(ty).map(|()| ty)
    }

    fn operand(&mut self, (ty, ty_span): Typed) -> Result<()> {
        let (first, model) = (self.cursor.peek(), self.types.model(ty));
        let term = match self.local() {
            Some((local, LocalKind::Param { .. } | LocalKind::Result(_))) => Term::Local(local),
            _ if first.kind == TokenKind::Local => {
                return Err(first.span.error("expected a value"));
            }
            _ => self.constant(model)?,
        };
        let span = self.cursor.since(first);
        self.statement.operands.push(Operand { term, span, ty, ty_span, model });
        Ok(())
    }

    fn local(&mut self) -> Option<(Local, LocalKind)> {
        let local = self.referents[self.cursor.at].filter(|_| !self.cursor.is_done())?;
        self.cursor.next();
        Some((local, self.locals[local].kind))
    }

    fn label(&mut self) -> Result<Block> {
        let first = self.cursor.peek();
        match self.local() {
            Some((_, LocalKind::Label(block))) => Ok(block),
            _ => Err(first.span.error("expected a block")),
        }
    }

    fn constant(&mut self, ty: Type) -> Result<Term> {
        let (first, spelling) = (self.cursor.peek(), self.cursor.spelling());
        let is_boundary = |cursor: &Cursor<'_, '_>| {
            cursor.is_done()
                || cursor.peek().nesting() < 0
                || matches!(cursor.spelling(), "," | "to")
        };
        if is_boundary(&self.cursor) {
            return Err(self.cursor.expected("a value"));
        }
        if first.kind == TokenKind::Number || first.kind == TokenKind::Global {
            self.cursor.next();
        } else {
            while !is_boundary(&self.cursor) {
                self.cursor.skip();
            }
        }
        let bits = match (spelling, ty.elem) {
            (_, Elem::Opaque) => return Ok(Term::Literal),
            ("null", Elem::Ptr) | ("false", Elem::Int(1)) | ("zeroinitializer", _) => Some(0),
            ("true", Elem::Int(1)) => Some(1),
            ("undef" | "poison", _) => return Ok(Term::Literal),
            _ if first.kind == TokenKind::Number => number(spelling, ty),
            _ if first.kind == TokenKind::Global && ty == Type::PTR => return Ok(Term::Literal),
            _ if self.cursor.since(first) != first.span => return Ok(Term::Literal),
            _ if spelling.starts_with("u0x") || spelling.starts_with("s0x") => {
                return Ok(Term::Literal);
            }
            _ => None,
        };
        bits.map(Term::Constant).ok_or_else(|| first.span.error("expected a value of this type"))
    }

    /// The operator, if it takes the operands that were read.
    fn op(&self, op: Op, (result, _): Typed) -> Meaning {
        let operands: SmallVec<[Type; 3]> =
            self.statement.operands.iter().map(|operand| operand.model).collect();
        if op.accepts(&operands, self.types.model(result)) {
            Meaning::Op(op)
        } else {
            Meaning::Unknown
        }
    }

    /// Refuses a type that Terna models, unless `allows` does.
    fn require(&self, (ty, span): Typed, allows: impl Fn(Type) -> bool) -> Result<()> {
        let model = self.types.model(ty);
        if model.elem == Elem::Opaque || allows(model) {
            return Ok(());
        }
        Err(span.error("the instruction does not take this type"))
    }

    fn binary(&mut self, op: Op, allows: fn(Type) -> bool) -> Result<(Meaning, Option<Typed>)> {
        let ty = self.pair()?;
        self.require(ty, allows)?;
        // A division that may be undefined behaviour has to stay where it is.
        let divisor = self.statement.operands[1];
        let may_trap = matches!(op, Op::Quot | Op::Rem | Op::UDiv | Op::UMod)
            && !matches!(divisor.term, Term::Constant(c) if c != 0 && c != divisor.model.elem.mask());
        Ok((if may_trap { Meaning::Unknown } else { self.op(op, ty) }, Some(ty)))
    }

    fn cast(&mut self, op: Op) -> Result<(Meaning, Option<Typed>)> {
        self.typed_operand()?;
        self.cursor.expect("to")?;
        let ty = self.ty()?;
        // A pointer that is made from an integer has no provenance that a pass could keep.
        let is_pointer = self.types.model(ty.0) == Type::PTR;
        Ok((if is_pointer { Meaning::Unknown } else { self.op(op, ty) }, Some(ty)))
    }

    fn compare(&mut self, opcode: &str) -> Result<(Meaning, Option<Typed>)> {
        let comparison = comparison(opcode, self.cursor.spelling());
        let comparison = comparison.ok_or_else(|| self.cursor.expected("a predicate"))?;
        self.cursor.next();
        let ty = self.pair()?;
        self.require(ty, |ty| ty.is_float() == (opcode == "fcmp") && ty != Type::VOID)?;
        let model = self.types.model(ty.0);
        if !comparison.terms[0].0.accepts(&[model, model], Type::BOOL) {
            return Ok((Meaning::Unknown, None));
        }
        Ok((Meaning::Compare(comparison), Some((self.types.intern(Shape::Int(1)), ty.1))))
    }

    fn phi(&mut self) -> Result<(Meaning, Option<Typed>)> {
        let ty = self.ty()?;
        self.require(ty, |ty| ty != Type::VOID)?;
        let mut blocks = Vec::new();
        while self.cursor.eat("[") {
            self.operand(ty)?;
            self.cursor.expect(",")?;
            blocks.push(self.label()?);
            self.cursor.expect("]")?;
            self.cursor.eat(",");
        }
        let mut incoming: Vec<_> =
            blocks.into_iter().zip(self.statement.operands.drain(..)).collect();
        incoming.sort_by_key(|entry| entry.0);
        (blocks, self.statement.operands) = incoming.into_iter().unzip();
        Ok((Meaning::Phi(blocks), Some(ty)))
    }

    fn branch(&mut self) -> Result<(Meaning, Option<Typed>)> {
        let (ty, span) = self.typed_operand()?;
        if self.types.model(ty) != Type::BOOL {
            return Err(span.error("a branch's condition must be an `i1`"));
        }
        for _ in 0..2 {
            self.cursor.expect(",")?;
            self.cursor.expect("label")?;
            self.label()?;
        }
        Ok((Meaning::Branch, None))
    }

    fn access(&mut self, opcode: &str) -> Result<(Meaning, Option<Typed>)> {
        let is_ordered = self.cursor.eat("atomic") | self.cursor.eat("volatile");
        let ty = if opcode == "load" { self.ty()? } else { self.typed_operand()? };
        let address = self.next_operand()?;
        self.require(address, |ty| ty == Type::PTR)?;
        self.statement.operands.reverse();
        while is_ordered && !self.cursor.is_done() && !self.cursor.peek().is(b',') {
            self.cursor.skip();
        }
        if self.cursor.eat(",") {
            self.cursor.expect("align")?;
            self.cursor.number::<u64>()?;
        }
        let is_plain = !is_ordered && matches!(self.types.model(ty.0).bits(), 8 | 16 | 32 | 64);
        Ok(match opcode {
            "load" => (if is_plain { Meaning::Load } else { Meaning::Unknown }, Some(ty)),
            _ => (if is_plain { Meaning::Store } else { Meaning::Unknown }, None),
        })
    }

    fn address(&mut self) -> Result<(Meaning, Option<Typed>)> {
        let (element, _) = self.ty()?;
        let base = self.next_operand()?;
        self.require(base, |ty| ty == Type::PTR)?;
        while !self.cursor.is_done() {
            let index = self.next_operand()?;
            self.require(index, Type::is_int)?;
        }
        // An index that is a vector makes the result one.
        if self.statement.operands.iter().any(|operand| operand.model.elem == Elem::Opaque) {
            return Ok((Meaning::Unknown, None));
        }
        Ok((self.sum_indices(element).unwrap_or(Meaning::Unknown), Some(base)))
    }

    /// Sums the constant indices of a `getelementptr`, and leaves the others as operands.
    fn sum_indices(&mut self, mut ty: Ty) -> Option<Meaning> {
        let mut kept = SmallVec::from_slice(&self.statement.operands[..1]);
        let (mut strides, mut offset) = (SmallVec::new(), 0u64);
        for (level, index) in self.statement.operands[1..].iter().enumerate() {
            match (self.types.shape(ty), index.term) {
                _ if level == 0 => {}
                (&Shape::Array(_, element), _) => ty = element,
                (_, Term::Constant(field)) => {
                    let (at, field) = self.types.field(ty, field as usize)?;
                    (offset, ty) = (offset.wrapping_add(at), field);
                    continue;
                }
                _ => return None,
            }
            let stride = self.types.stride(ty)?;
            if let Term::Constant(bits) = index.term {
                let count = index.model.elem.signed(bits) as u64;
                offset = offset.wrapping_add(count.wrapping_mul(stride));
            } else {
                kept.push(*index);
                strides.push(stride);
            }
        }
        self.statement.operands = kept;
        Some(Meaning::Address { strides, offset })
    }

    fn call(&mut self, opcode: &str) -> Result<(Meaning, Option<Typed>)> {
        skip_to_type(&mut self.cursor);
        let ty = self.ty()?;
        let callee = self.cursor.word().strip_prefix("@llvm.").filter(|_| opcode != "invoke");
        if callee.is_some_and(|name| name.starts_with("dbg.")) && self.statement.result.is_none() {
            return Ok((Meaning::Record, None));
        }
        let name = callee.map(|name| name.rsplit_once('.').map_or(name, |(stem, _)| stem));
        let extremum = name.and_then(extremum);
        // An extremum takes the operands that `copysign` does.
        let name = if extremum.is_some() { Some("copysign") } else { name };
        let Some(&(_, op, count)) = INTRINSICS.iter().find(|entry| Some(entry.0) == name) else {
            return Ok((Meaning::Unknown, Some(ty)));
        };
        for separator in ["(", ",", ","].into_iter().take(count) {
            self.cursor.expect(separator)?;
            let ty = self.ty()?;
            while matches!(
                self.cursor.spelling(),
                "noundef" | "signext" | "zeroext" | "range" | "nofpclass" | "("
            ) {
                self.cursor.skip();
            }
            self.operand(ty)?;
        }
        let meaning = match (self.op(op, ty), extremum) {
            (Meaning::Op(_), Some(extremum)) => Meaning::Extremum(extremum),
            (meaning, _) => meaning,
        };
        Ok((meaning, Some(ty)))
    }
}

/// The bits of a number, as LLVM reads it at the type `ty`.
fn number(spelling: &str, ty: Type) -> Option<u64> {
    if ty.is_int() {
        let (sign, digits) =
            spelling.strip_prefix('-').map_or((1, spelling), |rest| (u64::MAX, rest));
        let push = |sum: u64, digit: char| {
            Some(sum.wrapping_mul(10).wrapping_add(digit.to_digit(10)?.into()))
        };
        return Some(digits.chars().try_fold(0, push)?.wrapping_mul(sign) & ty.elem.mask());
    }
    // A `float` is spelt as the `double` of the same value.
    let double = match spelling.strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16).ok()?,
        None => spelling.parse::<f64>().ok().filter(|_| spelling.contains('.'))?.to_bits(),
    };
    match ty {
        Type::F64 => Some(double),
        Type::F32 if f64::from_bits(double).is_nan() => {
            Some(double >> 63 << 31 | 0x7F80_0000 | double >> 29 & 0x7F_FFFF)
        }
        Type::F32 => Some(ty.elem.encode_float(f64::from_bits(double)))
            .filter(|&bits| ty.elem.decode_float(bits).to_bits() == double),
        _ => None,
    }
}
