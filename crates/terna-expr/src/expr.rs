//! Expressions as values that can be built, parsed, printed and taken apart.

use std::borrow::Cow;
use std::str::FromStr;
use std::sync::Arc;
use std::{fmt, ops};

use rustc_hash::FxHashMap;

use crate::text::{self, Function, Head, Item, Tape, TypeName, Variables};
use crate::walk::Walk;
use crate::{Elem, Error, ErrorKind, Graph, Number, Op, Type};

/// An immutable expression, which is cheap to clone.
///
/// It is built with operators and methods, or parsed from text. Its types are checked when a
/// [`Context`](crate::Context) is given it: a plain number takes its neighbour's type, and a plain
/// variable is an `int32`, or a boolean where only that fits.
///
/// ```
/// use terna_expr::Expr;
///
/// let (i, n) = (Expr::var("i"), Expr::var("n"));
/// let clamped = Expr::select(i.lt(0), 0, i.min(&n - 1));
/// assert_eq!(clamped.to_string(), "select(i < 0, 0, min(i, n - 1))");
/// ```
#[derive(Clone)]
pub struct Expr(Arc<Repr>);

enum Repr {
    Tape(Tape),
    Call(Function, Vec<Expr>),
}

/// One operation or leaf, as [`Expr::fold`] presents it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Part<'a> {
    /// A variable, by name.
    Variable(&'a str),
    /// A literal.
    Number(Number),
    /// An operator or function as text spells it, such as `+`, `<=`, `min` or `uint8`.
    Call(&'a str),
}

impl Drop for Repr {
    /// Frees a long chain in a loop, since recursion could overflow the stack.
    fn drop(&mut self) {
        let Repr::Call(_, operands) = self else { return };
        while let Some(operand) = operands.pop() {
            if let Some(Repr::Call(_, inner)) = Arc::into_inner(operand.0).as_mut() {
                operands.append(inner);
            }
        }
    }
}

macro_rules! methods {
    ($($(#[$doc:meta])* $name:ident $function:expr;)*) => {$(
        $(#[$doc])*
        #[must_use]
        pub fn $name(&self, other: impl Into<Expr>) -> Expr {
            Expr::apply($function, vec![self.clone(), other.into()])
        }
    )*};
}

impl Expr {
    /// The variable with this name. For the expression's text to read back, the name must be made
    /// of letters, digits, `_`, `.` and `$`, and be no number or keyword.
    pub fn var(name: &str) -> Expr {
        let mut tape = Tape::default();
        tape.push_name(name, None, 0..0);
        Expr::from_tape(tape)
    }

    /// This variable, literal or call with its type stated, as by `(uint8)x` in text.
    pub fn of_type(&self, name: &str) -> Result<Expr, Error> {
        let ty = text::parse_type(name)
            .ok_or_else(|| Error::new(ErrorKind::Type, format!("unknown type `{name}`")))?;
        let mut tape = self.tape()?.into_owned();
        let root = &mut tape.items[tape.root as usize];
        root.annotation = Some(ty);
        Ok(Expr::from_tape(tape))
    }

    /// Applies any operator or function of the text form, such as `>>`, `absd`, `uint8` or `x4`.
    pub fn call(name: &str, operands: impl IntoIterator<Item = Expr>) -> Result<Expr, Error> {
        let operands: Vec<_> = operands.into_iter().collect();
        let function = Function::named(name, operands.len()).filter(|_| !operands.is_empty());
        let unknown = || {
            Error::new(
                ErrorKind::Syntax,
                format!("no function `{name}` takes {} operands", operands.len()),
            )
        };
        Ok(Expr::apply(function.ok_or_else(unknown)?, operands))
    }

    /// `a` where the condition holds, and `b` elsewhere.
    pub fn select(condition: impl Into<Expr>, a: impl Into<Expr>, b: impl Into<Expr>) -> Expr {
        Expr::apply(Function::Plain(Op::Select), vec![condition.into(), a.into(), b.into()])
    }

    methods! {
        /// `min(self, other)`
        min Function::Plain(Op::Min);
        /// `max(self, other)`
        max Function::Plain(Op::Max);
        /// `self == other`
        eq Function::Plain(Op::Eq);
        /// `self != other`
        ne Function::Plain(Op::Ne);
        /// `self < other`
        lt Function::Plain(Op::Lt);
        /// `self <= other`
        le Function::Plain(Op::Le);
        /// `self > other`
        gt Function::Reversed(Op::Lt);
        /// `self >= other`
        ge Function::Reversed(Op::Le);
        /// `self && other`
        and Function::Logical(Op::And);
        /// `self || other`
        or Function::Logical(Op::Or);
    }

    /// The value, if the expression is just a literal.
    pub fn as_number(&self) -> Option<Number> {
        let Repr::Tape(tape) = &*self.0 else { return None };
        tape.items[tape.root as usize].number()
    }

    /// Rebuilds the expression as something else, from the leaves up.
    ///
    /// `visit` is given each part, its stated type if it has one, and what its operands came to. A
    /// shared term is visited once.
    ///
    /// ```
    /// use terna_expr::{Expr, Part};
    ///
    /// let expr: Expr = "min(x, 3) + 1".parse()?;
    /// let lisp = expr.fold(|part, _, operands: &[String]| match part {
    ///     Part::Variable(name) => name.to_string(),
    ///     Part::Number(number) => number.to_string(),
    ///     Part::Call(name) => format!("({name} {})", operands.join(" ")),
    /// });
    /// assert_eq!(lisp, "(+ (min x 3) 1)");
    /// # Ok::<(), terna_expr::Error>(())
    /// ```
    pub fn fold<T: Clone>(&self, mut visit: impl FnMut(Part<'_>, Option<&str>, &[T]) -> T) -> T {
        let tape = self.flatten().0;
        let items = &tape.items[..=tape.root as usize];
        let mut is_used = vec![false; items.len()];
        for (index, item) in items.iter().enumerate().rev() {
            if is_used[index] || index + 1 == items.len() {
                is_used[index] = true;
                tape.operands(item).iter().for_each(|&operand| is_used[operand as usize] = true);
            }
        }
        let mut results: Vec<Option<T>> = Vec::with_capacity(items.len());
        let mut result_of = |item: &Item, results: &[Option<T>]| {
            let operands: Vec<T> = tape
                .operands(item)
                .iter()
                .filter_map(|&operand| results[operand as usize].clone())
                .collect();
            let ty = item.annotation.map(|ty| TypeName(ty).to_string());
            match (item.head, item.number()) {
                (Head::Call(function), _) => {
                    visit(Part::Call(&function.to_string()), ty.as_deref(), &operands)
                }
                (_, Some(number)) => visit(Part::Number(number), ty.as_deref(), &[]),
                (_, None) => visit(Part::Variable(tape.name(item)), ty.as_deref(), &[]),
            }
        };
        for (item, is_used) in items[..items.len() - 1].iter().zip(is_used) {
            results.push(is_used.then(|| result_of(item, &results)));
        }
        result_of(&items[items.len() - 1], &results)
    }

    /// The lanes of the value, where `variable` gives each lane of each variable by name.
    ///
    /// Integers wrap into the variable's type. It is an error if an exact integer then overflows.
    pub fn evaluate(
        &self,
        mut variable: impl FnMut(&str, usize) -> Number,
    ) -> Result<Vec<Number>, Error> {
        let (mut graph, mut variables, mut walk) =
            (Graph::default(), Variables::default(), Walk::default());
        let root = text::load(&*self.tape()?, &mut graph, &mut variables, false)?;
        walk.run_all(&graph, [root]);
        let values = walk.evaluate(&graph, |node, lane| {
            let elem = graph.ty(node).elem;
            match (variable(variables.name(graph.variable_index(node).unwrap_or(0)), lane), elem) {
                (number @ (Number::Int(_) | Number::Float(_)), Elem::Float(_)) => {
                    number.to_lane(elem).unwrap_or(0)
                }
                (Number::Bool(holds), _) => Number::Int(holds.into()).to_lane(elem).unwrap_or(0),
                (Number::Int(value), _) => value as u64 & elem.mask(),
                (Number::Float(value), _) => value as i128 as u64 & elem.mask(),
            }
        });
        let values = values
            .ok_or_else(|| Error::new(ErrorKind::Overflow, "an integer overflows at this point"))?;
        Ok(values[walk.position(root)]
            .iter()
            .map(|&lane| Number::from_lane(graph.ty(root).elem, lane))
            .collect())
    }

    /// Appends the text to `out`, which is faster than formatting.
    pub fn write_to(&self, out: &mut String) {
        self.flatten().0.print(out).expect("writing to a string cannot fail");
    }

    fn apply(function: Function, operands: Vec<Expr>) -> Expr {
        Expr(Arc::new(Repr::Call(function, operands)))
    }

    pub(crate) fn from_tape(tape: Tape) -> Expr {
        Expr(Arc::new(Repr::Tape(tape)))
    }

    pub(crate) fn tape(&self) -> Result<Cow<'_, Tape>, Error> {
        let (tape, conflict) = self.flatten();
        conflict.map_or(Ok(tape), Err)
    }

    /// The whole expression on one tape, and an error if a name has two types in it.
    #[inline]
    fn flatten(&self) -> (Cow<'_, Tape>, Option<Error>) {
        match &*self.0 {
            Repr::Tape(tape) => (Cow::Borrowed(tape), None),
            Repr::Call(..) => {
                Flattener { tape: Tape::with_capacity(32), ..Flattener::default() }.run(self)
            }
        }
    }
}

#[derive(Default)]
struct Flattener<'a> {
    tape: Tape,
    names: FxHashMap<&'a str, u32>,
    shared: FxHashMap<*const Repr, u32>,
    conflict: Option<Error>,
}

impl<'a> Flattener<'a> {
    fn run(mut self, root: &'a Expr) -> (Cow<'a, Tape>, Option<Error>) {
        let (mut pending, mut done) = (vec![(root, false)], Vec::new());
        while let Some((expr, has_operands)) = pending.pop() {
            let key = (Arc::strong_count(&expr.0) > 1).then_some(Arc::as_ptr(&expr.0));
            let item = match (
                key.filter(|_| !has_operands).and_then(|key| self.shared.get(&key)),
                &*expr.0,
            ) {
                (Some(&item), _) => item,
                (_, Repr::Tape(tape)) => self.splice(tape),
                (_, Repr::Call(_, operands)) if !has_operands => {
                    pending.push((expr, true));
                    pending.extend(operands.iter().rev().map(|operand| (operand, false)));
                    continue;
                }
                (_, Repr::Call(function, operands)) => {
                    let first = done.len() - operands.len();
                    let item = self.tape.push_call(*function, &done[first..], None, 0..0);
                    done.truncate(first);
                    item
                }
            };
            self.shared.extend(key.map(|key| (key, item)));
            done.push(item);
        }
        (Cow::Owned(self.tape), self.conflict)
    }

    fn splice(&mut self, tape: &'a Tape) -> u32 {
        let mut moved = smallvec::SmallVec::<[u32; 8]>::new();
        for item in &tape.items {
            moved.push(match item.head {
                Head::Name => self.name(tape.name(item), item.annotation),
                Head::Call(function) => {
                    let operands: smallvec::SmallVec<[u32; 4]> = tape
                        .operands(item)
                        .iter()
                        .map(|&operand| moved[operand as usize])
                        .collect();
                    self.tape.push_call(function, &operands, item.annotation, 0..0)
                }
                _ => self.tape.push(Item { span: 0..0, ..item.clone() }),
            });
        }
        moved[tape.root as usize]
    }

    fn name(&mut self, name: &'a str, annotation: Option<Type>) -> u32 {
        let index =
            *self.names.entry(name).or_insert_with(|| self.tape.push_name(name, annotation, 0..0));
        if let Some(stated) = annotation
            && let earlier = *self.tape.items[index as usize].annotation.get_or_insert(stated)
            && earlier != stated
        {
            let message =
                format!("`{name}` is both {} and {}", TypeName(earlier), TypeName(stated));
            self.conflict = Some(Error::new(ErrorKind::Type, message));
        }
        index
    }
}

impl FromStr for Expr {
    type Err = Error;

    fn from_str(source: &str) -> Result<Expr, Error> {
        text::parse(source).map(Expr::from_tape)
    }
}

impl fmt::Display for Expr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = String::with_capacity(128);
        self.write_to(&mut text);
        f.pad(&text)
    }
}

