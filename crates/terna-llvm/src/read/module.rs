//! Indexes the top level of a module.

use std::cell::RefCell;

use rustc_hash::{FxHashMap, FxHashSet};

use super::cursor::Cursor;
use super::lex::{Lexer, Name, Span, Token, TokenKind};
use super::types::Types;
use crate::Result;

/// The text of a module, and where its parts are.
#[derive(Default)]
pub struct Module<'a> {
    pub(crate) text: &'a str,
    definitions: Vec<Definition<'a>>,
    triple: Option<&'a str>,
    pub(super) types: RefCell<Types<'a>>,
    /// Each global, with its parameter list if it is a function.
    pub(crate) globals: FxHashMap<Name<'a>, Span>,
    /// For each function, the blocks that a `blockaddress` names.
    pub(crate) block_addresses: FxHashMap<Name<'a>, FxHashSet<Name<'a>>>,
    /// The directives that order the uses of globals. No change to a body leaves them valid.
    pub(crate) use_orders: Vec<Span>,
    /// The contents of each `attributes #N`.
    attribute_groups: FxHashMap<Name<'a>, Vec<Token>>,
    /// What follows the `=` of each `!N`.
    pub(crate) metadata: FxHashMap<u32, Span>,
}

/// A function that has a body.
pub struct Definition<'a> {
    /// The name, without its `@`.
    pub name: &'a str,
    pub(crate) symbol: Name<'a>,
    /// The parameter list, with its brackets.
    pub(super) params: Span,
    /// What stands between the parameters and the body.
    attributes: Vec<Token>,
    /// The body, with its braces.
    pub(crate) body: Span,
}

impl Definition<'_> {
    /// The byte at which its parameters begin.
    pub fn position(&self) -> usize {
        self.params.start as usize
    }
}

impl<'a> Module<'a> {
    /// Indexes `text`. Bodies are only checked when they are [read](Module::read).
    pub fn parse(text: &'a str) -> Result<Module<'a>> {
        let too_long = |_| Span::default().error("the text is longer than 4 GiB");
        let end = u32::try_from(text.len()).map_err(too_long)?;
        let start = end - text.strip_prefix('\u{feff}').unwrap_or(text).len() as u32;
        let mut lexer = Lexer::new(text, Span { start, end });
        let mut module = Module { text, ..Module::default() };
        let (mut entity, mut brackets) = (Vec::<Token>::new(), Vec::<Token>::new());
        loop {
            let token = lexer.next()?;
            if brackets.is_empty() {
                // A name begins the next entity only if `=` follows it.
                let name = entity.pop_if(|last| token.is(b'=') && has_sigil(*last));
                if name.is_some() || module.begins_entity(token) {
                    module.add(&entity)?;
                    entity.clear();
                    entity.extend(name);
                } else if entity.is_empty() && !has_sigil(token) {
                    return Err(token.span.error("expected a definition or declaration"));
                }
            }
            match_brackets(&mut brackets, token)?;
            if token.kind == TokenKind::End {
                return Ok(module);
            }
            entity.push(token);
        }
    }

    fn spelling(&self, token: Token) -> &'a str {
        &self.text[token.span.range()]
    }

    fn begins_entity(&self, token: Token) -> bool {
        match self.spelling(token) {
            "define" | "declare" | "attributes" | "source_filename" | "module" => true,
            "uselistorder" | "uselistorder_bb" => true,
            // It also begins a type.
            "target" => !self.text[token.span.end as usize..].trim_start().starts_with('('),
            _ => token.kind == TokenKind::End,
        }
    }

