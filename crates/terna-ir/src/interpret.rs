//! The reference interpreter, against which passes and back ends are tested.
//!
//! It runs in a simulated address space, so a stray access is a [`Fault`] and not a crash.

use std::collections::BTreeMap;

use cranelift_entity::SecondaryMap;
use smallvec::{SmallVec, smallvec};
use terna_expr::Type;
use terna_expr::eval::{self, Lanes};

use crate::{Exit, Flags, Function, Kind, Outcome, Service, Value};

/// Something that no correct function does.
#[derive(Debug, thiserror::Error, PartialEq, Eq)]
pub enum Fault {
    /// An access, or a promise of one, is not within one allocation.
    #[error("{bytes} bytes at {address:#x} are not within an allocation")]
    OutOfBounds {
        /// Where it begins.
        address: u64,
        /// How long it is.
        bytes: usize,
    },
    /// A value is outside the range that was promised for it.
    #[error("{0} is outside its promised range")]
    BrokenPromise(i64),
    /// Control reached an opaque instruction or an unreachable exit.
    #[error("reached code that has no meaning")]
    Meaningless,
    /// The function ran for more blocks than it was allowed.
    #[error("out of fuel")]
    OutOfFuel,
}

/// Allocations with unmapped gaps between them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Memory {
    allocations: BTreeMap<u64, Vec<u8>>,
    used: u64,
}

impl Memory {
    /// The largest request that [`Service::Allocate`] grants.
    const LARGEST: u64 = 1 << 30;
    const GAP: u64 = 1 << 12;
    /// Where each [`Kind::Scratch`] is during a call, above every allocation.
    const FRAME: u64 = 1 << 56;
    /// What memory holds where it may hold anything.
    const JUNK: u8 = 0xA5;

    /// Maps `bytes`, and gives their address.
    pub fn allocate(&mut self, bytes: Vec<u8>) -> u64 {
        let address = (self.used + Memory::GAP).next_multiple_of(Memory::GAP);
        self.used = address + bytes.len() as u64;
        self.allocations.insert(address, bytes);
        address
    }

    /// The whole of the allocation that starts at `address`.
    pub fn allocation(&self, address: u64) -> Option<&[u8]> {
        self.allocations.get(&address).map(Vec::as_slice)
    }

    /// The `bytes` bytes at `address`.
    pub fn bytes(&mut self, address: u64, bytes: usize) -> Result<&mut [u8], Fault> {
        (self.allocations.range_mut(..=address).next_back())
            .and_then(|(start, data)| data.get_mut((address - start) as usize..)?.get_mut(..bytes))
            .ok_or(Fault::OutOfBounds { address, bytes })
    }

    fn load(&mut self, address: u64, ty: Type) -> Result<Lanes, Fault> {
        let lanes = self.bytes(address, ty.bytes() as usize)?.chunks(ty.lane().bytes() as usize);
        Ok(lanes.map(|lane| lane.iter().rfold(0, |bits, &b| bits << 8 | u64::from(b))).collect())
    }

    fn store(&mut self, address: u64, index: usize, ty: Type, lane: u64) -> Result<(), Fault> {
        let size = ty.lane().bytes() as usize;
        let place = self.bytes(address.wrapping_add((index * size) as u64), size)?;
        place.copy_from_slice(&lane.to_le_bytes()[..size]);
        Ok(())
    }

    fn serve(&mut self, service: Service, arg: u64) -> Result<u64, Fault> {
        Ok(match service {
            Service::Allocate | Service::AllocateZeroed if arg > Memory::LARGEST => 0,
            Service::Allocate => self.allocate(vec![Memory::JUNK; arg as usize]),
            Service::AllocateZeroed => self.allocate(vec![0; arg as usize]),
            Service::Release if arg != 0 && self.allocations.remove(&arg).is_none() => {
                return Err(Fault::OutOfBounds { address: arg, bytes: 0 });
            }
            Service::Release | Service::Interrupted => 0,
        })
    }
}

/// Runs a verified function on the bits of its scalar arguments, for at most `fuel` blocks.
pub fn run(
    function: &Function,
    args: &[u64],
    memory: &mut Memory,
    fuel: u64,
) -> Result<Outcome, Fault> {
    assert_eq!(args.len(), function.params().len(), "one argument for each parameter");
    let mut frame = Frame { function, memory, values: SecondaryMap::new() };
    let outcome = frame.run(args, fuel);
    memory.allocations.split_off(&Memory::FRAME);
    outcome
}

struct Frame<'a> {
    function: &'a Function,
    memory: &'a mut Memory,
    values: SecondaryMap<Value, Lanes>,
}

