//! Moves what a loop does not change to just before it.

use terna_ir::{Block, Builder, Function, Inst, Kind, Op, Trap, Type, Value};

use crate::{Context, preheader};

pub fn run(function: &mut Function, _: &mut Context<'_>) {
    let (cfg, loops) = preheader::insert(function);
    let mut homes = function.homes(cfg.order());
    // Inner loops first, so that an instruction can go on to leave the loop around them.
    for id in loops.iter().rev() {
        let header = loops[id].header;
        let Some(preheader) = preheader::of(function, &cfg, header) else { continue };
        // A load that begins the first trip is certain to happen.
        let mut may_hoist_loads = !loops[id].blocks.iter().any(|&block| function.may_write(block));
        for &block in loops[id].blocks.iter().filter(|&&block| loops.of(block) == Some(id)) {
            may_hoist_loads &= block == header;
            let already_there = function[preheader].insts.len();
            for value in std::mem::take(&mut function[block].insts) {
                let is_inside =
                    |&arg: &Value| homes[arg].expand().is_some_and(|b| loops.contains(id, b));
                let is_invariant = !function[value].args.iter().any(is_inside);
                may_hoist_loads &= !function[value].kind.has_effect();
                let home = match function[value].kind {
                    Kind::Pure(_) if is_invariant => preheader,
                    Kind::Load if is_invariant && may_hoist_loads => preheader,
                    Kind::Index(trap) if is_invariant => {
                        let check = split_index(function, value, trap, preheader);
                        function[block].insts.push(check);
                        preheader
                    }
                    _ => block,
                };
                function[home].insts.push(value);
                homes[value] = home.into();
            }
            for &value in &function[preheader].insts[already_there..] {
                homes[value] = preheader.into();
            }
        }
    }
}

/// Makes an index a pure choice between two positions, and gives the check that must stay.
fn split_index(function: &mut Function, value: Value, trap: Trap, preheader: Block) -> Value {
    let Inst { origin, ref args, .. } = function[value];
    let (index, length) = (args[0], args[1]);
    let (position, is_inside) =
        position(&mut Builder { function, block: preheader, origin }, index, length);
    let last = function[preheader].insts.pop();
    debug_assert_eq!(last, Some(position), "the choice is made last, and moves into the loop");
    function[value] = function[position].clone();
    let check = Inst::new(Kind::Check(trap), Type::VOID, &[is_inside, index, length]);
    function.add_inst(Inst { origin, ..check })
}

/// What a [`Kind::Index`] gives, and whether it does so without a trap.
pub fn position(builder: &mut Builder<'_>, index: Value, length: Value) -> (Value, Value) {
    let from_end = builder.op(Op::Add, &[index, length]);
    let is_natural = builder.op(Op::ULt, &[index, length]);
    let is_from_end = builder.op(Op::ULt, &[from_end, length]);
    let is_inside = builder.op(Op::Or, &[is_natural, is_from_end]);
    (builder.op(Op::Select, &[is_natural, index, from_end]), is_inside)
}
