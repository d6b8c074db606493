//! Checks simplification, proofs and bounds on random expressions, against the evaluator and z3.

mod generator;
mod scale;
mod z3;

use std::collections::HashMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use generator::{BOOL, Generator, INT, Term};
use terna_expr::{Context, ErrorKind, Expr, Number, Part, Point, Verdict};

/// Points are named by a number, and range from tiny values to the whole of a type.
const POINTS: std::ops::Range<u64> = 0..12;

fn value_at(point: u64, name: &str, lane: usize) -> Number {
    let hash = BuildHasherDefault::<DefaultHasher>::default().hash_one((point, name, lane));
    match hash % 8 {
        0 if name.starts_with('f') => {
            Number::Float([f64::NAN, f64::INFINITY, -0.0, 0.3][hash as usize / 8 % 4])
        }
        _ => Number::Int(
            (hash as i64 >> [62, 61, 61, 60, 60, 59, 58, 57, 55, 50, 33, 0][point as usize]).into(),
        ),
    }
}

fn evaluate(expr: &Expr, point: u64) -> Option<Vec<Number>> {
    expr.evaluate(|name, lane| value_at(point, name, lane)).ok()
}

fn holds_at(condition: &Expr, point: &Point) -> Option<bool> {
    let lanes = condition.evaluate(|name, _| point.get(name).unwrap_or(Number::Int(0))).ok()?;
    Some(lanes.iter().all(|&lane| lane == Number::Bool(true)))
}

/// The number of distinct operations.
fn size(expr: &Expr) -> usize {
    let (mut distinct, mut operations) = (HashMap::new(), 0);
    expr.fold(|part, ty, operands: &[usize]| {
        let next = distinct.len();
        let ty = ty.filter(|_| operands.is_empty());
        let id = *distinct.entry(format!("{part:?} {ty:?} {operands:?}")).or_insert(next);
        operations += usize::from(id == next && !operands.is_empty());
        id
    });
    operations
}

/// Says what is wrong with the answers for one expression, under one assumption.
fn check(term: &Term, assumption: &Expr) -> Result<(), String> {
    std::panic::catch_unwind(|| check_answers(term, assumption)).unwrap_or(Err("a panic".into()))
}

fn check_answers(term: &Term, assumption: &Expr) -> Result<(), String> {
    let ensure =
        |holds: bool, complaint: &dyn Fn() -> String| if holds { Ok(()) } else { Err(complaint()) };
    let expr: Expr = term.to_string().parse().map_err(|error| format!("{error}"))?;
    let mut context = Context::new();
    let is_allowed = |&point: &u64| evaluate(assumption, point) == Some(vec![Number::Bool(true)]);
    let values: Vec<_> = POINTS
        .filter(is_allowed)
        .filter_map(|point| Some((point, evaluate(&expr, point)?)))
        .collect();
    let result = match context.assume(assumption).and_then(|()| context.simplify(&expr)) {
        Ok(result) => result,
        Err(error) if error.kind() == ErrorKind::Type => return Err(error.to_string()),
        // The evaluator gives a meaning to a huge unsigned shift count, which text does not.
        Err(_) if expr.to_string().contains("shift_") => return Ok(()),
        Err(error) => return ensure(values.is_empty(), &|| error.to_string()),
    };
    let reread: Expr = result.to_string().parse().map_err(|error| format!("{result}: {error}"))?;
    let again = context.simplify(&reread).map_err(|error| format!("{result}: {error}"))?;
    ensure(again.to_string() == result.to_string(), &|| format!("{result} then became {again}"))?;
    ensure(size(&reread) <= size(&expr), &|| format!("{result} is larger"))?;
    let bounds = context.bounds(&expr).ok();
    let verdict = term.is_condition().then(|| context.prove(&expr).unwrap());
    for (point, lanes) in &values {
        // A result is equal as a mathematical integer, and may pass through larger values.
        let agrees = evaluate(&reread, *point)
            .is_none_or(|after| format!("{after:?}") == format!("{lanes:?}"));
        ensure(agrees, &|| format!("{result} differs at point {point}"))?;
        for lane in lanes {
            if let (&Number::Int(value), Some(bounds)) = (lane, bounds) {
                let is_aligned = value.rem_euclid(bounds.modulus.into()) == bounds.remainder.into();
                ensure(is_aligned && (bounds.min..=bounds.max).contains(&value), &|| {
                    format!("{value} is outside {bounds}")
                })?;
            }
        }
        let holds = lanes.iter().all(|&lane| lane == Number::Bool(true));
        ensure(verdict != Some((!holds).into()), &|| {
            format!("the verdict is wrong at point {point}")
        })?;
    }
    if let Some(Verdict::Contingent { holds, fails }) = &verdict {
        ensure(
            holds_at(&expr, holds) == Some(true) && holds_at(&expr, fails) == Some(false),
            &|| format!("{verdict:?} is wrong"),
        )?;
    }
    Ok(())
}

