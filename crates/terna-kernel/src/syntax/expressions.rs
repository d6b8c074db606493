//! Expressions.

use ruff_python_ast::{self as ast, BoolOp, Expr, Operator, UnaryOp};
use ruff_text_size::Ranged;
use smallvec::{SmallVec, smallvec};

use super::code::{Action, Form, Label, Role, Slot};
use super::writer::Writer;
use crate::{Error, Object, Scalar, ScalarType, with_stack};

type Slots = SmallVec<[Slot; 4]>;

/// A Python int, as a scalar if it fits one.
pub fn integer(value: i128) -> Object {
    i64::try_from(value).map_or(Object::Integer(value), |value| Object::Scalar(Scalar::int(value)))
}

/// Python's arithmetic on ints, where it gives an int that fits 128 bits.
pub fn exact(op: Operator, a: i128, b: i128) -> Option<i128> {
    let count = u32::try_from(b).ok();
    let quotient = || Some(a.checked_div_euclid(b)? - i128::from(b < 0 && a % b != 0));
    match op {
        Operator::Add => a.checked_add(b),
        Operator::Sub => a.checked_sub(b),
        Operator::Mult => a.checked_mul(b),
        Operator::FloorDiv => quotient(),
        Operator::Mod => a.checked_sub(quotient()?.checked_mul(b)?),
        Operator::Pow => a.checked_pow(count?),
        Operator::LShift => a.checked_mul(2_i128.checked_pow(count?)?),
        Operator::RShift => Some(a >> count?.min(127)),
        Operator::BitAnd => Some(a & b),
        Operator::BitOr => Some(a | b),
        Operator::BitXor => Some(a ^ b),
        Operator::Div | Operator::MatMult => None,
    }
}

