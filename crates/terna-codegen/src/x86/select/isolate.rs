//! Keeps an innermost loop's integers in registers, however crowded the code around it is.
//!
//! Short of registers anywhere in a long life, regalloc2 cuts it at every use, and so reloads
//! inside loops what it could have spilled around them. Copying integers on the way into a loop
//! and on the way out gives the loop short lives of its own, and leaves the long ones no hot use.

use std::cmp::Reverse;

use cranelift_entity::SecondaryMap;
use cranelift_entity::packed_option::PackedOption;
use iced_x86::Code;
use regalloc2::VReg;
use rustc_hash::FxHashMap;
use terna_ir::{Block, Function, Loop, Value};

use super::Selector;
use crate::layout::Layout;
use crate::x86::machine::{Arg, GENERAL};

/// The general registers, less a few for the values that live within one trip.
const ROOM: usize = 12;
/// How many loops back the source of a value is looked for.
const LOOKBACK: usize = 8;

/// A copy that some block will make.
#[derive(Clone)]
struct Request {
    value: Value,
    vreg: VReg,
    /// How many instructions need it. Reporting it in a trap does not count.
    uses: u32,
}

#[derive(Default)]
pub struct Isolation {
    /// Whether registers may run short at all.
    is_needed: bool,
    /// For each block, the nearest at or above it in the dominator tree that comes straight after
    /// an innermost loop.
    landings: SecondaryMap<Block, PackedOption<Block>>,
    /// The copies that a block makes for the loop after it, or from the loop before it.
    entering: SecondaryMap<Block, Vec<Request>>,
    leaving: SecondaryMap<Block, Vec<Request>>,
    /// The position of each copy in its list, which is for entering if the flag is set.
    positions: FxHashMap<(Block, bool, Value), usize>,
}

fn innermost(layout: &Layout, block: Block) -> Option<Loop> {
    layout.loops.of(block).filter(|&id| layout.loops[id].is_innermost)
}

impl Isolation {
    pub fn new(function: &Function, layout: &Layout) -> Isolation {
        let mut isolation =
            Isolation { is_needed: peak(function, layout) > ROOM, ..Isolation::default() };
        for &block in layout.order[1..].iter().filter(|_| isolation.is_needed) {
            let parent = layout.cfg.parent(block).unwrap_or(Function::ENTRY);
            let lands =
                innermost(layout, parent).is_some_and(|id| layout.loops.of(block) != Some(id));
            isolation.landings[block] =
                if lands { block.into() } else { isolation.landings[parent] };
        }
        isolation
    }
}

/// About the most integers that are live from one block into the next, taking a life to be one
/// stretch of the layout that covers each loop that it enters.
fn peak(function: &Function, layout: &Layout) -> usize {
    let mut lives: SecondaryMap<Value, (u32, u32)> = function.side_table();
    let mut nest = 0..0;
    for (&block, position) in layout.order.iter().zip(1..) {
        if !nest.contains(&position) {
            let blocks = layout.loops.of(block).map_or(1, |id| layout.loops[id].blocks.len());
            nest = position..position + blocks as u32;
        }
        for &value in function[block].params.iter().chain(&function[block].insts) {
            lives[value] = (position, position);
        }
        for value in function.uses(block) {
            let (start, end) = &mut lives[value];
            *end = if *start < nest.start { nest.end - 1 } else { position };
        }
    }
    let mut changes = vec![0; layout.order.len() + 1];
    for (value, &(start, end)) in lives.iter().filter(|(_, life)| life.0 > 0) {
        let is_integer = !function.ty(value).is_vector() && !function.ty(value).is_float();
        changes[start as usize] += i32::from(is_integer);
        changes[end as usize] -= i32::from(is_integer);
    }
    let counts = changes.iter().scan(0, |count, change| {
        *count += change;
        Some(*count)
    });
    counts.max().unwrap_or(0) as usize
}

impl Selector<'_> {
    /// The register in which a value that is no constant is defined.
    pub fn original(&mut self, value: Value) -> VReg {
        let vreg = self.notes[value].vreg.unwrap_or_else(|| self.fresh(self.class(self.ty(value))));
        *self.notes[value].vreg.insert(vreg)
    }

    /// The register that holds such a value here, for a use that `is_hot` or not.
    pub fn local(&mut self, value: Value, is_hot: bool) -> VReg {
        let (original, layout) = (self.original(value), self.layout);
        if !self.isolation.is_needed || original.class() != GENERAL || self.is_near(value) {
            return original;
        }
        if let Some(id) = innermost(layout, self.block)
            && let Some(before) = layout.cfg.parent(layout.loops[id].header)
        {
            return self.ask_for_copy(before, true, value, is_hot && !layout.is_rare(self.block));
        }
        let (home, landings) = (self.notes[value].home.expand(), &self.isolation.landings);
        let source = |landing: Block| layout.cfg.parent(landing).unwrap_or(Function::ENTRY);
        let landing = std::iter::successors(landings[self.block].expand(), |&at| {
            landings[source(at)].expand()
        })
        .take(LOOKBACK)
        .find(|&landing| layout.loops.of(source(landing)) == home);
        landing.map_or(original, |landing| self.ask_for_copy(landing, false, value, is_hot))
    }

    fn ask_for_copy(
        &mut self,
        block: Block,
        is_entering: bool,
        value: Value,
        is_hot: bool,
    ) -> VReg {
        let known = self.isolation.positions.get(&(block, is_entering, value)).copied();
        let new = known.is_none().then(|| Request { value, vreg: self.fresh(GENERAL), uses: 0 });
        let Isolation { entering, leaving, positions, .. } = &mut self.isolation;
        let copies = if is_entering { &mut entering[block] } else { &mut leaving[block] };
        let position = *positions.entry((block, is_entering, value)).or_insert(copies.len());
        copies.extend(new);
        copies[position].uses += u32::from(is_hot);
        copies[position].vreg
    }

    /// The register that passes `value` to `target`. The allocator gives a parameter one life with
    /// its arguments, so one that enters a loop is copied too.
    pub fn passed(&mut self, value: Value, target: Block) -> VReg {
        let vreg = self.owned(value);
        let enters = innermost(self.layout, target).is_some()
            && innermost(self.layout, self.block).is_none();
        let is_variable = vreg.class() == GENERAL && self.function.as_constant(value).is_none();
        if self.isolation.is_needed && enters && is_variable { self.copy(vreg) } else { vreg }
    }

    /// Copies as many of the busiest invariants as the loop after this block has room for.
    pub fn copy_into_loop(&mut self) {
        let mut copies = std::mem::take(&mut self.isolation.entering[self.block]);
        copies.sort_by_key(|copy| Reverse(copy.uses));
        let carried = self.function[self.block]
            .exit
            .uses()
            .filter(|&arg| self.class(self.ty(arg)) == GENERAL)
            .count();
        for (rank, Request { value, vreg, uses }) in copies.into_iter().enumerate() {
            let holder = self.local(value, true);
            self.aliases[vreg.vreg()] =
                if carried + rank < ROOM && uses > 0 { self.copy(holder) } else { holder };
        }
    }

    pub fn copy_out_of_loop(&mut self) {
        for Request { value, vreg, .. } in std::mem::take(&mut self.isolation.leaving[self.block]) {
            let original = self.original(value);
            self.aliases[vreg.vreg()] = self.copy(original);
        }
    }

    fn copy(&mut self, vreg: VReg) -> VReg {
        self.general(Code::Mov_r64_rm64, 8, &[Arg::Source(vreg, 8)])
    }
}
