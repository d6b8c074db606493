//! One pass over an expression: exact integers and conditions go through the algebra, and all
//! else through the rules.

use smallvec::SmallVec;

use crate::algebra::{Cond, LIMIT, Linear, Value};
use crate::reading::Reader;
use crate::text::{TypeName, shown_operands};
use crate::walk::Walk;
use crate::{Def, Elem, Error, ErrorKind, Graph, Node, Op, Simplifier, Type};

/// Deeper values become unknowns, which bounds the algebra's recursion.
const MAX_DEPTH: u32 = 80;

/// So do longer sums that are used twice, since each use would copy their terms.
const MAX_SHARED_TERMS: usize = 12;

/// How far a pass trusts the algebra.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Strategy {
    /// With everything.
    Whole,
    /// With one operation at a time, and a term that is used twice stays as one.
    Cautious,
    /// With nothing.
    Rules,
    /// With everything, machine integers too, for a result that is never written out.
    Proof,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Lifted {
    Node(Node),
    Value(Value),
    Cond(Cond),
}

/// Why a pass stopped.
pub(crate) enum Stop {
    /// A constant grew too large or the work too long. A more careful strategy may succeed.
    GaveUp,
    Error(Error),
}

/// The working memory of a pass, kept from one to the next.
#[derive(Default)]
pub(crate) struct Scratch {
    lifted: Vec<Lifted>,
    /// Whether each node is only a piece of its one user's sum.
    inlined: Vec<bool>,
    pending: Vec<(Node, i64)>,
}

pub(crate) struct Lifter<'a> {
    pub simplifier: &'a mut Simplifier,
    pub walk: &'a Walk,
    pub scratch: &'a mut Scratch,
    pub strategy: Strategy,
}

/// The operands of an exact sum, difference, multiple or broadcast, with their factors in
/// `factor*node`. A factor of 0 stands for no operand.
#[inline(always)]
pub(crate) fn linear_operands(graph: &Graph, node: Node, factor: i64) -> Option<[(Node, i64); 2]> {
    let (op, [a, b, _]) = graph.parts(node)?;
    let ty = graph.ty(node);
    match op {
        _ if !ty.is_exact() => None,
        Op::Add => Some([(a, factor), (b, factor)]),
        Op::Sub => Some([(a, factor), (b, -factor)]),
        Op::Mul => {
            let (other, bits) = graph
                .as_constant(b)
                .map(|bits| (a, bits))
                .or_else(|| Some((b, graph.as_constant(a)?)))?;
            let factor = factor
                .checked_mul(ty.elem.signed(bits))
                .filter(|factor| factor.unsigned_abs() < LIMIT as u64)?;
            Some([(other, factor), (other, 0)])
        }
        Op::Broadcast if !graph.ty(a).is_vector() => Some([(a, factor), (a, 0)]),
        _ => None,
    }
}

