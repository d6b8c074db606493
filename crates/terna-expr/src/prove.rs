//! Decides conditions and bounds integers.
//!
//! A claim is shown by the solver finding its opposite impossible. A point is only ever reported
//! after the evaluator has confirmed it on the expression as it was given.

use std::fmt;

use smallvec::SmallVec;

use crate::algebra::{Cond, LIMIT, Model, Outcome, Points, Value};
use crate::facts::Span;
use crate::lift::Strategy;
use crate::rank::mix;
use crate::text::TypeName;
use crate::{Context, Elem, Error, ErrorKind, Expr, Node, Number, Op};

/// How many operations may be evaluated in search of a point.
const SEARCH_WORK: usize = 1 << 20;

/// The random points that are tried when the variables have too many to try them all.
const RANDOM_POINTS: usize = 400;

/// What is known of a condition.
#[derive(Clone, Debug, PartialEq)]
pub enum Verdict {
    /// It holds wherever the assumptions do.
    True,
    /// It holds nowhere that they do.
    False,
    /// It depends on the variables.
    Contingent {
        /// A point at which it holds.
        holds: Point,
        /// A point at which it fails.
        fails: Point,
    },
    /// It could not be decided within the work allowed.
    Unknown,
}

/// A value for each variable, in the order of their names. A vector has it in every lane.
#[derive(Clone, Debug, PartialEq)]
pub struct Point(Vec<(Box<str>, Number)>);

impl Point {
    /// The names and values.
    pub fn iter(&self) -> impl Iterator<Item = (&str, Number)> {
        self.0.iter().map(|(name, value)| (&**name, *value))
    }

    /// The value of one variable.
    pub fn get(&self, name: &str) -> Option<Number> {
        self.iter().find(|entry| entry.0 == name).map(|entry| entry.1)
    }
}

/// Every value of an integer lies in `min..=max`, and is `remainder` plus a multiple of `modulus`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bounds {
    /// No value is less. It is `i128::MIN` if no bound is known.
    pub min: i128,
    /// No value is greater. It is `i128::MAX` if no bound is known.
    pub max: i128,
    /// At least 1.
    pub modulus: u64,
    /// Less than the modulus.
    pub remainder: u64,
}

impl fmt::Display for Point {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut separator = "";
        self.iter().try_for_each(|(name, value)| {
            write!(f, "{}{name} = {value}", std::mem::replace(&mut separator, ", "))
        })
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Verdict::True => f.write_str("true"),
            Verdict::False => f.write_str("false"),
            Verdict::Contingent { holds, fails } => {
                write!(f, "contingent (holds at {holds}; fails at {fails})")
            }
            Verdict::Unknown => f.write_str("unknown"),
        }
    }
}

impl fmt::Display for Bounds {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let end = |end: i128| match end {
            i128::MIN => "-inf".into(),
            i128::MAX => "inf".into(),
            _ => end.to_string(),
        };
        write!(f, "[{}, {}]", end(self.min), end(self.max))?;
        if self.modulus > 1 {
            write!(f, ", {} mod {}", self.remainder, self.modulus)
        } else {
            Ok(())
        }
    }
}

impl From<bool> for Verdict {
    fn from(holds: bool) -> Verdict {
        if holds { Verdict::True } else { Verdict::False }
    }
}

/// The bits of each variable, in the order of `Search::variables`.
type Bits = SmallVec<[u64; 8]>;

/// The search for a point at which a condition fails and one at which it holds.
struct Search {
    root: Node,
    relevant: Vec<usize>,
    /// Sorted.
    variables: SmallVec<[Node; 8]>,
    points: [Option<Bits>; 2],
}

impl Context {
    /// Decides a condition. A vector of conditions holds where all its lanes do.
    ///
    /// ```
    /// use terna_expr::{Context, Verdict};
    ///
    /// let mut context = Context::new();
    /// assert_eq!(context.prove(&"x/8*8 <= x".parse()?)?, Verdict::True);
    /// let verdict = context.prove(&"x*3 == 12".parse()?)?;
    /// assert!(verdict.to_string().starts_with("contingent (holds at x = 4; fails at"));
    /// # Ok::<(), terna_expr::Error>(())
    /// ```
    pub fn prove(&mut self, condition: &Expr) -> Result<Verdict, Error> {
        self.scoped(|context| {
            let root = context.load(condition, true)?;
            let lifted = context.lift_for_proof(root)?;
            let cond = context.lifter(Strategy::Proof).cond(lifted);
            Ok(cond.as_constant().map_or_else(|| context.decide(root, cond), Verdict::from))
        })
    }

