//! Reads expression text. It keeps its own stack, so nesting has no limit.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::function::{MAX_LANES, PREFIX, infix_at};
use super::{Function, Head, Item, Number, Tape, TypeName, parse_type};
use crate::{Elem, Error, ErrorKind, Op, Type};

/// The longest text, in bytes.
const MAX_LENGTH: usize = 1 << 28;

/// Something that has begun, and waits for the operand being read.
enum Open<'a> {
    Operator {
        function: Function,
        precedence: u8,
        span: Range<u32>,
    },
    Parenthesis,
    Call {
        function: Function,
        annotation: Option<Type>,
        first: usize,
        span: Range<u32>,
    },
    LetValue(&'a str),
    /// With what the name meant before.
    LetBody(&'a str, Option<u32>),
}

struct Parser<'a> {
    text: &'a str,
    at: usize,
    tape: Tape,
    names: FxHashMap<&'a str, u32>,
    open: Vec<Open<'a>>,
    operands: Vec<u32>,
}

pub(crate) fn parse(text: &str) -> Result<Tape, Error> {
    if text.len() > MAX_LENGTH {
        return Err(Error::new(ErrorKind::Syntax, "the expression is longer than 256 MiB"));
    }
    let mut parser = Parser {
        text,
        at: 0,
        tape: Tape::with_capacity(text.len() / 4 + 4),
        names: FxHashMap::with_capacity_and_hasher(14, Default::default()),
        open: Vec::with_capacity(24),
        operands: Vec::with_capacity(24),
    };
    loop {
        while !parser.operand()? {}
        if parser.continuation()? {
            parser.tape.root = parser.operands[0];
            return Ok(parser.tape);
        }
    }
}

fn is_name_byte(byte: u8) -> bool {
    // A table needs no branches.
    const TABLE: [bool; 256] = {
        let (mut table, mut byte) = ([false; 256], 0u8);
        while byte.is_ascii() {
            table[byte as usize] =
                byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.' | b'$');
            byte += 1;
        }
        table
    };
    TABLE[usize::from(byte)]
}

impl<'a> Parser<'a> {
    /// The next byte that is not a space, or 0 at the end.
    #[inline(always)]
    fn peek(&mut self) -> u8 {
        // Whether there is one space is hard to predict, so it is skipped without a branch.
        self.at += usize::from(self.byte(self.at) == b' ');
        while self.byte(self.at) <= b' ' && self.byte(self.at).is_ascii_whitespace() {
            self.at += 1;
        }
        self.byte(self.at)
    }

    #[inline(always)]
    fn byte(&self, at: usize) -> u8 {
        self.text.as_bytes().get(at).copied().unwrap_or(0)
    }

    #[inline(always)]
    fn eat(&mut self, byte: u8) -> bool {
        let found = self.peek() == byte;
        // Rust 1.95 miscompiles `self.at += usize::from(found)` here, once it is inlined.
        if found {
            self.at += 1;
        }
        found
    }

