//! An expression as a flat list of items, each after its operands. Types are not yet checked.

use std::fmt;
use std::ops::Range;

use super::Function;
use crate::{Elem, Intrinsic, Op, Type};

/// The value of a literal, or of one lane.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    /// A boolean.
    Bool(bool),
    /// An integer of any width.
    Int(i128),
    /// A float of any width.
    Float(f64),
}

impl Number {
    #[inline]
    pub(crate) fn from_lane(elem: Elem, lane: u64) -> Number {
        match elem {
            Elem::Int(1) => Number::Bool(lane != 0),
            Elem::Float(_) => Number::Float(elem.decode_float(lane)),
            _ => Number::Int(elem.integer(lane)),
        }
    }

    /// The lane that holds this number, or the nearest float.
    #[inline]
    pub(crate) fn to_lane(self, elem: Elem) -> Option<u64> {
        match (self, elem) {
            (Number::Bool(holds), Elem::Int(1)) => Some(holds.into()),
            (Number::Float(value), Elem::Float(_)) if value.is_nan() => {
                Some(elem.encode_float(f64::NAN))
            }
            (Number::Float(value), Elem::Float(_)) => Some(elem.encode_float(value)),
            (Number::Int(value), Elem::Float(_)) => Some(elem.encode_float(value as f64)),
            (Number::Int(value), _) => elem.lane_of(value),
            _ => None,
        }
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Number::Bool(holds) => holds.fmt(f),
            Number::Int(value) => value.fmt(f),
            Number::Float(value) if value.is_nan() => f.write_str("nan"),
            Number::Float(value) => write!(f, "{value:?}"),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Head {
    /// A variable, whose name is at `Item::range` in `Tape::names`. It has only this one item.
    Name,
    /// An integer, as its sign and magnitude.
    Int(bool, u64),
    Float(f64),
    /// A function, whose operands are at `Item::range` in `Tape::operands`.
    Call(Function),
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Item {
    pub head: Head,
    pub annotation: Option<Type>,
    pub range: Range<u32>,
    /// Its bytes in the source, or `0..0`.
    pub span: Range<u32>,
}

impl Item {
    #[inline]
    pub fn literal(number: Number, annotation: Option<Type>) -> Item {
        let (head, annotation) = match number {
            Number::Bool(holds) => (Head::Int(false, holds.into()), Some(Type::BOOL)),
            Number::Int(value) => (Head::Int(value < 0, value.unsigned_abs() as u64), annotation),
            Number::Float(value) => (Head::Float(value), annotation),
        };
        Item { head, annotation, range: 0..0, span: 0..0 }
    }

    #[inline]
    pub fn number(&self) -> Option<Number> {
        match self.head {
            Head::Int(false, bit @ 0..=1) if self.annotation == Some(Type::BOOL) => {
                Some(Number::Bool(bit == 1))
            }
            Head::Int(negative, magnitude) => {
                Some(Number::Int(if negative { -i128::from(magnitude) } else { magnitude.into() }))
            }
            Head::Float(value) => Some(Number::Float(value)),
            Head::Name | Head::Call(_) => None,
        }
    }

    pub fn span(&self) -> Range<usize> {
        self.span.start as usize..self.span.end as usize
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Tape {
    pub items: Vec<Item>,
    pub operands: Vec<u32>,
    pub names: String,
    pub root: u32,
}

impl Tape {
    pub fn with_capacity(items: usize) -> Tape {
        let (operands, names) = (Vec::with_capacity(items + items / 2), String::with_capacity(32));
        Tape { items: Vec::with_capacity(items), operands, names, root: 0 }
    }

    /// Adds an item, which is the root until another is added.
    #[inline(always)]
    pub fn push(&mut self, item: Item) -> u32 {
        self.root = self.items.len() as u32;
        self.items.push(item);
        self.root
    }

    #[inline]
    pub fn push_name(&mut self, name: &str, annotation: Option<Type>, span: Range<u32>) -> u32 {
        let start = self.names.len() as u32;
        self.names.push_str(name);
        self.push(Item {
            head: Head::Name,
            annotation,
            range: start..self.names.len() as u32,
            span,
        })
    }

    #[inline(always)]
    pub fn push_call(
        &mut self,
        function: Function,
        operands: &[u32],
        annotation: Option<Type>,
        span: Range<u32>,
    ) -> u32 {
        let start = self.operands.len() as u32;
        self.operands.extend(operands.iter().copied());
        self.push(Item {
            head: Head::Call(function),
            annotation,
            range: start..self.operands.len() as u32,
            span,
        })
    }

    #[inline]
    pub fn name(&self, item: &Item) -> &str {
        &self.names[item.range.start as usize..item.range.end as usize]
    }

    #[inline]
    pub fn operands(&self, item: &Item) -> &[u32] {
        if let Head::Call(_) = item.head {
            &self.operands[item.range.start as usize..item.range.end as usize]
        } else {
            &[]
        }
    }

    /// Annotates as boolean each plain name that can be nothing else.
    pub fn infer_booleans(&mut self, is_condition: bool) {
        // The operands that have the type of the result, or of each other.
        let alike = |item: &Item| match (item.head, self.operands(item)) {
            (Head::Call(Function::Plain(Op::Select)), [_, arms @ ..]) => (arms, true),
            (Head::Call(Function::Plain(Op::Eq | Op::Ne)), sides) => (sides, false),

            (
                Head::Call(Function::Plain(Op::Intrinsic(
                    Intrinsic::Likely | Intrinsic::LikelyIfInnermost,
                ))),
                tagged,
            ) => (tagged, true),
            (Head::Call(Function::Repeat(_)), repeated) => (repeated, true),
            _ => (&[][..], false),
        };
        let mut boolean = vec![false; self.items.len()];
        boolean[self.root as usize] = is_condition;
        for (index, item) in self.items.iter().enumerate() {
            let (conditions, gives) = match (item.head, self.operands(item)) {
                (Head::Call(Function::Logical(_)), all) => (all, true),
                (Head::Call(Function::Plain(Op::Select)), [condition, ..]) => {
                    (std::slice::from_ref(condition), false)
                }
                (Head::Call(Function::Plain(op) | Function::Reversed(op)), _) => {
                    (&[][..], op.is_comparison())
                }
                _ => (&[][..], item.annotation == Some(Type::BOOL)),
            };
            conditions.iter().for_each(|&condition| boolean[condition as usize] = true);
            boolean[index] |= gives;
        }
        for index in (0..self.items.len()).chain((0..self.items.len()).rev()) {
            let (group, includes_result) = alike(&self.items[index]);
            if includes_result && boolean[index]
                || group.iter().any(|&member| boolean[member as usize])
            {
                group.iter().for_each(|&member| boolean[member as usize] = true);
                boolean[index] = true;
            }
        }
        for (item, boolean) in self.items.iter_mut().zip(boolean) {
            if boolean && item.head == Head::Name {
                item.annotation.get_or_insert(Type::BOOL);
            }
        }
    }
}
