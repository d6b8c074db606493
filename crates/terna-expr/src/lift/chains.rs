//! Chains of one associative and commutative operator, such as `a & b & c`.
//!
//! Sorting a chain would break up the parts that it shares with others. So it keeps its order, and
//! a later chain of the same links is taken for it.

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;
use smallvec::{SmallVec, smallvec};

use super::{Lifted, Lifter, Stop};
use crate::rank::mix;
use crate::{Graph, Node, Op, Type};

/// Longer chains are taken as they are grouped.
const MAX_LINKS: usize = 32;

/// The operands of a chain from left to right, each with whether it is subtracted.
type Links<T> = SmallVec<[(T, bool); 8]>;

/// The operator of the chain that the node would be a part of.
#[inline(always)]
fn joiner(graph: &Graph, node: Node) -> Option<Op> {
    match graph.parts(node)?.0 {
        Op::Sub => Some(Op::Add),
        op @ (Op::Add | Op::Mul | Op::And | Op::Or | Op::Xor) => Some(op),
        op @ (Op::Min | Op::Max | Op::UMin | Op::UMax) => Some(op),
        _ => None,
    }
}

fn links(graph: &Graph, root: Node, op: Op) -> Option<Links<Node>> {
    let (mut links, mut pending): (_, Links<Node>) = (Links::new(), smallvec![(root, false)]);
    while let Some((node, is_negated)) = pending.pop() {
        match graph.parts(node) {
            _ if links.len() + pending.len() >= MAX_LINKS => return None,
            Some((inner, [a, b, _])) if joiner(graph, node) == Some(op) => {
                pending.push((b, is_negated != (inner == Op::Sub)));
                pending.push((a, is_negated));
            }
            _ => links.push((node, is_negated)),
        }
    }
    Some(links)
}

impl Lifter<'_> {
    /// The operator, if the node heads a chain of three or more links that may be regrouped.
    #[inline(always)]
    pub(super) fn chain_operator(&self, node: Node) -> Option<Op> {
        let graph = &self.simplifier.graph;
        let (op, ty) = (joiner(graph, node)?, graph.ty(node));
        let is_collected = ty.is_exact() && matches!(op, Op::Add | Op::Mul);
        (!is_collected
            && graph.operands(node).iter().any(|&operand| joiner(graph, operand) == Some(op))
            && self.simplifier.regroups(ty)
            && self.strategy.is_bold())
        .then_some(op)
    }

    /// Lifts a chain to what an earlier one of the same links came to, if there is one.
    pub(super) fn chain(&mut self, node: Node, op: Op) -> Result<(), Stop> {
        self.operation(node)?;
        let Some(mut ours) = self.lifted_links(node, op) else { return Ok(()) };
        let hash = |link| mix(FxBuildHasher.hash_one(link), 0);
        let key = ours.iter().map(hash).fold(op.key().into(), u64::wrapping_add);
        let earlier = *self.scratch.chains.entry(key).or_insert(node);
        let graph = &self.simplifier.graph;
        if earlier != node
            && (graph.ty(earlier), joiner(graph, earlier)) == (graph.ty(node), Some(op))
            && let Some(mut theirs) = self.lifted_links(earlier, op)
        {
            ours.sort_unstable_by_key(|link| FxBuildHasher.hash_one(link));
            theirs.sort_unstable_by_key(|link| FxBuildHasher.hash_one(link));
            if ours == theirs && self.lifted(node) != self.lifted(earlier) {
                self.simplifier.note("only the order differs", node, earlier);
                self.scratch.slots[node.index()].lifted = Some(self.lifted(earlier));
            }
        }
        Ok(())
    }

    fn lifted_links(&self, node: Node, op: Op) -> Option<Links<Lifted>> {
        let mut lifted = Links::new();
        for (link, is_negated) in links(&self.simplifier.graph, node, op)? {
            lifted.push((self.scratch.slots[link.index()].lifted?, is_negated));
        }
        Some(lifted)
    }

    /// The chain less two links that cancel, or less one that is repeated to no effect.
    pub(super) fn shortened(&mut self, node: Node) -> Option<Node> {
        let (op, graph) = (self.chain_operator(node)?, &self.simplifier.graph);
        let (ty, mut links) = (graph.ty(node), links(graph, node, op).filter(|_| op != Op::Mul)?);
        let (first, second) =
            links.iter().enumerate().find_map(|(index, &(link, is_negated))| {
                let twin = (link, is_negated != (op == Op::Add));
                Some((links[..index].iter().position(|&other| other == twin)?, index))
            })?;
        links.remove(second);
        if matches!(op, Op::Add | Op::Xor) {
            links.remove(first);
        }
        let shorter = self.join(op, ty, links)?;
        self.simplifier.note("a link of a chain is repeated", node, shorter);
        Some(shorter)
    }

    fn join(&mut self, op: Op, ty: Type, mut links: Links<Node>) -> Option<Node> {
        let start = match links.iter().position(|link| !link.1) {
            Some(index) => links.remove(index).0,
            None => self.simplifier.graph.constant(ty, 0),
        };
        links.into_iter().try_fold(start, |chain, (link, is_negated)| {
            self.simplifier.build_checked(if is_negated { Op::Sub } else { op }, ty, &[chain, link])
        })
    }
}
