//! Monoids: each trip adds to the state, or multiplies it, or the like, by what it computes.

use smallvec::smallvec;
use terna_expr::Node;
use terna_ir::{Flags, Op, Type, Value, Values};

use super::{Scheme, identity};
use crate::fit::Fit;
use crate::vectorize::body::State;
use crate::vectorize::lanes::{Lanes, Span, Stage};
use crate::vectorize::narrow::Narrower;
use crate::vectorize::split::split;
use crate::vectorize::terms::{Operands, States, TermMap, Terms};

/// The fewest numbers that a lane which is narrower than their sum takes in before it is emptied.
const FEWEST_ADDENDS: u32 = 64;
/// The most, for a lane of 32 bits.
const MOST_ADDENDS: u32 = 1 << 14;

/// `state = op(state, term)`
pub struct Fold {
    pub state: usize,
    pub current: Node,
    pub op: Op,
    pub term: Node,
    /// Whether the terms must be taken in one by one, as floats are unless told otherwise.
    pub is_in_order: bool,
    /// The low bits to which the state is cut after each change, if it is.
    pub mask: Option<u64>,
    /// The lanes that the term was narrowed to.
    fit: Option<Fit>,
    /// How many numbers such a lane of a sum takes in.
    addends: Option<u32>,
    /// Whether that lane wraps. A sum of the numbers' high halves then tells what it has lost.
    wraps: bool,
}

impl Fold {
    pub fn of(terms: &mut Terms, index: usize, state: &State) -> Option<Fold> {
        let own = terms.reads(state.current);
        let chain = terms.cone(&[state.next], false, |node| terms.reads(node).meets(own));
        let mask = cut_to(terms, state);
        let op = chain.iter().find_map(|&node| match terms.as_apply(node)?.0 {
            Op::And if mask.is_some() => None,
            Op::Sub if negated(terms, node).is_some() => Some(Op::Mul),
            Op::Sub | Op::Offset => Some(Op::Add),
            Op::Div if terms.ty(node).is_float() => Some(Op::Mul),
            Op::Not => Some(Op::Xor),
            op => terna_ir::Fold::of(op).map(|_| op),
        })?;
        let ty = terms.ty(state.current);
        let is_monoid = match op {
            Op::Add | Op::Mul => true,
            Op::AddSat => false,
            _ => ty.is_int(),
        };
        let is_link = |node: &&Node| terms.as_apply(**node).is_some_and(|(op, _)| op != Op::Select);
        let is_in_order = ty.is_float()
            && !chain.iter().filter(is_link).all(|link| terms.has_flag(*link, Flags::REASSOCIATE));
        let mut chain = Chain {
            terms,
            current: state.current,
            op,
            is_in_order,
            mask,
            known: TermMap::default(),
        };
        let term = chain.term(state.next).filter(|_| is_monoid)?;
        Some(Fold {
            state: index,
            current: state.current,
            op,
            term,
            is_in_order,
            mask,
            fit: None,
            addends: None,
            wraps: false,
        })
    }

    /// What is added to the state on every trip, if that depends on `fixed` states alone.
    pub fn step(terms: &mut Terms, state: &State, fixed: States) -> Option<Node> {
        let ty = terms.ty(state.current);
        if ty.is_float()
            || ty.is_bool()
            || terms.reads(state.next) - fixed != terms.reads(state.current)
        {
            return None;
        }
        let mut chain = Chain {
            terms,
            current: state.current,
            op: Op::Add,
            is_in_order: false,
            mask: None,
            known: TermMap::default(),
        };
        chain.term(state.next)
    }

    /// What combines two lanes.
    fn lane_op(&self) -> Op {
        self.fit.map_or(self.op, |fit| fit.op(self.op))
    }

    /// Chooses the lanes for a sum of `term`, which is cheaper than widening each number.
    fn narrow_sum(&mut self, narrower: &Narrower<'_>, term: Node) {
        let bits = |fit: Option<Fit>| fit.map_or(u32::MAX, |fit| fit.bits);
        let [one, few, many] =
            [1, FEWEST_ADDENDS, MOST_ADDENDS].map(|count| narrower.fit_times(&[term], count));
        // A sum that wraps needs a shift to be restored, and no instruction shifts bytes.
        self.wraps = (16..bits(few)).contains(&bits(one));
        let (fit, addends) = match self.wraps {
            true if bits(one) == 32 => (one, MOST_ADDENDS),
            true => (one, FEWEST_ADDENDS),
            false if bits(few) == bits(many) => (many, MOST_ADDENDS),
            false => (few, FEWEST_ADDENDS),
        };
        (self.fit, self.addends) = (fit, fit.map(|_| addends));
    }

