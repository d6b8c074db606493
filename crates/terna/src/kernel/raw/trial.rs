//! The calls that a tuner times, each on fresh copies of what the kernel may write to.

use std::time::Instant;

use super::{RawArguments, pointer};
use crate::kernel::{Argument, Exception, Kernel, Tuner, Tuning};

const CACHE_LINE: usize = 64;
/// More bytes than a cache holds.
const BEYOND_CACHES: u64 = 1 << 28;

impl Tuner {
    /// Measures the kernel on these arguments, which are as for [`Kernel::call`], and are left
    /// as they are. If it raises an exception, so does this.
    pub fn tune(&self, arguments: &mut [Argument<'_>]) -> Result<Tuning, Exception> {
        let raw = self.untuned().checked(arguments)?;
        // SAFETY: as for `Kernel::call`. Its arrays have no gaps.
        unsafe { self.tune_raw(&raw) }
    }

    /// Measures the kernel, checking nothing. What it may write to is copied first.
    ///
    /// # Safety
    ///
    /// As for [`Kernel::call_raw`] of the [untuned](Tuner::untuned) kernel. The bytes between an
    /// array's elements must be readable too.
    pub unsafe fn tune_raw(&self, arguments: &RawArguments) -> Result<Tuning, Exception> {
        let kernel = self.untuned();
        let inputs = kernel.interface.inputs.iter().zip(kernel.array_types());
        let writable: Vec<usize> = inputs.filter(|it| it.1.is_writable).map(|it| *it.0).collect();
        let (mut moved, mut copies, mut shared) = (arguments.clone(), Vec::new(), Vec::new());
        for (region, members) in kernel.regions(&arguments.words) {
            if !members.iter().any(|at| writable.contains(at)) {
                shared.push(region.start..region.end.min(region.start + BEYOND_CACHES));
                continue;
            }
            let (mut room, length) = (Vec::<u8>::new(), (region.end - region.start) as usize);
            room.try_reserve_exact(length + CACHE_LINE).map_err(|_| {
                Exception::of_call("MemoryError", "no room to copy the arguments".into())
            })?;
            // The copy lies in its cache lines as the original does.
            let shift = (region.start as usize).wrapping_sub(room.as_ptr().addr()) % CACHE_LINE;
            let copy = room.as_mut_ptr().wrapping_add(shift);
            for at in members {
                moved.words[at] =
                    copy.expose_provenance() as u64 + (moved.words[at] - region.start);
            }
            copies.push((pointer(region.start), copy, length, room));
        }
        self.search(&mut |kernel: &Kernel, records| {
            // A small array is then in the cache, and of a large one the last call's lines are not.
            for at in shared.iter().flat_map(|region| region.clone().step_by(CACHE_LINE)) {
                // SAFETY: the caller vouches for the region.
                unsafe { pointer(at).read_volatile() };
            }
            for &(original, copy, length, _) in &copies {
                // SAFETY: the caller vouches for the original, and the copy lies within its room.
                unsafe { original.copy_to_nonoverlapping(copy, length) };
            }
            let mut arguments = moved.clone();
            arguments.words.extend(records.map(|it| it.as_mut_ptr().expose_provenance() as u64));
            let start = Instant::now();
            // SAFETY: the kernel is for the same types, and the copies are laid out as the
            // originals are. One that is instrumented is given a record for each of its sites.
            let result = unsafe { kernel.call_raw(&mut arguments) };
            let time = start.elapsed();
            result.map(|_| time)
        })
    }
}
