//! Which of the equal ways to write an atom are cheapest.
//!
//! `min(x, y + 1) - 1` is better written `min(x - 1, y)`, and `-min(-x, -y)` as `max(x, y)`. These
//! hints tell the lowering what each atom can absorb for free: a sign, a factor or a constant.

use super::{Algebra, Cond, Form, Id, Term, Value};
use crate::facts::{Stride, gcd};

/// The constants that can be added at the least cost: the members of either stride.
pub(super) type Shifts = [Stride; 2];

const ANY: Shifts = [Stride::ANY; 2];
const NONE: Shifts = [Stride { modulus: 0, remainder: 0 }; 2];

#[derive(Clone, Copy)]
pub(super) struct Hints {
    /// The sign with which the atom is cheapest, or 0 if either will do.
    pub sign: i64,
    /// Whether a constant factor costs nothing.
    pub scalable: bool,
    /// When it is written as itself, and as its negation.
    shifts: [Shifts; 2],
    /// For a condition, the `!` operations in it and in its negation.
    pub negations: [u32; 2],
}

impl Hints {
    pub const RIGID: Hints =
        Hints { sign: 1, scalable: false, shifts: [NONE; 2], negations: [0; 2] };

    /// The shifts of the atom when it is written as this multiple of itself.
    #[inline]
    pub fn shifts(&self, scale: i64) -> &Shifts {
        &self.shifts[usize::from(scale < 0)]
    }

    /// Whether that multiple of the atom can absorb any constant at all.
    pub fn absorbs_all(&self, scale: i64) -> bool {
        self.shifts(scale)[0].modulus == 1 && (self.scalable || scale.abs() == 1)
    }
}

/// The same for a whole value.
#[derive(Clone, Copy)]
pub(super) struct Shape {
    /// Whether it must be written as a subtraction from a constant.
    pub negative: bool,
    /// Whether its negation must.
    pub positive: bool,
    pub scalable: bool,
    shifts: [Shifts; 2],
}

impl Shape {
    /// The operations that the value needs beyond its terms, and its shifts, with this sign.
    fn signed(&self, sign: i64) -> (u32, Shifts) {
        let subtracts = if sign > 0 { self.negative } else { self.positive };
        if subtracts { (1, ANY) } else { (0, self.shifts[usize::from(sign < 0)]) }
    }
}

/// The hints of the atoms and conditions seen so far.
pub(super) trait Hinted {
    fn algebra(&self) -> &Algebra;
    fn hints(&self, id: Id) -> &Hints;

    #[inline(always)]
    fn shape(&self, value: Value) -> Shape {
        if value.is_constant() {
            Shape { negative: false, positive: false, scalable: true, shifts: [ANY; 2] }
        } else {
            self.shape_of_terms(value)
        }
    }

    fn shape_of_terms(&self, value: Value) -> Shape {
        let terms = self.algebra().terms(value.base);
        let mut shape = Shape { negative: true, positive: true, scalable: true, shifts: [ANY; 2] };
        let mut is_symmetric = true;
        for term in terms {
            let hints = if term.rank.depth() == 0 { &Hints::RIGID } else { self.hints(term.atom) };
            let factor = term.factor.saturating_mul(value.scale);
            let sign = if factor.abs() > 1 { 0 } else { hints.sign * factor };
            shape.negative &= sign < 0;
            shape.positive &= sign > 0;
            shape.scalable &= hints.scalable || factor.abs() > 1;
            is_symmetric &= hints.sign != 0;
        }
        let shifts = self.shifts(terms, value, 1);
        shape.shifts = [shifts, if is_symmetric { shifts } else { self.shifts(terms, value, -1) }];
        shape
    }

    /// The shifts of a value that is written with this sign.
    #[inline(always)]
    fn shifts(&self, terms: &[Term], value: Value, sign: i64) -> Shifts {
        // The shift with each term at its own default, and what one term can add to that.
        let (mut default, mut extra) = (-value.offset, Stride::point(0));
        for term in terms.iter().take_while(|term| term.rank.depth() > 0) {
            let (hints, factor) = (self.hints(term.atom), term.factor.saturating_mul(value.scale));
            let is_ramp =
                terms.len() == 1 && matches!(self.algebra()[term.atom].form, Form::Steps(..));
            if is_ramp || hints.absorbs_all(factor.saturating_mul(sign)) {
                return ANY;
            }
            let [first, second] = *hints.shifts(factor.signum() * sign);
            default = default.wrapping_add(first.remainder.wrapping_mul(factor));
            if first.modulus != 0 {
                extra = Stride::new(first.modulus, 0).scale(factor);
            } else if second != first && extra.modulus == 0 {
                extra = second.shifted(first.remainder.wrapping_neg()).scale(factor);
            }
        }
        let (first, second) = (Stride::point(default), extra.shifted(default));
        if extra.modulus == 0 { [first, second] } else { [second; 2] }
    }

