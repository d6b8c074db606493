//! Decides whether conditions can hold together.
//!
//! Each atom is an unknown in a system of linear inequalities, bounded by what it is made of.
//! Where a solution gives an atom a value that its operands do not, the search splits into the
//! atom's cases.

use rustc_hash::FxHashMap;

use super::omega::{GaveUp, System};
use super::{Algebra, Cond, Form, Id, Linear, Value};
use crate::facts::Span;

/// The work that one question may take, of which a split on a product or a variable divisor is
/// charged much because such splits can go on for ever, and the cases that it may nest.
const FUEL: u32 = 400_000;
const NONLINEAR_SPLIT: u32 = FUEL / 40;
const MAX_DEPTH: u32 = 96;
const MAX_UNKNOWNS: usize = 200;

/// Looser bounds on an atom wait until a solution breaks them.
const MODEST: i128 = 1 << 20;

/// Values for some atoms. The others follow from their operands, or are near zero.
#[derive(Default)]
pub(crate) struct Model(FxHashMap<Id, i128>);

pub(crate) enum Outcome {
    Possible(Model),
    Impossible,
    Unknown,
}

/// One branch of a split: sums that are at most zero, and a condition.
struct Case(Vec<Linear>, Cond);

#[derive(Clone, Default)]
struct Problem {
    unknowns: Vec<Id>,
    rows: Vec<Linear>,
    /// Conditions that hold in one of several ways.
    choices: Vec<Cond>,
}

impl Algebra {
    pub fn solve(&mut self, goals: &[Cond]) -> Outcome {
        self.begin();
        let mut problem = Problem::default();
        goals.iter().for_each(|&goal| self.require(&mut problem, goal));
        let outcome = self.search(problem, goals, &mut { FUEL }, 0);
        if self.overflowed() { Outcome::Unknown } else { outcome }
    }

    /// The value at the model's point.
    pub fn evaluate(&self, model: &mut Model, value: Value) -> i128 {
        self.evaluate_id(model, value.base)
            .saturating_mul(value.scale.into())
            .saturating_add(value.offset.into())
    }

    pub fn evaluate_cond(&self, model: &mut Model, cond: Cond) -> bool {
        (self.evaluate_id(model, cond.id) != 0) != cond.negated
    }

    fn evaluate_id(&self, model: &mut Model, id: Id) -> i128 {
        if let Some(&known) = model.0.get(&id) {
            return known;
        }
        let value = self.compute(model, id);
        model.0.insert(id, value);
        value
    }

    /// The value that the operands give.
    fn compute(&self, model: &mut Model, id: Id) -> i128 {
        let entry = &self[id];
        let mut at = |value| self.evaluate(model, value);
        match entry.form {
            Form::Sum => {
                let terms = self
                    .terms(id)
                    .iter()
                    .map(|term| at(Value { base: term.atom, scale: term.factor, offset: 0 }));
                terms.fold(0, i128::saturating_add)
            }
            Form::Leaf(..) | Form::Flag(_) => {
                entry.stride.trim(Span::at_least(0)).min.clamp(entry.span.min, entry.span.max)
            }
            Form::Steps(..) => 0,
            Form::Min(a, b) => at(a).min(at(b)),
            Form::Div(a, divisor) => at(a).div_euclid(divisor.into()),
            Form::Mod(a, divisor) => at(a).rem_euclid(divisor.into()),
            Form::Product(a, b) => at(a).saturating_mul(at(b)),
            Form::Quotient(a, b) => at(a).checked_div_euclid(at(b)).unwrap_or(0),
            Form::Remainder(a, b) => at(a).checked_rem_euclid(at(b)).unwrap_or(0),
            Form::Tagged(_, a) => at(a),
            Form::AtMost(base, limit) => (at(Value::of(base)) <= limit.into()).into(),
            Form::Equals(base, point) => (at(Value::of(base)) == point.into()).into(),
            Form::Select(cond, a, b) => {
                let arm = if self.evaluate_cond(model, cond) { a } else { b };
                self.evaluate(model, arm)
            }
            Form::And(a, b) => {
                (self.evaluate_cond(model, a) && self.evaluate_cond(model, b)).into()
            }
            Form::TaggedCond(_, a) => self.evaluate_cond(model, a).into(),
        }
    }

