//! The shape of a function's control flow, as the back ends want it.

use cranelift_entity::SecondaryMap;
use terna_ir::{Block, Cfg, Exit, Function, Hint, Loop, Loops};

/// The loops of a function, the blocks that seldom run, and an order that keeps loops together.
pub struct Layout {
    pub cfg: Cfg,
    pub loops: Loops,
    /// Each block after those that dominate it, and the blocks of each loop side by side.
    pub order: Vec<Block>,
    is_cold: SecondaryMap<Block, bool>,
}

impl Layout {
    pub fn new(function: &Function) -> Layout {
        let cfg = Cfg::new(function);
        let loops = Loops::new(&cfg);
        let order = keep_loops_together(&cfg, &loops);
        let mut layout = Layout { cfg, loops, order, is_cold: SecondaryMap::new() };
        for &block in &layout.cfg.order()[1..] {
            let is_earlier = |&&from: &&Block| layout.cfg.rank(from) < layout.cfg.rank(block);
            let mut entries = layout.cfg.predecessors(block).iter().filter(is_earlier);
            layout.is_cold[block] = function[block].exit == Exit::Unreachable
                || entries.all(|&from| layout.is_cold_edge(function, from, block));
        }
        layout
    }

    fn is_cold_edge(&self, function: &Function, from: Block, to: Block) -> bool {
        let is_unlikely = match &function[from].exit {
            Exit::Branch(_, [edge, _], Hint::Unlikely) => edge.target == to,
            Exit::Branch(_, [_, edge], Hint::Likely) => edge.target == to,
            _ => false,
        };
        // However unlikely it is on each trip, a loop is left as often as it is entered.
        self.is_cold[from] || is_unlikely && self.loops.depth(to) >= self.loops.depth(from)
    }

    /// Whether every path to `block` defies a hint.
    pub fn is_cold(&self, block: Block) -> bool {
        self.is_cold[block]
    }

    /// Whether `block` is cold although its loop is not.
    pub fn is_rare(&self, block: Block) -> bool {
        let in_cold_loop =
            self.loops.of(block).is_some_and(|id| self.is_cold[self.loops[id].header]);
        self.is_cold[block] && !in_cold_loop
    }

    /// A block that runs before the loop `id`, and no more often than the code around it.
    pub fn preheader(&self, id: Loop) -> Option<Block> {
        let before = self.cfg.parent(self.loops[id].header)?;
        (self.loops.of(before) == self.loops[id].parent).then_some(before)
    }
}

fn keep_loops_together(cfg: &Cfg, loops: &Loops) -> Vec<Block> {
    let mut order = Vec::with_capacity(cfg.order().len());
    let mut open = vec![(None, cfg.order().iter())];
    while let Some((current, blocks)) = open.last_mut() {
        let Some(&block) = blocks.next() else {
            open.pop();
            continue;
        };
        match loops.of(block) {
            home if home == *current => order.push(block),
            Some(inner) if loops[inner].header == block && loops[inner].parent == *current => {
                open.push((Some(inner), loops[inner].blocks.iter()));
            }
            _ => {}
        }
    }
    order
}
