//! Turns a branch around a little arithmetic into selects.

use cranelift_entity::SecondaryMap;
use terna_ir::{Block, Builder, Cfg, Edge, Exit, Function, Hint, Kind, Op, Replacements, Values};

use crate::Context;

/// The most instructions, the selects among them, that are better run than branched around.
const BUDGET: usize = 8;

pub fn run(function: &mut Function, _: &mut Context<'_>) {
    let cfg = Cfg::new(function);
    let mut entries = SecondaryMap::new();
    cfg.order().iter().for_each(|&block| entries[block] = cfg.predecessors(block).len());
    let mut replacements = Replacements::default();
    // Later blocks first, so that an inner `if` is one block by the time the outer is met.
    for &block in cfg.order().iter().rev() {
        let Some(join) = convert(function, block, &entries) else { continue };
        entries[join.target] -= 1;
        if entries[join.target] == 1 && !cfg.is_cycle_entry(join.target) {
            for (&param, &arg) in function[join.target].params.iter().zip(&join.args) {
                replacements.insert(param, arg);
            }
            function.append_block(block, join.target);
        }
    }
    function.replace_uses(&replacements);
}

/// Replaces the branch that ends `block` by a jump, and gives the jump's edge.
fn convert(
    function: &mut Function,
    block: Block,
    entries: &SecondaryMap<Block, usize>,
) -> Option<Edge> {
    let Exit::Branch(condition, ref edges, hint) = function[block].exit else { return None };
    let budget = match hint {
        Hint::Likely | Hint::Unlikely | Hint::Predictable => return None,
        Hint::Unpredictable => 4 * BUDGET,
        _ => BUDGET,
    };
    let [(then_arm, then), (else_arm, otherwise)] = edges.each_ref().map(|edge| {
        let arm = &function[edge.target];
        match &arm.exit {
            Exit::Jump(onward) if entries[edge.target] == 1 && arm.params.is_empty() => {
                (Some(edge.target), onward.clone())
            }
            _ => (None, edge.clone()),
        }
    });
    let arms = then_arm.into_iter().chain(else_arm);
    let work: Values =
        arms.flat_map(|arm| &function[arm].insts).copied().take(budget + 1).collect();
    let pairs = || then.args.iter().copied().zip(otherwise.args.iter().copied());
    if then.target != otherwise.target
        || work.len() + pairs().filter(|(a, b)| a != b).count() > budget
        || !work.iter().all(|&value| matches!(function[value].kind, Kind::Pure(op) if is_cheap(op)))
        || pairs().any(|(a, b)| a != b && function.ty(a).bits() == 0)
    {
        return None;
    }
    function[block].insts.extend(work);
    let mut builder = Builder { origin: function[block].origin, function, block };
    let choose = |(a, b)| {
        if a == b {
            return a;
        }
        let select = builder.op(Op::Select, &[condition, a, b]);
        builder.function[select].hint = hint;
        select
    };
    let join = Edge { target: then.target, args: pairs().map(choose).collect() };
    function[block].exit = Exit::Jump(join.clone());
    Some(join)
}

fn is_cheap(op: Op) -> bool {
    use Op::*;
    !matches!(op, Div | Mod | Quot | Rem | UDiv | UMod | Sqrt | Math(_))
}
