//! Blocks, control flow, calls and memory, in Cranelift's IR.

use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{F32, F64, I64};
use cranelift_codegen::ir::{self, AbiParam, BlockArg, InstBuilder, MemFlagsData, Signature};
use cranelift_codegen::isa::CallConv;
use cranelift_entity::SecondaryMap;
use cranelift_entity::packed_option::PackedOption;
use smallvec::SmallVec;
use terna_ir::{
    Block, Edge, Elem, Exit, Flags, Function, Inst, Kind, Op, Target, Trap, Type, Value,
};

use crate::Error;
use crate::code::Ending;
use crate::layout::Layout;
use crate::patterns::{check_types, constant_lanes, fits_register, lane_bytes, unsupported};
use crate::runtime::{math_address, service_address};

/// For accesses that may be unaligned and cannot fault.
pub const ACCESS: MemFlagsData = MemFlagsData::new().with_notrap();

pub struct Translator<'a> {
    pub function: &'a Function,
    pub target: &'a Target,
    pub cursor: FuncCursor<'a>,
    convention: CallConv,
    values: SecondaryMap<Value, PackedOption<ir::Value>>,
    blocks: SecondaryMap<Block, PackedOption<ir::Block>>,
    /// Where the results go.
    results: ir::Value,
    endings: Vec<Ending>,
}

/// The type that holds `ty`. A boolean is a byte of 0 or 1, and a vector fills a register.
pub fn held(ty: Type) -> ir::Type {
    let lane = match ty.elem {
        Elem::Float(32) => F32,
        Elem::Float(_) => F64,
        _ => ir::Type::int_with_byte_size(ty.lane().bytes() as u16).unwrap_or(I64),
    };
    if ty.is_vector() { lane.by(16 / lane.bytes()).unwrap_or(lane) } else { lane }
}

fn signature(convention: CallConv, takes: &[ir::Type], gives: Option<ir::Type>) -> Signature {
    let mut signature = Signature::new(convention);
    signature.params.extend(takes.iter().copied().map(AbiParam::new));
    signature.returns.extend(gives.map(AbiParam::new));
    signature
}

pub fn translate(
    function: &Function,
    target: &Target,
    convention: CallConv,
) -> Result<(ir::Function, Vec<Ending>), Error> {
    let layout = Layout::new(function);
    check_types(function, &layout.order, target)?;
    let mut translated = ir::Function::new();
    translated.signature = signature(convention, &[I64, I64], Some(I64));
    let mut cursor = FuncCursor::new(&mut translated);
    let entry = cursor.func.dfg.make_block();
    let [arguments, results] = [(); 2].map(|()| cursor.func.dfg.append_block_param(entry, I64));
    cursor.insert_block(entry);
    let mut translator = Translator {
        function,
        target,
        cursor,
        convention,
        values: function.side_table(),
        blocks: SecondaryMap::new(),
        results,
        endings: Vec::new(),
    };
    for (position, &param) in function.params().iter().enumerate() {
        let loaded = translator.cursor.ins().load(
            held(function.ty(param)),
            ACCESS,
            arguments,
            8 * position as i32,
        );
        translator.values[param] = loaded.into();
    }
    for &block in &layout.order[1..] {
        let dfg = &mut translator.cursor.func.dfg;
        let new = dfg.make_block();
        translator.blocks[block] = new.into();
        for &param in &function[block].params {
            translator.values[param] = dfg.append_block_param(new, held(function.ty(param))).into();
        }
    }
    for &block in &layout.order {
        if let Some(new) = translator.blocks[block].expand() {
            translator.begin(new, layout.is_rare(block));
        }
        translator.block(block)?;
    }
    let endings = translator.endings;
    Ok((translated, endings))
}

