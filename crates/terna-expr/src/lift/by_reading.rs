//! Looks through widening casts, and through wrapping arithmetic that is known not to wrap.

use super::{Lifted, Lifter, Strategy};
use crate::algebra::Cond;
use crate::reading::Reader;
use crate::types::INT32;
use crate::{Elem, Node, Op, Type};

/// The operations that are searched for a reason to read an `int64`.
const REACH: u32 = 32;

impl Lifter<'_> {
    /// A constant or a part of the node that has the same mathematical value, if there is one.
    #[inline(always)]
    pub(super) fn by_reading(&mut self, node: Node, ty: Type) -> Option<Lifted> {
        let graph = &self.simplifier.graph;
        let (op, [a, ..]) = graph.parts(node).filter(|_| !ty.is_vector())?;
        let is_worthwhile = match graph.ty(a).elem {
            Elem::Exact(64) => {
                self.scratch.has_used_rules && self.has_opaque_part(node, &mut { REACH })
            }
            Elem::Int(2..) | Elem::Signed(_) => {
                matches!(op, Op::Div | Op::Mod | Op::UDiv | Op::UMod)
            }
            _ => false,
        };
        (is_worthwhile && ty.is_int() && self.strategy == Strategy::Whole)
            .then(|| self.read(node, ty))?
    }

    /// Whether an `int64` near the top of the node is one that the algebra does not see into.
    #[inline(never)]
    fn has_opaque_part(&self, node: Node, reach: &mut u32) -> bool {
        let graph = &self.simplifier.graph;
        graph.operands(node).iter().any(|&part| {
            if graph.ty(part).elem != Elem::Exact(64) || graph.parts(part).is_none() || *reach == 0
            {
                return false;
            }
            *reach -= 1;
            matches!(self.scratch.slots[part.index()].lifted, Some(Lifted::Node(_)))
                || self.has_opaque_part(part, reach)
        })
    }

    #[inline(never)]
    fn read(&mut self, node: Node, ty: Type) -> Option<Lifted> {
        let (scope, notes) = (self.simplifier.scope(), self.simplifier.algebra.notes.take());
        let read = if ty.is_bool() {
            self.simplifier.decide(node).map(|holds| Lifted::Cond(Cond::constant(holds)))
        } else {
            self.read_integer(node).map(Lifted::Node)
        };
        self.simplifier.leave(scope);
        self.simplifier.algebra.notes = notes;
        let after = self.lower(read?, ty).ok().filter(|&after| after != node)?;
        self.simplifier.note("nothing wraps", node, after);
        read
    }

    fn read_integer(&mut self, node: Node) -> Option<Node> {
        let mut reader = Reader::new(self.simplifier, false);
        reader.keeps_tags = true;
        let value = reader.natural(node);
        let graph = &mut self.simplifier.graph;
        let ty = graph.ty(node);
        if let Some(constant) = value.as_constant() {
            return Some(graph.constant(ty, ty.elem.lane_of(constant.into())?));
        }
        let part = self.simplifier.algebra.as_leaf(value)?;
        match graph.ty(part) {
            same if same == ty => Some(part),
            INT32 if ty.elem == Elem::Exact(64) => Some(graph.intern(Op::Extend, ty, &[part])),
            _ => None,
        }
    }
}
