//! LLVM's types, and where the target puts their parts.

use cranelift_entity::{PrimaryMap, SecondaryMap, entity_impl};
use rustc_hash::FxHashMap;
use terna_ir::{Elem, Type};

use super::cursor::Cursor;
use super::lex::{Name, TokenKind};
use crate::Result;

/// How deeply types may nest.
const MAX_DEPTH: u32 = 256;

/// An interned type: equal types have equal numbers.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Ty(u32);
entity_impl!(Ty, "ty");

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Shape<'a> {
    Int(u32),
    Float(u8),
    /// A pointer into the address space 0.
    Ptr,
    Array(u64, Ty),
    Vector(u64, Ty),
    Struct {
        fields: Vec<Ty>,
        is_packed: bool,
    },
    Named(Name<'a>),
    Void,
    /// Any other, by its spelling. Its size is unknown.
    Other(&'a str),
}

#[derive(Clone, Copy)]
struct Layout {
    size: u64,
    align: u64,
}

#[derive(Default)]
pub struct Types<'a> {
    shapes: PrimaryMap<Ty, Shape<'a>>,
    numbers: FxHashMap<Shape<'a>, Ty>,
    /// What each name stands for.
    pub named: FxHashMap<Name<'a>, Ty>,
    /// The module's data layout. Without one, the padding in a struct is anyone's guess.
    pub data_layout: Option<&'a str>,
    layouts: SecondaryMap<Ty, Option<Option<Layout>>>,
}

impl<'a> Types<'a> {
    pub fn intern(&mut self, shape: Shape<'a>) -> Ty {
        *self.numbers.entry(shape).or_insert_with_key(|shape| self.shapes.push(shape.clone()))
    }

    /// Whether the cursor is at a type.
    pub fn begins(cursor: &Cursor<'_, '_>) -> bool {
        match cursor.peek().kind {
            TokenKind::Local | TokenKind::Punct(b'[' | b'<' | b'{') => true,
            _ => cursor.spelling() == "target" || primitive(cursor.spelling()).is_some(),
        }
    }

    pub fn parse(&mut self, cursor: &mut Cursor<'_, 'a>) -> Result<Ty> {
        self.parse_within(cursor, MAX_DEPTH)
    }

    fn parse_within(&mut self, cursor: &mut Cursor<'_, 'a>, depth: u32) -> Result<Ty> {
        let first = cursor.peek();
        let too_deep = || first.span.error(format!("types nest more than {MAX_DEPTH} deep"));
        let depth = depth.checked_sub(1).ok_or_else(too_deep)?;
        let shape = match cursor.word() {
            _ if first.kind == TokenKind::Local => Shape::Named(first.name(cursor.text)),
            "{" => Shape::Struct { fields: self.fields(cursor, depth)?, is_packed: false },
            "<" if cursor.eat("{") => {
                let fields = self.fields(cursor, depth)?;
                cursor.expect(">")?;
                Shape::Struct { fields, is_packed: true }
            }
            bracket @ ("[" | "<") => {
                let is_scalable = cursor.eat("vscale") && cursor.eat("x");
                let count = cursor.number()?;
                cursor.expect("x")?;
                let element = self.parse_within(cursor, depth)?;
                cursor.expect(if bracket == "[" { "]" } else { ">" })?;
                match bracket {
                    "[" => Shape::Array(count, element),
                    _ if is_scalable => Shape::Other("a scalable vector"),
                    _ => Shape::Vector(count, element),
                }
            }
            "ptr" if cursor.eat("addrspace") => {
                let space = &cursor.text[cursor.ahead(1).span.range()];
                cursor.skip();
                if space == "0" { Shape::Ptr } else { Shape::Other("a far pointer") }
            }
            "target" => {
                cursor.skip();
                Shape::Other("a target's own type")
            }
            word => primitive(word).ok_or_else(|| first.span.error("expected a type"))?,
        };
        Ok(self.intern(shape))
    }

    fn fields(&mut self, cursor: &mut Cursor<'_, 'a>, depth: u32) -> Result<Vec<Ty>> {
        let mut fields = Vec::new();
        while !cursor.eat("}") {
            if !fields.is_empty() {
                cursor.expect(",")?;
            }
            fields.push(self.parse_within(cursor, depth)?);
        }
        Ok(fields)
    }

