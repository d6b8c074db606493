//! The ways in which vector code can carry a loop's state, and how each state is given one.

mod clamp;
mod cursor;
mod fold;
mod previous;
mod search;
mod winner;

use terna_expr::Node;
use terna_ir::{Op, Value, Values};

pub use self::clamp::Clamp;
pub use self::cursor::{Cursor, Packed, TRAY_BYTES};
pub use self::fold::Fold;
pub use self::previous::Previous;
pub use self::search::VECTORS_IN_BLOCK;
pub use self::winner::{Outcome, Winner};
use super::Obstacle;
use super::body::{Action, Body};
use super::lanes::{Lanes, Span, Stage};
use super::narrow::Narrower;
use super::terms::{Operands, States, TermMap, Terms};

/// Vector code for some of a loop's state.
///
/// Trips are run in blocks. Scalar *totals* stand for the state between blocks, and *running*
/// values, mostly vectors, stand for it within one.
pub trait Scheme {
    /// What people call it.
    fn name(&self) -> String;

    /// The terms that it takes in for every trip, which are computed in vectors.
    fn inputs(&self) -> Operands;

    /// Moves the inputs to the narrowest lanes that hold them, and allows for that elsewhere.
    fn narrow(&mut self, narrower: &mut Narrower<'_>);

    /// The most iterations that a block of `stage` may have.
    fn longest_block(&self, _stage: Stage) -> Option<u32> {
        None
    }

    /// Whether taking in some of the latest trips again changes nothing.
    fn is_idempotent(&self) -> bool {
        false
    }

    /// The totals before any trip.
    fn start(&self, lanes: &mut Lanes<'_>) -> Values;

    /// The running values as a block begins.
    fn open(&self, lanes: &mut Lanes<'_>, stage: Stage, totals: &[Value]) -> Values;

    /// Gives a value to the states that other terms read, as an iteration begins.
    fn bind(&self, _lanes: &mut Lanes<'_>, _running: &[Value]) {}

    /// Whether an iteration would go too far, if one can.
    fn must_stop(&self, _: &mut Lanes<'_>, _: Stage, _running: &[Value]) -> Option<Value> {
        None
    }

    /// Takes in the trips of one vector.
    fn advance(&self, lanes: &mut Lanes<'_>, span: Span, running: &mut [Value]);

    /// Brings the totals up to date with the block from `trips[0]` up to `trips[1]`.
    fn close(
        &self,
        lanes: &mut Lanes<'_>,
        trips: [Value; 2],
        running: &[Value],
        totals: &mut [Value],
    );

    /// Gives its states their values after `done` trips, which were at least `shortest`.
    fn finish(
        &self,
        lanes: &mut Lanes<'_>,
        done: Value,
        shortest: Stage,
        totals: &[Value],
        states: &mut [Value],
    );
}

/// What each state of a loop is.
#[derive(Default)]
pub struct Roles {
    /// The states that do not change.
    pub fixed: States,
    /// The states that move by the same step on every trip.
    pub counters: Vec<(usize, Node)>,
    /// The states whose value on each trip is known to vector code.
    pub known: States,
    pub previous: Vec<Previous>,
    pub winners: Vec<Winner>,
    pub folds: Vec<Fold>,
    pub cursors: Vec<Cursor>,
    pub clamps: Vec<Clamp>,
}

impl Roles {
    /// Gives every state a role, or names one that will have to be held still.
    pub fn assign(body: &Body, terms: &mut Terms) -> Result<Roles, Obstacle> {
        let mut roles = Roles::default();
        let all = || body.states.iter().enumerate();
        for (index, _) in all().filter(|(_, state)| state.next == state.current) {
            roles.fixed |= States::of(index);
        }
        roles.known = roles.fixed;
        for (index, state) in all().filter(|(_, state)| state.next != state.current) {
            if let Some(step) = Fold::step(terms, state, roles.fixed) {
                roles.counters.push((index, step));
                roles.known |= States::of(index);
            }
        }
        let is_open = |roles: &Roles, index: usize| !roles.known.meets(States::of(index));
        while let Some((index, state)) = all().find(|(index, state)| {
            is_open(&roles, *index) && (terms.reads(state.next) - roles.known).is_empty()
        }) {
            roles.previous.push(Previous {
                state: index,
                current: state.current,
                next: state.next,
            });
            roles.known |= States::of(index);
        }

        let steering = body.steps.iter().fold(States::NONE, |all, step| match step.action {
            Action::Store { address: node, .. } | Action::Expect(node, _) => {
                all | terms.reads(node)
            }
            _ => all,
        });
        let open: Vec<usize> =
            (0..body.states.len()).filter(|&index| is_open(&roles, index)).collect();
        let mut contenders = winner::Contenders::new(body, roles.fixed, roles.known);
        for index in open {
            let state = &body.states[index];
            if contenders.join(terms, index, &mut roles.winners).is_some() {
                continue;
            }
            let others = terms.reads(state.next) - roles.known - States::of(index);
            let obstacle = Obstacle::reading(others).unwrap_or(Obstacle::State(index));
            match Fold::of(terms, index, state) {
                _ if !others.is_empty() => return Err(obstacle),
                Some(fold)
                    if steering.meets(States::of(index))
                        && let Some(cursor) = Cursor::of(terms, &fold) =>
                {
                    roles.cursors.push(cursor);
                }
                Some(fold) => roles.folds.push(fold),
                None => roles.clamps.push(Clamp::of(terms, index, state).ok_or(obstacle)?),
            }
        }
        Ok(roles)
    }

    /// The step of each counter and the longest step of each cursor.
    pub fn steps(&self, body: &Body, terms: &mut Terms) -> TermMap {
        let cursors = self.cursors.iter().map(|cursor| (cursor.state, terms.int(cursor.step)));
        self.counters
            .iter()
            .copied()
            .chain(cursors)
            .map(|(state, step)| (body.states[state].current, step))
            .collect()
    }

    pub fn packed_stores(&self) -> impl Iterator<Item = &Packed> {
        self.cursors.iter().flat_map(|cursor| &cursor.stores)
    }

    /// The states that vector code knows only from the lane before.
    pub fn delayed(&self) -> States {
        self.previous.iter().fold(States::NONE, |all, previous| all | States::of(previous.state))
    }

    pub fn schemes(&self) -> Vec<&dyn Scheme> {
        fn each<T: Scheme>(schemes: &[T]) -> impl Iterator<Item = &dyn Scheme> {
            schemes.iter().map(|scheme| scheme as &dyn Scheme)
        }
        each(&self.previous)
            .chain(each(&self.winners))
            .chain(each(&self.folds))
            .chain(each(&self.cursors))
            .chain(each(&self.clamps))
            .collect()
    }

    pub fn narrow(&mut self, narrower: &mut Narrower<'_>) {
        self.previous.iter_mut().for_each(|scheme| scheme.narrow(narrower));
        self.winners.iter_mut().for_each(|scheme| scheme.narrow(narrower));
        self.folds.iter_mut().for_each(|scheme| scheme.narrow(narrower));
        self.cursors.iter_mut().for_each(|scheme| scheme.narrow(narrower));
        self.clamps.iter_mut().for_each(|scheme| scheme.narrow(narrower));
    }
}

/// The bits of the `x` for which `op(a, x)` is always `a`.
fn identity(op: Op, ty: terna_ir::Type) -> u64 {
    let float = |value: f64| ty.elem.encode_float(value);
    let ones = ty.elem.mask();
    match (op, ty.is_float()) {
        (Op::Add, true) => float(-0.0),
        (Op::Mul, true) => float(1.0),
        (Op::Min, true) => float(f64::INFINITY),
        (Op::Max, true) => float(f64::NEG_INFINITY),
        (Op::Mul, _) => 1,
        (Op::Min, _) => ones >> 1,
        (Op::Max, _) => ones ^ (ones >> 1),
        (Op::And | Op::UMin, _) => ones,
        _ => 0,
    }
}
