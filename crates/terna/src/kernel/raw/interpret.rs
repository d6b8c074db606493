//! Calling a kernel in the reference interpreter.

use std::sync::Arc;

use terna_ir::Function;
use terna_ir::interpret::{self, Memory};

use super::{Allocation, pointer};
use crate::kernel::{Exception, Kernel, Output};

impl Kernel {
    /// Runs the IR on a copy of the arrays, where a stray access is caught, then copies back.
    ///
    /// # Safety
    ///
    /// As for [`Kernel::call_raw`].
    #[cold]
    pub(super) unsafe fn interpret(
        &self,
        function: &Function,
        words: &[u64],
    ) -> Result<Output, Exception> {
        let regions = self.regions(words);
        let (mut memory, mut words, mut copies) = (Memory::default(), words.to_vec(), Vec::new());
        let frame_bytes = 8 * self.interface.frame_words;
        words[0] = memory.allocate(vec![0; frame_bytes]);
        for (region, members) in regions {
            // SAFETY: the region is made of arrays that the caller vouches for.
            let read = |at| unsafe { pointer(at).read() };
            let bytes: Vec<u8> = region.clone().map(read).collect();
            let copy = memory.allocate(bytes.clone());
            members.into_iter().for_each(|at| words[at] = copy + (words[at] - region.start));
            copies.push((region, copy, bytes));
        }
        let fault = |fault| Exception::of_call("SystemError", format!("a fault in Terna: {fault}"));
        let outcome = interpret::run(function, &words, &mut memory, u64::MAX).map_err(fault)?;
        for (region, copy, before) in copies {
            let after = memory.bytes(copy, before.len()).map_err(fault)?;
            for (at, (_, &byte)) in
                region.zip(before.iter().zip(&*after)).filter(|(_, (a, b))| a != b)
            {
                // SAFETY: the code stored to this byte, so it is in a writable array.
                unsafe { pointer(at).write(byte) };
            }
        }

        let frame = memory.bytes(words[0], frame_bytes).map_err(fault)?.to_vec();
        let addresses = frame.as_chunks().0.iter().map(|word| u64::from_le_bytes(*word));
        let allocations = addresses.enumerate().skip(1).filter_map(|(slot, address)| {
            Some((slot, address, Arc::new(Allocation::copy_of(memory.allocation(address)?))))
        });
        self.finish(&outcome, &words, &allocations.collect::<Vec<_>>())
    }
}
