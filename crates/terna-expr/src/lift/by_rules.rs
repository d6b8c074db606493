//! The operations that the algebra does not take, which are rebuilt through the rules.

use super::{Lifted, Lifter, Stop};
use crate::text::{TypeName, shown_operands};
use crate::{Error, ErrorKind, Node, Op, Type};

impl Lifter<'_> {
    #[inline(never)]
    pub(super) fn operation_by_rules(&mut self, node: Node, ty: Type) -> Result<(), Stop> {
        self.scratch.has_used_rules = true;
        self.scratch.slots[node.index()].lifted = Some(self.by_rules(node, ty)?);
        Ok(())
    }

    pub(super) fn by_rules(&mut self, node: Node, ty: Type) -> Result<Lifted, Stop> {
        let graph = &self.simplifier.graph;
        let Some((op, mut operands)) = graph.parts(node) else { return Ok(Lifted::Node(node)) };
        let (count, shown) = (graph.operands(node).len(), shown_operands(graph, node).len());
        if op == Op::Select
            && let Lifted::Cond(cond) = self.lifted(operands[0])
        {
            for (arm, known) in operands[1..].iter_mut().zip([cond, !cond]) {
                let taken = self.taken_arm(*arm, known).unwrap_or(*arm);
                self.simplifier.note("the condition holds inside an arm", *arm, taken);
                *arm = taken;
            }
        }
        let hides = !self.scratch.hides_terms && op.is_lanewise();
        for operand in &mut operands[..shown] {
            self.finish(*operand)?;
            self.scratch.hides_terms |= hides && self.may_be_refined(*operand);
            *operand = self.node_for(*operand, self.lifted(*operand))?;
        }
        let epoch = self.scratch.epoch;
        if self.scratch.slots[node.index()].settled == epoch && self.is_applied(node, op, operands)
        {
            return Ok(Lifted::Node(node));
        }
        let (given_op, given) = (op, operands);
        let overflow = || {
            Error::new(ErrorKind::Overflow, format!("a constant overflows {}", TypeName(ty.lane())))
        };
        let op =
            self.simplifier.unshift(op, &mut operands).ok_or_else(|| Stop::Error(overflow()))?;
        let built = self.simplifier.build_in_context(op, ty, &mut operands[..count]);
        let built = built.ok_or_else(|| Stop::Error(overflow()))?;
        if self.is_applied(built, given_op, given) {
            self.make_room();
            self.scratch.slots[built.index()].settled = epoch;
        }
        Ok(Lifted::Node(built))
    }

    /// Whether the node is just this operation, with its operands in any order that is allowed.
    fn is_applied(&self, node: Node, op: Op, [a, b, c]: [Node; 3]) -> bool {
        let graph = &self.simplifier.graph;
        graph.parts(node).is_some_and(|(actual, operands)| {
            actual == op
                && (operands == [a, b, c] || operands == [b, a, c] && op.commutes(graph.ty(a)))
        })
    }
}
