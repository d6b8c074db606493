//! Tidies the control-flow graph, and removes what nothing uses.

use cranelift_entity::SecondaryMap;
use terna_ir::{Block, Cfg, Edge, Exit, Function, Inst, Kind, Replacements, Value};

use crate::Context;

pub fn run(function: &mut Function, _: &mut Context<'_>) {
    tidy(function);
}

/// Shortens paths, joins blocks and removes dead code, until there is no more to do.
pub fn tidy(function: &mut Function) {
    loop {
        let cfg = Cfg::new(function);
        let is_reshaped = shorten_edges(function, &cfg);
        let cfg = if is_reshaped { Cfg::new(function) } else { cfg };
        let lost_params = remove_redundant_params(function, &cfg);
        remove_unused(function, cfg.order());
        if !(join_blocks(function, &cfg) | is_reshaped | lost_params) {
            return;
        }
    }
}

/// Removes the instructions and parameters on which no effect or exit depends.
pub fn remove_dead_code(function: &mut Function) {
    let cfg = Cfg::new(function);
    remove_unused(function, cfg.order());
}

fn remove_unused(function: &mut Function, blocks: &[Block]) {
    let inputs = Inputs::new(function, blocks);
    let mut is_live = function.side_table();
    let mut pending = Vec::with_capacity(function.value_count());
    pending.extend(function.params());
    for &block in blocks {
        pending.extend(function[block].insts.iter().filter(|&&v| function[v].kind.has_effect()));
        pending.extend(function[block].exit.parts().0);
    }
    while let Some(value) = pending.pop() {
        match &function[value] {
            _ if std::mem::replace(&mut is_live[value], true) => {}
            Inst { kind: Kind::Param, .. } => pending.extend(inputs.of(value)),
            Inst { args, .. } => args.iter().for_each(|&arg| pending.push(arg)),
        }
    }
    for &block in blocks {
        function[block].insts.retain(|&value| is_live[value]);
    }
    if blocks.iter().any(|&block| function[block].params.iter().any(|&param| !is_live[param])) {
        retain_params(function, blocks, |param| is_live[param]);
    }
}

/// Replaces each parameter that only ever receives one other value by that value.
fn remove_redundant_params(function: &mut Function, cfg: &Cfg) -> bool {
    let inputs = Inputs::new(function, cfg.order());
    let mut replacements = Replacements::default();
    let (mut has_found_any, mut has_found_more) = (false, true);
    while std::mem::take(&mut has_found_more) {
        for &param in cfg.order().iter().flat_map(|&block| &function[block].params) {
            let others = inputs.of(param).map(|input| replacements.resolve(input));
            if replacements.resolve(param) == param
                && let Some(value) = sole(others.filter(|&input| input != param))
            {
                replacements.insert(param, value);
                (has_found_any, has_found_more) = (true, true);
            }
        }
    }
    if has_found_any {
        retain_params(function, cfg.order(), |param| replacements.resolve(param) == param);
        function.replace_uses(&replacements);
    }
    has_found_any
}

/// The value that all of `values` are, if there is one.
pub fn sole<T: PartialEq>(mut values: impl Iterator<Item = T>) -> Option<T> {
    values.next().filter(|first| values.all(|other| other == *first))
}

fn retain_params(function: &mut Function, blocks: &[Block], keep: impl Fn(Value) -> bool) {
    for &block in blocks {
        let mut exit = std::mem::take(&mut function[block].exit);
        for edge in exit.edges_mut() {
            let mut params = function[edge.target].params.iter();
            edge.args.retain(|_| params.next().is_some_and(|&param| keep(param)));
        }
        function[block].exit = exit;
    }
    for &block in blocks {
        function[block].params.retain(|&param| keep(param));
    }
}

/// The values that edges pass to each parameter, as linked lists in one vector.
struct Inputs {
    heads: SecondaryMap<Value, Option<u32>>,
    links: Vec<(Value, Option<u32>)>,
}

impl Inputs {
    fn new(function: &Function, blocks: &[Block]) -> Inputs {
        let mut heads = function.side_table();
        let mut links = Vec::new();
        for edge in blocks.iter().flat_map(|&block| function[block].exit.edges()) {
            for (&param, &arg) in function[edge.target].params.iter().zip(&edge.args) {
                let next: &mut Option<u32> = &mut heads[param];
                links.push((arg, next.replace(links.len() as u32)));
            }
        }
        Inputs { heads, links }
    }

    fn of(&self, param: Value) -> impl Iterator<Item = Value> {
        let link = |index: Option<u32>| index.map(|index| self.links[index as usize]);
        std::iter::successors(link(self.heads[param]), move |last| link(last.1)).map(|link| link.0)
    }
}

/// Sends edges past blocks that would only pass them on, and folds branches that have no choice.
fn shorten_edges(function: &mut Function, cfg: &Cfg) -> bool {
    let uses = function.use_counts(cfg.order());
    let mut is_passage = SecondaryMap::with_capacity(function.blocks().len());
    let mut has_changed = false;
    // Later blocks first, so that each edge needs to take only one step.
    for &block in cfg.order().iter().rev() {
        let mut exit = std::mem::take(&mut function[block].exit);
        let data = &function[block];
        is_passage[block] = data.insts.is_empty()
            && !cfg.is_cycle_entry(block)
            && data
                .params
                .iter()
                .all(|&p| exit.uses().filter(|&v| v == p).count() as u32 == uses[p]);
        if !matches!(exit, Exit::Opaque(..)) {
            for edge in exit.edges_mut().iter_mut().filter(|edge| is_passage[edge.target]) {
                if let Some(onward) = pass_through(function, edge) {
                    (*edge, has_changed) = (onward, true);
                }
            }
        }
        if let Exit::Branch(condition, edges, _) = &exit
            && let Some(edge) = certain_edge(function, *condition, edges)
        {
            (exit, has_changed) = (Exit::Jump(edge.clone()), true);
        }
        function[block].exit = exit;
    }
    has_changed
}

/// Where `edge` goes after its empty target, if that is certain.
fn pass_through(function: &Function, edge: &Edge) -> Option<Edge> {
    let passage = &function[edge.target];
    let outside = |value: Value| match passage.params.iter().position(|&param| param == value) {
        Some(index) => edge.args[index],
        None => value,
    };
    let onward = match &passage.exit {
        Exit::Jump(onward) => onward,
        Exit::Branch(condition, edges, _) => certain_edge(function, outside(*condition), edges)?,
        _ => return None,
    };
    Some(Edge { target: onward.target, args: onward.args.iter().copied().map(outside).collect() })
}

fn certain_edge<'a>(
    function: &Function,
    condition: Value,
    edges: &'a [Edge; 2],
) -> Option<&'a Edge> {
    match function[condition].kind {
        Kind::Constant(bits) => Some(&edges[usize::from(bits == 0)]),
        _ => (edges[0] == edges[1]).then_some(&edges[0]),
    }
}

/// Appends to a block each one that only its jump leads to.
fn join_blocks(function: &mut Function, cfg: &Cfg) -> bool {
    let mut has_changed = false;
    for &block in cfg.order() {
        // The header of an endless loop is empty, but its origin is the loop's.
        if function[block].insts.is_empty() && cfg.is_cycle_entry(block) {
            continue;
        }
        while let Exit::Jump(Edge { target, args }) = &function[block].exit
            && args.is_empty()
            && cfg.predecessors(*target).len() == 1
        {
            function.append_block(block, *target);
            has_changed = true;
        }
    }
    has_changed
}
