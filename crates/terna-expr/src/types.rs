//! The types of values, and how a lane is held in 64 bits.

use std::fmt;
use std::str::FromStr;

use half::f16;

/// The type of one lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Elem {
    /// A machine integer of 1 to 64 bits. It has no sign and it wraps. One bit is a boolean.
    Int(u8),
    /// A machine integer that expression text calls signed. It never appears in the IR.
    Signed(u8),
    /// A mathematical integer whose variables and constants fit 32 or 64 signed bits.
    Exact(u8),
    /// An IEEE float of 16, 32 or 64 bits.
    Float(u8),
    /// A 64-bit address.
    Ptr,
    /// A value that Terna passes along but never looks into.
    Opaque,
    /// The result of an instruction that has none.
    Void,
}

impl Elem {
    /// The width of a lane.
    pub const fn bits(self) -> u32 {
        match self {
            Elem::Int(bits) | Elem::Signed(bits) | Elem::Exact(bits) | Elem::Float(bits) => {
                bits as u32
            }
            Elem::Ptr => 64,
            Elem::Opaque | Elem::Void => 0,
        }
    }

    /// The low `self.bits()` bits, set. A lane is held with all other bits clear.
    pub const fn mask(self) -> u64 {
        if self.bits() == 0 { 0 } else { u64::MAX >> (64 - self.bits()) }
    }

    /// Reads a lane as a signed integer.
    pub const fn signed(self, lane: u64) -> i64 {
        let spare = 64 - self.bits();
        ((lane << spare) as i64) >> spare
    }

    /// Whether expression text reads this integer type as signed.
    pub(crate) const fn is_signed(self) -> bool {
        matches!(self, Elem::Signed(_) | Elem::Exact(_))
    }

    /// The number that expression text means by an integer lane.
    pub(crate) const fn integer(self, lane: u64) -> i128 {
        if self.is_signed() { self.signed(lane) as i128 } else { lane as i128 }
    }

    /// The lane for which expression text writes `value`, if there is one.
    pub(crate) fn lane_of(self, value: i128) -> Option<u64> {
        let lane = value as u64 & self.mask();
        (self.integer(lane) == value).then_some(lane)
    }

    /// Reads a float lane, which is exact at every width.
    pub fn decode_float(self, lane: u64) -> f64 {
        match self.bits() {
            16 => f16::from_bits(lane as u16).to_f64(),
            32 => f32::from_bits(lane as u32).into(),
            _ => f64::from_bits(lane),
        }
    }

    /// The float lane nearest to `value`.
    pub fn encode_float(self, value: f64) -> u64 {
        match self.bits() {
            16 => f16::from_f64(value).to_bits().into(),
            32 => (value as f32).to_bits().into(),
            _ => value.to_bits(),
        }
    }
}

/// A scalar, or a vector of two or more lanes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Type {
    /// The type of each lane.
    pub elem: Elem,
    /// One for a scalar.
    pub lanes: u16,
}

/// The type of a plain name in expression text.
pub(crate) const INT32: Type = Type::scalar(Elem::Exact(32));

#[allow(missing_docs)]
impl Type {
    pub const BOOL: Type = Type::scalar(Elem::Int(1));
    pub const I8: Type = Type::scalar(Elem::Int(8));
    pub const I16: Type = Type::scalar(Elem::Int(16));
    pub const I32: Type = Type::scalar(Elem::Int(32));
    pub const I64: Type = Type::scalar(Elem::Int(64));
    pub const F32: Type = Type::scalar(Elem::Float(32));
    pub const F64: Type = Type::scalar(Elem::Float(64));
    pub const PTR: Type = Type::scalar(Elem::Ptr);
    pub const VOID: Type = Type::scalar(Elem::Void);
}

impl Type {
    /// One lane of `elem`.
    pub const fn scalar(elem: Elem) -> Type {
        Type { elem, lanes: 1 }
    }

    /// The scalar machine integer of this width.
    pub const fn int(bits: u32) -> Type {
        Type::scalar(Elem::Int(bits as u8))
    }

    /// The same lanes, `lanes` times.
    pub const fn with_lanes(self, lanes: u16) -> Type {
        Type { lanes, ..self }
    }

    /// As many lanes, of `elem`.
    pub const fn with_elem(self, elem: Elem) -> Type {
        Type { elem, ..self }
    }

    /// The type of one lane.
    pub const fn lane(self) -> Type {
        self.with_lanes(1)
    }

    /// The type of a comparison between two values of this type.
    pub const fn condition(self) -> Type {
        self.with_elem(Elem::Int(1))
    }

    /// The width of one lane.
    pub const fn bits(self) -> u32 {
        self.elem.bits()
    }

    /// The size of all lanes in memory.
    pub const fn bytes(self) -> u32 {
        self.bits().div_ceil(8) * self.lanes as u32
    }

    /// Whether there are several lanes.
    pub const fn is_vector(self) -> bool {
        self.lanes > 1
    }

    /// Whether the lanes are booleans.
    pub const fn is_bool(self) -> bool {
        matches!(self.elem, Elem::Int(1))
    }

    /// Whether the lanes are integers: machine or exact, booleans included.
    pub const fn is_int(self) -> bool {
        matches!(self.elem, Elem::Int(_) | Elem::Signed(_) | Elem::Exact(_))
    }

    /// Whether the lanes are exact integers.
    pub const fn is_exact(self) -> bool {
        matches!(self.elem, Elem::Exact(_))
    }

    /// Whether the lanes are floats.
    pub const fn is_float(self) -> bool {
        matches!(self.elem, Elem::Float(_))
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.elem {
            Elem::Int(1) => f.write_str("bool"),
            Elem::Int(bits) => write!(f, "i{bits}"),
            Elem::Signed(bits) => write!(f, "s{bits}"),
            Elem::Exact(bits) => write!(f, "z{bits}"),
            Elem::Float(bits) => write!(f, "f{bits}"),
            Elem::Ptr => f.write_str("ptr"),
            Elem::Opaque => f.write_str("opaque"),
            Elem::Void => f.write_str("void"),
        }?;
        if self.is_vector() { write!(f, "x{}", self.lanes) } else { Ok(()) }
    }
}

impl FromStr for Type {
    type Err = ();

    /// Reads what [`Display`](fmt::Display) writes.
    fn from_str(text: &str) -> Result<Type, ()> {
        let (elem, lanes) = text.split_once('x').unwrap_or((text, "1"));
        let elem = match elem {
            "bool" => Elem::Int(1),
            "ptr" => Elem::Ptr,
            "opaque" => Elem::Opaque,
            "void" => Elem::Void,
            _ => match elem.split_at_checked(1).map(|(kind, bits)| (kind, bits.parse())) {
                Some(("i", Ok(bits @ 1..=64))) => Elem::Int(bits),
                Some(("z", Ok(bits @ (32 | 64)))) => Elem::Exact(bits),
                Some(("f", Ok(bits @ (16 | 32 | 64)))) => Elem::Float(bits),
                _ => return Err(()),
            },
        };
        lanes.parse().ok().filter(|&lanes| lanes > 0).map(|lanes| Type { elem, lanes }).ok_or(())
    }
}
