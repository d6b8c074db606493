//! A function: its blocks, and the values that they define.

use std::ops::{Index, IndexMut};

use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{PrimaryMap, SecondaryMap, entity_impl};
use rustc_hash::FxHashMap;
use terna_expr::{Interval, Op, Type};

use crate::{Exit, Inst, Kind, Origin};

/// A parameter, a constant, or an instruction and its result.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Value(u32);
entity_impl!(Value, "v");

/// A run of instructions with one entry and one exit.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Block(u32);
entity_impl!(Block, "b");

/// Room for a small kernel once it is vectorised, so that its table need not grow.
const USUAL_VALUES: usize = 512;

/// The contents of a block.
#[derive(Clone, Debug, Default)]
pub struct BlockData {
    /// The values that each edge into the block supplies.
    pub params: Vec<Value>,
    /// The instructions, in order.
    pub insts: Vec<Value>,
    /// How the block ends.
    pub exit: Exit,
    /// Where the exit came from. A loop is known by that of its header.
    pub origin: Origin,
}

/// A control-flow graph in SSA form, which need not be reducible.
///
/// Nothing is ever freed: a value is deleted by leaving it out of its block, and a block by
/// making it unreachable.
#[derive(Clone, Debug)]
pub struct Function {
    /// The name, for people.
    pub name: String,
    /// The signed ranges that the front end promises for some parameters and loads.
    pub ranges: FxHashMap<Value, Interval<i64>>,
    values: PrimaryMap<Value, Inst>,
    blocks: PrimaryMap<Block, BlockData>,
    constants: FxHashMap<(Type, u64), Value>,
}

impl Function {
    /// The block that runs first. Its parameters are the function's, and no edge leads to it.
    pub const ENTRY: Block = Block(0);

    /// A function with only an empty entry block.
    pub fn new(name: impl Into<String>) -> Function {
        Function {
            name: name.into(),
            ranges: FxHashMap::default(),
            values: PrimaryMap::with_capacity(USUAL_VALUES),
            blocks: [BlockData::default()].into_iter().collect(),
            constants: FxHashMap::default(),
        }
    }

    /// The function's parameters.
    pub fn params(&self) -> &[Value] {
        &self[Function::ENTRY].params
    }

    /// Every block ever made, reachable or not.
    pub fn blocks(&self) -> impl ExactSizeIterator<Item = Block> + use<> {
        self.blocks.keys()
    }

    /// How many values were ever made.
    pub fn value_count(&self) -> usize {
        self.values.len()
    }

    /// A table that already has room for every value.
    pub fn side_table<T: Clone + Default>(&self) -> SecondaryMap<Value, T> {
        let mut table = SecondaryMap::new();
        table.resize(self.values.len());
        table
    }

    /// Makes an empty block.
    pub fn add_block(&mut self) -> Block {
        self.blocks.push(BlockData::default())
    }

    /// Gives `block` one more parameter.
    pub fn add_param(&mut self, block: Block, ty: Type) -> Value {
        let param = self.add_inst(Inst::new(Kind::Param, ty, &[]));
        self[block].params.push(param);
        param
    }

    /// Makes an instruction that is not yet in any block.
    pub fn add_inst(&mut self, inst: Inst) -> Value {
        self.values.push(inst)
    }

    /// The value with the low bits of `bits` in every lane.
    pub fn constant(&mut self, ty: Type, bits: u64) -> Value {
        let bits = bits & ty.elem.mask();
        let add = || self.values.push(Inst::new(Kind::Constant(bits), ty, &[]));
        *self.constants.entry((ty, bits)).or_insert_with(add)
    }

    /// The value's type.
    pub fn ty(&self, value: Value) -> Type {
        self[value].ty
    }

    /// The bits in every lane of a constant.
    pub fn as_constant(&self, value: Value) -> Option<u64> {
        if let Kind::Constant(bits) = self[value].kind { Some(bits) } else { None }
    }

    /// The operator and operands of a pure instruction.
    pub fn as_pure(&self, value: Value) -> Option<(Op, &[Value])> {
        if let Kind::Pure(op) = self[value].kind { Some((op, &self[value].args)) } else { None }
    }

