//! The tests, made once before vector code runs, that its stores disturb nothing.
//!
//! Vector code makes all the loads of a group of trips before any of their stores.

use terna_expr::Node;
use terna_ir::{Op, Origin};

use crate::vectorize::Refusal;
use crate::vectorize::body::{Element, Step};
use crate::vectorize::linear::{Line, Linear};
use crate::vectorize::terms::Terms;

const MOST_TESTS: usize = 400;

/// Where an access may fall.
#[derive(Clone)]
pub enum Extent {
    Line(Line),
    /// On a line, but no further along it than the trip's number, and short of the limit if any.
    AtMost(Line, Option<Node>),
    Between([Linear; 2]),
    Anywhere,
}

#[derive(Clone)]
pub struct Access {
    extent: Extent,
    size: i64,
    is_store: bool,
    /// Whether it is made again after the last trip.
    is_reread: bool,
    /// Its place among the steps of a trip.
    order: usize,
    element: Option<Element>,
    origin: Origin,
}

impl Access {
    pub fn load(extent: Extent, size: i64, is_reread: bool, origin: Origin) -> Access {
        Access {
            extent,
            size,
            is_store: false,
            is_reread,
            order: usize::MAX,
            element: None,
            origin,
        }
    }

    pub fn store(extent: Extent, size: i64, order: usize, step: &Step) -> Access {
        Access { is_store: true, ..Access::load(extent, size, false, step.origin).at(order, step) }
    }

    pub fn at(&self, order: usize, step: &Step) -> Access {
        Access { order, element: step.element, origin: step.origin, ..self.clone() }
    }

    /// How far `other` is from this access, if that is a constant.
    fn distance_to(&self, other: &Access) -> Option<i64> {
        let (Extent::Line(a), Extent::Line(b)) = (&self.extent, &other.extent) else { return None };
        (a.step == b.step).then(|| b.start.add(-1, &a.start).as_constant())?
    }

    /// The first address that `trips` trips may touch, and the end of the last.
    fn bounds(&self, terms: &mut Terms, trips: Node) -> Option<[Linear; 2]> {
        let (line, trips) = match &self.extent {
            Extent::Line(line) | Extent::AtMost(line, None) => (line, trips),
            Extent::AtMost(line, Some(limit)) => (line, terms.op(Op::Min, &[trips, *limit])),
            Extent::Between(bounds) => return Some(bounds.clone()),
            Extent::Anywhere => return None,
        };
        let reach = line.step.times(&Linear::term(trips).plus(-1), terms);
        let [below, above] = match line.step.as_constant() {
            Some(..0) => [reach, Linear::default()],
            Some(_) => [Linear::default(), reach],
            None => {
                let reach = reach.integer(terms);
                [Op::Min, Op::Max].map(|op| Linear::term(terms.op_with(op, reach, 0)))
            }
        };
        Some([line.start.add(1, &below), line.start.add(1, &above).plus(self.size)])
    }
}

/// The conditions for a loop of `trips` trips, of which `group` run at once.
pub struct Safety {
    /// Vector code gives the scalar loop's results.
    pub is_safe: Node,
    /// It does so even if it makes some of a group's trips twice.
    pub may_repeat: Node,
}

/// Why no test could pass.
pub enum Conflict {
    /// A store overwrites what a search has to read again.
    WithSearch,
    Final(Refusal),
}

pub fn test(
    terms: &mut Terms,
    accesses: &[Access],
    trips: Node,
    group: i64,
) -> Result<Safety, Conflict> {
    let always = terms.truth(true);
    let mut verdict = Safety { is_safe: always, may_repeat: always };
    let stores = accesses.iter().enumerate().filter(|(_, access)| access.is_store);
    if stores.clone().count() * accesses.len() > MOST_TESTS {
        return Err(Conflict::Final(Refusal::new("too many accesses might overlap", Origin::NONE)));
    }
    for (index, store) in stores {
        let others =
            accesses.iter().enumerate().filter(|(at, other)| !other.is_store || *at > index);
        for other in &merged(store, others.map(|(_, other)| other)) {
            let pair = Pair { store, other, trips, group };
            let Some(Safety { is_safe, may_repeat }) = pair.test(terms) else {
                return Err(Conflict::Final(Refusal::new(
                    "a store might change what a scattered load reads",
                    store.origin,
                )));
            };
            if terms.as_constant(is_safe) == Some(0) {
                if other.is_reread {
                    return Err(Conflict::WithSearch);
                }
                return Err(Conflict::Final(Refusal::new(
                    "a trip uses memory that an earlier trip writes",
                    store.origin,
                )));
            }
            verdict.is_safe = terms.and(verdict.is_safe, is_safe);
            verdict.may_repeat = terms.and(verdict.may_repeat, may_repeat);
        }
    }
    Ok(verdict)
}