    /// The letters and digits that come next, which may be none.
    #[inline(always)]
    fn word(&mut self) -> &'a str {
        let start = self.at;
        loop {
            match self.text.as_bytes().get(self.at) {
                Some(&byte) if is_name_byte(byte) => self.at += 1,
                Some(0x80..)
                    if let Some(letter) =
                        self.text[self.at..].chars().next().filter(|c| c.is_alphanumeric()) =>
                {
                    self.at += letter.len_utf8();
                }
                _ => return &self.text[start..self.at],
            }
        }
    }

    fn since(&self, start: usize) -> Range<u32> {
        start as u32..self.at as u32
    }

    fn fault(&self, start: usize, message: impl Into<String>) -> Error {
        Error::new(ErrorKind::Syntax, message).at(start..self.at.max(start + 1))
    }

    #[cold]
    fn expected(&mut self, what: &str) -> Error {
        self.peek();
        let start = self.at;
        let found = match (self.word(), self.text[start..].chars().next()) {
            (_, None) => "the end".into(),
            ("", Some(other)) if other.is_ascii_graphic() => format!("`{other}`"),
            ("", Some(other)) => format!("the character U+{:04X}", u32::from(other)),
            (word, _) => format!("`{}`", &word[..word.floor_char_boundary(40)]),
        };
        let hint = match found.as_str() {
            "`?`" => "; write select(condition, a, b)",
            "`=`" => "; a comparison is written `==`",
            "`and`" | "`or`" => "; write `&&` or `||`",
            "`/`" => "; `/` already rounds down",
            _ => "",
        };
        self.fault(start, format!("expected {what}, found {found}{hint}"))
    }

    /// Reads an operand, or only something that opens one and then gives `false`.
    #[inline]
    fn operand(&mut self) -> Result<bool, Error> {
        let (byte, start) = (self.peek(), self.at);
        let prefix = match byte {
            b'(' => {
                self.at += 1;
                if let Some(annotation) = self.annotation()? {
                    return self.atom(Some(annotation));
                }
                self.open.push(Open::Parenthesis);
                return Ok(false);
            }
            b'!' => Function::Logical(Op::Not),
            b'~' => Function::Plain(Op::Not),
            b'-' if !self.text.as_bytes().get(start + 1).is_some_and(u8::is_ascii_digit) => {
                Function::Negate
            }
            _ => return self.atom(None),
        };
        self.at += 1;
        self.open.push(Open::Operator {
            function: prefix,
            precedence: PREFIX,
            span: self.since(start),
        });
        Ok(false)
    }

    /// The rest of `(type)`, if that is what an open parenthesis begins.
    #[inline]
    fn annotation(&mut self) -> Result<Option<Type>, Error> {
        if !matches!(self.peek(), b'i' | b'u' | b'f' | b'b') {
            return Ok(None);
        }
        let start = self.at;
        let (word, end) = (self.word(), self.at);
        if self.eat(b')') {
            let is_followed = is_name_byte(self.peek());
            match parse_type(word) {
                None if is_followed
                    && word.bytes().any(|byte| byte.is_ascii_digit())
                    && !self.text[self.at..].starts_with("in ") =>
                {
                    let message = format!(
                        "unknown type `{word}`: types are uint1, int8 to int64, uint8 to uint64 and float16 to float64, with up to {MAX_LANES} lanes"
                    );
                    return Err(Error::new(ErrorKind::Syntax, message).at(start..end));
                }
                Some(ty) if self.peek() == b'(' => {
                    return Err(self.fault(
                        start,
                        format!(
                            "`({0})` only states a type; a cast is written {0}(value)",
                            TypeName(ty)
                        ),
                    ));
                }
                Some(ty) => return Ok(Some(ty)),
                None => {}
            }
        }
        self.at = start;
        Ok(None)
    }

    #[inline]
    fn atom(&mut self, annotation: Option<Type>) -> Result<bool, Error> {
        let (byte, start) = (self.peek(), self.at);
        if byte.is_ascii_digit() || matches!(byte, b'-' | b'.') {
            let literal = match self.short_integer(annotation) {
                Some(literal) => literal,
                None => self.number(annotation)?,
            };
            self.operands.push(self.tape.push(literal));
            return Ok(true);
        }
        let mut word = self.word();
        if word == "reinterpret" && self.eat(b'<') {
            self.word();
            self.eat(b'>');
            word = &self.text[start..self.at];
        }
        let span = self.since(start);
        if word.is_empty() {
            return Err(self.expected("an operand"));
        }
        if self.eat(b'(') {
            let unknown = || {
                Error::new(ErrorKind::Syntax, format!("unknown function `{word}`"))
                    .at(start..span.end as usize)
            };
            let function = Function::called(word).ok_or_else(unknown)?;
            self.open.push(Open::Call { function, annotation, first: self.operands.len(), span });
            return Ok(false);
        }
        let special = |value: f64| float_literal(value, &word[3..], annotation);
        let literal = match word {
            "let" => return self.binding(),
            "in" => return Err(self.fault(start, "expected an operand, found `in`")),
            "true" | "false" => Item::literal(Number::Bool(word == "true"), None),
            "inf" | "inff" | "infh" => special(f64::INFINITY),
            "nan" | "nanf" | "nanh" => special(f64::NAN),
            _ => return self.variable(word, annotation, span).map(|()| true),
        };
        self.operands.push(self.tape.push(Item { span, ..literal }));
        Ok(true)
    }

    fn binding(&mut self) -> Result<bool, Error> {
        if self.peek().is_ascii_digit() {
            return Err(self.expected("a name"));
        }
        let name = self.word();
        if name.is_empty() || !self.eat(b'=') {
            return Err(self.expected(if name.is_empty() { "a name" } else { "`=`" }));
        }
        self.open.push(Open::LetValue(name));
        Ok(false)
    }

    #[inline]
    fn variable(
        &mut self,
        name: &'a str,
        annotation: Option<Type>,
        span: Range<u32>,
    ) -> Result<(), Error> {
        let index = *self
            .names
            .entry(name)
            .or_insert_with(|| self.tape.push_name(name, annotation, span.clone()));
        if let Some(stated) = annotation
            && let item @ Item { head: Head::Name, .. } = &mut self.tape.items[index as usize]
            && let earlier = *item.annotation.get_or_insert(stated)
            && earlier != stated
        {
            let message =
                format!("`{name}` is {} here but {} before", TypeName(stated), TypeName(earlier));
            return Err(
                Error::new(ErrorKind::Type, message).at(span.start as usize..span.end as usize)
            );
        }
        self.operands.push(index);
        Ok(())
    }

    /// The usual number, which is a few digits and perhaps a sign.
    #[inline(always)]
    fn short_integer(&mut self, annotation: Option<Type>) -> Option<Item> {
        let (start, negative) = (self.at, self.byte(self.at) == b'-');
        let first = start + usize::from(negative);
        let (mut end, mut magnitude) = (first, 0);
        while self.byte(end).is_ascii_digit() && end - first < 18 {
            magnitude = magnitude * 10 + u64::from(self.byte(end) - b'0');
            end += 1;
        }
        if end == first || is_name_byte(self.byte(end)) || !self.byte(end).is_ascii() {
            return None;
        }
        self.at = end;
        let head = Head::Int(negative && magnitude > 0, magnitude);
        Some(Item { head, annotation, range: 0..0, span: self.since(start) })
    }

    #[inline(never)]
    fn number(&mut self, annotation: Option<Type>) -> Result<Item, Error> {
        let start = self.at;
        let negative = self.eat(b'-');
        let mut word = self.word();
        if word.ends_with(['e', 'E'])
            && !word.starts_with("0x")
            && self.text[self.at..].starts_with(['-', '+'])
        {
            let from = self.at - word.len();
            self.at += 1;
            self.word();
            word = &self.text[from..self.at];
        }
        let integer = word
            .strip_prefix("0x")
            .map_or_else(|| word.parse(), |digits| u64::from_str_radix(digits, 16));
        let item = match integer {
            Ok(magnitude) => Item {
                head: Head::Int(negative && magnitude > 0, magnitude),
                annotation,
                range: 0..0,
                span: 0..0,
            },
            Err(error)
                if *error.kind() == std::num::IntErrorKind::PosOverflow
                    && !word.contains(['.', 'e', 'E']) =>
            {
                return Err(Error::new(ErrorKind::Overflow, "this number fits no integer type")
                    .at(start..self.at));
            }
            Err(_) => {
                let (digits, suffix) = word.split_at(
                    word.len() - usize::from(word != "inf" && word.ends_with(['f', 'h'])),
                );
                // Going through 64 bits would round twice.
                let value = if suffix == "f" {
                    digits.parse::<f32>().map(f64::from)
                } else {
                    digits.parse()
                };
                let value = value.map_err(|_| {
                    self.fault(start, format!("`{}` is not a number", &self.text[start..self.at]))
                })?;
                float_literal(if negative { -value } else { value }, suffix, annotation)
            }
        };
        Ok(Item { span: self.since(start), ..item })
    }

    /// Applies the open operators that bind at least as tightly as `floor`. A floor of 0 also
    /// ends the bodies of lets.
    #[inline(always)]
    fn reduce(&mut self, floor: u8) {
        loop {
            match self.open.last() {
                Some(&Open::Operator { function, precedence, ref span }) if precedence >= floor => {
                    let first = self.operands.len() - if precedence == PREFIX { 1 } else { 2 };
                    self.apply(function, first, None, span.clone());
                }
                Some(&Open::LetBody(name, Some(shadowed))) if floor == 0 => {
                    self.names.insert(name, shadowed);
                }
                Some(&Open::LetBody(name, None)) if floor == 0 => {
                    self.names.remove(name);
                }
                _ => return,
            }
            self.open.pop();
        }
    }

    #[inline(always)]
    fn apply(
        &mut self,
        function: Function,
        first: usize,
        annotation: Option<Type>,
        span: Range<u32>,
    ) {
        // A literal takes its sign here, so that it can still take its neighbour's type.
        let item = &self.tape.items[self.operands[first] as usize];
        let result = match (function, item.head) {
            (Function::Negate, Head::Float(value)) => {
                self.tape.push(Item { head: Head::Float(-value), ..item.clone() })
            }
            _ => self.tape.push_call(function, &self.operands[first..], annotation, span),
        };
        self.operands.truncate(first);
        self.operands.push(result);
    }

    /// Reads what follows an operand, up to the next one. Gives `true` at the end of the text.
    #[inline]
    fn continuation(&mut self) -> Result<bool, Error> {
        loop {
            let (byte, start) = (self.peek(), self.at);
            if byte != b')'
                && let Some(&(symbol, precedence, function)) = infix_at(byte, self.byte(start + 1))
            {
                self.at += symbol.len();
                self.reduce(precedence);
                self.open.push(Open::Operator { function, precedence, span: self.since(start) });
                return Ok(false);
            }
            self.reduce(0);
            match (self.open.last(), byte) {
                (None, _) if start == self.text.len() => return Ok(true),
                (Some(Open::Parenthesis), b')') => {}
                (Some(&Open::Call { function, annotation, first, ref span }), b')') => {
                    self.apply(function, first, annotation, span.clone())
                }
                (Some(Open::Call { .. }), b',') => {
                    self.at += 1;
                    return Ok(false);
                }
                (Some(&Open::LetValue(name)), b'i') => {
                    if self.word() != "in" {
                        self.at = start;
                        return Err(self.expected("an operator or `in`"));
                    }
                    let shadowed =
                        self.operands.pop().and_then(|value| self.names.insert(name, value));
                    self.open.pop();
                    self.open.push(Open::LetBody(name, shadowed));
                    return Ok(false);
                }
                (None, _) => return Err(self.expected("an operator")),
                (Some(Open::Call { .. }), _) => {
                    return Err(self.expected("an operator, `,` or `)`"));
                }
                (Some(Open::LetValue(_)), _) => return Err(self.expected("an operator or `in`")),
                (Some(_), _) => return Err(self.expected("an operator or `)`")),
            }
            self.open.pop();
            self.at += 1;
        }
    }
}

fn float_literal(value: f64, suffix: &str, annotation: Option<Type>) -> Item {
    let width = match suffix {
        "f" => Some(32),
        "h" => Some(16),
        _ => None,
    };
    Item::literal(
        Number::Float(value),
        annotation.or(width.map(|bits| Type::scalar(Elem::Float(bits)))),
    )
}
