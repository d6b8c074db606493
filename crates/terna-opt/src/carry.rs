//! Carries in a register the one element that a loop keeps updating, as in `out[j] += x`.
//!
//! The stores stay, so other loads may overlap the element. Only its own loads go, and with them
//! the wait for each store.

use cranelift_entity::SecondaryMap;
use terna_ir::{Block, Builder, Exit, Function, Kind, LoopData, Op, Replacements, Type, Value};

use crate::clean::sole;
use crate::{Context, preheader};

pub fn run(function: &mut Function, _: &mut Context<'_>) {
    let (cfg, loops) = preheader::insert(function);
    let homes = function.homes(cfg.order());
    let mut replacements = Replacements::default();
    for id in loops.iter().filter(|&id| loops[id].is_innermost) {
        let is_invariant =
            |address: Value| homes[address].expand().is_none_or(|home| !loops.contains(id, home));
        if let Some(preheader) = preheader::of(function, &cfg, loops[id].header)
            && let Some((address, ty)) =
                updated_element(function, &loops[id]).filter(|element| is_invariant(element.0))
            && let Some(first) = load_safely(function, preheader, address, ty)
        {
            function[preheader].exit.edges_mut()[0].args.push(first);
            carry(function, &loops[id].blocks, address, ty, &mut replacements);
        }
    }
    function.replace_uses(&replacements);
}

/// The address and type of all that the loop writes, if that is one element which it also reads.
fn updated_element(function: &Function, data: &LoopData) -> Option<(Value, Type)> {
    let insts = || {
        data.blocks.iter().flat_map(|&block| &function[block].insts).map(|&value| &function[value])
    };
    let written = insts().filter(|inst| inst.kind.writes_memory());
    let (address, ty) = sole(written.map(|inst| {
        (inst.kind == Kind::Store).then(|| (inst.args[0], function.ty(inst.args[1])))
    }))??;
    let is_read =
        insts().any(|inst| inst.kind == Kind::Load && (inst.args[0], inst.ty) == (address, ty));
    let is_modelled =
        data.blocks.iter().all(|&block| !matches!(function[block].exit, Exit::Opaque(..)));
    (is_read && is_modelled && !ty.is_vector()).then_some((address, ty))
}

/// Loads what is at `address` if that is within its buffer, and otherwise anything.
fn load_safely(function: &mut Function, block: Block, address: Value, ty: Type) -> Option<Value> {
    let bases = std::iter::successors(Some(address), |&inner| match function.as_pure(inner)? {
        (Op::Offset, &[base, _]) => Some(base),
        _ => None,
    });
    let buffer = bases.last().filter(|&base| function[base].kind == Kind::Buffer)?;
    let (low, high) = (function[buffer].args[1], function[buffer].args[2]);
    let mut builder = Builder { origin: function[address].origin, function, block };
    let bits =
        [address, buffer].map(|pointer| builder.typed_op(Op::Bitcast, Type::I64, &[pointer]));
    let (offset, last) =
        (builder.op(Op::Sub, &bits), builder.op_with(Op::Sub, high, ty.bytes().into()));
    let tests = [[low, offset], [offset, last]].map(|ordered| builder.op(Op::Le, &ordered));
    let choices =
        [builder.op(Op::And, &tests), address, builder.inst(Kind::Scratch, Type::PTR, &[])];
    let safe = builder.op(Op::Select, &choices);
    Some(builder.load(ty, safe))
}

/// Passes the element to every block of the loop, and uses that in place of its loads.
fn carry(
    function: &mut Function,
    blocks: &[Block],
    address: Value,
    ty: Type,
    replacements: &mut Replacements,
) {
    let mut params = SecondaryMap::new();
    blocks.iter().for_each(|&block| params[block] = Some(function.add_param(block, ty)));
    for &block in blocks {
        let mut current = params[block].expect("every block was given one");
        for &value in &function[block].insts {
            let inst = &function[value];
            match inst.kind {
                Kind::Store => current = inst.args[1],
                Kind::Load if (inst.args[0], inst.ty) == (address, ty) => {
                    replacements.insert(value, current)
                }
                _ => {}
            }
        }
        let edges = function[block].exit.edges_mut().iter_mut();
        edges.filter(|edge| params[edge.target].is_some()).for_each(|edge| edge.args.push(current));
    }
}
