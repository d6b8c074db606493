//! Encodes instructions, and joins runs of them with the shortest jumps that reach.

use std::ops::Range;

use iced_x86::{Code, Encoder, IcedError, Instruction, Register};
use terna_ir::Origin;

use super::condition::Condition;
use crate::Error;

/// The size of a cache line, and of what the CPU fetches at once.
const LINE: usize = 64;
/// After this many rounds of lengthening jumps, all are made long, to keep the time linear.
const ROUNDS: usize = 8;

/// The no-operation instructions that the manuals recommend, by length.
const NOPS: [&[u8]; 9] = [
    &[0x90],
    &[0x66, 0x90],
    &[0x0f, 0x1f, 0x00],
    &[0x0f, 0x1f, 0x40, 0x00],
    &[0x0f, 0x1f, 0x44, 0x00, 0x00],
    &[0x66, 0x0f, 0x1f, 0x44, 0x00, 0x00],
    &[0x0f, 0x1f, 0x80, 0x00, 0x00, 0x00, 0x00],
    &[0x0f, 0x1f, 0x84, 0x00, 0x00, 0x00, 0x00, 0x00],
    &[0x66, 0x0f, 0x1f, 0x84, 0x00, 0x00, 0x00, 0x00, 0x00],
];

#[derive(Clone, Copy)]
pub struct Label(usize);

/// Something between two encoded instructions that depends on where they end up.
enum Mark {
    Label(Label),
    Jump {
        condition: Option<Condition>,
        to: Label,
        is_short: bool,
    },
    /// Pads to the next line if the code up to the label then spans fewer lines.
    AlignUntil(Label),
    /// The instruction before this has a displacement, `back` bytes ago, for this pool offset.
    Pool {
        offset: u32,
        back: u8,
    },
    Origin(Origin),
}

pub struct Assembler {
    encoder: Encoder,
    /// How many bytes the encoder holds.
    length: usize,
    marks: Vec<(usize, Mark)>,
    /// The latest estimate of each label's address.
    labels: Vec<usize>,
    origin: Origin,
    error: Option<IcedError>,
}

impl Assembler {
    pub fn new() -> Assembler {
        Assembler {
            encoder: Encoder::new(64),
            length: 0,
            marks: Vec::new(),
            labels: Vec::new(),
            origin: Origin::NONE,
            error: None,
        }
    }

    /// Appends an instruction. An address relative to `rip` is an offset in the pool.
    pub fn push(&mut self, instruction: Result<Instruction, IcedError>) {
        let encoded = instruction.and_then(|instruction| {
            let length = self.encoder.encode(&instruction, 0)?;
            self.length += length;
            if instruction.memory_base() == Register::RIP {
                let back = length - self.encoder.get_constant_offsets().displacement_offset();
                self.mark(Mark::Pool {
                    offset: instruction.memory_displacement32(),
                    back: back as u8,
                });
            }
            Ok(())
        });
        if let Err(error) = encoded {
            self.error.get_or_insert(error);
        }
    }

    pub fn label(&mut self) -> Label {
        self.labels.push(0);
        Label(self.labels.len() - 1)
    }

    pub fn bind(&mut self, label: Label) {
        self.mark(Mark::Label(label));
    }

    pub fn jump(&mut self, to: Label) {
        self.mark(Mark::Jump { condition: None, to, is_short: true });
    }

    pub fn jump_if(&mut self, condition: Condition, to: Label) {
        self.mark(Mark::Jump { condition: Some(condition), to, is_short: true });
    }

    /// Aligns a loop that begins here and ends at `end`.
    pub fn align_until(&mut self, end: Label) {
        self.mark(Mark::AlignUntil(end));
    }

    pub fn set_origin(&mut self, origin: Origin) {
        if std::mem::replace(&mut self.origin, origin) != origin {
            self.mark(Mark::Origin(origin));
        }
    }

    fn mark(&mut self, mark: Mark) {
        self.marks.push((self.length, mark));
    }

