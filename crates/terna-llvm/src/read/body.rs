//! Cuts a function's body into blocks and statements, and resolves its names.

use std::ops::Range;

use cranelift_entity::{PrimaryMap, entity_impl};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use terna_ir::{Block, Elem, Flags, Function, Origin, Type};

use super::cursor::Cursor;
use super::flow::Flow;
use super::lex::{Lexer, Name, Span, Token, TokenKind};
use super::meaning::{self, Meaning, Operand, Term};
use super::module::{Definition, Module};
use super::opcodes;
use super::types::Ty;
use crate::{Error, Result};

/// Something that a `%name` can stand for.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Local(u32);
entity_impl!(Local, "local");

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum LocalKind {
    Param {
        is_noundef: bool,
    },
    /// The result of the statement with this number.
    Result(usize),
    Label(Block),
}

pub struct LocalData<'a> {
    pub kind: LocalKind,
    pub name: Name<'a>,
    /// Its type, and a place where that is spelt, if its definition or a use tells.
    pub ty: Option<(Ty, Span)>,
}

/// An instruction or a debug record.
pub struct Statement {
    /// Its tokens, from the opcode up to any metadata attachments.
    pub tokens: Range<usize>,
    /// The end of its attachments.
    end: usize,
    pub block: Block,
    pub result: Option<Local>,
    pub meaning: Meaning,
    /// The operands that `meaning` speaks of.
    pub operands: SmallVec<[Operand; 3]>,
    pub flags: Flags,
}

pub struct SourceBlock {
    pub label: Local,
    /// The last one is the terminator.
    pub statements: Range<usize>,
}

/// A function as its text has it. Its blocks keep their numbers when it is lifted.
pub struct Body<'m, 'a> {
    pub(crate) module: &'m Module<'a>,
    pub(crate) definition: &'m Definition<'a>,
    pub(crate) tokens: Vec<Token>,
    /// What each token refers to.
    referents: Vec<Option<Local>>,
    pub(crate) locals: PrimaryMap<Local, LocalData<'a>>,
    pub(crate) names: FxHashMap<Name<'a>, Local>,
    pub(crate) blocks: PrimaryMap<Block, SourceBlock>,
    pub(crate) statements: Vec<Statement>,
    pub(crate) flow: Flow,
    next_number: u32,
}

impl<'a> Module<'a> {
    /// Reads the body of one of the module's functions.
    pub fn read<'m>(&'m self, definition: &'m Definition<'a>) -> Result<Body<'m, 'a>> {
        let inside = Span { start: definition.body.start + 1, end: definition.body.end - 1 };
        let mut body = Body {
            module: self,
            definition,
            tokens: Lexer::new(self.text, inside).collect()?,
            referents: Vec::new(),
            locals: PrimaryMap::new(),
            names: FxHashMap::default(),
            blocks: PrimaryMap::new(),
            statements: Vec::new(),
            flow: Flow::new(&Function::new("")),
            next_number: 0,
        };
        body.read_params()?;
        body.read_blocks()?;
        body.resolve_names()?;
        body.read_meanings()?;
        body.flow = Flow::new(&body.outline());
        body.check_flow()?;
        Ok(body)
    }
}

