//! What the passes know of the machine.

use terna_expr::{Elem, Op, Type};

use crate::Kind;

/// A family of vector instructions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Isa {
    /// What every x86-64 has.
    Sse2,
    /// x86-64-v2.
    Sse42,
    /// x86-64-v3.
    Avx2,
    /// x86-64-v4.
    Avx512,
    /// What every AArch64 has.
    Neon,
}

/// A description of the machine that the code is for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Target {
    /// Its vector instructions.
    pub isa: Isa,
    /// The size of the widest vector register that is worth using.
    pub vector_bytes: u32,
    /// How many vector registers there are.
    pub vector_registers: u32,
}

/// The names that LLVM gives to the CPUs of each target. A final `*` stands for any ending.
const CPUS: [(Target, &str); 6] = [
    (Target::SSE2, "x86-64 k8* opteron* athlon64* amdfam10 barcelona btver1 nocona core2 penryn"),
    (
        Target::SSE42,
        "x86-64-v2 nehalem corei7* westmere sandybridge ivybridge core-avx-i silvermont slm \
         goldmont* tremont btver2 bdver1 bdver2 bdver3",
    ),
    (
        Target::AVX2,
        "x86-64-v3 haswell core-avx2 broadwell skylake alderlake raptorlake meteorlake arrowlake* \
         lunarlake pantherlake gracemont sierraforest grandridge clearwaterforest bdver4 znver1 \
         znver2 znver3",
    ),
    (
        Target::AVX512_NARROW,
        "x86-64-v4 skylake-avx512 skx cascadelake cooperlake cannonlake icelake* tigerlake \
         rocketlake sapphirerapids emeraldrapids graniterapids* diamondrapids",
    ),
    (Target::AVX512, "znver4 znver5 znver6"),
    (Target::NEON, "apple-* cortex-a* cortex-x* neoverse-* ampere* thunderx* a64fx grace oryon-*"),
];

impl Target {
    /// Any x86-64.
    pub const SSE2: Target = Target { isa: Isa::Sse2, vector_bytes: 16, vector_registers: 16 };
    /// x86-64 with SSE4.2.
    pub const SSE42: Target = Target { isa: Isa::Sse42, ..Target::SSE2 };
    /// x86-64 with AVX2.
    pub const AVX2: Target = Target { isa: Isa::Avx2, vector_bytes: 32, vector_registers: 16 };
    /// x86-64 with AVX-512.
    pub const AVX512: Target = Target { isa: Isa::Avx512, vector_bytes: 64, vector_registers: 32 };
    /// x86-64 with AVX-512, where 512-bit instructions may lower the clock rate.
    pub const AVX512_NARROW: Target = Target { vector_bytes: 32, ..Target::AVX512 };
    /// Any AArch64.
    pub const NEON: Target = Target { isa: Isa::Neon, vector_bytes: 16, vector_registers: 32 };

    /// The target for a CPU, as LLVM names it.
    pub fn from_cpu(cpu: &str) -> Option<Target> {
        let matches =
            |name: &str| name.strip_suffix('*').map_or(name == cpu, |stem| cpu.starts_with(stem));
        CPUS.into_iter().find(|(_, names)| names.split(' ').any(matches)).map(|entry| entry.0)
    }

    /// The best target that an LLVM feature string such as `+avx2,-avx512f` allows.
    pub fn from_features(features: &str) -> Option<Target> {
        let is_on = |name: &str| {
            let last = features.rsplit(',').map(str::trim).find(|item| item.get(1..) == Some(name));
            last.is_some_and(|item| item.starts_with('+'))
        };
        let levels: [(&[&str], Target); 5] = [
            (&["avx512f", "avx512bw", "avx512dq", "avx512vl"], Target::AVX512),
            (&["avx2"], Target::AVX2),
            (&["sse4.2"], Target::SSE42),
            (&["sse2"], Target::SSE2),
            (&["neon"], Target::NEON),
        ];
        levels.into_iter().find(|(needs, _)| needs.iter().copied().all(is_on)).map(|level| level.1)
    }