    fn decide(&mut self, root: Node, cond: Cond) -> Verdict {
        let (relevant, is_complete) = self.relevant();
        let sampled = if self.assumptions.is_empty() {
            [!cond, cond].map(|side| self.simplifier.algebra.truth(side))
        } else {
            [0; 2]
        };
        let mut models = [None, None];
        for side in (0..2).filter(|&side| sampled[side] == 0) {
            match self.solve(cond.is(side == 1), &relevant) {
                Outcome::Impossible => return (side == 0).into(),
                Outcome::Possible(model) => models[side] = Some(model),
                Outcome::Unknown => {}
            }
        }
        if !is_complete {
            return Verdict::Unknown;
        }
        let assumed = relevant.iter().map(|&index| self.assumptions[index].node);
        self.walk.run_all(&self.simplifier.graph, [root].into_iter().chain(assumed));
        let mut search = Search {
            root,
            relevant,
            variables: self.walked_variables().collect(),
            points: [None, None],
        };
        search.variables.sort_unstable();
        for (side, model) in models.into_iter().enumerate() {
            self.try_point(&mut search, model.ok_or(sampled[side].trailing_zeros() % Points::BITS));
        }
        // An opaque part of the condition may have misled the samples.
        for side in (0..2).filter(|&side| sampled[side] != 0) {
            if search.points[side].is_none() {
                match self.solve(cond.is(side == 1), &search.relevant) {
                    Outcome::Impossible => return (side == 0).into(),
                    Outcome::Possible(model) => self.try_point(&mut search, Ok(model)),
                    Outcome::Unknown => {}
                }
            }
        }
        let is_exhausted = search.points.contains(&None) && self.try_many_points(&mut search);
        match &search.points {
            [Some(fails), Some(holds)] => Verdict::Contingent {
                holds: self.point(&search, holds),
                fails: self.point(&search, fails),
            },
            [fails, holds] if is_exhausted && fails != holds => holds.is_some().into(),
            _ => Verdict::Unknown,
        }
    }

    /// Tries the point of a model, or one of the algebra's sample points.
    fn try_point(&mut self, search: &mut Search, mut source: Result<Model, u32>) {
        let bits = search.variables.iter().map(|&variable| {
            let simplifier = &mut self.simplifier;
            let ty = simplifier.graph.ty(variable);
            if ty.is_bool() {
                let flag = simplifier.flag(variable);
                return match &mut source {
                    Ok(model) => simplifier.algebra.evaluate_cond(model, flag).into(),
                    Err(sample) => (simplifier.algebra.truth(flag) >> *sample & 1).into(),
                };
            }
            let value = if ty.is_int() {
                simplifier.leaf(variable, simplifier.is_unsigned(variable))
            } else {
                Value::ZERO
            };
            ty.elem.mask()
                & match &mut source {
                    Ok(model) => simplifier.algebra.evaluate(model, value) as u64,
                    Err(sample) => simplifier.algebra.samples(value).at(*sample) as i64 as u64,
                }
        });
        let bits = bits.collect();
        self.try_bits(search, bits);
    }

    fn try_bits(&self, search: &mut Search, bits: Bits) {
        let value_of =
            |variable, _| search.variables.binary_search(&variable).map_or(0, |index| bits[index]);
        let Some(values) = self.walk.evaluate(&self.simplifier.graph, value_of) else { return };
        let holds = |node| values[self.walk.position(node)].iter().all(|&lane| lane == 1);
        if search.relevant.iter().all(|&index| holds(self.assumptions[index].node)) {
            search.points[usize::from(holds(search.root))].get_or_insert(bits);
        }
    }

    /// Tries every point if there are few, and then gives `true`, or else some notable ones.
    fn try_many_points(&self, search: &mut Search) -> bool {
        let graph = &self.simplifier.graph;
        let types: SmallVec<[_; 8]> =
            search.variables.iter().map(|&variable| graph.ty(variable)).collect();
        let work: usize =
            self.walk.order().iter().map(|&node| usize::from(graph.ty(node).lanes)).sum();
        let total: u32 = types
            .iter()
            .map(|ty| if ty.is_vector() { 64 } else { ty.bits() })
            .fold(0, u32::saturating_add);
        let is_exhaustive = total <= 20 && work << total <= SEARCH_WORK;
        let count = if is_exhaustive { 1 << total } else { RANDOM_POINTS.min(SEARCH_WORK / work) };
        for round in 0..count as u64 {
            let mut rest = round;
            let bits = types.iter().map(|ty| {
                if is_exhaustive {
                    let bits = rest & ty.elem.mask();
                    rest >>= ty.bits();
                    bits
                } else {
                    // Now and then, two variables are equal.
                    rest = if rest % 8 == 7 && rest != round { rest } else { mix(rest, 1) };
                    notable(ty.elem, mix(rest, 0))
                }
            });
            let bits = bits.collect();
            self.try_bits(search, bits);
            if !search.points.contains(&None) {
                break;
            }
        }
        is_exhaustive
    }