impl Frame<'_> {
    fn run(&mut self, args: &[u64], fuel: u64) -> Result<Outcome, Fault> {
        let function = self.function;
        let mut block = &function[Function::ENTRY];
        let mut args: Vec<Lanes> = args.iter().map(|&arg| smallvec![arg]).collect();
        for _ in 0..fuel {
            for (&param, lanes) in block.params.iter().zip(args.drain(..)) {
                self.set(param, lanes)?;
            }
            for &inst in &block.insts {
                if let Some(trapped) = self.execute(inst)? {
                    return Ok(trapped);
                }
            }
            let edge = match &block.exit {
                Exit::Jump(edge) => edge,
                Exit::Branch(condition, edges, _) => {
                    &edges[usize::from(self.get(*condition)[0] == 0)]
                }
                Exit::Return(values) => return Ok(Outcome::Returned(self.scalars(values))),
                Exit::Opaque(..) | Exit::Unreachable => return Err(Fault::Meaningless),
            };
            args.extend(edge.args.iter().map(|&arg| self.get(arg)));
            block = &function[edge.target];
        }
        Err(Fault::OutOfFuel)
    }

    fn get(&self, value: Value) -> Lanes {
        match self.function.as_constant(value) {
            Some(bits) => Lanes::from_elem(bits, self.function.ty(value).lanes.into()),
            None => Lanes::from_slice(&self.values[value]),
        }
    }

    fn scalars(&self, values: &[Value]) -> SmallVec<[u64; 8]> {
        values.iter().map(|&value| self.get(value)[0]).collect()
    }

    fn set(&mut self, value: Value, lanes: Lanes) -> Result<(), Fault> {
        if let Some(range) = self.function.ranges.get(&value) {
            let mut signed = lanes.iter().map(|&lane| self.function.ty(value).elem.signed(lane));
            if let Some(outlier) = signed.find(|lane| !(range.min..=range.max).contains(lane)) {
                return Err(Fault::BrokenPromise(outlier));
            }
        }
        self.values[value] = lanes;
        Ok(())
    }

    /// Runs one instruction, and gives the outcome if it traps.
    fn execute(&mut self, value: Value) -> Result<Option<Outcome>, Fault> {
        let inst = &self.function[value];
        let args: SmallVec<[Lanes; 3]> = inst.args.iter().map(|&arg| self.get(arg)).collect();
        let scalar = |index: usize| args.get(index).map_or(0, |lanes| lanes[0]);
        let result = match inst.kind {
            Kind::Pure(op) => {
                let types = inst.args.iter().map(|&arg| self.function.ty(arg));
                let operands: SmallVec<[_; 3]> =
                    types.zip(args.iter().map(Lanes::as_slice)).collect();
                eval::apply(op, inst.ty, &operands).expect("machine arithmetic is total")
            }
            Kind::Load => self.memory.load(scalar(0), inst.ty)?,
            Kind::MaskedLoad => {
                let ty = inst.ty.lane();
                let addresses =
                    (0..).map(|lane| scalar(0).wrapping_add(lane * u64::from(ty.bytes())));
                let read = |(&is_selected, address)| match is_selected {
                    0 => Ok(0),
                    _ => self.memory.load(address, ty).map(|lanes| lanes[0]),
                };
                args[1].iter().zip(addresses).map(read).collect::<Result<_, _>>()?
            }
            Kind::Store | Kind::MaskedStore | Kind::PackedStore => {
                if inst.flags.contains(Flags::OVERRUNS) {
                    let bytes = self.function.ty(inst.args[1]).bytes() as usize;
                    self.memory.bytes(scalar(0), bytes)?.fill(Memory::JUNK);
                }
                let is_selected = |&lane: &usize| args.get(2).is_none_or(|mask| mask[lane] != 0);
                for (count, lane) in (0..args[1].len()).filter(is_selected).enumerate() {
                    let index = if inst.kind == Kind::PackedStore { count } else { lane };
                    let ty = self.function.ty(inst.args[1]);
                    self.memory.store(scalar(0), index, ty, args[1][lane])?;
                }
                Lanes::new()
            }
            Kind::Check(_) if scalar(0) != 0 => Lanes::new(),
            Kind::Check(trap) => {
                return Ok(Some(Outcome::Trapped(trap, self.scalars(&inst.args[1..]))));
            }
            Kind::Index(trap) => {
                let (index, length) = (scalar(0), scalar(1));
                match [index, index.wrapping_add(length)].into_iter().find(|&at| at < length) {
                    Some(position) => smallvec![position],
                    None => return Ok(Some(Outcome::Trapped(trap, self.scalars(&inst.args)))),
                }
            }
            Kind::Scratch(bytes) => {
                let address = Memory::FRAME + (u64::from(value.as_u32()) << 20);
                self.memory.allocations.insert(address, vec![Memory::JUNK; bytes.into()]);
                smallvec![address]
            }
            Kind::Buffer => {
                if let Ok(bytes @ 1..) = usize::try_from(scalar(2).wrapping_sub(scalar(1)) as i64) {
                    self.memory.bytes(scalar(0).wrapping_add(scalar(1)), bytes)?;
                }
                smallvec![scalar(0)]
            }
            Kind::Call(service) => smallvec![self.memory.serve(service, scalar(0))?],
            Kind::Param | Kind::Constant(_) | Kind::Opaque(_) => return Err(Fault::Meaningless),
        };
        self.set(value, result).map(|()| None)
    }
}
