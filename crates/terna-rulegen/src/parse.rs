//! The syntax of `.rules` files.

use crate::Error;
use crate::operators::Operator;
use crate::rule::{Domain, Head, Kind, Rule, Term};

/// Infix operators, loosest first.
const LEVELS: &[&[(&str, &str)]] = &[
    &[("||", "or")],
    &[("&&", "and")],
    &[("==", "eq"), ("!=", "ne"), ("<=", "le"), ("<", "lt")],
    &[("|", "or"), ("^", "xor"), ("&", "and")],
    &[("+", "add"), ("-", "sub")],
    &[("*", "mul"), ("/", "div"), ("%", "mod")],
];

/// Reads the rules in `text`, which came from the file `file`.
pub fn parse(file: &str, text: &str) -> Result<Vec<Rule>, Error> {
    let mut rules = Vec::new();
    let mut domain = Domain::default();
    for (line, number) in text.lines().zip(1..) {
        let place = format!("{file}:{number}");
        let line = line.split('#').next().unwrap_or_default().trim();
        let fault = |message| Error::at(&place, message);
        if let Some(words) = line.strip_prefix("for ") {
            domain = parse_domain(words).map_err(fault)?;
        } else if !line.is_empty() {
            for line in alternatives(line, ['[', ']']).map_err(fault)? {
                for line in alternatives(&line, ['{', '}']).map_err(fault)? {
                    rules.push(parse_rule(&place, &line, &domain).map_err(fault)?);
                }
            }
        }
    }
    Ok(rules)
}

fn parse_domain(words: &str) -> Result<Domain, String> {
    let mut domain = Domain::default();
    for word in words.split_whitespace() {
        match word {
            "bool" => domain.kinds.extend([Kind::Bool]),
            "wrapping" => domain.kinds.extend([Kind::Wrapping]),
            "exact" => domain.kinds.extend([Kind::Exact]),
            "ieee" => domain.kinds.extend([Kind::Ieee]),
            "fast" => domain.kinds.extend([Kind::Fast]),
            "machine" => domain.machine = true,
            "text" => domain.text = true,
            "unpoisoned" => domain.unpoisoned = true,
            _ => return Err(format!("`{word}` is no kind of arithmetic")),
        }
    }
    Ok(domain)
}

/// Expands the lists between these brackets, all in step.
fn alternatives(line: &str, brackets: [char; 2]) -> Result<Vec<String>, String> {
    let pieces: Vec<&str> = line.split(brackets).collect();
    let lists: Vec<Vec<&str>> =
        pieces.iter().skip(1).step_by(2).map(|list| list.split(',').collect()).collect();
    let count = lists.first().map_or(1, Vec::len);
    if pieces.len().is_multiple_of(2) || lists.iter().any(|list| list.len() != count) {
        return Err("lists of alternatives must be closed, and equally long".into());
    }
    let piece = |choice: usize, at: usize| {
        if at.is_multiple_of(2) { pieces[at] } else { lists[at / 2][choice].trim() }
    };
    Ok((0..count).map(|choice| (0..pieces.len()).map(|at| piece(choice, at)).collect()).collect())
}

fn parse_rule(place: &str, text: &str, domain: &Domain) -> Result<Rule, String> {
    if domain.kinds.is_empty() {
        return Err("a `for` line must first name the kinds of arithmetic".into());
    }
    let (pattern, rest) = text.split_once("=>").ok_or("expected `=>`")?;
    let (result, guard) = rest.split_once(" if ").map_or((rest, None), |(a, b)| (a, Some(b)));
    let mut rule = Rule {
        place: place.into(),
        text: text.split_whitespace().collect::<Vec<_>>().join(" "),
        domain: domain.clone(),
        pattern: parse_term(pattern)?,
        result: parse_term(result)?,
        guard: guard.map(parse_term).transpose()?.map(|guard| Term { boolean: true, ..guard }),
        booleans: Default::default(),
    };
    rule.infer_types();
    Ok(rule)
}

fn parse_term(text: &str) -> Result<Term, String> {
    let mut parser = Parser { rest: text };
    let term = parser.infix(0)?;
    match parser.rest.trim() {
        "" => Ok(term),
        rest => Err(format!("unexpected `{rest}`")),
    }
}

struct Parser<'a> {
    rest: &'a str,
}

impl Parser<'_> {
    fn eat(&mut self, token: &str) -> bool {
        let after = self.rest.trim_start().strip_prefix(token);
        // `&` must not take half of `&&`.
        let after =
            after.filter(|after| !(["&", "|"].contains(&token) && after.starts_with(token)));
        self.rest = after.unwrap_or(self.rest);
        after.is_some()
    }

    fn expect(&mut self, token: &str) -> Result<(), String> {
        self.eat(token)
            .then_some(())
            .ok_or_else(|| format!("expected `{token}` before `{}`", self.rest))
    }

    fn infix(&mut self, level: usize) -> Result<Term, String> {
        let Some(operators) = LEVELS.get(level) else { return self.operand() };
        let mut term = self.infix(level + 1)?;
        while let Some((token, name)) = operators.iter().find(|(token, _)| self.eat(token)) {
            term = apply(name, vec![term, self.infix(level + 1)?])?;
            term.boolean = ["&&", "||"].contains(token);
        }
        Ok(term)
    }

    fn operand(&mut self) -> Result<Term, String> {
        if self.eat("(") {
            let term = self.infix(0)?;
            return self.expect(")").map(|()| term);
        }
        for (token, boolean) in [("!", true), ("~", false)] {
            if self.eat(token) {
                return Ok(Term { boolean, ..apply("not", vec![self.operand()?])? });
            }
        }
        let rest = self.rest.trim_start();
        let sign = usize::from(rest.starts_with('-'));
        let end = rest[sign..].find(|c: char| !c.is_alphanumeric() && c != '_' && c != '.');
        let word;
        (word, self.rest) = rest.split_at(end.map_or(rest.len(), |end| end + sign));
        if self.eat("(") {
            let mut operands = vec![self.infix(0)?];
            while self.eat(",") {
                operands.push(self.infix(0)?);
            }
            self.expect(")")?;
            return apply(word, operands);
        }
        let head = match word.as_bytes() {
            b"true" => Head::Literal(1.0),
            b"false" => Head::Literal(0.0),
            [b'c', b'0'..=b'9'] => Head::Constant(word.into()),
            [b'a'..=b'z'] => Head::Variable(word.into()),
            _ => {
                Head::Literal(word.parse().map_err(|_| format!("expected an operand at `{rest}`"))?)
            }
        };
        Ok(Term { boolean: ["true", "false"].contains(&word), ..Term::new(head, Vec::new()) })
    }
}

fn apply(name: &str, operands: Vec<Term>) -> Result<Term, String> {
    let operator = Operator::named(name).ok_or_else(|| format!("unknown operator `{name}`"))?;
    if operator.arity() != operands.len() {
        return Err(format!("`{name}` takes {} operands", operator.arity()));
    }
    Ok(Term::new(Head::Apply(operator), operands))
}
