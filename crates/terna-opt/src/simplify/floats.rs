//! Bounds on scalar floats, which decide comparisons and let conversions to integers be narrow.

use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};
use terna_ir::{Elem, Function, Interval, Op, Type, Value};

/// How many selects deep the conditions of one are used.
const DEEPEST_CHOICE: u32 = 3;

/// A float that lies from `low` to `high`, both of which its type holds, unless it is NaN.
#[derive(Clone, Copy)]
struct Bounds {
    low: f64,
    high: f64,
    may_be_nan: bool,
}

impl Bounds {
    const ANY: Bounds = Bounds { low: f64::NEG_INFINITY, high: f64::INFINITY, may_be_nan: true };

    /// The least bounds around some results, once they are rounded to `elem`.
    fn around<const N: usize>(elem: Elem, results: [f64; N], may_be_nan: bool) -> Bounds {
        let rounded = results.map(|result| elem.decode_float(elem.encode_float(result)));
        if rounded.iter().any(|result| result.is_nan()) {
            return Bounds::ANY;
        }
        let [low, high] =
            [f64::min, f64::max].map(|pick| rounded.into_iter().fold(rounded[0], pick));
        Bounds { low, high, may_be_nan }
    }

    fn either(self, other: Bounds) -> Bounds {
        let may_be_nan = self.may_be_nan || other.may_be_nan;
        Bounds { low: self.low.min(other.low), high: self.high.max(other.high), may_be_nan }
    }

    fn within(self, other: Bounds) -> Bounds {
        let may_be_nan = self.may_be_nan && other.may_be_nan;
        Bounds { low: self.low.max(other.low), high: self.high.min(other.high), may_be_nan }
    }

    fn is_finite(self) -> bool {
        self.low.is_finite() && self.high.is_finite()
    }
}

/// What is known of floats at one point of a walk down the dominator tree.
#[derive(Default)]
pub struct Floats {
    bounds: FxHashMap<Value, Bounds>,
    /// What each assumption has replaced.
    trail: Vec<(Value, Bounds)>,
}

impl Floats {
    pub fn scope(&self) -> usize {
        self.trail.len()
    }

    pub fn leave(&mut self, scope: usize) {
        self.bounds.extend(self.trail.drain(scope..).rev());
    }

    fn of(&self, function: &Function, value: Value) -> Bounds {
        let elem = function.ty(value).elem;
        match function.as_constant(value) {
            Some(bits) => Bounds::around(elem, [elem.decode_float(bits)], false),
            None => self.bounds.get(&value).copied().unwrap_or(Bounds::ANY),
        }
    }

    /// Bounds a pure instruction by its operands. `integer` is the range of the first, if it has one.
    pub fn define(&mut self, function: &Function, value: Value, integer: Interval<i64>) {
        let (Some((op, args)), Type { elem: elem @ Elem::Float(32 | 64), lanes: 1 }) =
            (function.as_pure(value), function.ty(value))
        else {
            return;
        };
        let bounds = match (op, args) {
            (Op::ToFloat, _) => {
                // Going through 64 bits might round twice.
                let ends = [integer.min, integer.max]
                    .map(|end| if elem.bits() == 32 { (end as f32).into() } else { end as f64 });
                Bounds::around(elem, ends, false)
            }
            (Op::UToFloat, &[a]) => {
                Bounds::around(elem, [0.0, 2f64.powi(function.ty(a).bits() as i32)], false)
            }
            (Op::Select, _) => self.of_choice(function, value, DEEPEST_CHOICE),
            (_, &[a]) if function.ty(a).is_float() => unary(op, elem, self.of(function, a)),
            (_, &[a, b]) => binary(op, elem, self.of(function, a), self.of(function, b)),
            _ => return,
        };
        self.bounds.insert(value, bounds);
    }

    /// Bounds each arm of nested selects by all the conditions that lead to it.
    fn of_choice(&mut self, function: &Function, value: Value, depth: u32) -> Bounds {
        let known = self.of(function, value);
        let (Some((Op::Select, &[condition, a, b])), 1..) = (function.as_pure(value), depth) else {
            return known;
        };
        let [a, b] = [(a, true), (b, false)].map(|(arm, holds)| {
            let scope = self.scope();
            self.assume(function, condition, holds);
            let bounds = self.of_choice(function, arm, depth - 1);
            self.leave(scope);
            bounds
        });
        a.either(b).within(known)
    }

    pub fn assume(&mut self, function: &Function, condition: Value, holds: bool) {
        const MOST_PARTS: usize = 16;
        let mut pending: SmallVec<[_; 4]> = smallvec![(condition, holds)];
        for _ in 0..MOST_PARTS {
            let Some((condition, holds)) = pending.pop() else { return };
            match (function.as_pure(condition), holds) {
                (Some((Op::Not, &[a])), _) => pending.push((a, !holds)),
                (Some((Op::And, &[a, b])), true) | (Some((Op::Or, &[a, b])), false) => {
                    pending.extend([(a, holds), (b, holds)]);
                }
                (Some((op, &[a, b])), _) if is_bounded(function.ty(a)) => {
                    self.compare(function, op, [a, b], holds)
                }
                _ => {}
            }
        }
    }

