//! Instructions, and the exits that end blocks.

use std::slice;

use smallvec::SmallVec;
use terna_expr::{Op, Type};

use crate::{Block, Value};

/// A short list of values.
pub type Values = SmallVec<[Value; 4]>;

/// Where an instruction came from. Only its front end knows what the number means.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Origin(pub u32);

impl Origin {
    /// The origin of code that has none.
    pub const NONE: Origin = Origin(0);
}

/// Why a function stopped early. Only its front end knows what the number means.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Trap(pub u32);

/// How a call ended. Each scalar is its bits, with zeros above them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// The function returned these values.
    Returned(SmallVec<[u64; 8]>),
    /// A check failed, and reported these values.
    Trapped(Trap, SmallVec<[u64; 8]>),
}

/// The definition of a value.
#[derive(Clone, Debug, PartialEq)]
pub struct Inst {
    /// What it does.
    pub kind: Kind,
    /// The type of its result.
    pub ty: Type,
    /// Its operands, as each [`Kind`] lists them.
    pub args: Values,
    /// What its front end promises or permits.
    pub flags: Flags,
    /// What is expected of a select's condition.
    pub hint: Hint,
    /// Where it came from.
    pub origin: Origin,
}

impl Inst {
    /// An instruction with no flags, no hint and no origin.
    pub fn new(kind: Kind, ty: Type, args: &[Value]) -> Inst {
        Inst {
            kind,
            ty,
            args: args.into(),
            flags: Flags::NONE,
            hint: Hint::None,
            origin: Origin::NONE,
        }
    }
}

/// What an instruction does. Memory is little-endian, holds no booleans and needs no alignment.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    /// A parameter of a block.
    Param,
    /// These bits in every lane. A constant is in no block, and is available in all.
    Constant(u64),
    /// An operator and its operands.
    Pure(Op),
    /// `address`: reads a value.
    Load,
    /// `address, mask`: reads the lanes that the mask selects, and gives zero for the others.
    MaskedLoad,
    /// `address, value`: writes it.
    Store,
    /// `address, vector, mask`: writes the lanes that the mask selects, and touches no others.
    MaskedStore,
    /// `address, vector, mask`: writes the lanes that the mask selects side by side, and no more.
    PackedStore,
    /// `condition, details...`: traps with the details unless the condition holds.
    Check(Trap),
    /// `index, length`: gives the index if it is in `0..length`, else `index + length` if that
    /// is, else traps with both operands. They are `i64`, and the length is not negative.
    Index(Trap),
    /// `address, low, high`: gives the address, and promises that the bytes from `address + low`
    /// up to `address + high` can be read for as long as any address made from it is in use, and
    /// that no access through such an address lies outside them.
    Buffer,
    /// The address of this many bytes in the frame, which at first hold anything. It belongs in
    /// the entry block.
    Scratch(u16),
    /// Asks the run-time system for a service.
    Call(Service),
    /// Something that Terna does not model. It stays in place and in order, and may touch any
    /// memory. Only its front end knows what the number means.
    Opaque(u32),
}

impl Kind {
    /// Whether the instruction must run even if its result is unused.
    pub fn has_effect(self) -> bool {
        !matches!(
            self,
            Kind::Param
                | Kind::Constant(_)
                | Kind::Pure(_)
                | Kind::Load
                | Kind::MaskedLoad
                | Kind::Buffer
                | Kind::Scratch(_)
        )
    }

    /// Whether the instruction may change what a load reads.
    pub fn writes_memory(self) -> bool {
        self.has_effect() && !matches!(self, Kind::Check(_) | Kind::Index(_))
    }
}

/// What compiled code can ask of the run-time system.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Service {
    /// `bytes`: new memory that overlaps no other, or address 0 if there is not enough.
    Allocate,
    /// `bytes`: as [`Service::Allocate`], filled with zeros.
    AllocateZeroed,
    /// `address`: frees an allocation, unless the address is 0.
    Release,
    /// Whether the caller wants the function to stop.
    Interrupted,
}

impl Service {
    /// Every service.
    pub const ALL: [Service; 4] =
        [Service::Allocate, Service::AllocateZeroed, Service::Release, Service::Interrupted];

    /// The name in the text form, the types of the operands, and the type of the result.
    pub const fn signature(self) -> (&'static str, &'static [Type], Type) {
        match self {
            Service::Allocate => ("allocate", &[Type::I64], Type::PTR),
            Service::AllocateZeroed => ("allocate_zeroed", &[Type::I64], Type::PTR),
            Service::Release => ("release", &[Type::PTR], Type::VOID),
            Service::Interrupted => ("interrupted", &[], Type::BOOL),
        }
    }
}

/// A set of promises and permissions. A pass that rewrites an instruction drops them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Flags(u8);