    fn require(&mut self, problem: &mut Problem, cond: Cond) {
        let this = self.linear(Value::of(cond.id));
        match (self[cond.id].form, cond.negated) {
            (Form::And(a, b), false) if problem.rows.len() < 4 * MAX_UNKNOWNS => {
                [a, b].into_iter().for_each(|part| self.require(problem, part))
            }
            (Form::TaggedCond(_, inner), negated) => self.require(problem, inner.is(!negated)),
            (Form::AtMost(base, limit), false) => {
                self.constrain(problem, self.linear(Value::of(base)).plus(-limit))
            }
            (Form::AtMost(base, limit), true) => {
                self.constrain(problem, self.linear(-Value::of(base)).plus(limit + 1))
            }
            (Form::Equals(base, point), false) => {
                self.equate(problem, self.linear(Value::of(base)).plus(-point))
            }
            (Form::Flag(_), negated) => self.equate(problem, this.plus(-i64::from(!negated))),
            (Form::Sum, holds) => {
                self.constrain(problem, Linear::default().plus(i64::from(!holds)))
            }
            _ => problem.choices.push(cond),
        }
    }

    fn equate(&mut self, problem: &mut Problem, zero: Linear) {
        self.constrain(problem, zero.negated());
        self.constrain(problem, zero);
    }

    /// Adds `row <= 0`, and the bounds of the atoms that are new in it.
    fn constrain(&mut self, problem: &mut Problem, row: Linear) {
        for atom in row.terms.iter().map(|term| term.atom) {
            if problem.unknowns.len() > MAX_UNKNOWNS || problem.unknowns.contains(&atom) {
                continue;
            }
            problem.unknowns.push(atom);
            let (this, entry) = (Value::of(atom), &self[atom]);
            let (form, span) = (entry.form, entry.span);
            let bounds = [self.linear(this).plus(-span.max), self.linear(-this).plus(span.min)];
            if !matches!(form, Form::Min(..) | Form::Div(..)) {
                problem.rows.extend(bounds.into_iter().filter(|bound| bound.offset.abs() < MODEST));
            }
            match form {
                Form::Min(a, b) => [a, b]
                    .into_iter()
                    .for_each(|arm| self.constrain(problem, self.difference(this, arm))),
                Form::Div(a, divisor) => {
                    let shortfall = self.difference(self.affine(this, divisor, 0), a);
                    self.constrain(problem, shortfall.negated().plus(1 - divisor));
                    self.constrain(problem, shortfall);
                }
                Form::Mod(a, divisor) => {
                    let zero = self.beyond_multiple(a, divisor, this);
                    self.equate(problem, zero);
                }
                // Its cases speak of the quotient.
                Form::Remainder(a, b) => {
                    self.intern(Form::Quotient(a, b));
                }
                Form::Tagged(_, a) => self.equate(problem, self.difference(this, a)),
                _ => {}
            }
        }
        problem.rows.push(row);
    }

    /// `a - divisor*(a/divisor) - remainder`
    fn beyond_multiple(&mut self, a: Value, divisor: i64, remainder: Value) -> Linear {
        let quotient = Value::of(self.intern(Form::Div(a, divisor)));
        let mut rest = self.difference(a, remainder);
        self.add_to(&mut rest, quotient, -divisor);
        rest
    }

