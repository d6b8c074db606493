//! The stretches of memory that a call's arrays lie in, for those who must copy them.

use std::ops::Range;

use crate::kernel::{ArgumentType, ArrayType, Kernel};

impl Kernel {
    /// The type of each array that is passed.
    pub(super) fn array_types(&self) -> Vec<ArrayType> {
        fn gather(types: &[ArgumentType], arrays: &mut Vec<ArrayType>) {
            for ty in types {
                match ty {
                    ArgumentType::Array(array) => arrays.push(*array),
                    ArgumentType::Tuple(items) => gather(items, arrays),
                    _ => {}
                }
            }
        }
        let mut arrays = Vec::new();
        gather(&self.signature, &mut arrays);
        arrays.extend(self.captured().iter().map(|it| it.1));
        arrays
    }

    /// The memory of the arrays: each stretch, with the first word of each array that is in it.
    pub(super) fn regions(&self, words: &[u64]) -> Vec<(Range<u64>, Vec<usize>)> {
        let inputs = self.interface.inputs.iter().zip(self.array_types());
        let mut extents: Vec<_> = inputs.map(|(&at, ty)| (extent(&words[at..], ty), at)).collect();
        extents.sort_by_key(|(extent, _)| extent.start);
        // Arrays that overlap must go on doing so.
        let mut regions: Vec<(Range<u64>, Vec<usize>)> = Vec::new();
        for (extent, at) in extents {
            match regions.last_mut().filter(|(region, _)| extent.start < region.end) {
                Some((region, members)) => {
                    region.end = region.end.max(extent.end);
                    members.push(at);
                }
                None => regions.push((extent, vec![at])),
            }
        }
        regions
    }
}

/// The addresses that the array whose words come first in `words` spans.
fn extent(words: &[u64], ty: ArrayType) -> Range<u64> {
    let (shape, strides) = words[1..][..2 * usize::from(ty.ndim)].split_at(ty.ndim.into());
    if shape.contains(&0) {
        return words[0]..words[0];
    }
    let reaches =
        || shape.iter().zip(strides).map(|(&length, &stride)| (length as i64 - 1) * stride as i64);
    let (low, high) = (reaches().map(|it| it.min(0)).sum(), reaches().map(|it| it.max(0)).sum());
    words[0].wrapping_add_signed(low)..words[0].wrapping_add_signed(high) + ty.dtype.size() as u64
}
