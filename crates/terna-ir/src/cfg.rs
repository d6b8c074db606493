//! The order, predecessors and dominators of a function's reachable blocks.

use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

use crate::{Block, Function};

/// A snapshot of the control-flow graph. Changing an edge outdates it.
pub struct Cfg {
    order: Vec<Block>,
    nodes: SecondaryMap<Block, CfgNode>,
}

#[derive(Clone, Default)]
struct CfgNode {
    /// The block's place in `order`, if it is reachable.
    rank: Option<u32>,
    predecessors: SmallVec<[Block; 2]>,
    parent: Option<Block>,
    children: SmallVec<[Block; 2]>,
    /// The numbers, in a preorder of the dominator tree, of the blocks that this one dominates.
    subtree: std::ops::Range<u32>,
}

impl Cfg {
    /// Analyses `function`.
    pub fn new(function: &Function) -> Cfg {
        let order = reverse_postorder(function);
        let mut nodes: SecondaryMap<Block, CfgNode> = SecondaryMap::new();
        nodes.resize(function.blocks().len());
        for (rank, &block) in order.iter().enumerate() {
            nodes[block].rank = Some(rank as u32);
            for edge in function[block].exit.edges() {
                nodes[edge.target].predecessors.push(block);
            }
        }
        let mut cfg = Cfg { order, nodes };
        cfg.find_dominators();
        cfg.number_dominator_tree();
        cfg
    }

    /// The iterative algorithm of Cooper, Harvey and Kennedy.
    fn find_dominators(&mut self) {
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for &block in &self.order[1..] {
                // Latest first, so that a long chain of predecessors is climbed only once.
                let parent = (self.predecessors(block).iter().rev().copied())
                    .filter(|&from| from == Function::ENTRY || self.nodes[from].parent.is_some())
                    .reduce(|a, b| self.common_dominator(a, b));
                changed |= std::mem::replace(&mut self.nodes[block].parent, parent) != parent;
            }
        }
    }

    fn number_dominator_tree(&mut self) {
        let mut sizes = SecondaryMap::with_default(1);
        for &block in self.order[1..].iter().rev() {
            let parent = self.nodes[block].parent.expect("only the entry has no dominator");
            sizes[parent] += sizes[block];
        }
        self.nodes[Function::ENTRY].subtree = 0..1;
        for &block in &self.order[1..] {
            let parent = self.nodes[block].parent.expect("only the entry has no dominator");
            let start = self.nodes[parent].subtree.end;
            self.nodes[parent].subtree.end += sizes[block];
            self.nodes[parent].children.push(block);
            self.nodes[block].subtree = start..start + 1;
        }
    }

    /// The reachable blocks in reverse postorder: each after all that dominate it, and a
    /// branch's first target before its second.
    pub fn order(&self) -> &[Block] {
        &self.order
    }

    /// The block's place in [`Cfg::order`], if it is reachable.
    pub fn rank(&self, block: Block) -> Option<u32> {
        self.nodes[block].rank
    }

    /// The source of each edge into `block`, in order.
    pub fn predecessors(&self, block: Block) -> &[Block] {
        &self.nodes[block].predecessors
    }

    /// Whether an edge leads back to `block` from itself or a later block.
    pub fn is_cycle_entry(&self, block: Block) -> bool {
        self.predecessors(block).last().is_some_and(|&from| self.rank(from) >= self.rank(block))
    }

    /// The nearest other block that dominates `block`.
    pub fn parent(&self, block: Block) -> Option<Block> {
        self.nodes[block].parent
    }

    /// The blocks whose [`Cfg::parent`] is `block`, in order.
    pub fn children(&self, block: Block) -> &[Block] {
        &self.nodes[block].children
    }

    /// Whether every path to the reachable block `b` passes `a`. A block dominates itself.
    pub fn dominates(&self, a: Block, b: Block) -> bool {
        self.nodes[a].subtree.contains(&self.nodes[b].subtree.start)
    }

    /// The nearest block that dominates both.
    pub fn common_dominator(&self, mut a: Block, mut b: Block) -> Block {
        while a != b {
            let later = if self.rank(a) > self.rank(b) { &mut a } else { &mut b };
            *later = self.parent(*later).expect("only the entry has no dominator");
        }
        a
    }
}

fn reverse_postorder(function: &Function) -> Vec<Block> {
    let mut seen = SecondaryMap::with_capacity(function.blocks().len());
    seen[Function::ENTRY] = true;
    let mut order = Vec::with_capacity(function.blocks().len());
    let mut stack = vec![(Function::ENTRY, function[Function::ENTRY].exit.edges().iter())];
    while let Some((block, edges)) = stack.last_mut() {
        match edges.next_back() {
            Some(edge) if std::mem::replace(&mut seen[edge.target], true) => {}
            Some(edge) => stack.push((edge.target, function[edge.target].exit.edges().iter())),
            None => {
                order.push(*block);
                stack.pop();
            }
        }
    }
    order.reverse();
    order
}
