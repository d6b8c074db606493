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
    joining(graph.parts(node)?.0)
}

#[inline(always)]
fn joining(op: Op) -> Option<Op> {
    match op {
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

/// A digest of a chain's links that does not depend on their order, so that few chains are listed.
#[derive(Clone, Copy, Default)]
pub(super) struct Digest {
    key: u64,
    /// A bit for each link that is added, and for each that is subtracted. Bits that meet by chance
    /// can change a result, so they are chosen by rank, which does not depend on a node's age.
    links: [u64; 2],
}

impl Digest {
    fn negated(self) -> Digest {
        Digest { key: self.key.wrapping_neg(), links: [self.links[1], self.links[0]] }
    }

    fn plus(self, other: Digest) -> Digest {
        let links = [0, 1].map(|side| self.links[side] | other.links[side]);
        Digest { key: self.key.wrapping_add(other.key), links }
    }

    fn overlaps(self, other: Digest) -> bool {
        self.links[0] & other.links[0] | self.links[1] & other.links[1] != 0
    }
}

/// Whether an operand continues the node's operator.
#[inline(always)]
fn is_chain(graph: &Graph, node: Node, op: Op) -> bool {
    let continues = |operand| match op {
        Op::Add => joiner(graph, operand) == Some(op),
        _ => graph.op_or_add(operand) == op,
    };
    graph.parts(node).is_some_and(|(_, [a, b, _])| continues(a) || continues(b))
}

impl Lifter<'_> {
    /// The operator, if the node heads a chain of three or more links that may be regrouped.
    #[inline(always)]
    pub(super) fn chain_operator(&self, node: Node, op: Op, ty: Type) -> Option<Op> {
        let (op, graph) = (joining(op)?, &self.simplifier.graph);
        let is_collected = || ty.is_exact() && matches!(op, Op::Add | Op::Mul);
        (is_chain(graph, node, op)
            && !is_collected()
            && self.simplifier.regroups(ty)
            && self.strategy.is_bold())
        .then_some(op)
    }

    #[inline(always)]
    fn digest(&self, node: Node, op: Op) -> Digest {
        let graph = &self.simplifier.graph;
        if joiner(graph, node) != Some(op) {
            let key = mix(FxBuildHasher.hash_one(self.scratch.slots[node.index()].lifted), 0);
            return Digest { key, links: [1 << (graph.rank(node).hash() >> 58), 0] };
        }
        if is_chain(graph, node, op) {
            return self.scratch.digests[node.index()];
        }
        let [a, b] = self.digests_of_operands(node, op);
        a.plus(b)
    }

    fn digests_of_operands(&self, node: Node, op: Op) -> [Digest; 2] {
        let graph = &self.simplifier.graph;
        let (a, b) = (graph.operands(node)[0], graph.operands(node)[1]);
        let (a, b) = (self.digest(a, op), self.digest(b, op));
        [a, if graph.op_or_add(node) == Op::Sub { b.negated() } else { b }]
    }

    /// Lifts a chain, to what an earlier one of the same links came to if there is one.
    #[inline(never)]
    pub(super) fn chain(&mut self, node: Node, op: Op) -> Result<(), Stop> {
        self.operation(node)?;
        if self.scratch.digests.len() <= node.index() {
            self.scratch.digests.resize(self.scratch.slots.len(), Digest::default());
        }
        let [a, b] = self.digests_of_operands(node, op);
        let digest = a.plus(b);
        self.scratch.digests[node.index()] = digest;
        if a.overlaps(if op == Op::Add { b.negated() } else { b })
            && let Lifted::Node(built) = self.lifted(node)
            && let Some(shorter) = self.shortened(built, op)
        {
            self.scratch.slots[node.index()].lifted = Some(Lifted::Node(shorter));
        }
        let key = digest.key.wrapping_add(op.key().into());
        let earlier = *self.scratch.chains.entry(key).or_insert(node);
        if self.lifted(earlier) == self.lifted(node) {
            return Ok(());
        }
        // In another expression, a different chain may come first.
        self.scratch.is_reusable = false;
        let graph = &self.simplifier.graph;
        if (graph.ty(earlier), joiner(graph, earlier)) == (graph.ty(node), Some(op))
            && let Some(mut ours) = self.lifted_links(node, op)
            && let Some(mut theirs) = self.lifted_links(earlier, op)
        {
            ours.sort_unstable_by_key(|link| FxBuildHasher.hash_one(link));
            theirs.sort_unstable_by_key(|link| FxBuildHasher.hash_one(link));
            if ours == theirs {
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
    fn shortened(&mut self, node: Node, op: Op) -> Option<Node> {
        let graph = &self.simplifier.graph;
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
