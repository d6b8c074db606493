//! Makes room for the register allocator's moves, and for what is done once before a loop.

use terna_ir::{Block, Cfg, Edge, Exit, Function, Values};

/// A copy of `function` in which each edge of a branch passes nothing and is the only one into its
/// target, and each loop is entered by one jump.
pub fn split_edges(function: &Function) -> Function {
    let mut function = function.clone();
    let cfg = Cfg::new(&function);
    for &block in cfg.order() {
        let outside = cfg.predecessors(block).iter().filter(|&&from| !cfg.dominates(block, from));
        if (2..cfg.predecessors(block).len()).contains(&outside.clone().count()) {
            join_entries(&mut function, block, outside.copied());
        }
    }
    for &block in cfg.order() {
        let mut exit = std::mem::take(&mut function[block].exit);
        if let Exit::Branch(_, edges, _) = &mut exit {
            // The blocks that join entries are new, and so have no known predecessors.
            let is_shared = |edge: &&mut Edge| cfg.predecessors(edge.target).len() != 1;
            for edge in edges.iter_mut().filter(|edge| is_shared(edge) || !edge.args.is_empty()) {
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

/// Leads the edges from `entries` to a loop's `header` through one new block.
fn join_entries(function: &mut Function, header: Block, entries: impl Iterator<Item = Block>) {
    let joint = function.add_block();
    let params = function[header].params.clone();
    let args: Values =
        params.iter().map(|&param| function.add_param(joint, function.ty(param))).collect();
    function[joint].exit = Exit::Jump(Edge { target: header, args });
    function[joint].origin = function[header].origin;
    for entry in entries {
        for edge in function[entry].exit.edges_mut().iter_mut().filter(|edge| edge.target == header)
        {
            edge.target = joint;
        }
    }
}
