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

/// How many numbers a lane that is narrower than their sum takes in before it is emptied.
const ADDENDS: u32 = 64;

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
}

impl Fold {
    pub fn of(terms: &mut Terms, index: usize, state: &State) -> Option<Fold> {
        let own = terms.reads(state.current);
        let chain = terms.cone(&[state.next], false, |node| terms.reads(node).meets(own));
        let mask = cut_to(terms, state);
        let op = chain.iter().find_map(|&node| match terms.as_apply(node)?.0 {
            Op::And if mask.is_some() => None,
            Op::Sub | Op::Offset => Some(Op::Add),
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
        Some(Fold { state: index, current: state.current, op, term, is_in_order, mask, fit: None })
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
        self.fit = match self.op {
            Op::Add => narrower.fit_times(&[term], ADDENDS),
            Op::Mul | Op::UAddSat => None,
            _ => narrower.fit(&[term]),
        };
        self.term = narrower.within(term, self.fit);
    }

    fn longest_block(&self, _: u16) -> Option<u32> {
        (self.op == Op::Add && self.fit.is_some()).then_some(ADDENDS)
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
        smallvec![empty; stage.copies.into()]
    }

    fn advance(&self, lanes: &mut Lanes<'_>, span: Span, running: &mut [Value]) {
        let terms = lanes.value(self.term, span);
        if !self.is_in_order {
            running[span.copy()] = lanes.ir.op(self.lane_op(), &[running[span.copy()], terms]);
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
        let mut parts = Values::from_slice(running);
        if let (Op::Add, Some(Fit { bits, extend })) = (self.op, self.fit) {
            // Twice the bits hold the sum of the 256 lanes that there are at most.
            parts.iter_mut().for_each(|part| *part = lanes.resize(*part, 2 * bits, extend));
        }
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
