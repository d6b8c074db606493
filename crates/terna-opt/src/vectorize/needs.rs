//! What vector code requires of the state in which it starts, so that conditions on lines hold.
//!
//! Nothing is assumed about overflow: a count of trips ends before a value would wrap around.

use smallvec::SmallVec;
use terna_expr::Node;
use terna_ir::Op;

use super::linear::{Line, Linear};
use super::terms::Terms;

/// The most trips that vector code makes at once, which is more than memory has elements.
pub const MOST_TRIPS: i64 = 1 << 44;
/// A value at least this far from wrapping around cannot do so by short steps.
const MARGIN: i64 = 1 << 62;

#[derive(Clone, Default)]
pub struct Needs {
    conditions: SmallVec<[Node; 4]>,
    /// The first values of rising subscripts, which must be from 0 to [`MARGIN`].
    subscripts: Vec<Linear>,
    /// Signed limits on the number of trips, which mean something only if the conditions hold.
    pub limits: Vec<Linear>,
    /// Whether needs that fail on one trip might be met on a later one.
    pub may_hold_later: bool,
}

impl Needs {
    pub fn hold(&mut self, condition: Node) {
        if !self.conditions.contains(&condition) {
            self.conditions.push(condition);
        }
    }

    /// The conditions, and those on subscripts.
    pub fn all_conditions(&self, terms: &mut Terms) -> Vec<Node> {
        let is_natural = |start: &Linear| {
            let start = start.integer(terms);
            terms.op_with(Op::ULt, start, MARGIN)
        };
        self.conditions.iter().copied().chain(self.subscripts.iter().map(is_natural)).collect()
    }

    fn limit(&mut self, trips: Linear) {
        keep_least(&mut self.limits, trips);
    }

    pub fn extend(&mut self, other: &Needs) {
        other.conditions.iter().for_each(|&condition| self.hold(condition));
        other.subscripts.iter().for_each(|it| keep_least(&mut self.subscripts, it.clone()));
        other.limits.iter().for_each(|limit| self.limit(limit.clone()));
        self.may_hold_later |= other.may_hold_later;
    }

    /// The terms that the needs are made of.
    pub fn terms(&self) -> impl Iterator<Item = Node> {
        let sums = self.subscripts.iter().chain(&self.limits);
        self.conditions.iter().copied().chain(sums.flat_map(Linear::terms))
    }

    pub fn reads_memory(&self, terms: &Terms) -> bool {
        self.terms().any(|node| terms.reads_memory(node))
    }

    /// Requires `line` to stay from `least` to `least + span`.
    pub fn within(&mut self, terms: &mut Terms, line: &Line, least: i64, span: i64) -> Option<()> {
        self.order(terms, Op::ULe, &line.plus(-least), &Line::flat(Linear::constant(span)))
    }

    /// Requires `op(a, b)`, which is `<` or `<=`, signed or unsigned.
    pub fn order(&mut self, terms: &mut Terms, op: Op, a: &Line, b: &Line) -> Option<()> {
        let (closes, falls, rises) = match (a.step.as_constant(), b.step.as_constant()) {
            (Some(a_step), Some(b_step)) => {
                (a_step.checked_sub(b_step)? > 0, a_step < 0, b_step > 0)
            }
            // A step that is not a constant is taken to be positive.
            (None, Some(0)) => (true, false, false),
            (Some(0), None) => (false, false, true),
            _ => return None,
        };
        let starts = [a.start.integer(terms), b.start.integer(terms)];
        let (is_signed, is_strict) =
            (matches!(op, Op::Lt | Op::Le), matches!(op, Op::Lt | Op::ULt));
        // Below a length, the limit on trips says the rest. Neighbours then share one condition.
        let is_subscript = op == Op::ULt
            && (a.step.as_constant(), b.step.as_constant()) == (Some(1), Some(0))
            && terms.facts(starts[1]).signed().min >= 0;
        match is_subscript {
            true => keep_least(&mut self.subscripts, a.start.clone()),
            false => self.hold(terms.op(op, &starts)),
        }
        let falling = Linear::default().add(-1, &a.step);
        if closes {
            let gap = b.start.add(-1, &a.start).plus(-i64::from(is_strict));
            self.travel(terms, &gap, &a.step.add(-1, &b.step));
        }
        match (falls, is_signed) {
            (true, true) => self.travel_far(terms, &a.start.plus(i64::MIN), &falling),
            (true, false) => self.travel(terms, &a.start, &falling),
            _ => {}
        }
        if rises {
            let top = Linear::constant(if is_signed { i64::MAX } else { -1 });
            self.travel_far(terms, &top.add(-1, &b.start), &b.step);
        }
        Some(())
    }

    /// Requires `a != b`.
    pub fn apart(&mut self, terms: &mut Terms, a: &Line, b: &Line) -> Option<()> {
        let closing = a.step.add(-1, &b.step).as_constant().filter(|&rate| rate != 0)?;
        let gap =
            Linear::default().add(closing.signum(), &b.start.add(-1, &a.start)).integer(terms);
        let trips = terms.op_with(Op::UDiv, gap, closing.wrapping_abs());
        self.limit(Linear::term(terms.op_with(Op::UMin, trips, MOST_TRIPS)));
        Some(())
    }

    /// Limits the trips to those on which steps of `rate` have gone no further than `room`.
    fn travel(&mut self, terms: &mut Terms, room: &Linear, rate: &Linear) {
        if rate.as_constant() == Some(1) {
            return self.limit(room.plus(1));
        }
        let (room, rate, zero) = (room.integer(terms), rate.integer(terms), terms.int(0));
        self.hold(terms.op(Op::Lt, &[zero, rate]));
        self.limit(Linear::term(terms.op(Op::UDiv, &[room, rate])).plus(1));
    }

    /// The same for room that is nearly always vast.
    fn travel_far(&mut self, terms: &mut Terms, room: &Linear, rate: &Linear) {
        let ends = [terms.int(MARGIN), room.integer(terms)];
        self.hold(terms.op(Op::ULe, &ends));
        if rate.as_constant().is_none_or(|rate| !(0..MARGIN / MOST_TRIPS).contains(&rate)) {
            self.travel(terms, &Linear::constant(MARGIN), rate);
        }
    }
}

/// Of sums that differ by a constant, keeps the least. It must not wrap where the others do not, so
/// the conditions must keep them all well within twice the [`MARGIN`].
fn keep_least(sums: &mut Vec<Linear>, sum: Linear) {
    let is_near = |known: &&mut Linear| {
        known.multiples == sum.multiples
            && known.constant.abs_diff(sum.constant) < MOST_TRIPS as u64
    };
    match sums.iter_mut().find(is_near) {
        Some(known) => known.constant = known.constant.min(sum.constant),
        None => sums.push(sum),
    }
}
