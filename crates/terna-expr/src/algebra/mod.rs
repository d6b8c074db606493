//! Canonical forms for exact integers and for conditions on them.
//!
//! A [`Value`] is `scale*base + offset`, where the base is an atom or a sum of multiples of atoms.
//! Everything is hash-consed and simplified as it is made. A vector is reasoned about as one of its
//! lanes, so a broadcast is its operand, and a ramp is its base plus an atom that counts lanes.
//!
//! A constructor's result holds under the assumptions of [`Algebra::assume`], and is forgotten
//! with them. It never rests on a [`Given`], which only queries and `refine` see.

mod assume;
mod bound;
mod cap;
mod condition;
mod describe;
mod division;
mod extremum;
mod given;
mod group;
mod intern;
mod linear;
mod lower;
mod omega;
mod product;
mod samples;
mod select;
mod solve;
mod spelling;
mod substitute;
mod sum;

use std::cell::Cell;
use std::ops::{Index, Neg, Not};

use self::assume::Assumptions;
use self::cap::Minima;
use self::given::Given;
pub(crate) use self::linear::Linear;
use self::linear::Term;
pub(crate) use self::lower::Lowering;
pub(crate) use self::samples::Points;
use self::samples::Samples;
pub(crate) use self::solve::{Model, Outcome};
use crate::facts::{Span, Stride};
use crate::interner::Interner;
use crate::rank::{Rank, mix};
use crate::{Intrinsic, Node, Op, Type};

/// Coefficients stay below this, so that negating or adding them cannot overflow.
pub(crate) const LIMIT: i64 = 1 << 61;

/// How many constructors one operation of the input may lead to, and how deeply nested.
const MAX_STEPS: u32 = 256;
const MAX_NESTING: u32 = 12;

/// In a hurry, the longer searches are kept for terms with no more operations than this. On larger
/// ones they take much of the time and seldom succeed.
const MAX_SEARCHED_COST: u32 = 12;

/// An atom, a sum or a condition.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Id(u32);

impl Id {
    /// The empty sum, and the condition that never holds.
    const ZERO: Id = Id(0);

    fn index(self) -> usize {
        self.0 as usize
    }
}

/// The integer `scale*base + offset`. Only a constant has a scale of 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Value {
    base: Id,
    scale: i64,
    offset: i64,
}

impl Value {
    pub const ZERO: Value = Value::constant(0);

    pub const fn constant(offset: i64) -> Value {
        Value { base: Id::ZERO, scale: 0, offset }
    }

    fn of(base: Id) -> Value {
        Value { base, scale: 1, offset: 0 }
    }

    pub fn as_constant(self) -> Option<i64> {
        self.is_constant().then_some(self.offset)
    }

    fn is_constant(self) -> bool {
        self.scale == 0
    }
}

impl Neg for Value {
    type Output = Value;

    fn neg(self) -> Value {
        Value { scale: -self.scale, offset: -self.offset, ..self }
    }
}

/// A condition or its negation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Cond {
    id: Id,
    negated: bool,
}

impl Cond {
    pub const FALSE: Cond = Cond::constant(false);
    pub const TRUE: Cond = Cond::constant(true);

    pub const fn constant(holds: bool) -> Cond {
        Cond { id: Id::ZERO, negated: holds }
    }

    pub fn as_constant(self) -> Option<bool> {
        (self.id == Id::ZERO).then_some(self.negated)
    }

    /// This condition if `holds`, and its negation otherwise.
    pub fn is(self, holds: bool) -> Cond {
        if holds { self } else { !self }
    }
}

impl Not for Cond {
    type Output = Cond;