impl Writer<'_> {
    /// Writes the code for `expr`, and gives the slot that then holds its value.
    pub fn value(&mut self, expr: &Expr) -> Result<Slot, Error> {
        with_stack(|| self.evaluate(expr))
    }

    fn values<'e>(&mut self, exprs: impl IntoIterator<Item = &'e Expr>) -> Result<Slots, Error> {
        exprs.into_iter().map(|expr| self.value(expr)).collect()
    }

    fn evaluate(&mut self, expr: &Expr) -> Result<Slot, Error> {
        let span = expr.range();
        let (action, operands) = match expr {
            Expr::Name(name) => return Ok(self.read(&name.id, span)),
            Expr::NoneLiteral(_)
            | Expr::BooleanLiteral(_)
            | Expr::NumberLiteral(_)
            | Expr::StringLiteral(_) => return self.constant(expr).map(|it| self.literal(it)),
            Expr::BoolOp(_) | Expr::If(_) => return self.choice(expr),
            Expr::Compare(compare) if compare.ops.len() > 1 => return self.choice(expr),
            Expr::Named(named) => {
                let value = self.value(&named.value)?;
                let name = named.target.as_name_expr().expect("the parser checks the target");
                self.bind(&name.id, value, name.range)?;
                return Ok(self.compute(Action::Move, &[value], span));
            }
            Expr::UnaryOp(unary) => (Action::Unary(unary.op), self.values([&*unary.operand])?),
            Expr::BinOp(binary) => {
                (Action::Binary(binary.op), self.values([&*binary.left, &binary.right])?)
            }
            Expr::Compare(compare) => {
                let operands = self.values([&*compare.left, &compare.comparators[0]])?;
                (Action::Compare(compare.ops[0]), operands)
            }
            Expr::Attribute(it) => {
                (Action::Attribute(it.attr.id.clone()), self.values([&*it.value])?)
            }
            Expr::Subscript(subscript) => {
                let object = self.value(&subscript.value)?;
                (Action::Subscript, self.subscript(object, subscript)?)
            }
            Expr::Call(call) => self.call(call)?,
            Expr::Tuple(tuple) => (Action::Build(Form::Tuple), self.values(&tuple.elts)?),
            Expr::List(list) => (Action::Build(Form::List), self.values(&list.elts)?),
            Expr::FString(string) => (Action::Build(Form::Text), self.pieces(&string.value)?),
            Expr::Slice(slice) => {
                let parts = [&slice.lower, &slice.upper, &slice.step].map(|part| match part {
                    Some(part) => self.value(part),
                    None => Ok(self.literal(Object::None)),
                });
                (Action::Build(Form::Slice), parts.into_iter().collect::<Result<_, _>>()?)
            }
            _ => {
                let (what, help) = refusal(expr);
                return Err(self.unsupported(expr, what, help));
            }
        };
        Ok(match self.fold(&action, &operands, expr)? {
            Some(value) => self.literal(integer(value)),
            None => self.compute(action, &operands, span),
        })
    }

    fn constant(&self, expr: &Expr) -> Result<Object, Error> {
        Ok(match expr {
            Expr::BooleanLiteral(literal) => Object::Scalar(Scalar::bool(literal.value)),
            Expr::StringLiteral(literal) => Object::Str(literal.value.to_str().into()),
            Expr::NumberLiteral(literal) => match &literal.value {
                ast::Number::Float(value) => Object::Scalar(Scalar::float(*value)),
                ast::Number::Int(value) => {
                    let small = value.as_u64().map(i128::from);
                    let value = small.or_else(|| long_literal(self.text.read(literal.range)));
                    integer(value.ok_or_else(|| self.too_large(expr))?)
                }
                ast::Number::Complex { .. } => {
                    let help = "keep the real and imaginary parts in two variables";
                    return Err(self.unsupported(expr, "complex numbers", help));
                }
            },
            _ => Object::None,
        })
    }

    fn too_large(&self, expr: &Expr) -> Error {
        (self.error(expr, "this integer is far beyond 64 bits"))
            .with_help("for a value above all others, write `math.inf`")
    }

    /// Works out arithmetic on integer literals exactly, so that `2**64 - 1` means what it says.
    fn fold(&self, action: &Action, operands: &[Slot], at: &Expr) -> Result<Option<i128>, Error> {
        let operand = |position: usize| match self.code.role(*operands.get(position)?) {
            Role::Literal(Object::Integer(value)) => Some(*value),
            Role::Literal(Object::Scalar(it)) if it.ty() == ScalarType::Int => it.as_integer(),
            _ => None,
        };
        let (op, a, b) = match (action, operand(0), operand(1)) {
            (Action::Unary(UnaryOp::USub), Some(a), _) => (Operator::Sub, 0, a),
            (Action::Unary(UnaryOp::Invert), Some(a), _) => (Operator::BitXor, a, -1),
            (Action::Binary(op), Some(a), Some(b)) => (*op, a, b),
            _ => return Ok(None),
        };
        match (exact(op, a, b), op) {
            (None, Operator::Add | Operator::Sub | Operator::Mult) => Err(self.too_large(at)),
            (None, Operator::Pow | Operator::LShift) if b >= 0 && a != 0 => Err(self.too_large(at)),
            (value, _) => Ok(value),
        }
    }

    /// The slot of the subscripted `object`, then those of its indices.
    pub fn subscript(
        &mut self,
        object: Slot,
        subscript: &ast::ExprSubscript,
    ) -> Result<Slots, Error> {
        let indices = match &*subscript.slice {
            Expr::Tuple(tuple) if tuple.len() > 1 => &tuple.elts,
            index => std::slice::from_ref(index),
        };
        indices.iter().for_each(|index| self.note_index(index, 4));
        [Ok(object)].into_iter().chain(indices.iter().map(|index| self.value(index))).collect()
    }

    /// Tells the open loop of the variables that `index` grows with, to a small depth.
    fn note_index(&mut self, index: &Expr, depth: u32) {
        match index {
            Expr::Name(name) => {
                let slot = self.name(&name.id, name.range);
                self.open_loops.last_mut().into_iter().for_each(|open| open.indices.push(slot));
            }
            Expr::BinOp(ast::ExprBinOp {
                op: Operator::Add | Operator::Sub | Operator::Mult,
                left,
                right,
                ..
            }) if depth > 0 => [left, right].iter().for_each(|it| self.note_index(it, depth - 1)),
            _ => {}
        }
    }

    fn call(&mut self, call: &ast::ExprCall) -> Result<(Action, Slots), Error> {
        let ast::Arguments { args, keywords, .. } = &call.arguments;
        let names = keywords.iter().map(|keyword| match &keyword.arg {
            Some(name) => Ok(name.id.clone()),
            None => Err(self.unsupported(keyword, "`**` in a call", "name each argument")),
        });
        let action = Action::Call(names.collect::<Result<_, _>>()?);
        let arguments = args.iter().chain(keywords.iter().map(|keyword| &keyword.value));
        Ok((action, self.values([&*call.func].into_iter().chain(arguments))?))
    }

    fn pieces(&mut self, string: &ast::FStringValue) -> Result<Slots, Error> {
        let mut pieces = smallvec![];
        for part in string.iter() {
            let elements = match part {
                ast::FStringPart::FString(part) => &part.elements,
                ast::FStringPart::Literal(text) => {
                    pieces.push(self.literal(Object::Str(text.as_str().into())));
                    continue;
                }
            };
            for element in elements {
                pieces.push(match element {
                    ast::InterpolatedStringElement::Literal(text) => {
                        self.literal(Object::Str(text.value.as_ref().into()))
                    }
                    ast::InterpolatedStringElement::Interpolation(field) => {
                        let is_plain = field.format_spec.is_none() && field.debug_text.is_none();
                        if !is_plain || field.conversion != ast::ConversionFlag::None {
                            return Err(self.unsupported(field, "formatting", "write plain `{x}`"));
                        }
                        self.value(&field.expression)?
                    }
                });
            }
        }
        Ok(pieces)
    }

    /// The value of an expression that evaluates only some of its parts.
    fn choice(&mut self, expr: &Expr) -> Result<Slot, Error> {
        let (result, end) = (self.temporary(), self.label());
        self.choose(expr, result, end)?;
        self.arrive(end, expr.range());
        Ok(result)
    }

    /// Puts the value in `result`, then jumps to `end` or falls through. Nested choices share
    /// one `end`, so that all their arms merge at once.
    fn choose(&mut self, expr: &Expr, result: Slot, end: Label) -> Result<(), Error> {
        let span = expr.range();
        with_stack(|| match expr {
            Expr::If(choice) => {
                let otherwise = self.label();
                self.jump_if(&choice.test, false, otherwise)?;
                self.choose(&choice.body, result, end)?;
                self.jump(end, span);
                self.arrive(otherwise, span);
                self.choose(&choice.orelse, result, end)
            }
            Expr::BoolOp(ast::ExprBoolOp { op, values, .. }) => {
                let (last, others) = values.split_last().expect("an operator has operands");
                for operand in others {
                    let value = self.value(operand)?;
                    self.hand_over(value, result, operand.range());
                    self.branch(result, *op == BoolOp::Or, end, operand.range());
                }
                self.choose(last, result, end)
            }
            Expr::Compare(chain) => self.chain(chain, result, end),
            _ => self.value(expr).map(|value| self.hand_over(value, result, span)),
        })
    }

    /// Puts each comparison in `result`, and jumps to `fails` if one before the last is false.
    fn chain(&mut self, chain: &ast::ExprCompare, result: Slot, fails: Label) -> Result<(), Error> {
        let mut left = self.value(&chain.left)?;
        for (position, (op, right)) in chain.ops.iter().zip(&chain.comparators).enumerate() {
            if position > 0 {
                self.branch(result, false, fails, chain.range);
            }
            let right = self.value(right)?;
            self.push(Action::Compare(*op), &[left, right], Some(result), chain.range);
            left = right;
        }
        Ok(())
    }

    /// Jumps to `target` if the truth of `test` is `when`.
    pub fn jump_if(&mut self, test: &Expr, when: bool, target: Label) -> Result<(), Error> {
        let span = test.range();
        with_stack(|| match test {
            Expr::UnaryOp(ast::ExprUnaryOp { op: UnaryOp::Not, operand, .. }) => {
                self.jump_if(operand, !when, target)
            }
            Expr::BoolOp(ast::ExprBoolOp { op, values, .. }) => {
                let (last, others) = values.split_last().expect("an operator has operands");
                let decisive = *op == BoolOp::Or;
                self.short_circuit(decisive, when, target, test, |writer, decided| {
                    others.iter().try_for_each(|it| writer.jump_if(it, decisive, decided))?;
                    writer.jump_if(last, when, target)
                })
            }
            Expr::Compare(chain) if chain.ops.len() > 1 => {
                self.short_circuit(false, when, target, test, |writer, decided| {
                    let result = writer.temporary();
                    writer.chain(chain, result, decided)?;
                    writer.branch(result, when, target, span);
                    Ok(())
                })
            }
            _ => self.value(test).map(|condition| self.branch(condition, when, target, span)),
        })
    }

    /// Gives `write` the label to jump to once the truth of `test` is known to be `decisive`.
    fn short_circuit(
        &mut self,
        decisive: bool,
        when: bool,
        target: Label,
        test: &Expr,
        write: impl FnOnce(&mut Self, Label) -> Result<(), Error>,
    ) -> Result<(), Error> {
        if decisive == when {
            return write(self, target);
        }
        let past = self.label();
        write(self, past)?;
        self.arrive(past, test.range());
        Ok(())
    }
}