    /// Sums that are twice as wide, which holds the total of the 256 lanes that there are at most.
    fn widened(
        &self,
        lanes: &mut Lanes<'_>,
        running: &[Value],
        Fit { bits, extend }: Fit,
    ) -> Values {
        if !self.wraps {
            return running.iter().map(|&sum| lanes.resize(sum, 2 * bits, extend)).collect();
        }
        let restore = |pair: &[Value]| {
            let shifted = lanes.ir.op_with(Op::Shl, pair[1], (bits / 2).into());
            let low = lanes.ir.op(Op::Sub, &[pair[0], shifted]);
            let [low, high] = [(low, Op::UExtend), (pair[1], extend)]
                .map(|(half, extend)| lanes.resize(half, 2 * bits, extend));
            let high = lanes.ir.op_with(Op::Shl, high, (bits / 2).into());
            lanes.ir.op(Op::Add, &[high, low])
        };
        running.chunks(2).map(restore).collect()
    }

    pub fn is_narrow_sum(&self) -> bool {
        self.addends.is_some()
    }

    /// How many vectors it keeps for each that an iteration has.
    pub fn accumulators(&self) -> usize {
        1 + usize::from(self.wraps)
    }
}

/// The integer that `node` takes from zero.
fn negated(terms: &Terms, node: Node) -> Option<Node> {
    let (Op::Sub, operands) = terms.as_apply(node)? else { return None };
    (terms.ty(node).is_int() && terms.as_constant(operands[0]) == Some(0)).then(|| operands[1])
}

/// The low bits that a state keeps whenever it changes, as a checksum does.
fn cut_to(terms: &mut Terms, state: &State) -> Option<u64> {
    let (_, changed) = split(terms, state.next, state.current);
    let (Op::And, operands) = terms.as_apply(changed?)? else { return None };
    terms.as_constant(operands[1]).filter(|mask| mask & mask.wrapping_add(1) == 0)
}

/// Follows the path from a state to its next value.
struct Chain<'a> {
    terms: &'a mut Terms,
    current: Node,
    op: Op,
    is_in_order: bool,
    mask: Option<u64>,
    known: TermMap<Option<Node>>,
}

impl Chain<'_> {
    /// The `x` for which `node` is `op(current, x)`, in as many low bits as the state has.
    fn term(&mut self, node: Node) -> Option<Node> {
        if let Some(&known) = self.known.get(&node) {
            return known;
        }
        let term = if node == self.current { Some(self.identity(node)) } else { self.link(node) };
        self.known.insert(node, term);
        term
    }

    fn link(&mut self, node: Node) -> Option<Node> {
        let (op, operands) = self.terms.as_apply(node)?;
        let (own, ty) = (self.terms.reads(self.current), self.terms.ty(node));
        let reads: Vec<bool> = operands.iter().map(|&a| self.terms.reads(a).meets(own)).collect();
        let ignores_high_bits = matches!(self.op, Op::Add | Op::Mul | Op::And | Op::Or | Op::Xor);
        let (chain, other) = match (op, &operands[..], &reads[..]) {
            (Op::Select, &[condition, a, b], [false, ..]) => {
                let (a, b) = (self.term(a)?, self.term(b)?);
                return Some(self.terms.select(condition, a, b));
            }
            (Op::Narrow | Op::Extend | Op::UExtend, &[a], _)
                if ignores_high_bits && ty.bits() >= self.terms.ty(self.current).bits() =>
            {
                let term = self.term(a)?;
                return Some(self.terms.build(op, ty, &[term]));
            }
            (Op::And, &[a, b], _)
                if ignores_high_bits
                    && self.mask.is_some()
                    && self.terms.as_constant(b) == self.mask =>
            {
                return self.term(a);
            }
            (Op::Sub, &[a, b], [true, false]) if self.op == Op::Add => match ty.is_float() {
                true => (a, self.terms.op(Op::Neg, &[b])),
                false => {
                    let term = self.term(a)?;
                    return Some(self.terms.op(Op::Sub, &[term, b]));
                }
            },
            (Op::Sub, ..) if self.op == Op::Mul => {
                (negated(self.terms, node)?, self.terms.constant(ty, ty.elem.mask()))
            }
            (Op::Div, &[a, b], [true, false])
                if ty.is_float() && self.op == Op::Mul && !self.is_in_order =>
            {
                let term = self.term(a)?;
                return Some(self.terms.op(Op::Div, &[term, b]));
            }
            (Op::Not, &[a], _) if self.op == Op::Xor => {
                (a, self.terms.constant(ty, ty.elem.mask()))
            }
            (Op::Offset, &[a, b], [true, false]) if self.op == Op::Add => (a, b),
            (_, &[a, b], [true, false]) | (_, &[b, a], [false, true]) if op == self.op => (a, b),
            _ => return None,
        };
        let earlier = self.term(chain)?;
        match earlier == self.identity(node) {
            true => Some(other),
            false => (!self.is_in_order).then(|| self.terms.op(self.op, &[earlier, other])),
        }
    }

    fn identity(&mut self, like: Node) -> Node {
        let ty = Some(self.terms.ty(like)).filter(|&ty| ty != Type::PTR).unwrap_or(Type::I64);
        self.terms.constant(ty, identity(self.op, ty))
    }
}

