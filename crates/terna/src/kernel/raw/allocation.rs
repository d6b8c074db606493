//! The memory of the arrays that a kernel makes.

use super::pointer;

/// Memory that a kernel allocated. Dropping it frees that.
#[derive(Debug)]
pub struct Allocation(Storage);

#[derive(Debug)]
enum Storage {
    /// The address that the run-time system gave.
    Native(u64),
    /// The address and the length of a leaked `Box<[u64]>`.
    Boxed(usize, usize),
}

impl Allocation {
    /// # Safety
    ///
    /// The run-time system must have given `address`, and nothing else may free it.
    #[inline]
    pub(super) unsafe fn adopt(address: u64) -> Allocation {
        Allocation(Storage::Native(address))
    }

    pub(super) fn copy_of(bytes: &[u8]) -> Allocation {
        let word = |chunk: &[u8]| chunk.iter().rfold(0, |word, &byte| word << 8 | u64::from(byte));
        let words = Box::into_raw(bytes.chunks(8).map(word).collect::<Box<[u64]>>());
        Allocation(Storage::Boxed(words.expose_provenance(), words.len()))
    }

    /// The address of the first byte.
    pub fn as_ptr(&self) -> *mut u8 {
        match self.0 {
            Storage::Native(address) => pointer(address),
            Storage::Boxed(address, _) => pointer(address as u64),
        }
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        match self.0 {
            // SAFETY: `adopt` was promised that nothing else frees it.
            Storage::Native(address) => unsafe { terna_codegen::release(address) },
            Storage::Boxed(_, length) => {
                let words = std::ptr::slice_from_raw_parts_mut(self.as_ptr().cast::<u64>(), length);
                // SAFETY: this is the box that `copy_of` leaked.
                drop(unsafe { Box::from_raw(words) });
            }
        }
    }
}
