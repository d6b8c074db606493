//! The order, predecessors and dominators of a function's reachable blocks.
//!
//! Nearly every pass makes one of these, so it is kept to a few flat vectors.

use cranelift_entity::{EntityRef, SecondaryMap};

use crate::{Block, Function};

/// A snapshot of the control-flow graph. Changing an edge outdates it.
pub struct Cfg {
    order: Vec<Block>,
    nodes: SecondaryMap<Block, CfgNode>,
    /// Every block's predecessors and children.
    lists: Vec<Block>,
}

#[derive(Clone, Copy, Default)]
struct CfgNode {
    /// The block's place in `order`, if it is reachable.
    rank: Option<u32>,
    parent: Option<Block>,
    predecessors: Run,
    children: Run,
    /// The numbers, in a preorder of the dominator tree, of the blocks that this one dominates.
    subtree: Run,
}

/// Consecutive numbers. The length is first counted, and then grows again as the run is filled.
#[derive(Clone, Copy, Default)]
struct Run {
    start: u32,
    length: u32,
}

impl Run {
    /// Empties the run, and moves it to room for its length at the end of `lists`.
    fn reserve(&mut self, lists: &mut Vec<Block>) {
        self.start = lists.len() as u32;
        lists.resize(lists.len() + std::mem::take(&mut self.length) as usize, Block::new(0));
    }

    fn push(&mut self, lists: &mut [Block], block: Block) {
        lists[(self.start + self.length) as usize] = block;
        self.length += 1;
    }

    fn of(self, lists: &[Block]) -> &[Block] {
        &lists[self.start as usize..][..self.length as usize]
    }
}

impl Cfg {
    /// Analyses `function`.
    pub fn new(function: &Function) -> Cfg {
        let order = reverse_postorder(function);
        let (mut nodes, mut lists) =
            (SecondaryMap::<Block, CfgNode>::new(), Vec::with_capacity(3 * order.len()));
        nodes.resize(function.blocks().len());
        let successors = |block: Block| function[block].exit.edges().iter().map(|edge| edge.target);
        for (rank, &block) in (0..).zip(&order) {
            nodes[block].rank = Some(rank);
            successors(block).for_each(|to| nodes[to].predecessors.length += 1);
        }
        order.iter().for_each(|&block| nodes[block].predecessors.reserve(&mut lists));
        for &block in &order {
            successors(block).for_each(|to| nodes[to].predecessors.push(&mut lists, block));
        }
        let mut cfg = Cfg { order, nodes, lists };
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
        let Cfg { order, nodes, lists } = self;
        for &block in order.iter().rev() {
            nodes[block].subtree.length += 1;
            if let CfgNode { parent: Some(parent), subtree, .. } = nodes[block] {
                nodes[parent].subtree.length += subtree.length;
                nodes[parent].children.length += 1;
            }
        }
        for &block in order.iter() {
            nodes[block].children.reserve(lists);
            let size = std::mem::replace(&mut nodes[block].subtree.length, 1);
            if let Some(parent) = nodes[block].parent {
                let above = &mut nodes[parent];
                let start = above.subtree.start + above.subtree.length;
                above.subtree.length += size;
                above.children.push(lists, block);
                nodes[block].subtree.start = start;
            }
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
        self.nodes[block].predecessors.of(&self.lists)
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
        self.nodes[block].children.of(&self.lists)
    }

    /// Whether every path to the reachable block `b` passes `a`. A block dominates itself.
    pub fn dominates(&self, a: Block, b: Block) -> bool {
        let Run { start, length } = self.nodes[a].subtree;
        (start..start + length).contains(&self.nodes[b].subtree.start)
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
    let mut seen = SecondaryMap::new();
    seen.resize(function.blocks().len());
    seen[Function::ENTRY] = true;
    let mut order = Vec::with_capacity(function.blocks().len());
    let mut stack = Vec::with_capacity(function.blocks().len());
    stack.push((Function::ENTRY, function[Function::ENTRY].exit.edges().iter()));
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