    fn add(&mut self, entity: &[Token]) -> Result<()> {
        let Some(&first) = entity.first() else { return Ok(()) };
        self.note_block_addresses(entity);
        let mut cursor = Cursor::new(self.text, entity, 1);
        let is_named = has_sigil(first) && cursor.eat("=");
        match (first.kind, self.spelling(first)) {
            (TokenKind::Global, _) if is_named => {
                self.define_global(first, Span::default())?;
                cursor.skip();
                self.skip_to_stray_word(&mut cursor);
            }
            (TokenKind::Symbol, _) if is_named => self.skip_to_stray_word(&mut cursor),
            (TokenKind::Local, _) if is_named => {
                cursor.expect("type")?;
                let types = self.types.get_mut();
                let ty = types.parse(&mut cursor)?;
                types.named.insert(first.name(self.text), ty);
            }
            (TokenKind::Metadata, _) if is_named => {
                let start = cursor.peek();
                cursor.eat("distinct");
                if !cursor.word().starts_with('!') || cursor.peek().nesting() != 1 {
                    return Err(start.span.error("expected a metadata node"));
                }
                cursor.skip();
                if let Name::Number(number) = first.name(self.text) {
                    self.metadata.insert(number, cursor.since(start));
                }
            }
            (_, "define") => self.add_definition(&mut cursor, entity)?,
            (_, "declare") => {
                self.signature(&mut cursor)?;
                self.skip_to_stray_word(&mut cursor);
            }
            (_, "attributes") => {
                let group = cursor.peek();
                if group.kind != TokenKind::Hash {
                    return Err(cursor.expected("a group such as `#0`"));
                }
                cursor.next();
                cursor.expect("=")?;
                self.attribute_groups.insert(group.name(self.text), entity[cursor.at..].to_vec());
                cursor.skip();
            }
            (_, "target") => {
                let key = cursor.word();
                cursor.expect("=")?;
                let value = Some(string(&mut cursor)?).filter(|value| !value.is_empty());
                match key {
                    "triple" => self.triple = value,
                    "datalayout" => self.types.get_mut().data_layout = value,
                    _ => return Err(first.span.error("expected `triple` or `datalayout` next")),
                }
            }
            (_, "source_filename") => _ = cursor.expect("=").and_then(|()| string(&mut cursor))?,
            (_, "module") => _ = cursor.expect("asm").and_then(|()| string(&mut cursor))?,
            (_, "uselistorder" | "uselistorder_bb") => {
                self.skip_to_stray_word(&mut cursor);
                self.use_orders.push(cursor.since(first));
            }
            _ => cursor.at = 0,
        }
        if cursor.is_done() { Ok(()) } else { Err(cursor.expected("a definition or declaration")) }
    }

    /// Passes over attributes and initialisers unread. They never continue at the left margin.
    fn skip_to_stray_word(&self, cursor: &mut Cursor<'_, 'a>) {
        let begins_line = |token: Token| self.text[..token.span.start as usize].ends_with('\n');
        let mut continues = false;
        while !cursor.is_done() && (continues || !begins_line(cursor.peek())) {
            continues = cursor.peek().is(b',');
            cursor.skip();
        }
    }

    fn note_block_addresses(&mut self, entity: &[Token]) {
        for window in entity.windows(5).filter(|window| window[2].kind == TokenKind::Global) {
            if window[4].kind == TokenKind::Local && self.spelling(window[0]) == "blockaddress" {
                let blocks = self.block_addresses.entry(window[2].name(self.text)).or_default();
                blocks.insert(window[4].name(self.text));
            }
        }
    }

    fn define_global(&mut self, name: Token, params: Span) -> Result<()> {
        if self.globals.insert(name.name(self.text), params).is_none() {
            return Ok(());
        }
        Err(name.span.error(format!("`{}` is defined twice", self.spelling(name))))
    }

    /// Reads up to the end of a function's parameters, and gives its name and their place.
    fn signature(&mut self, cursor: &mut Cursor<'_, 'a>) -> Result<(Token, Span)> {
        while cursor.peek().kind != TokenKind::Global {
            if cursor.is_done() {
                return Err(cursor.expected("a function's name"));
            }
            cursor.skip();
        }
        let (name, bracket) = (cursor.next(), cursor.peek());
        if !bracket.is(b'(') {
            return Err(cursor.expected("`(`"));
        }
        cursor.skip();
        self.define_global(name, cursor.since(bracket))?;
        Ok((name, cursor.since(bracket)))
    }

    fn add_definition(&mut self, cursor: &mut Cursor<'_, 'a>, entity: &[Token]) -> Result<()> {
        let (name, params) = self.signature(cursor)?;
        // Prefix data and metadata may have braces too, but the body's come last.
        let (start, mut body) = (cursor.at, None);
        while !cursor.is_done() {
            let at = cursor.at;
            cursor.skip();
            if entity[at].is(b'{') {
                body = Some((at, cursor.at));
            }
        }
        let (open, end) = body.ok_or_else(|| cursor.expected("the function's body"))?;
        cursor.at = end;
        self.definitions.push(Definition {
            name: self.spelling(name)[1..].trim_matches('"'),
            symbol: name.name(self.text),
            params,
            attributes: entity[start..open].to_vec(),
            body: cursor.since(entity[open]),
        });
        Ok(())
    }