#[test]
fn answers_agree_with_the_evaluator() {
    let mut failures = Vec::new();
    for seed in scale::seeds(1000) {
        let mut generator =
            if seed % 5 < 2 { Generator::linear(seed) } else { Generator::general(seed) };
        let assumption = if seed % 3 == 0 { generator.assumption() } else { "true".into() };
        let assumption: Expr = assumption.parse().unwrap();
        let ty = generator.any_type();
        let mut term = generator.term(ty, 2 + seed as u32 % 4);
        let Err(mut complaint) = check(&term, &assumption) else { continue };
        while let Some(smaller) = term
            .shrunk()
            .into_iter()
            .find_map(|term| Some((check(&term, &assumption).err()?, term)))
        {
            (complaint, term) = smaller;
        }
        failures.push(format!("seed {seed}: {term} given {assumption}\n    {complaint}"));
        if failures.len() == 12 {
            break;
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn damaged_text_is_refused_or_answered() {
    const PIECES: [&str; 14] = [
        "(",
        ")",
        ",",
        "-",
        "!",
        "0",
        "4096",
        "x",
        "é",
        ".",
        "let ",
        " in ",
        "x64(",
        "9223372036854775807",
    ];
    let mut refused = 0;
    for seed in scale::seeds(1000) {
        let (mut generator, mut rng) = (Generator::general(seed), fastrand::Rng::with_seed(seed));
        let ty = generator.any_type();
        let mut text = generator.term(ty, 3).to_string();
        let start = rng.usize(..text.len());
        text.replace_range(
            start..text.len().min(start + rng.usize(..4)),
            rng.choice(PIECES).unwrap(),
        );
        if let Err(error) = text.parse().and_then(|expr| Context::new().simplify(&expr)) {
            assert!(error.span().is_none_or(|span| text.is_char_boundary(span.start)), "{text}");
            refused += 1;
        }
    }
    assert!(refused > 500);
}

/// An expression of int32s and booleans in SMT-LIB, over mathematical integers.
fn smt(expr: &Expr) -> String {
    expr.fold(|part, _, operands: &[String]| match (part, operands) {
        (Part::Variable(name), _) => name.into(),
        (Part::Number(Number::Int(value)), _) if value < 0 => format!("(- {})", -value),
        (Part::Number(number), _) => number.to_string(),
        (Part::Call("likely"), [a]) => a.clone(),
        (Part::Call(name), _) => {
            let names = [
                ("&&", "and"),
                ("||", "or"),
                ("!", "not"),
                ("==", "="),
                ("!=", "distinct"),
                ("select", "ite"),
                ("/", "over"),
                ("%", "modulo"),
            ];
            format!(
                "({} {})",
                names.iter().find(|entry| entry.0 == name).map_or(name, |entry| entry.1),
                operands.join(" ")
            )
        }
    })
}

#[test]
fn answers_agree_with_z3() {
    let mut prelude = String::from(
        "(define-fun over ((a Int) (b Int)) Int (ite (= b 0) 0 (div a b)))
         (define-fun modulo ((a Int) (b Int)) Int (ite (= b 0) 0 (mod a b)))
         (define-fun min ((a Int) (b Int)) Int (ite (< a b) a b))
         (define-fun max ((a Int) (b Int)) Int (ite (< a b) b a))",
    );
    for (index, name) in ["x", "y", "z", "w"].into_iter().enumerate() {
        prelude += &format!(
            "(declare-const {name} Int) (assert (<= (- 2147483648) {name} 2147483647)) (declare-const uint1_{index} Bool)"
        );
    }
    // Each claim is a story, and a formula that nothing may satisfy.
    let mut claims = Vec::new();
    let (mut conditions, mut unknown) = (0, 0);
    for seed in scale::seeds(200) {
        let mut generator = Generator::linear(seed);
        let assumption = if seed % 3 == 0 { generator.assumption() } else { "true".into() };
        let assumption: Expr = assumption.parse().unwrap();
        let expr: Expr =
            generator.term([INT, BOOL][seed as usize % 2], 4).to_string().parse().unwrap();
        let mut claim = |answer: String, impossible: String| {
            let script = format!("{prelude} (assert {}) (assert {impossible})", smt(&assumption));
            claims
                .push((format!("seed {seed}: {expr} given {assumption} is not {answer}"), script));
        };
        let mut context = Context::new();
        if context.assume(&assumption).is_err() {
            claim("under a contradiction".into(), "true".into());
            continue;
        }
        let result = context.simplify(&expr).unwrap();
        claim(result.to_string(), format!("(distinct {} {})", smt(&expr), smt(&result)));
        conditions += seed % 2;
        if seed % 2 == 0 {
            continue;
        }
        match context.prove(&expr) {
            Ok(Verdict::True) => claim("true".into(), format!("(not {})", smt(&expr))),
            Ok(Verdict::False) => claim("false".into(), smt(&expr)),
            Ok(Verdict::Unknown) => unknown += 1,
            _ => {}
        }
    }
    let verdicts = z3::check(claims.iter().map(|claim| claim.1.as_str()));
    let refuted: Vec<_> = claims
        .iter()
        .zip(&verdicts)
        .filter(|(_, verdict)| *verdict == "sat")
        .map(|(claim, _)| claim.0.as_str())
        .collect();
    assert!(refuted.is_empty(), "{}", refuted.join("\n"));
    assert!(verdicts.iter().filter(|verdict| *verdict == "unknown").count() * 100 <= claims.len());
    assert!(unknown * 50 <= conditions, "{unknown} of {conditions} conditions are undecided");
}