    /// The shape of a factor, whose constant cannot move and so makes either sign free.
    fn factor_shape(&self, factor: Value) -> Shape {
        let shape = self.shape(factor);
        let has_constant = !shape.shifts[0].iter().any(|shifts| shifts.contains(0));
        if has_constant { Shape { negative: false, positive: false, ..shape } } else { shape }
    }

    /// The hints for a form whose operands have theirs.
    fn derive_hints(&self, form: Form) -> Hints {
        let negations = |cond: Cond| self.hints(cond.id).negations[usize::from(cond.negated)];
        match form {
            Form::Min(a, b) | Form::Select(_, a, b) => {
                let (a, b) = (self.shape(a), self.shape(b));
                let (sign, shifts) = cheaper_sign(|sign| {
                    let ((of_a, a), (of_b, b)) = (a.signed(sign), b.signed(sign));
                    common(a, b)
                        .map_or((of_a + of_b + 1, [a[0], b[0]]), |shifts| (of_a + of_b, shifts))
                });
                Hints { sign, scalable: a.scalable && b.scalable, shifts, ..Hints::RIGID }
            }
            Form::Div(a, divisor) => {
                let shape = self.shape(a);
                let (sign, shifts) = cheaper_sign(|sign| {
                    // `-(a/d)` is `(d - 1 - a)/d`.
                    let rounding = if sign > 0 { 0 } else { divisor - 1 };
                    let (cost, shifts) = shape.signed(sign);
                    let first = quotients(shifts[0].shifted(rounding), divisor);
                    let is_same = shifts[1] == shifts[0];
                    match [
                        first,
                        if is_same {
                            first
                        } else {
                            quotients(shifts[1].shifted(rounding), divisor)
                        },
                    ] {
                        [None, None] => (cost + 1, ANY),
                        [Some(first), second] => (cost, [first, second.unwrap_or(first)]),
                        [None, Some(second)] => (cost, [second; 2]),
                    }
                });
                Hints { sign, shifts, ..Hints::RIGID }
            }
            Form::Product(a, b) => {
                let [a, b] = [a, b].map(|factor| self.factor_shape(factor));
                let sign = |shape: Shape| i64::from(shape.positive) - i64::from(shape.negative);
                Hints {
                    sign: sign(a) * sign(b),
                    scalable: a.scalable || b.scalable,
                    ..Hints::RIGID
                }
            }
            Form::Steps(..) => Hints { sign: 0, scalable: true, ..Hints::RIGID },
            Form::Flag(_) | Form::TaggedCond(..) => Hints { negations: [0, 1], ..Hints::RIGID },
            Form::And(a, b) => {
                let (both, either) = (negations(a) + negations(b), negations(!a) + negations(!b));
                Hints {
                    negations: [both.min(either + 1), either.min(both + 1)]
                        .map(|count| count.min(1 << 20)),
                    ..Hints::RIGID
                }
            }
            _ => Hints::RIGID,
        }
    }
}

/// The sign that costs less, or 0, and the shifts for each sign that may then be used.
#[inline(always)]
fn cheaper_sign(cost: impl Fn(i64) -> (u32, Shifts)) -> (i64, [Shifts; 2]) {
    let (positive, negative) = (cost(1), cost(-1));
    match negative.0.cmp(&positive.0) as i64 {
        0 => (0, [positive.1, negative.1]),
        1 => (1, [positive.1; 2]),
        _ => (-1, [negative.1; 2]),
    }
}

#[inline(always)]
fn common(a: Shifts, b: Shifts) -> Option<Shifts> {
    if a[0].modulus == 1 || b[0].modulus == 1 {
        return Some(if a[0].modulus == 1 { b } else { a });
    }
    if a.iter().chain(&b).all(|shifts| shifts.modulus == 0) {
        let shared = a.map(|shift| b.contains(&shift).then_some(shift));
        return Some([shared[0].or(shared[1])?, shared[1].or(shared[0])?]);
    }
    let mut shared = a.iter().flat_map(|a| b.iter().filter_map(|&b| a.intersect(b)));
    let first = shared.next()?;
    Some([first, shared.find(|&other| other != first).unwrap_or(first)])
}

/// Some of the `s` for which `s*divisor` is in `shifts`.
fn quotients(shifts: Stride, divisor: i64) -> Option<Stride> {
    if shifts.modulus == 1 {
        return Some(shifts);
    }
    if shifts.modulus == 0 {
        return (shifts.remainder % divisor == 0)
            .then(|| Stride::point(shifts.remainder / divisor));
    }
    let period = shifts.modulus / gcd(shifts.modulus, divisor);
    let mut members =
        (0..4).map(|step| shifts.remainder.wrapping_add(shifts.modulus.wrapping_mul(step)));
    members.find(|member| member % divisor == 0).map(|member| Stride::new(period, member / divisor))
}