    fn not(self) -> Cond {
        Cond { negated: !self.negated, ..self }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
enum Form {
    /// Terms with no common factor, the first of them positive.
    Sum,
    /// A node that the algebra does not look into, read as unsigned or not.
    Leaf(Node, bool),
    /// `ramp(0, step, lanes)`
    Steps(Value, u16),
    /// A maximum is the negated minimum of the negated operands.
    Min(Value, Value),
    /// By a constant of at least 2.
    Div(Value, i64),
    Mod(Value, i64),
    Product(Value, Value),
    Quotient(Value, Value),
    Remainder(Value, Value),
    Select(Cond, Value, Value),
    Tagged(Intrinsic, Value),

    /// A boolean node that the algebra does not look into.
    Flag(Node),
    AtMost(Id, i64),
    Equals(Id, i64),
    And(Cond, Cond),
    TaggedCond(Intrinsic, Cond),
}

pub(crate) struct Entry {
    form: Form,
    rank: Rank,
    /// Where in `Algebra::terms` the terms are. An atom is its own one term.
    start: u32,
    len: u32,
    /// The number of operations, as if nothing were shared.
    cost: u32,
    lanes: u16,
    /// The width of the leaves that give the value its type, or 0 if there is none.
    bits: u8,
    /// Whether its constructor has tried everything on it.
    settled: bool,
    /// A bit for each unknown in it, chosen by hash. What shares no bit cannot combine with it.
    unknowns: u64,
    minima: Minima,
    /// Where a condition is known to hold, and where to fail.
    truth: [Points; 2],
    /// 0 or 1 for a condition.
    span: Span,
    stride: Stride,
    samples: Samples,
}

impl Entry {
    /// A scalar condition that costs nothing and is made of nothing.
    #[inline(always)]
    fn new(form: Form, rank: Rank) -> Entry {
        Entry {
            form,
            rank,
            start: 0,
            len: 1,
            cost: 0,
            lanes: 1,
            bits: 0,
            settled: false,
            unknowns: 0,
            minima: Minima::NONE,
            truth: [0, Points::MAX],
            span: Span::new(0, 1),
            stride: Stride::ANY,
            samples: Samples::splat(0),
        }
    }
}

/// A point to which [`Algebra::restore`] can go back.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Checkpoint {
    entries: usize,
    changes: usize,
}

pub(crate) struct Algebra {
    entries: Vec<Entry>,
    terms: Vec<Term>,
    /// Of every entry but the first.
    interned: Interner,
    /// The terms of the claims that a proof is working on.
    claims: Vec<Term>,
    assumptions: Assumptions,
    /// Set when a coefficient passes [`LIMIT`], after which results are meaningless.
    overflowed: Cell<bool>,
    steps: u32,
    nesting: u32,
    /// Whether a search that fails only leaves a result a little larger.
    pub is_hurried: bool,
    /// The names of the rewrites made, if a trace is being kept.
    pub notes: Option<Vec<&'static str>>,
}

impl Default for Algebra {
    fn default() -> Algebra {
        let zero = Entry {
            len: 0,
            settled: true,
            span: Span::point(0),
            stride: Stride::point(0),
            ..Entry::new(Form::Sum, Rank::constant(0))
        };
        Algebra {
            entries: vec![zero],
            terms: Vec::new(),
            interned: Interner::default(),
            claims: Vec::new(),
            assumptions: Assumptions::default(),
            overflowed: Cell::new(false),
            steps: MAX_STEPS,
            nesting: 0,
            is_hurried: false,
            notes: None,
        }
    }
}

impl Index<Id> for Algebra {
    type Output = Entry;

    #[inline(always)]
    fn index(&self, id: Id) -> &Entry {
        &self.entries[id.index()]
    }
}

impl Algebra {
    pub fn checkpoint(&self) -> Checkpoint {
        Checkpoint { entries: self.entries.len(), changes: self.assumptions.len() }
    }

    /// Forgets everything made or assumed since `checkpoint`.
    pub fn restore(&mut self, checkpoint: Checkpoint) {
        self.retract(checkpoint.changes);
        let Some(first) = self.entries.get(checkpoint.entries) else { return };
        self.terms.truncate(first.start as usize);
        self.interned.truncate(checkpoint.entries - 1);
        self.entries.truncate(checkpoint.entries);
    }

    /// Starts on one operation of the input, with a new budget. Gives whether the last overflowed.
    #[inline]
    pub fn begin(&mut self) -> bool {
        self.steps = MAX_STEPS;
        self.overflowed.replace(false)
    }

    /// Goes back to the operation that [`Algebra::begin`] interrupted, and gives whether the
    /// one that has now ended overflowed.
    pub fn resume(&mut self, overflowed: bool) -> bool {
        self.overflowed.replace(overflowed)
    }