    /// An integer as a value, if it is not constant, plus a constant.
    pub fn split(&self, mut value: Value) -> (Option<Value>, u64) {
        let (constant, mut total) = (|value| self.as_constant(value), 0u64);
        loop {
            let (rest, bits) = match (constant(value), self.as_pure(value)) {
                (Some(bits), _) => return (None, total.wrapping_add(bits)),
                (_, Some((Op::Add, &[a, b] | &[b, a]))) if let Some(bits) = constant(b) => {
                    (a, bits)
                }
                (_, Some((Op::Sub, &[a, b]))) if let Some(bits) = constant(b) => {
                    (a, bits.wrapping_neg())
                }
                _ => return (Some(value), total),
            };
            (value, total) = (rest, total.wrapping_add(bits));
        }
    }

    /// `to - from`, if they are the same integer plus different constants.
    pub fn distance(&self, from: Value, to: Value) -> Option<i64> {
        let ((from_base, from_offset), (to_base, to_offset)) = (self.split(from), self.split(to));
        let difference = to_offset.wrapping_sub(from_offset);
        (from_base == to_base).then(|| self.ty(from).elem.signed(difference))
    }

    /// Whether running `block` may change what a load reads.
    pub fn may_write(&self, block: Block) -> bool {
        matches!(self[block].exit, Exit::Opaque(..))
            || self[block].insts.iter().any(|&inst| self[inst].kind.writes_memory())
    }

    /// Moves the instructions and the exit of `next` to the end of `block`.
    pub fn append_block(&mut self, block: Block, next: Block) {
        let BlockData { insts, exit, origin, .. } = std::mem::take(&mut self[next]);
        let block = &mut self[block];
        block.insts.extend(insts);
        (block.exit, block.origin) = (exit, origin);
    }

    /// Makes every use of a replaced value a use of its replacement.
    pub fn replace_uses(&mut self, replacements: &Replacements) {
        self.blocks().for_each(|block| self.replace_uses_in(block, replacements));
    }

    /// The same, in one block.
    pub fn replace_uses_in(&mut self, block: Block, replacements: &Replacements) {
        let block = &mut self.blocks[block];
        for &inst in &block.insts {
            self.values[inst].args.iter_mut().for_each(|arg| *arg = replacements.resolve(*arg));
        }
        block.exit.uses_mut().for_each(|arg| *arg = replacements.resolve(*arg));
    }

    /// How often each value is used in `blocks`.
    pub fn use_counts(&self, blocks: &[Block]) -> SecondaryMap<Value, u32> {
        let mut counts = self.side_table();
        blocks.iter().flat_map(|&block| self.uses(block)).for_each(|value| counts[value] += 1);
        counts
    }

    /// Every use of a value in `block`.
    pub fn uses(&self, block: Block) -> impl Iterator<Item = Value> {
        let operands = self[block].insts.iter().flat_map(|&inst| &self[inst].args);
        operands.copied().chain(self[block].exit.uses())
    }

    /// The block that defines each value of `blocks`. Constants have none.
    pub fn homes(&self, blocks: &[Block]) -> SecondaryMap<Value, PackedOption<Block>> {
        let mut homes = self.side_table();
        for &block in blocks {
            for &value in self[block].params.iter().chain(&self[block].insts) {
                homes[value] = block.into();
            }
        }
        homes
    }
}

macro_rules! index_by {
    ($key:ty, $field:ident, $output:ty) => {
        impl Index<$key> for Function {
            type Output = $output;

            fn index(&self, key: $key) -> &$output {
                &self.$field[key]
            }
        }

        impl IndexMut<$key> for Function {
            fn index_mut(&mut self, key: $key) -> &mut $output {
                &mut self.$field[key]
            }
        }
    };
}
index_by!(Value, values, Inst);
index_by!(Block, blocks, BlockData);

/// Values that stand for others, gathered by a pass for one [`Function::replace_uses`].
#[derive(Clone, Debug, Default)]
pub struct Replacements(SecondaryMap<Value, PackedOption<Value>>);

impl Replacements {
    /// Lets `new` stand for `old`.
    pub fn insert(&mut self, old: Value, new: Value) {
        let new = self.resolve(new);
        debug_assert_ne!(old, new, "a value cannot replace itself");
        self.0[old] = new.into();
    }

    /// What finally stands for `value`.
    pub fn resolve(&self, mut value: Value) -> Value {
        while let Some(next) = self.0[value].expand() {
            value = next;
        }
        value
    }
}
