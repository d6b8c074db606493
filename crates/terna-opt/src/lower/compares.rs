//! Lets an equality test share the flags of the comparison just before it.
//!
//! Once `a < b` has failed, `a == b` is the opposite of `b < a`, and one machine instruction
//! answers both. The same holds for unsigned and non-strict forms, with the operands either way.

use cranelift_entity::SecondaryMap;
use terna_ir::{Block, Cfg, Exit, Function, Kind, Op, Value};

use crate::Context;

pub fn run(function: &mut Function, _: &mut Context<'_>) {
    let cfg = Cfg::new(function);
    let mut tests = Vec::new();
    for &block in cfg.order() {
        let Some((less, low, high)) = known_order(function, &cfg, block) else { continue };
        for &value in &function[block].insts {
            if let Some((Op::Eq | Op::Ne, args)) = function.as_pure(value)
                && (args == [low, high] || args == [high, low])
            {
                tests.push((value, less, [low, high]));
            }
        }
    }
    if tests.is_empty() {
        return;
    }

    // Negating a test is free only for the users that can exchange their two sides.
    let mut other_uses = function.use_counts(cfg.order());
    for &block in cfg.order() {
        let selects = function[block].insts.iter().filter_map(|&value| function.as_pure(value));
        selects.filter(|&(op, _)| op == Op::Select).for_each(|(_, args)| other_uses[args[0]] -= 1);
        if let Exit::Branch(condition, ..) = function[block].exit {
            other_uses[condition] -= 1;
        }
    }
    let mut is_negated = SecondaryMap::new();
    for (test, less, args) in tests {
        let is_equality = function[test].kind == Kind::Pure(Op::Eq);
        if !is_equality || other_uses[test] == 0 {
            (function[test].kind, function[test].args) = (Kind::Pure(less), args[..].into());
            is_negated[test] = is_equality;
        }
    }
    for &block in cfg.order() {
        exchange_sides(function, block, &is_negated);
    }
}

/// Integers `low` and `high`, if the branch into `block` has just shown that `low` is at most
/// `high`, with the strict comparison of the same signedness.
fn known_order(function: &Function, cfg: &Cfg, block: Block) -> Option<(Op, Value, Value)> {
    let &[from] = cfg.predecessors(block) else { return None };
    let Exit::Branch(condition, edges, _) = &function[from].exit else { return None };
    let (op, &[a, b]) = function.as_pure(*condition)? else { return None };
    match (op, edges[0].target == block) {
        _ if function.ty(a).is_float() => None,
        (Op::Lt, false) => Some((Op::Lt, b, a)),
        (Op::ULt, false) => Some((Op::ULt, b, a)),
        (Op::Le, true) => Some((Op::Lt, a, b)),
        (Op::ULe, true) => Some((Op::ULt, a, b)),
        _ => None,
    }
}

fn exchange_sides(function: &mut Function, block: Block, is_negated: &SecondaryMap<Value, bool>) {
    for at in 0..function[block].insts.len() {
        let value = function[block].insts[at];
        let inst = &mut function[value];
        if inst.kind == Kind::Pure(Op::Select) && is_negated[inst.args[0]] {
            inst.args.swap(1, 2);
            inst.hint = inst.hint.opposite();
        }
    }
    if let Exit::Branch(condition, edges, hint) = &mut function[block].exit
        && is_negated[*condition]
    {
        edges.swap(0, 1);
        *hint = hint.opposite();
    }
}
