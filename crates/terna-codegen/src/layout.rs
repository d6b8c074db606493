//! The shape of a function's control flow, as the back ends want it.

use cranelift_entity::SecondaryMap;
use terna_ir::{Block, Cfg, Exit, Function, Hint, Loops};

/// The loops of a function, the blocks that seldom run, and an order that keeps loops together.
pub struct Layout {
    pub cfg: Cfg,
    pub loops: Loops,
    /// Each block after those that dominate it, and the blocks of each loop side by side.
    pub order: Vec<Block>,
    rarities: SecondaryMap<Block, Rarity>,
}

/// How much the hints say against reaching a block.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Rarity {
    #[default]
    Common,
    Unusual,
    Unlikely,
}

impl Layout {
    pub fn new(function: &Function) -> Layout {
        let cfg = Cfg::new(function);
        let loops = Loops::new(&cfg);
        let order = keep_loops_together(&cfg, &loops);
        let mut layout = Layout { cfg, loops, order, rarities: SecondaryMap::new() };
        for &block in &layout.cfg.order()[1..] {
            let is_earlier = |&&from: &&Block| layout.cfg.rank(from) < layout.cfg.rank(block);
            let entries = layout.cfg.predecessors(block).iter().filter(is_earlier);
            let commonest = entries.map(|&from| layout.rarity_of_edge(function, from, block)).min();
            let is_reachable = function[block].exit != Exit::Unreachable;
            layout.rarities[block] = commonest.filter(|_| is_reachable).unwrap_or(Rarity::Unlikely);
        }
        layout
    }

    fn rarity_of_edge(&self, function: &Function, from: Block, to: Block) -> Rarity {
        let hint = match &function[from].exit {
            // However unlikely it is on each trip, a loop is left as often as it is entered.
            _ if self.loops.depth(to) < self.loops.depth(from) => Hint::None,
            Exit::Branch(_, [_, otherwise], hint) if otherwise.target != to => *hint,
            Exit::Branch(_, [then, _], hint) if then.target != to => hint.opposite(),
            _ => Hint::None,
        };
        self.rarities[from].max(match hint {
            Hint::Unusual => Rarity::Unusual,
            Hint::Unlikely => Rarity::Unlikely,
            _ => Rarity::Common,
        })
    }

    /// Whether every path to `block` defies a hint, so that it belongs out of line.
    #[cfg(all(target_arch = "x86_64", unix))]
    pub fn is_cold(&self, block: Block) -> bool {
        self.rarities[block] > Rarity::Common
    }

    /// Whether `block` is unlikely, and its loop is not. Its speed then hardly matters.
    pub fn is_rare(&self, block: Block) -> bool {
        let is_unlikely = |block: Block| self.rarities[block] == Rarity::Unlikely;
        is_unlikely(block)
            && !self.loops.of(block).is_some_and(|id| is_unlikely(self.loops[id].header))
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
