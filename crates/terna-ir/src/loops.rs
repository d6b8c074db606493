//! Natural loops and how they nest. A cycle with two entries is not a loop.

use std::ops::Index;

use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{PrimaryMap, SecondaryMap, entity_impl};

use crate::{Block, Cfg};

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
