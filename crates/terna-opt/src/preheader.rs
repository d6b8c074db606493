//! Gives each loop one block that runs just before it, where passes can put code.

use terna_ir::{Block, Cfg, Edge, Exit, Function, Loops, Values};

use crate::clean::sole;

/// Makes the missing preheaders, and gives the control-flow graph and its loops after that.
pub fn insert(function: &mut Function) -> (Cfg, Loops) {
    let mut cfg = Cfg::new(function);
    let mut has_changed = false;
    for &header in cfg.order() {
        let is_loop = cfg.predecessors(header).iter().any(|&from| cfg.dominates(header, from));
        // Only its front end knows where an opaque exit may lead.
        let is_opaque = |from: Block| matches!(function[from].exit, Exit::Opaque(..));
        if !is_loop || of(function, &cfg, header).is_some() || entries(&cfg, header).any(is_opaque)
        {
            continue;
        }
        add(function, header, &entries(&cfg, header).collect::<Vec<_>>());
        has_changed = true;
    }
    if has_changed {
        cfg = Cfg::new(function);
    }
    let loops = Loops::new(&cfg);
    (cfg, loops)
}

fn add(function: &mut Function, header: Block, entries: &[Block]) {
    let preheader = function.add_block();
    let (mut args, mut differs) = (Values::new(), Vec::new());
    for index in 0..function[header].params.len() {
        let edges = entries.iter().flat_map(|&from| function[from].exit.edges());
        // A value that every entry passes goes straight to the header, where it can still be seen.
        let common = sole(edges.filter(|edge| edge.target == header).map(|edge| edge.args[index]));
        differs.push(common.is_none());
        let ty = function.ty(function[header].params[index]);
        args.push(common.unwrap_or_else(|| function.add_param(preheader, ty)));
    }
    for &from in entries {
        for edge in function[from].exit.edges_mut().iter_mut().filter(|edge| edge.target == header)
        {
            let mut differs = differs.iter();
            edge.args.retain(|_| differs.next() == Some(&true));
            edge.target = preheader;
        }
    }
    function[preheader].exit = Exit::Jump(Edge { target: header, args });
}

/// The one block that leads into the loop at `header`, if it leads nowhere else.
pub fn of(function: &Function, cfg: &Cfg, header: Block) -> Option<Block> {
    let mut entries = entries(cfg, header);
    entries
        .next()
        .filter(|&from| entries.next().is_none() && matches!(function[from].exit, Exit::Jump(_)))
}

fn entries(cfg: &Cfg, header: Block) -> impl Iterator<Item = Block> {
    cfg.predecessors(header).iter().copied().filter(move |&from| !cfg.dominates(header, from))
}
