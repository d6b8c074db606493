//! Checks that a function is well formed: typed, in SSA form, and with matching edges.

use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;
use terna_expr::{Elem, Type};

use crate::{Block, Cfg, Exit, Function, Inst, Kind, Value};

/// The first fault of a malformed function.
#[derive(Debug, thiserror::Error, PartialEq, Eq)]
#[error("in b{block}: {message}")]
pub struct VerifyError {
    /// The block at fault, as the text form numbers it.
    pub block: u32,
    /// What is wrong with it.
    pub message: String,
}

impl Function {
    /// Checks the reachable blocks.
    pub fn verify(&self) -> Result<(), VerifyError> {
        let cfg = Cfg::new(self);
        let mut verifier = Verifier { function: self, cfg: &cfg, homes: SecondaryMap::new() };
        for (rank, &block) in cfg.order().iter().enumerate() {
            verifier.block(block).map_err(|message| VerifyError { block: rank as u32, message })?;
        }
        Ok(())
    }
}

struct Verifier<'a> {
    function: &'a Function,
    cfg: &'a Cfg,
    /// The blocks of the values met so far. A block is visited after those that dominate it.
    homes: SecondaryMap<Value, Option<Block>>,
}

impl Verifier<'_> {
    fn block(&mut self, block: Block) -> Result<(), String> {
        let function = self.function;
        for &param in &function[block].params {
            if function[param].kind != Kind::Param {
                return Err(format!("`{}` is listed as a parameter", function[param].kind));
            }
            self.define(param, block)?;
        }
        for &value in &function[block].insts {
            let inst = &function[value];
            if !inst.args.iter().all(|&arg| self.is_available(arg, block)) {
                return Err(format!("an operand of `{}` is not defined on every path", inst.kind));
            }
            let types = self.types(&inst.args);
            if !is_well_typed(inst, &types) {
                let types: Vec<String> = types.iter().map(Type::to_string).collect();
                return Err(format!(
                    "`{}` cannot make {} of ({})",
                    inst.kind,
                    inst.ty,
                    types.join(", ")
                ));
            }
            self.define(value, block)?;
        }
        self.exit(block).map_err(String::from)
    }

    fn exit(&self, block: Block) -> Result<(), &'static str> {
        let exit = &self.function[block].exit;
        if !exit.uses().all(|value| self.is_available(value, block)) {
            return Err("an operand of the exit is not defined on every path");
        }
        for edge in exit.edges() {
            if edge.target == Function::ENTRY {
                return Err("an edge leads to the entry block");
            }
            if self.types(&edge.args) != self.types(&self.function[edge.target].params) {
                return Err("an edge does not match the parameters of its target");
            }
        }
        match exit {
            Exit::Branch(condition, ..) if self.function.ty(*condition) != Type::BOOL => {
                Err("a branch's condition is not a boolean")
            }
            Exit::Return(values) if self.types(values).iter().any(|ty| ty.is_vector()) => {
                Err("a vector is returned")
            }
            _ => Ok(()),
        }
    }

    fn define(&mut self, value: Value, block: Block) -> Result<(), String> {
        let inst = &self.function[value];
        if matches!(inst.ty.elem, Elem::Exact(_)) {
            return Err("machine code has no exact integers".into());
        }
        if self.function.ranges.get(&value).is_some_and(|r| !inst.ty.is_int() || r.min > r.max) {
            return Err("a range is empty, or is not that of an integer".into());
        }
        match self.homes[value].replace(block) {
            Some(_) => Err(format!("a `{}` is defined twice", inst.kind)),
            None => Ok(()),
        }
    }

    fn is_available(&self, value: Value, block: Block) -> bool {
        let is_defined = self.homes[value].is_some_and(|home| self.cfg.dominates(home, block));
        self.function.ty(value) != Type::VOID
            && (is_defined || self.function.as_constant(value).is_some())
    }

    fn types(&self, values: &[Value]) -> SmallVec<[Type; 4]> {
        values.iter().map(|&value| self.function.ty(value)).collect()
    }
}

fn is_well_typed(inst: &Inst, operands: &[Type]) -> bool {
    let fits_memory = |ty: Type| ty.bits() >= 8 && ty.bits().is_power_of_two();
    match (inst.kind, operands, inst.ty) {
        (Kind::Pure(op), _, result) => op.accepts(operands, result),
        (Kind::Load, [Type::PTR], result) => fits_memory(result),
        (Kind::MaskedLoad, &[Type::PTR, mask], result) => {
            result.is_vector() && fits_memory(result) && mask == result.condition()
        }
        (Kind::Store, &[Type::PTR, value], Type::VOID) => fits_memory(value),
        (Kind::MaskedStore | Kind::PackedStore, &[Type::PTR, value, mask], Type::VOID) => {
            value.is_vector() && fits_memory(value) && mask == value.condition()
        }
        (Kind::Check(_), [Type::BOOL, details @ ..], Type::VOID) => {
            details.iter().all(|ty| !ty.is_vector())
        }
        (Kind::Index(_), [Type::I64, Type::I64], Type::I64) => true,
        (Kind::Buffer, [Type::PTR, Type::I64, Type::I64], Type::PTR) => true,
        (Kind::Scratch(_), [], Type::PTR) => true,
        (Kind::Call(service), _, result) => {
            let (_, takes, gives) = service.signature();
            operands == takes && result == gives
        }
        (Kind::Opaque(_), ..) => true,
        _ => false,
    }
}
