//! Carries a select's condition into the parts of its arms that the algebra does not see, such as
//! the operand of a cast.

use super::{Lifted, Lifter, Stop, Strategy};
use crate::algebra::Cond;
use crate::{Node, Op};

/// The operations of one arm that are looked at.
const REACH: u32 = 16;

impl Lifter<'_> {
    /// Whether a condition could simplify the top of a finished node.
    #[inline]
    pub(super) fn may_be_refined(&self, node: Node) -> bool {
        let parts = self.simplifier.graph.parts(node);
        parts.is_some_and(|(op, _)| {
            op == Op::Select || !matches!(self.lifted(node), Lifted::Node(_))
        })
    }

    /// Lifts a select. If that changes its arms, the next pass tidies them.
    #[inline(never)]
    pub(super) fn select(&mut self, node: Node) -> Result<(), Stop> {
        let Some(refined) = self.with_refined_arms(node) else { return self.operation(node) };
        self.scratch.slots[node.index()].lifted = Some(Lifted::Node(refined));
        Ok(())
    }

    fn with_refined_arms(&mut self, select: Node) -> Option<Node> {
        let (_, [condition, a, b]) = self.simplifier.graph.parts(select)?;
        if self.strategy != Strategy::Whole || self.cond_of(condition).as_constant().is_some() {
            return None;
        }
        let (cond, ty) = (self.cond_of(condition), self.simplifier.graph.ty(select));
        let [p, q] = [(a, cond), (b, !cond)].map(|(arm, known)| {
            let refined = self.refine_operands(arm, known, false, &mut { REACH });
            self.simplifier.note("the condition holds inside an arm", arm, refined);
            refined
        });
        ([p, q] != [a, b]).then(|| self.simplifier.graph.intern(Op::Select, ty, &[condition, p, q]))
    }

    /// A node that equals `node` where `known` holds. The algebra has refined what is not hidden.
    fn refine_operands(
        &mut self,
        node: Node,
        known: Cond,
        is_hidden: bool,
        reach: &mut u32,
    ) -> Node {
        let graph = &self.simplifier.graph;
        let parts = graph.parts(node).filter(|parts| parts.0.is_lanewise() && *reach > 0);
        let Some((op, mut operands)) = parts else { return node };
        *reach -= 1;
        let (ty, operands) = (graph.ty(node), &mut operands[..graph.operands(node).len()]);
        let hides = matches!(self.scratch.slots[node.index()].lifted, Some(Lifted::Node(_)));
        for operand in operands.iter_mut() {
            if self.simplifier.graph.operands(*operand).is_empty() {
                continue;
            }
            let refined = if is_hidden || hides { self.refine(*operand, known) } else { None };
            *operand = refined.unwrap_or_else(|| {
                self.refine_operands(*operand, known, is_hidden || hides, reach)
            });
        }
        if operands == self.simplifier.graph.operands(node) || self.must_stay(node) {
            return node;
        }
        self.simplifier.graph.intern(op, ty, operands)
    }

    fn refine(&mut self, node: Node, known: Cond) -> Option<Node> {
        let refined = match self.scratch.slots[node.index()].lifted? {
            Lifted::Value(value) => {
                Lifted::Value(self.simplifier.algebra.cheaper_where(value, known)?)
            }
            Lifted::Cond(cond) => {
                Lifted::Cond(Cond::constant(self.simplifier.algebra.decide_where(cond, known)?))
            }
            Lifted::Node(_) => return self.taken_arm(node, known),
        };
        let refined = self.lower(refined, self.simplifier.graph.ty(node)).ok()?;
        let is_free = self.simplifier.graph.parts(refined).is_none();
        (is_free || !self.must_stay(node)).then_some(refined)
    }

    /// Whether the node has another use, so that a changed copy would be an operation more.
    fn must_stay(&mut self, node: Node) -> bool {
        let is_shared = self.walk.uses(node) > 1;
        self.scratch.is_reusable &= !is_shared;
        is_shared
    }

    /// What is left of a select's arm where `known` holds, if the arm is a select too.
    pub(super) fn taken_arm(&mut self, arm: Node, known: Cond) -> Option<Node> {
        let (Op::Select, [inner, a, b]) = self.simplifier.graph.parts(arm)? else { return None };
        let inner = self.cond_of(inner);
        Some(if self.simplifier.algebra.decide_where(inner, known)? { a } else { b })
    }
}
