//! One trip of a loop, as the passes on scalar loops look into it and copy it.

use cranelift_entity::SecondaryMap;
use cranelift_entity::packed_option::PackedOption;
use rustc_hash::FxHashMap;
use terna_ir::{Block, Builder, Edge, Function, Inst, Kind, Loop, Loops, Value, Values};

use crate::hoist::position;

pub struct Trip<'a> {
    pub loops: &'a Loops,
    pub id: Loop,
    pub homes: &'a SecondaryMap<Value, PackedOption<Block>>,
}

impl Trip<'_> {
    pub fn blocks(&self) -> &[Block] {
        &self.loops[self.id].blocks
    }

    pub fn defines(&self, value: Value) -> bool {
        self.homes[value].expand().is_some_and(|home| self.loops.contains(self.id, home))
    }

    /// What each way round the loop passes to a parameter of its header.
    pub fn next(&self, function: &Function, param: Value) -> Option<impl Iterator<Item = Value>> {
        let header = self.blocks()[0];
        let index = function[header].params.iter().position(|&other| other == param)?;
        let edges = self.blocks().iter().flat_map(|&block| function[block].exit.edges());
        Some(edges.filter(move |edge| edge.target == header).map(move |edge| edge.args[index]))
    }

    /// Computes in the preheader what a value will be on the first trip. It must be made from the
    /// header's parameters by pure instructions and indices.
    pub fn on_entry(&self, builder: &mut Builder<'_>, value: Value) -> Value {
        if !self.defines(value) {
            return value;
        }
        let params = &builder.function[self.blocks()[0]].params;
        if let Some(index) = params.iter().position(|&param| param == value) {
            return builder.function[builder.block].exit.edges()[0].args[index];
        }
        let Inst { kind, ty, args, .. } = builder.function[value].clone();
        let args: Values = args.iter().map(|&arg| self.on_entry(builder, arg)).collect();
        match kind {
            Kind::Index(_) => position(builder, args[0], args[1]).0,
            _ => builder.inst(kind, ty, &args),
        }
    }
}

/// Copies a loop's blocks, and gives each one's copy. The back edges lead to `next`, if there is one.
pub fn copy(
    function: &mut Function,
    blocks: &[Block],
    next: Option<Block>,
) -> FxHashMap<Block, Block> {
    let copies: FxHashMap<Block, Block> =
        blocks.iter().map(|&b| (b, function.add_block())).collect();
    let mut values: FxHashMap<Value, Value> = FxHashMap::default();
    for &block in blocks {
        let mut data = function[block].clone();
        for value in data.params.iter_mut().chain(&mut data.insts) {
            let mut inst = function[*value].clone();
            inst.args.iter_mut().for_each(|arg| *arg = *values.get(arg).unwrap_or(arg));
            let copy = function.add_inst(inst);
            if let Some(&range) = function.ranges.get(value) {
                function.ranges.insert(copy, range);
            }
            values.insert(std::mem::replace(value, copy), copy);
        }
        data.exit.uses_mut().for_each(|value| *value = *values.get(value).unwrap_or(value));
        for Edge { target, .. } in data.exit.edges_mut() {
            let onward = next.filter(|_| *target == blocks[0]);
            *target = onward.unwrap_or(*copies.get(target).unwrap_or(target));
        }
        function[copies[&block]] = data;
    }
    copies
}