impl<'a> Body<'_, 'a> {
    fn define(&mut self, name: Option<Token>, kind: LocalKind) -> Result<Local> {
        let span = name.map_or(self.definition.body, |token| token.span);
        let name = name.map_or(Name::Number(self.next_number), |name| name.name(self.module.text));
        let local = self.locals.push(LocalData { kind, name, ty: None });
        if self.names.insert(name, local).is_some() {
            return Err(span.error(format!("`{}` is defined twice", self.text(span))));
        }
        if let Name::Number(number) = name {
            if number < self.next_number {
                return Err(span.error(format!("expected a number from {} up", self.next_number)));
            }
            self.next_number = number.saturating_add(1);
        }
        Ok(local)
    }

    fn read_params(&mut self) -> Result<()> {
        let tokens = Lexer::new(self.module.text, self.definition.params).collect()?;
        let mut cursor = Cursor::new(self.module.text, &tokens[..tokens.len() - 2], 1);
        while !cursor.is_done() && !cursor.eat("...") {
            let first = cursor.peek();
            let ty = (self.module.types.borrow_mut().parse(&mut cursor)?, cursor.since(first));
            let (mut name, mut is_noundef) = (None, false);
            while !cursor.is_done() && !cursor.eat(",") {
                is_noundef |= cursor.spelling() == "noundef";
                name = Some(cursor.peek()).filter(|token| token.kind == TokenKind::Local);
                cursor.skip();
            }
            let param = self.define(name, LocalKind::Param { is_noundef })?;
            self.locals[param].ty = Some(ty);
        }
        Ok(())
    }

    fn read_blocks(&mut self) -> Result<()> {
        let tokens = std::mem::take(&mut self.tokens);
        let mut cursor = Cursor::new(self.module.text, &tokens, 0);
        // The order of a value's uses means nothing, and is dropped if the body is rewritten.
        while self.blocks.is_empty() || !(cursor.is_done() || cursor.spelling() == "uselistorder") {
            let name = (cursor.peek().kind == TokenKind::Label).then(|| cursor.next());
            let label = self.define(name, LocalKind::Label(self.blocks.next_key()))?;
            let start = self.statements.len();
            while !opcodes::is_terminator(self.read_statement(&mut cursor)?) {}
            self.blocks.push(SourceBlock { label, statements: start..self.statements.len() });
        }
        self.tokens = tokens;
        Ok(())
    }

    /// Finds the extent of one statement, and gives its opcode.
    fn read_statement(&mut self, cursor: &mut Cursor<'_, 'a>) -> Result<&'a str> {
        let name = is_assignment(cursor).then(|| (cursor.next(), cursor.next()).0);
        let (start, opcode) = (cursor.at, cursor.spelling());
        if !opcodes::is_opcode(opcode) {
            return Err(match cursor.peek().kind {
                TokenKind::Label | TokenKind::End => cursor.expected("the block's terminator"),
                _ => cursor.expected("an instruction"),
            });
        }
        let has_result = opcodes::has_result(cursor.clone());
        if let Some(name) = name.filter(|_| !has_result) {
            return Err(name.span.error("this instruction has no result to name"));
        }
        let mut attachments = None;
        // In `tail call` and `atomicrmw volatile add`, a second opcode begins nothing.
        let mut continues = true;
        while !cursor.is_done() && (continues || !begins_statement(cursor)) {
            if cursor.peek().is(b',') && cursor.ahead(1).kind == TokenKind::Metadata {
                attachments.get_or_insert(cursor.at);
            }
            continues = matches!(
                cursor.spelling(),
                "tail" | "musttail" | "notail" | "atomicrmw" | "volatile"
            );
            cursor.skip();
        }
        let kind = LocalKind::Result(self.statements.len());
        let result = has_result.then(|| self.define(name, kind)).transpose()?;
        self.statements.push(Statement {
            tokens: start..attachments.unwrap_or(cursor.at),
            end: cursor.at,
            block: self.blocks.next_key(),
            result,
            meaning: Meaning::Unknown,
            operands: SmallVec::new(),
            flags: Flags::NONE,
        });
        Ok(opcode)
    }

    fn resolve_names(&mut self) -> Result<()> {
        let (module, types) = (self.module, self.module.types.borrow());
        if self.locals.values().any(|local| types.named.contains_key(&local.name)) {
            return Err(Error::Unmodelled("a value or a block has the name of a type"));
        }
        self.referents = vec![None; self.tokens.len()];
        for (at, &token) in self.tokens.iter().enumerate() {
            let name = || token.name(module.text);
            let is_defined = match token.kind {
                TokenKind::Local if at >= 4 && self.spelling(at - 4) == "blockaddress" => true,
                TokenKind::Local => {
                    self.referents[at] = self.names.get(&name()).copied();
                    self.referents[at].is_some() || types.named.contains_key(&name())
                }
                // LLVM declares an intrinsic when it first meets it.
                TokenKind::Global => {
                    module.globals.contains_key(&name()) || self.spelling(at).starts_with("@llvm.")
                }
                TokenKind::Metadata => match name() {
                    Name::Number(number) => module.metadata.contains_key(&number),
                    Name::Text(_) => true,
                },
                _ => true,
            };
            if !is_defined {
                return Err(token.span.error(format!("`{}` is not defined", self.spelling(at))));
            }
        }
        Ok(())
    }

    fn read_meanings(&mut self) -> Result<()> {
        let mut types = self.module.types.borrow_mut();
        for statement in &mut self.statements {
            let Range { start, end } = statement.tokens;
            let cursor = Cursor::new(self.module.text, &self.tokens[..end], start);
            let ty = meaning::read(statement, cursor, &mut types, &self.referents, &self.locals)?;
            if let Some(result) = statement.result {
                self.locals[result].ty = ty;
            }
        }
        for operand in self.statements.iter().flat_map(|statement| &statement.operands) {
            let Term::Local(local) = operand.term else { continue };
            let (ty, _) = *self.locals[local].ty.get_or_insert((operand.ty, operand.ty_span));
            if types.shape(ty) != types.shape(operand.ty) {
                let (name, ty) = (self.text(operand.span), self.text(operand.ty_span));
                return Err(operand.span.error(format!("`{name}` is not of type `{ty}`")));
            }
        }
        Ok(())
    }

    pub(crate) fn text(&self, span: Span) -> &'a str {
        &self.module.text[span.range()]
    }

    pub(crate) fn spelling(&self, token: usize) -> &'a str {
        self.text(self.tokens[token].span)
    }

    pub(crate) fn opcode(&self, statement: &Statement) -> &'a str {
        self.spelling(statement.tokens.start)
    }

    /// The statement's text, without its result's name and its attachments.
    pub(crate) fn span(&self, statement: &Statement) -> Span {
        self.tokens[statement.tokens.start].span.to(self.tokens[statement.tokens.end - 1].span)
    }

    /// Terna's type for a value.
    pub(crate) fn ty(&self, local: Local) -> Type {
        let model = |(ty, _)| self.module.types.borrow().model(ty);
        self.locals[local].ty.map_or(Type::scalar(Elem::Opaque), model)
    }

    /// Each value and block that the statement names, with the place of the name.
    pub(crate) fn references(&self, statement: &Statement) -> impl Iterator<Item = (Local, Span)> {
        statement.tokens.clone().filter_map(|at| Some((self.referents[at]?, self.tokens[at].span)))
    }

    /// The block that a local is the label of.
    pub(crate) fn as_block(&self, local: Local) -> Option<Block> {
        if let LocalKind::Label(block) = self.locals[local].kind { Some(block) } else { None }
    }

    /// The kind and the node of each of the statement's metadata attachments.
    pub(crate) fn attachments(&self, of: &Statement) -> impl Iterator<Item = (&'a str, &'a str)> {
        let mut cursor = Cursor::new(self.module.text, &self.tokens[..of.end], of.tokens.end);
        std::iter::from_fn(move || {
            cursor.eat(",").then_some(())?;
            let (kind, first) = (cursor.word(), cursor.peek());
            (!cursor.is_done()).then(|| cursor.skip())?;
            while !cursor.is_done() && !cursor.peek().is(b',') {
                cursor.skip();
            }
            Some((kind, self.text(cursor.since(first))))
        })
    }

    pub(crate) fn attachment(&self, statement: &Statement, kind: &str) -> Option<&'a str> {
        self.attachments(statement).find(|entry| entry.0 == kind).map(|entry| entry.1)
    }

    /// The number of the statement that ends `block`.
    pub(crate) fn terminator(&self, block: Block) -> usize {
        self.blocks[block].statements.end - 1
    }

    /// The origin of the code that is lifted from a statement.
    pub(crate) fn origin(statement: usize) -> Origin {
        Origin(statement as u32 + 1)
    }

    /// The statement that some code was lifted from.
    pub(crate) fn statement(&self, origin: Origin) -> Option<&Statement> {
        self.statements.get(origin.0.checked_sub(1)? as usize)
    }

    /// The byte of the module's text at which some code's statement begins.
    pub fn position(&self, origin: Origin) -> Option<usize> {
        Some(self.span(self.statement(origin)?).start as usize)
    }

    /// The file and line that debug information gives for some code.
    pub fn source_line(&self, origin: Origin) -> Option<(&'a str, u32)> {
        let module = self.module;
        let location = self.attachment(self.statement(origin)?, "!dbg")?;
        let file = module.field(module.field(location, "scope")?, "file")?;
        let line = module.field(location, "line")?.parse().ok().filter(|&line| line > 0)?;
        Some((module.field(file, "filename")?.trim_matches('"'), line))
    }
}

fn is_assignment(cursor: &Cursor<'_, '_>) -> bool {
    cursor.peek().kind == TokenKind::Local && cursor.ahead(1).is(b'=')
}

/// Line ends mean nothing to LLVM, so this goes by the tokens alone.
fn begins_statement(cursor: &Cursor<'_, '_>) -> bool {
    match cursor.peek().kind {
        TokenKind::Label => true,
        TokenKind::Local => is_assignment(cursor),
        TokenKind::Hash => opcodes::is_opcode(cursor.spelling()),
        TokenKind::Word if cursor.spelling() == "uselistorder" => true,
        TokenKind::Word => {
            opcodes::is_opcode(cursor.spelling())
                && !opcodes::is_constant_expression(cursor.clone())
        }
        _ => false,
    }
}
