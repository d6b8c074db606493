//! Builds expressions in their simplest known form, and decides conditions under assumptions.

use crate::algebra::{Algebra, Checkpoint, Cond, Linear, Lowering, Value};
use crate::lift::linear_operands;
use crate::reading::Reader;
use crate::text::as_literal;
use crate::{Facts, Graph, Node, Op, Type, eval};

/// How deep one rewrite may lead to another, and how many may follow from one operation.
const MAX_NESTING: u32 = 16;
const MAX_REWRITES: u32 = 2000;
/// Room for a small function, so that its graph need not grow.
const USUAL_NODES: usize = 256;

/// Which rewrites are allowed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Mode {
    /// Treat floats as real numbers.
    pub fast_math: bool,
    /// Values may be LLVM's poison, which a select blocks and other operators pass on.
    pub poison: bool,
}

/// A point to which [`Simplifier::leave`] can take the assumptions back.
#[derive(Clone, Copy, Debug)]
pub struct Scope(Checkpoint);

/// A [`Graph`] with simplifying constructors and a stack of assumptions.
#[derive(Default)]
pub struct Simplifier {
    pub(crate) graph: Graph,
    pub(crate) mode: Mode,
    pub(crate) algebra: Algebra,
    pub(crate) lowering: Lowering,
    /// Whether results are for expression text, and not for compiled code.
    pub(crate) text: bool,
    /// The name of each step, with the expression before and after it.
    pub(crate) trace: Option<Vec<(&'static str, Node, Node)>>,
    nesting: u32,
    fuel: u32,
}

impl Simplifier {
    /// A simplifier with an empty graph.
    pub fn new(mode: Mode) -> Simplifier {
        Simplifier { mode, graph: Graph::with_capacity(USUAL_NODES), ..Simplifier::default() }
    }

    /// Starts to note the rules that fire, and gives those that have fired since the last call.
    pub fn take_fired_rules(&mut self) -> impl Iterator<Item = &'static str> {
        self.trace
            .get_or_insert_default()
            .drain(..)
            .map(|step| step.0)
            .filter(|name| !name.is_empty())
    }

    /// The rewrites that are allowed.
    pub fn mode(&self) -> Mode {
        self.mode
    }

    /// The expressions built so far.
    pub fn graph(&self) -> &Graph {
        &self.graph
    }

    /// The graph, for making variables, constants and nodes that are not simplified.
    pub fn graph_mut(&mut self) -> &mut Graph {
        &mut self.graph
    }

    /// A node equal to `op(operands)` everywhere: it does not rest on any assumption.
    ///
    /// The types must be ones that [`Op::accepts`]. The result has no more operations than the input.
    pub fn build(&mut self, op: Op, ty: Type, operands: &[Node]) -> Node {
        self.build_checked(op, ty, operands).unwrap_or_else(|| self.graph.intern(op, ty, operands))
    }

    /// As [`Simplifier::build`], but `None` if the operands are constants that overflow.
    pub(crate) fn build_checked(&mut self, op: Op, ty: Type, operands: &[Node]) -> Option<Node> {
        let operand = self.graph.ty(operands[0]);
        let constants = eval::constants(operands.iter().map(|&a| self.graph.as_constant(a)));
        if let Some(args) = constants.filter(|_| op.is_lanewise() && !op.is_tag()) {
            let bits = eval::lane(op, ty.elem, operand.elem, &args)?;
            let Some(bits) = (if self.text { as_literal(op, ty, bits) } else { Some(bits) }) else {
                return Some(self.graph.intern(op, ty, operands));
            };
            let result = self.graph.constant(ty, bits);
            self.record("constants folded", (op, ty, operands), result);
            return Some(result);
        }
        let commutes =
            op.commutes(operand) || self.mode.fast_math && matches!(op, Op::Min | Op::Max);
        let operands = match *operands {
            [a, b] if commutes && self.graph.rank(b) < self.graph.rank(a) => &[b, a],
            _ => operands,
        };
        if self.nesting == 0 {
            self.fuel = MAX_REWRITES;
        }
        if self.nesting == MAX_NESTING || self.fuel == 0 {
            return Some(self.graph.intern(op, ty, operands));
        }
        self.fuel -= 1;
        self.nesting += 1;
        let mut result =
            self.fold_facts(op, ty, operands).or_else(|| self.rewrite(op, ty, operands));
        if result.is_none() && (ty.is_vector() || operand.is_vector() || !op.is_lanewise()) {
            result = self.rewrite_vector(op, ty, operands);
        }
        self.nesting -= 1;
        Some(result.unwrap_or_else(|| self.graph.intern(op, ty, operands)))
    }

    /// The result, if the operands' facts leave only one.
    fn fold_facts(&mut self, op: Op, ty: Type, operands: &[Node]) -> Option<Node> {
        if !ty.is_int() || op.is_tag() || !self.graph.ty(operands[0]).is_int() {
            return None;
        }
        let facts = Facts::apply_to(op, ty, operands, |a| (self.graph.ty(a), self.known(a)));
        let result = self.graph.constant(ty, facts.as_constant()?);
        self.record("only one value is in range", (op, ty, operands), result);
        Some(result)
    }

    /// The facts that rewrites may rest on. Text is simplified under its assumptions.
    pub(crate) fn known(&mut self, node: Node) -> Facts {
        if self.text { self.facts(node) } else { self.graph.facts(node) }
    }