    /// The functions that have bodies, in order.
    pub fn definitions(&self) -> &[Definition<'a>] {
        &self.definitions
    }

    /// The architecture in the module's target triple.
    pub fn architecture(&self) -> Option<&'a str> {
        self.triple?.split('-').next()
    }

    /// Whether memory is as Terna's IR has it: little-endian, with plain 64-bit addresses.
    pub(crate) fn has_plain_memory(&self) -> bool {
        let Some(layout) = self.types.borrow().data_layout else {
            let is_plain = |name| ["x86_64", "aarch64", "arm64", "riscv64"].contains(&name);
            let is_narrow = self.triple.is_some_and(|triple| triple.ends_with("32"));
            return self.architecture().is_none_or(is_plain) && !is_narrow;
        };
        layout.split('-').all(|part| match part.split_once(':') {
            Some(("p" | "p0", sizes)) => sizes.split(':').all(|bits| bits == "64"),
            _ => part != "E" && !part.starts_with(['A', 'P']),
        })
    }

    /// The value of a function's attribute, which is empty for one such as `optnone`.
    pub fn attribute(&self, definition: &Definition<'a>, key: &str) -> Option<&'a str> {
        let groups = (definition.attributes.iter().filter(|token| token.kind == TokenKind::Hash))
            .filter_map(|token| self.attribute_groups.get(&token.name(self.text)));
        let unquoted = |token: Token| self.spelling(token).trim_matches('"');
        groups.chain([&definition.attributes]).find_map(|tokens| {
            let at = tokens.iter().position(|&token| unquoted(token) == key)?;
            Some(match tokens[at + 1..] {
                [equals, value, ..] if equals.is(b'=') => unquoted(value),
                _ => "",
            })
        })
    }

    /// The operands of a metadata node, given as `!0` or in full. A field keeps its label.
    pub(crate) fn operands(&self, node: &'a str) -> Vec<&'a str> {
        let number = node.strip_prefix('!').and_then(|number| number.parse().ok());
        let span = number.and_then(|number| self.metadata.get(&number));
        let text = span.map_or(node, |span| &self.text[span.range()]);
        let whole = Span { start: 0, end: text.len() as u32 };
        let tokens = Lexer::new(text, whole).collect().unwrap_or_default();
        let start = tokens.iter().position(|token| token.nesting() > 0).unwrap_or(tokens.len());
        let mut cursor = Cursor::new(text, &tokens, start + 1);
        let is_closed = |cursor: &Cursor<'_, '_>| cursor.is_done() || cursor.peek().nesting() < 0;
        let mut operands = Vec::new();
        while !is_closed(&cursor) {
            let first = cursor.peek();
            cursor.skip();
            while !is_closed(&cursor) && !cursor.peek().is(b',') {
                cursor.skip();
            }
            operands.push(&text[cursor.since(first).range()]);
            cursor.eat(",");
        }
        operands
    }

    /// A field of a node such as `!DILocation(line: 3)`.
    pub(crate) fn field(&self, node: &'a str, name: &str) -> Option<&'a str> {
        let value = |field: &'a str| field.strip_prefix(name)?.strip_prefix(':');
        self.operands(node).into_iter().find_map(value).map(str::trim)
    }
}

fn has_sigil(token: Token) -> bool {
    use TokenKind::{Global, Local, Metadata, Symbol};
    matches!(token.kind, Global | Local | Metadata | Symbol)
}

fn string<'a>(cursor: &mut Cursor<'_, 'a>) -> Result<&'a str> {
    match cursor.peek().kind {
        TokenKind::String => Ok(cursor.word().trim_matches('"')),
        _ => Err(cursor.expected("a string")),
    }
}

/// Keeps `open` as the list of brackets that are open after `token`.
fn match_brackets(open: &mut Vec<Token>, token: Token) -> Result<()> {
    if token.nesting() > 0 {
        open.push(token);
    } else if token.nesting() < 0 || token.kind == TokenKind::End {
        let closes = |opener: Token| {
            [b"()", b"[]", b"{}", b"<>"].iter().any(|pair| opener.is(pair[0]) && token.is(pair[1]))
        };
        match open.pop() {
            Some(opener) if closes(opener) => {}
            Some(opener) if token.kind == TokenKind::End || token.is(b'}') => {
                return Err(opener.span.error("this bracket is never closed"));
            }
            None if token.kind == TokenKind::End => {}
            _ => return Err(token.span.error("this bracket closes nothing")),
        }
    }
    Ok(())
}