impl Translator<'_> {
    pub fn ty(&self, value: Value) -> Type {
        self.function.ty(value)
    }

    fn begin(&mut self, block: ir::Block, is_cold: bool) {
        self.cursor.func.layout.append_block(block);
        self.cursor.goto_bottom(block);
        if is_cold {
            self.cursor.func.layout.set_cold(block);
        }
    }

    /// What holds `value`. Constants are made at each use, and Cranelift merges them.
    pub fn get(&mut self, value: Value) -> ir::Value {
        let ty = self.ty(value);
        let Some(lanes) = constant_lanes(self.function, value) else {
            return self.values[value].expect("a value is translated before its uses");
        };
        match held(ty) {
            F32 => self.cursor.ins().f32const(ir::immediates::Ieee32::with_bits(lanes[0] as u32)),
            F64 => self.cursor.ins().f64const(ir::immediates::Ieee64::with_bits(lanes[0])),
            vector if ty.is_vector() => self.table(vector, &lane_bytes(ty, &lanes)),
            integer => self.cursor.ins().iconst(integer, lanes[0] as i64),
        }
    }

    /// A vector with these 16 bytes.
    pub fn table(&mut self, ty: ir::Type, bytes: &[u8]) -> ir::Value {
        let constant = self.cursor.func.dfg.constants.insert(bytes.into());
        self.cursor.ins().vconst(ty, constant)
    }

    pub fn type_of(&self, value: ir::Value) -> ir::Type {
        self.cursor.func.dfg.value_type(value)
    }

    /// The same bits as another type.
    pub fn bitcast(&mut self, ty: ir::Type, value: ir::Value) -> ir::Value {
        let order = MemFlagsData::new().with_endianness(ir::Endianness::Little);
        if self.type_of(value) == ty { value } else { self.cursor.ins().bitcast(ty, order, value) }
    }

    fn block(&mut self, block: Block) -> Result<(), Error> {
        let function = self.function;
        for &value in &function[block].insts {
            self.cursor.set_srcloc(ir::SourceLoc::new(function[value].origin.0));
            self.inst(value).ok_or_else(|| unsupported(&function[value]))?;
        }
        self.cursor.set_srcloc(ir::SourceLoc::new(function[block].origin.0));
        match &function[block].exit {
            Exit::Jump(edge) => {
                let (target, args) = self.edge(edge);
                self.cursor.ins().jump(target, &args);
            }
            Exit::Branch(condition, [then, otherwise], _) => {
                let (condition, then, otherwise) =
                    (self.get(*condition), self.edge(then), self.edge(otherwise));
                self.cursor.ins().brif(condition, then.0, &then.1, otherwise.0, &otherwise.1);
            }
            Exit::Return(values) => self.end(None, values),
            Exit::Unreachable => _ = self.cursor.ins().trap(ir::TrapCode::unwrap_user(1)),
            Exit::Opaque(..) => return Err(Error::Unsupported("an opaque exit".into())),
        }
        Ok(())
    }

    fn edge(&mut self, edge: &Edge) -> (ir::Block, SmallVec<[BlockArg; 4]>) {
        let args = edge.args.iter().map(|&arg| self.get(arg).into()).collect();
        (self.blocks[edge.target].expect("no edge leads to the entry"), args)
    }

    fn end(&mut self, trap: Option<Trap>, values: &[Value]) {
        let ending = Ending::new(self.function, trap, values);
        for position in ending.written() {
            let value = self.get(values[position]);
            self.cursor.ins().store(ACCESS, value, self.results, 8 * position as i32);
        }
        let number = self.cursor.ins().iconst(I64, self.endings.len() as i64);
        self.cursor.ins().return_(&[number]);
        self.endings.push(ending);
    }

    /// Translates an instruction, if there is code for it.
    fn inst(&mut self, value: Value) -> Option<()> {
        let inst = &self.function[value];
        let result = match (inst.kind, &inst.args[..]) {
            // These are translated where they are used.
            (Kind::Pure(_), _) if !fits_register(inst.ty, self.target) => None,
            (Kind::Pure(Op::Ramp), _) => constant_lanes(self.function, value).map(|_| None)?,
            (Kind::Pure(Op::Math(function)), args) if inst.ty == Type::F64 => {
                self.call(math_address(function), args, Some(F64))
            }
            (Kind::Pure(op), args) if inst.ty.is_vector() || self.ty(args[0]).is_vector() => {
                Some(self.on_vectors(value, op, args)?)
            }
            (Kind::Pure(op), args) => Some(self.on_scalars(op, inst.ty, args)?),
            (Kind::Buffer, &[address, ..]) => Some(self.get(address)),
            (Kind::Scratch(bytes), []) => Some(self.scratch(bytes)),
            (Kind::Load, &[address]) => Some(self.load(inst.ty, address)),
            (Kind::Index(trap), &[index, length]) => Some(self.index(trap, index, length)),
            (Kind::Call(service), args) => {
                let gives = (inst.ty != Type::VOID).then(|| held(inst.ty));
                self.call(service_address(service), args, gives)
            }
            (Kind::Store, &[address, stored]) => {
                self.store(address, stored);
                None
            }
            (Kind::MaskedStore | Kind::PackedStore, _) => {
                self.store_some(inst);
                None
            }
            (Kind::Check(trap), [condition, details @ ..]) => {
                let (condition, onward) = (self.get(*condition), self.cursor.func.dfg.make_block());
                self.branch_or_go_cold(condition, onward, &[]);
                self.end(Some(trap), details);
                self.begin(onward, false);
                None
            }
            _ => return None,
        };
        self.values[value] = result.into();
        Some(())
    }

    /// Goes to `onward` if the condition holds, and otherwise carries on in a new, cold block.
    fn branch_or_go_cold(&mut self, condition: ir::Value, onward: ir::Block, args: &[BlockArg]) {
        let cold = self.cursor.func.dfg.make_block();
        self.cursor.ins().brif(condition, onward, args, cold, &[]);
        self.begin(cold, true);
    }

    fn index(&mut self, trap: Trap, index: Value, length: Value) -> ir::Value {
        let onward = self.cursor.func.dfg.make_block();
        let (mut position, limit) = (self.get(index), self.get(length));
        for is_first in [true, false] {
            position = if is_first { position } else { self.cursor.ins().iadd(position, limit) };
            let is_inside = self.cursor.ins().icmp(IntCC::UnsignedLessThan, position, limit);
            self.branch_or_go_cold(is_inside, onward, &[position.into()]);
        }
        self.end(Some(trap), &[index, length]);
        self.begin(onward, false);
        self.cursor.func.dfg.append_block_param(onward, I64)
    }

    fn call(&mut self, address: u64, args: &[Value], gives: Option<ir::Type>) -> Option<ir::Value> {
        let takes: SmallVec<[ir::Type; 2]> = args.iter().map(|&arg| held(self.ty(arg))).collect();
        let args: SmallVec<[ir::Value; 2]> = args.iter().map(|&arg| self.get(arg)).collect();
        let signature =
            self.cursor.func.import_signature(signature(self.convention, &takes, gives));
        let callee = self.cursor.ins().iconst(I64, address as i64);
        let call = self.cursor.ins().call_indirect(signature, callee, &args);
        self.cursor.func.dfg.inst_results(call).first().copied()
    }

    /// For a vector that is shorter than a register, the type whose first lane is all of it.
    fn as_one_lane(ty: Type) -> Option<ir::Type> {
        (ty.is_vector() && ty.bytes() < 16).then(|| held(Type::int(8 * ty.bytes()).with_lanes(2)))
    }

    fn load(&mut self, ty: Type, address: Value) -> ir::Value {
        let address = self.get(address);
        let Some(carrier) = Self::as_one_lane(ty) else {
            return self.cursor.ins().load(held(ty), ACCESS, address, 0);
        };
        let lane = self.cursor.ins().load(carrier.lane_type(), ACCESS, address, 0);
        let vector = self.cursor.ins().scalar_to_vector(carrier, lane);
        self.bitcast(held(ty), vector)
    }

    fn store(&mut self, address: Value, value: Value) {
        let (address, mut stored) = (self.get(address), self.get(value));
        if let Some(carrier) = Self::as_one_lane(self.ty(value)) {
            let vector = self.bitcast(carrier, stored);
            stored = self.cursor.ins().extractlane(vector, 0);
        }
        self.cursor.ins().store(ACCESS, stored, address, 0);
    }

    fn scratch(&mut self, bytes: u16) -> ir::Value {
        let slot = ir::StackSlotData::new(ir::StackSlotKind::ExplicitSlot, bytes.into(), 3);
        let slot = self.cursor.func.create_sized_stack_slot(slot);
        self.cursor.ins().stack_addr(I64, slot, 0)
    }

    /// Stores every lane, without a branch. One that is not chosen goes to a scratch slot, unless
    /// the store may overrun.
    fn store_some(&mut self, store: &Inst) {
        let [address, vector, mask] = [0, 1, 2].map(|at| store.args[at]);
        let (ty, is_packed) = (self.ty(vector), store.kind == Kind::PackedStore);
        let size = i64::from(ty.lane().bytes());
        let scratch = (!store.flags.contains(Flags::OVERRUNS)).then(|| self.scratch(16));
        let (mut address, vector, bits) =
            (self.get(address), self.get(vector), self.mask_bits(mask));
        for lane in 0..i64::from(ty.lanes) {
            let is_chosen = self.cursor.ins().band_imm_u(bits, 1 << lane);
            let base =
                scratch.map_or(address, |it| self.cursor.ins().select(is_chosen, address, it));
            let value = self.cursor.ins().extractlane(vector, lane as u8);
            let offset = if is_packed { 0 } else { lane * size };
            self.cursor.ins().store(ACCESS, value, base, offset as i32);
            if is_packed {
                let next = self.cursor.ins().iadd_imm_u(address, size);
                address = self.cursor.ins().select(is_chosen, next, address);
            }
        }
    }
}