    /// Applies an arithmetic operator. Its signed and unsigned forms are the same here.
    #[inline]
    pub fn apply(&mut self, op: Op, a: Value, b: Value) -> Value {
        match op {
            Op::Add => self.add(a, b),
            Op::Sub => self.add(a, -b),
            Op::Mul => self.product(a, b),
            Op::Div | Op::UDiv | Op::Quot => self.quotient(a, b),
            Op::Mod | Op::UMod | Op::Rem => self.remainder(a, b),
            Op::Min | Op::UMin => self.min(a, b),
            Op::Max | Op::UMax => self.max(a, b),
            _ => unreachable!("{op} is not arithmetic"),
        }
    }

    /// Whether what was made since [`Algebra::begin`] is meaningless.
    pub fn overflowed(&self) -> bool {
        self.overflowed.get()
    }

    /// Runs a rewrite that may make further values, if the budget allows.
    #[inline(always)]
    fn attempt<T>(&mut self, rewrite: impl FnOnce(&mut Algebra) -> Option<T>) -> Option<T> {
        if self.nesting == MAX_NESTING {
            self.steps = 0;
        }
        self.steps = self.steps.checked_sub(1)?;
        self.nesting += 1;
        let result = rewrite(self);
        self.nesting -= 1;
        result
    }

    /// Whether terms of this cost are worth a longer search.
    #[inline]
    fn affords(&self, cost: u32) -> bool {
        cost <= MAX_SEARCHED_COST || !self.is_hurried || !self.assumptions.is_empty()
    }

    #[inline]
    fn note(&mut self, rewrite: &'static str) {
        if let Some(notes) = &mut self.notes {
            std::hint::cold_path();
            notes.push(rewrite);
        }
    }

    /// Gives `result`, and notes the rewrite that led to it.
    #[inline]
    fn by<T>(&mut self, rewrite: &'static str, result: T) -> Option<T> {
        self.note(rewrite);
        Some(result)
    }

    #[inline]
    fn small(&self, number: i128) -> i64 {
        self.limited(number.try_into().ok())
    }

    #[inline(always)]
    fn limited(&self, number: Option<i64>) -> i64 {
        // An overflow flag is quicker to test than two bounds.
        const HEADROOM: i64 = i64::MAX / LIMIT + 1;
        number.filter(|number| number.checked_mul(HEADROOM).is_some()).unwrap_or_else(|| {
            std::hint::cold_path();
            self.overflowed.set(true);
            1
        })
    }

    /// `value*factor + shift`
    #[inline(always)]
    pub fn affine(&self, value: Value, factor: i64, shift: i64) -> Value {
        let offset = self
            .limited(value.offset.checked_mul(factor).and_then(|offset| offset.checked_add(shift)));
        let scale = self.product_of(value.scale, factor);
        Value { base: if scale == 0 { Id::ZERO } else { value.base }, scale, offset }
    }

    #[inline(always)]
    pub fn shift(&self, value: Value, shift: i64) -> Value {
        Value { offset: self.limited(value.offset.checked_add(shift)), ..value }
    }

    #[inline(always)]
    fn terms(&self, base: Id) -> &[Term] {
        let entry = &self[base];
        &self.terms[entry.start as usize..][..entry.len as usize]
    }

    #[inline(always)]
    pub fn span(&self, value: Value) -> Span {
        Span::point(value.offset).plus_multiple(self[value.base].span, value.scale)
    }

    #[inline(always)]
    pub fn stride(&self, value: Value) -> Stride {
        if self[value.base].stride.modulus == 1 {
            return Stride::new(value.scale.abs(), value.offset);
        }
        self[value.base].stride.affine(value.scale, value.offset)
    }

    #[inline(always)]
    pub fn samples(&self, value: Value) -> Samples {
        Samples::splat(value.offset).plus(&self[value.base].samples, value.scale)
    }

    /// The samples of `a - b`.
    #[inline(always)]
    fn gap(&self, a: Value, b: Value) -> Samples {
        let shifted = Value { offset: a.offset - b.offset, ..a };
        self.samples(shifted).plus(&self[b.base].samples, -b.scale)
    }

