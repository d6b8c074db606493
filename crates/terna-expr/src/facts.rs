//! What is known of an integer without knowing its value.

use crate::Elem;

/// The integers from `min` to `max`, both included.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Interval<T> {
    /// The least.
    pub min: T,
    /// The greatest.
    pub max: T,
}

/// Facts that hold for every lane of a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Facts {
    signed: Interval<i64>,
    unsigned: Interval<u64>,
}

impl Facts {
    /// What the type alone says.
    pub fn any(elem: Elem) -> Facts {
        let max = (elem.mask() >> 1) as i64;
        Facts {
            signed: Interval { min: !max, max },
            unsigned: Interval { min: 0, max: elem.mask() },
        }
    }

    /// An integer whose signed value lies in `signed`.
    pub fn within(elem: Elem, signed: Interval<i64>) -> Facts {
        let bits = |value: i64| value as u64 & elem.mask();
        let unsigned = if (signed.min < 0) == (signed.max < 0) {
            Interval { min: bits(signed.min), max: bits(signed.max) }
        } else {
            Facts::any(elem).unsigned
        };
        Facts { signed, unsigned }
    }

    /// Bounds on the value read as signed.
    pub fn signed(&self) -> Interval<i64> {
        self.signed
    }

    /// Bounds on the value read as unsigned.
    pub fn unsigned(&self) -> Interval<u64> {
        self.unsigned
    }
}
