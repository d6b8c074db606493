//! Works out, before vector code starts, for how many trips conditions on the counters will hold.
//!
//! This takes checks, exits and clamps out of the vector loop.

use terna_expr::{Facts, Node};
use terna_ir::{Op, Type};

use super::linear::{Line, Linear};
use super::needs::Needs;
use super::terms::{States, TermMap, Terms};

pub struct Forecast {
    /// The states that vector code does not change.
    fixed: States,
    /// Each counter's step. A cursor's is the most that it can take.
    steps: TermMap,
    lines: TermMap<Option<(Line, Needs)>>,
}

impl Forecast {
    pub fn new(fixed: States, steps: TermMap) -> Forecast {
        Forecast { fixed, steps, lines: TermMap::default() }
    }

    pub fn is_invariant(&self, terms: &Terms, node: Node) -> bool {
        (terms.reads(node) - self.fixed).is_empty()
    }

    /// Adds what makes `condition` hold on every trip, if that can be told.
    pub fn require(&mut self, terms: &mut Terms, condition: Node, needs: &mut Needs) -> Option<()> {
        terms
            .conjuncts(condition)
            .into_iter()
            .try_for_each(|part| self.require_part(terms, part, needs))
    }

    fn require_part(
        &mut self,
        terms: &mut Terms,
        condition: Node,
        needs: &mut Needs,
    ) -> Option<()> {
        if self.is_invariant(terms, condition) {
            needs.hold(condition);
            return Some(());
        }
        // No `not` is left on a comparison of integers or addresses.
        let (op, sides) = terms.as_apply(condition).filter(|(op, _)| op.is_comparison())?;
        let extend = if matches!(op, Op::ULt | Op::ULe) { Op::UExtend } else { Op::Extend };
        let (a, b) = (
            self.exact(terms, sides[0], extend, needs)?,
            self.exact(terms, sides[1], extend, needs)?,
        );
        match op {
            Op::Ne => needs.apart(terms, &a, &b),
            Op::Eq => {
                let starts = [a.start.integer(terms), b.start.integer(terms)];
                (a.step == b.step).then(|| needs.hold(terms.op(Op::Eq, &starts)))
            }
            _ => needs.order(terms, op, &a, &b),
        }
    }

    /// A line whose low bits are those of an integer or address on every trip.
    pub fn line(&mut self, terms: &mut Terms, node: Node, needs: &mut Needs) -> Option<Line> {
        if !self.lines.contains_key(&node) {
            let mut own = Needs::default();
            let ty = terms.ty(node);
            let line =
                (ty.is_int() || ty == Type::PTR).then(|| self.find_line(terms, node, &mut own));
            self.lines.insert(node, line.flatten().map(|line| (line, own)));
        }
        let (line, own) = self.lines[&node].as_ref()?;
        needs.extend(own);
        Some(line.clone())
    }

    /// A line that equals the term, widened to 64 bits by `extend`.
    pub fn exact(
        &mut self,
        terms: &mut Terms,
        node: Node,
        extend: Op,
        needs: &mut Needs,
    ) -> Option<Line> {
        let ty = terms.ty(node);
        if ty.is_int() && ty.bits() < 64 && self.is_invariant(terms, node) {
            let extended = terms.resize(node, 64, extend);
            return Some(Line::flat(whole(terms, extended)));
        }
        let line = self.line(terms, node, needs)?;
        if ty.bits() < 64 {
            let least = if extend == Op::Extend { Facts::any(ty.elem).signed().min } else { 0 };
            needs.within(terms, &line, least, ty.elem.mask() as i64)?;
        }
        Some(line)
    }

    fn find_line(&mut self, terms: &mut Terms, node: Node, needs: &mut Needs) -> Option<Line> {
        if let Some(&step) = self.steps.get(&node) {
            return Some(Line {
                start: whole(terms, node),
                step: self.line(terms, step, needs)?.start,
            });
        }
        let is_invariant = self.is_invariant(terms, node);
        let Some((op, operands)) = terms.as_apply(node) else {
            return is_invariant.then(|| Line::flat(whole(terms, node)));
        };
        let constant = operands.get(1).and_then(|&b| terms.as_constant(b));
        let mut line = |terms: &mut Terms, index: usize| self.line(terms, operands[index], needs);
        let scaled = |line: Line, factor: i64| Line::flat(Linear::default()).add(factor, &line);
        match op {
            Op::Add | Op::Offset => Some(line(terms, 0)?.add(1, &line(terms, 1)?)),
            Op::Sub => Some(line(terms, 0)?.add(-1, &line(terms, 1)?)),
            Op::Shl if let Some(count @ ..64) = constant => {
                Some(scaled(line(terms, 0)?, 1 << count))
            }
            Op::Mul => {
                let (a, b) = (line(terms, 0)?, line(terms, 1)?);
                let (a, factor) = if b.is_flat() { (a, b) } else { (b, a) };
                let [start, step] =
                    [&a.start, &a.step].map(|part| part.times(&factor.start, terms));
                factor.is_flat().then_some(Line { start, step })
            }
            _ if is_invariant => Some(Line::flat(whole(terms, node))),
            Op::Narrow | Op::Bitcast => line(terms, 0),
            Op::Not => Some(Line::flat(Linear::constant(-1)).add(-1, &line(terms, 0)?)),
            Op::Extend | Op::UExtend => self.exact(terms, operands[0], op, needs),
            _ => {
                needs.may_hold_later = true;
                self.interior(terms, node, op, &operands, needs)
            }
        }
    }