    /// Whether vectors of booleans have registers of their own. Elsewhere such a vector is held
    /// as integers, with all bits set for true.
    pub fn has_mask_registers(&self) -> bool {
        self.isa == Isa::Avx512
    }

    /// How many registers a value of this type fills.
    pub fn registers(&self, ty: Type) -> u32 {
        ty.bytes().div_ceil(self.vector_bytes).max(1)
    }

    /// Whether a lanewise operator is an instruction or a few. `operand` is the type of its last
    /// operand. Only the lanes' types matter, and whether there are several. For a shift, this
    /// asks about counts that vary.
    pub fn has(&self, op: Op, result: Type, operand: Type) -> bool {
        use Op::*;
        match op {
            Add | Sub | And | Or | Xor | Not | Offset | Select | Bitcast | Convert => true,
            Narrow | Extend | UExtend => true,
            Math(_) => result == Type::F64,
            ToFloat | UToFloat => self.converts(op, operand, result),
            ToInt | UToInt => self.converts(op, result, operand),
            Floor | Ceil | RoundToZero | Round => self.isa != Isa::Sse2,
            _ if operand.is_float() => true,
            _ if operand.is_vector() => self.has_on_integer_lanes(op, operand.bits()),
            Mul | Shl => true,
            Shr | UShr | Quot | Rem | UDiv | UMod => operand.bits() >= 32,
            CountOnes | LeadingZeros | TrailingZeros => operand.bits() >= 32,
            MulHigh | UMulHigh => operand.bits() == 64,
            _ => op.is_comparison(),
        }
    }

    fn converts(&self, op: Op, integer: Type, float: Type) -> bool {
        let is_signed = matches!(op, Op::ToFloat | Op::ToInt);
        match self.isa {
            _ if integer.bits() < 32 => false,
            _ if !integer.is_vector() => is_signed,
            Isa::Avx512 => op != Op::UToInt,
            Isa::Neon if integer.bits() == float.bits() => op != Op::UToInt,
            _ => is_signed && integer.bits() == 32,
        }
    }

    fn has_on_integer_lanes(&self, op: Op, bits: u32) -> bool {
        use Op::*;
        let is_avx512 = self.isa == Isa::Avx512;
        let is_avx = is_avx512 || self.isa == Isa::Avx2;
        match op {
            Eq | Lt => bits < 64 || self.isa != Isa::Sse2,
            Ne | Le | ULt | ULe => is_avx512 || self.isa == Isa::Neon,
            Mul => bits > 8,
            MulHigh | UMulHigh => is_avx && matches!(bits, 16 | 32),
            AddSat | SubSat | UAddSat | USubSat => bits <= 16,
            Min | Max | UMin | UMax | Abs => bits < 64 || is_avx512,
            Shl | UShr | Shr if is_avx512 => bits > 8,
            Shl | UShr => is_avx && bits >= 32,
            Shr => is_avx && bits == 32,
            CountOnes => is_avx512,
            LeadingZeros => is_avx512 && bits >= 32,
            _ => false,
        }
    }

    /// About how many simple instructions' worth of throughput an instruction takes.
    ///
    /// `operand` is the type of the last operand, or for a store that of the stored value. Set
    /// `by_constant` if the last operand is a constant. Booleans count as bytes.
    pub fn cost(&self, kind: Kind, result: Type, operand: Type, by_constant: bool) -> u32 {
        let registers = self.registers(result).max(self.registers(operand));
        let lanes = u32::from(operand.lanes);
        let stores_masked =
            self.isa == Isa::Avx512 || self.isa == Isa::Avx2 && operand.bits() >= 32;
        match kind {
            Kind::Param | Kind::Constant(_) | Kind::Buffer | Kind::Scratch(_) => 0,
            Kind::Load | Kind::Store => registers,
            Kind::Check(_) | Kind::Index(_) => 1,
            Kind::MaskedLoad | Kind::MaskedStore if stores_masked => 2 * registers,
            Kind::PackedStore if stores_masked => 7 * registers,
            Kind::MaskedLoad | Kind::MaskedStore | Kind::PackedStore => 4 * registers + 2 * lanes,
            Kind::Call(_) | Kind::Opaque(_) => 50,
            Kind::Pure(Op::Math(_)) => 50 * lanes,
            Kind::Pure(Op::Concat | Op::Broadcast | Op::MaskBits) => 1,
            Kind::Pure(Op::Slice { stride: 1, .. }) => 1,
            Kind::Pure(Op::Slice { .. }) => registers + 1,
            Kind::Pure(Op::Interleave(parts)) => registers * u32::from(parts),
            Kind::Pure(Op::Ramp) => registers + 1,
            Kind::Pure(Op::Reduce(_)) => registers + 2 * (lanes / registers).max(1).ilog2(),
            Kind::Pure(op) => match self.cost_per_register(op, result, operand, by_constant) {
                Some(cost) => cost * registers,
                None => lanes * (3 + self.cost(kind, result.lane(), operand.lane(), by_constant)),
            },
        }
    }

