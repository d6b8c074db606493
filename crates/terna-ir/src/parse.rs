//! Reads the text form, in which values and blocks may have any names and `;` begins a comment.

use std::str::FromStr;

use rustc_hash::FxHashMap;
use terna_expr::{Interval, Type};

use crate::{
    Block, Edge, Exit, Flags, Function, Hint, Inst, Kind, Origin, Service, Trap, Value, Values,
};

/// Text that is not a function.
#[derive(Debug, thiserror::Error, PartialEq, Eq)]
#[error("line {line}: {message}")]
pub struct ParseError {
    /// The line at fault, counting from 1.
    pub line: usize,
    /// What is wrong with it.
    pub message: String,
}

impl FromStr for Function {
    type Err = ParseError;

    /// Reads a function, which may yet fail to [`verify`](Function::verify).
    fn from_str(text: &str) -> Result<Function, ParseError> {
        let mut parser = Parser {
            function: Function::new(""),
            place: Place::Start,
            values: FxHashMap::default(),
            blocks: FxHashMap::default(),
            line: 0,
            rest: "",
        };
        for line in text.lines() {
            parser.line += 1;
            parser.rest = line.split(';').next().unwrap_or_default().trim();
            parser.read_line().map_err(|message| ParseError { line: parser.line, message })?;
        }
        parser.finish()
    }
}

type Parsed<T> = Result<T, String>;

#[derive(Clone, Copy, PartialEq)]
enum Place {
    Start,
    Inside(Block),
    BetweenBlocks,
    End,
}

/// A name, which may be used before it is defined.
struct Named<T> {
    id: T,
    first_line: usize,
    is_defined: bool,
}

impl<T: Copy> Named<T> {
    fn define(&mut self, name: &str) -> Parsed<T> {
        if std::mem::replace(&mut self.is_defined, true) {
            return Err(format!("`{name}` is defined twice"));
        }
        Ok(self.id)
    }
}

struct Parser<'a> {
    function: Function,
    place: Place,
    values: FxHashMap<&'a str, Named<Value>>,
    blocks: FxHashMap<&'a str, Named<Block>>,
    line: usize,
    rest: &'a str,
}

impl<'a> Parser<'a> {
    fn finish(self) -> Result<Function, ParseError> {
        let values = self.values.iter().map(|(name, v)| (v.is_defined, v.first_line, name));
        let blocks = self.blocks.iter().map(|(name, b)| (b.is_defined, b.first_line, name));
        if let Some((false, line, name)) = values.chain(blocks).min() {
            return Err(ParseError { line, message: format!("`{name}` is never defined") });
        }
        if self.place != Place::End {
            return Err(ParseError { line: self.line, message: "expected `}`".into() });
        }
        Ok(self.function)
    }

    fn read_line(&mut self) -> Parsed<()> {
        if self.rest.is_empty() {
            return Ok(());
        }
        let place = self.place;
        self.place = match place {
            Place::Start => {
                self.expect("fn ")?;
                self.function.name = self.word()?.into();
                self.params(Function::ENTRY, "{")?
            }
            Place::Inside(block) => self.statement(block)?,
            Place::BetweenBlocks if self.eat("}") => Place::End,
            Place::BetweenBlocks => {
                let name = self.word()?;
                let block = self.block(name).define(name)?;
                self.params(block, ":")?
            }
            Place::End => Place::End,
        };
        if self.rest.is_empty() { Ok(()) } else { Err(format!("unexpected `{}`", self.rest)) }
    }

    fn params(&mut self, block: Block, end: &str) -> Parsed<Place> {
        if self.eat("(") && !self.eat(")") {
            self.function[block].params = self.list(|parser| {
                let name = parser.word()?;
                parser.expect(":")?;
                parser.declaration(name)
            })?;
            self.expect(")")?;
        }
        self.expect(end)?;
        Ok(Place::Inside(block))
    }

    /// Reads the type and range of a value, which is a parameter until it is given a kind.
    fn declaration(&mut self, name: &'a str) -> Parsed<Value> {
        let value = self.value(name).define(name)?;
        self.function[value].ty = self.token("a type")?;
        if self.eat("in [") {
            let min = self.token("an integer")?;
            self.expect(",")?;
            let max = self.token("an integer")?;
            self.expect("]")?;
            self.function.ranges.insert(value, Interval { min, max });
        }
        Ok(value)
    }

    fn statement(&mut self, block: Block) -> Parsed<Place> {
        let mut head = self.word()?;
        let mut result = None;
        if self.eat(":") {
            result = Some(self.declaration(head)?);
            self.expect("=")?;
            head = self.word()?;
        }
        let (flags, hint) = self.marks()?;
        let has_operands =
            !(self.rest.is_empty() || self.rest.starts_with("->") || self.rest.starts_with('@'));
        let args: Values =
            if has_operands { self.list(Self::operand)?.into() } else { Values::new() };
        let edges = if self.eat("->") { self.list(Self::edge)? } else { Vec::new() };
        let origin = if self.eat("@") { Origin(self.token("an origin")?) } else { Origin::NONE };

        if let Some(kind) = kind(head).filter(|_| edges.is_empty()) {
            let value = result.unwrap_or_else(|| self.function.add_inst(unknown()));
            self.function[value] =
                Inst { kind, ty: self.function.ty(value), args, flags, hint, origin };
            self.function[block].insts.push(value);
            return Ok(Place::Inside(block));
        }
        self.function[block].exit = (exit(head, args, edges, hint).filter(|_| result.is_none()))
            .ok_or_else(|| format!("`{head}` is not an instruction, or not written this way"))?;
        self.function[block].origin = origin;
        Ok(Place::BetweenBlocks)
    }

