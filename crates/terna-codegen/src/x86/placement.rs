//! Orders blocks in memory, once it is known which of them need any instructions.

use std::ops::Range;

use regalloc2::{Block, Output};

use super::machine::{Machine, Opcode};

pub struct Placement {
    /// The blocks that have code: the hot ones, then the cold.
    pub order: Vec<usize>,
    /// For each block, the first one with code that control reaches from it.
    pub destinations: Vec<usize>,
    /// The ranges of `order` that the innermost loops fill.
    pub inner_loops: Vec<Range<usize>>,
}

impl Placement {
    pub fn new(machine: &Machine, allocation: &Output) -> Placement {
        let destinations = thread_jumps(machine, allocation);
        let mut order: Vec<usize> = (0..machine.blocks.len()).collect();
        order.retain(|&block| destinations[block] == block);
        order.sort_by_key(|&block| machine.blocks[block].is_cold);
        let mut placement = Placement { order, destinations, inner_loops: Vec::new() };

        let key = |block: usize| (machine.blocks[block].is_cold, block);
        let span = |blocks: &Range<usize>| {
            let is_cold = machine.blocks[blocks.start].is_cold;
            let find = |block| placement.order.partition_point(|&at| key(at) < (is_cold, block));
            find(blocks.start)..find(blocks.end)
        };
        let spans: Vec<_> = machine.loops.iter().map(|each| span(&each.blocks)).collect();
        // Only innermost loops turn, so the spans stay where they are.
        for (each, span) in machine.loops.iter().zip(spans) {
            if each.is_innermost && !span.is_empty() {
                placement.rotate(machine, &each.blocks, span.clone());
                placement.inner_loops.push(span);
            }
        }
        placement.inner_loops.sort_by_key(|span| span.start);
        placement
    }

    /// Turns a loop that ends with a jump to its top so that it ends with a test that may leave
    /// it. A trip then takes one jump, and not a jump and a test.
    fn rotate(&mut self, machine: &Machine, blocks: &Range<usize>, span: Range<usize>) {
        let order = &mut self.order[span];
        let successors = |block: usize| {
            machine.blocks[block].successors.iter().map(|next| self.destinations[next.index()])
        };
        if !successors(order[order.len() - 1]).eq([order[0]]) {
            return;
        }
        let may_leave = |&block: &usize| successors(block).any(|next| !blocks.contains(&next));
        if let Some(last) = order.iter().position(may_leave) {
            order.rotate_left(last + 1);
        }
    }
}

/// Sends each block that only jumps on to where that leads.
fn thread_jumps(machine: &Machine, allocation: &Output) -> Vec<usize> {
    let onward = |number: usize| {
        let block = &machine.blocks[number];
        let only_jumps = machine.insts[block.insts.first().index()].opcode == Opcode::Jump
            && allocation.block_insts_and_edits(machine, Block::new(number)).count() == 1;
        only_jumps.then(|| block.successors[0].index())
    };
    let mut destinations: Vec<usize> = (0..machine.blocks.len()).collect();
    for block in (0..machine.blocks.len()).rev() {
        match onward(block) {
            Some(next) if next > block => destinations[block] = destinations[next],
            // A jump back to a block that only jumps stays, since the two may form a cycle.
            Some(next) if onward(next).is_none() => destinations[block] = next,
            _ => {}
        }
    }
    destinations
}