    /// The type's shape, seen through its name.
    pub fn shape(&self, ty: Ty) -> &Shape<'a> {
        match &self.shapes[ty] {
            Shape::Named(name) => &self.shapes[self.named.get(name).copied().unwrap_or(ty)],
            shape => shape,
        }
    }

    /// Terna's type for a value of type `ty`.
    pub fn model(&self, ty: Ty) -> Type {
        Type::scalar(match *self.shape(ty) {
            Shape::Int(bits @ 1..=64) => Elem::Int(bits as u8),
            Shape::Float(bits) => Elem::Float(bits),
            Shape::Ptr => Elem::Ptr,
            Shape::Void => Elem::Void,
            _ => Elem::Opaque,
        })
    }

    /// The distance from one element of an array of `ty` to the next.
    pub fn stride(&mut self, ty: Ty) -> Option<u64> {
        self.layout(ty, MAX_DEPTH).map(|layout| layout.size)
    }

    /// The offset and the type of a struct's field.
    pub fn field(&mut self, ty: Ty, index: usize) -> Option<(u64, Ty)> {
        let Shape::Struct { fields, is_packed } = self.shape(ty).clone() else { return None };
        let (offset, _) = self.place(fields.get(..=index)?, is_packed, MAX_DEPTH)?;
        Some((offset, fields[index]))
    }

    /// The offset of the last of `fields`, and the layout of them all without trailing padding.
    fn place(&mut self, fields: &[Ty], is_packed: bool, depth: u32) -> Option<(u64, Layout)> {
        self.data_layout?;
        let (mut offset, mut whole) = (0, Layout { size: 0, align: 1 });
        for &field in fields {
            let Layout { size, align } = self.layout(field, depth)?;
            let align = if is_packed { 1 } else { align };
            offset = whole.size.checked_next_multiple_of(align)?;
            whole = Layout { size: offset.checked_add(size)?, align: whole.align.max(align) };
        }
        Some((offset, whole))
    }

    fn layout(&mut self, ty: Ty, depth: u32) -> Option<Layout> {
        if self.layouts[ty].is_none() {
            self.layouts[ty] = Some(self.compute_layout(ty, depth.checked_sub(1)?));
        }
        self.layouts[ty]?
    }

    fn compute_layout(&mut self, ty: Ty, depth: u32) -> Option<Layout> {
        let Layout { size, align } = match self.shape(ty).clone() {
            Shape::Int(1) => self.scalar_layout('i', 8),
            Shape::Int(bits @ (8 | 16 | 32 | 64 | 128)) => self.scalar_layout('i', bits.into()),
            Shape::Float(bits) => self.scalar_layout('f', bits.into()),
            Shape::Ptr => Layout { size: 8, align: 8 },
            Shape::Vector(lanes, lane) if self.model(lane).bits() >= 8 => {
                let bits = lanes.checked_mul(self.model(lane).bits().into())?;
                self.scalar_layout('v', Some(bits).filter(|bits| bits.is_power_of_two())?)
            }
            Shape::Array(count, element) => {
                let element = self.layout(element, depth)?;
                Layout { size: element.size.checked_mul(count)?, ..element }
            }
            Shape::Struct { fields, is_packed } => self.place(&fields, is_packed, depth)?.1,
            _ => return None,
        };
        Some(Layout { size: size.checked_next_multiple_of(align)?, align })
    }

    fn scalar_layout(&self, class: char, bits: u64) -> Layout {
        let stated = |bits: u64| {
            let prefix = format!("{class}{bits}:");
            let rest = self.data_layout?.rsplit('-').find_map(|part| part.strip_prefix(&prefix))?;
            rest.split(':').next()?.parse::<u64>().ok()
        };
        // By default LLVM aligns an `i64` to four bytes, and a wider integer as an `i64`.
        let align = stated(bits).unwrap_or_else(|| match class {
            'i' if bits >= 64 => stated(64).unwrap_or(32),
            _ => bits,
        });
        Layout { size: bits / 8, align: align / 8 }
    }
}

fn primitive(word: &str) -> Option<Shape<'_>> {
    Some(match word {
        "ptr" => Shape::Ptr,
        "void" => Shape::Void,
        "float" => Shape::Float(32),
        "double" => Shape::Float(64),
        "half" | "bfloat" | "x86_fp80" | "fp128" | "ppc_fp128" => Shape::Other(word),
        "x86_amx" | "x86_mmx" | "label" | "metadata" | "token" | "opaque" => Shape::Other(word),
        _ => Shape::Int(word.strip_prefix('i')?.parse().ok().filter(|&bits| bits > 0)?),
    })
}