    fn marks(&mut self) -> Parsed<(Flags, Hint)> {
        let (mut flags, mut hint) = (Flags::NONE, Hint::None);
        while self.eat("!") {
            let name = self.word()?;
            if let Some((flag, _)) = Flags::NAMES.iter().find(|entry| entry.1 == name) {
                flags = flags.union(*flag);
            } else {
                let entry = Hint::NAMES.iter().find(|entry| entry.1 == name);
                hint = entry.ok_or_else(|| format!("`!{name}` is not a flag or a hint"))?.0;
            }
        }
        Ok((flags, hint))
    }

    fn edge(&mut self) -> Parsed<Edge> {
        let name = self.word()?;
        let mut edge = Edge::new(self.block(name).id, &[]);
        if self.eat("(") {
            edge.args = self.list(Self::operand)?.into();
            self.expect(")")?;
        }
        Ok(edge)
    }

    fn operand(&mut self) -> Parsed<Value> {
        let word = self.word()?;
        if !self.eat(":") {
            return Ok(self.value(word).id);
        }
        let ty: Type = self.token("a type")?;
        let bits = constant(word, ty).ok_or_else(|| format!("`{word}` is not of type {ty}"))?;
        Ok(self.function.constant(ty, bits))
    }

    fn value(&mut self, name: &'a str) -> &mut Named<Value> {
        let (function, first_line) = (&mut self.function, self.line);
        let add = || Named { id: function.add_inst(unknown()), first_line, is_defined: false };
        self.values.entry(name).or_insert_with(add)
    }

    fn block(&mut self, name: &'a str) -> &mut Named<Block> {
        let (function, first_line) = (&mut self.function, self.line);
        let add = || Named { id: function.add_block(), first_line, is_defined: false };
        self.blocks.entry(name).or_insert_with(add)
    }

    fn list<T>(&mut self, item: impl Fn(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.eat(",") {
            items.push(item(self)?);
        }
        Ok(items)
    }

    fn token<T: FromStr>(&mut self, what: &str) -> Parsed<T> {
        let word = self.word()?;
        word.parse().map_err(|_| format!("expected {what}, found `{word}`"))
    }

    fn word(&mut self) -> Parsed<&'a str> {
        let is_end = |c: char| c.is_whitespace() || "(){}[],:=!@".contains(c);
        let (word, rest) = self.rest.split_at(self.rest.find(is_end).unwrap_or(self.rest.len()));
        self.rest = rest.trim_start();
        if word.is_empty() {
            Err(format!("expected a name or a number at `{rest}`"))
        } else {
            Ok(word)
        }
    }

    fn eat(&mut self, text: &str) -> bool {
        self.rest.strip_prefix(text).map(|rest| self.rest = rest.trim_start()).is_some()
    }

    fn expect(&mut self, text: &str) -> Parsed<()> {
        if self.eat(text) { Ok(()) } else { Err(format!("expected `{}`", text.trim())) }
    }
}

fn unknown() -> Inst {
    Inst::new(Kind::Param, Type::VOID, &[])
}

fn kind(name: &str) -> Option<Kind> {
    Some(match name.split_once('.').unwrap_or((name, "")) {
        ("load", "") => Kind::Load,
        ("masked_load", "") => Kind::MaskedLoad,
        ("store", "") => Kind::Store,
        ("masked_store", "") => Kind::MaskedStore,
        ("packed_store", "") => Kind::PackedStore,
        ("buffer", "") => Kind::Buffer,
        ("scratch", bytes) => Kind::Scratch(bytes.parse().ok()?),
        ("check", trap) => Kind::Check(Trap(trap.parse().ok()?)),
        ("index", trap) => Kind::Index(Trap(trap.parse().ok()?)),
        ("opaque", number) => Kind::Opaque(number.parse().ok()?),
        ("call", name) => Kind::Call(Service::ALL.into_iter().find(|s| s.signature().0 == name)?),
        _ => Kind::Pure(name.parse().ok()?),
    })
}

fn exit(name: &str, args: Values, mut edges: Vec<Edge>, hint: Hint) -> Option<Exit> {
    Some(match (name, args.len(), edges.len()) {
        ("jump", 0, 1) => Exit::Jump(edges.pop()?),
        ("branch", 1, _) => Exit::Branch(args[0], edges.try_into().ok()?, hint),
        ("return", _, 0) => Exit::Return(args),
        ("unreachable", 0, 0) => Exit::Unreachable,
        _ => Exit::Opaque(name.strip_prefix("leave.")?.parse().ok()?, args, edges),
    })
}

fn constant(text: &str, ty: Type) -> Option<u64> {
    let value = match text.strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16).ok()?.into(),
        None if ty.is_float() => ty.elem.encode_float(text.parse().ok()?).into(),
        None => text.parse::<i128>().ok()?,
    };
    let mask = i128::from(ty.elem.mask());
    (!(mask >> 1)..=mask).contains(&value).then_some(value as u64)
}