impl Scheme for Fold {
    fn name(&self) -> String {
        let name = match self.op {
            Op::Add => "sum",
            Op::UAddSat => "saturating sum",
            Op::Mul => "product",
            Op::Min | Op::UMin => "minimum",
            Op::Max | Op::UMax => "maximum",
            op => op.name(),
        };
        if self.is_in_order { format!("{name} in order") } else { name.into() }
    }

    fn inputs(&self) -> Operands {
        smallvec![self.term]
    }

    fn narrow(&mut self, narrower: &mut Narrower<'_>) {
        let term = narrower.prepare(self.term);
        match self.op {
            Op::Add => self.narrow_sum(narrower, term),
            Op::Mul | Op::UAddSat => {}
            _ => self.fit = narrower.fit(&[term]),
        }
        self.term = narrower.within(term, self.fit);
    }

    fn longest_block(&self, _: Stage) -> Option<u32> {
        self.addends
    }

    fn is_idempotent(&self) -> bool {
        matches!(self.op, Op::Min | Op::Max | Op::UMin | Op::UMax | Op::And | Op::Or)
    }

    fn start(&self, lanes: &mut Lanes<'_>) -> Values {
        smallvec![lanes.at_entry(self.current)]
    }

    fn open(&self, lanes: &mut Lanes<'_>, stage: Stage, totals: &[Value]) -> Values {
        if self.is_in_order {
            return totals.into();
        }
        let ty = lanes.terms.ty(self.term);
        let empty =
            lanes.ir.function.constant(ty.with_lanes(stage.lanes), identity(self.lane_op(), ty));
        smallvec![empty; usize::from(stage.copies) * self.accumulators()]
    }

    fn advance(&self, lanes: &mut Lanes<'_>, span: Span, running: &mut [Value]) {
        let terms = lanes.value(self.term, span);
        if !self.is_in_order {
            let own = &mut running[span.copy() * self.accumulators()..];
            own[0] = lanes.ir.op(self.lane_op(), &[own[0], terms]);
            if let Some(fit) = self.fit.filter(|_| self.wraps) {
                let high = lanes.ir.op_with(fit.op(Op::Shr), terms, (fit.bits / 2).into());
                own[1] = lanes.ir.op(Op::Add, &[own[1], high]);
            }
            return;
        }
        for lane in 0..span.lanes {
            let term = lanes.lane(terms, lane);
            running[0] = lanes.ir.op(self.op, &[running[0], term]);
        }
    }

    fn close(&self, lanes: &mut Lanes<'_>, _: [Value; 2], running: &[Value], totals: &mut [Value]) {
        if self.is_in_order {
            return totals.copy_from_slice(running);
        }
        let ty = lanes.ir.ty(totals[0]);
        let parts = match (self.op, self.fit) {
            (Op::Add, Some(fit)) => self.widened(lanes, running, fit),
            _ => running.into(),
        };
        let block = lanes.reduce(self.lane_op(), &parts);
        let block = self.fit.map_or(block, |fit| lanes.resize(block, ty.bits(), fit.extend));
        totals[0] =
            lanes.ir.op(if ty == Type::PTR { Op::Offset } else { self.op }, &[totals[0], block]);
    }

    fn finish(
        &self,
        lanes: &mut Lanes<'_>,
        _: Value,
        _: Stage,
        totals: &[Value],
        states: &mut [Value],
    ) {
        states[self.state] =
            self.mask.map_or(totals[0], |mask| lanes.ir.op_with(Op::And, totals[0], mask as i64));
    }
}