    /// The cost of a lanewise operator, unless it has to be done a lane at a time.
    fn cost_per_register(
        &self,
        op: Op,
        result: Type,
        operand: Type,
        constant: bool,
    ) -> Option<u32> {
        use Op::*;
        let (is_vector, bits) = (operand.is_vector(), operand.bits());
        let is_native = self.has(op, result, operand);
        let orders = matches!(op, Lt | Le | ULt | ULe | Min | Max | UMin | UMax | Abs);
        Some(match op {
            Div | Sqrt if matches!(operand.elem, Elem::Float(_)) => 12,
            Div | Mod | Quot | Rem | UDiv | UMod | MulHigh | UMulHigh
                if is_vector && bits == 64 =>
            {
                return None;
            }
            Div | Mod | Quot | Rem | UDiv | UMod if constant => 8,
            Div | Mod | Quot | Rem | UDiv | UMod if is_vector => 40 * 32 / bits.max(8),
            Div | Mod | Quot | Rem | UDiv | UMod => 30,
            Mul if is_vector && operand.elem == Elem::Int(64) && self.isa != Isa::Avx512 => 7,
            MulHigh | UMulHigh if is_vector && bits != 16 => 6,
            Shl | Shr | UShr if constant => 1 + u32::from(is_vector && bits == 8),
            Shl | Shr | UShr if is_vector && self.vector_bytes == 16 => return None,
            ToInt | UToInt if is_vector && result.bits() == 64 && !is_native => 8,
            ToInt | UToInt => 5,
            // SSE2 builds these from several instructions each.
            _ if self.isa == Isa::Sse2 && is_vector && operand.is_int() && orders => {
                if bits == 64 {
                    8
                } else {
                    1 + 3 * u32::from(!op.is_comparison())
                }
            }
            _ if is_native => 1,
            ToFloat | UToFloat if is_vector && bits == 64 && result.bits() == 32 => return None,
            CountOnes | LeadingZeros | TrailingZeros if is_vector => 16,
            Ne | Le | ULt | ULe | Min | Max | UMin | UMax | Abs => 2,
            _ => 6,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_the_names_of_cpus_and_features() {
        assert_eq!(Target::from_cpu("skylake"), Some(Target::AVX2));
        assert_eq!(Target::from_cpu("icelake-server"), Some(Target::AVX512_NARROW));
        assert_eq!(Target::from_cpu("apple-m2"), Some(Target::NEON));
        assert_eq!(Target::from_cpu("skylake-"), None);
        assert_eq!(Target::from_features("+sse2,+avx2,+avx512f"), Some(Target::AVX2));
        assert_eq!(Target::from_features("+avx2,+sse2,-avx2"), Some(Target::SSE2));
        assert_eq!(Target::from_features(""), None);
    }

    #[test]
    fn cost_grows_with_the_registers_filled() {
        let cost = |op, ty| Target::AVX2.cost(Kind::Pure(op), ty, ty, false);
        assert_eq!(cost(Op::Add, Type::I32.with_lanes(8)), 1);
        assert_eq!(cost(Op::Add, Type::I32.with_lanes(32)), 4);
        assert!(cost(Op::Quot, Type::I64.with_lanes(4)) > 4 * cost(Op::Quot, Type::I64));
    }
}