    /// The sample points at which `cond` is known to hold.
    #[inline]
    pub fn truth(&self, cond: Cond) -> Points {
        self[cond.id].truth[usize::from(cond.negated)]
    }

    #[inline]
    fn cost(&self, value: Value) -> u32 {
        let extra =
            u32::from(value.scale.abs() > 1) + u32::from(value.scale != 0 && value.offset != 0);
        self[value.base].cost + extra
    }

    /// The number of terms in the value.
    pub fn len(&self, value: Value) -> usize {
        self[value.base].len as usize
    }

    pub fn depth(&self, value: Value) -> u32 {
        self[value.base].rank.depth()
    }

    pub fn cond_depth(&self, cond: Cond) -> u32 {
        self[cond.id].rank.depth()
    }

    /// The magnitude of the largest coefficient or offset.
    pub fn magnitude(&self, value: Value) -> i64 {
        let largest =
            self.terms(value.base).iter().map(|term| term.factor.abs()).max().unwrap_or(0);
        largest.saturating_mul(value.scale.abs()).max(value.offset.abs())
    }

    #[inline(always)]
    fn rank(&self, value: Value) -> Rank {
        self[value.base].rank.varied(mix(value.scale as u64, value.offset as u64))
    }

    /// The order of the operands of a commutative form. Their offsets do not affect it.
    fn precedes(&self, a: Value, b: Value) -> bool {
        (self[a.base].rank, a.base, a.scale) <= (self[b.base].rank, b.base, b.scale)
    }

    /// The atom as a value, which is a constant if it can have only one.
    #[inline(always)]
    fn value(&self, atom: Id) -> Value {
        match self[atom].span.as_point() {
            Some(point) if point.abs() < LIMIT.into() => Value::constant(point as i64),
            _ => Value::of(atom),
        }
    }

    #[inline]
    fn cond(&self, id: Id) -> Cond {
        self[id]
            .span
            .as_point()
            .map_or(Cond { id, negated: false }, |holds| Cond::constant(holds != 0))
    }

    /// An integer node, with its rank in the graph and what is known of it.
    #[inline(always)]
    pub fn leaf(
        &mut self,
        node: Node,
        rank: Rank,
        ty: Type,
        unsigned: bool,
        span: Span,
        stride: Stride,
    ) -> Value {
        let id = self.opaque(Form::Leaf(node, unsigned), rank, ty, span, stride);
        self.value(id)
    }

    /// The node, if the value is just a leaf.
    pub fn as_leaf(&self, value: Value) -> Option<Node> {
        let Form::Leaf(node, _) = self[value.base].form else { return None };
        (value == Value::of(value.base)).then_some(node)
    }

    /// A boolean node.
    pub fn flag(&mut self, node: Node, rank: Rank, ty: Type) -> Cond {
        let id = self.opaque(Form::Flag(node), rank, ty, Span::new(0, 1), Stride::ANY);
        self.cond(id)
    }

    #[inline(always)]
    fn opaque(&mut self, form: Form, rank: Rank, ty: Type, span: Span, stride: Stride) -> Id {
        let (cost, rank) = (rank.depth().min(4), rank.as_leaf());
        if let Some(id) = self.find(form, rank) {
            return id;
        }
        let seed = mix(rank.hash(), 0);
        let samples = Samples::draw(seed, span, stride);
        let holds = if let Form::Flag(_) = form { samples.above(0) } else { 0 };
        self.push_atom(Entry {
            cost,
            lanes: ty.lanes,
            bits: ty.bits() as u8,
            settled: true,
            unknowns: 1 << (seed >> 58),
            truth: [holds, !holds],
            span,
            stride,
            samples,
            ..Entry::new(form, rank)
        })
    }

    /// `ramp(0, step, lanes)`
    pub fn steps(&mut self, step: Value, lanes: u16) -> Value {
        let (unit, factor) = self.primitive(step);
        let steps = self.atom(Form::Steps(unit, lanes));
        self.affine(steps, factor, 0)
    }

    pub fn tagged(&mut self, tag: Intrinsic, value: Value) -> Value {
        match self[value.base].form {
            Form::Tagged(inner, _) if inner == tag && value == Value::of(value.base) => value,
            _ => Value::of(self.intern(Form::Tagged(tag, value))),
        }
    }
}
