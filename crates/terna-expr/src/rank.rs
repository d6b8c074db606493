//! An order on expressions that depends on their structure alone.
//!
//! Every choice between operands goes by rank and never by age, so a result does not depend on
//! what was built before it.

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;

/// Deeper expressions come first, then variables by name, then constants.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Rank(u64);

/// The low bits tell apart expressions of one depth. The high bits count down from a leaf's.
const KEY_BITS: u32 = 48;
const LEAF: u64 = 0xfffe;

#[inline]
pub(crate) fn mix(a: u64, b: u64) -> u64 {
    let product = u128::from(a ^ 0x243f_6a88_85a3_08d3) * 0x9e37_79b9_7f4a_7c15;
    (product as u64 ^ (product >> 64) as u64).wrapping_add(b)
}

impl Rank {
    fn new(level: u64, key: u64) -> Rank {
        Rank(level << KEY_BITS | key & ((1 << KEY_BITS) - 1))
    }

    pub fn leaf(key: u64) -> Rank {
        Rank::new(LEAF, key)
    }

    /// Sorts by the first three bytes of the name.
    pub fn named(name: &str) -> Rank {
        let prefix = (0..3)
            .fold(0, |key, i| key << 7 | u64::from(name.as_bytes().get(i).unwrap_or(&0) & 127));
        Rank::leaf(prefix << 27 | FxBuildHasher.hash_one(name) >> 37)
    }

    pub fn constant(key: u64) -> Rank {
        Rank::new(LEAF + 1, mix(key, 0))
    }

    /// The rank of an operation, of which `key` is a hash.
    #[inline(always)]
    pub fn above(key: u64, operands: impl IntoIterator<Item = Rank>) -> Rank {
        let (level, key) = operands.into_iter().fold((LEAF, key), |(level, key), operand| {
            (level.min(operand.0 >> KEY_BITS), mix(key, operand.0))
        });
        Rank::new(level.saturating_sub(1), mix(key, 0))
    }

    /// The rank of a list, which does not depend on how it is grouped, since text does not show that.
    pub fn joined(self, other: Rank) -> Rank {
        Rank::new((self.0 >> KEY_BITS).min(other.0 >> KEY_BITS), self.0.wrapping_add(other.0))
    }

    /// Another rank of the same depth.
    #[inline]
    pub fn varied(self, key: u64) -> Rank {
        Rank::new(self.0 >> KEY_BITS, mix(self.0, key))
    }

    /// The rank of the same expression, once it is no longer looked into.
    pub fn as_leaf(self) -> Rank {
        Rank::leaf(self.0)
    }

    /// The length of the longest path to a leaf.
    #[inline]
    pub fn depth(self) -> u32 {
        LEAF.saturating_sub(self.0 >> KEY_BITS) as u32
    }

    /// A number that sorts as the rank does.
    #[inline]
    pub fn bits(self) -> u64 {
        self.0
    }

    #[inline]
    pub fn hash(self) -> u64 {
        self.0.wrapping_mul(0x9e37_79b9_7f4a_7c15)
    }
}