    /// Appends the code to `image`, which holds the pool. Gives the offset at which the code
    /// begins, and the offsets from there at which the origin changes.
    pub fn finish(mut self, image: &mut Vec<u8>) -> Result<(usize, Vec<(u32, Origin)>), Error> {
        let spans = self.relax();
        let entry = image.len().next_multiple_of(LINE);
        image.resize(entry, 0);
        let encoded = self.encoder.take_buffer();
        let (mut origins, mut copied) = (Vec::new(), 0);
        for ((position, mark), span) in self.marks.iter().zip(spans) {
            image.extend_from_slice(&encoded[std::mem::replace(&mut copied, *position)..*position]);
            match *mark {
                Mark::Label(_) => {}
                Mark::Origin(origin) => origins.push((span.start as u32, origin)),
                Mark::AlignUntil(_) => pad(image, span.len()),
                Mark::Pool { offset, back } => {
                    let (field, distance) = (image.len() - usize::from(back), image.len() as i32);
                    image[field..][..4].copy_from_slice(&(offset as i32 - distance).to_le_bytes());
                }
                Mark::Jump { condition, to, is_short } => {
                    let plain = if is_short { Code::Jmp_rel8_64 } else { Code::Jmp_rel32_64 };
                    let code = condition.map_or(plain, |condition| condition.jump(is_short));
                    self.encoder.set_buffer(std::mem::take(image));
                    let jump = Instruction::with_branch(code, self.labels[to.0] as u64)
                        .and_then(|jump| self.encoder.encode(&jump, span.start as u64));
                    self.error = self.error.or(jump.err());
                    *image = self.encoder.take_buffer();
                }
            }
        }
        image.extend_from_slice(&encoded[copied..]);
        self.error.map_or(Ok((entry, origins)), |error| Err(Error::Internal(error.to_string())))
    }

    /// Lengthens the jumps that do not reach, and gives the addresses that each mark fills.
    fn relax(&mut self) -> Vec<Range<usize>> {
        let mut lengths = vec![0; self.marks.len()];
        let mut round = 0;
        loop {
            let spans = self.place(&lengths);
            let mut changed = false;
            for (((_, mark), span), length) in self.marks.iter_mut().zip(&spans).zip(&mut lengths) {
                match mark {
                    Mark::Jump { to, is_short: is_short @ true, .. } => {
                        let distance = self.labels[to.0] as i64 - span.end as i64;
                        *is_short = round < ROUNDS && i8::try_from(distance).is_ok();
                        changed |= !*is_short;
                    }
                    Mark::AlignUntil(end) => {
                        let measured = self.labels[end.0] - span.end;
                        changed |= std::mem::replace(length, measured) != measured;
                    }
                    _ => {}
                }
            }
            if !changed {
                return spans;
            }
            round += 1;
        }
    }

    /// Gives addresses to the labels and marks. `lengths` has those of the loops to align.
    fn place(&mut self, lengths: &[usize]) -> Vec<Range<usize>> {
        let mut added = 0;
        let span = |((position, mark), &length): (&(usize, Mark), &usize)| {
            let start = position + added;
            let size = match *mark {
                Mark::Label(label) => {
                    self.labels[label.0] = start;
                    0
                }
                Mark::Jump { is_short: true, .. } => 2,
                Mark::Jump { condition, .. } => 5 + usize::from(condition.is_some()),
                Mark::AlignUntil(_)
                    if (start % LINE + length).div_ceil(LINE) > length.div_ceil(LINE) =>
                {
                    start.next_multiple_of(LINE) - start
                }
                _ => 0,
            };
            added += size;
            start..start + size
        };
        self.marks.iter().zip(lengths).map(span).collect()
    }
}

fn pad(image: &mut Vec<u8>, mut bytes: usize) {
    while bytes > 0 {
        let nop = NOPS[bytes.min(NOPS.len()) - 1];
        image.extend_from_slice(nop);
        bytes -= nop.len();
    }
}