    fn relax(&self, problem: &Problem, fuel: &mut u32) -> Result<Option<Vec<i64>>, GaveUp> {
        if problem.unknowns.len() > MAX_UNKNOWNS {
            return Err(GaveUp);
        }
        let mut system = System::new(problem.unknowns.len());
        let mut cells = vec![0; problem.unknowns.len() + 1];
        for row in &problem.rows {
            cells.fill(0);
            // Leaving a row out can only add solutions, and each solution is checked.
            let Some(offset) = i64::try_from(row.offset).ok().filter(|&offset| offset != i64::MIN)
            else {
                continue;
            };
            cells[0] = offset;
            for term in &row.terms {
                cells[1 + problem
                    .unknowns
                    .iter()
                    .position(|&atom| atom == term.atom)
                    .ok_or(GaveUp)?] = term.factor;
            }
            if !system.add(&mut cells) {
                return Ok(None);
            }
        }
        system.solve(fuel)
    }

    fn search(
        &mut self,
        mut problem: Problem,
        goals: &[Cond],
        fuel: &mut u32,
        depth: u32,
    ) -> Outcome {
        let solution = match self.relax(&problem, fuel) {
            Ok(Some(solution)) if depth < MAX_DEPTH => solution,
            Ok(None) => return Outcome::Impossible,
            _ => return Outcome::Unknown,
        };
        let values = || {
            problem
                .unknowns
                .iter()
                .copied()
                .zip(solution[1..].iter().map(|&value| i128::from(value)))
        };
        let is_free =
            |atom: Id| matches!(self[atom].form, Form::Leaf(..) | Form::Flag(_) | Form::Steps(..));
        let mut point = Model(values().filter(|&(atom, _)| is_free(atom)).collect());
        let stray = |&(atom, value): &(Id, i128)| {
            !self[atom].span.contains(value) || !self[atom].stride.contains(value as i64)
        };
        let stray = values().filter(|&(atom, _)| is_free(atom)).find(stray);
        if stray.is_none() && goals.iter().all(|&goal| self.evaluate_cond(&mut point, goal)) {
            return Outcome::Possible(point);
        }
        let mut model = Model(values().collect());
        let cases = if let Some((atom, value)) = stray {
            vec![Case(self.confine(atom, value), Cond::TRUE)]
        } else if let Some(index) =
            problem.choices.iter().position(|&choice| !self.evaluate_cond(&mut model, choice))
        {
            self.ways(problem.choices.remove(index))
        } else {
            let wrong = values()
                .find(|&(atom, value)| !is_free(atom) && self.compute(&mut model, atom) != value);
            let Some((atom, _)) = wrong else { return Outcome::Unknown };
            if !matches!(self[atom].form, Form::Min(..) | Form::Select(..)) {
                *fuel = fuel.saturating_sub(NONLINEAR_SPLIT);
            }
            self.cases(atom, &mut model)
        };
        let mut outcome = if cases.is_empty() { Outcome::Unknown } else { Outcome::Impossible };
        for Case(rows, cond) in cases {
            let mut branch = problem.clone();
            rows.into_iter().for_each(|row| self.constrain(&mut branch, row));
            self.require(&mut branch, cond);
            match self.search(branch, goals, fuel, depth + 1) {
                Outcome::Impossible => {}
                Outcome::Unknown if *fuel == 0 => return Outcome::Unknown,
                Outcome::Unknown => outcome = Outcome::Unknown,
                possible => return possible,
            }
        }
        outcome
    }

    /// The rows that exclude a value which the atom's range or stride rules out.
    fn confine(&mut self, atom: Id, value: i128) -> Vec<Linear> {
        let (this, span, stride) = (Value::of(atom), self[atom].span, self[atom].stride);
        if !span.contains(value) {
            return vec![if value > span.max {
                self.linear(this).plus(-span.max)
            } else {
                self.linear(-this).plus(span.min)
            }];
        }
        let zero =
            self.beyond_multiple(this, stride.modulus.max(1), Value::constant(stride.remainder));
        vec![zero.negated(), zero]
    }

