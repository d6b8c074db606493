//! Steps through the tokens of one construct.

use std::str::FromStr;

use super::lex::{Span, Token, TokenKind};
use crate::{Error, Result};

#[derive(Clone)]
pub struct Cursor<'t, 'a> {
    pub text: &'a str,
    tokens: &'t [Token],
    pub at: usize,
}

impl<'t, 'a> Cursor<'t, 'a> {
    /// A cursor at `tokens[at]`, which stops at the end of `tokens`.
    pub fn new(text: &'a str, tokens: &'t [Token], at: usize) -> Cursor<'t, 'a> {
        Cursor { text, tokens, at }
    }

    pub fn is_done(&self) -> bool {
        self.peek().kind == TokenKind::End
    }

    pub fn peek(&self) -> Token {
        self.ahead(0)
    }

    pub fn ahead(&self, count: usize) -> Token {
        self.tokens.get(self.at + count).copied().unwrap_or_else(|| {
            let end = self.tokens.last().map_or(0, |last| last.span.end);
            Token { kind: TokenKind::End, span: Span { start: end, end } }
        })
    }

    pub fn next(&mut self) -> Token {
        let token = self.peek();
        self.at = (self.at + 1).min(self.tokens.len());
        token
    }

    /// The text of the next token.
    pub fn spelling(&self) -> &'a str {
        &self.text[self.peek().span.range()]
    }

    /// Takes the next token, and gives its text.
    pub fn word(&mut self) -> &'a str {
        &self.text[self.next().span.range()]
    }

    /// From the start of `first` to the end of the last token taken.
    pub fn since(&self, first: Token) -> Span {
        first.span.to(self.tokens[self.at - 1].span)
    }

    /// Takes the next token if it is spelt so.
    pub fn eat(&mut self, spelling: &str) -> bool {
        let is_there = self.spelling() == spelling;
        self.at += usize::from(is_there);
        is_there
    }

    pub fn expect(&mut self, spelling: &str) -> Result<()> {
        if self.eat(spelling) { Ok(()) } else { Err(self.expected(&format!("`{spelling}`"))) }
    }

    pub fn expected(&self, what: &str) -> Error {
        self.peek().span.error(format!("expected {what}"))
    }

    pub fn number<T: FromStr>(&mut self) -> Result<T> {
        let number = self.spelling().parse().map_err(|_| self.expected("a count"))?;
        self.at += 1;
        Ok(number)
    }

    /// Takes one token or, if that opens a bracket, everything up to the one that closes it.
    pub fn skip(&mut self) {
        let mut depth = self.next().nesting();
        while depth > 0 && !self.is_done() {
            depth += self.next().nesting();
        }
    }
}