    /// The line that a clamp, a mirror or a wrap follows away from its borders.
    fn interior(
        &mut self,
        terms: &mut Terms,
        node: Node,
        op: Op,
        operands: &[Node],
        needs: &mut Needs,
    ) -> Option<Line> {
        let (condition, a, b) = match (op, operands) {
            (Op::Select, &[condition, a, b]) => (Some(condition), a, b),
            (Op::Min | Op::Max | Op::UMin | Op::UMax, &[a, b]) => (None, a, b),
            (Op::Abs, &[a]) => {
                let ends = [terms.constant(terms.ty(a), 0), a];
                let is_natural = terms.op(Op::Le, &ends);
                self.require(terms, is_natural, needs)?;
                return self.line(terms, a, needs);
            }
            (Op::Mod | Op::UMod | Op::Rem, &[a, period]) => {
                return self.lap(terms, node, a, period, needs);
            }
            _ => return None,
        };
        let [first, second] = [a, b].map(|arm| self.line(terms, arm, &mut Needs::default()));
        let (first, second) = (first?, second?);
        if let Some(condition) =
            condition.filter(|&c| self.is_invariant(terms, c) && first.step == second.step)
        {
            let (first, second) = (self.line(terms, a, needs)?, self.line(terms, b, needs)?);
            let starts = [first.start, second.start].map(|start| start.integer(terms));
            let start = Linear::term(terms.select(condition, starts[0], starts[1]));
            return terms.ty(node).is_int().then_some(Line { start, step: first.step });
        }
        // Borders stand still, run backwards or are moved by a whole length.
        let border =
            |line: &Line| (line.is_flat(), line.step.constant < 0, line.start.multiples.len());
        let takes_first = border(&first) <= border(&second);
        let (taken, other) = if takes_first { (a, b) } else { (b, a) };
        let is_taken = match (condition, op) {
            (Some(condition), _) if takes_first => condition,
            (Some(condition), _) => terms.not(condition),
            (_, Op::Min) => terms.op(Op::Le, &[taken, other]),
            (_, Op::Max) => terms.op(Op::Le, &[other, taken]),
            (_, Op::UMin) => terms.op(Op::ULe, &[taken, other]),
            _ => terms.op(Op::ULe, &[other, taken]),
        };
        self.require(terms, is_taken, needs)?;
        self.line(terms, taken, needs)
    }

    /// The line that `remainder`, of `a` by `period`, follows until it next wraps around.
    fn lap(
        &mut self,
        terms: &mut Terms,
        remainder: Node,
        a: Node,
        period: Node,
        needs: &mut Needs,
    ) -> Option<Line> {
        const SHORTEST_PERIOD: u64 = 256;
        if !self.is_invariant(terms, period)
            || terms.as_constant(period).is_some_and(|p| p < SHORTEST_PERIOD)
        {
            return None;
        }
        let (dividend, period) = (
            self.exact(terms, a, Op::Extend, needs)?,
            self.exact(terms, period, Op::Extend, needs)?,
        );
        // Remainders of every kind agree on numbers that are not negative.
        let zero = Line::flat(Linear::default());
        needs.order(terms, Op::Le, &zero, &dividend)?;
        needs.order(terms, Op::Lt, &zero, &period)?;
        // Evaluated as vector code starts, the term is the remainder of the first trip.
        let line = Line { start: whole(terms, remainder), step: dividend.step };
        needs.order(terms, Op::ULt, &line, &period).map(|()| line)
    }
}

/// A term that is not taken apart.
fn whole(terms: &mut Terms, node: Node) -> Linear {
    let node = if terms.ty(node).is_int() { terms.resize(node, 64, Op::Extend) } else { node };
    terms.as_constant(node).map_or(Linear::term(node), |bits| Linear::constant(bits as i64))
}