    fn point(&self, search: &Search, bits: &Bits) -> Point {
        let graph = &self.simplifier.graph;
        let entry = |(&variable, &bits)| {
            let name = self.variables.name(graph.variable_index(variable)?);
            Some((Box::from(name), Number::from_lane(graph.ty(variable).elem, bits)))
        };
        let mut values: Vec<(Box<str>, Number)> =
            search.variables.iter().zip(bits).filter_map(entry).collect();
        values.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        Point(values)
    }

    /// The range and alignment of an integer, or of every lane of a vector of integers.
    ///
    /// ```
    /// let mut context = terna_expr::Context::new();
    /// let bounds = context.bounds(&"select(c, x % 4 * 8, 32) + 1".parse()?)?;
    /// assert_eq!(bounds.to_string(), "[1, 33], 1 mod 8");
    /// # Ok::<(), terna_expr::Error>(())
    /// ```
    pub fn bounds(&mut self, expr: &Expr) -> Result<Bounds, Error> {
        self.scoped(|context| {
            let root = context.load(expr, false)?;
            let ty = context.simplifier.graph.ty(root);
            if !ty.is_int() {
                return Err(Error::new(
                    ErrorKind::Type,
                    format!("bounds are for integers, and this is {}", TypeName(ty)),
                ));
            }
            let lifted = context.lift_for_proof(root)?;
            let value = context.lifter(Strategy::Proof).value(lifted);
            let (relevant, _) = context.relevant();
            let algebra = &context.simplifier.algebra;
            let (span, stride) = (algebra.span(value), algebra.stride(value));
            let max = context.least_upper_bound(value, span, &relevant);
            let min = -context.least_upper_bound(-value, Span::new(-max, -span.min), &relevant);
            let Span { min, max } = Some(stride.trim(Span { min, max }))
                .filter(|span| !span.is_empty())
                .unwrap_or(span);
            let (modulus, remainder) =
                if min == max { (1, 0) } else { (stride.modulus as u64, stride.remainder as u64) };
            let min = if min == -Span::INFINITY { i128::MIN } else { min };
            Ok(Bounds {
                min,
                max: if max == Span::INFINITY { i128::MAX } else { max },
                modulus,
                remainder,
            })
        })
    }

    /// Searches `span`, whose maximum is an upper bound, for the least that the solver can show.
    fn least_upper_bound(&mut self, value: Value, mut span: Span, relevant: &[usize]) -> i128 {
        // Most ranges are tight already, and one probe shows that.
        let (mut probe, mut patience) = (span.max - 1, 2);
        while span.min < span.max && patience > 0 {
            probe = probe.clamp((-LIMIT / 2).into(), (LIMIT / 2).into());
            if !(span.min..span.max).contains(&probe) {
                break;
            }
            let algebra = &mut self.simplifier.algebra;
            algebra.begin();
            let exceeds = !algebra.compare(Op::Le, algebra.linear(value).plus(-probe));
            match if algebra.overflowed() {
                Outcome::Unknown
            } else {
                self.solve(exceeds, relevant)
            } {
                Outcome::Impossible => span.max = probe,
                Outcome::Possible(_) => span.min = probe + 1,
                Outcome::Unknown => (span.min, patience) = (probe + 1, patience - 1),
            }
            probe = (span.min + span.max) >> 1;
        }
        span.max
    }
}

/// A value for a variable: small, or at an edge of its type, or any.
fn notable(elem: Elem, seed: u64) -> u64 {
    let (choice, small) = (seed >> 60, i64::from(seed as i8) >> ((seed >> 8) % 6));
    let bits = match (elem, choice) {
        (Elem::Float(_), 0..3) => {
            elem.encode_float([f64::NAN, f64::INFINITY, f64::NEG_INFINITY, -0.0][seed as usize % 4])
        }
        (Elem::Float(_), 3..13) => {
            elem.encode_float(small as f64 / [1.0, 4.0, 10.0][seed as usize % 3])
        }
        (_, 0..3) => (elem.mask() >> 1).wrapping_add((small % 3) as u64),
        (_, 3..13) => small as u64,
        _ => mix(seed, 0) >> (seed % 48),
    };
    bits & elem.mask()
}
