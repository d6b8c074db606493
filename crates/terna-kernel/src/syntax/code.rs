//! Untyped register code: what is left of a function once its syntax is dealt with.
//!
//! Jumps go forwards, except those to the head of an enclosing loop. So one pass over the
//! instructions meets every path into a label before the label itself.

use std::ops::Range;

use ruff_python_ast::name::Name;
use ruff_python_ast::{CmpOp, Operator, UnaryOp};
use ruff_text_size::TextRange;
use smallvec::SmallVec;

use crate::Object;

/// A register, or a value that is read like one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Slot(pub u32);

/// What a slot stands for.
#[derive(Debug)]
pub enum Role {
    /// A variable that the function binds.
    Local(Name),
    /// A name that it only reads, and where it first does.
    Free(Name, TextRange),
    /// An intermediate result.
    Temporary,
    /// A constant.
    Literal(Object),
}

/// A target of jumps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Label(pub u32);

/// The kinds of value that are made of other values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// The items.
    Tuple,
    /// The items, which a kernel cannot change.
    List,
    /// The start, the stop and the step, each of which may be `None`.
    Slice,
    /// The start, the stop and the step, as Python ints.
    Range,
    /// A sequence and the first number.
    Enumerate,
    /// The sequences, which must be of one length if it is strict.
    Zip { is_strict: bool },
    /// A sequence.
    Reversed,
    /// The strings and numbers of an f-string.
    Text,
    /// The class, then the message if there is one.
    Exception,
    /// The dtype that `numpy.iinfo` or `numpy.finfo` describes.
    Limits,
    /// The receiver of the method with this name.
    Method(&'static str),
}

/// What an instruction does, with its operands.
#[derive(Debug)]
pub enum Action {
    /// `value`
    Move,
    /// `operand`
    Unary(UnaryOp),
    /// `left, right`
    Binary(Operator),
    /// `left, right`
    Compare(CmpOp),
    /// `object`
    Attribute(Name),
    /// `object, indices...`
    Subscript,
    /// `value, object`: the value as an element of the object, if converting it cannot fail. Paths
    /// that differ only in its type can then merge, and share one store.
    Coerce,
    /// `value, object, indices...`
    Store,
    /// `callee, arguments...`: the last arguments go by these keywords.
    Call(Box<[Name]>),
    /// `parts...`
    Build(Form),
    /// `sequence`: the item at `position`, given that there must be `count`.
    Unpack { position: usize, count: usize },
    /// `iterable`: the range of a `for` loop's counter.
    Count,
    /// `range`: the counter's first value.
    Start,
    /// `range, counter`: whether the loop goes on.
    Continues,
    /// `iterable, range, counter`: the item for this trip.
    Item,
    /// `range, counter`: the counter's next value.
    Advance,
    /// `iterable`: does what it does when it runs out.
    Finish,
    /// `condition`: jumps if its truth is `when`.
    Branch { when: bool, target: Label },
    /// Jumps.
    Jump(Label),
    /// Where the jumps to the label arrive.
    Label(Label),
    /// The head of the loop with this index.
    Loop(usize),
    /// `value`
    Return,
    /// `exception`
    Raise,
}

/// One step of a function.
#[derive(Debug)]
pub struct Instruction {
    pub action: Action,
    pub operands: SmallVec<[Slot; 4]>,
    pub result: Option<Slot>,
    /// The operands and the result that nothing after this instruction reads.
    pub dying: SmallVec<[Slot; 4]>,
    pub span: TextRange,
}

/// A `for` or a `while`.
#[derive(Debug)]
pub struct Loop {
    /// The label that starts the next trip.
    pub head: Label,
    /// The instructions, of which the last is a jump.
    pub body: Range<usize>,
    /// The slots of what a `for` loop iterates over, and of its counter's range.
    pub iteration: Option<(Slot, Slot)>,
    /// Whether a counter of the loop is used as an index, so that an array's length bounds it.
    pub walks_array: bool,
    /// The registers that are live at the head, and that the body writes.
    pub written: Vec<Slot>,
    /// The registers that are live at the head, and that the body only reads.
    pub read: Vec<Slot>,
}

/// A function's body. Its parameters are the first slots.
#[derive(Debug, Default)]
pub struct Code {
    pub instructions: Vec<Instruction>,
    pub slots: Vec<Role>,
    pub loops: Vec<Loop>,
    /// For each label, the registers that may be read after it, in order.
    pub live: Vec<Vec<Slot>>,
    /// The registers that may be read before they are written, in order.
    pub live_on_entry: Vec<Slot>,
}

impl Code {
    pub fn role(&self, slot: Slot) -> &Role {
        &self.slots[slot.0 as usize]
    }

    pub fn live_at(&self, label: Label) -> &[Slot] {
        &self.live[label.0 as usize]
    }
}