/// Reads an integer literal of more than 64 bits.
fn long_literal(text: &str) -> Option<i128> {
    let text = text.replace('_', "").to_ascii_lowercase();
    let prefixes = [("0x", 16), ("0o", 8), ("0b", 2), ("", 10)];
    let (digits, radix) = prefixes
        .into_iter()
        .find_map(|(prefix, radix)| Some((text.strip_prefix(prefix)?, radix)))?;
    i128::from_str_radix(digits, radix).ok()
}

/// What an expression outside the subset is called, and what to write instead.
fn refusal(expr: &Expr) -> (&'static str, &'static str) {
    const FILL: &str = "make an array with `np.empty`, and fill it in a `for` loop";
    match expr {
        Expr::ListComp(_) | Expr::SetComp(_) | Expr::DictComp(_) => ("a comprehension", FILL),
        Expr::Yield(_) | Expr::YieldFrom(_) => ("`yield`", FILL),
        Expr::Generator(_) => ("a generator expression", "write a `for` loop"),
        Expr::Lambda(_) => ("`lambda`", "define the function with `def`, outside the kernel"),
        Expr::Dict(_) => ("a dict", "index an array by the key, or search sorted keys"),
        Expr::Set(_) => ("a set", "write a tuple, or mark the members in an array of booleans"),
        Expr::Starred(_) => ("`*` to unpack", "name each item"),
        Expr::EllipsisLiteral(_) => ("`...`", "write `:` for each axis"),
        Expr::BytesLiteral(_) => ("bytes", "pass them as an array, with `np.frombuffer`"),
        _ => ("this expression", "compute it outside the kernel, and pass it in"),
    }
}
