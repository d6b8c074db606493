//! Appends instructions to the blocks of a function.

use smallvec::SmallVec;
use terna_expr::{Op, Type};

use crate::{Block, Edge, Exit, Function, Hint, Inst, Kind, Origin, Service, Trap, Value};

/// A cursor at the end of a block. It builds what it is told to, and simplifies nothing.
pub struct Builder<'a> {
    /// The function being built.
    pub function: &'a mut Function,
    /// The block that instructions are appended to.
    pub block: Block,
    /// The origin that they are given.
    pub origin: Origin,
}

impl<'a> Builder<'a> {
    /// A cursor at the end of `block`.
    pub fn new(function: &'a mut Function, block: Block) -> Builder<'a> {
        Builder { function, block, origin: Origin::NONE }
    }

    /// The value's type.
    pub fn ty(&self, value: Value) -> Type {
        self.function.ty(value)
    }

    /// Makes a block with parameters of these types.
    pub fn add_block(&mut self, params: impl IntoIterator<Item = Type>) -> Block {
        let block = self.function.add_block();
        for ty in params {
            self.function.add_param(block, ty);
        }
        block
    }

    /// Moves to the end of `block`, and gives its parameters.
    pub fn switch_to(&mut self, block: Block) -> Vec<Value> {
        self.block = block;
        self.function[block].params.clone()
    }

    /// An integer or boolean constant, wrapped to its type.
    pub fn int(&mut self, ty: Type, value: i64) -> Value {
        self.function.constant(ty, value as u64)
    }

    /// The float constant nearest to `value`.
    pub fn float(&mut self, ty: Type, value: f64) -> Value {
        self.function.constant(ty, ty.elem.encode_float(value))
    }

    /// Appends any instruction.
    pub fn inst(&mut self, kind: Kind, ty: Type, args: &[Value]) -> Value {
        let value =
            self.function.add_inst(Inst { origin: self.origin, ..Inst::new(kind, ty, args) });
        self.function[self.block].insts.push(value);
        value
    }

    /// Applies an operator whose operands decide its type.
    pub fn op(&mut self, op: Op, args: &[Value]) -> Value {
        let types: SmallVec<[Type; 3]> = args.iter().map(|&arg| self.ty(arg)).collect();
        let ty = op.result_type(&types).unwrap_or_else(|| panic!("{op} needs a result type"));
        self.typed_op(op, ty, args)
    }

    /// Applies a binary integer operator whose second operand is a constant.
    pub fn op_with(&mut self, op: Op, a: Value, b: i64) -> Value {
        let b = self.int(if op == Op::Offset { Type::I64 } else { self.ty(a) }, b);
        self.op(op, &[a, b])
    }

    /// Applies an operator that is told its type, such as a cast.
    pub fn typed_op(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        self.inst(Kind::Pure(op), ty, args)
    }

    /// Appends a [`Kind::Load`].
    pub fn load(&mut self, ty: Type, address: Value) -> Value {
        self.inst(Kind::Load, ty, &[address])
    }

    /// Appends a [`Kind::Store`].
    pub fn store(&mut self, address: Value, value: Value) {
        self.inst(Kind::Store, Type::VOID, &[address, value]);
    }

    /// Puts a [`Kind::Scratch`] in the entry block.
    pub fn scratch(&mut self, bytes: u16) -> Value {
        let value = self.function.add_inst(Inst::new(Kind::Scratch(bytes), Type::PTR, &[]));
        self.function[Function::ENTRY].insts.insert(0, value);
        value
    }

    /// Appends a [`Kind::Check`].
    pub fn check(&mut self, condition: Value, trap: Trap, details: &[Value]) {
        self.inst(Kind::Check(trap), Type::VOID, &[&[condition], details].concat());
    }

    /// Appends a [`Kind::Index`].
    pub fn index(&mut self, index: Value, length: Value, trap: Trap) -> Value {
        self.inst(Kind::Index(trap), Type::I64, &[index, length])
    }

    /// Appends a [`Kind::Call`].
    pub fn call(&mut self, service: Service, args: &[Value]) -> Value {
        self.inst(Kind::Call(service), service.signature().2, args)
    }

    /// Ends the block.
    pub fn exit(&mut self, exit: Exit) {
        let block = &mut self.function[self.block];
        (block.exit, block.origin) = (exit, self.origin);
    }

    /// Ends the block with an [`Exit::Jump`].
    pub fn jump(&mut self, target: Block, args: &[Value]) {
        self.exit(Exit::Jump(Edge::new(target, args)));
    }

    /// Ends the block with an [`Exit::Branch`] that has no hint.
    pub fn branch(&mut self, condition: Value, then: Edge, otherwise: Edge) {
        self.exit(Exit::Branch(condition, [then, otherwise], Hint::None));
    }

    /// Ends the block with an [`Exit::Return`].
    pub fn ret(&mut self, values: &[Value]) {
        self.exit(Exit::Return(values.into()));
    }
}