impl fmt::Debug for Expr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Expr({self})")
    }
}

impl From<&Expr> for Expr {
    fn from(expr: &Expr) -> Expr {
        expr.clone()
    }
}

fn literal(number: Number, annotation: Option<Type>) -> Expr {
    let mut tape = Tape::default();
    tape.push(Item::literal(number, annotation));
    Expr::from_tape(tape)
}

macro_rules! literals {
    ($($ty:ty => $variant:ident $annotation:expr;)*) => {$(
        impl From<$ty> for Expr {
            fn from(value: $ty) -> Expr {
                literal(Number::$variant(value.into()), $annotation)
            }
        }
    )*};
}

literals! {
    bool => Bool None;
    i32 => Int None;
    i64 => Int None;
    u32 => Int None;
    u64 => Int None;
    f32 => Float Some(Type::F32);
    f64 => Float None;
}

macro_rules! operators {
    ($($trait:ident $method:ident $op:expr;)*) => {$(
        operators!(@from Expr, $trait $method $op);
        operators!(@from &Expr, $trait $method $op);
        operators!(@number Expr, $trait $method $op);
        operators!(@number &Expr, $trait $method $op);
    )*};
    (@from $left:ty, $trait:ident $method:ident $op:expr) => {
        impl<T: Into<Expr>> ops::$trait<T> for $left {
            type Output = Expr;

            fn $method(self, other: T) -> Expr {
                Expr::apply(Function::Plain($op), vec![self.into(), other.into()])
            }
        }
    };
    (@number $right:ty, $trait:ident $method:ident $op:expr) => {
        impl ops::$trait<$right> for i32 {
            type Output = Expr;

            fn $method(self, other: $right) -> Expr {
                ops::$trait::$method(Expr::from(self), other)
            }
        }
    };
}

operators! {
    Add add Op::Add;
    Sub sub Op::Sub;
    Mul mul Op::Mul;
    Div div Op::Div;
    Rem rem Op::Mod;
    BitAnd bitand Op::And;
    BitOr bitor Op::Or;
    BitXor bitxor Op::Xor;
    Shl shl Op::Intrinsic(crate::Intrinsic::ShiftLeft);
    Shr shr Op::Intrinsic(crate::Intrinsic::ShiftRight);
}

macro_rules! prefixes {
    ($($trait:ident $method:ident $operand:ty => $function:expr;)*) => {$(
        impl ops::$trait for $operand {
            type Output = Expr;

            fn $method(self) -> Expr {
                Expr::apply($function, vec![self.into()])
            }
        }
    )*};
}

prefixes! {
    Neg neg Expr => Function::Negate;
    Neg neg &Expr => Function::Negate;
    Not not Expr => Function::Logical(Op::Not);
    Not not &Expr => Function::Logical(Op::Not);
}
