//! Executable memory, and the convention by which its code is called.
//!
//! Every function is `extern "C" fn(arguments: *const u64, results: *mut u64) -> usize`. It
//! writes the values that it reports, and returns the number of the [`Ending`] that it reached.

#![allow(unsafe_code)]

use std::fmt;
use std::ops::Range;

use memmap2::{Mmap, MmapMut};
use smallvec::SmallVec;
use terna_ir::{Function, Origin, Outcome, Trap, Value};

use crate::Error;
use crate::disassemble::decode;

/// One way for a function to end.
#[derive(Debug)]
pub struct Ending {
    trap: Option<Trap>,
    reports: SmallVec<[Report; 2]>,
}

/// A reported value is `written & mask | constant`, so a constant needs no code, and a narrow
/// value may be written with anything above it.
#[derive(Clone, Copy, Debug)]
struct Report {
    mask: u64,
    constant: u64,
}

impl Ending {
    /// A return, or a trap. The code must write those of `values` that are not constants, each at
    /// its position in the list.
    pub fn new(function: &Function, trap: Option<Trap>, values: &[Value]) -> Ending {
        let report = |&value: &Value| match function.as_constant(value) {
            Some(constant) => Report { mask: 0, constant },
            None => Report { mask: function.ty(value).elem.mask(), constant: 0 },
        };
        Ending { trap, reports: values.iter().map(report).collect() }
    }

    /// The positions of the values that the code must write.
    pub fn written(&self) -> impl DoubleEndedIterator<Item = usize> {
        (0..self.reports.len()).filter(|&position| self.reports[position].mask != 0)
    }
}

/// What a back end makes. It runs at any address that is a multiple of 64.
pub struct Image {
    pub bytes: Vec<u8>,
    /// The bytes that are not constants. The function begins with the first.
    pub instructions: Range<usize>,
    pub endings: Vec<Ending>,
    /// The offsets among the instructions at which the origin changes, in order.
    pub origins: Vec<(u32, Origin)>,
}

/// A compiled function, in memory that is executable and not writable. Dropping it frees that.
#[derive(Debug)]
pub struct Code {
    memory: Mmap,
    instructions: Range<usize>,
    parameters: usize,
    most_reports: usize,
    endings: Vec<Ending>,
    origins: Vec<(u32, Origin)>,
}

/// An instruction of a [`Code`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Line {
    /// Its distance from the first instruction, which is how jumps name their targets.
    pub offset: u32,
    /// Its assembly language.
    pub text: String,
    /// Where it came from.
    pub origin: Origin,
}

impl fmt::Display for Line {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:4x}  {}", self.offset, self.text)
    }
}

impl Code {
    pub(crate) fn load(image: Image, parameters: usize) -> Result<Code, Error> {
        let Image { bytes, instructions, endings, origins } = image;
        let memory = MmapMut::map_anon(bytes.len())
            .and_then(|mut memory| {
                memory.copy_from_slice(&bytes);
                memory.make_exec()
            })
            .map_err(|error| Error::Memory(error.to_string()))?;
        // SAFETY: The range is that of a live mapping.
        #[cfg(not(target_arch = "x86_64"))]
        if !unsafe { clear_cache::clear_cache(memory.as_ptr(), memory.as_ptr_range().end) } {
            return Err(Error::Memory("the instruction cache could not be cleared".into()));
        }
        let most_reports = endings.iter().map(|ending| ending.reports.len()).max().unwrap_or(0);
        Ok(Code { memory, instructions, parameters, most_reports, endings, origins })
    }

    /// Runs the function on the bits of its arguments, each with zeros above them.
    ///
    /// # Safety
    ///
    /// The function must be one that the interpreter would run on these arguments without a
    /// fault, given the same memory. What it reads must not be written meanwhile, and what it
    /// writes must not be otherwise in use.
    ///
    /// # Panics
    ///
    /// If there is not one argument for each parameter.
    #[inline]
    pub unsafe fn call(&self, args: &[u64]) -> Outcome {
        assert_eq!(args.len(), self.parameters, "one argument for each parameter");
        let mut results = SmallVec::from_buf([0; 8]);
        if self.most_reports > results.len() {
            results.resize(self.most_reports, 0);
        }
        type Entry = unsafe extern "C" fn(*const u64, *mut u64) -> usize;
        // SAFETY: The mapping holds a function of this type there, made for this CPU. It
        // reads `parameters` arguments and writes at most `most_reports` results. The caller
        // vouches for its other accesses.
        let number = unsafe {
            let entry: Entry =
                std::mem::transmute(self.memory.as_ptr().add(self.instructions.start));
            entry(args.as_ptr(), results.as_mut_ptr())
        };
        let ending = &self.endings[number];
        results.truncate(ending.reports.len());
        for (result, report) in results.iter_mut().zip(&ending.reports) {
            *result = *result & report.mask | report.constant;
        }
        match ending.trap {
            Some(trap) => Outcome::Trapped(trap, results),
            None => Outcome::Returned(results),
        }
    }

    /// The instructions, in order.
    pub fn disassemble(&self) -> Vec<Line> {
        let line = |(offset, text): (u32, String)| {
            let changes = self.origins.partition_point(|change| change.0 <= offset);
            let origin = self.origins[..changes].last().map_or(Origin::NONE, |change| change.1);
            Line { offset, text, origin }
        };
        decode(&self.memory[self.instructions.clone()]).into_iter().map(line).collect()
    }
}
