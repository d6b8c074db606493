//! One pass over an expression: exact integers and conditions go through the algebra, and all
//! else through the rules.

mod arms;
mod by_reading;
mod by_rules;
mod chains;

use rustc_hash::FxHashMap;

use crate::algebra::{Cond, LIMIT, Linear, Value};
use crate::reading::Reader;
use crate::text::shown_operands;
use crate::types::INT32;
use crate::walk::Walk;
use crate::{Def, Error, Fold, Graph, Node, Op, Simplifier, Type};

/// Deeper values become unknowns, which bounds the algebra's recursion.
const MAX_DEPTH: u32 = 80;

/// So do longer sums that are used twice, since each use would copy their terms.
const MAX_SHARED_TERMS: usize = 12;

/// A sum with more operations and terms than this is collected only once, however often it is used.
const MAX_REPEATED_WEIGHT: u32 = 32;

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

impl Strategy {
    /// Whether the pass may do what usually pays, but can break up a term that is used twice.
    #[inline(always)]
    fn is_bold(self) -> bool {
        matches!(self, Strategy::Whole | Strategy::Proof)
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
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

/// What a pass knows of a node.
#[derive(Clone, Copy, Default)]
struct Slot {
    /// The other fields are stale unless this is `Scratch::epoch`.
    epoch: u32,
    /// The epoch in which the rules last left the node as it is.
    settled: u32,
    /// The work of adding the node to a sum.
    weight: u32,
    /// Whether it is a sum whose terms go straight into the sums that use it.
    is_open: bool,
    /// An open sum has none until another operation needs it.
    lifted: Option<Lifted>,
}

/// The working memory of a pass, kept from one to the next.
#[derive(Default)]
pub(crate) struct Scratch {
    slots: Vec<Slot>,
    epoch: u32,
    /// Whether the slots hold what a pass that trusts the algebra with everything would make of
    /// their nodes in any expression, however it shares them.
    is_reusable: bool,
    /// Whether any operation has gone through the rules. This and the next only save searches that
    /// would find nothing: a result must not depend on what else has been lifted.
    has_used_rules: bool,
    /// Whether such an operation has had an operand that a condition could simplify.
    hides_terms: bool,
    /// Whether an unknown has kept a wider range from an earlier pass than a later one gave it.
    pub has_stale_range: bool,
    pending: Vec<(Node, i64)>,
    /// By a hash of its links in any order, the first chain that has them.
    chains: FxHashMap<u64, Node>,
    /// By node, for the chains that have been lifted.
    digests: Vec<chains::Digest>,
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
        if self.scratch.epoch == u32::MAX {
            *self.scratch = Scratch::default();
        }
        self.scratch.epoch += 1;
        self.scratch.chains.clear();
        (self.scratch.has_used_rules, self.scratch.hides_terms) = (false, false);
        self.scratch.is_reusable = self.strategy == Strategy::Whole;
        self.simplifier.lowering.work = 0;
        self.simplifier.algebra.is_hurried = self.strategy != Strategy::Proof;
        self.lift_new_nodes()
    }

    /// The same for the result of the last pass, which shares many nodes with its input.
    pub fn run_again(&mut self) -> Result<Lifted, Stop> {
        if self.scratch.is_reusable && self.strategy == Strategy::Whole {
            let lifted = self.lift_new_nodes();
            // Otherwise the answer may rest on nodes that the expression no longer has.
            if self.scratch.is_reusable {
                return lifted;
            }
        }
        self.run()
    }

    fn lift_new_nodes(&mut self) -> Result<Lifted, Stop> {
        let (order, epoch) = (self.walk.order(), self.scratch.epoch);
        self.make_room();
        for &node in order {
            if self.scratch.slots[node.index()].epoch != epoch {
                self.visit(node)?;
            }
        }
        let root = order[order.len() - 1];
        self.finish(root)?;
        Ok(self.lifted(root))
    }

    #[inline]
    fn make_room(&mut self) {
        if self.scratch.slots.len() < self.simplifier.graph.len() {
            self.scratch.slots.resize(2 * self.simplifier.graph.len(), Slot::default());
        }
    }

    #[inline(always)]
    fn visit(&mut self, node: Node) -> Result<(), Stop> {
        let graph = &self.simplifier.graph;
        let (ty, epoch) = (graph.ty(node), self.scratch.epoch);
        let lifted = match graph.def(node) {
            Def::Apply(op, _) => {
                let weight = self.weight_if_open(node);
                let slot = &mut self.scratch.slots[node.index()];
                (slot.epoch, slot.is_open, slot.lifted) = (epoch, weight.is_some(), None);
                slot.weight = weight.unwrap_or(0);
                return match op {
                    _ if slot.is_open => Ok(()),
                    Op::Select if self.scratch.hides_terms => self.select(node),
                    _ if let Some(op) = self.chain_operator(node, op, ty) => self.chain(node, op),
                    _ => self.operation(node),
                };
            }
            Def::Constant(bits) if ty == INT32 => {
                Lifted::Value(Value::constant(INT32.elem.signed(bits)))
            }
            Def::Constant(_) => Lifted::Node(node),
            Def::Variable => self.variable(node, ty),
        };
        let slot = Slot { epoch, settled: 0, weight: 1, is_open: false, lifted: Some(lifted) };
        self.scratch.slots[node.index()] = slot;
        Ok(())
    }

    fn variable(&mut self, node: Node, ty: Type) -> Lifted {
        if ty.is_exact() && self.strategy != Strategy::Rules {
            let value = self.simplifier.leaf(node, false);
            if let Some(constant) = value.as_constant() {
                self.known_variable(node, constant as u64);
            }
            return Lifted::Value(value);
        }
        if self.simplifier.algebra.has_assumptions()
            && let Some(bits) = self.simplifier.facts(node).as_constant()
        {
            return Lifted::Node(self.known_variable(node, bits));
        }
        Lifted::Node(node)
    }

    #[cold]
    fn known_variable(&mut self, node: Node, bits: u64) -> Node {
        let constant = self.simplifier.graph.constant(self.simplifier.graph.ty(node), bits);
        self.simplifier.note("what is assumed decides it", node, constant);
        constant
    }

    #[inline(always)]
    fn weight_if_open(&mut self, node: Node) -> Option<u32> {
        if !self.strategy.is_bold() {
            return None;
        }
        let [(a, _), (b, factor)] = linear_operands(&self.simplifier.graph, node, 1)?;
        let weight = |operand: Node| self.scratch.slots[operand.index()].weight;
        let weight = 1 + weight(a) + if factor == 0 { 0 } else { weight(b) };
        if weight <= MAX_REPEATED_WEIGHT {
            return Some(weight);
        }
        self.scratch.is_reusable = false;
        (self.walk.uses(node) == 1).then_some(MAX_REPEATED_WEIGHT)
    }

    /// Lifts an open sum that is needed as a whole.
    #[inline(always)]
    fn finish(&mut self, node: Node) -> Result<(), Stop> {
        if self.scratch.slots[node.index()].lifted.is_none() {
            self.operation(node)?;
            self.simplifier.algebra.begin();
        }
        Ok(())
    }

    /// What a finished node came to.
    #[inline(always)]
    fn lifted(&self, node: Node) -> Lifted {
        self.scratch.slots[node.index()].lifted.expect("operands are finished before their users")
    }

    fn operation(&mut self, node: Node) -> Result<(), Stop> {
        let ty = self.simplifier.graph.ty(node);
        if ty.elem != INT32.elem
            && let Some(lifted) = self.by_reading(node, ty)
        {
            self.scratch.slots[node.index()].lifted = Some(lifted);
            self.scratch.hides_terms = true;
            return Ok(());
        }
        self.simplifier.algebra.begin();
        let uses_algebra = self.strategy != Strategy::Rules;
        let (lifted, depth, terms) = if uses_algebra
            && ty.is_exact()
            && let Some(value) = self.integer(node, ty)?
        {
            let algebra = &self.simplifier.algebra;
            (Lifted::Value(value), algebra.depth(value), algebra.len(value))
        } else if uses_algebra
            && ty.is_bool()
            && let Some(cond) = self.condition(node)?
        {
            (Lifted::Cond(cond), self.simplifier.algebra.cond_depth(cond), 1)
        } else {
            return self.operation_by_rules(node, ty);
        };
        let slot = &mut self.scratch.slots[node.index()];
        slot.lifted = Some(lifted);
        slot.weight = if slot.is_open { slot.weight } else { terms as u32 };
        let is_plain = depth <= MAX_DEPTH
            && terms <= MAX_SHARED_TERMS
            && self.strategy != Strategy::Cautious
            && self.simplifier.trace.is_none()
            && !self.simplifier.algebra.overflowed();
        if !is_plain {
            self.scratch.slots[node.index()].lifted =
                Some(self.checked(node, lifted, depth, terms)?);
        }
        Ok(())
    }

    /// What the algebra made of a node, unless that is too large to go on with.
    #[cold]
    fn checked(
        &mut self,
        node: Node,
        lifted: Lifted,
        depth: u32,
        terms: usize,
    ) -> Result<Lifted, Stop> {
        let (algebra, ty) = (&self.simplifier.algebra, self.simplifier.graph.ty(node));
        let exceeds = |value| algebra.magnitude(value) as u64 > (ty.elem.mask() >> 1) + 1;
        let is_large = self.strategy == Strategy::Cautious
            && matches!(lifted, Lifted::Value(value) if exceeds(value));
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
        self.scratch.is_reusable &= terms <= MAX_SHARED_TERMS;
        let is_shared = || self.walk.uses(node) > 1;
        let is_point = |value| self.simplifier.algebra.span(value).as_point().is_some();
        let seals = match self.strategy {
            // As an unknown, a tagged constant would be taken for the constant.
            _ if matches!(lifted, Lifted::Value(value) if is_point(value)) => false,
            Strategy::Cautious => terms > 4 * MAX_SHARED_TERMS || terms > 0 && is_shared(),
            Strategy::Proof => terms > 8 * MAX_SHARED_TERMS && is_shared(),
            _ => terms > MAX_SHARED_TERMS && is_shared(),
        };
        if seals || depth > MAX_DEPTH { self.seal(node, lifted) } else { Ok(lifted) }
    }

    #[cold]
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
    #[cold]
    fn seal(&mut self, original: Node, lifted: Lifted) -> Result<Lifted, Stop> {
        let node = self.node_for(original, lifted)?;
        let Simplifier { algebra, graph, .. } = &mut *self.simplifier;
        Ok(match lifted {
            Lifted::Value(value) => {
                let (span, stride) = (algebra.span(value), algebra.stride(value));
                let leaf =
                    algebra.leaf(node, graph.rank(node), graph.ty(node), false, span, stride);
                self.scratch.has_stale_range |= !span.covers(algebra.span(leaf));
                Lifted::Value(leaf)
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
        match self.scratch.slots[operand.index()].lifted {
            Some(Lifted::Value(value)) => value,
            _ => self.masked(operand).unwrap_or_else(|| self.value(self.lifted(operand))),
        }
    }

    /// The remainder that the node is, if it keeps the low bits of an integer.
    #[inline(never)]
    fn masked(&mut self, node: Node) -> Option<Value> {
        let graph = &self.simplifier.graph;
        let (Op::And, [a, b, _]) = graph.parts(node)? else { return None };
        let period = graph.as_constant(b)?.checked_add(1)?;
        let is_remainder = period.is_power_of_two() && period < 1 << 31;
        // What has changed may be simpler already, and then its operands may not be finished.
        let is_unchanged = self.lifted(node) == Lifted::Node(node);
        let Lifted::Value(whole) = self.scratch.slots[a.index()].lifted? else { return None };
        (is_remainder && is_unchanged && self.strategy.is_bold())
            .then(|| self.simplifier.algebra.rem(whole, period as i64))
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

    /// Adds these multiples of nodes to `sum`.
    fn collect(&mut self, sum: &mut Linear, operands: [(Node, i64); 2]) -> Result<(), Stop> {
        let [mut next, mut other] = operands;
        loop {
            let (node, factor) = next;
            if factor != 0 && self.scratch.slots[node.index()].is_open {
                if other.1 != 0 {
                    self.scratch.pending.push(other);
                }
                let operands = linear_operands(&self.simplifier.graph, node, factor);
                [next, other] = operands.ok_or_else(|| {
                    self.scratch.pending.clear();
                    Stop::GaveUp
                })?;
                continue;
            }
            if factor != 0 {
                let value = self.value_of(node);
                self.simplifier.algebra.append(sum, value, factor);
            }
            let waiting = if other.1 != 0 { Some(other) } else { self.scratch.pending.pop() };
            let Some(waiting) = waiting else { break };
            (next, other.1) = (waiting, 0);
        }
        self.simplifier.algebra.sort(sum);
        Ok(())
    }

    /// The usual sum, which is a finished value plus a constant, and needs no collecting.
    #[inline]
    fn single_term(&mut self, [(a, factor), (b, sign)]: [(Node, i64); 2]) -> Option<Value> {
        let closed = |node: Node| match self.scratch.slots[node.index()] {
            Slot { is_open: false, lifted: Some(Lifted::Value(value)), .. } => Some(value),
            _ => None,
        };
        let constant = if sign == 0 { 0 } else { closed(b)?.as_constant()? * sign };
        let value = closed(a).filter(|_| factor == 1)?;
        Some(self.simplifier.algebra.shift(value, constant))
    }

    #[inline(always)]
    fn values_of(&mut self, a: Node, b: Node) -> Result<(Value, Value), Stop> {
        self.finish(a)?;
        self.finish(b)?;
        Ok((self.value_of(a), self.value_of(b)))
    }

    #[inline(always)]
    fn integer(&mut self, node: Node, ty: Type) -> Result<Option<Value>, Stop> {
        let graph = &self.simplifier.graph;
        if let Some(operands) = linear_operands(graph, node, 1) {
            if let Some(value) = self.single_term(operands) {
                return Ok(Some(value));
            }
            let mut sum = Linear::default();
            self.collect(&mut sum, operands)?;
            return Ok(Some(self.simplifier.algebra.sum(sum)));
        }
        let Some((op, [a, b, c])) = graph.parts(node) else { return Ok(None) };
        Ok(Some(match op {
            Op::Mul | Op::Div | Op::Mod | Op::Min | Op::Max => {
                let (a, b) = self.values_of(a, b)?;
                self.simplifier.algebra.apply(op, a, b)
            }
            Op::Select => {
                let ((a, b), cond) = (self.values_of(b, c)?, self.cond_of(a));
                self.simplifier.algebra.select(cond, a, b)
            }
            Op::Ramp if ty.is_vector() && !graph.ty(a).is_vector() => {
                let (base, step) = self.values_of(a, b)?;
                let steps = self.simplifier.algebra.steps(step, ty.lanes);
                self.simplifier.algebra.add(base, steps)
            }
            Op::Reduce(Fold::Add)
                if let Some((Op::Ramp, [base, step, _])) = graph.parts(a)
                    && graph.ty(base) == ty
                    && !ty.is_vector()
                    && self.strategy.is_bold() =>
            {
                let lanes = i64::from(graph.ty(a).lanes);
                let (base, step) = self.values_of(base, step)?;
                let (algebra, mut sum) = (&mut self.simplifier.algebra, Linear::default());
                algebra.add_to(&mut sum, base, lanes);
                algebra.add_to(&mut sum, step, lanes * (lanes - 1) / 2);
                algebra.sum(sum)
            }
            Op::Intrinsic(tag) if op.is_tag() => {
                self.finish(a)?;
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

    #[inline(never)]
    fn condition(&mut self, node: Node) -> Result<Option<Cond>, Stop> {
        let graph = &self.simplifier.graph;
        let Some((op, [a, b, c])) = graph.parts(node) else { return Ok(None) };
        let (operand, is_proof) = (graph.ty(a), self.strategy == Strategy::Proof);
        if op.is_comparison() && operand.is_exact() {
            let mut difference = Linear::default();
            self.collect(&mut difference, [(a, 1), (b, -1)])?;
            return Ok(Some(self.simplifier.algebra.compare(op, difference)));
        }
        if !operand.is_bool() {
            return Ok(None);
        }
        // The rules know how comparisons of other types combine.
        let is_opaque = |&operand: &Node| match self.lifted(operand) {
            Lifted::Node(inner) => graph.parts(inner).is_some(),
            _ => false,
        };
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
}
