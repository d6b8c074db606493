//! Gives each loop one block that runs just before it, where passes can put code.

use terna_ir::{Block, Cfg, Edge, Exit, Function, Loops};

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
        let preheader = function.add_block();
        let args = match entries(&cfg, header).collect::<Vec<_>>()[..] {
            // One edge hands its values to the preheader's, so that they can still be seen.
            [from] => {
                let mut edges = function[from].exit.edges_mut().iter_mut();
                std::mem::take(
                    &mut edges.find(|edge| edge.target == header).expect("an entry").args,
                )
            }
            _ => (function[header].params.clone().into_iter())
                .map(|param| function.add_param(preheader, function.ty(param)))
                .collect(),
        };
        function[preheader].exit = Exit::Jump(Edge { target: header, args });
        for from in entries(&cfg, header) {
            let edges = function[from].exit.edges_mut().iter_mut();
            edges.filter(|edge| edge.target == header).for_each(|edge| edge.target = preheader);
        }
        has_changed = true;
    }
    if has_changed {
        cfg = Cfg::new(function);
    }
    let loops = Loops::new(&cfg);
    (cfg, loops)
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