impl Flags {
    /// The empty set.
    pub const NONE: Flags = Flags(0);
    /// Where the result matters, it did not overflow as a signed integer or come from NaN.
    pub const NO_SIGNED_WRAP: Flags = Flags(1);
    /// Where the result matters, it did not overflow as an unsigned integer.
    pub const NO_UNSIGNED_WRAP: Flags = Flags(2);
    /// A float sum or product may be computed in another order.
    pub const REASSOCIATE: Flags = Flags(4);
    /// An opaque instruction uses its last operand only as the address of a load or a store.
    pub const ACCESS: Flags = Flags(8);
    /// A packed store may write anything to the rest of its vector's length.
    pub const OVERRUNS: Flags = Flags(16);

    pub(crate) const NAMES: [(Flags, &str); 5] = [
        (Flags::NO_SIGNED_WRAP, "nsw"),
        (Flags::NO_UNSIGNED_WRAP, "nuw"),
        (Flags::REASSOCIATE, "reassoc"),
        (Flags::ACCESS, "access"),
        (Flags::OVERRUNS, "overruns"),
    ];

    /// Whether every flag of `other` is set.
    pub const fn contains(self, other: Flags) -> bool {
        self.0 & other.0 == other.0
    }

    /// The flags of either.
    pub const fn union(self, other: Flags) -> Flags {
        Flags(self.0 | other.0)
    }

    /// The flags of both.
    pub const fn intersection(self, other: Flags) -> Flags {
        Flags(self.0 & other.0)
    }
}

/// What is expected of the condition of a branch or a select.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Hint {
    /// Nothing.
    #[default]
    None,
    /// It nearly always holds.
    Likely,
    /// It nearly never holds.
    Unlikely,
    /// It holds at least four times in five.
    Usual,
    /// It holds at most once in five.
    Unusual,
    /// It goes both ways, in a pattern that the processor learns.
    Predictable,
    /// It follows no pattern that the processor could learn.
    Unpredictable,
}

impl Hint {
    pub(crate) const NAMES: [(Hint, &str); 6] = [
        (Hint::Likely, "likely"),
        (Hint::Unlikely, "unlikely"),
        (Hint::Usual, "usual"),
        (Hint::Unusual, "unusual"),
        (Hint::Predictable, "predictable"),
        (Hint::Unpredictable, "unpredictable"),
    ];

    /// What is expected of the condition's negation.
    pub fn opposite(self) -> Hint {
        match self {
            Hint::Likely => Hint::Unlikely,
            Hint::Unlikely => Hint::Likely,
            Hint::Usual => Hint::Unusual,
            Hint::Unusual => Hint::Usual,
            other => other,
        }
    }
}

/// A transfer of control, with a value for each parameter of its target.
#[derive(Clone, Debug, PartialEq)]
pub struct Edge {
    /// The block that runs next.
    pub target: Block,
    /// The values of its parameters.
    pub args: Values,
}

impl Edge {
    /// An edge to `target` that passes `args`.
    pub fn new(target: Block, args: &[Value]) -> Edge {
        Edge { target, args: args.into() }
    }
}

/// How a block ends.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Exit {
    /// Takes the edge.
    Jump(Edge),
    /// Takes the first edge if the condition holds, else the second.
    Branch(Value, [Edge; 2], Hint),
    /// Returns scalars. Their number and types may differ from one return to another.
    Return(Values),
    /// Takes one of the edges, or none, in a way that only the front end knows, by the number.
    Opaque(u32, Values, Vec<Edge>),
    /// Is never reached.
    #[default]
    Unreachable,
}

impl Exit {
    /// The values that the exit itself reads, and the edges that it may take.
    pub fn parts(&self) -> (&[Value], &[Edge]) {
        match self {
            Exit::Jump(edge) => (&[], slice::from_ref(edge)),
            Exit::Branch(condition, edges, _) => (slice::from_ref(condition), edges),
            Exit::Return(values) => (values, &[]),
            Exit::Opaque(_, values, edges) => (values, edges),
            Exit::Unreachable => (&[], &[]),
        }
    }

    fn parts_mut(&mut self) -> (&mut [Value], &mut [Edge]) {
        match self {
            Exit::Jump(edge) => (&mut [], slice::from_mut(edge)),
            Exit::Branch(condition, edges, _) => (slice::from_mut(condition), edges),
            Exit::Return(values) => (values, &mut []),
            Exit::Opaque(_, values, edges) => (values, edges),
            Exit::Unreachable => (&mut [], &mut []),
        }
    }

    /// The edges that it may take.
    pub fn edges(&self) -> &[Edge] {
        self.parts().1
    }

    /// The edges, to change.
    pub fn edges_mut(&mut self) -> &mut [Edge] {
        self.parts_mut().1
    }

    /// Every value that it reads or passes along an edge.
    pub fn uses(&self) -> impl Iterator<Item = Value> {
        let (values, edges) = self.parts();
        values.iter().chain(edges.iter().flat_map(|edge| &edge.args)).copied()
    }

    /// The same values, to change.
    pub fn uses_mut(&mut self) -> impl Iterator<Item = &mut Value> {
        let (values, edges) = self.parts_mut();
        values.iter_mut().chain(edges.iter_mut().flat_map(|edge| &mut edge.args))
    }
}
