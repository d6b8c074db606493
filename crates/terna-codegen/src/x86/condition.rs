//! The conditions that x86 can test its flags for.

use iced_x86::Code;

use super::forms::following;

/// A condition, numbered as in the instructions that test it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Condition(u8);

impl Condition {
    pub const BELOW: Condition = Condition(2);
    pub const ABOVE_OR_EQUAL: Condition = Condition(3);
    pub const EQUAL: Condition = Condition(4);
    pub const NOT_EQUAL: Condition = Condition(5);
    pub const BELOW_OR_EQUAL: Condition = Condition(6);
    pub const ABOVE: Condition = Condition(7);
    pub const SIGN: Condition = Condition(8);
    pub const UNORDERED: Condition = Condition(10);
    pub const LESS: Condition = Condition(12);
    pub const LESS_OR_EQUAL: Condition = Condition(14);

    /// The condition that holds when this one does not.
    pub const fn negated(self) -> Condition {
        Condition(self.0 ^ 1)
    }

    /// This condition if `holds`, else its negation.
    pub const fn holding(self, holds: bool) -> Condition {
        if holds { self } else { self.negated() }
    }

    /// The same test of two integers after they are exchanged.
    pub const fn swapped(self) -> Condition {
        match self.0 {
            2 | 3 | 6 | 7 => Condition(9 - self.0),
            12..=15 => Condition(27 - self.0),
            _ => self,
        }
    }

    /// The jump with an 8-bit or a 32-bit displacement.
    pub fn jump(self, is_short: bool) -> Code {
        following(if is_short { Code::Jo_rel8_64 } else { Code::Jo_rel32_64 }, 3 * self.0 as usize)
    }

    /// The conditional move of 4 or 8 bytes.
    pub fn cmov(self, bytes: u8) -> Code {
        let first = if bytes == 8 { Code::Cmovo_r64_rm64 } else { Code::Cmovo_r32_rm32 };
        following(first, 3 * self.0 as usize)
    }

    /// Whether `code` is a conditional move or sets a byte, and so leaves the flags alone.
    pub fn is_read_by(code: Code) -> bool {
        (Code::Cmovo_r16_rm16..=Code::Cmovg_r64_rm64).contains(&code)
            || (Code::Seto_rm8..=Code::Setg_rm8).contains(&code)
    }

    /// The instruction that writes the condition to a byte.
    pub fn set(self) -> Code {
        following(Code::Seto_rm8, self.0.into())
    }
}
