//! Cuts the text into tokens.

use std::ops::Range;

use crate::{Error, Result};

/// Some bytes of the module's text.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Span {
    pub start: u32,
    pub end: u32,
}

impl Span {
    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }

    /// From the start of this span to the end of `last`.
    pub fn to(self, last: Span) -> Span {
        Span { start: self.start, end: last.end }
    }

    pub fn error(self, message: impl Into<String>) -> Error {
        Error::Malformed { message: message.into(), span: self.range() }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TokenKind {
    /// A keyword, or a type such as `i32`.
    Word,
    Number,
    String,
    /// `%name`
    Local,
    /// `@name`
    Global,
    /// `$name` or `^0`
    Symbol,
    /// `!name` or `!0`
    Metadata,
    /// `#0` or `#dbg_value`
    Hash,
    /// `name:`
    Label,
    Punct(u8),
    End,
}

#[derive(Clone, Copy, Debug)]
pub struct Token {
    pub kind: TokenKind,
    pub span: Span,
}

impl Token {
    pub fn is(self, punct: u8) -> bool {
        self.kind == TokenKind::Punct(punct)
    }

    /// 1 for an opening bracket, -1 for a closing one.
    pub fn nesting(self) -> i32 {
        match self.kind {
            TokenKind::Punct(b'(' | b'[' | b'{' | b'<') => 1,
            TokenKind::Punct(b')' | b']' | b'}' | b'>') => -1,
            _ => 0,
        }
    }

    /// What a label, or a token that begins with a sigil, names.
    pub fn name(self, text: &str) -> Name<'_> {
        let spelling = &text[self.span.range()];
        Name::new(match self.kind {
            TokenKind::Label => &spelling[..spelling.len() - 1],
            _ => &spelling[1..],
        })
    }
}

/// A name without its sigil and quotes. `%"1"` and `%1` differ.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Name<'a> {
    Number(u32),
    Text(&'a str),
}

impl<'a> Name<'a> {
    fn new(spelling: &'a str) -> Name<'a> {
        spelling.parse().map_or_else(|_| Name::Text(spelling.trim_matches('"')), Name::Number)
    }
}

const IS_NAME_BYTE: [bool; 256] = {
    let mut table = [false; 256];
    let mut byte = 0u8;
    while byte < 128 {
        table[byte as usize] =
            byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'$' | b'.' | b'_' | b'\\');
        byte += 1;
    }
    table
};

pub struct Lexer<'a> {
    bytes: &'a [u8],
    at: usize,
}

impl<'a> Lexer<'a> {
    /// Reads the part `span` of `text`.
    pub fn new(text: &'a str, span: Span) -> Lexer<'a> {
        Lexer { bytes: &text.as_bytes()[..span.end as usize], at: span.start as usize }
    }

    /// All the tokens that are left, the last being [`TokenKind::End`].
    pub fn collect(mut self) -> Result<Vec<Token>> {
        let mut tokens = Vec::with_capacity((self.bytes.len() - self.at) / 4);
        loop {
            let token = self.next()?;
            tokens.push(token);
            if token.kind == TokenKind::End {
                return Ok(tokens);
            }
        }
    }

    pub fn next(&mut self) -> Result<Token> {
        self.skip_blanks()?;
        let start = self.at;
        let Some(first) = self.peek() else { return Ok(self.token(TokenKind::End, start)) };
        self.at += 1;
        let kind = match first {
            b'%' => self.name(TokenKind::Local)?,
            b'@' => self.name(TokenKind::Global)?,
            b'$' | b'^' => self.name(TokenKind::Symbol)?,
            b'#' => self.name(TokenKind::Hash)?,
            b'!' if self.skip_name() => TokenKind::Metadata,
            b'"' => self.string().map(|()| TokenKind::String)?,
            b'0'..=b'9' | b'-' | b'+' => {
                self.skip_name();
                if self.peek() == Some(b'+') && self.bytes[self.at - 1] | 0x20 == b'e' {
                    self.at += 1;
                    self.skip_name();
                }
                TokenKind::Number
            }
            b'a'..=b'z' | b'A'..=b'Z' | b'_' | b'.' => {
                self.skip_name();
                TokenKind::Word
            }
            b'*' => return Err(Error::TypedPointer { span: start..self.at }),
            b'(' | b')' | b'[' | b']' | b'{' | b'}' | b'<' | b'>' => TokenKind::Punct(first),
            b'=' | b',' | b'!' | b'|' | b':' => TokenKind::Punct(first),
            _ => return Err(self.span(start).error("unexpected character")),
        };
        let may_be_label = matches!(kind, TokenKind::Word | TokenKind::Number | TokenKind::String);
        if (may_be_label || first == b'$') && self.peek() == Some(b':') {
            self.at += 1;
            return Ok(self.token(TokenKind::Label, start));
        }
        Ok(self.token(kind, start))
    }

    fn peek(&self) -> Option<u8> {
        self.bytes.get(self.at).copied()
    }

    fn span(&self, start: usize) -> Span {
        Span { start: start as u32, end: self.at as u32 }
    }

    fn token(&self, kind: TokenKind, start: usize) -> Token {
        Token { kind, span: self.span(start) }
    }

    /// Whether there was anything to skip.
    fn skip_while(&mut self, test: impl Fn(u8) -> bool) -> bool {
        let count = self.bytes[self.at..].iter().take_while(|&&byte| test(byte)).count();
        self.at += count;
        count > 0
    }

    fn skip_name(&mut self) -> bool {
        self.skip_while(|byte| IS_NAME_BYTE[usize::from(byte)])
    }

    fn skip_blanks(&mut self) -> Result<()> {
        loop {
            match self.bytes[self.at..] {
                [b' ' | b'\t' | b'\n' | b'\r', ..] => self.at += 1,
                [b';', ..] => _ = self.skip_while(|byte| byte != b'\n' && byte != b'\r'),
                [b'/', b'*', ref rest @ ..] => {
                    self.at += 2;
                    let length = rest.windows(2).position(|pair| pair == b"*/");
                    let unclosed = || self.span(self.at - 2).error("this comment is never closed");
                    self.at += length.ok_or_else(unclosed)? + 2;
                }
                _ => return Ok(()),
            }
        }
    }

    /// Reads what follows a sigil.
    fn name(&mut self, kind: TokenKind) -> Result<TokenKind> {
        if self.peek() == Some(b'"') {
            self.at += 1;
            self.string()?;
        } else if !self.skip_name() {
            return Err(self.span(self.at - 1).error("expected a name after this"));
        }
        Ok(kind)
    }

    /// Reads what follows an opening quote. LLVM spells a quote in a string as `\22`.
    fn string(&mut self) -> Result<()> {
        let quote = self.span(self.at - 1);
        self.skip_while(|byte| byte != b'"');
        self.peek().ok_or_else(|| quote.error("this string is never closed"))?;
        self.at += 1;
        Ok(())
    }
}
