//! Calling a kernel on addresses. Every safe way to call one comes through here.

#![allow(unsafe_code, reason = "this is where compiled code is called")]

mod allocation;
mod interpret;
mod regions;
mod trial;

use std::sync::Arc;

use smallvec::{SmallVec, smallvec};
use terna_ir::Outcome;
use terna_kernel::{LONGEST_AXIS, Root};

pub use self::allocation::Allocation;
use super::output::Reader;
use super::{
    Argument, ArgumentType, Array, Engine, Exception, Kernel, Output, OutputArray, Owner, Value,
};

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
        if self.uninitialized_empty {
            let message = "a kernel that is compiled with `uninitialized_empty` has no safe call";
            return Err(Exception::of_call("TypeError", message.into()));
        }
        let captured = self.captured().iter().map(|&(_, ty)| ArgumentType::Array(ty));
        let expected = self.signature.iter().cloned().chain(captured);
        super::argument::check(expected, arguments)?;
        let mut raw = RawArguments::new();
        arguments.iter().for_each(|argument| argument.add_to(&mut raw));
        Ok(raw)
    }

    /// Calls the kernel, checking nothing. `arguments` can be used again.
    ///
    /// # Safety
    ///
    /// The arguments, and after them the [`captured`](Kernel::captured) arrays, must have the
    /// types that it was compiled for, layouts included. Every element of each array must be
    /// valid to read throughout the call, and to write if its type is writable. For the
    /// [interpreter](super::Backend::Interpreter), the bytes between elements must be readable too.
    /// Arrays may overlap, but no Rust reference to what the kernel writes may be live.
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
            // SAFETY: the code leaves in the frame just the addresses that it has not freed.
            allocations.push((slot, address, Arc::new(unsafe { Allocation::adopt(address) })));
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
}
