//! Natural loops and how they nest. A cycle with two entries is not a loop.

use std::ops::Index;

use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{PrimaryMap, SecondaryMap, entity_impl};

use rustc_hash::FxHashSet;

use crate::{Block, Cfg, Exit, Function, Hint};

/// A loop in [`Loops`].
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Loop(u32);
entity_impl!(Loop, "loop");

/// The shape of one loop.
#[derive(Clone, Debug)]
pub struct LoopData {
    /// The block that begins each trip, and dominates the rest.
    pub header: Block,
    /// All its blocks, those of inner loops too, in reverse postorder.
    pub blocks: Vec<Block>,
    /// The nearest loop around it.
    pub parent: Option<Loop>,
    /// How many loops its header is in: 1 for an outermost loop.
    pub depth: u32,
    /// Whether it has no inner loop.
    pub is_innermost: bool,
}

/// The loops of a function.
pub struct Loops {
    loops: PrimaryMap<Loop, LoopData>,
    innermost: SecondaryMap<Block, PackedOption<Loop>>,
}

impl Loops {
    /// Finds the loops of `cfg`.
    pub fn new(cfg: &Cfg) -> Loops {
        let mut loops: PrimaryMap<Loop, LoopData> = PrimaryMap::new();
        let mut innermost: SecondaryMap<Block, PackedOption<Loop>> = SecondaryMap::new();
        // Outer headers come first, so an inner loop overwrites the claim of those around it.
        for &header in cfg.order() {
            let mut pending: Vec<Block> = cfg.predecessors(header).to_vec();
            pending.retain(|&latch| cfg.dominates(header, latch));
            if pending.is_empty() {
                continue;
            }
            let (id, parent) = (loops.next_key(), innermost[header].expand());
            innermost[header] = id.into();
            let mut blocks = vec![header];
            while let Some(block) = pending.pop() {
                if innermost[block].expand() != Some(id) {
                    innermost[block] = id.into();
                    blocks.push(block);
                    pending.extend(cfg.predecessors(block));
                }
            }
            blocks.sort_unstable_by_key(|&block| cfg.rank(block));
            let depth = parent.map_or(1, |parent| loops[parent].depth + 1);
            if let Some(parent) = parent {
                loops[parent].is_innermost = false;
            }
            loops.push(LoopData { header, blocks, parent, depth, is_innermost: true });
        }
        Loops { loops, innermost }
    }

    /// Every loop, each before those inside it.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = Loop> + use<> {
        self.loops.keys()
    }

    /// The loops that have no others inside them, leaving aside those on unlikely paths.
    ///
    /// A loop is on one if every trip of the loop around it that comes to it goes against a hint.
    pub fn usual_innermost(&self, function: &Function, cfg: &Cfg) -> Vec<Loop> {
        let mut is_rare: SecondaryMap<Block, bool> = SecondaryMap::new();
        for &block in &cfg.order()[1..] {
            let is_rare_edge = |from: Block| match &function[from].exit {
                _ if self.of(from).is_none() => false,
                Exit::Branch(_, [usual, _], Hint::Likely)
                | Exit::Branch(_, [_, usual], Hint::Unlikely) => {
                    is_rare[from]
                        || usual.target != block
                            && self.of(from).is_some_and(|id| self.contains(id, block))
                }
                _ => is_rare[from],
            };
            let mut entries =
                cfg.predecessors(block).iter().filter(|&&from| cfg.rank(from) < cfg.rank(block));
            is_rare[block] = entries.all(|&from| is_rare_edge(from));
        }
        let usual = || self.iter().filter(|&id| !is_rare[self[id].header]);
        let parents: FxHashSet<Loop> = usual().filter_map(|id| self[id].parent).collect();
        usual().filter(|id| !parents.contains(id)).collect()
    }

    /// The innermost loop that `block` is in.
    pub fn of(&self, block: Block) -> Option<Loop> {
        self.innermost[block].expand()
    }

    /// How many loops `block` is in.
    pub fn depth(&self, block: Block) -> u32 {
        self.of(block).map_or(0, |id| self[id].depth)
    }

    /// Whether `block` is in the loop `id` or one inside it.
    pub fn contains(&self, id: Loop, block: Block) -> bool {
        std::iter::successors(self.of(block), |&inner| self[inner].parent).any(|outer| outer == id)
    }
}

impl Index<Loop> for Loops {
    type Output = LoopData;

    fn index(&self, id: Loop) -> &LoopData {
        &self.loops[id]
    }
}