    /// `a - b`, in which the terms of exact sums cancel.
    pub(crate) fn difference(&mut self, a: Node, b: Node) -> Option<Node> {
        let ty = self.graph.ty(a);
        if !ty.is_exact() {
            return self.build_checked(Op::Sub, ty, &[a, b]);
        }
        self.algebra.begin();
        let (mut sum, mut pending) = (Linear::default(), vec![(a, 1), (b, -1)]);
        for _ in 0..64 {
            let Some((node, factor)) = pending.pop() else { break };
            match linear_operands(&self.graph, node, factor) {
                Some(operands) => {
                    pending.extend(operands.into_iter().filter(|operand| operand.1 != 0))
                }
                None => {
                    let leaf = self.leaf(node, false);
                    self.algebra.add_to(&mut sum, leaf, factor);
                }
            }
        }
        let value = Some(self.algebra.sum(sum))
            .filter(|_| pending.is_empty() && !self.algebra.overflowed())?;
        self.lowering.lower(&self.algebra, &mut self.graph, Ok(value), ty)
    }

    /// Notes a step, if a trace is being kept.
    pub(crate) fn record(
        &mut self,
        name: &'static str,
        (op, ty, operands): (Op, Type, &[Node]),
        after: Node,
    ) {
        if let Some(trace) = &mut self.trace {
            trace.push((name, self.graph.intern(op, ty, operands), after));
        }
    }

    /// The same for a step from a node that has been built, if it changed anything.
    pub(crate) fn note(&mut self, name: &'static str, before: Node, after: Node) {
        if let Some(trace) = self.trace.as_mut().filter(|_| before != after) {
            trace.push((name, before, after));
        }
    }

    /// How many steps have been traced.
    pub(crate) fn step_count(&self) -> usize {
        self.trace.as_ref().map_or(0, Vec::len)
    }

    /// Takes back the traced steps that came after the first `count`.
    pub(crate) fn keep_steps(&mut self, count: usize) {
        if let Some(trace) = &mut self.trace {
            trace.truncate(count);
        }
    }

    /// Whether the algebra's usual reading of the node is as unsigned.
    pub(crate) fn is_unsigned(&self, node: Node) -> bool {
        self.text && !self.graph.ty(node).elem.is_signed()
    }

    /// The node as an unknown of the algebra.
    #[inline]
    pub(crate) fn leaf(&mut self, node: Node, unsigned: bool) -> Value {
        let (ty, facts) = (self.graph.ty(node), self.graph.facts(node));
        let (span, stride) = match unsigned {
            false => (facts.signed, facts.stride),
            true => (facts.unsigned, facts.stride.modulo(1 << ty.bits().min(62))),
        };
        self.algebra.leaf(node, self.graph.rank(node), ty, unsigned, span, stride)
    }

    /// The boolean node as an unknown of the algebra, which it shares with its negation.
    pub(crate) fn flag(&mut self, node: Node) -> Cond {
        let ty = self.graph.ty(node);
        if let Some(bit) = self.graph.as_constant(node) {
            return Cond::constant(bit == 1);
        }
        let opposite = match self.graph.parts(node) {
            Some((Op::Not, [a, ..])) => Some(a),
            Some((Op::Ne, [a, b, _])) => Some(self.graph.intern(Op::Eq, ty, &[a, b])),
            Some((Op::Le, [a, b, _])) if self.graph.ty(a).is_int() => {
                Some(self.graph.intern(Op::Lt, ty, &[b, a]))
            }
            Some((Op::ULe, [a, b, _])) => Some(self.graph.intern(Op::ULt, ty, &[b, a])),
            _ => None,
        };
        let node = opposite.unwrap_or(node);
        self.algebra.flag(node, self.graph.rank(node), ty).is(opposite.is_none())
    }

    /// The assumptions as they stand.
    pub fn scope(&self) -> Scope {
        Scope(self.algebra.checkpoint())
    }

    /// Forgets what was assumed since `scope`. Scopes are left in the reverse of their order.
    pub fn leave(&mut self, scope: Scope) {
        self.algebra.restore(scope.0);
    }

    /// Assumes that the scalar `condition` has this truth value.
    ///
    /// Assumptions that contradict each other describe code that never runs, of which anything may
    /// then be said.
    pub fn assume(&mut self, condition: Node, holds: bool) {
        for cond in [Reader::new(self, false).truth(condition), self.flag(condition)] {
            self.algebra.begin();
            let _ = self.algebra.assume(cond.is(holds));
        }
    }

    /// The truth value of `condition` under the assumptions, if it is cheap to see.
    pub fn decide(&mut self, condition: Node) -> Option<bool> {
        let before = self.scope();
        let known = self.graph.facts(condition).as_constant().map(|bit| bit == 1);
        let verdict = known.or_else(|| self.flag(condition).as_constant()).or_else(|| {
            let cond = Reader::new(self, false).truth(condition);
            self.algebra.begin();
            self.algebra.decide(cond)
        });
        self.leave(before);
        verdict
    }

    /// What holds of `node` under the assumptions.
    pub fn facts(&mut self, node: Node) -> Facts {
        if !self.algebra.has_assumptions() {
            return self.graph.facts(node);
        }
        let before = self.scope();
        let facts = Reader::new(self, false).facts(node, 3);
        self.leave(before);
        facts
    }
}
