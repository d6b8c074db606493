//! Rewrites of text that rules cannot state: they rest on assumptions, or on a select's condition.

use crate::{Def, Intrinsic, Node, Op, Simplifier, Type};

impl Simplifier {
    /// Turns a shift by a constant into a product or quotient. `None` if the count is too large.
    pub(crate) fn unshift(&mut self, op: Op, operands: &mut [Node; 3]) -> Option<Op> {
        let Op::Intrinsic(shift @ (Intrinsic::ShiftLeft | Intrinsic::ShiftRight)) = op else {
            return Some(op);
        };
        let Some(bits) = self.graph.as_constant(operands[1]) else { return Some(op) };
        let (ty, count) =
            (self.graph.ty(operands[0]), self.graph.ty(operands[1]).elem.integer(bits));
        if count.abs() >= ty.bits().into() {
            return None;
        }
        let Some(power) = ty.elem.lane_of(1 << count.abs()) else { return Some(op) };
        operands[1] = self.graph.constant(ty, power);
        Some(match (shift == Intrinsic::ShiftLeft) == (count >= 0) {
            true => Op::Mul,
            false if ty.elem.is_signed() => Op::Div,
            false => Op::UDiv,
        })
    }

    /// As [`Simplifier::build_checked`], with the help of the assumptions and of a select's condition.
    pub(crate) fn build_in_context(
        &mut self,
        op: Op,
        ty: Type,
        operands: &mut [Node],
    ) -> Option<Node> {
        if op == Op::Select
            && !self.graph.ty(operands[0]).is_vector()
            && self.compares_wrapping(operands[0], 2)
        {
            for (arm, holds) in [(1, true), (2, false)] {
                operands[arm] = self.refine_arm(operands[arm], operands[0], holds);
            }
        }
        let built = self.build_checked(op, ty, operands)?;
        Some(if self.algebra.has_assumptions() { self.settle(built) } else { built })
    }

    /// A comparison, minimum, maximum or select, less what the assumptions rule out.
    fn settle(&mut self, node: Node) -> Node {
        let Some((op, [a, b, c])) = self.graph.parts(node) else { return node };
        let ty = self.graph.ty(node);
        let settled = match op {
            _ if ty.is_bool() => {
                self.decide(node).map(|holds| self.graph.constant(ty, holds.into()))
            }
            Op::Select => self.decide(a).map(|holds| if holds { b } else { c }),
            Op::Min | Op::Max | Op::UMin | Op::UMax if ty.is_int() => {
                [(a, b), (b, a)].into_iter().find_map(|(low, high)| {
                    let at_most = if matches!(op, Op::Min | Op::Max) { Op::Le } else { Op::ULe };
                    let ordered = self.graph.intern(at_most, ty.condition(), &[low, high]);
                    self.decide(ordered)?.then_some(if matches!(op, Op::Min | Op::UMin) {
                        low
                    } else {
                        high
                    })
                })
            }
            Op::Min | Op::Max => {
                let sides = if op == Op::Min { [b, a] } else { [a, b] };
                let takes_second = self.graph.intern(Op::Lt, ty.condition(), &sides);
                self.decide(takes_second).map(|holds| if holds { b } else { a })
            }
            _ => None,
        };
        let settled = settled.unwrap_or(node);
        self.note("what is assumed decides it", node, settled);
        settled
    }

    /// Simplifies the top of an arm that the algebra does not handle, where `condition` is `holds`.
    fn refine_arm(&mut self, arm: Node, condition: Node, holds: bool) -> Node {
        if !self.has_choice(arm, 2) {
            return arm;
        }
        let (scope, trace) = (self.scope(), self.trace.take());
        self.assume(condition, holds);
        let refined = self.settle_below(arm, 2);
        self.leave(scope);
        self.trace = trace;
        self.note("the condition holds inside an arm", arm, refined);
        refined
    }

    /// Whether the condition speaks of wrapping integers, which the algebra has not looked into.
    fn compares_wrapping(&self, condition: Node, depth: u32) -> bool {
        self.graph.operands(condition).iter().any(|&operand| match self.graph.ty(operand) {
            ty if ty.is_bool() => depth > 0 && self.compares_wrapping(operand, depth - 1),
            ty => ty.is_int() && !ty.is_exact(),
        })
    }

    fn has_choice(&self, node: Node, depth: u32) -> bool {
        match self.graph.def(node) {
            _ if self.graph.ty(node).is_exact() => false,
            Def::Apply(Op::Select | Op::UMin | Op::UMax | Op::UMod, _) => true,
            Def::Apply(Op::Min | Op::Max | Op::Mod, _) if self.graph.ty(node).is_int() => true,
            Def::Apply(op, operands) => {
                depth > 0
                    && op.is_lanewise()
                    && operands.iter().any(|&operand| self.has_choice(operand, depth - 1))
            }
            _ => false,
        }
    }

    fn settle_below(&mut self, node: Node, depth: u32) -> Node {
        let node = self.settle(node);
        let Some((op, mut operands)) =
            self.graph.parts(node).filter(|_| self.has_choice(node, depth))
        else {
            return node;
        };
        let operands = &mut operands[..self.graph.operands(node).len()];
        if depth > 0 {
            operands
                .iter_mut()
                .for_each(|operand| *operand = self.settle_below(*operand, depth - 1));
        }
        let is_changed = operands != self.graph.operands(node) || matches!(op, Op::Mod | Op::UMod);
        if is_changed { self.build(op, self.graph.ty(node), operands) } else { node }
    }
}
