//! Makes room for the register allocator's moves.

use cranelift_entity::SecondaryMap;
use terna_ir::{Block, Cfg, Edge, Exit, Function};

/// A copy of `function` in which each edge of a branch passes nothing, and is the only one into
/// its target. That gives the register allocator a place for the moves of every edge.
pub fn split_edges(function: &Function) -> Function {
    let mut function = function.clone();
    let mut entries: SecondaryMap<Block, u32> = SecondaryMap::new();
    let blocks = Cfg::new(&function).order().to_vec();
    for edge in blocks.iter().flat_map(|&block| function[block].exit.edges()) {
        entries[edge.target] += 1;
    }
    for block in blocks {
        let mut exit = std::mem::take(&mut function[block].exit);
        if let Exit::Branch(_, edges, _) = &mut exit {
            for edge in edges.iter_mut().filter(|e| entries[e.target] > 1 || !e.args.is_empty()) {
                let between = function.add_block();
                let onward = std::mem::replace(edge, Edge::new(between, &[]));
                function[between].exit = Exit::Jump(onward);
                function[between].origin = function[block].origin;
            }
        }
        function[block].exit = exit;
    }
    function
}
