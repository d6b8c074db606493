//! Writes expression text, with only the parentheses that precedence needs.

use std::fmt::{self, Write};

use super::function::PREFIX;
use super::{Function, Head, Item, Number, Tape, TypeName};
use crate::{Elem, Op, Type};

/// A shared term with more operations than this is named by a `let`.
const MAX_REPEATED: u32 = 3;

enum Task {
    /// A separator and then an item, in parentheses if it binds less tightly than this.
    Operand(&'static str, u32, u8),
    Close,
}

struct Printer<'a> {
    tape: &'a Tape,
    /// For each item that a `let` has named so far, its number plus one.
    named: Vec<u32>,
    prefix: String,
    tasks: Vec<Task>,
    out: &'a mut String,
}

impl Tape {
    /// Appends the text.
    pub fn print(&self, out: &mut String) -> fmt::Result {
        let shared = self.shared();
        let mut prefix = String::new();
        if !shared.is_empty() {
            let names = || {
                self.items.iter().filter(|item| item.head == Head::Name).map(|item| self.name(item))
            };
            let is_numbered =
                |digits: &str| digits.bytes().next().is_some_and(|byte| byte.is_ascii_digit());
            prefix.push('t');
            while names().any(|name| name.strip_prefix(&prefix).is_some_and(is_numbered)) {
                prefix.push('_');
            }
        }
        let named = vec![0; if shared.is_empty() { 0 } else { self.items.len() }];
        let mut printer = Printer { tape: self, named, prefix, tasks: Vec::with_capacity(32), out };
        for (&item, number) in shared.iter().zip(0..) {
            write!(printer.out, "let {}{number} = ", printer.prefix)?;
            printer.run(item)?;
            printer.out.push_str(" in ");
            printer.named[item as usize] = number + 1;
        }
        printer.run(self.root)
    }

    /// The items that are worth a name, each after those that it uses.
    fn shared(&self) -> Vec<u32> {
        let items = &self.items[..=self.root as usize];
        // First how often each item is used, and then how many operations it is written with.
        let mut counts = smallvec::SmallVec::<[u32; 64]>::from_elem(0, items.len());
        counts[self.root as usize] = 1;
        for (index, item) in items.iter().enumerate().rev() {
            let uses = counts[index].min(1);
            self.operands(item).iter().for_each(|&operand| counts[operand as usize] += uses);
        }
        let mut shared = Vec::new();
        let is_repeated =
            |(item, &uses): (&Item, &u32)| (uses > 1) & matches!(item.head, Head::Call(_));
        if !items.iter().zip(&counts).any(is_repeated) {
            return shared;
        }
        for (index, item) in items.iter().enumerate() {
            let below = self.operands(item).iter().map(|&operand| counts[operand as usize]);
            let size = below.fold(matches!(item.head, Head::Call(_)).into(), u32::saturating_add);
            let is_named = counts[index] > 1 && size > MAX_REPEATED;
            shared.extend(is_named.then_some(index as u32));
            counts[index] = if is_named { 0 } else { size };
        }
        shared
    }
}

impl Printer<'_> {
    fn run(&mut self, root: u32) -> fmt::Result {
        self.item(root, 0)?;
        while let Some(task) = self.tasks.pop() {
            match task {
                Task::Close => self.out.push(')'),
                Task::Operand(separator, index, floor) => {
                    self.out.push_str(separator);
                    self.item(index, floor)?;
                }
            }
        }
        Ok(())
    }

    /// Writes the start of an item, and leaves tasks for the rest.
    #[inline]
    fn item(&mut self, mut index: u32, mut floor: u8) -> fmt::Result {
        loop {
            if let Some(&number @ 1..) = self.named.get(index as usize) {
                self.out.push_str(&self.prefix);
                write_digits(self.out, u64::from(number) - 1);
                return Ok(());
            }
            let item = &self.tape.items[index as usize];
            let (Head::Call(function), &[first, ref rest @ ..]) =
                (item.head, self.tape.operands(item))
            else {
                return self.leaf(item);
            };
            (index, floor) = match (function.infix(), rest) {
                (Some((symbol, precedence)), &[second]) => {
                    if precedence < floor {
                        self.out.push('(');
                        self.tasks.push(Task::Close);
                    }
                    self.tasks.push(Task::Operand(symbol, second, precedence + 1));
                    (first, precedence)
                }
                (_, []) if matches!(function, Function::Negate | Function::Logical(Op::Not)) => {
                    write!(self.out, "{function}")?;
                    (first, PREFIX)
                }
                _ => {
                    self.annotate(item.annotation);
                    self.name(function)?;
                    self.out.push('(');
                    self.tasks.push(Task::Close);
                    rest.iter()
                        .rev()
                        .for_each(|&later| self.tasks.push(Task::Operand(", ", later, 0)));
                    (first, 0)
                }
            };
        }
    }

    fn name(&mut self, function: Function) -> fmt::Result {
        match function {
            Function::Cast(ty) => TypeName(ty).write_to(self.out),
            Function::Repeat(count) => {
                self.out.push('x');
                write_digits(self.out, count.into());
            }
            _ if let Some(name) = function.fixed_name() => self.out.push_str(name),
            _ => write!(self.out, "{function}")?,
        }
        Ok(())
    }

    #[inline]
    fn annotate(&mut self, annotation: Option<Type>) {
        if let Some(ty) = annotation {
            self.out.push('(');
            TypeName(ty).write_to(self.out);
            self.out.push(')');
        }
    }

    #[inline]
    fn leaf(&mut self, item: &Item) -> fmt::Result {
        match item.number() {
            Some(Number::Bool(holds)) => self.out.push_str(if holds { "true" } else { "false" }),
            Some(Number::Float(value)) => return self.float(value, item.annotation),
            Some(Number::Int(value)) => {
                self.annotate(item.annotation);
                self.out.extend((value < 0).then_some('-'));
                write_digits(self.out, value.unsigned_abs() as u64);
            }
            None => {
                self.annotate(item.annotation);
                self.out.push_str(self.tape.name(item));
            }
        }
        Ok(())
    }

    /// The fewest digits that read back as the same float, always with a point.
    fn float(&mut self, value: f64, annotation: Option<Type>) -> fmt::Result {
        let suffix = match annotation.map(|ty| (ty.elem, ty.lanes)) {
            Some((Elem::Float(16), 1)) => "h",
            Some((Elem::Float(32), 1)) => "f",
            None | Some((Elem::Float(_), 1)) => "",
            _ => {
                self.annotate(annotation);
                ""
            }
        };
        let start = self.out.len();
        if suffix.is_empty() || value.is_nan() {
            write!(self.out, "{}", Number::Float(value))
        } else {
            write!(self.out, "{:?}", value as f32)
        }?;
        if let (Some(exponent), false) =
            (self.out[start..].find('e'), self.out[start..].contains('.'))
        {
            self.out.insert_str(start + exponent, ".0");
        }
        self.out.push_str(suffix);
        Ok(())
    }
}

/// Most of what is printed is small integers, on which `write!` is slow.
#[inline]
pub(super) fn write_digits(out: &mut String, value: u64) {
    if value >= 10 {
        write_digits(out, value / 10);
    }
    out.push(char::from(b'0' + (value % 10) as u8));
}