    fn ways(&self, choice: Cond) -> Vec<Case> {
        match (self[choice.id].form, choice.negated) {
            (Form::And(a, b), true) => vec![Case(Vec::new(), !a), Case(Vec::new(), !b)],
            (Form::Equals(base, point), true) => {
                let gap = self.linear(Value::of(base)).plus(-point);
                [gap.negated(), gap].map(|side| Case(vec![side.plus(1)], Cond::TRUE)).into()
            }
            _ => Vec::new(),
        }
    }

    /// Cases that cover every possibility, and exclude the model's wrong value for `atom`.
    fn cases(&self, atom: Id, model: &mut Model) -> Vec<Case> {
        let this = Value::of(atom);
        let equal = |zero: Linear| vec![zero.negated(), zero];
        let plain = |rows| Case(rows, Cond::TRUE);
        let mut at = |value| self.small(self.evaluate(model, value));
        match self[atom].form {
            Form::Min(a, b) => {
                let (a, b) = if at(a) <= at(b) { (a, b) } else { (b, a) };
                vec![
                    plain(vec![self.difference(a, this)]),
                    plain(vec![self.difference(b, this), self.difference(b, a).plus(1)]),
                ]
            }
            Form::Select(cond, a, b) => [(cond, a), (!cond, b)]
                .map(|(cond, arm)| Case(equal(self.difference(this, arm)), cond))
                .into(),
            Form::Product(a, b) => {
                // `(a - p)*(b - q)` is linear in the product, and the quadrant gives its sign.
                let (p, q) = (at(a), at(b));
                let (from_p, from_q) = (self.linear(a).plus(-p), self.linear(b).plus(-q));
                let mut tangent = self.linear(this).plus(i128::from(p) * i128::from(q));
                self.add_to(&mut tangent, a, -q);
                self.add_to(&mut tangent, b, -p);
                let on_axis =
                    |axis: &Linear| plain([equal(axis.clone()), equal(tangent.clone())].concat());
                let quadrant = |(s, t): (i64, i64)| {
                    let sides =
                        [self.scaled(&from_p, -s).plus(1), self.scaled(&from_q, -t).plus(1)];
                    // Both distances are at least 1, so their product is at least their sum less 1.
                    let mut bound = self.scaled(&tangent, -s * t).plus(-1);
                    self.add_linear(&mut bound, &from_p, s);
                    self.add_linear(&mut bound, &from_q, t);
                    plain(sides.into_iter().chain([bound]).collect())
                };
                [on_axis(&from_p), on_axis(&from_q)]
                    .into_iter()
                    .chain([(1, 1), (-1, -1), (1, -1), (-1, 1)].map(quadrant))
                    .collect()
            }
            Form::Quotient(a, b) | Form::Remainder(a, b) => self.division_cases(atom, a, b, at(b)),
            _ => Vec::new(),
        }
    }

    /// The divisor has the value `divisor`, which makes the division linear, or is below or above.
    fn division_cases(&self, atom: Id, a: Value, b: Value, divisor: i64) -> Vec<Case> {
        let gap = self.linear(b).plus(-divisor);
        let mut fixed = vec![gap.negated(), gap.clone()];
        let is_quotient = matches!(self[atom].form, Form::Quotient(..));
        if divisor == 0 {
            fixed.extend([self.linear(Value::of(atom)), self.linear(-Value::of(atom))]);
        } else {
            let twin = Form::Quotient(a, b);
            let Some(quotient) = self.find(twin, self.rank_of(twin)) else { return Vec::new() };
            let remainder = self.difference(a, self.affine(Value::of(quotient), divisor, 0));
            fixed.extend([remainder.negated(), remainder.clone().plus(1 - divisor.abs())]);
            if !is_quotient {
                let mut zero = remainder;
                self.add_to(&mut zero, Value::of(atom), -1);
                fixed.extend([zero.negated(), zero]);
            }
        }
        [fixed, vec![gap.negated().plus(1)], vec![gap.plus(1)]]
            .map(|rows| Case(rows, Cond::TRUE))
            .into()
    }
}