impl Lifter<'_> {
    /// What the root of the walk comes to.
    pub fn run(&mut self) -> Result<Lifted, Stop> {
        let order = self.walk.order();
        self.find_inlined();
        self.scratch.lifted.clear();
        self.simplifier.lowering.work = 0;
        for (position, &node) in order.iter().enumerate() {
            let graph = &self.simplifier.graph;
            let lifted = match graph.def(node) {
                Def::Apply(..) if !self.scratch.inlined[position] => self.operation(node)?,
                Def::Variable if graph.ty(node).is_exact() && self.strategy != Strategy::Rules => {
                    Lifted::Value(self.simplifier.leaf(node, false))
                }
                Def::Constant(bits) if graph.ty(node) == Type::scalar(Elem::Exact(32)) => {
                    Lifted::Value(Value::constant(Elem::Exact(32).signed(bits)))
                }
                Def::Variable if self.simplifier.algebra.has_assumptions() => {
                    let known = self.simplifier.facts(node).as_constant();
                    Lifted::Node(known.map_or(node, |bits| {
                        self.simplifier.graph.constant(self.simplifier.graph.ty(node), bits)
                    }))
                }
                _ => Lifted::Node(node),
            };
            self.scratch.lifted.push(lifted);
        }
        Ok(self.scratch.lifted[order.len() - 1])
    }

    fn find_inlined(&mut self) {
        let graph = &self.simplifier.graph;
        self.scratch.inlined.clear();
        self.scratch.inlined.resize(self.walk.order().len(), false);
        if !matches!(self.strategy, Strategy::Whole | Strategy::Proof) {
            return;
        }
        // At first the flags say which nodes are sums with one user, and that user then confirms it.
        let mut candidates = SmallVec::<[bool; 128]>::new();
        for &node in self.walk.order() {
            let is_sum = linear_operands(graph, node, 1).is_some();
            if is_sum || matches!(graph.def(node), Def::Apply(Op::Lt | Op::Le | Op::Eq | Op::Ne, _))
            {
                for &operand in graph.operands(node) {
                    let position = self.walk.position(operand);
                    self.scratch.inlined[position] = candidates[position];
                }
            }
            candidates.push(is_sum && self.walk.uses(node) == 1);
        }
    }

    #[inline]
    fn lifted(&self, node: Node) -> Lifted {
        self.scratch.lifted[self.walk.position(node)]
    }

    fn operation(&mut self, node: Node) -> Result<Lifted, Stop> {
        let ty = self.simplifier.graph.ty(node);
        self.simplifier.algebra.begin();
        let lifted = match self.strategy {
            Strategy::Rules => None,
            _ if ty.is_exact() => self.integer(node, ty)?.map(Lifted::Value),
            _ if ty.is_bool() => self.condition(node)?.map(Lifted::Cond),
            _ => None,
        };
        let Some(lifted) = lifted else { return self.by_rules(node, ty) };
        let algebra = &self.simplifier.algebra;
        let (depth, terms) = match lifted {
            Lifted::Value(value) => (algebra.depth(value), algebra.len(value)),
            Lifted::Cond(cond) => (algebra.cond_depth(cond), 1),
            Lifted::Node(_) => (0, 0),
        };
        let is_large = self.strategy == Strategy::Cautious
            && matches!(lifted, Lifted::Value(value) if algebra.magnitude(value) as u64 > (ty.elem.mask() >> 1) + 1);
        if algebra.overflowed() || is_large {
            return if self.strategy == Strategy::Cautious {
                self.by_rules(node, ty)
            } else {
                Err(Stop::GaveUp)
            };
        }
        if self.simplifier.trace.is_some() {
            self.record(node, lifted)?;
        }
        let is_shared = self.walk.uses(node) > 1;
        let seals = match self.strategy {
            Strategy::Cautious => terms > 4 * MAX_SHARED_TERMS || is_shared && terms > 0,
            Strategy::Proof => is_shared && terms > 8 * MAX_SHARED_TERMS,
            _ => is_shared && terms > MAX_SHARED_TERMS,
        };
        if seals || depth > MAX_DEPTH { self.seal(node, lifted) } else { Ok(lifted) }
    }

    fn record(&mut self, before: Node, lifted: Lifted) -> Result<(), Stop> {
        let names = self.simplifier.algebra.notes.replace(Vec::new()).unwrap_or_default();
        let after = self.lower(lifted, self.simplifier.graph.ty(before))?;
        let trace = self.simplifier.trace.get_or_insert_default();
        // A node that only follows its operands' changes is no step of its own.
        let graph = &self.simplifier.graph;
        let follows = |(a, b): (&Node, &Node)| {
            a == b || trace.iter().rev().take(64).any(|step| (step.1, step.2) == (*a, *b))
        };
        let same_operator =
            graph.parts(before).map(|parts| parts.0) == graph.parts(after).map(|parts| parts.0);
        let is_step = !(same_operator
            && graph.operands(before).iter().zip(graph.operands(after)).all(follows));
        if before != after {
            let name = if is_step {
                names.last().copied().unwrap_or("terms are collected and ordered")
            } else {
                ""
            };
            trace.push((name, before, after));
        }
        Ok(())
    }

    /// A node that equals `original`, which has been lifted to `lifted`.
    fn node_for(&mut self, original: Node, lifted: Lifted) -> Result<Node, Stop> {
        let is_writable = match lifted {
            // A proof's atoms may be of any type.
            Lifted::Value(value) if self.strategy == Strategy::Proof => {
                value.as_constant().is_some()
            }
            Lifted::Cond(cond) if self.strategy == Strategy::Proof => cond.as_constant().is_some(),
            _ => true,
        };
        if is_writable {
            self.lower(lifted, self.simplifier.graph.ty(original))
        } else {
            Ok(original)
        }
    }

    /// Makes an unknown of a value, which keeps its range.
    fn seal(&mut self, original: Node, lifted: Lifted) -> Result<Lifted, Stop> {
        let node = self.node_for(original, lifted)?;
        let Simplifier { algebra, graph, .. } = &mut *self.simplifier;
        Ok(match lifted {
            Lifted::Value(value) => {
                let (span, stride) = (algebra.span(value), algebra.stride(value));
                Lifted::Value(algebra.leaf(
                    node,
                    graph.rank(node),
                    graph.ty(node),
                    false,
                    span,
                    stride,
                ))
            }
            _ => Lifted::Cond(self.simplifier.flag(node)),
        })
    }

    pub fn lower(&mut self, lifted: Lifted, ty: Type) -> Result<Node, Stop> {
        let Simplifier { algebra, graph, lowering, trace, .. } = &mut *self.simplifier;
        let root = match lifted {
            Lifted::Node(node) => return Ok(node),
            Lifted::Value(value)
                if let Some(bits) =
                    value.as_constant().and_then(|constant| ty.elem.lane_of(constant.into())) =>
            {
                return Ok(graph.constant(ty, bits));
            }
            Lifted::Value(value) => Ok(value),
            Lifted::Cond(cond) => Err(cond),
        };
        let is_affordable = lowering.work < 4096 + 64 * self.walk.order().len() || trace.is_some();
        lowering.lower(algebra, graph, root, ty).filter(|_| is_affordable).ok_or(Stop::GaveUp)
    }

    pub fn value(&mut self, lifted: Lifted) -> Value {
        let node = match lifted {
            Lifted::Value(value) => return value,
            Lifted::Node(node) => node,
            Lifted::Cond(cond) => {
                return self.simplifier.algebra.select(cond, Value::constant(1), Value::ZERO);
            }
        };
        let graph = &self.simplifier.graph;
        match graph.as_constant(node).map(|bits| graph.ty(node).elem.integer(bits)) {
            Some(constant) if constant.abs() < LIMIT.into() => Value::constant(constant as i64),
            _ if self.strategy == Strategy::Proof => {
                Reader::new(self.simplifier, true).natural(node)
            }
            _ => {
                let (facts, ty) = (self.simplifier.facts(node), self.simplifier.graph.ty(node));
                self.simplifier.algebra.leaf(
                    node,
                    self.simplifier.graph.rank(node),
                    ty,
                    false,
                    facts.signed,
                    facts.stride,
                )
            }
        }
    }

    #[inline(always)]
    fn value_of(&mut self, operand: Node) -> Value {
        match self.scratch.lifted[self.walk.position(operand)] {
            Lifted::Value(value) => value,
            other => self.value(other),
        }
    }

    pub fn cond(&mut self, lifted: Lifted) -> Cond {
        match lifted {
            Lifted::Cond(cond) => cond,
            Lifted::Node(node) if self.strategy == Strategy::Proof => {
                Reader::new(self.simplifier, true).truth(node)
            }
            Lifted::Node(node) => self.simplifier.flag(node),
            Lifted::Value(_) => unreachable!("a condition is no integer"),
        }
    }

    fn cond_of(&mut self, operand: Node) -> Cond {
        self.cond(self.lifted(operand))
    }

    /// The sum of these multiples of nodes.
    #[inline(always)]
    fn collect(&mut self, operands: [(Node, i64); 2]) -> Result<Linear, Stop> {
        let mut sum = Linear::default();
        let (mut next, mut other) = (operands[0], operands[1]);
        loop {
            if other.1 != 0 {
                self.scratch.pending.push(other);
            }
            let (node, factor) = next;
            if factor != 0 && self.scratch.inlined[self.walk.position(node)] {
                let operands = linear_operands(&self.simplifier.graph, node, factor);
                [next, other] = operands.ok_or_else(|| {
                    self.scratch.pending.clear();
                    Stop::GaveUp
                })?;
                continue;
            }
            if factor != 0 {
                let value = self.value_of(node);
                self.simplifier.algebra.append(&mut sum, value, factor);
            }
            let Some(pending) = self.scratch.pending.pop() else { break };
            (next, other.1) = (pending, 0);
        }
        self.simplifier.algebra.sort(&mut sum);
        Ok(sum)
    }

    /// The usual sum, which is a finished value plus a constant, and needs no collecting.
    #[inline]
    fn single_term(&mut self, [(a, factor), (b, sign)]: [(Node, i64); 2]) -> Option<Value> {
        let constant = match self.lifted(b) {
            _ if sign == 0 => 0,
            Lifted::Value(value) => value.as_constant()? * sign,
            _ => return None,
        };
        let Lifted::Value(value) = self.lifted(a) else { return None };
        (factor == 1).then(|| self.simplifier.algebra.shift(value, constant))
    }

    #[inline]
    fn integer(&mut self, node: Node, ty: Type) -> Result<Option<Value>, Stop> {
        let graph = &self.simplifier.graph;
        if let Some(operands) = linear_operands(graph, node, 1) {
            if let Some(value) = self.single_term(operands) {
                return Ok(Some(value));
            }
            let sum = self.collect(operands)?;
            return Ok(Some(self.simplifier.algebra.sum(sum)));
        }
        let Some((op, [a, b, c])) = graph.parts(node) else { return Ok(None) };
        Ok(Some(match op {
            Op::Mul | Op::Div | Op::Mod | Op::Min | Op::Max => {
                let (a, b) = (self.value_of(a), self.value_of(b));
                self.simplifier.algebra.apply(op, a, b)
            }
            Op::Select => {
                let (cond, a, b) = (self.cond_of(a), self.value_of(b), self.value_of(c));
                self.simplifier.algebra.select(cond, a, b)
            }
            Op::Ramp if ty.is_vector() && !graph.ty(a).is_vector() => {
                let (base, step) = (self.value_of(a), self.value_of(b));
                let steps = self.simplifier.algebra.steps(step, ty.lanes);
                self.simplifier.algebra.add(base, steps)
            }
            Op::Intrinsic(tag) if op.is_tag() => {
                let value = self.value_of(a);
                if self.strategy == Strategy::Proof {
                    value
                } else {
                    self.simplifier.algebra.tagged(tag, value)
                }
            }
            _ => return Ok(None),
        }))
    }

    fn condition(&mut self, node: Node) -> Result<Option<Cond>, Stop> {
        let graph = &self.simplifier.graph;
        let Some((op, [a, b, c])) = graph.parts(node) else { return Ok(None) };
        let (operand, is_proof) = (graph.ty(a), self.strategy == Strategy::Proof);
        if op.is_comparison() && operand.is_exact() {
            let difference = self.collect([(a, 1), (b, -1)])?;
            return Ok(Some(self.simplifier.algebra.compare(op, difference)));
        }
        if !operand.is_bool() {
            return Ok(None);
        }
        // The rules know how comparisons of other types combine.
        let is_opaque = |&operand: &Node| matches!(self.lifted(operand), Lifted::Node(inner) if graph.parts(inner).is_some());
        if shown_operands(graph, node).iter().all(is_opaque) && !is_proof {
            let Lifted::Node(built) = self.by_rules(node, graph.ty(node))? else { return Ok(None) };
            if self.simplifier.graph.parts(built).is_none_or(|parts| parts.0 != op) {
                return Ok(Some(self.simplifier.flag(built)));
            }
        }
        let first = self.cond_of(a);
        Ok(match op {
            Op::Not => Some(!first),
            Op::Broadcast if !operand.is_vector() => Some(first),
            Op::Intrinsic(tag) if op.is_tag() => {
                Some(if is_proof { first } else { self.simplifier.algebra.tagged_cond(tag, first) })
            }
            Op::And | Op::Or => {
                let (second, holds) = (self.cond_of(b), op == Op::And);
                Some(self.simplifier.algebra.and(first.is(holds), second.is(holds)).is(holds))
            }
            Op::Select | Op::Eq | Op::Ne | Op::Xor => {
                let then = self.cond_of(b).is(matches!(op, Op::Select | Op::Eq));
                let otherwise = if op == Op::Select { self.cond_of(c) } else { !then };
                let algebra = &mut self.simplifier.algebra;
                if is_proof {
                    Some(algebra.either(first, then, otherwise))
                } else {
                    algebra.choose(first, then, otherwise)
                }
            }
            _ => None,
        })
    }

    /// What is left of a select's arm where `known` holds, if the arm is a select too.
    fn taken_arm(&mut self, arm: Node, known: Cond) -> Node {
        if let Some((Op::Select, [inner, a, b])) = self.simplifier.graph.parts(arm)
            && let Lifted::Cond(inner) = self.lifted(inner)
            && let Some(holds) = self.simplifier.algebra.decide_where(inner, known)
        {
            let taken = if holds { a } else { b };
            self.simplifier
                .trace
                .iter_mut()
                .for_each(|trace| trace.push(("the condition holds inside an arm", arm, taken)));
            return taken;
        }
        arm
    }

    fn by_rules(&mut self, node: Node, ty: Type) -> Result<Lifted, Stop> {
        let graph = &self.simplifier.graph;
        let Some((op, mut operands)) = graph.parts(node) else { return Ok(Lifted::Node(node)) };
        let (count, shown) = (graph.operands(node).len(), shown_operands(graph, node).len());
        if op == Op::Select
            && let Lifted::Cond(cond) = self.lifted(operands[0])
        {
            operands[1] = self.taken_arm(operands[1], cond);
            operands[2] = self.taken_arm(operands[2], !cond);
        }
        for operand in &mut operands[..shown] {
            *operand = self.node_for(*operand, self.lifted(*operand))?;
        }
        let overflow = || {
            Error::new(ErrorKind::Overflow, format!("a constant overflows {}", TypeName(ty.lane())))
        };
        let op =
            self.simplifier.unshift(op, &mut operands).ok_or_else(|| Stop::Error(overflow()))?;
        let built = self.simplifier.build_in_context(op, ty, &mut operands[..count]);
        built.map(Lifted::Node).ok_or_else(|| Stop::Error(overflow()))
    }
}
