//! Tables of instruction encodings.

mod vector;

use iced_x86::Code::{self, *};
use iced_x86::OpKind;
use terna_ir::Type;

pub use vector::*;

use super::machine::Arg;

/// The code that is `steps` after `code` in iced's list, which keeps the sizes of an instruction
/// together, and its conditions in order.
pub fn following(code: Code, steps: usize) -> Code {
    Code::try_from(code as usize + steps).unwrap_or(INVALID)
}

/// The 4- or 8-byte form of a 4-byte instruction.
pub fn sized(code: Code, bytes: u8) -> Code {
    following(code, usize::from(bytes / 8))
}

/// The position of a lane's size among 8, 16, 32 and 64 bits.
pub fn width(ty: Type) -> usize {
    ty.lane().bytes().ilog2() as usize
}

/// The position of the smallest of 8, 16, 32 and 64 bits that has one for each lane.
pub fn mask_size(lanes: u16) -> usize {
    lanes.div_ceil(8).ilog2() as usize
}

/// The form for a float type, from those for `f32`, `f64` and vectors of each.
pub fn by_shape(ty: Type, forms: [&'static Form; 4]) -> &'static Form {
    forms[2 * usize::from(ty.is_vector()) + usize::from(ty.bits() == 64)]
}

/// The 4-byte forms of an instruction that takes a constant.
pub struct WithImmediate {
    short: Code,
    long: Code,
}

impl WithImmediate {
    /// The shortest form for 4 or 8 bytes, and its operand.
    pub fn with(&self, bytes: u8, constant: i32) -> (Code, Arg) {
        let (code, kinds) = match i8::try_from(constant) {
            Ok(_) => (self.short, [OpKind::Immediate8to32, OpKind::Immediate8to64]),
            Err(_) => (self.long, [OpKind::Immediate32, OpKind::Immediate32to64]),
        };
        (sized(code, bytes), Arg::Immediate(kinds[usize::from(bytes / 8)], constant.into()))
    }
}

/// The 4-byte forms of a binary instruction.
pub struct Arithmetic {
    pub register: Code,
    pub immediate: WithImmediate,
}

const fn arithmetic(register: Code, short: Code, long: Code) -> Arithmetic {
    Arithmetic { register, immediate: WithImmediate { short, long } }
}

pub const ADD: Arithmetic = arithmetic(Add_r32_rm32, Add_rm32_imm8, Add_rm32_imm32);
pub const SUB: Arithmetic = arithmetic(Sub_r32_rm32, Sub_rm32_imm8, Sub_rm32_imm32);
pub const AND: Arithmetic = arithmetic(And_r32_rm32, And_rm32_imm8, And_rm32_imm32);
pub const OR: Arithmetic = arithmetic(Or_r32_rm32, Or_rm32_imm8, Or_rm32_imm32);
pub const XOR: Arithmetic = arithmetic(Xor_r32_rm32, Xor_rm32_imm8, Xor_rm32_imm32);
pub const IMUL: Arithmetic = arithmetic(Imul_r32_rm32, Imul_r32_rm32_imm8, Imul_r32_rm32_imm32);

/// The compare of 1, 2, 4 or 8 bytes with a constant, and its operand.
pub fn compare_immediate(bytes: u8, constant: i32) -> (Code, Arg) {
    let (code, kind) = match (bytes, i8::try_from(constant)) {
        (1, _) => (Cmp_rm8_imm8, OpKind::Immediate8),
        (2, Ok(_)) => (Cmp_rm16_imm8, OpKind::Immediate8to16),
        (2, Err(_)) => (Cmp_rm16_imm16, OpKind::Immediate16),
        _ => {
            return WithImmediate { short: Cmp_rm32_imm8, long: Cmp_rm32_imm32 }
                .with(bytes, constant);
        }
    };
    (code, Arg::Immediate(kind, constant.into()))
}

/// The instruction that gathers the signs of floats of this width, or else of bytes.
pub fn sign_bits(bits: u32, bytes: u8) -> Code {
    let codes = match bits {
        32 => [VEX_Vmovmskps_r32_xmm, VEX_Vmovmskps_r32_ymm],
        64 => [VEX_Vmovmskpd_r32_xmm, VEX_Vmovmskpd_r32_ymm],
        _ => [VEX_Vpmovmskb_r32_xmm, VEX_Vpmovmskb_r32_ymm],
    };
    codes[usize::from(bytes / 32)]
}

// By the size of the operand, from one byte up.
pub const CMP: [Code; 4] = [Cmp_r8_rm8, Cmp_r16_rm16, Cmp_r32_rm32, Cmp_r64_rm64];
pub const TEST: [Code; 4] = [Test_rm8_r8, Test_rm16_r16, Test_rm32_r32, Test_rm64_r64];
pub const MOVZX: [Code; 4] = [Movzx_r32_rm8, Movzx_r32_rm16, Mov_r32_rm32, Mov_r64_rm64];
pub const MOVSX: [Code; 4] = [Movsx_r64_rm8, Movsx_r64_rm16, Movsxd_r64_rm32, Mov_r64_rm64];
pub const STORE: [Code; 4] = [Mov_rm8_r8, Mov_rm16_r16, Mov_rm32_r32, Mov_rm64_r64];
pub const STORE_IMMEDIATE: [Code; 4] =
    [Mov_rm8_imm8, Mov_rm16_imm16, Mov_rm32_imm32, Mov_rm64_imm32];

// By the size of the mask, from eight lanes up.
pub const KAND: [Code; 4] =
    [VEX_Kandb_kr_kr_kr, VEX_Kandw_kr_kr_kr, VEX_Kandd_kr_kr_kr, VEX_Kandq_kr_kr_kr];
pub const KANDN: [Code; 4] =
    [VEX_Kandnb_kr_kr_kr, VEX_Kandnw_kr_kr_kr, VEX_Kandnd_kr_kr_kr, VEX_Kandnq_kr_kr_kr];
pub const KOR: [Code; 4] =
    [VEX_Korb_kr_kr_kr, VEX_Korw_kr_kr_kr, VEX_Kord_kr_kr_kr, VEX_Korq_kr_kr_kr];
pub const KXOR: [Code; 4] =
    [VEX_Kxorb_kr_kr_kr, VEX_Kxorw_kr_kr_kr, VEX_Kxord_kr_kr_kr, VEX_Kxorq_kr_kr_kr];
pub const KNOT: [Code; 4] = [VEX_Knotb_kr_kr, VEX_Knotw_kr_kr, VEX_Knotd_kr_kr, VEX_Knotq_kr_kr];
pub const KORTEST: [Code; 4] =
    [VEX_Kortestb_kr_kr, VEX_Kortestw_kr_kr, VEX_Kortestd_kr_kr, VEX_Kortestq_kr_kr];
pub const KMOV_OUT: [Code; 4] =
    [VEX_Kmovb_r32_kr, VEX_Kmovw_r32_kr, VEX_Kmovd_r32_kr, VEX_Kmovq_r64_kr];
pub const KUNPCK: [Code; 3] = [VEX_Kunpckbw_kr_kr_kr, VEX_Kunpckwd_kr_kr_kr, VEX_Kunpckdq_kr_kr_kr];
