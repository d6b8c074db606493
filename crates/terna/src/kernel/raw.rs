//! Calling a kernel on addresses. Every safe way to call one comes through here.

#![allow(unsafe_code, reason = "this is where compiled code is called")]

use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

use smallvec::{SmallVec, smallvec};
use terna_ir::interpret::{self, Memory};
use terna_ir::{Function, Outcome};
use terna_kernel::{LONGEST_AXIS, Root};

use super::output::Reader;
use super::{
    Argument, ArgumentType, Array, ArrayType, Engine, Exception, Kernel, Output, OutputArray,
    Owner, Tuner, Tuning, Value,
};

const CACHE_LINE: usize = 64;
/// More bytes than a cache holds.
const BEYOND_CACHES: u64 = 1 << 28;

/// The arguments of a call, as numbers and addresses. Making them allocates nothing.
#[derive(Clone, Debug)]
pub struct RawArguments {
    /// The first is kept for the address of the frame.
    words: SmallVec<[u64; 32]>,
    longest_axis: usize,
}

impl Default for RawArguments {
    #[inline]
    fn default() -> RawArguments {
        RawArguments { words: smallvec![0], longest_axis: 0 }
    }
}

impl RawArguments {
    /// No arguments yet.
    #[inline]
    pub fn new() -> RawArguments {
        RawArguments::default()
    }

    /// Adds a number, by its [`bits`](super::Scalar::bits).
    #[inline]
    pub fn scalar(&mut self, bits: u64) {
        self.words.push(bits);
    }

    /// Adds an array, by the address of its first element. The strides are in bytes.
    #[inline]
    pub fn array(&mut self, data: *mut u8, shape: &[usize], strides: &[isize]) {
        self.words.push(data.expose_provenance() as u64);
        for &length in shape {
            self.longest_axis = self.longest_axis.max(length);
            self.words.push(length as u64);
        }
        strides.iter().for_each(|&stride| self.words.push(stride as u64));
    }
}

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
    fn copy_of(bytes: &[u8]) -> Allocation {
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
            // SAFETY: the address was taken out of a frame, so nothing else frees it.
            Storage::Native(address) => unsafe { terna_codegen::release(address) },
            Storage::Boxed(_, length) => {
                let words = std::ptr::slice_from_raw_parts_mut(self.as_ptr().cast::<u64>(), length);
                // SAFETY: this is the box that `copy_of` leaked.
                drop(unsafe { Box::from_raw(words) });
            }
        }
    }
}

fn pointer(address: u64) -> *mut u8 {
    std::ptr::with_exposed_provenance_mut(address as usize)
}

impl Kernel {
    /// Calls the kernel. The [`captured`](Kernel::captured) arrays follow the arguments.
    ///
    /// Arguments of other types than it was compiled for raise `TypeError`.
    pub fn call(&self, arguments: &mut [Argument<'_>]) -> Result<Value, Exception> {
        let mut raw = self.checked(arguments)?;
        // SAFETY: the types were just checked. Each array is a whole borrow that outlives the
        // call, and a unique one if it is writable. Booleans are stored only as 0 and 1.
        let output = unsafe { self.call_raw(&mut raw) }?;
        let copied = output.try_map(&|array| {
            let start = match &array.owner {
                Owner::Input(position) => pointer(raw.words[self.interface.inputs[*position]]),
                Owner::New(allocation) => allocation.as_ptr(),
            };
            let OutputArray { dtype, offset, shape, strides, .. } = &*array;
            Array::gather(*dtype, shape, strides, |at, element| {
                // SAFETY: a returned view lies within its owner, which is still borrowed or held.
                unsafe {
                    start
                        .offset(offset + at)
                        .copy_to_nonoverlapping(element.as_mut_ptr(), element.len())
                }
            })
        });
        copied.map_err(|error| Exception::of_call("MemoryError", error.to_string()))
    }

    /// The arguments as numbers and addresses, if they have the types that it was compiled for.
    #[inline]
    fn checked(&self, arguments: &mut [Argument<'_>]) -> Result<RawArguments, Exception> {
        let captured = self.captured().iter().map(|&(_, ty)| ArgumentType::Array(ty));
        let expected = self.signature.iter().cloned().chain(captured);
        super::argument::check(expected, arguments)?;
        let mut raw = RawArguments::new();
        arguments.iter_mut().for_each(|argument| argument.add_to(&mut raw));
        Ok(raw)
    }

    /// Calls the kernel, checking nothing. `arguments` can be used again.
    ///
    /// # Safety
    ///
    /// The arguments, and after them the [`captured`](Kernel::captured) arrays, must have the
    /// types that it was compiled for, layouts included. Every element of each array must be
    /// valid to read throughout the call, and to write if its type is writable.
    #[inline]
    pub unsafe fn call_raw(&self, arguments: &mut RawArguments) -> Result<Output, Exception> {
        if arguments.longest_axis > LONGEST_AXIS as usize {
            return Err(Exception::of_call("ValueError", "an axis is longer than 2**56".into()));
        }
        let code = match &self.engine {
            Engine::Native(code) => code,
            Engine::Interpreted(function) => {
                // SAFETY: the caller promises the same.
                return unsafe { self.interpret(function, &arguments.words) };
            }
        };
        let mut frame: SmallVec<[u64; 8]> = smallvec![0; self.interface.frame_words];
        arguments.words[0] = frame.as_mut_ptr().expose_provenance() as u64;
        // SAFETY: the front end checks each index, so the code touches only the frame, what it
        // allocates, and the elements that the caller vouches for.
        let outcome = unsafe { code.call(&arguments.words) };
        let mut allocations: SmallVec<[_; 4]> = SmallVec::new();
        for (slot, &address) in
            frame.iter().enumerate().skip(1).filter(|(_, address)| **address != 0)
        {
            allocations.push((slot, address, Arc::new(Allocation(Storage::Native(address)))));
        }
        self.finish(&outcome, &arguments.words, &allocations)
    }

    /// Reads an outcome, given the call's words, and each allocation with its word of the frame
    /// and the address at which the code saw it.
    #[inline]
    fn finish(
        &self,
        outcome: &Outcome,
        words: &[u64],
        allocations: &[(usize, u64, Arc<Allocation>)],
    ) -> Result<Output, Exception> {
        let find_owner = |root| match root {
            Root::Input(position) => {
                (Owner::Input(position), words[self.interface.inputs[position]])
            }
            Root::Allocation(slot) => {
                let found = allocations.iter().find(|it| it.0 == slot);
                let (_, address, allocation) = found.expect("a live array is never freed");
                (Owner::New(allocation.clone()), *address)
            }
        };
        match outcome {
            Outcome::Trapped(trap, details) => {
                Err(Exception::of_trap(&self.interface, *trap, details))
            }
            Outcome::Returned(results) => {
                let shape = &self.interface.results[results[0] as usize];
                Ok(Reader { words: &results[1..], find_owner }.read(shape))
            }
        }
    }

    /// The type of each array that is passed.
    fn array_types(&self) -> Vec<ArrayType> {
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
    fn regions(&self, words: &[u64]) -> Vec<(Range<u64>, Vec<usize>)> {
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

    /// Runs the IR on a copy of the arrays, where a stray access is caught, then copies back.
    ///
    /// # Safety
    ///
    /// As for [`Kernel::call_raw`]. The bytes between an array's elements must be readable too.
    #[cold]
    unsafe fn interpret(&self, function: &Function, words: &[u64]) -> Result<Output, Exception> {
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
        self.search(&mut |kernel, records| {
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