    fn compare(&mut self, function: &Function, op: Op, [a, b]: [Value; 2], holds: bool) {
        let elem = function.ty(a).elem;
        let (mut x, mut y) = (self.of(function, a), self.of(function, b));
        let (low, high) = match (op, holds) {
            (Op::Eq, true) | (Op::Ne, false) => (y.low, x.high),
            (Op::Lt | Op::Le, _) => (f64::NEG_INFINITY, f64::INFINITY),
            _ => return,
        };
        if holds != (op == Op::Ne) {
            let is_strict = op == Op::Lt;
            (x.low, y.high) = (x.low.max(low), y.high.min(high));
            x.high = x.high.min(if is_strict { -above(elem, -y.high) } else { y.high });
            y.low = y.low.max(if is_strict { above(elem, x.low) } else { x.low });
            (x.may_be_nan, y.may_be_nan) = (false, false);
        } else {
            // A comparison also fails when the other side is NaN.
            (x.low, y.high) = (
                if y.may_be_nan { x.low } else { x.low.max(y.low) },
                if x.may_be_nan { y.high } else { y.high.min(x.high) },
            );
        }
        for (value, bounds) in [(a, x), (b, y)] {
            self.trail.push((value, self.bounds.insert(value, bounds).unwrap_or(Bounds::ANY)));
        }
    }

    /// The result of comparing `args` by `op`, if they are floats whose bounds decide it.
    pub fn decide(&self, function: &Function, op: Op, args: &[Value]) -> Option<bool> {
        let &[a, b] = args else { return None };
        if !is_bounded(function.ty(a)) {
            return None;
        }
        let (x, y) = (self.of(function, a), self.of(function, b));
        let (always, never) = match op {
            Op::Lt => (x.high < y.low, y.high <= x.low),
            Op::Le => (x.high <= y.low, y.high < x.low),
            Op::Eq | Op::Ne => (a == b, x.high < y.low || y.high < x.low),
            _ => return None,
        };
        let always = always && !x.may_be_nan && !y.may_be_nan;
        (always || never).then_some(always != (op == Op::Ne))
    }

    /// Whether a float is a number within the range of the signed `integer`.
    pub fn fits(&self, function: &Function, value: Value, integer: Type) -> bool {
        let (bounds, top) = (self.of(function, value), 2f64.powi(integer.bits() as i32 - 1));
        is_bounded(function.ty(value))
            && !bounds.may_be_nan
            && -top <= bounds.low
            && bounds.high < top
    }

    /// The range of a float that is converted to an integer.
    pub fn truncated(&self, function: &Function, value: Value) -> Interval<i64> {
        let Bounds { low, high, may_be_nan } = self.of(function, value);
        let (min, max) = (low as i64, high as i64);
        if may_be_nan || min > max {
            Interval { min: min.min(0), max: max.max(0) }
        } else {
            Interval { min, max }
        }
    }
}

fn is_bounded(ty: Type) -> bool {
    ty == Type::F32 || ty == Type::F64
}

/// The next float of the type.
fn above(elem: Elem, value: f64) -> f64 {
    if elem.bits() == 32 { (value as f32).next_up().into() } else { value.next_up() }
}

fn unary(op: Op, elem: Elem, Bounds { low, high, may_be_nan }: Bounds) -> Bounds {
    let monotone: fn(f64) -> f64 = match op {
        Op::Abs if low < 0.0 && 0.0 < high => {
            return Bounds::around(elem, [0.0, -low, high], may_be_nan);
        }
        Op::Abs => f64::abs,
        Op::Neg => |x| -x,
        Op::Convert => |x| x,
        Op::Sqrt => f64::sqrt,
        Op::Floor => f64::floor,
        Op::Ceil => f64::ceil,
        Op::RoundToZero => f64::trunc,
        Op::Round => f64::round_ties_even,
        _ => return Bounds::ANY,
    };
    Bounds::around(elem, [low, high].map(monotone), may_be_nan)
}

fn binary(op: Op, elem: Elem, a: Bounds, b: Bounds) -> Bounds {
    let apply: fn(f64, f64) -> f64 = match op {
        // These give their first operand unless the second beats it.
        Op::Min if !b.may_be_nan => {
            return Bounds { low: a.low.min(b.low), high: a.high.min(b.high), ..a };
        }
        Op::Max if !b.may_be_nan => {
            return Bounds { low: a.low.max(b.low), high: a.high.max(b.high), ..a };
        }
        Op::Min => return Bounds { low: a.low.min(b.low), ..a },
        Op::Max => return Bounds { high: a.high.max(b.high), ..a },
        _ if !a.is_finite() || !b.is_finite() => return Bounds::ANY,
        Op::Add => |x, y| x + y,
        Op::Sub => |x, y| x - y,
        Op::Mul => |x, y| x * y,
        Op::Div if 0.0 < b.low || b.high < 0.0 => |x, y| x / y,
        _ => return Bounds::ANY,
    };
    let corners = [(a.low, b.low), (a.low, b.high), (a.high, b.low), (a.high, b.high)];
    Bounds::around(elem, corners.map(|(x, y)| apply(x, y)), a.may_be_nan || b.may_be_nan)
}