/// Takes loads of neighbouring elements as one wider load, unless `store` is beside them too.
fn merged<'a>(store: &Access, others: impl Iterator<Item = &'a Access>) -> Vec<Access> {
    let mut wide: Vec<Access> = Vec::new();
    for other in others {
        let is_separate = other.is_store || store.distance_to(other).is_some();
        let neighbour = wide.iter_mut().filter(|_| !is_separate).find_map(|known| {
            let distance =
                known.distance_to(other).filter(|distance| distance.unsigned_abs() < 256)?;
            (!known.is_store && known.is_reread == other.is_reread).then_some((known, distance))
        });
        match neighbour {
            Some((Access { extent: Extent::Line(line), size, order, element, .. }, distance)) => {
                *line = line.plus(distance.min(0));
                *size = (*size).max(distance + other.size) - distance.min(0);
                (*order, *element) = ((*order).max(other.order), None);
            }
            _ => wide.push(other.clone()),
        }
    }
    wide
}

struct Pair<'a> {
    store: &'a Access,
    other: &'a Access,
    trips: Node,
    group: i64,
}

impl Pair<'_> {
    fn test(&self, terms: &mut Terms) -> Option<Safety> {
        let Pair { store, other, .. } = *self;
        let (never, always) = (terms.truth(false), terms.truth(true));
        let (line, other_line) = match (&store.extent, &other.extent) {
            (Extent::Line(a) | Extent::AtMost(a, _), Extent::Line(b))
                if a.step == b.step && !a.is_flat() =>
            {
                (a, b)
            }
            _ => return Some(Safety { is_safe: self.are_disjoint(terms)?, may_repeat: always }),
        };
        let is_packed = matches!(store.extent, Extent::AtMost(..));
        let comes_first = other.order < store.order || other.element == store.element;
        let mut lead = other_line.start.add(-1, &line.start);
        let widest = store.size.max(other.size);

        let Some(step) = line.step.as_constant().filter(|step| step.unsigned_abs() < 1 << 32)
        else {
            if lead.as_constant() != Some(0) || other.is_store || other.is_reread || !comes_first {
                return Some(Safety { is_safe: self.are_disjoint(terms)?, may_repeat: always });
            }
            let step = line.step.integer(terms);
            let sizes = [terms.int(widest), terms.op(Op::Abs, &[step])];
            return Some(Safety { is_safe: terms.op(Op::Le, &sizes), may_repeat: never });
        };
        let phase = lead.as_constant().map(|lead| lead.rem_euclid(step.abs()));
        if phase.is_some_and(|phase| store.size <= phase && phase + other.size <= step.abs()) {
            return Some(Safety { is_safe: always, may_repeat: always });
        }
        if other.is_reread {
            let is_safe =
                if lead.as_constant() == Some(0) { never } else { self.are_disjoint(terms)? };
            return Some(Safety { is_safe, may_repeat: always });
        }

        // From here on, `lead` is how far the other access is ahead, in the direction of travel:
        //
        //     apart     │ a group would miss its own stores │ a load comes first anyway, or is apart
        //   ─────── -reach ─────────────────────────────── least ──────────── reach ───────────► lead
        if step < 0 {
            lead = Linear::constant(store.size - other.size).add(-1, &lead);
        }
        let reach = step.abs() * (self.group - 1) + widest;
        let ends = [terms.int(2 * reach - 1), lead.plus(reach - 1).integer(terms)];
        let are_apart =
            if is_packed { self.are_disjoint(terms)? } else { terms.op(Op::ULe, &ends) };
        let least = if comes_first { store.size - step.abs() } else { store.size };
        let ends = [terms.int(least), lead.integer(terms)];
        let reads_ahead = if other.is_store { never } else { terms.op(Op::Le, &ends) };
        Some(Safety { is_safe: terms.op(Op::Or, &[are_apart, reads_ahead]), may_repeat: are_apart })
    }

    fn are_disjoint(&self, terms: &mut Terms) -> Option<Node> {
        let (a, b) = (self.store.bounds(terms, self.trips)?, self.other.bounds(terms, self.trips)?);
        let gaps = [(&a, &b), (&b, &a)].map(|(low, high)| {
            let ends = [terms.int(0), high[0].add(-1, &low[1]).integer(terms)];
            terms.op(Op::Le, &ends)
        });
        Some(terms.op(Op::Or, &gaps))
    }
}
